//! Samples this process without the agent. Nothing says when a thread starts or ends, so one thread looks for
//! the others, and runs their clocks.

use core::sync::atomic::{AtomicBool, Ordering, fence};
use std::collections::{BTreeMap, BTreeSet};
use std::{fs, io};

use skink_wire::Channel;
use skink_wire::record::{
    Clock, Envelope, ImageId, Record, ThreadEnd, ThreadName, ThreadPause, ThreadResume, ThreadStart,
};

use crate::handler::clock::Clocks;
use crate::handler::system::{self, SignalSet};
use crate::handler::{Roster, SESSION, Session, Threads, modules_changed};
use crate::{disposition, process};

static IS_TAKEN: AtomicBool = AtomicBool::new(false);

/// There is one in a process, for the rest of its life. It never samples the thread that it is used on.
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
        self.session.image.store(ImageId::NONE.0, Ordering::Relaxed);
        self.threads.values_mut().for_each(|thread| thread.is_announced = false);
        modules_changed();
        process::start_image(self.session);
        self.arm()
    }

    /// Starts the clocks of every thread that has none.
    pub fn arm(&mut self) -> io::Result<()> {
        let alive = other_threads()?;
        for (tid, thread) in Vec::from_iter(self.threads.extract_if(.., |tid, _| !alive.contains(tid))) {
            // A listing can miss a thread while others end.
            if system::clock_ns(system::cpu_clock_of(tid)) > 0 {
                self.threads.insert(tid, thread);
                continue;
            }
            // SAFETY: there is one sampler, and the thread is gone.
            thread.place.inspect(|&place| unsafe { self.roster.remove(place) });
            if thread.is_announced {
                send_for(self.session, tid, &ThreadEnd { cpu_ns: 0 }, &[]);
            }
        }
        for tid in alive {
            let thread = self.threads.entry(tid).or_insert_with(|| {
                // SAFETY: there is one sampler, and its map has every thread of the roster.
                let place = unsafe { self.roster.add(tid) };
                Listed { place, is_announced: false, is_armed: false, clocks: None }
            });
            if !std::mem::replace(&mut thread.is_armed, true) {
                thread.arm(tid, self.session, self.roster);
            }
        }
        Ok(())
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

    /// The CPU time of all other threads, living or not.
    pub fn others_cpu_ns(&self) -> u64 {
        system::clock_ns(libc::CLOCK_PROCESS_CPUTIME_ID).saturating_sub(system::cpu_ns())
    }
}

impl Listed {
    fn arm(&mut self, tid: u32, session: &Session, roster: &Roster) {
        self.clocks = self.place.and_then(|_| Clocks::start(tid, session.channel.settings()));
        let clock = self.clocks.as_ref().map_or(Clock::None, Clocks::kind);
        let cpu_ns = system::clock_ns(system::cpu_clock_of(tid));
        if self.is_announced {
            send_for(session, tid, &ThreadResume { cpu_ns }, &[]);
        } else if let Some(name) = fs::read(format!("/proc/self/task/{tid}/comm")).ok().filter(|_| cpu_ns > 0)
        {
            self.is_announced = true;
            send_for(session, tid, &ThreadStart { cpu_ns, clock: clock as u64 }, &[]);
            send_for(session, tid, &ThreadName {}, name.trim_ascii_end());
        } else {
            // It has just ended, or has yet to run.
            (self.clocks, self.is_armed) = (None, false);
            return;
        }
        self.place.inspect(|&place| roster.set_clock(place, clock));
    }
}

fn send_for<R: Record>(session: &Session, tid: u32, record: &R, trailer: &[u8]) {
    _ = session.channel.send(
        Envelope { time_ns: system::now_ns(), image: session.image(), tid },
        record,
        trailer,
    );
}

fn other_threads() -> io::Result<BTreeSet<u32>> {
    let listing = fs::read_dir("/proc/self/task")
        .map_err(|error| io::Error::other(format!("/proc/self/task: {error}")))?;
    let mut tids: BTreeSet<u32> =
        listing.flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    match tids.remove(&system::thread_id()) {
        true => Ok(tids),
        false => Err(io::Error::other("/proc belongs to another PID namespace")),
    }
}

/// For starting the sampler's thread, which must get none of the program's signals.
pub fn with_signals_blocked<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: the sets are filled before they are read. glibc's wrapper leaves out the signals that it needs.
    let mask = unsafe {
        let (mut all, mut mask) = (core::mem::zeroed(), core::mem::zeroed());
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_BLOCK, &all, &mut mask);
        SignalSet::from_libc(&mask)
    };
    let result = work();
    mask.apply(libc::SIG_SETMASK);
    result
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

/// Gives the calling thread an empty table of descriptors, from Linux 5.9. Then the program can neither close the
/// thread's files, nor find a number taken that it expects to be free. It must be the first thing that the thread does.
pub fn leave_shared_descriptors() {
    // SAFETY: no pointers. The other threads keep every descriptor, and this one has used none.
    unsafe { libc::syscall(libc::SYS_close_range, 0, u32::MAX, libc::CLOSE_RANGE_UNSHARE) };
}
