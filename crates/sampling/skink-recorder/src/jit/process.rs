//! Finds one process instance's jitdump and perf map, and reads them as they grow.

use skink_files::Owners;
use skink_wire::UnwindRules;
use skink_wire::record::{InstanceId, ProcessStart};

use super::growing_file::GrowingFile;
use super::jitdump::JitDump;
use super::own_folder::OwnFolder;
use super::perf_map::PerfMap;
use super::unwinding::Publisher;
use super::{discovery, switches};
use crate::code::replay::History;
use crate::proc;

/// Searching `/proc` is slow, so the pause between two searches grows to this.
const LONGEST_PAUSE_NS: u64 = 2_000_000_000;
/// How often to check that the process still exists, since one that is killed sends no end record.
const LIFE_CHECK_NS: u64 = 1_000_000_000;

pub struct Process {
    pub start: ProcessStart,
    pub start_ns: u64,
    /// The length and the last bytes of a perf map that existed before the process started.
    pub old_map: Option<(u64, Vec<u8>)>,
    pub own_folder: Option<OwnFolder>,
    /// Whether the command line keeps a JVM from freeing code.
    keeps_java_code: bool,
    pub is_followed: bool,
    pub has_new_nameless_code: bool,
    /// The histories of the files that have been closed.
    histories: Vec<History>,
    pub warnings: Vec<String>,
    files: Option<Box<Files>>,
}

#[derive(Default)]
struct Files {
    dump: Option<(GrowingFile, JitDump)>,
    map: Option<(GrowingFile, PerfMap)>,
    /// Whose files are trusted, since anyone can put a file into `/tmp`. This includes the target's current user,
    /// because a target that root started may have switched users.
    owners: Owners,
    /// The data that the next read finds was written after this time.
    looked_ns: u64,
    first_search_ns: Option<u64>,
    next_search_ns: u64,
    next_life_check_ns: u64,
}

impl Process {
    pub fn new(start: ProcessStart, start_ns: u64, arguments: &[u8]) -> Self {
        Process {
            start,
            start_ns,
            old_map: None,
            own_folder: None,
            keeps_java_code: memchr::memmem::find(arguments, switches::JVM_KEEPS_CODE.as_bytes()).is_some(),
            is_followed: false,
            has_new_nameless_code: false,
            histories: Vec::new(),
            warnings: Vec::new(),
            files: None,
        }
    }

    /// Reads some of the new data. Returns `false` once the process is gone and its files have been read to their
    /// ends. An instance that was replaced by `exec` counts as gone, since the new program's files have the same
    /// names.
    pub fn poll(&mut self, id: InstanceId, is_replaced: bool, now_ns: u64, rules: UnwindRules) -> bool {
        let files = self.files.get_or_insert_default();
        let checks_life = now_ns >= files.next_life_check_ns;
        if checks_life {
            files.next_life_check_ns = now_ns + LIFE_CHECK_NS;
        }
        if is_replaced || (checks_life && proc::folder(&self.start).is_some_and(|folder| !folder.exists())) {
            self.close(now_ns);
            return false;
        }
        let searches = now_ns >= files.next_search_ns && std::mem::take(&mut self.has_new_nameless_code);
        if searches {
            let searched_ns = now_ns - *files.first_search_ns.get_or_insert(now_ns);
            files.next_search_ns = now_ns + (searched_ns / 2).min(LONGEST_PAUSE_NS);
        }
        self.read(now_ns, searches, Some(Publisher { rules, instance: id }));
        true
    }

    pub fn close(&mut self, now_ns: u64) {
        while self.read(now_ns, true, None) {}
        self.own_folder = None;
        let Some(files) = self.files.take() else { return };
        let dump = files.dump.map(|(file, dump)| file.finish(dump));
        let map = files.map.map(|(file, map)| file.finish(map));
        for (history, warning) in dump.into_iter().chain(map) {
            self.histories.push(history);
            self.warnings.extend(warning);
        }
    }

    /// Returns the histories, the most detailed first.
    pub fn histories(&self) -> impl Iterator<Item = &History> {
        let open = self.files.iter().flat_map(|files| {
            files
                .dump
                .iter()
                .map(|(_, dump)| &dump.history)
                .chain(files.map.iter().map(|(_, map)| &map.history))
        });
        open.chain(&self.histories)
    }

    pub fn evict_before(&mut self, time_ns: u64) {
        if let Some(files) = &mut self.files {
            files.dump.iter_mut().for_each(|(_, dump)| dump.history.evict_before(time_ns));
            files.map.iter_mut().for_each(|(_, map)| map.history.evict_before(time_ns));
        }
    }

    /// Returns whether more data is already waiting.
    fn read(&mut self, now_ns: u64, searches: bool, publisher: Option<Publisher>) -> bool {
        let files = self.files.get_or_insert_default();
        if searches {
            files.owners.other = proc::user(&self.start).or(files.owners.other);
        }
        let own_file = |extension| {
            GrowingFile::open(self.own_folder.as_ref()?.file(extension)?, files.owners)
                .map(GrowingFile::discarding)
        };
        if searches && files.dump.is_none() {
            let file =
                own_file("dump").or_else(|| discovery::find_dump(&self.start, self.start_ns, files.owners));
            files.dump = file.map(|file| (file, JitDump::new(self.start_ns)));
        }
        if files.map.is_none() {
            let in_tmp = || GrowingFile::open(discovery::map_path(self.start.pid), files.owners);
            let file = own_file("map").or_else(|| Some(in_tmp()?.after(self.old_map.clone())));
            let keeps_java_code =
                || self.keeps_java_code || switches::is_in_environment(switches::JVM_KEEPS_CODE);
            files.map = file.map(|file| (file, PerfMap::new(keeps_java_code())));
        }
        let written = files.looked_ns..now_ns;
        let more_of_dump = files.dump.as_mut().is_some_and(|(file, dump)| {
            dump.history.begin_batch(written.clone());
            file.read(|bytes, offset| dump.feed(bytes, offset, publisher))
        });
        let more_of_map = files.map.as_mut().is_some_and(|(file, map)| {
            map.history.begin_batch(written.clone());
            file.read(|bytes, offset| map.feed(bytes, offset))
        });
        let has_more = more_of_dump || more_of_map;
        if !has_more {
            files.looked_ns = now_ns;
        }
        has_more
    }
}
