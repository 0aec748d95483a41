//! One process instance: the files that it has loaded, and the code that its adapters have described.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustc_hash::FxHashMap;
use skink_profile::{Id, Library};
use skink_symbols::{NativeAddress, Symbolizer, hexadecimal, is_vdso};
use skink_wire::record::{Module, ProcessStart, SamplingOverride};
use skink_wire::{CodeId, NAME_PERIOD_NS};

use crate::code::{Code, Described, Descriptions};
use crate::{os, proc};

/// What the path has by which `skink record --pid` loads the agent.
pub const ATTACHED_AGENT_MARK: &str = "/fd/../fd/";

#[derive(Default)]
pub struct ProcessInstance {
    pub pid: u32,
    pub command: String,
    pub descriptions: Descriptions,
    /// The descriptions of named frames, each with the period in which it was last announced.
    names: FxHashMap<CodeId, u64>,
    name_period: u64,
    pub sampling_override: Option<SamplingOverride>,
    pub uses_spare_signal: bool,
    pub is_tearing_down: bool,
    start: Option<ProcessStart>,
    start_ns: u64,
    /// Whether the process was running before it joined the recording.
    is_attached: bool,
    folder: OnceCell<Option<PathBuf>>,
    outer_pid: OnceCell<Option<u32>>,
    /// Keyed by start address. No two modules overlap.
    modules: BTreeMap<u64, Loaded>,
}

struct Loaded {
    end: u64,
    bias: u64,
    library: Id<Library>,
    file: Library,
    /// The process in whose view of the file system the file lies, or 0 for the recorder's.
    viewer: u32,
}

impl ProcessInstance {
    /// The instance starts empty even after a `fork`, because the child announces its modules and describes its code
    /// again.
    pub fn new(start: ProcessStart, start_ns: u64, command: String) -> Self {
        ProcessInstance { pid: start.pid, command, start: Some(start), start_ns, ..Default::default() }
    }

    /// Returns the process's working directory, as it was on the first call.
    pub fn folder(&self) -> Option<&Path> {
        self.folder.get_or_init(|| proc::working_directory(self.start.as_ref()?)).as_deref()
    }

    /// Keeps the description of a named frame, and evicts those that a whole period has not used.
    pub fn on_name(&mut self, id: CodeId, time_ns: u64, describe: impl FnOnce(&Self) -> Code) {
        let period = time_ns / NAME_PERIOD_NS;
        if period > self.name_period {
            // The time may have leapt while the process was stopped, so this counts from the last period that had a name.
            for (id, _) in self.names.extract_if(|_, announced| *announced < self.name_period) {
                self.descriptions.remove(&id);
            }
            self.name_period = period;
        }
        if self.names.insert(id, self.name_period).is_none() {
            let described = Described::plain(describe(self));
            self.descriptions.insert(id, described);
        }
    }

    pub fn started(&self) -> SystemTime {
        let true_age = self.outer_pid().filter(|_| self.is_attached).and_then(proc::age);
        let age = true_age.unwrap_or(Duration::from_nanos(os::now_ns().saturating_sub(self.start_ns)));
        SystemTime::now().checked_sub(age).unwrap_or(SystemTime::UNIX_EPOCH)
    }

    /// `attached_agent` stands in for the agent of a process that has loaded it from a descriptor, which is closed by now.
    pub fn add_module(
        &mut self,
        module: Module,
        path: String,
        attached_agent: Option<&Path>,
        symbolizer: &mut Symbolizer,
    ) {
        self.is_attached = attached_agent.is_some();
        let (path, viewer) = match attached_agent
            .filter(|_| path.starts_with("/proc/") && path.contains(ATTACHED_AGENT_MARK))
        {
            Some(agent) => (agent.to_string_lossy().into_owned(), 0),
            None => (path, self.outer_pid().unwrap_or(0)),
        };
        let build_id = hexadecimal(module.build_id.get(..module.build_id_bytes as usize).unwrap_or_default());
        let is_agent = skink_preload::is_agent(path.as_bytes());
        let plain = is_agent
            .then(|| String::from_utf8_lossy(skink_preload::without_prefix(path.as_bytes())).into_owned());
        let file = Library { path: plain.unwrap_or(path), build_id };
        let bias = if is_vdso(&file) { module.start } else { module.bias };
        let library = symbolizer.add(file.clone(), viewer, module.start);
        self.modules.retain(|&start, loaded| loaded.end <= module.start || start >= module.end);
        self.modules.insert(module.start, Loaded { end: module.end, bias, library, file, viewer });
    }

    fn module_at(&self, address: u64) -> Option<(&u64, &Loaded)> {
        self.modules.range(..=address).next_back().filter(|(_, loaded)| address < loaded.end)
    }

    pub fn native_address(&self, address: u64) -> Option<NativeAddress> {
        let (_, loaded) = self.module_at(address)?;
        Some(NativeAddress { library: loaded.library, address: address.wrapping_sub(loaded.bias) })
    }

    /// Returns the loaded file that contains `address`, and a function that opens it.
    pub fn file_at(&self, address: u64) -> Option<(&Library, impl FnOnce() -> io::Result<File>)> {
        let (&start, Loaded { file, viewer, .. }) = self.module_at(address)?;
        Some((file, move || skink_symbols::open(file, *viewer, start)))
    }

    /// Checks whether the process is gone. A process that is killed sends no end record.
    pub fn has_vanished(&self) -> bool {
        match &self.start {
            Some(start) => proc::folder(start).is_some_and(|folder| !folder.exists()),
            // Either the start record was lost, or a late record recreated an instance that had ended.
            None => self.modules.is_empty(),
        }
    }

    /// Returns the ids under which `/proc` shows the process and one of its threads.
    pub fn outer_ids(&self, tid: u32) -> Option<(u32, u32)> {
        let (pid, is_our_namespace) = (self.outer_pid()?, proc::folder(self.start.as_ref()?).is_some());
        Some((pid, if is_our_namespace { tid } else { proc::outer_tid(pid, tid)? }))
    }

    /// Returns the id under which `/proc` shows the process, whichever PID namespace it is in.
    fn outer_pid(&self) -> Option<u32> {
        *self.outer_pid.get_or_init(|| proc::outer_pid(self.start.as_ref()?))
    }

    pub fn resident_bytes(&self) -> Option<u64> {
        skink_os::resident_bytes(self.outer_pid().filter(|_| !self.is_tearing_down)?)
    }

    pub fn is_running(&self) -> bool {
        self.start.as_ref().is_some_and(proc::is_running)
    }

    /// Returns the address ranges that the process has mapped now, sorted.
    pub fn usable_memory(&self) -> Option<Vec<Range<u64>>> {
        // The mappings may be an emulator's, or those of the next program with this process id.
        let is_its_own = |memory: &Vec<Range<u64>>| {
            self.modules.keys().next().is_some_and(|start| memory.iter().any(|range| range.contains(start)))
        };
        proc::usable_memory(self.start.as_ref()?).filter(is_its_own)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_evicted_after_a_whole_period_without_it() {
        let mut process = ProcessInstance::default();
        let mut announce = |id, period: u64| {
            process.on_name(CodeId(id), period * NAME_PERIOD_NS, |_| crate::v8::builtin(None, 0, false, 1));
            Vec::from_iter((1..=3).filter(|&id| process.descriptions.contains_key(&CodeId(id))))
        };
        announce(1, 1);
        announce(2, 1);
        assert_eq!(announce(2, 50), [1, 2]);
        assert_eq!(announce(3, 51), [2, 3]);
    }
}
