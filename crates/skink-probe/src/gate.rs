//! The gate is the one word that a site tests. Half of it is the semaphore of the USDT probes, and the rest has a flag
//! for each other kind of listener.

use std::ffi::CStr;
use std::sync::Once;
use std::sync::atomic::{AtomicU32, Ordering};

/// A system tracer increments the two bytes at the gate's address while it is attached.
pub const USDT: u32 = if cfg!(target_endian = "little") { 0xffff } else { 0xffff_0000 };
const FIRST_FLAG: u32 = 1 << (!USDT).trailing_zeros();
/// This flag makes the first site look for `skink trace` and VTune, so that no constructor is needed.
const UNSTARTED: u32 = FIRST_FLAG;
pub const HOST: u32 = FIRST_FLAG << 1;
pub const LISTENERS: u32 = FIRST_FLAG << 2;
#[cfg(feature = "itt")]
pub const ITT: u32 = FIRST_FLAG << 3;

/// Non-zero if someone may be listening.
#[cfg_attr(target_os = "linux", unsafe(link_section = ".probes"))]
pub static GATE: AtomicU32 = AtomicU32::new(UNSTARTED);
static START: Once = Once::new();

#[inline(always)]
pub fn may_be_open() -> bool {
    !cfg!(feature = "no-probes") && GATE.load(Ordering::Relaxed) != 0
}

/// Returns a flag for each kind of listener that is active.
#[inline]
pub fn audience() -> u32 {
    if GATE.load(Ordering::Acquire) & UNSTARTED != 0 {
        start(|| {
            set(HOST, crate::host::find());
            #[cfg(feature = "itt")]
            set(ITT, crate::itt::has_collector());
        });
    }
    GATE.load(Ordering::Acquire)
}

#[cold]
pub fn start(look_around: impl FnOnce()) {
    START.call_once(|| {
        look_around();
        set(UNSTARTED, false);
    });
}

pub fn set(flag: u32, is_set: bool) {
    if is_set {
        GATE.fetch_or(flag, Ordering::AcqRel);
    } else {
        GATE.fetch_and(!flag, Ordering::AcqRel);
    }
}

/// Whether anyone listens now: a listener, `skink trace`, a system tracer or VTune.
///
/// A JIT can leave its sites out of code that it compiles while this is false. That code stays silent if someone
/// listens later.
#[inline]
pub fn is_enabled() -> bool {
    may_be_open() && audience() != 0
}

/// This is never inlined, so that a program has each USDT probe once.
#[cfg(all(target_os = "linux", not(feature = "no-probes")))]
#[inline(never)]
#[allow(clippy::undocumented_unsafe_blocks, reason = "the macro's block holds a `nop` and a note")]
pub fn fire_usdt(is_entry: bool, name: &CStr, script: &CStr, line: u32, is_suspension: bool) {
    let (name, script) = (name.as_ptr(), script.as_ptr());
    if is_entry {
        probe::sdt!([sym "{}" GATE], skink, function_entry, name, script, line, is_suspension,);
    } else {
        probe::sdt!([sym "{}" GATE], skink, function_return, name, script, line, is_suspension,);
    }
}

#[cfg(any(not(target_os = "linux"), feature = "no-probes"))]
pub fn fire_usdt(_: bool, _: &CStr, _: &CStr, _: u32, _: bool) {}
