//! Times the turns of an engine's event loop: from the end of one wait for events to the start of the next.
//! libuv waits in `epoll_wait` or `epoll_pwait`, and GLib in `poll` or `ppoll`.

use core::cell::Cell;
use core::ffi::{c_int, c_void};
use core::sync::atomic::{AtomicBool, Ordering};

use skink_sampler::{now_ns, send, with_first_argument};
use skink_wire::record::{Incident, LoopSleep, LoopTurns, Notice};

use crate::next::next;
use crate::v8;

/// Turns are reported together until they add up to this much.
const REPORT_NS: u64 = 1_000_000;

/// A wait that returns sooner has found its events ready.
const LEAST_SLEEP_NS: u64 = 20_000;

/// Set once a thread follows requests, whose time the recorder divides by when their loop slept.
pub static REPORTS_SLEEP: AtomicBool = AtomicBool::new(false);

/// Each flag is set by the adapter of an engine whose embedders wait in that call.
pub static WATCHES_EPOLL: AtomicBool = AtomicBool::new(false);
pub static WATCHES_POLL: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy)]
struct Loop {
    /// The stack address at which the loop waits. A wait deeper in the stack, as for `execSync`, blocks the loop.
    stack_address: usize,
    descriptor: Option<c_int>,
    /// The loop was not watched between two sessions, so an earlier one's times mean nothing.
    epoch: u32,
    readiness: Readiness,
    unreported: LoopTurns,
}

/// What the loop knows of when the events of its current turn became ready.
#[derive(Clone, Copy, Default)]
pub struct Readiness {
    /// They were ready by this time, when the turn began.
    pub latest_ns: u64,
    /// The loop last slept until this time, so they were not ready before.
    pub earliest_ns: u64,
    /// The lengths of the two turns before this one. A new connection takes that many to be read.
    pub recent_turns_ns: [u64; 2],
}

/// Returns `None` if the calling thread's loop has not waited yet.
pub fn readiness() -> Option<Readiness> {
    LOOP.get().map(|known| known.readiness)
}

thread_local! {
    static LOOP: Cell<Option<Loop>> = const { Cell::new(None) };
}

fn around(
    watches: &AtomicBool,
    descriptor: Option<c_int>,
    first_argument: usize,
    may_sleep: bool,
    wait: impl FnOnce() -> c_int,
) -> c_int {
    v8::on_safe_point();
    let wait = || with_first_argument(first_argument as u64, wait);
    let stack_address = (&raw const descriptor).addr();
    let is_same = |known: &Loop| {
        descriptor.map_or(known.stack_address == stack_address, |own| known.descriptor == Some(own))
    };
    let epoch = skink_sampler::process::epoch();
    let known = watches.load(Ordering::Relaxed).then(|| LOOP.get().filter(|known| known.epoch == epoch));
    let mut readiness = Readiness::default();
    let start_ns;
    let unreported = match known {
        Some(Some(known)) if is_same(&known) => {
            (start_ns, readiness) = (now_ns(), known.readiness);
            let last_ns = start_ns.saturating_sub(readiness.latest_ns);
            readiness.recent_turns_ns = [last_ns, readiness.recent_turns_ns[0]];
            let LoopTurns { turns, busy_ns, .. } = known.unreported;
            let all = LoopTurns { turns: turns + 1, busy_ns: busy_ns + last_ns, last_ns };
            if all.busy_ns >= REPORT_NS && send(&all, &[]) { LoopTurns::NEW_LOOP } else { all }
        }
        Some(known) if known.is_none_or(|known| known.stack_address < stack_address) => {
            send(&LoopTurns::NEW_LOOP, &[]);
            start_ns = now_ns();
            LoopTurns::NEW_LOOP
        }
        _ => return wait(),
    };
    let result = wait();
    readiness.latest_ns = now_ns();
    if may_sleep && readiness.latest_ns >= start_ns + LEAST_SLEEP_NS {
        (readiness.earliest_ns, readiness.recent_turns_ns) = (readiness.latest_ns, [0; 2]);
        if REPORTS_SLEEP.load(Ordering::Relaxed) {
            send(&LoopSleep { start_ns }, &[]);
        }
    }
    LOOP.set(Some(Loop { stack_address, descriptor, epoch, readiness, unreported }));
    result
}

#[unsafe(no_mangle)]
unsafe extern "C" fn epoll_wait(
    descriptor: c_int,
    events: *mut c_void,
    room: c_int,
    timeout: c_int,
) -> c_int {
    let real = next!(epoll_wait: fn(c_int, *mut c_void, c_int, c_int) -> c_int);
    // SAFETY: the caller's arguments.
    around(&WATCHES_EPOLL, Some(descriptor), descriptor as usize, timeout != 0, || unsafe {
        real(descriptor, events, room, timeout)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn epoll_pwait(
    descriptor: c_int,
    events: *mut c_void,
    room: c_int,
    timeout: c_int,
    mask: *const c_void,
) -> c_int {
    // SAFETY: the caller's arguments.
    unsafe { timed_epoll_pwait(descriptor, events, room, timeout, mask) }
}

/// Makes libuv's waits reach an agent that was loaded too late to interpose them.
pub fn redirect_libuv() -> Option<()> {
    // SAFETY: the function has that type, and the agent is never unloaded.
    crate::pool::with_libuv(|file| unsafe { file.redirect(c"epoll_pwait", timed_epoll_pwait as *const ()) })
}

pub fn restore_libuv() -> Option<()> {
    let original = crate::next::symbol(c"epoll_pwait")?.as_ptr().cast_const().cast();
    // SAFETY: it is the function that the loader would have bound.
    crate::pool::with_libuv(|file| unsafe { file.redirect(c"epoll_pwait", original) })
}

unsafe extern "C" fn timed_epoll_pwait(
    descriptor: c_int,
    events: *mut c_void,
    room: c_int,
    timeout: c_int,
    mask: *const c_void,
) -> c_int {
    let real = next!(epoll_pwait: fn(c_int, *mut c_void, c_int, c_int, *const c_void) -> c_int);
    // SAFETY: the caller's arguments.
    around(&WATCHES_EPOLL, Some(descriptor), descriptor as usize, timeout != 0, || unsafe {
        real(descriptor, events, room, timeout, mask)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn poll(descriptors: *mut c_void, count: libc::nfds_t, timeout: c_int) -> c_int {
    let real = next!(poll: fn(*mut c_void, libc::nfds_t, c_int) -> c_int);
    // SAFETY: the caller's arguments.
    around(&WATCHES_POLL, None, descriptors.addr(), timeout != 0, || unsafe {
        real(descriptors, count, timeout)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ppoll(
    descriptors: *mut c_void,
    count: libc::nfds_t,
    timeout: *const c_void,
    mask: *const c_void,
) -> c_int {
    let real = next!(ppoll: fn(*mut c_void, libc::nfds_t, *const c_void, *const c_void) -> c_int);
    // SAFETY: the caller's arguments.
    around(&WATCHES_POLL, None, descriptors.addr(), true, || unsafe {
        real(descriptors, count, timeout, mask)
    })
}

/// Reports that the process is a service. A long turn only matters where a client is waiting for the next.
#[unsafe(no_mangle)]
unsafe extern "C" fn listen(socket: c_int, backlog: c_int) -> c_int {
    let real = next!(listen: fn(c_int, c_int) -> c_int);
    if WATCHES_EPOLL.load(Ordering::Relaxed) {
        send(&Notice { incident: Incident::Listens as u32 }, &[]);
    }
    // SAFETY: the caller's arguments.
    unsafe { real(socket, backlog) }
}
