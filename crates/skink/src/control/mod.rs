//! Starting, pausing, stopping and saving.

mod collector;
mod options;

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;

use skink_abi::{Host, SamplingOverride};
use skink_files::OutputFile;
use skink_recorder::control::Client;
use skink_sampler::caller::{on_large_stack, unblock_samples, uncancelled, with_signals_blocked};

use self::collector::{Collector, unavailable};
pub use self::options::Options;
use crate::handler::thread::ThreadState;
use crate::link::{self, ACTIVE, Link};
use crate::{Error, annotate};

/// The profiler's state, as the program's own calls have set it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
#[non_exhaustive]
pub enum State {
    #[default]
    Stopped,
    Running,
    Paused,
}

struct Control {
    state: State,
    collector: Option<Box<Collector>>,
    has_thread: bool,
}

/// The state, and the condition variable that wakes Skink's thread.
type Shared = (Mutex<Control>, Condvar);

/// Each generation of forked children has its own lock, since a thread may have held the parent's during the `fork`.
static SHARED: [Shared; 64] = [const {
    (Mutex::new(Control { state: State::Stopped, collector: None, has_thread: false }), Condvar::new())
}; 64];
static GENERATION: AtomicUsize = AtomicUsize::new(0);

fn shared() -> Result<&'static Shared, Error> {
    SHARED.get(GENERATION.load(Ordering::Relaxed)).ok_or_else(|| {
        unavailable("it descends from 64 or more nested forks. Start the profiler in an earlier generation")
    })
}

fn lock() -> Result<MutexGuard<'static, Control>, Error> {
    Ok(shared()?.0.lock().unwrap_or_else(PoisonError::into_inner))
}

pub(crate) fn after_fork() {
    GENERATION.fetch_add(1, Ordering::Relaxed);
}

/// Starts sampling every thread, and discards the last recording.
///
/// Under `skink record` it starts no second sampler: the process is sampled into that recording, even if that
/// is paused.
pub fn start(options: &Options) -> Result<(), Error> {
    let (options, link, mut control) = (options.checked()?, link::get(), lock()?);
    if control.state != State::Stopped {
        return Err(Error::AlreadyStarted);
    }
    match link {
        Link::Unavailable(reason) => return Err(unavailable(reason)),
        Link::Joined(_) if link::recording().is_none() => {
            return Err(unavailable("its `skink record` has ended. Run the program again to sample it"));
        }
        Link::Joined(host) => (host.set_override)(SamplingOverride::Sampled),
        Link::Own(_) => uncancelled(|| start_alone(&mut control, options))?,
    }
    control.state = State::Running;
    Ok(())
}

fn start_alone(control: &mut Control, options: skink_recorder::Options) -> Result<(), Error> {
    if !control.has_thread {
        let (builder, shared) = (thread::Builder::new().name("skink".to_owned()), shared()?);
        with_signals_blocked(|| builder.spawn(|| collect(shared))).map_err(unavailable)?;
        control.has_thread = true;
    }
    let collector = control.collector.take().map_or_else(|| Collector::new().map(Box::new), Ok)?;
    control.collector.insert(collector).start(options)?;
    ACTIVE.store(true, Ordering::Relaxed);
    Ok(())
}

/// The body of Skink's thread, which lasts as long as the recording.
fn collect((control, stopped): &Shared) {
    let (mut control, mut cpu_ns) = (control.lock().unwrap_or_else(PoisonError::into_inner), 0);
    while let Some(sleep) = control.collector.as_mut().and_then(|collector| collector.poll(&mut cpu_ns)) {
        control = stopped.wait_timeout(control, sleep).unwrap_or_else(PoisonError::into_inner).0;
    }
    control.has_thread = false;
}

/// Stops taking samples and markers, and keeps those taken so far.
pub fn pause() -> Result<(), Error> {
    change_to(State::Paused, SamplingOverride::Paused, |collector| collector.set_paused(true))
}

/// Continues after [`pause`].
pub fn resume() -> Result<(), Error> {
    change_to(State::Running, SamplingOverride::Sampled, |collector| collector.set_paused(false))
}

/// Ends the recording, which can be saved until the next one starts.
///
/// Under `skink record`, the process is from then on sampled as that command says.
pub fn stop() -> Result<(), Error> {
    change_to(State::Stopped, SamplingOverride::None, |collector| {
        ACTIVE.store(false, Ordering::Relaxed);
        collector.stop();
    })?;
    shared()?.1.notify_all();
    Ok(())
}

fn change_to(
    state: State,
    sampling_override: SamplingOverride,
    change: impl FnOnce(&mut Collector),
) -> Result<(), Error> {
    let mut control = lock()?;
    if control.state == State::Stopped {
        return Err(Error::NotStarted);
    }
    annotate::send_counters();
    control.state = state;
    if let Some(host) = joined_host() {
        (host.set_override)(sampling_override);
    }
    uncancelled(|| control.collector.as_deref_mut().map(change));
    Ok(())
}

/// Writes the retained part of the current recording, or of the last one. Sampling continues meanwhile.
///
/// The file is replaced atomically, and gzipped unless its name ends in `.json`. Under `skink record`, it has that
/// command's whole recording so far.
pub fn save(path: impl AsRef<Path>) -> Result<(), Error> {
    uncancelled(|| on_large_stack(|| save_as(path.as_ref())))
}

fn save_as(path: &Path) -> Result<(), Error> {
    let cannot_write = |error| Error::Write(path.to_owned(), error);
    let output = OutputFile::check(path).map_err(cannot_write)?;
    annotate::send_counters();
    if joined_host().is_some() {
        let client = Client::connect("self").map_err(unavailable)?;
        return client.dump(&output).map_err(cannot_write);
    }
    let profile = lock()?.collector.as_deref_mut().and_then(Collector::profile).ok_or(Error::NotStarted)?;
    output.save(&profile).map_err(cannot_write)
}

/// Starts sampling the calling thread now, without waiting for Skink to find it. It also unblocks `SIGURG` for the
/// thread, and gives it an alternate signal stack if it has none, for programs that run on very small stacks.
///
/// Most threads need no such call, and under `skink record` none does.
pub fn register_thread() {
    if !matches!(link::get(), Link::Own(_)) {
        return;
    }
    if let Some(thread) = ThreadState::current() {
        thread.offer_signal_stack();
    }
    unblock_samples();
    if let Ok(Control { state: State::Running, collector: Some(collector), .. }) = lock().as_deref_mut() {
        collector.sample_caller();
    }
}

/// Returns whether samples and markers are being taken, whether the program or `skink record` asked for that. It is
/// cheap enough to call before building a marker.
#[inline]
pub fn is_sampling() -> bool {
    link::recording().is_some_and(|recording| recording.is_sampling())
}

/// Returns the state that the program has set. It does not reflect `skink record` and `skink ctl`.
pub fn state() -> State {
    lock().map_or(State::Stopped, |control| control.state)
}

fn joined_host() -> Option<&'static Host> {
    if let Link::Joined(host) = link::get() { Some(host) } else { None }
}
