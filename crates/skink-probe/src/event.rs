//! The event that listeners get.

use std::ffi::c_char;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::Probe;

/// A function's entry or exit. A listener gets it on the thread that runs the function.
#[derive(Clone, Copy, Debug)]
pub struct Event<'a> {
    pub(crate) probe: &'a Probe,
    pub(crate) is_entry: bool,
    pub(crate) is_suspension: bool,
}

/// `skink_probe_event` of `skink.h`. Fields may be added at its end.
#[repr(C)]
pub struct CEvent {
    name: *const c_char,
    script: *const c_char,
    thread: u64,
    line: u32,
    is_entry: bool,
    is_suspension: bool,
}

impl<'a> Event<'a> {
    /// Returns the function's probe.
    pub fn probe(&self) -> &'a Probe {
        self.probe
    }

    /// Returns `true` if the function is entered, and `false` if it is left.
    pub fn is_entry(&self) -> bool {
        self.is_entry
    }

    /// Returns `true` if the function is being suspended or resumed, so that no call begins or ends.
    pub fn is_suspension(&self) -> bool {
        self.is_suspension
    }

    /// Returns a number from 1 that no other thread of the process has had.
    pub fn thread(&self) -> u64 {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        thread_local!(static THREAD: u64 = NEXT.fetch_add(1, Ordering::Relaxed));
        THREAD.with(|&thread| thread)
    }

    /// The result's pointers are valid as long as the probe.
    #[doc(hidden)]
    pub fn to_c(&self) -> CEvent {
        let text = self.probe.text();
        CEvent {
            name: text.name.as_ptr(),
            script: text.script.as_ptr(),
            thread: self.thread(),
            line: self.probe.line(),
            is_entry: self.is_entry,
            is_suspension: self.is_suspension,
        }
    }
}
