//! The interface between Skink's library and the sampler: two tables of C functions, and the library's messages.
//!
//! A program may link the library of one release and run under the `skink record` of another. The two work together
//! only if they have the same [`VERSION`]. Otherwise the library reports both versions to its caller.

#![no_std]
#![forbid(unsafe_code)]

#[cfg(feature = "messages")]
extern crate alloc;

#[cfg(feature = "messages")]
pub mod message;

use core::ffi::CStr;

/// Increase this with any change to a table's layout or meaning, or to a message's encoding. The signatures of
/// [`Attach`] and [`GetVersion`] carry the check itself, so they must not change.
pub const VERSION: u32 = 1;

/// The agent exports a [`GetVersion`] by this name.
pub const VERSION_SYMBOL: &CStr = c"skink_library_interface_version";

/// Returns the agent's [`VERSION`].
pub type GetVersion = extern "C" fn() -> u32;

/// The agent exports an [`Attach`] by this name.
pub const ATTACH_SYMBOL: &CStr = c"skink_attach_library";

/// Connects the library to the agent's sampler. It sets `host` if it returns [`Attached::Yes`].
pub type Attach =
    extern "C" fn(version: u32, library: &'static Library, host: &mut Option<&'static Host>) -> Attached;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Attached {
    Yes,
    /// The agent is loaded but has no recording, so the library may sample for itself.
    NoRecording,
    /// The library and the agent have different values of [`VERSION`].
    VersionMismatch,
    /// Another copy of the library has attached already.
    Taken,
}

/// An agent that takes sampled allocations exports a [`GetAllocations`] by this name. Either side may lack it, so it is not
/// part of [`VERSION`]. A change to its table needs a new name.
pub const ALLOCATIONS_SYMBOL: &CStr = c"skink_library_allocations_v1";

pub type GetAllocations = extern "C" fn() -> &'static Allocations;

/// The sampler's functions for sampled allocations. None is async-signal-safe.
#[repr(C)]
pub struct Allocations {
    /// Returns the mean number of bytes between two samples, or 0 if none are wanted.
    pub interval: extern "C" fn() -> u64,
    /// Sends an allocation with the calling thread's stack. Returns its id, or 0 if it was not sent.
    pub report: extern "C" fn(bytes: u64, interval: u64) -> u32,
    /// `tid` is the thread that reported the allocation. Returns `false` if the call must be repeated later.
    pub report_freed: extern "C" fn(tid: u32, id: u32) -> bool,
}

/// The size limit of a message.
pub const MAX_MESSAGE_BYTES: usize = 500 << 10;

/// The sampler's functions for the library. All but `set_override` are async-signal-safe.
#[repr(C)]
pub struct Host {
    /// Returns a number that changes whenever the recorder has to be told everything again, or 0 while nothing is
    /// recorded.
    pub epoch: extern "C" fn() -> u64,
    /// Sends a message. Returns `false` if it was dropped.
    pub send: unsafe extern "C" fn(Urgency, tid: u32, time_ns: u64, bytes: *const u8, length: usize) -> bool,
    pub set_override: extern "C" fn(SamplingOverride),
    pub is_sampling: extern "C" fn() -> bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Urgency {
    /// Other messages or samples depend on it.
    Needed,
    /// The library sends it again if it turns out to be needed.
    Early,
    /// It is dropped while sampling is paused, and counted if it finds no room.
    Timeline,
}

/// Whether the program wants to be sampled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum SamplingOverride {
    None,
    Sampled,
    Paused,
}

/// The library's functions for the signal handler, which calls them on the interrupted thread. Before one returns an
/// id, the library has sent the message that describes it.
#[repr(C)]
pub struct Library {
    /// Called before each sample.
    pub on_sample: extern "C" fn(tid: u32, time_ns: u64),
    /// Looks up registered code. `address` is inside the frame's current instruction, which for a caller is a call.
    pub find_code: extern "C" fn(address: u64, is_caller: bool, found: &mut FoundCode) -> bool,
    /// Gets one of the thread's labels and interpreter frames. Index 0 is the innermost.
    pub pushed_frame: extern "C" fn(index: u64, found: &mut PushedFrame) -> bool,
}

#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct FoundCode {
    pub id: u64,
    pub offset: u32,
    pub method: UnwindMethod,
    /// The unwind rule, for [`UnwindMethod::Rule`].
    pub rule: UnwindRule,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(u32)]
pub enum UnwindMethod {
    /// Unwind as for native code with frame pointers.
    #[default]
    FramePointer,
    Rule,
    /// The library has no rule for this address, but has rules for the code's calls.
    OnlyAtCalls,
}

/// ```text
/// caller's sp = (fp or sp) + frame_bytes
/// return address = *(caller's sp + 8 * return_address_slot), or with slot 0, still in the link register
/// caller's fp = *(caller's sp + 8 * frame_pointer_slot), or with slot 0, unchanged
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct UnwindRule {
    pub frame_bytes: i32,
    pub is_from_frame_pointer: bool,
    pub return_address_slot: i8,
    pub frame_pointer_slot: i8,
}

#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct PushedFrame {
    /// An address inside the native frame that pushed this one.
    pub stack_address: u64,
    /// 0 stands for the frames that did not fit in the thread's array.
    pub id: u64,
    pub line: u32,
}
