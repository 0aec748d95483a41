//! The decoder for programs that describe themselves through Skink's library.
//!
//! The library looks each address up itself, so a sample names code by an id that is never used again. Whatever
//! is lost or late, a frame cannot get the name of other code that was at its address.

mod code;
mod files;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use skink_embed::message::{self, Field, Message};
use skink_profile::decisions::Refusal;
use skink_profile::{Categories, Category, FieldValue, Function, FunctionKind, Marker};

use self::code::Described;
use self::files::Files;
use crate::code::{Code, Role, SourceFunction};
use crate::decisions::Collector;

const INTERPRETER_TIER: &str = "Interpreter";

/// What one process has described, and not yet had forgotten.
#[derive(Default)]
pub struct Definitions {
    by_id: FxHashMap<u64, Described>,
    files: Files,
}

/// What a message bears on, beside the definitions.
pub struct Context<'a> {
    pub tid: u32,
    pub time_ns: u64,
    /// When the recording began.
    pub origin_ns: u64,
    pub folder: Option<&'a Path>,
    pub decisions: &'a mut Collector,
    pub categories: &'a mut Categories,
}

pub enum Event<'a> {
    /// The program's own,
    Marker(Marker),
    /// or one for what its JIT did.
    JitMarker(Marker),
    Counter {
        id: u64,
        name: &'a str,
        value: i64,
    },
    CounterDropped(u64),
    ThreadName(&'a str),
    /// From a later release, or damaged.
    NotUnderstood,
}

impl Context<'_> {
    fn microseconds(&self, time_ns: u64) -> u64 {
        time_ns.saturating_sub(self.origin_ns) / 1000
    }

    fn category(&mut self, name: &str) -> Category {
        self.categories.add(name).unwrap_or(Category::Other)
    }

    fn jit_marker(&self, name: &str, detail: String) -> Event<'static> {
        let marker = Marker::instant(name, Category::Compilation, self.microseconds(self.time_ns));
        Event::JitMarker(Marker { detail, ..marker })
    }
}

impl Definitions {
    /// `offset` is for machine code.
    pub fn find(&self, id: u64, offset: Option<u32>) -> Option<&Rc<Code>> {
        Some(self.by_id.get(&id)?.code_at(offset))
    }

    pub fn on_message<'a>(&mut self, bytes: &'a [u8], mut context: Context) -> Option<Event<'a>> {
        let Some((message, fields)) = Message::decode(bytes) else { return Some(Event::NotUnderstood) };
        let time_us = context.microseconds(context.time_ns);
        let native = |name: &str| SourceFunction::with_lines(Function::named(name, FunctionKind::Native));
        match message {
            Message::Label { id, name, category } => {
                let category = context.category(category);
                self.define(id, Code { category, ..Code::new(native(name), Role::Compiled, "Label") });
            }
            Message::Function { id, function } => {
                context.decisions.declared_tiers.entry(INTERPRETER_TIER.to_owned()).or_default();
                let function = SourceFunction::with_lines(self.files.function(function, context.folder));
                self.define(
                    id,
                    Code { category: Category::Jit, ..Code::new(function, Role::Compiled, INTERPRETER_TIER) },
                );
            }
            Message::Stub { id, name } => self.define(id, code::stub(name)),
            Message::Code(code) => return self.on_code(&code, context),
            Message::Forget { id } => {
                return self.by_id.remove(&id).is_none().then_some(Event::CounterDropped(id));
            }
            Message::Deopt { code, site, is_invalidated, reason } => {
                let Described { code, bytes, compiled_us, .. } = self.by_id.get(&code)?;
                // The same words as SpiderMonkey's.
                let kind = if is_invalidated { "Invalidate" } else { "Bailout" };
                let (number, words) = (context.decisions.number(code, *bytes, *compiled_us), [kind, reason]);
                let position = code::position_in(code, site)?;
                context.decisions.on_deopt(number, position, words.map(str::to_owned), context.tid, time_us);
                return Some(context.jit_marker(kind, format!("{}: {reason}", code.function.function.name)));
            }
            Message::Refusal { function, reason } => {
                let Function { name, file, line, .. } = self.files.function(function, context.folder);
                context.decisions.on_refusal(Refusal {
                    name,
                    file,
                    line,
                    reason: reason.to_owned(),
                    time_us,
                });
            }
            Message::Marker { name, category, duration_ns } => {
                let start_us = context.microseconds(context.time_ns.saturating_sub(duration_ns.unwrap_or(0)));
                let fields: Vec<_> = fields.into_iter().map(field).collect();
                let detail =
                    Vec::from_iter(fields.iter().map(|(name, value)| format!("{name}: {value}"))).join(", ");
                let marker = Marker::instant(name, context.category(category), start_us);
                let (fields, end_us) = (fields.into_iter().collect(), duration_ns.map(|_| time_us));
                return Some(Event::Marker(Marker { detail, fields, end_us, ..marker }));
            }
            Message::Counter { id, name, value } => return Some(Event::Counter { id, name, value }),
            Message::ThreadName { name } => return Some(Event::ThreadName(name)),
        }
        None
    }

    /// Two threads may describe the same thing at once.
    fn define(&mut self, id: u64, code: Code) {
        self.by_id.entry(id).or_insert_with(|| Described::plain(code));
    }

    fn on_code(&mut self, message: &message::Code, context: Context) -> Option<Event<'static>> {
        if self.by_id.contains_key(&message.id) {
            return None;
        }
        let compiled_us = context.microseconds(message.compiled_ns);
        let Some(described) =
            Described::new(message, compiled_us, |function| self.files.function(function, context.folder))
        else {
            return Some(Event::NotUnderstood);
        };
        let Described { code, bytes, .. } = self.by_id.entry(message.id).or_insert(described);
        if !context.decisions.declared_tiers.contains_key(code.tier) {
            context.decisions.declared_tiers.insert(code.tier.to_owned(), code.is_optimized);
        }
        let is_optimized = context.decisions.on_compiled(code, *bytes, compiled_us);
        // Otherwise it is described late, by whichever thread needed it.
        let is_news = message.compiled_ns == context.time_ns;
        (is_optimized && is_news)
            .then(|| context.jit_marker("Optimized", format!("{} in {}", message.function.name, code.tier)))
    }
}

fn field(field: Field) -> (String, FieldValue) {
    let (name, value) = match field {
        Field::Integer(name, value) => (name, FieldValue::Integer(value)),
        Field::Number(name, value) if value.is_finite() => (name, FieldValue::Number(value)),
        // JSON has no such numbers.
        Field::Number(name, value) => (name, FieldValue::Text(value.to_string())),
        Field::Text(name, value) => (name, FieldValue::Text(value.to_owned())),
    };
    (name.to_owned(), value)
}
