//! The decoder for V8. The adapter sends names and raw tables from V8's heap, and they are decoded here.

mod binary;
mod builtins;
mod categories;
mod exits;
mod feedback;
mod kinds;
mod optimized;
mod perf_names;
mod positions;
mod process;
mod reasons;
mod receivers;
mod scripts;
#[cfg(test)]
mod tests;
mod wasm;

use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use skink_profile::{Category, Library, Profile};
use skink_v8::Version;
use skink_v8::records::Body;
use skink_wire::record::{self, InstanceId, Message};

use self::binary::Binary;
#[cfg(test)]
pub use self::kinds::builtin;
pub use self::perf_names::{perf_name, perf_stub};
use self::process::Process;
use crate::code::Code;
use crate::decoder::{Context, Decoder, unread_engine_warning};
use crate::processes::Processes;

#[derive(Default)]
pub struct V8 {
    /// The process instances with a supported version of V8.
    processes: FxHashMap<InstanceId, Process>,
    /// The name and version in each process that has V8.
    names: FxHashMap<InstanceId, String>,
    /// For each version that was seen, by its name: why its frames cannot be read, or `None` if they can.
    found: BTreeMap<String, Option<String>>,
    binaries: FxHashMap<Library, Rc<Binary>>,
    has_had_an_isolate: bool,
    has_lost_wasm: bool,
}

impl Decoder for V8 {
    fn on_message(&mut self, message: &Message, context: &mut Context) {
        let id = context.from.instance;
        match (message.body, Body::decode(message.raw)) {
            (Some(record::Body::ProcessStart(start)), _) => {
                if let Some(child) = self.processes.get(&start.forked_from).map(Process::for_child) {
                    self.processes.insert(id, child);
                }
            }
            (Some(record::Body::Module(_)), _) => self.read_binary(context),
            (_, Some((Body::Found(found), version))) => {
                self.on_found(id, found.address, version);
                self.read_binary(context);
            }
            (_, Some((Body::LayoutMismatch(_), cause))) => {
                let reason =
                    format!("has a heap that Skink cannot read ({})", String::from_utf8_lossy(cause));
                if let Some(name) = self.names.get(&id) {
                    self.found.insert(name.clone(), Some(reason));
                }
            }
            (_, Some((body, trailer))) => {
                self.has_had_an_isolate |= matches!(body, Body::IsolateStart(_));
                self.has_lost_wasm |= matches!(body, Body::WasmCodeLost(_));
                if let Some(process) = self.processes.get_mut(&id) {
                    process.on_record(body, trailer, context);
                }
            }
            _ => {}
        }
    }

    fn code_at(&self, process: InstanceId, address: u64) -> Option<(Rc<Code>, u64)> {
        self.processes.get(&process)?.code_at(address)
    }

    fn reports_code_late(&self, process: InstanceId) -> bool {
        self.processes.get(&process).is_some_and(|process| process.uses_wasm)
    }

    fn tidy(&mut self, running: &Processes, _: &[InstanceId]) {
        self.names.retain(|id, _| running.contains(*id));
        self.processes
            .retain(|id, process| running.get(*id).map(|instance| process.tidy(instance)).is_some());
    }

    fn category_of(&self, native_function: &str) -> Option<Category> {
        categories::category_of(native_function)
    }

    fn engines(&self) -> Vec<String> {
        self.found.keys().cloned().collect()
    }

    fn warnings(&self, profile: &Profile) -> Vec<String> {
        let unread = self
            .found
            .iter()
            .filter_map(|(name, reason)| Some(unread_engine_warning(name, reason.as_ref()?, profile)));
        let nameless = self.binaries.iter().filter(|(_, binary)| binary.builtin_names.is_empty());
        let mut warnings = Vec::from_iter(unread.chain(nameless.map(|(file, _)| {
            format!(
                "V8's builtins are shown by number, because their names could not be read from {}.",
                file.path
            )
        })));
        warnings.extend(scripts::warning_about_lost_text(profile));
        if self.has_lost_wasm {
            warnings.push(
                "Skink fell behind while V8 compiled WebAssembly, so some of that code is [unknown]."
                    .to_owned(),
            );
        }
        warnings
    }

    fn advice_on_unknown_code(&self, _: &Profile) -> Option<String> {
        let advice = if self.has_had_an_isolate {
            ""
        } else {
            "With --perf-basic-prof, V8 names its compiled functions."
        };
        (!self.found.is_empty()).then(|| advice.to_owned())
    }
}

impl V8 {
    fn on_found(&mut self, id: InstanceId, address: u64, text: &[u8]) {
        let name = format!("V8 {}", String::from_utf8_lossy(text));
        let reason = self.found.entry(name.clone()).or_default();
        self.names.insert(id, name);
        if let Some(version) = Version::find(text) {
            self.processes.insert(id, Process::new(version, address));
        } else {
            let [first, .., last] = Version::SUPPORTED;
            *reason = Some(format!("is not supported (Node.js {} to {} are)", first.node, last.node));
        }
    }

    /// Does nothing until the file that holds V8 has been announced.
    fn read_binary(&mut self, context: &Context) {
        if let Some(process) =
            self.processes.get(&context.from.instance).filter(|process| process.binary.get().is_none())
            && let Some((file, open)) = context.process.file_at(process.address)
        {
            let read = || Rc::new(open().ok().and_then(|file| Binary::read(&file)).unwrap_or_default());
            _ = process.binary.set(self.binaries.entry(file.clone()).or_insert_with(read).clone());
        }
    }
}
