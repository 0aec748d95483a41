//! The handler's state for one thread.

use core::cell::Cell;
use core::ops::Range;
use core::sync::atomic::AtomicU32;

use skink_wire::record::{Clock, ThreadName, ThreadPause, ThreadResume};

use super::adapter::Adapter;
use super::clock::{Clocks, Timer};
use super::pacer::TickedTimes;
use super::wait::AnnouncedCall;
use super::{Pacer, Session, send, signal, system};

/// Only the thread itself accesses its state, and outside the handler only with the signal blocked.
pub struct ThreadState {
    pub tid: Cell<u32>,
    /// For a registered thread, the [epoch](Session::epoch) in which it started its clocks.
    pub epoch: Cell<Option<u32>>,
    /// While the stack pointer is in this range, everything from it to the end is mapped.
    pub stack: Range<u64>,
    pub clocks: Cell<Option<Clocks>>,
    pub last_handler_ns: Cell<u32>,
    pub adapter: Cell<Option<&'static dyn Adapter>>,
    /// While guarded work runs, the stack pointer to restore if it is abandoned. Otherwise it is 0.
    pub landing: Cell<u64>,
    pub watchdog: Cell<Option<Timer>>,
    /// The wait that an interposer has announced. It is read only once that call has been interrupted.
    pub announced: Cell<Option<AnnouncedCall>>,
    /// Whether the target has raised the signal and not yet received it. The kernel drops it if one of the sampler's is
    /// pending.
    pub has_raised: Cell<bool>,
    /// The origin of the pool's job that the thread is running, or 0. It changes without the signal being blocked.
    pub job: AtomicU32,
    pacer: Cell<Pacer>,
    samples: Cell<u32>,
    name: Cell<[u8; 16]>,
}

impl ThreadState {
    pub fn new(stack: Range<u64>) -> Self {
        let (tid, epoch, clocks, last_handler_ns, pacer, samples, name) = Default::default();
        let (adapter, landing, watchdog, announced, has_raised, job) = Default::default();
        ThreadState {
            tid,
            epoch,
            stack,
            clocks,
            last_handler_ns,
            adapter,
            landing,
            watchdog,
            announced,
            has_raised,
            job,
            pacer,
            samples,
            name,
        }
    }

    /// Resets the state for a new thread, a new session, or the thread that survives `fork`.
    pub fn reset(&self, pacer: Pacer) {
        self.tid.set(system::thread_id());
        self.pacer.set(pacer);
        self.samples.set(0);
        self.name.take();
        self.has_raised.take();
    }

    /// Stops, idles or wakes the thread's own clocks to match the session. Returns `true` if no sample should be taken
    /// now, because the clocks have changed or are idle.
    pub fn follow_session(&self, session: &Session) -> bool {
        if !session.is_open() || self.epoch.get().is_some_and(|epoch| epoch != session.epoch()) {
            // A last signal may still be pending once the clocks have stopped. It ends up here too.
            self.clocks.take();
            return true;
        }
        let Some(mut clocks) = self.clocks.take() else { return !session.is_sampling() };
        let (was_idle, is_sampling) = (clocks.is_idle(), session.is_sampling());
        if was_idle && is_sampling {
            let settings = session.channel.settings();
            clocks.wake(self.tid.get(), settings);
            self.pacer.set(Pacer::new(
                settings.period_ns,
                clocks.kind() == Clock::Perf,
                system::ticked_times(),
            ));
            send(&ThreadResume { cpu_ns: system::cpu_ns() }, &[]);
        } else if !was_idle && !is_sampling {
            clocks.idle();
            send(&ThreadPause { cpu_ns: system::cpu_ns() }, &[]);
        }
        self.clocks.set(Some(clocks));
        was_idle || !is_sampling
    }

    /// Call this at each tick. See [`Clocks::adapt`].
    pub fn adapt_clocks(&self, session: &Session, now: TickedTimes) {
        let Some(mut clocks) = self.clocks.take() else { return };
        if clocks.adapt(self.tid.get(), now.user_ns.saturating_add(now.system_ns), session.channel.settings())
        {
            self.pace(|pacer| pacer.set_has_perf(clocks.kind() == Clock::Perf));
        }
        self.clocks.set(Some(clocks));
    }

    /// Replaces the thread's own clocks if they send another signal than the current one.
    pub fn follow_signal(&self, session: &Session) {
        let Some(old) = self.clocks.take() else { return };
        if old.signal == signal::current() {
            return self.clocks.set(Some(old));
        }
        let (was_idle, settings) = (old.is_idle(), session.channel.settings());
        drop(old);
        let mut clocks = Clocks::start(self.tid.get(), settings);
        clocks.iter_mut().filter(|_| was_idle).for_each(Clocks::idle);
        let has_perf = clocks.as_ref().is_some_and(|clocks| clocks.kind() == Clock::Perf);
        self.pacer.set(Pacer::new(settings.period_ns, has_perf, system::ticked_times()));
        self.clocks.set(clocks);
    }

    pub fn pace<T>(&self, update: impl FnOnce(&mut Pacer) -> T) -> T {
        let mut pacer = self.pacer.get();
        let result = update(&mut pacer);
        self.pacer.set(pacer);
        result
    }

    /// Counts a sample, and checks the thread's name at growing intervals. A thread can be renamed at any time, but
    /// that is mostly done early.
    pub fn count_sample(&self) {
        let samples = self.samples.get().wrapping_add(1);
        self.samples.set(samples);
        if samples.is_power_of_two() || samples.is_multiple_of(256) {
            self.send_name();
        }
    }

    pub fn send_name(&self) {
        let name = system::thread_name();
        if name != self.name.get() && send(&ThreadName {}, &name) {
            self.name.set(name);
        }
    }
}
