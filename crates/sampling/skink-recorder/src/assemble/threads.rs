//! The threads of a recording. The kernel reuses thread ids, so each thread gets a unique key.

use std::collections::BTreeMap;
use std::ops::{Index, IndexMut};

use rustc_hash::{FxHashMap, FxHashSet};
use skink_wire::record::{Envelope, InstanceId};

use super::thread::Thread;
use crate::processes::Processes;

/// Keys increase in the order in which threads were first seen.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ThreadKey(u64);

#[derive(Default)]
pub struct Threads {
    all: BTreeMap<ThreadKey, Thread>,
    /// The thread that has each id now.
    current: FxHashMap<(InstanceId, u32), ThreadKey>,
    keys_given: u64,
}

impl Threads {
    /// Returns the key of the thread that sent a record. The thread is created if it is new, even if its start record
    /// was lost.
    pub fn key_of_sender(&mut self, from: Envelope, processes: &mut Processes) -> ThreadKey {
        *self.current.entry((from.instance, from.tid)).or_insert_with(|| {
            let (process, key) = (processes.get_or_add(from.instance), ThreadKey(self.keys_given));
            self.keys_given += 1;
            self.all.insert(
                key,
                Thread::new(from.instance, process.pid, from.tid, process.command.clone(), from.time_ns),
            );
            key
        })
    }

    pub fn sender(&mut self, from: Envelope, processes: &mut Processes) -> &mut Thread {
        let key = self.key_of_sender(from, processes);
        &mut self[key]
    }

    pub fn find_mut(&mut self, instance: InstanceId, tid: u32) -> Option<&mut Thread> {
        self.all.get_mut(self.current.get(&(instance, tid))?)
    }

    /// If `is_over` is true of the thread that has the sender's id, later records with that id start a new thread.
    pub fn retire_if(&mut self, from: Envelope, is_over: impl Fn(&Thread) -> bool) {
        if self.find_mut(from.instance, from.tid).is_some_and(|thread| is_over(thread)) {
            self.current.remove(&(from.instance, from.tid));
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Thread> {
        self.all.values()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Thread> {
        self.all.values_mut()
    }

    /// Drops the threads that have ended and have no retained data, except for those in `needed`.
    pub fn remove_ended(
        &mut self,
        processes: &Processes,
        now_ns: u64,
        needed: impl Iterator<Item = ThreadKey>,
    ) {
        self.current.retain(|&(instance, _), key| {
            processes.contains(instance) && !self.all[key].ended_before(now_ns)
        });
        let needed = FxHashSet::from_iter(self.current.values().copied().chain(needed));
        self.all.retain(|key, thread| needed.contains(key) || !thread.is_empty());
    }
}

impl Index<ThreadKey> for Threads {
    type Output = Thread;

    fn index(&self, key: ThreadKey) -> &Thread {
        &self.all[&key]
    }
}

impl IndexMut<ThreadKey> for Threads {
    fn index_mut(&mut self, key: ThreadKey) -> &mut Thread {
        self.all.get_mut(&key).expect("a thread stays while its key is in use")
    }
}
