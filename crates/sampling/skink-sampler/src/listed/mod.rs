//! Sessions in which one thread lists the others in `/proc/self/task`, and runs their clocks for them.
//!
//! This needs no help from the sampled threads, so it works where the sampler was not preloaded, as in the library.
//! The owner must call [`Sampler::arm`] regularly, since a new thread goes unsampled until then.

mod tasks;

use core::sync::atomic::{AtomicBool, Ordering};
use std::collections::BTreeMap;
use std::io;

use skink_wire::record::{
    Clock, Envelope, Record, ThreadEnd, ThreadName, ThreadPause, ThreadResume, ThreadStart,
};

use crate::handler::clock::Clocks;
use crate::handler::{Resources, Roster, Session, Threads, system};
use crate::{Transport, lifecycle};

static IS_TAKEN: AtomicBool = AtomicBool::new(false);

/// A thread that blocks the signal is checked again after at most this many searches.
const MOST_SEARCHES_APART: u32 = 64;

/// Runs one session at a time. A process has at most one sampler, and dropping it ends its session.
pub struct Sampler {
    resources: &'static Resources,
    session: Option<&'static Session>,
    roster: &'static Roster,
    threads: BTreeMap<u32, Listed>,
}

struct Listed {
    /// The thread's slot in the roster, or `None` if that was full.
    slot: Option<usize>,
    /// Whether the current session has announced the thread.
    is_announced: bool,
    /// Whether the thread's clocks have been requested. The kernel may have refused them.
    is_armed: bool,
    clocks: Option<Clocks>,
    /// How many searches have found the thread not ready to be sampled.
    searches_not_ready: u32,
}

impl Sampler {
    pub fn new() -> io::Result<Self> {
        let new_roster = || Roster::new().map(Threads::Listed).ok_or_else(io::Error::last_os_error);
        let resources = lifecycle::resources(new_roster)?;
        match &resources.threads {
            Threads::Listed(roster) if !IS_TAKEN.swap(true, Ordering::Acquire) => {
                // A slot is only freed once its thread has ended, so an earlier sampler may have left some in use.
                let threads = roster.entries().map(|(tid, slot)| (tid, Listed::new(Some(slot)))).collect();
                Ok(Sampler { resources, session: None, roster, threads })
            }
            _ => Err(lifecycle::already_sampled()),
        }
    }

    /// Begins a session on an open channel, and [arms](Self::arm) the threads' clocks.
    pub fn begin(&mut self, transport: &Transport) -> io::Result<()> {
        self.session = Some(lifecycle::begin(self.resources, transport)?);
        self.threads.values_mut().for_each(|thread| *thread = Listed::new(thread.slot));
        let result = self.arm();
        if result.is_err() {
            self.end();
        }
        result
    }

    /// Stops every clock, and waits for the samples that are being taken. It leaves the channel open.
    pub fn end(&mut self) {
        self.disarm();
        if let Some(session) = self.session.take() {
            lifecycle::end(session);
        }
    }

    /// Starts the clocks of every thread that has none, unless it blocks the signal at this moment. It opens no file
    /// while all threads are armed and none starts or ends.
    pub fn arm(&mut self) -> io::Result<()> {
        let Some(session) = self.session else { return Ok(()) };
        for (tid, thread) in self.threads.extract_if(.., |&tid, _| !tasks::exists(tid)) {
            if let Some(slot) = thread.slot {
                // SAFETY: there is one sampler, and the thread is gone.
                unsafe { self.roster.remove(slot) };
            }
            if thread.is_announced {
                send_for(session, tid, &ThreadEnd { cpu_ns: 0 }, &[]);
            }
        }
        if tasks::count() != Some(self.threads.len()) {
            tasks::list()?.into_iter().for_each(|tid| _ = self.listed(tid));
        }
        for (&tid, thread) in self.threads.iter_mut().filter(|(_, thread)| !thread.is_armed) {
            let is_due = thread.searches_not_ready < 4
                || thread.searches_not_ready.is_multiple_of(MOST_SEARCHES_APART);
            thread.searches_not_ready = thread.searches_not_ready.wrapping_add(1);
            // A thread that blocks the signal is skipped, since `sigwait` could return the signal to it as one of the
            // program's own.
            if is_due && let Some(name) = tasks::name_if_interruptible(tid) {
                thread.arm(tid, &name, session, self.roster);
            }
        }
        Ok(())
    }

    /// Starts the clocks of the calling thread alone, which must not block the signal.
    pub fn arm_caller(&mut self) {
        let Some(session) = self.session else { return };
        let (tid, roster) = (system::thread_id(), self.roster);
        let thread = self.listed(tid);
        if !thread.is_armed {
            thread.arm(tid, &system::thread_name(), session, roster);
        }
    }

    fn listed(&mut self, tid: u32) -> &mut Listed {
        self.threads.entry(tid).or_insert_with(|| {
            // SAFETY: there is one sampler, and its map has every thread of the roster.
            Listed::new(unsafe { self.roster.add(tid) })
        })
    }

    /// Stops every clock until the next call of [`arm`](Self::arm).
    pub fn disarm(&mut self) {
        let Some(session) = self.session else { return };
        for (&tid, thread) in self.threads.iter_mut().filter(|(_, thread)| thread.is_armed) {
            if let Some(slot) = thread.slot {
                self.roster.set_clock(slot, Clock::None);
            }
            send_for(session, tid, &ThreadPause { cpu_ns: system::clock_ns(system::cpu_clock_of(tid)) }, &[]);
            (thread.clocks, thread.is_armed) = (None, false);
        }
    }
}

impl Drop for Sampler {
    fn drop(&mut self) {
        self.end();
        IS_TAKEN.store(false, Ordering::Release);
    }
}

impl Listed {
    fn new(slot: Option<usize>) -> Self {
        Listed { slot, is_announced: false, is_armed: false, clocks: None, searches_not_ready: 0 }
    }

    fn arm(&mut self, tid: u32, name: &[u8], session: &Session, roster: &Roster) {
        self.clocks = self.slot.and_then(|_| Clocks::start(tid, session.channel.settings()));
        let clock = self.clocks.as_ref().map_or(Clock::None, Clocks::kind);
        let cpu_ns = system::clock_ns(system::cpu_clock_of(tid));
        if clock == Clock::None && !tasks::exists(tid) {
            return;
        }
        (self.is_armed, self.searches_not_ready) = (true, 0);
        if std::mem::replace(&mut self.is_announced, true) {
            send_for(session, tid, &ThreadResume { cpu_ns }, &[]);
        } else {
            send_for(session, tid, &ThreadStart { cpu_ns, clock: clock as u64 }, &[]);
            send_for(session, tid, &ThreadName {}, name);
        }
        if let Some(slot) = self.slot {
            roster.set_clock(slot, clock);
        }
    }
}

/// Returns whether the calling thread is the only one left in the process.
pub fn is_caller_alone() -> bool {
    matches!(tasks::count(), Some(count @ 2..=3) if tasks::has_main_thread_ended() && count == 2 + tasks::emulators_threads())
}

/// Returns the CPU time of the whole process, including threads that have ended, and that of the calling thread.
pub fn cpu_times_ns() -> [u64; 2] {
    [system::clock_ns(libc::CLOCK_PROCESS_CPUTIME_ID), system::cpu_ns()]
}

fn send_for<R: Record>(session: &Session, tid: u32, record: &R, trailer: &[u8]) {
    _ = session.channel.send(
        Envelope { time_ns: system::now_ns(), instance: session.instance(), tid },
        record,
        trailer,
    );
}

/// Ends the parent's session in the child of a `fork`. The child has neither the clocks nor the sampler's thread, and
/// may create a sampler of its own.
///
/// # Safety
/// The process must have just been forked, and the parent's sampler must never be used or dropped in it.
pub unsafe fn after_fork() {
    if let Some(resources @ Resources { threads: Threads::Listed(roster), .. }) =
        lifecycle::existing_resources()
    {
        lifecycle::end_after_fork(resources);
        // SAFETY: the child has one thread.
        unsafe { roster.clear() };
        IS_TAKEN.store(false, Ordering::Relaxed);
    }
}
