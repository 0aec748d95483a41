//! Samples a thread that the recorder saw waiting, and puts it back into its system call.

use core::sync::atomic::{Ordering, compiler_fence};

use libc::ucontext_t;
use skink_wire::WaitRequest;
use skink_wire::record::Activity;

use super::pacer::Due;
use super::system::SignalSet;
use super::{Session, ThreadState, sample, signal};
use crate::arch;

pub fn answer(
    session: &Session,
    epoch: u32,
    thread: &ThreadState,
    request: &WaitRequest,
    context: &mut ucontext_t,
) {
    let address = arch::system_call_return(context).unwrap_or(arch::instruction_pointer(context));
    let still_there =
        address == request.instruction_pointer && arch::stack_pointer(context) == request.stack_pointer;
    // This must precede the walk, which can make the thread sleep. That would look like another wait.
    let announced =
        || thread.announced.get().and_then(|call| call.first_argument_at(arch::stack_pointer(context)));
    let resumption = arch::was_interrupted(context)
        .then(|| arch::resumption(context, still_there.then_some(request), announced()));
    if still_there {
        sample::take(
            session,
            epoch,
            thread,
            context,
            Due { activity: Activity::Waiting, limit_ns: 0 },
            request.id,
        );
    }

    // The kernel restarts some calls by itself. The others would fail with EINTR, which is right only
    // if one of the target's own signals is about to be delivered.
    let others = SignalSet::pending().0
        & !SignalSet::from_libc(&context.uc_sigmask).0
        & !SignalSet::of(signal::current()).0;
    if let Some(resumption) = resumption.flatten().filter(|_| others == 0) {
        arch::resume(context, resumption);
    }
}

#[derive(Clone, Copy)]
pub struct AnnouncedCall {
    first_argument: u64,
    stack_address: u64,
}

impl AnnouncedCall {
    /// Returns `None` if the announcement is left over from a call that was jumped out of.
    fn first_argument_at(self, stack_pointer: u64) -> Option<u64> {
        const MOST_BYTES_IN_LIBC: u64 = 512;
        (self.stack_address.wrapping_sub(stack_pointer) < MOST_BYTES_IN_LIBC).then_some(self.first_argument)
    }
}

/// Runs `call`, which makes a `poll` or `epoll_wait` system call, and lets the handler repeat that if it interrupts it.
#[inline]
pub fn with_first_argument<T>(first_argument: u64, call: impl FnOnce() -> T) -> T {
    let session = Session::latest().filter(|_| arch::OVERWRITES_FIRST_ARGUMENT);
    let Some(thread) = session.and_then(Session::current_thread) else { return call() };
    let stack_address = (&raw const first_argument).addr() as u64;
    let outer = thread.announced.replace(Some(AnnouncedCall { first_argument, stack_address }));
    compiler_fence(Ordering::SeqCst);
    let result = call();
    thread.announced.set(outer);
    result
}
