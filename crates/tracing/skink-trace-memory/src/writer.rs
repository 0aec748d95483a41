//! Adds up one thread's calls as they happen. A probe may run in a signal handler or an allocator, so nothing here
//! allocates, locks or panics.

#![warn(clippy::indexing_slicing, clippy::unwrap_used, clippy::expect_used, clippy::panic)]

use crate::clock::Clock;
use crate::index::Index;
use crate::pages::Pages;
use crate::records::{Edge, Function, LOG_ENTRY_WORDS, LogEntry, Path, Tally, Thread};
use crate::{Arena, MAX_PATH_DEPTH, Ref};

/// Only calls that are entered and never left get this deep.
const MAX_DEPTH: usize = 1 << 20;
const FIRST_DEPTH: usize = 64;
/// A thread's first chunk is small, since there may be many threads. The largest is about a page.
const LOG_CHUNK_ENTRIES: [u64; 2] = [8, 128];
/// Special owners in the index. No record has these offsets, since the header lies there.
const TALLIES: u32 = 1;
const EDGES: u32 = 2;

/// A function that is entered.
#[derive(Clone, Copy)]
pub struct Callee {
    /// Any value that distinguishes the function from the thread's others.
    pub key: u64,
    /// Defines the function. It is called when the thread first sees the key.
    pub define: fn(u64) -> Ref<Function>,
    /// If the function is resumed and not called, the result of [`Writer::leave_to`] when it was suspended.
    pub resumed_after: Option<i64>,
}

#[derive(Clone, Copy)]
struct Frame {
    key: u64,
    caller: &'static Path,
    tally: &'static Tally,
    /// The own time at which the call began, minus what it had taken before it was resumed.
    start: i64,
    entry: Option<&'static LogEntry>,
}

/// The clock, and the thread's own time.
#[derive(Clone, Copy)]
struct Moment {
    now: u64,
    own: i64,
}

pub struct Writer {
    arena: Arena,
    thread: &'static Thread,
    /// `None` if calls are only counted.
    clock: Option<Clock>,
    current: &'static Path,
    depth: usize,
    frames: Pages<Frame>,
    /// How many of the calls under way could not be recorded, for lack of memory.
    lost_depth: usize,
    index: Index,
    is_logging: bool,
    is_quick: bool,
    next_entry: u32,
    entries_left: u32,
}

impl Writer {
    /// `thread` must be new.
    pub fn new(
        arena: Arena,
        thread: &'static Thread,
        clock: Option<Clock>,
        is_logging: bool,
    ) -> Option<Self> {
        let root = arena.push(&thread.paths, |_| {})?;
        thread.current.set(arena.offset_of(root));
        thread.last.set(clock.map_or(0, Clock::now) as i64);
        Some(Writer {
            arena,
            thread,
            clock,
            current: root,
            depth: 0,
            frames: Pages::EMPTY,
            lost_depth: 0,
            index: Index::EMPTY,
            is_logging: is_logging && clock.is_some(),
            is_quick: false,
            next_entry: 0,
            entries_left: 0,
        })
    }

    pub fn thread(&self) -> &'static Thread {
        self.thread
    }

    #[inline(always)]
    pub fn depth(&self) -> usize {
        self.depth
    }

    /// Returns the key of the call under way at this depth, counted from 0.
    pub fn key_at(&self, depth: usize) -> Option<u64> {
        self.frames.get(..self.depth)?.get(depth).map(|frame| frame.key)
    }

    /// Returns the keys of the calls under way, outermost first.
    pub fn keys(&self) -> impl DoubleEndedIterator<Item = u64> + ExactSizeIterator {
        self.frames.iter().take(self.depth).map(|frame| frame.key)
    }

    /// Returns the totals of the function whose call is under way at this depth.
    pub fn tally_at(&self, depth: usize) -> Option<&'static Tally> {
        self.frames.get(..self.depth)?.get(depth).map(|frame| frame.tally)
    }

    /// Returns the clock at the latest probe, plus the time that was spent off the clock since.
    pub fn last_probe(&self) -> u64 {
        (self.thread.last.get() as u64).wrapping_add(self.thread.skew.get())
    }

    /// Adds up an async call that the latest probe has finished. `began` is [`last_probe`](Self::last_probe) after its
    /// first entry.
    pub fn add_elapsed(&self, tally: &Tally, began: u64) {
        let elapsed = self.last_probe().saturating_sub(began);
        tally.finished.add(1);
        tally.elapsed.set(tally.elapsed.get().saturating_add(elapsed));
        tally.worst_elapsed.set(tally.worst_elapsed.get().max(elapsed));
    }

    /// Charges the time since the last probe to the running function, minus this probe's `cost`.
    #[inline(always)]
    fn tick(&self, clock: Option<Clock>, cost: u64) -> Moment {
        let Some(clock) = clock else { return Moment { now: 0, own: 0 } };
        let (now, skew) = (clock.now(), self.thread.skew.get().wrapping_add(cost));
        let own = now.wrapping_sub(skew) as i64;
        self.thread.skew.set(skew);
        self.current.own.add(own.wrapping_sub(self.thread.last.get()));
        self.thread.last.set(own);
        Moment { now, own }
    }

    /// Returns the clock for the fast paths, or `None` if a probe has more to do than they can.
    #[inline(always)]
    fn quick_clock(&self) -> Option<Option<Clock>> {
        self.is_quick.then(|| self.clock.map(|_| Clock { uses_counter: true }))
    }

    fn choose_pace(&mut self) {
        self.is_quick =
            !self.is_logging && self.lost_depth == 0 && self.clock.is_none_or(|clock| clock.uses_counter);
    }

    /// Runs `work`, whose time counts for no function.
    pub fn off_the_clock<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let Some(clock) = self.clock else { return work(self) };
        let (start, skew) = (clock.now(), self.thread.skew.get());
        let result = work(self);
        self.thread.skew.set(skew.wrapping_add(clock.now().wrapping_sub(start)));
        result
    }

    /// Fast path for a caller that repeats its last callee. It calls no other function. Returns `false` if the slow
    /// path is needed.
    #[inline(always)]
    pub fn enter_quickly(&mut self, key: u64, cost: u64) -> bool {
        let Some(clock) = self.quick_clock().filter(|_| self.depth < self.frames.len()) else { return false };
        let Some(path) = self.likely_path(key) else { return false };
        let Some(tally) = self.arena.get(path.tally.get()) else { return false };
        let own = self.tick(clock, cost).own;
        path.calls.add(1);
        self.push(path, own, Frame { key, caller: self.current, tally, start: own, entry: None });
        true
    }

    /// Fast path for leaving the innermost call, if `is_it` accepts its key and depth. Returns `false` if the slow path
    /// is needed.
    #[inline(always)]
    pub fn leave_quickly(&mut self, is_it: impl FnOnce(u64, usize) -> bool, cost: u64) -> bool {
        let depth = self.depth.wrapping_sub(1);
        let (Some(clock), Some(&frame)) = (self.quick_clock(), self.frames.get(depth)) else { return false };
        let is_usual = is_it(frame.key, depth);
        if is_usual {
            self.pop(frame, self.tick(clock, cost));
        }
        is_usual
    }

    pub fn enter(&mut self, callee: Callee, cost: u64) {
        let (moment, key, is_call) =
            (self.tick(self.clock, cost), callee.key, callee.resumed_after.is_none());
        let path = self.likely_path(key).or_else(|| self.find_path(key, callee.define));
        let has_room = self.lost_depth == 0 && (self.depth < self.frames.len() || self.deepen());
        let (Some((path, tally)), true) =
            (path.and_then(|path| Some((path, self.arena.get(path.tally.get())?))), has_room)
        else {
            return self.lose(is_call);
        };
        path.calls.add(is_call.into());
        let entry = if self.is_logging { self.log(path, moment, !is_call) } else { None };
        let start = moment.own.wrapping_sub(callee.resumed_after.unwrap_or(0));
        self.push(path, moment.own, Frame { key, caller: self.current, tally, start, entry });
    }

    /// Ends every call but the outermost `depth`. Returns how long the outermost of the ended calls has run.
    pub fn leave_to(&mut self, depth: usize, cost: u64) -> i64 {
        let (moment, mut spent) = (self.tick(self.clock, cost), 0);
        self.lost_depth = self.lost_depth.min(depth.saturating_sub(self.depth));
        self.choose_pace();
        while let Some(&frame) = self.frames.get(depth..self.depth).and_then(<[_]>::last) {
            spent = self.pop(frame, moment);
        }
        spent
    }

    #[inline(always)]
    fn likely_path(&self, key: u64) -> Option<&'static Path> {
        self.arena.get(self.current.last_callee.get()).filter(|path| path.key.get() == key)
    }

    #[inline(always)]
    fn push(&mut self, path: &'static Path, own: i64, frame: Frame) {
        let (tally, depth) = (frame.tally, self.depth);
        if let Some(slot) = self.frames.get_mut(depth) {
            *slot = frame;
        }
        let open = tally.open.get();
        if open == 0 {
            tally.opened.set(own);
        }
        tally.open.set(open.wrapping_add(1));
        self.move_to(path, depth + 1);
    }

    #[inline(always)]
    fn pop(&mut self, Frame { caller, tally, start, entry, .. }: Frame, Moment { now, own }: Moment) -> i64 {
        let (spent, open) = (own.wrapping_sub(start), tally.open.get().wrapping_sub(1));
        if spent > tally.worst.get() {
            tally.worst.set(spent);
        }
        tally.open.set(open);
        if open == 0 {
            tally.total.add(own.wrapping_sub(tally.opened.get()));
        }
        if let Some(entry) = entry {
            entry.own.set(own.wrapping_sub(entry.own.get()));
            entry.end.set(now);
        }
        self.move_to(caller, self.depth.wrapping_sub(1));
        spent
    }

    #[inline(always)]
    fn move_to(&mut self, path: &'static Path, depth: usize) {
        (self.current, self.depth) = (path, depth);
        self.thread.current.set(self.arena.offset_of(path));
    }

    /// Returns the depth to pass to [`leave_to`](Self::leave_to) to end the call that was entered last.
    #[inline(always)]
    pub fn depth_of_latest(&self) -> usize {
        (self.depth + self.lost_depth).saturating_sub(1)
    }

    /// Returns the depth of the innermost call whose key `is_it` accepts. Any calls within that one were left by a
    /// jump.
    #[inline(always)]
    pub fn depth_of(&self, is_it: impl Fn(u64) -> bool) -> Option<usize> {
        if self.lost_depth > 0 {
            return Some(self.depth_of_latest());
        }
        self.frames.get(..self.depth)?.iter().rposition(|frame| is_it(frame.key))
    }

    #[cold]
    fn lose(&mut self, is_call: bool) {
        self.lost_depth += 1;
        self.choose_pace();
        self.arena.header().lost_calls.add_shared(is_call.into());
    }

    #[cold]
    fn deepen(&mut self) -> bool {
        self.off_the_clock(|this| {
            let length = Some(FIRST_DEPTH.max(2 * this.depth)).filter(|&length| length <= MAX_DEPTH)?;
            let filler =
                Frame { key: 0, caller: this.current, tally: this.arena.take()?, start: 0, entry: None };
            Pages::new(length, &this.frames, filler).map(|frames| this.frames = frames)
        })
        .is_some()
    }

    #[inline(never)]
    fn find_path(&mut self, key: u64, define: fn(u64) -> Ref<Function>) -> Option<&'static Path> {
        let (arena, caller) = (self.arena, self.current);
        let is_in_tree = self.depth == 0 || (caller.parent.get().0 != 0 && self.depth < MAX_PATH_DEPTH);
        let in_tree = is_in_tree.then(|| self.index.get(arena.offset_of(caller).0, key));
        let can_grow = is_in_tree && (self.depth == 0 || arena.header().paths_left.get() > 0);
        let offset = match in_tree {
            Some(offset @ 1..) => offset,
            _ if can_grow => 0,
            _ => self.index.get(caller.tally.get().0, key),
        };
        let path = arena
            .get(Ref::at(offset))
            .or_else(|| self.off_the_clock(|this| this.add_path(key, define, can_grow)))?;
        caller.last_callee.set(arena.offset_of(path));
        Some(path)
    }

    #[cold]
    fn add_path(
        &mut self,
        key: u64,
        define: fn(u64) -> Ref<Function>,
        is_in_tree: bool,
    ) -> Option<&'static Path> {
        let (arena, caller) = (self.arena, self.current);
        let tally = match self.index.get(TALLIES, key) {
            0 => {
                let function = define(key);
                let tally =
                    arena.offset_of(arena.push(&self.thread.tallies, |new| new.function.set(function))?);
                self.index.insert(TALLIES, key, tally.0).map(|()| tally)?
            }
            offset => Ref::at(offset),
        };
        let parent = if is_in_tree { arena.offset_of(caller) } else { Ref::NONE };
        let path = arena.push(&self.thread.paths, |path| {
            path.key.set(key);
            path.tally.set(tally);
            path.parent.set(parent);
            path.caller.set(caller.tally.get());
        })?;
        arena.header().paths_left.take_shared(is_in_tree.into());
        self.index.insert(
            if is_in_tree { parent.0 } else { caller.tally.get().0 },
            key,
            arena.offset_of(path).0,
        )?;
        Some(path)
    }

    #[inline(never)]
    fn log(
        &mut self,
        path: &Path,
        Moment { now, own }: Moment,
        is_resumed: bool,
    ) -> Option<&'static LogEntry> {
        if self.entries_left == 0 && self.off_the_clock(Self::add_log_chunk).is_none() {
            self.is_logging = false;
            self.thread.log_end.set(now);
            return None;
        }
        let entry = self.arena.get(Ref::<LogEntry>::at(self.next_entry))?;
        (self.next_entry, self.entries_left) = (self.next_entry + LOG_ENTRY_WORDS, self.entries_left - 1);
        entry.start.set(now);
        entry.own.set(own);
        entry.what.set(
            (2 * self.depth as u64 + u64::from(is_resumed)) << 32 | u64::from(self.arena.offset_of(path).0),
        );
        Some(entry)
    }

    #[cold]
    fn add_log_chunk(&mut self) -> Option<()> {
        let [first_size, largest] = LOG_CHUNK_ENTRIES;
        let last_size = self.arena.get(self.thread.log.get()).map_or(0, |chunk| chunk.capacity.get());
        let wanted = (2 * u64::from(last_size)).clamp(first_size, largest);
        let size =
            Some(self.arena.header().log_entries_left.take_shared(wanted) as u32).filter(|&size| size > 0)?;
        let (first, words) = self.arena.take_words((size * LOG_ENTRY_WORDS) as usize)?;
        // This faults the chunk's pages in now, while no function is charged for the time.
        for word in [words.first()?, words.last()?] {
            word.store(0, std::sync::atomic::Ordering::Relaxed);
        }
        self.arena.push(&self.thread.log, |chunk| {
            chunk.first.set(Ref::at(first));
            chunk.capacity.set(size);
        })?;
        (self.next_entry, self.entries_left) = (first, size);
        Some(())
    }

    /// Counts a call for code that keeps track of its own callers.
    pub fn count(&mut self, caller: u32, callee: u32) {
        let (arena, key) = (self.arena, u64::from(caller) << 32 | u64::from(callee));
        let edge = arena.get(Ref::<Edge>::at(self.index.get(EDGES, key))).or_else(|| {
            let edge = arena.push(&self.thread.edges, |edge| {
                edge.caller.set(caller);
                edge.callee.set(callee);
            })?;
            self.index.insert(EDGES, key, arena.offset_of(edge).0).map(|()| edge)
        });
        match edge {
            Some(edge) => edge.calls.add(1),
            None => arena.header().lost_calls.add_shared(1),
        }
    }
}
