//! Samples this process without the agent. Nothing says when a thread starts or ends, so the sampler looks for
//! them, and runs their clocks.

mod tasks;

use core::sync::atomic::{AtomicBool, Ordering, fence};
use std::collections::BTreeMap;
use std::{fs, io};

use skink_wire::Channel;
use skink_wire::record::{
    Clock, Envelope, InstanceId, Record, ThreadEnd, ThreadName, ThreadPause, ThreadResume, ThreadStart,
};

use crate::handler::clock::Clocks;
use crate::handler::{Roster, SESSION, Session, Threads, modules_changed, system};
use crate::{disposition, process};

static IS_TAKEN: AtomicBool = AtomicBool::new(false);

/// A thread that blocks the signal is looked at again after this many searches, at the most.
const MOST_SEARCHES_APART: u32 = 64;

/// There is one in a process, for the rest of its life.
pub struct Sampler {
    session: &'static Session,
    roster: &'static Roster,
    threads: BTreeMap<u32, Listed>,
}

struct Listed {
    /// In the roster, if there was room.
    place: Option<usize>,
    /// Whether the current recording has heard of it.
    is_announced: bool,
    /// Whether its clocks have been asked for. They may have been refused.
    is_armed: bool,
    clocks: Option<Clocks>,
    /// How many searches have found it not ready to be sampled.
    refusals: u32,
}

impl Sampler {
    pub fn new() -> io::Result<Self> {
        let create = || {
            let memory = system::map_private(Channel::BYTES)?.cast();
            // SAFETY: the mapping has this size and is never unmapped, and zeros are valid atomics.
            let channel =
                Channel::new(unsafe { core::slice::from_raw_parts(memory.as_ptr(), Channel::WORDS) })?;
            let arguments = fs::read("/proc/self/cmdline").unwrap_or_default();
            process::create_session(channel, Threads::Listed(Roster::new()?), &arguments)
        };
        let session = SESSION.get().or_else(create).ok_or_else(io::Error::last_os_error)?;
        match &session.threads {
            Threads::Listed(roster) if !IS_TAKEN.swap(true, Ordering::Relaxed) => {
                Ok(Sampler { session, roster, threads: BTreeMap::new() })
            }
            _ => Err(io::Error::other("this process has a sampler already")),
        }
    }

    pub fn channel(&self) -> Channel<'static> {
        self.session.channel
    }

    /// Call once the channel is open.
    pub fn start(&mut self) -> io::Result<()> {
        if !disposition::install_unless_displaced() {
            return Err(io::Error::other("the program has replaced Skink's handler for SIGURG"));
        }
        self.session.instance.store(InstanceId::NONE.0, Ordering::Relaxed);
        self.threads.values_mut().for_each(|thread| (thread.is_announced, thread.refusals) = (false, 0));
        modules_changed();
        process::start_instance(self.session);
        self.arm()
    }

    /// Starts the clocks of every thread that has none. While threads neither come nor go, it opens no file.
    pub fn arm(&mut self) -> io::Result<()> {
        for (tid, thread) in self.threads.extract_if(.., |&tid, _| !tasks::exists(tid)) {
            // SAFETY: there is one sampler, and the thread is gone.
            thread.place.inspect(|&place| unsafe { self.roster.remove(place) });
            if thread.is_announced {
                send_for(self.session, tid, &ThreadEnd { cpu_ns: 0 }, &[]);
            }
        }
        if tasks::count() != Some(self.threads.len()) {
            tasks::list()?.into_iter().for_each(|tid| _ = self.listed(tid));
        }
        for (&tid, thread) in self.threads.iter_mut().filter(|(_, thread)| !thread.is_armed) {
            let is_due = thread.refusals < 4 || thread.refusals.is_multiple_of(MOST_SEARCHES_APART);
            thread.refusals = thread.refusals.wrapping_add(1);
            // A thread that blocks the signal might take it from `sigwait` as one of the program's own.
            if is_due && let Some(name) = tasks::name_if_interruptible(tid) {
                thread.arm(tid, &name, self.session, self.roster);
            }
        }
        Ok(())
    }

    /// The same for the calling thread alone, which must not block the signal.
    pub fn arm_caller(&mut self) {
        let (tid, session, roster) = (system::thread_id(), self.session, self.roster);
        let thread = self.listed(tid);
        if !thread.is_armed {
            thread.arm(tid, &system::thread_name(), session, roster);
        }
    }

    fn listed(&mut self, tid: u32) -> &mut Listed {
        self.threads.entry(tid).or_insert_with(|| {
            // SAFETY: there is one sampler, and its map has every thread of the roster.
            let place = unsafe { self.roster.add(tid) };
            Listed { place, is_announced: false, is_armed: false, clocks: None, refusals: 0 }
        })
    }

    pub fn disarm(&mut self) {
        for (&tid, thread) in self.threads.iter_mut().filter(|(_, thread)| thread.is_armed) {
            thread.place.inspect(|&place| self.roster.set_clock(place, Clock::None));
            send_for(
                self.session,
                tid,
                &ThreadPause { cpu_ns: system::clock_ns(system::cpu_clock_of(tid)) },
                &[],
            );
            (thread.clocks, thread.is_armed) = (None, false);
        }
    }

    /// Closes the channel, and waits for the samples that are being taken.
    pub fn stop(&mut self) {
        self.disarm();
        self.session.channel.close();
        fence(Ordering::SeqCst);
        while !self.session.workspaces.are_idle() {
            std::thread::yield_now();
        }
    }
}

impl Listed {
    fn arm(&mut self, tid: u32, name: &[u8], session: &Session, roster: &Roster) {
        self.clocks = self.place.and_then(|_| Clocks::start(tid, session.channel.settings()));
        let clock = self.clocks.as_ref().map_or(Clock::None, Clocks::kind);
        let cpu_ns = system::clock_ns(system::cpu_clock_of(tid));
        if clock == Clock::None && !tasks::exists(tid) {
            return;
        }
        (self.is_armed, self.refusals) = (true, 0);
        if std::mem::replace(&mut self.is_announced, true) {
            send_for(session, tid, &ThreadResume { cpu_ns }, &[]);
        } else {
            send_for(session, tid, &ThreadStart { cpu_ns, clock: clock as u64 }, &[]);
            send_for(session, tid, &ThreadName {}, name);
        }
        self.place.inspect(|&place| roster.set_clock(place, clock));
    }
}

/// Whether the calling thread is all that is left of the process.
pub fn is_caller_alone() -> bool {
    matches!(tasks::count(), Some(count @ 2..=3) if tasks::has_main_thread_ended() && count == 2 + tasks::emulators_threads())
}

/// The CPU time of all threads, living or not, and of the calling one.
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

/// The child has neither the clocks nor the sampler's thread, and may make a sampler of its own.
///
/// # Safety
/// The process must have just been forked, and the parent's sampler must never be used or dropped in it.
pub unsafe fn after_fork() {
    if let Some(session @ Session { threads: Threads::Listed(roster), .. }) = SESSION.get() {
        session.channel.close();
        session.workspaces.release_all();
        // SAFETY: the child has one thread.
        unsafe { roster.clear() };
        IS_TAKEN.store(false, Ordering::Relaxed);
    }
}
