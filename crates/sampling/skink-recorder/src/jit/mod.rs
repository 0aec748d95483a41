//! The decoder for every other JIT: the jitdump files and perf maps that they write for `perf`.
//!
//! These reach the recorder at any time up to the process's end, so frames in such code stay addresses
//! until a profile is built, and are then named from each file's [`History`].

mod discovery;
mod growing_file;
mod javascript_core;
mod jitdump;
mod names;
mod own_folder;
mod perf_map;
mod process;
pub mod switches;
#[cfg(test)]
mod tests;
mod unwinding;

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};
use skink_profile::Profile;
use skink_wire::UnwindRules;
use skink_wire::record::{Body, InstanceId, Message};

use self::own_folder::OwnFolder;
use self::process::Process;
#[cfg(doc)]
use crate::code::replay::History;
use crate::code::replay::Replay;
use crate::decoder::{Context, Decoder};
use crate::processes::Processes;

#[derive(Default)]
pub struct Jits {
    processes: FxHashMap<InstanceId, Process>,
    /// The instances with frames in unknown code, whose files are being searched for or read.
    followed: Vec<InstanceId>,
}

impl Decoder for Jits {
    fn on_message(&mut self, &Message { from, body, trailer, .. }: &Message, _: &mut Context) {
        match (body, self.processes.get_mut(&from.instance)) {
            (Some(Body::ProcessStart(start)), _) => {
                _ = self.processes.insert(from.instance, Process::new(start, from.time_ns, trailer))
            }
            (Some(Body::OldPerfMap(old)), Some(process)) => {
                process.old_map = Some((old.bytes, trailer.to_vec()))
            }
            (Some(Body::JitFolder(_)), Some(process)) => {
                process.own_folder = OwnFolder::new(trailer, process.start);
                self.on_unknown_code(from.instance);
            }
            _ => {}
        }
    }

    /// Follows the files of the process and of its ancestors, since a forked process may run code that its parent
    /// described.
    fn on_unknown_code(&mut self, mut id: InstanceId) {
        while let Some(process) = self.processes.get_mut(&id) {
            process.has_new_nameless_code = true;
            if std::mem::replace(&mut process.is_followed, true) {
                break;
            }
            self.followed.push(id);
            id = process.start.forked_from;
        }
    }

    fn poll(&mut self, processes: &Processes, now_ns: u64, rules: UnwindRules) {
        self.followed.retain(|&id| {
            self.processes
                .get_mut(&id)
                .is_some_and(|process| process.poll(id, processes.may_be_replaced(id), now_ns, rules))
        });
    }

    /// Reads the files to their ends.
    fn finish(&mut self, now_ns: u64) {
        for id in self.followed.drain(..) {
            self.processes.entry(id).and_modify(|process| process.close(now_ns));
        }
    }

    fn warnings(&self, _: &Profile) -> Vec<String> {
        Vec::from_iter(BTreeSet::from_iter(
            self.processes.values().flat_map(|process| process.warnings.iter().cloned()),
        ))
    }

    fn advice_on_unknown_code(&self, profile: &Profile) -> Option<String> {
        let mut followed = self.processes.values().filter(|process| process.is_followed);
        Some(switches::advice(profile, followed.all(|process| process.histories().next().is_some())))
    }

    /// The ancestors of a retained process are retained too.
    fn tidy(&mut self, running: &Processes, sampled: &[InstanceId]) {
        let mut kept = FxHashSet::default();
        for mut id in running.iter().map(|(id, _)| id).chain(sampled.iter().copied()) {
            while let Some(process) = self.processes.get(&id).filter(|_| kept.insert(id)) {
                id = process.start.forked_from;
            }
        }
        self.processes.retain(|id, _| kept.contains(id));
    }

    fn evict_before(&mut self, time_ns: u64) {
        let ancestors =
            FxHashSet::from_iter(self.processes.values().map(|process| process.start.forked_from));
        // A child goes on running what its parent had when it forked.
        let childless = self.processes.iter_mut().filter(|(id, _)| !ancestors.contains(id));
        childless.for_each(|(_, process)| process.evict_before(time_ns));
    }

    /// Adds the instance's own histories and, at lower priority, those of its ancestors up to the time of each fork.
    fn replay<'a>(&'a self, id: InstanceId, replay: &mut Replay<'a>) {
        let mut until_ns = u64::MAX;
        let parent = |process: &&Process| self.processes.get(&process.start.forked_from);
        // Ids come from the target, so they may form a cycle.
        for process in std::iter::successors(self.processes.get(&id), parent).take(self.processes.len()) {
            process.histories().for_each(|history| replay.add(history, until_ns));
            until_ns = process.start_ns;
        }
    }
}
