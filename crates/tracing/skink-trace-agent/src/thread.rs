//! Owns the calling thread's writer, and keeps probes from re-entering it. A probe may run in a signal handler or an
//! allocator, so nothing on the way to the writer allocates.

use std::cell::{Cell, UnsafeCell};
use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::sync::atomic::{Ordering, compiler_fence};

use skink_trace_memory::records::Thread;
use skink_trace_memory::{Callee, Word, Writer};

use crate::jumps::Landings;
use crate::mailbox::Mailbox;
use crate::session::{self, Session};
use crate::{key, listeners, shortcut};

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Ready,
    /// The thread has no writer yet, or has its parent's after `fork`.
    Unstarted,
    /// The thread is in a probe. Calls in a signal handler that interrupts it are counted as lost.
    Busy,
    /// The thread is in a listener or in Skink's own work, whose calls are ignored.
    Untraced,
    /// The thread has called `vfork`. Until that returns, calls are the child's, and are counted as lost.
    Lent,
    /// There is no trace to join.
    Outside,
}

pub struct Local {
    pub mailbox: Mailbox,
    pub landings: Landings,
    state: Cell<State>,
    /// The id of the process that last called `vfork` on this thread.
    lender: Cell<u32>,
    /// Only code that has moved the state away from `Ready` may access this. [`finish`] drops it, since registering a
    /// destructor would allocate.
    writer: UnsafeCell<ManuallyDrop<Option<Writer>>>,
    calibration: ManuallyDrop<Cell<Option<Calibration>>>,
    is_calibrating: Cell<bool>,
}

/// The state of a calibration, which measures what probes cost by running them on a writer that nobody reads.
struct Calibration {
    real: (State, Option<Writer>),
    lap_start: u64,
    best_cost: u64,
}

thread_local! {
    static LOCAL: Local = const {
        Local {
            mailbox: Mailbox::new(),
            landings: Landings::new(),
            state: Cell::new(State::Unstarted),
            lender: Cell::new(0),
            writer: UnsafeCell::new(ManuallyDrop::new(None)),
            calibration: ManuallyDrop::new(Cell::new(None)),
            is_calibrating: Cell::new(false),
        }
    };
}

/// Returns the calling thread's state. It is not `Sync`, so the reference cannot leave the thread.
#[inline(never)]
pub fn local() -> &'static Local {
    let local = LOCAL.with(std::ptr::from_ref);
    shortcut::set(local.cast());
    // SAFETY: the variable has no destructor, so it lasts as long as the thread.
    unsafe { &*local }
}

/// Fast path for [`local`], without a function call. Returns `None` until the thread has called that once.
#[inline(always)]
pub fn known_local() -> Option<&'static Local> {
    // SAFETY: the pointer is null, or the one that `local` stored for this thread.
    unsafe { shortcut::get().cast::<Local>().as_ref() }
}

#[inline(always)]
pub fn enter(key: u64, cost: u64) {
    if !known_local().is_some_and(|local| local.try_fast_path(|writer| writer.enter_quickly(key, cost))) {
        enter_slowly(key, cost);
    }
}

#[inline(never)]
fn enter_slowly(key: u64, cost: u64) {
    if session::is_libc_up() {
        local().enter(key, None, cost);
    } else {
        session::EARLY_CALLS.fetch_add(1, Ordering::Relaxed);
    }
}

/// Leaves the innermost call whose key `is_it` accepts.
#[inline(always)]
pub fn leave(is_it: impl Fn(u64) -> bool + Copy, cost: u64) {
    if !known_local()
        .is_some_and(|local| local.try_fast_path(|writer| writer.leave_quickly(|key, _| is_it(key), cost)))
    {
        leave_slowly(is_it, cost);
    }
}

#[inline(never)]
fn leave_slowly(is_it: impl Fn(u64) -> bool, cost: u64) {
    if session::is_libc_up() {
        local().leave(|writer| writer.depth_of(is_it), false, cost);
    }
}

impl Local {
    #[inline(always)]
    fn in_state<T>(&self, during: State, work: impl FnOnce() -> T) -> T {
        let before = self.state.replace(during);
        compiler_fence(Ordering::SeqCst);
        let result = work();
        compiler_fence(Ordering::SeqCst);
        self.state.set(before);
        result
    }

    /// Runs `work` on the writer. Returns `None` if the thread cannot be traced at this moment, and then counts a lost
    /// call if `is_call` is set.
    #[inline(always)]
    pub fn with_writer<T>(&self, is_call: bool, work: impl FnOnce(&mut Writer) -> T) -> Option<T> {
        if self.state.get() != State::Ready && !self.get_ready(is_call) {
            return None;
        }
        // SAFETY: the state keeps any other use on this thread out.
        self.in_state(State::Busy, || unsafe { &mut **self.writer.get() }.as_mut().map(work))
    }

    /// Exchanges the writer and the state, unless the writer is in use.
    fn exchange(&self, state: State, writer: Option<Writer>) -> Option<(State, Option<Writer>)> {
        if matches!(self.state.get(), State::Busy | State::Untraced) {
            return None;
        }
        // SAFETY: nothing on this thread is using the writer, and the state keeps it so.
        let old =
            self.in_state(State::Busy, || std::mem::replace(unsafe { &mut **self.writer.get() }, writer));
        Some((self.state.replace(state), old))
    }

    #[cold]
    fn get_ready(&self, is_call: bool) -> bool {
        if self.state.get() == State::Unstarted {
            skink_os::keeping_errno(|| self.begin());
        }
        self.take_back_from_child();
        let is_lost = is_call && matches!(self.state.get(), State::Busy | State::Unstarted | State::Lent);
        if let Some(session) = session::get() {
            session.header.lost_calls.add_shared(is_lost.into());
        }
        self.state.get() == State::Ready
    }

    /// Whether the thread has been traced before, and can be now.
    pub fn has_writer(&self) -> bool {
        self.take_back_from_child();
        self.state.get() == State::Ready
    }

    /// Call this just before `vfork`. The child shares the thread's memory, and must not add to its calls.
    pub fn lend_to_child(&self) {
        if self.has_writer() {
            self.lender.set(std::process::id());
            self.state.set(State::Lent);
        }
    }

    fn take_back_from_child(&self) {
        if self.state.get() == State::Lent && self.lender.get() == std::process::id() {
            self.state.set(State::Ready);
        }
    }

    fn begin(&self) -> Option<()> {
        let Some(session) = session::start() else {
            return self.exchange(State::Outside, None).map(drop);
        };
        let (_, inherited) = self.exchange(State::Unstarted, None)?;
        let writer = self.in_state(State::Busy, || {
            let process = session.arena.offset_of(session.process()?);
            let thread = session.arena.push(&session.header.threads, |thread| {
                thread.process.set(process);
                // SAFETY: no arguments.
                thread.tid.set(unsafe { libc::syscall(libc::SYS_gettid) } as u32);
                thread.start.set(session.clock.now());
                note_name(session, thread);
            })?;
            // SAFETY: the key is this library's. Any non-null value makes its destructor run.
            unsafe { libc::pthread_setspecific(session.thread_key, std::ptr::dangling()) };
            let mut writer =
                Writer::new(session.arena, thread, session.is_timed().then_some(session.clock), true)?;
            // The child of a `fork` continues the calls that its parent was in.
            for key in inherited.iter().flat_map(Writer::keys) {
                writer.enter(Callee { key, define: key::define, resumed_after: Some(0) }, 0);
            }
            Some(writer)
        })?;
        self.exchange(State::Ready, Some(writer)).map(drop)
    }

    /// Runs one of the writer's fast paths. Returns `false` if the slow path is needed.
    #[inline(always)]
    pub fn try_fast_path(&self, probe: impl FnOnce(&mut Writer) -> bool) -> bool {
        let is_ready = self.state.get() == State::Ready && skink_probe::GATE.load(Ordering::Relaxed) == 0;
        // SAFETY: the state keeps any other use on this thread out.
        is_ready
            && self.in_state(State::Busy, || unsafe { &mut **self.writer.get() }.as_mut().is_some_and(probe))
    }

    /// Enters a function. Returns the depth to pass when it is left.
    #[inline(never)]
    pub fn enter(&self, key: u64, resumed_after: Option<i64>, cost: u64) -> Option<usize> {
        self.with_writer(resumed_after.is_none(), |writer| {
            if skink_probe::is_enabled() {
                self.tell(writer, |_| listeners::relay(key, true, resumed_after.is_some()));
            }
            writer.enter(Callee { key, define: key::define, resumed_after }, cost);
            writer.depth_of_latest()
        })
    }

    /// Ends the calls from the depth that `find` returns. Returns how long the outermost of them has run.
    #[inline(never)]
    pub fn leave(&self, find: impl FnOnce(&Writer) -> Option<usize>, is_suspension: bool, cost: u64) -> i64 {
        let leave = |writer: &mut Writer| {
            let depth = find(writer)?;
            if skink_probe::is_enabled() {
                self.tell(writer, |writer| {
                    for (index, key) in writer.keys().enumerate().skip(depth).rev() {
                        listeners::relay(key, false, is_suspension && index == depth);
                    }
                });
            }
            Some(writer.leave_to(depth, cost))
        };
        self.with_writer(false, leave).flatten().unwrap_or(0)
    }

    #[cold]
    #[inline(never)]
    fn tell(&self, writer: &mut Writer, relay: impl FnOnce(&Writer)) {
        if !self.is_calibrating.get() {
            writer.off_the_clock(|writer| {
                self.in_state(State::Untraced, || skink_os::keeping_errno(|| relay(writer)))
            });
        }
    }

    /// Returns whether a calibration has begun. None is needed once `cost` is known.
    pub fn begin_calibration(&self, session: &Session, cost: &Word) -> bool {
        let begin = || {
            let writer = Writer::new(session.arena, session.arena.take()?, Some(session.clock), false)?;
            let real = self.exchange(State::Ready, Some(writer))?;
            self.calibration.set(Some(Calibration {
                real,
                lap_start: session.clock.now(),
                best_cost: u64::MAX,
            }));
            Some(())
        };
        self.is_calibrating.set(session.is_timed() && cost.get() == 0 && begin().is_some());
        self.is_calibrating.get()
    }

    /// Ends one lap of the calibration. Only the fastest lap counts: the others were interrupted, or ran before the JIT
    /// was done.
    pub fn end_lap(&self, session: &Session, probes: u64) {
        let now = session.clock.now();
        self.calibration.set(self.calibration.take().map(|calibration| {
            let cost = (now.saturating_sub(calibration.lap_start) + probes / 2) / probes.max(1);
            Calibration { lap_start: now, best_cost: calibration.best_cost.min(cost), ..calibration }
        }));
    }

    pub fn end_calibration(&self, cost: &Word) {
        if let Some(Calibration { real: (state, writer), best_cost, .. }) = self.calibration.take() {
            cost.set(best_cost);
            self.exchange(state, writer);
        }
        self.is_calibrating.set(false);
    }
}

fn note_name(session: &Session, thread: &Thread) {
    let mut name = [0u8; 16];
    // SAFETY: a thread's name has at most 16 bytes, with its NUL.
    unsafe { libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr()) };
    thread.name.set(session.arena.add_text(name.split(|&byte| byte == 0).next().unwrap_or_default()));
}

/// Runs Skink's own work. Its time counts for no function, and its calls are not traced.
pub fn untraced<T>(work: impl FnOnce() -> T) -> T {
    let local = local();
    let is_ready = local.has_writer();
    local.in_state(State::Untraced, || {
        // SAFETY: the writer was not in use, and the state keeps any other use out.
        match is_ready.then(|| unsafe { &mut **local.writer.get() }.as_mut()).flatten() {
            Some(writer) => writer.off_the_clock(|_| work()),
            None => work(),
        }
    })
}

pub fn is_untraced() -> bool {
    local().state.get() == State::Untraced
}

pub fn after_fork() {
    let local = local();
    if matches!(local.state.get(), State::Ready | State::Lent) {
        local.state.set(State::Unstarted);
    }
}

/// Closes the thread's open calls as it or its process ends. Destructors that run later are traced as another thread.
pub fn finish() {
    let local = local();
    let Some(session) = session::get().filter(|_| local.has_writer()) else { return };
    local.leave(|_| Some(0), false, 0);
    if let Some((_, Some(writer))) = local.exchange(State::Unstarted, None) {
        note_name(session, writer.thread());
        writer.thread().end.set(session.clock.now());
    }
}

pub extern "C" fn on_exit(_: *mut c_void) {
    finish();
}
