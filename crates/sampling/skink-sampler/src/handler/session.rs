//! This process's part in a recording.

use core::sync::atomic::{AtomicU32, Ordering};
use std::sync::OnceLock;

use skink_wire::Channel;
use skink_wire::record::{Envelope, InstanceId, Record, SamplingOverride};
use skink_wire::ring::Priority;

use super::{Loader, Roster, ThreadState, Workspaces, system};

/// Set before any clock is armed. Reading it never waits.
pub static SESSION: OnceLock<Session> = OnceLock::new();

pub struct Session {
    pub channel: Channel<'static>,
    pub loader: Loader,
    pub workspaces: Workspaces,
    pub has_protection_keys: bool,
    pub threads: Threads,
    pub pid: AtomicU32,
    pub instance: AtomicU32,
    /// The process instances that this one is a copy of, its parent's first.
    pub ancestors: [AtomicU32; 2],
    /// A [`SamplingOverride`].
    pub sampling_override: AtomicU32,
}

/// Where each thread's [`ThreadState`] is.
pub enum Threads {
    /// Each thread has put it under this key, and runs its own clocks. Unlike a thread-local variable, reading
    /// it cannot allocate.
    Registered(libc::pthread_key_t),
    /// Another thread finds them, and runs their clocks.
    Listed(Roster),
}

impl Session {
    pub fn current_thread(&self) -> Option<&ThreadState> {
        match &self.threads {
            // SAFETY: the key holds null or this thread's state, and is cleared before that is freed.
            Threads::Registered(key) => unsafe {
                libc::pthread_getspecific(*key).cast::<ThreadState>().as_ref()
            },
            Threads::Listed(roster) => roster.current_thread(),
        }
    }

    pub fn thread_key(&self) -> Option<libc::pthread_key_t> {
        if let Threads::Registered(key) = self.threads { Some(key) } else { None }
    }

    pub fn instance(&self) -> InstanceId {
        InstanceId(self.instance.load(Ordering::Relaxed))
    }

    pub fn is_sampling(&self) -> bool {
        let sampling_override = SamplingOverride::from_wire(self.sampling_override.load(Ordering::Relaxed))
            .unwrap_or(SamplingOverride::None);
        self.channel.is_open() && sampling_override.samples(self.channel.is_paused())
    }

    /// 0 for a thread that is not sampled.
    pub fn thread_id(&self) -> u32 {
        match self.threads {
            Threads::Registered(_) => self.current_thread().map_or(0, |thread| thread.tid.get()),
            Threads::Listed(_) => system::thread_id(),
        }
    }

    /// Returns whether there was room.
    pub fn send_at<R: Record>(&self, time_ns: u64, record: &R, trailer: &[u8]) -> bool {
        self.channel
            .send(Envelope { time_ns, instance: self.instance(), tid: self.thread_id() }, record, trailer)
            .is_ok()
    }
}

/// Sends a record, if a recording is under way and there is room. Safe in a handler and after `vfork`.
pub fn send<R: Record>(record: &R, trailer: &[u8]) -> bool {
    let session = SESSION.get().filter(|session| session.channel.is_open());
    session.is_some_and(|session| session.send_at(system::now_ns(), record, trailer))
}

/// As [`send`], for a record that the caller will offer again. A failure is not counted as a loss.
pub fn send_as<R: Record>(priority: Priority, record: &R, trailer: &[u8]) -> bool {
    SESSION.get().filter(|session| session.channel.is_open()).is_some_and(|session| {
        let from =
            Envelope { time_ns: system::now_ns(), instance: session.instance(), tid: session.thread_id() };
        session.channel.send_as(priority, from, record, trailer).is_ok()
    })
}
