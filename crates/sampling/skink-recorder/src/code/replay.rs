//! Reconstructs which code was at an address at each moment, from a jitdump or a perf map.
//!
//! A [`History`] logs one file's loads. A [`Replay`] applies histories in time order while samples are resolved. Perf
//! maps have no timestamps, so a load's time is only known to lie between two reads of the file.

use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::code::{Code, CodeTable};

/// The most pieces of code that are read from one file.
const MAX_LOADS: usize = 5_000_000;

/// A JIT may describe code that has been running for this long, as the JVM's agents do.
const LATE_NS: u64 = 1_000_000_000;

struct Change {
    time_ns: u64,
    range: Range<u64>,
    /// `None` marks the range as unknown from this time on.
    code: Option<Rc<Code>>,
}

#[derive(Default)]
pub struct History {
    changes: Vec<Change>,
    loads: usize,
    latest: CodeTable,
    /// The interval in which the data now being read was written.
    batch: Range<u64>,
    /// Maps the address of each load in this batch to its index in `changes`, for loads without a timestamp.
    untimed: FxHashMap<u64, usize>,
}

impl History {
    pub fn begin_batch(&mut self, written: Range<u64>) {
        if written.start != self.batch.start {
            self.untimed = FxHashMap::default();
        }
        self.batch = written;
    }

    /// Logs a load, and returns whether it replaces other code.
    ///
    /// Without a timestamp, code in fresh memory is taken to have always been there, since some runtimes write their
    /// file as they exit. Where memory is reused, the range is unknown for as long as either code could be there.
    pub fn load(&mut self, range: Range<u64>, code: Rc<Code>, time_ns: Option<u64>) -> bool {
        self.loads += 1;
        let is_same = |(known, other): &(Range<u64>, &Rc<Code>)| {
            *known == range && other.function.function == code.function.function && other.tier == code.tier
        };
        let replaced: Vec<_> = self.latest.overlapping(range.clone()).collect();
        let (replaces, is_repeated) = (!replaced.is_empty(), replaced.iter().any(is_same));
        if range.is_empty() || self.loads > MAX_LOADS || (is_repeated && time_ns.is_none()) {
            return replaces;
        }
        let time_ns = match (time_ns, replaces) {
            (Some(time_ns), true) => time_ns,
            (Some(time_ns), false) => time_ns.saturating_sub(LATE_NS),
            (None, false) => 0,
            (None, true) => {
                for index in replaced.iter().filter_map(|(known, _)| self.untimed.get(&known.start)) {
                    self.changes[*index].code = None;
                }
                self.changes.push(Change { time_ns: self.batch.start, range: range.clone(), code: None });
                self.batch.end
            }
        };
        self.untimed.insert(range.start, self.changes.len());
        let change = Change { time_ns, range, code: Some(code) };
        change.apply_to(&mut self.latest);
        self.changes.push(change);
        replaces
    }

    /// Logs code that was present when the data now being read was written, and may have replaced unlisted code before.
    pub fn load_from_now(&mut self, range: Range<u64>, code: Rc<Code>) {
        self.loads += 1;
        if !range.is_empty() && self.loads <= MAX_LOADS {
            let change = Change { time_ns: self.batch.end, range, code: Some(code) };
            change.apply_to(&mut self.latest);
            self.changes.push(change);
        }
    }

    /// Evicts the changes that later ones had overwritten by `time_ns`.
    pub fn evict_before(&mut self, time_ns: u64) {
        let mut replay = Replay::default();
        replay.add(self, time_ns);
        replay.advance_to(time_ns);
        let is_needed = |change: &Change| {
            let found =
                replay.find(change.range.start).filter(|&(_, offset)| offset == 0).map(|(code, _)| code);
            change.time_ns > time_ns || found.is_some_and(|code| Some(code) == change.code.as_ref())
        };
        let needed: Vec<_> = self.changes.iter().map(is_needed).collect();
        let new_indexes: Vec<_> = needed
            .iter()
            .scan(0, |kept, &is_needed| Some(std::mem::replace(kept, *kept + usize::from(is_needed))))
            .collect();
        self.untimed.retain(|_, index| needed[std::mem::replace(index, new_indexes[*index])]);
        let mut needed = needed.into_iter();
        self.changes.retain(|_| needed.next().unwrap_or(true));
        self.loads = self.changes.len();
    }

    pub fn code_starting_at(&self, address: u64) -> Option<Rc<Code>> {
        self.latest.find(address).filter(|&(_, offset)| offset == 0).map(|(code, _)| code.clone())
    }

    pub fn limit_reached(&self) -> Option<String> {
        (self.loads > MAX_LOADS)
            .then(|| format!("describes more than {MAX_LOADS} pieces of code. The rest have no names"))
    }
}

impl Change {
    fn apply_to(&self, table: &mut CodeTable) {
        let Range { start, end } = self.range;
        match &self.code {
            Some(code) => table.load(start, end - start, code.clone()),
            None => table.clear(start, end),
        }
    }
}

/// The state of some histories at one moment, which only moves forward.
#[derive(Default)]
pub struct Replay<'a> {
    /// Each layer is a code table and its pending changes, with the next change last.
    layers: Vec<(CodeTable, Vec<&'a Change>)>,
}

impl<'a> Replay<'a> {
    /// Adds a history as the layer with the lowest priority, ignoring its changes after `until_ns`.
    pub fn add(&mut self, history: &'a History, until_ns: u64) {
        let mut changes: Vec<_> =
            history.changes.iter().filter(|change| change.time_ns <= until_ns).collect();
        changes.sort_by_key(|change| change.time_ns);
        changes.reverse();
        self.layers.push((CodeTable::default(), changes));
    }

    /// Returns whether anything changed.
    pub fn advance_to(&mut self, time_ns: u64) -> bool {
        let mut has_changed = false;
        for (table, changes) in &mut self.layers {
            while let Some(change) = changes.pop_if(|change| change.time_ns <= time_ns) {
                change.apply_to(table);
                has_changed = true;
            }
        }
        has_changed
    }

    pub fn find(&self, address: u64) -> Option<(&Rc<Code>, u64)> {
        self.layers.iter().find_map(|(table, _)| table.find(address))
    }
}
