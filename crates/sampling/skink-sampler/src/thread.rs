//! Starts and stops the sampling of one registered thread.

use core::ffi::c_void;
use core::ops::{ControlFlow, Range};
use core::sync::atomic::Ordering;
use core::{mem, ptr};

use skink_wire::record::{Clock, Record, ThreadEnd, ThreadPause, ThreadStart};

use crate::handler::adapter::{Adapter, FrameView};
use crate::handler::clock::{self, Clocks};
use crate::handler::{self, Pacer, Session, ThreadState, send, system, walk_outside_handler};
pub use crate::mask::{without_samples, without_signals};
use crate::signal_stack::SignalStack;
use crate::{disposition, process};

/// The sampler's handler needs only a few KiB, but the target's own `SA_ONSTACK` handlers run on this stack too.
const SIGNAL_STACK_BYTES: usize = 256 << 10;

/// The kernel keeps at least this much below the main stack free of other mappings.
const MAIN_STACK_GAP: u64 = 64 << 20;

/// A registered thread's data. It lies at the top of its own mapping, above the thread's signal stack and a guard page.
#[repr(C)]
struct Thread {
    /// This must be the first field, because the handler reads the thread's key as a pointer to it.
    state: ThreadState,
    mapping: *mut c_void,
    signal_stack: SignalStack,
}

/// Starts sampling the calling thread, until it exits or the session ends.
pub fn register() {
    let Some(session) = Session::open() else { return };
    let Some(key) = session.thread_key() else { return };
    if let Some(thread) = Thread::current(session) {
        if thread.state.epoch.get() != Some(session.epoch()) {
            skink_os::keeping_errno(|| thread.start(session));
        }
        return;
    }
    skink_os::keeping_errno(|| match allocate() {
        Some(thread) => {
            // SAFETY: the key is valid, and the thread's memory lives until the key's destructor runs.
            unsafe { libc::pthread_setspecific(key, ptr::from_ref(thread).cast()) };
            disposition::lift_inherited_block();
            thread.start(session);
        }
        None => _ = send(&ThreadStart { cpu_ns: 0, clock: Clock::None as u64 }, &[]),
    });
}

/// Installs the sampler's fault handlers ahead of the target's own. [`guarded`](crate::guarded) work relies on them.
pub fn handle_faults() {
    disposition::guard_against_faults();
}

/// Gives the calling thread an adapter, or takes it away.
///
/// # Safety
/// Until it is replaced, the adapter must stay valid and be safe to call on this thread at any instruction.
pub unsafe fn set_adapter(adapter: Option<*const dyn Adapter>) {
    let Some(thread) = Session::latest().and_then(Session::current_thread) else { return };
    // SAFETY: the caller vouches for the pointer.
    let adapter = adapter.map(|adapter| unsafe { &*adapter });
    if adapter.is_some() {
        handle_faults();
    }
    without_samples(|| thread.adapter.set(adapter));
}

/// Visits the calling thread's frames as a sample would, innermost first. Call it inside [`without_signals`]. A fault
/// ends the walk.
///
/// # Safety
/// `visit` must be fit for [`guarded`](crate::guarded).
pub unsafe fn walk_own_stack(visit: impl FnMut(&mut FrameView) -> ControlFlow<()>) {
    // SAFETY: the caller vouches for `visit`.
    with_own_context(|session, thread, context| unsafe {
        walk_outside_handler(session, thread, context, visit)
    });
}

/// Sends a record with the calling thread's stack. Returns `false` if it was not sent.
pub fn send_with_stack(record: &impl Record) -> bool {
    let send =
        |session: &_, thread: &_, context: &_| handler::send_with_stack(session, thread, context, record);
    skink_os::keeping_errno(|| without_signals(|| with_own_context(send))) == Some(true)
}

/// Makes the calling thread's samples part of the job with this origin, or with 0 of none.
pub fn set_job(origin: u32) {
    if let Some(thread) = Session::latest().and_then(Session::current_thread) {
        thread.job.store(origin, Ordering::Relaxed);
    }
}

/// Returns `None` if the thread is not sampled.
#[inline(never)]
fn with_own_context<T>(work: impl FnOnce(&Session, &ThreadState, &libc::ucontext_t) -> T) -> Option<T> {
    unsafe extern "C" {
        fn getcontext(context: *mut libc::ucontext_t) -> core::ffi::c_int;
    }
    let session = Session::latest()?;
    let thread = session.current_thread()?;
    // SAFETY: zeros are a valid context.
    let mut context = unsafe { mem::zeroed() };
    // SAFETY: the call returns only once, since the context is never resumed.
    (unsafe { getcontext(&mut context) } == 0).then(|| work(session, thread, &context))
}

fn allocate() -> Option<&'static Thread> {
    let mapping = system::map_private(SIGNAL_STACK_BYTES)?.as_ptr();
    let guard = clock::page_bytes();
    let stack_end = (SIGNAL_STACK_BYTES - size_of::<Thread>()) & !63;
    // SAFETY: all offsets lie in the new mapping, and `stack_end` is aligned and leaves room for the
    // thread.
    unsafe {
        libc::mprotect(mapping, guard, libc::PROT_NONE);
        let signal_stack = SignalStack::new(mapping.add(guard), stack_end - guard);
        let thread = mapping.add(stack_end).cast::<Thread>();
        let state = ThreadState::new(stack_range().unwrap_or_default());
        thread.write(Thread { state, mapping, signal_stack });
        Some(&*thread)
    }
}

impl Thread {
    fn current(session: &Session) -> Option<&Thread> {
        // SAFETY: the key holds null or what `register` put there.
        unsafe { libc::pthread_getspecific(session.thread_key()?).cast::<Thread>().as_ref() }
    }

    fn start(&self, session: &Session) {
        without_samples(|| {
            // Clocks from an earlier session are still there if the thread has not run since.
            self.state.clocks.take();
            self.state.epoch.set(Some(session.epoch()));
            let settings = session.channel.settings();
            let mut clocks = Clocks::start(system::thread_id(), settings);
            let clock = clocks.as_ref().map_or(Clock::None, Clocks::kind);
            self.state.reset(Pacer::new(settings.period_ns, clock == Clock::Perf, system::ticked_times()));
            let cpu_ns = system::cpu_ns();
            send(&ThreadStart { cpu_ns, clock: clock as u64 }, &[]);
            if !session.is_sampling() {
                clocks.iter_mut().for_each(Clocks::idle);
                send(&ThreadPause { cpu_ns }, &[]);
            }
            self.state.clocks.set(clocks);
        });
    }

    fn stop(&self) {
        without_samples(|| {
            if self.state.clocks.take().is_some() && self.state.epoch.get() == Some(process::epoch()) {
                self.state.send_name();
                send(&ThreadEnd { cpu_ns: system::cpu_ns() }, &[]);
            }
        });
    }
}

/// Forgets the thread's clocks in the child of a `fork`. They are the parent's, so the child must not free them.
pub(crate) fn disown_clocks(session: &Session) {
    mem::forget(session.current_thread().and_then(|thread| thread.clocks.take()));
}

pub(crate) fn stop_current(session: &Session) {
    if let Some(thread) = Thread::current(session) {
        thread.stop();
    }
}

/// The destructor of the thread's key.
pub(crate) unsafe extern "C" fn on_exit(thread: *mut c_void) {
    let Some(key) = Session::latest().and_then(Session::thread_key) else { return };
    // SAFETY: this is what `register` stored. It is freed last, once the key is clear again and the
    // kernel no longer has the signal stack; if that stack is in use, it is left alone.
    unsafe {
        // glibc has cleared the key, and the last records need it for the thread's id.
        libc::pthread_setspecific(key, thread);
        let thread = &*thread.cast::<Thread>();
        thread.stop();
        libc::pthread_setspecific(key, ptr::null());

        if thread.signal_stack.withdraw() {
            libc::munmap(thread.mapping, SIGNAL_STACK_BYTES);
        }
    }
}

/// Handles the target's call of `sigaltstack`. If the target's stack is too small for a sample, the sampler's is
/// installed instead, and the result hides that. `sets_stack` is whether the call passes a new stack. `real` makes
/// the call. Both it and this function return the old stack, or `None` if the call fails.
pub fn exchange_signal_stack(
    sets_stack: bool,
    real: impl FnOnce() -> Option<libc::stack_t>,
) -> Option<libc::stack_t> {
    match Session::latest().filter(|_| process::is_sampled()).and_then(Thread::current) {
        Some(thread) => thread.signal_stack.exchange(sets_stack, real),
        None => real(),
    }
}

fn stack_range() -> Option<Range<u64>> {
    // SAFETY: the calls fill in what they are given, and the attributes are read and destroyed only after that.
    unsafe {
        // The main thread is handled first, because glibc would parse /proc/self/maps for it.
        let here = 0u8;
        let main_end = system::first_stack_pointer();
        let mut limit: libc::rlimit = mem::zeroed();
        libc::getrlimit(libc::RLIMIT_STACK, &mut limit);
        // The limit also counts the arguments and environment, which may take a quarter of it.
        let main = main_end.saturating_sub((limit.rlim_cur / 4 * 3).min(MAIN_STACK_GAP))..main_end;
        if main.contains(&((&raw const here).addr() as u64)) {
            return Some(main);
        }

        let mut attributes = mem::zeroed();
        if libc::pthread_getattr_np(libc::pthread_self(), &mut attributes) != 0 {
            return None;
        }
        let (mut start, mut bytes) = (ptr::null_mut(), 0);
        libc::pthread_attr_getstack(&attributes, &mut start, &mut bytes);
        libc::pthread_attr_destroy(&mut attributes);
        Some(start.addr() as u64..(start.addr() + bytes) as u64)
    }
}
