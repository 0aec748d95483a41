//! The recording that this process has joined, in the form in which it is passed on to children.

use core::ffi::{CStr, c_char};
use core::sync::atomic::{AtomicBool, Ordering};
use std::ffi::CString;
use std::sync::OnceLock;

use skink_preload::{Obstacle, PathBuffer};
use skink_sampler::send;
use skink_wire::record::{Incident, Notice};

use crate::next::next;

/// What a child needs in order to join the same recording.
pub struct Recording {
    /// The path of the agent's file.
    pub agent: CString,
    /// The agent's entries of `LD_PRELOAD`: its own, and the trace agent's if there is one.
    pub preload: CString,
    /// The value of `SKINK_SESSION`.
    pub session: CString,
}

pub static RECORDING: OnceLock<Recording> = OnceLock::new();

/// The recorder reads its ring at least every 100 ms.
const RESTORE_TIMEOUT_MS: u32 = 1000;
static HAS_WAITED_IN_VAIN: AtomicBool = AtomicBool::new(false);

impl Recording {
    /// Returns why no child of this process can join the recording. If the agent's file has been deleted, this has the
    /// recorder put it back, and waits for that. It is safe after `vfork`.
    pub fn obstacle(&self) -> Option<Obstacle> {
        let Some(memory) = memory_path(&self.session).filter(|_| skink_sampler::process::is_recording())
        else {
            return Some(Obstacle::OutOfReach);
        };
        if is_readable(&self.agent) {
            return None;
        }
        // If the recorder still sees the file, this process has another view of the file system, or another user.
        let mut buffer = PathBuffer::default();
        let recorder = memory.to_bytes().rsplitn(3, |&byte| byte == b'/').last().unwrap_or_default();
        if buffer.join(&[recorder, b"/root", self.agent.to_bytes()]).is_none_or(is_readable) {
            return Some(Obstacle::OutOfReach);
        }
        if !HAS_WAITED_IN_VAIN.load(Ordering::Relaxed) {
            send(&Notice { incident: Incident::AgentDeleted as u32 }, &[]);
            for _ in 0..RESTORE_TIMEOUT_MS {
                let pause = libc::timespec { tv_sec: 0, tv_nsec: 1_000_000 };
                // SAFETY: the pointer is to a time. Unlike libc's wrapper, the raw call cannot cancel the thread.
                unsafe { libc::syscall(libc::SYS_nanosleep, &pause, 0usize) };
                if is_readable(&self.agent) {
                    return None;
                }
            }
            HAS_WAITED_IN_VAIN.store(true, Ordering::Relaxed);
        }
        Some(Obstacle::AgentDeleted)
    }
}

/// Returns the path of a session's memory, or `None` if it no longer leads there. This is safe after `vfork`.
pub fn memory_path(session: &CStr) -> Option<&CStr> {
    let value = session.to_bytes_with_nul();
    let (name, path) = value.split_at(value.iter().position(|&byte| byte == b':')?);
    let path = CStr::from_bytes_with_nul(&path[1..]).ok()?;
    let (mut target, readlink) =
        ([0u8; 128], next!(readlink: fn(*const c_char, *mut c_char, usize) -> isize));
    // SAFETY: the path is a C string, and the buffer is writable for its length.
    let length = unsafe { readlink(path.as_ptr(), target.as_mut_ptr().cast(), target.len()) };
    target.get(..length as usize)?.strip_prefix(b"/memfd:")?.starts_with(name).then_some(path)
}

fn is_readable(path: &CStr) -> bool {
    // SAFETY: the path is a C string.
    unsafe { libc::access(path.as_ptr(), libc::R_OK) == 0 }
}
