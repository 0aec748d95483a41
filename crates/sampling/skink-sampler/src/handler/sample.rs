//! Takes one sample of the interrupted thread and sends it.

use core::sync::atomic::{Ordering, fence};

use libc::ucontext_t;
use skink_unwind::End;
use skink_wire::record::Sample;

use super::library::LIBRARY;
use super::pacer::Due;
use super::{Session, ThreadState, system, walk};
use crate::arch;

/// After a walk that took this long, the next is timed by the thread's CPU clock, which costs a system call. On a busy
/// machine most of the elapsed time may be another thread's, and must not lower the rate.
const SLOW_WALK_NS: u32 = 200_000;

/// Takes no sample unless the session is still in `epoch`, which it was in when the handler began.
pub fn take(
    session: &Session,
    epoch: u32,
    thread: &ThreadState,
    context: &ucontext_t,
    due: Due,
    wait_id: u32,
) {
    // The ring stays full for good if the recorder has been killed.
    if !session.channel.has_room_for_samples() {
        return session.channel.count_dropped_sample();
    }
    let time_ns = system::now_ns();
    let start_cpu_ns = (thread.last_handler_ns.get() > SLOW_WALK_NS).then(system::cpu_ns);
    if session.resources.has_protection_keys {
        // SAFETY: the processor has protection keys.
        unsafe { arch::open_protection_keys() };
    }
    let ran = session.resources.workspaces.run(|workspace| {
        // Pairs with the fence in `Session::end`, which then waits for this workspace.
        fence(Ordering::SeqCst);
        if !session.is_sampling() || session.epoch() != epoch {
            return;
        }
        thread.count_sample();
        if let Some(library) = LIBRARY.get() {
            (library.on_sample)(thread.tid.get(), time_ns);
        }
        let Some(end) = walk::collect_frames(session, thread, context, workspace) else {
            return session.channel.count_dropped_sample();
        };
        let cpu_ns = system::cpu_ns();
        let stalled_ns = thread.pace(|pacer| pacer.stalled_ns(cpu_ns, due, system::ticked_times));
        let sample = Sample {
            cpu_ns,
            stalled_ms: (stalled_ns / 1_000_000).try_into().unwrap_or(u16::MAX),
            limit_ns: due.limit_ns,
            handler_ns: thread.last_handler_ns.get(),
            wait_id,
            activity: due.activity as u32,
            reached_root: (end == End::Root).into(),
        };
        session.send_at(time_ns, &sample, workspace.frames.finish());
        let handler_ns = system::now_ns().saturating_sub(time_ns);
        thread.last_handler_ns.set(handler_ns.try_into().unwrap_or(u32::MAX));
        let walk_ns = start_cpu_ns.map_or(handler_ns, |start_ns| sample.cpu_ns.saturating_sub(start_ns));
        thread.pace(|pacer| pacer.on_walk(workspace.frames.frames() as u64, walk_ns));
    });
    if !ran {
        session.channel.count_dropped_sample();
    }
}
