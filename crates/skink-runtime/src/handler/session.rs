//! This process's part in a recording.

use core::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::sync::OnceLock;

use skink_wire::record::{Envelope, ImageId, Record};
use skink_wire::{Channel, Settings};

use super::{Loader, ThreadState, Workspaces, system};

/// Set before any clock is armed. Reading it never waits.
pub static SESSION: OnceLock<Session> = OnceLock::new();

pub struct Session {
    pub channel: Channel<'static>,
    pub settings: Settings,
    pub loader: Loader,
    pub workspaces: Workspaces,
    pub has_protection_keys: bool,
    /// Holds each thread's [`ThreadState`]. Unlike a thread-local variable, reading it cannot allocate.
    pub thread_key: libc::pthread_key_t,
    pub pid: AtomicU32,
    pub image: AtomicU32,
    /// The images that this one is a copy of, its parent's first.
    pub forebears: [AtomicU32; 2],
    pub logs_issued: AtomicU64,
}

impl Session {
    pub fn current_thread(&self) -> Option<&ThreadState> {
        // SAFETY: the key holds null or this thread's state, and is cleared before that is freed.
        unsafe { libc::pthread_getspecific(self.thread_key).cast::<ThreadState>().as_ref() }
    }

    pub fn image(&self) -> ImageId {
        ImageId(self.image.load(Ordering::Relaxed))
    }

    /// Returns whether there was room.
    pub fn send_at<R: Record>(&self, time_ns: u64, record: &R, trailer: &[u8]) -> bool {
        let tid = self.current_thread().map_or(0, |thread| thread.tid.get());
        self.channel.send(Envelope { time_ns, image: self.image(), tid }, record, trailer).is_ok()
    }
}

/// Sends a record, if a recording is under way and there is room. Safe in a handler and after `vfork`.
pub fn send<R: Record>(record: &R, trailer: &[u8]) -> bool {
    let session = SESSION.get().filter(|session| session.channel.is_open());
    session.is_some_and(|session| session.send_at(system::now_ns(), record, trailer))
}
