//! The decoder for programs that describe themselves through Skink's library.
//!
//! The library looks up each address itself, so a sample names code by an id that is never reused. Even if messages
//! are lost or late, a frame cannot get the name of other code that was at its address.

mod code;
mod files;
#[cfg(test)]
mod tests;

use rustc_hash::FxHashMap;
use skink_abi::message::{self, Field, Message};
use skink_profile::decisions::DisabledOptimization;
use skink_profile::text::counted;
use skink_profile::{Category, FieldValue, Function, FunctionKind, Marker, MarkerKind, Profile};
use skink_wire::CodeId;
use skink_wire::record::{self, Body, InstanceId};

use self::files::Files;
use crate::code::{Code, Described, Role, SourceFunction, Tier};
use crate::decoder::{Context, Decoder, Event};
use crate::processes::Processes;

const INTERPRETER: Tier = Tier::interpreter("Interpreter");

#[derive(Default)]
pub struct Library {
    files: FxHashMap<InstanceId, Files>,
    /// The number of messages that were damaged.
    not_understood: u64,
    /// The interface version of a library that the agent did not let in.
    other_version: Option<u32>,
}

impl Decoder for Library {
    fn on_message(&mut self, message: &record::Message, context: &mut Context) {
        match message.body {
            Some(Body::Embedded(_)) => self.decode(message.trailer, context),
            Some(Body::LibraryMismatch(mismatch)) => self.other_version = Some(mismatch.version),
            _ => {}
        }
    }

    fn tidy(&mut self, running: &Processes, _: &[InstanceId]) {
        self.files.retain(|id, _| running.contains(*id));
    }

    fn warnings(&self, _: &Profile) -> Vec<String> {
        let mut warnings = Vec::new();
        if let Some(version) = self.other_version {
            warnings.push(format!(
                "The program's labels, markers and JIT code are missing: its Skink library has interface version \
                 {version}, but this `skink record` has version {}. Use the command and the library of one release.",
                skink_abi::VERSION
            ));
        }
        if self.not_understood > 0 {
            warnings.push(format!(
                "Skink could not read {} from the program's Skink library, so some frames or markers are missing.",
                counted(self.not_understood, "message")
            ));
        }
        warnings
    }
}

impl Library {
    fn decode(&mut self, bytes: &[u8], context: &mut Context) {
        let Some((message, fields)) = Message::decode(bytes) else { return self.not_understood += 1 };
        let (time_us, files) = (context.time_us(), self.files.entry(context.from.instance).or_default());
        match message {
            Message::Label { id, name, category } => {
                let function = SourceFunction::with_lines(Function::named(name, FunctionKind::Native));
                let code = Code::new(function, Role::Compiled, Tier::unranked("Label"));
                define(id, Code { category: category_named(category, context), ..code }, context);
            }
            Message::Function { id, function } => {
                context.decisions.declared_tiers.entry(INTERPRETER.name.to_owned()).or_default();
                let function = SourceFunction::with_lines(files.function(function, context.process.folder()));
                define(
                    id,
                    Code { category: Category::Jit, ..Code::new(function, Role::Compiled, INTERPRETER) },
                    context,
                );
            }
            Message::Stub { id, name } => define(id, code::stub(name), context),
            Message::Code(code) => self.not_understood += u64::from(on_code(&code, files, context).is_none()),
            Message::Evict { id } => {
                if context.process.descriptions.remove(&CodeId(id)).is_none() {
                    context.events.push(Event::CounterDropped(id));
                }
            }
            Message::Deopt { code, site, is_invalidated, reason } => {
                // These are SpiderMonkey's terms.
                on_deopt(
                    CodeId(code),
                    site,
                    [if is_invalidated { "Invalidate" } else { "Bailout" }, reason],
                    context,
                );
            }
            Message::DisabledOptimization { function, reason } => {
                let Function { name, file, line, .. } = files.function(function, context.process.folder());
                context.decisions.on_optimization_disabled(DisabledOptimization {
                    name,
                    file,
                    line,
                    reason: reason.to_owned(),
                    time_us,
                });
            }
            Message::Marker { name, category, duration_ns } => {
                let start_us =
                    context.microseconds(context.from.time_ns.saturating_sub(duration_ns.unwrap_or(0)));
                let marker = Marker::instant(name, category_named(category, context), start_us);
                let kind = MarkerKind::Plain {
                    text: String::new(),
                    fields: fields.into_iter().map(field).collect(),
                };
                context.events.push(Event::Marker(Marker {
                    kind,
                    end_us: duration_ns.map(|_| time_us),
                    ..marker
                }));
            }
            Message::Counter { id, name, value } => {
                context.events.push(Event::Counter { id, name: name.to_owned(), value })
            }
            Message::ThreadName { name } => context.events.push(Event::ThreadName(name.to_owned())),
        }
    }
}

fn category_named(name: &str, context: &mut Context) -> Category {
    context.categories.add(name).unwrap_or(Category::Other)
}

/// Keeps the first description, since two threads may describe the same id at once.
fn define(id: u64, code: Code, context: &mut Context) {
    context.process.descriptions.entry(CodeId(id)).or_insert_with(|| Described::plain(code));
}

/// Returns `None` if the message is malformed.
fn on_code(message: &message::Code, files: &mut Files, context: &mut Context) -> Option<()> {
    if context.process.descriptions.contains_key(&CodeId(message.id)) {
        return Some(());
    }
    let compiled_us = context.microseconds(message.compiled_ns);
    let described =
        code::describe(message, compiled_us, |function| files.function(function, context.process.folder()))?;
    let Described { code, bytes, .. } = &described;
    if !context.decisions.declared_tiers.contains_key(code.tier.name) {
        context.decisions.declared_tiers.insert(code.tier.name.to_owned(), code.is_optimized);
    }
    // If the times differ, a thread is describing older code because a sample needed it, and no marker is due.
    let is_news = message.compiled_ns == context.from.time_ns;
    if context.decisions.on_compiled(code, *bytes, compiled_us) && is_news {
        context.add_optimized_marker(code);
    }
    context.process.descriptions.insert(CodeId(message.id), described);
    Some(())
}

fn on_deopt(id: CodeId, site: message::Site, [kind, reason]: [&str; 2], context: &mut Context) -> Option<()> {
    let Described { code, bytes, compiled_us, .. } = context.process.descriptions.get(&id)?;
    let (number, position) =
        (context.decisions.number(code, *bytes, *compiled_us), code::position_in(code, site)?);
    let (words, time_us) = ([kind, reason].map(str::to_owned), context.time_us());
    context.decisions.on_deopt(number, position, words, context.from.tid, time_us);
    context.add_deopt_marker(kind, code.function.clone(), [kind, reason]);
    Some(())
}

fn field(field: Field) -> (String, FieldValue) {
    let (name, value) = match field {
        Field::Integer(name, value) => (name, FieldValue::Integer(value)),
        Field::Number(name, value) if value.is_finite() => (name, FieldValue::Number(value)),
        // JSON cannot represent NaN or infinity.
        Field::Number(name, value) => (name, FieldValue::Text(value.to_string())),
        Field::Text(name, value) => (name, FieldValue::Text(value.to_owned())),
    };
    (name.to_owned(), value)
}
