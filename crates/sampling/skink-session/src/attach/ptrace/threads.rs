//! Chooses a thread that can load a library: one that holds no lock of libc's, and that the call disturbs least.

use std::collections::BTreeSet;
use std::fs::File;
use std::time::Duration;

use skink_files::Mapping;
use skink_recorder::proc::ids_in;

use super::exports::Exports;
use super::{frame, is_named};
use crate::os::ptrace::Registers;
use crate::process::Process;

/// What `dlopen` needs of the thread's stack, with room to spare.
const STACK_BYTES: u64 = 64 << 10;

/// Code in these files may hold a lock that `dlopen` needs, or be part of a call that Skink has begun.
const LOCKING_FILES: [&str; 9] = [
    "libc.so",
    "libc-2.",
    "ld-linux",
    "ld-2.",
    "libpthread",
    "libdl",
    "libgcc_s",
    "memfd:libskink",
    "libskink",
];

/// The system calls that may block part of the way through their data.
const TRANSFERS: [i64; 8] = [
    libc::SYS_write,
    libc::SYS_writev,
    libc::SYS_sendto,
    libc::SYS_sendmsg,
    libc::SYS_sendfile,
    libc::SYS_splice,
    libc::SYS_recvfrom,
    libc::SYS_recvmsg,
];
/// A running thread is looked at this many times before it is stopped, to see whether it makes such calls.
const PROBES: usize = 10;
const PROBE_INTERVAL: Duration = Duration::from_micros(50);

/// What a thread is doing, from the best to the worst for a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Activity {
    /// It waits for a condition, and so cannot miss a signal that it is waiting for.
    Idle,
    /// It waits in a call that ends at the same moment if it is restarted.
    Waiting,
    Running,
    /// It waits for a length of time, which begins again if the call is restarted.
    Sleeping,
}

/// Chooses among the threads of a process, for one call.
#[derive(Default)]
pub struct Chooser {
    /// The threads that have been tried since all last were.
    tried: BTreeSet<u32>,
    /// The threads that have been seen in a call which a stop would cut short. They are stopped only while they wait elsewhere.
    delicate: BTreeSet<u32>,
}

impl Chooser {
    /// Returns the thread to try next. Of two equal ones, it prefers one other than the main thread.
    pub fn next(&mut self, process: &Process) -> Option<(Activity, u32)> {
        let untried =
            Vec::from_iter(ids_in(process.folder().join("task")).filter(|tid| !self.tried.contains(tid)));
        let best = untried
            .into_iter()
            .filter_map(|tid| Some((self.activity(process, tid)?, tid == process.pid, tid)))
            .min();
        let Some((activity, _, tid)) = best else {
            self.tried.clear();
            return None;
        };
        self.tried.insert(tid);
        let is_steady = activity != Activity::Running
            || (0..PROBES).all(|_| {
                std::thread::sleep(PROBE_INTERVAL);
                self.activity(process, tid).is_some()
            });
        is_steady.then_some((activity, tid))
    }

    fn activity(&mut self, process: &Process, tid: u32) -> Option<Activity> {
        let text = process.read(&format!("task/{tid}/syscall"));
        let mut words = text.split_whitespace();
        let Some(number) = words.next().and_then(|word| word.parse().ok()).filter(|&number| number >= 0)
        else {
            return Some(Activity::Running).filter(|_| !self.delicate.contains(&tid));
        };
        let arguments =
            Vec::from_iter(words.filter_map(|word| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok()));
        let activity = activity_in(number, *arguments.first_chunk()?);
        if activity.is_none() && TRANSFERS.contains(&number) {
            self.delicate.insert(tid);
        }
        activity
    }
}

/// Returns `None` for a system call that cannot be restarted, or in which a thread may hold a lock.
fn activity_in(system_call: i64, [_, second, third, fourth]: [u64; 4]) -> Option<Activity> {
    let is_exact = match system_call {
        libc::SYS_futex => match second as i32 & libc::FUTEX_CMD_MASK {
            // Conditions and semaphores wait like this, and any deadline is absolute.
            libc::FUTEX_WAIT_BITSET => return Some(Activity::Idle),
            // So did conditions in older versions of glibc. Its locks wait for another value.
            libc::FUTEX_WAIT if third as u32 == 0 => fourth == 0,
            _ => return None,
        },
        libc::SYS_epoll_wait | libc::SYS_epoll_pwait => (fourth as i32) < 0,
        libc::SYS_epoll_pwait2 => fourth == 0,
        libc::SYS_poll => (third as i32) < 0,
        // The kernel writes the time that remains to the last argument, which is often the same as the one before.
        libc::SYS_clock_nanosleep => second == libc::TIMER_ABSTIME as u64 || third == fourth,
        libc::SYS_nanosleep => false,
        // A stop would have these return what they have received so far.
        libc::SYS_recvfrom if fourth & libc::MSG_WAITALL as u64 != 0 => return None,
        libc::SYS_recvmsg if third & libc::MSG_WAITALL as u64 != 0 => return None,
        libc::SYS_rt_sigtimedwait => third == 0,
        libc::SYS_select | libc::SYS_pselect6 | libc::SYS_ppoll => true,
        libc::SYS_read
        | libc::SYS_readv
        | libc::SYS_recvfrom
        | libc::SYS_recvmsg
        | libc::SYS_accept
        | libc::SYS_accept4 => true,
        libc::SYS_wait4 | libc::SYS_waitid | libc::SYS_pause | libc::SYS_rt_sigsuspend => true,
        _ => return None,
    };
    Some(if is_exact { Activity::Waiting } else { Activity::Sleeping })
}

/// The memory of a process, as it was just before one of its threads was stopped.
pub struct Places<'a> {
    memory: &'a File,
    mappings: Vec<Mapping>,
}

impl<'a> Places<'a> {
    pub fn new(memory: &'a File, mappings: Vec<Mapping>) -> Self {
        Places { memory, mappings }
    }

    /// Returns whether a stopped thread can make a call into libc.
    pub fn is_safe(&self, registers: &Registers) -> bool {
        let Registers { rdi, rsi, rdx, r10, rip, rsp, fs_base, orig_rax, .. } = *registers;
        // A thread's own stack ends in its control block. Any other, such as a coroutine's, has an unknown size.
        let has_room = self.at(rsp).is_some_and(|stack| {
            stack.is_main_stack
                || (stack.addresses.contains(&fs_base)
                    && rsp < fs_base
                    && rsp - stack.addresses.start >= STACK_BYTES)
        });
        has_room
            && if frame::is_in_wait(registers) {
                activity_in(orig_rax as i64, [rdi, rsi, rdx, r10]).is_some()
            } else {
                self.takes_no_lock(rip)
            }
    }

    fn at(&self, address: u64) -> Option<&Mapping> {
        self.mappings.iter().find(|mapping| mapping.addresses.contains(&address))
    }

    /// Generated code takes none. A file with a `malloc` of its own does.
    fn takes_no_lock(&self, address: u64) -> bool {
        let Some(code) = self.at(address).filter(|code| code.is_executable) else { return false };
        let has_allocator = || {
            let first = self.mappings.iter().find(|mapping| mapping.offset == 0 && mapping.file == code.file);
            first
                .and_then(|first| Exports::read(self.memory, first.addresses.start)?.find("malloc"))
                .is_some()
        };
        code.is_anonymous || (code.file.is_some() && !is_named(code, &LOCKING_FILES) && !has_allocator())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_for_a_lock_or_a_partial_transfer_is_never_used() {
        let futex = |operation: i32, value| {
            activity_in(libc::SYS_futex, [0x1000, (operation | libc::FUTEX_PRIVATE_FLAG) as u64, value, 0])
        };
        assert_eq!(futex(libc::FUTEX_WAIT, 2), None);
        assert_eq!(futex(libc::FUTEX_LOCK_PI, 0), None);
        assert_eq!(futex(libc::FUTEX_WAIT_BITSET | libc::FUTEX_CLOCK_REALTIME, 0), Some(Activity::Idle));
        assert_eq!(
            [libc::SYS_write, libc::SYS_restart_syscall].map(|call| activity_in(call, [0; 4])),
            [None, None]
        );
        assert_eq!(activity_in(libc::SYS_epoll_pwait, [3, 0, 0, 500]), Some(Activity::Sleeping));
    }
}
