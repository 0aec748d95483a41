//! A session is this process's part in one recording. A process has one at a time, and may have many in turn.
//!
//! The handler finds the session with one load, and holds no lock or reference count on it. That is sound because
//! neither a session nor its channel's address range is ever freed. A handler that was preempted can thus still hold a
//! session that has ended, or that has been reused for the next recording on its channel. It cannot sample into either:
//! it checks the session and its epoch again once it has a workspace, and [`Session::end`] waits until no workspace is
//! in use.

use core::ptr;
use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, Ordering, fence};

use skink_wire::Channel;
use skink_wire::record::{Envelope, InstanceId, Record, SamplingOverride};
use skink_wire::ring::Priority;

use super::resources::{Resources, Threads};
use super::{ThreadState, system};

static LATEST: AtomicPtr<Session> = AtomicPtr::new(ptr::null_mut());

pub struct Session {
    pub channel: Channel<'static>,
    pub resources: &'static Resources,
    /// Other processes may share the channel, so ending a session must not close that.
    has_ended: AtomicBool,
    pub pid: AtomicU32,
    pub instance: AtomicU32,
    /// See [`Session::epoch`].
    pub epoch: AtomicU32,
    /// The process instances that this one was forked from, the parent first.
    pub ancestors: [AtomicU32; 2],
    /// A [`SamplingOverride`].
    pub sampling_override: AtomicU32,
}

impl Session {
    /// The session sends nothing until it is [published](Self::publish).
    pub fn new(channel: Channel<'static>, resources: &'static Resources) -> Self {
        let (pid, instance, epoch, ancestors, sampling_override) = Default::default();
        let has_ended = AtomicBool::new(true);
        Session { channel, resources, has_ended, pid, instance, epoch, ancestors, sampling_override }
    }

    /// Returns the session that is under way, or else the one that ended last.
    #[inline]
    pub fn latest() -> Option<&'static Session> {
        // SAFETY: the pointer is null, or comes from the static reference that `publish` was given.
        unsafe { LATEST.load(Ordering::Acquire).as_ref() }
    }

    /// Returns the session, if it is under way and the recorder still reads its channel.
    #[inline]
    pub fn open() -> Option<&'static Session> {
        Self::latest().filter(|session| session.is_open())
    }

    /// Hands the session to the handler. Call it before any clock is armed.
    pub fn publish(&'static self) {
        self.has_ended.store(false, Ordering::Release);
        LATEST.store(ptr::from_ref(self).cast_mut(), Ordering::Release);
    }

    /// Ends the session, and waits for the samples that other threads are taking. It must not be called in a handler.
    pub fn end(&self) {
        self.has_ended.store(true, Ordering::Relaxed);
        // Pairs with the fence in `sample::take`: either the handler sees the flag, or this sees its workspace.
        fence(Ordering::SeqCst);
        while !self.resources.workspaces.are_idle() {
            std::thread::yield_now();
        }
    }

    #[inline]
    pub fn is_open(&self) -> bool {
        !self.has_ended.load(Ordering::Acquire) && self.channel.is_open()
    }

    pub fn is_sampling(&self) -> bool {
        let sampling_override = SamplingOverride::from_wire(self.sampling_override.load(Ordering::Relaxed))
            .unwrap_or(SamplingOverride::None);
        self.is_open() && sampling_override.samples(self.channel.is_paused())
    }

    pub fn instance(&self) -> InstanceId {
        InstanceId(self.instance.load(Ordering::Relaxed))
    }

    /// Returns a number from 1 that changes whenever the recorder must be told everything again: in each new session,
    /// and after `fork`. The instance id cannot serve for this, since each channel counts those from 1.
    pub fn epoch(&self) -> u32 {
        self.epoch.load(Ordering::Acquire)
    }

    pub fn current_thread(&self) -> Option<&ThreadState> {
        self.resources.threads.current()
    }

    pub fn thread_key(&self) -> Option<libc::pthread_key_t> {
        if let Threads::Registered(key) = self.resources.threads { Some(key) } else { None }
    }

    /// Sends a record from the calling thread. Returns `false` if the ring had no room.
    pub fn send_at<R: Record>(&self, time_ns: u64, record: &R, trailer: &[u8]) -> bool {
        self.channel.send(self.envelope(time_ns), record, trailer).is_ok()
    }

    /// The thread id is 0 on a thread that should have registered and has not.
    fn envelope(&self, time_ns: u64) -> Envelope {
        let tid = match self.resources.threads {
            Threads::Registered(_) => self.current_thread().map_or(0, |thread| thread.tid.get()),
            Threads::Listed(_) => system::thread_id(),
        };
        Envelope { time_ns, instance: self.instance(), tid }
    }
}

/// Sends a record. Returns `false` if no session is open or the ring has no room. It is async-signal-safe, and may be
/// called after `vfork`.
pub fn send<R: Record>(record: &R, trailer: &[u8]) -> bool {
    Session::open().is_some_and(|session| session.send_at(system::now_ns(), record, trailer))
}

/// Like [`send`], for a record that the caller will retry. A failure is therefore not counted as a loss.
pub fn send_as<R: Record>(priority: Priority, record: &R, trailer: &[u8]) -> bool {
    Session::open().is_some_and(|session| {
        session.channel.send_as(priority, session.envelope(system::now_ns()), record, trailer).is_ok()
    })
}
