//! The decoder for SpiderMonkey. It turns the engine's frame names into code, and categorizes its native symbols.

mod categories;
mod events;
mod names;

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use skink_profile::{Category, Profile};
use skink_spidermonkey::layout::VERSIONS;
use skink_spidermonkey::{Body, Name, NameKind};
use skink_wire::record::{self, InstanceId, Message};

use crate::decoder::{Context, Decoder, unread_engine_warning};
use crate::instance::ProcessInstance;
use crate::processes::Processes;

/// A program that turns profiling off just before it ends loses little, so a warning needs more than this many later
/// samples.
const NOTABLE_SAMPLES: usize = 100;

#[derive(Default)]
pub struct SpiderMonkey {
    /// Whether each version that was seen is supported, by its name.
    found: BTreeMap<String, bool>,
    /// The number that each process's engine gives to a line's first column.
    first_columns: FxHashMap<InstanceId, u32>,
    kept_a_profiler_out: bool,
    /// When a program first turned the engine's profiling mode off.
    turned_off_us: Option<u64>,
}

impl Decoder for SpiderMonkey {
    fn on_message(&mut self, message: &Message, context: &mut Context) {
        if let Some(record::Body::Marker(_)) = message.body {
            return self.on_marker(&String::from_utf8_lossy(message.trailer), context);
        }
        let Some((body, trailer)) = Body::decode(message.raw) else { return };
        let text = String::from_utf8_lossy(trailer);
        match body {
            Body::Found(found) => {
                *self.found.entry(format!("SpiderMonkey {text}")).or_insert(true) &= found.is_supported != 0
            }
            Body::Name(name) => self.on_name(name, &text, context),
            Body::OwnProfilerKeptOut(_) => self.kept_a_profiler_out = true,
            Body::ProfilingTurnedOff(_) => _ = self.turned_off_us.get_or_insert(context.time_us()),
        }
    }

    fn tidy(&mut self, running: &Processes, _: &[InstanceId]) {
        self.first_columns.retain(|id, _| running.contains(*id));
    }

    fn category_of(&self, native_function: &str) -> Option<Category> {
        categories::category_of(native_function)
    }

    fn engines(&self) -> Vec<String> {
        self.found.keys().cloned().collect()
    }

    fn warnings(&self, profile: &Profile) -> Vec<String> {
        let [earlier @ .., last] = VERSIONS.map(|version| version.major.to_string());
        let reason = format!("is not supported ({} and {last} are)", earlier.join(", "));
        let unsupported = self.found.iter().filter(|(_, is_supported)| !**is_supported);
        let mut warnings =
            Vec::from_iter(unsupported.map(|(name, _)| unread_engine_warning(name, &reason, profile)));
        if self.kept_a_profiler_out {
            warnings.push(
                "The program started its own profiler while JavaScript ran, so that profiler saw no frames. Start it first."
                    .to_owned(),
            );
        }
        let samples_after =
            |time_us| profile.samples().filter(|it| it.time_us + profile.run.earlier_us > time_us).count();
        if self.turned_off_us.is_some_and(|time_us| samples_after(time_us) > NOTABLE_SAMPLES) {
            warnings.push(
                "The program stopped its own profiler while JavaScript ran. After that, JavaScript frames have no names."
                    .to_owned(),
            );
        }
        warnings
    }

    fn advice_on_unknown_code(&self, _: &Profile) -> Option<String> {
        (!self.found.is_empty()).then(String::new)
    }
}

impl SpiderMonkey {
    fn on_name(&mut self, Name { id, kind, first_column }: Name, text: &str, context: &mut Context) {
        self.first_columns.insert(context.from.instance, first_column);
        if let Some(kind) = NameKind::from_wire(kind) {
            let describe =
                |process: &ProcessInstance| names::code(kind, text, first_column, process.folder());
            context.process.on_name(id, context.from.time_ns, describe);
        }
    }

    fn on_marker(&self, text: &str, context: &mut Context) {
        let first_column = self.first_columns.get(&context.from.instance).copied().unwrap_or(0);
        if let Some((name, detail)) = text.split_once('\0').filter(|_| !self.found.is_empty())
            && let Some(bailout) = events::bailout(name, detail, first_column, context.process.folder())
        {
            let time_us = context.time_us();
            context.decisions.on_bailout(bailout, context.from.tid, time_us);
        }
    }
}
