//! Starting, pausing, stopping and saving.

mod collector;
mod options;

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use skink_embed::{Host, Wish};
use skink_record::OutputFile;
use skink_record::control::Client;

use self::collector::Collector;
pub use self::options::Options;
use crate::link::{self, ACTIVE, Link};
use crate::{Error, annotate};

/// What the program's own calls have made of the profiler.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum State {
    #[default]
    Stopped,
    Running,
    Paused,
}

#[derive(Default)]
struct Control {
    state: State,
    collector: Option<Collector>,
}

/// A thread may have held the last one when the process was forked, so each generation of children has its own.
static CONTROLS: [Mutex<Control>; 64] =
    [const { Mutex::new(Control { state: State::Stopped, collector: None }) }; 64];
static GENERATION: AtomicUsize = AtomicUsize::new(0);

fn lock() -> Result<MutexGuard<'static, Control>, Error> {
    let control = CONTROLS.get(GENERATION.load(Ordering::Relaxed));
    let control =
        control.ok_or_else(|| Error::Unavailable("it was forked too many times over".to_owned()))?;
    Ok(control.lock().unwrap_or_else(PoisonError::into_inner))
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
        Link::Refused(reason) => return Err(Error::Unavailable((*reason).to_owned())),
        Link::Joined(host) => (host.set_wish)(Wish::Sampled),
        Link::Own(_) => {
            let collector = control.collector.take().map_or_else(Collector::spawn, Ok)?;
            control.collector.insert(collector).start(options)?;
            ACTIVE.store(true, Ordering::Relaxed);
        }
    }
    control.state = State::Running;
    Ok(())
}

/// Stops taking samples and markers, and keeps those that there are.
pub fn pause() -> Result<(), Error> {
    change_to(State::Paused, Wish::Paused, |collector| collector.set_paused(true))
}

/// Goes on after [`pause`].
pub fn resume() -> Result<(), Error> {
    change_to(State::Running, Wish::Sampled, |collector| collector.set_paused(false))
}

/// Ends the recording, which can be saved until the next one starts.
///
/// Under `skink record`, the process is from then on sampled as that command says.
pub fn stop() -> Result<(), Error> {
    change_to(State::Stopped, Wish::None, |collector| {
        ACTIVE.store(false, Ordering::Relaxed);
        collector.stop()
    })
}

fn change_to(
    state: State,
    wish: Wish,
    change: impl FnOnce(&Collector) -> Result<(), Error>,
) -> Result<(), Error> {
    let mut control = lock()?;
    if control.state == State::Stopped {
        return Err(Error::NotStarted);
    }
    annotate::send_counters();
    control.state = state;
    joined_host().inspect(|host| (host.set_wish)(wish));
    control.collector.as_ref().map_or(Ok(()), change)
}

/// Writes what is kept of the current recording, or of the last one. Sampling goes on meanwhile.
///
/// The file is replaced in one step, and gzipped unless its name ends in `.json`. Under `skink record`, it has
/// that command's whole recording so far.
pub fn save(path: impl AsRef<Path>) -> Result<(), Error> {
    let path = path.as_ref();
    let cannot_write = |error| Error::Write(path.to_owned(), error);
    let output = OutputFile::check(path).map_err(cannot_write)?;
    annotate::send_counters();
    if joined_host().is_some() {
        let client = Client::connect("self").map_err(|error| Error::Unavailable(error.to_string()))?;
        return client.dump(&output).map_err(cannot_write);
    }
    let profile = lock()?.collector.as_ref().ok_or(Error::NotStarted)?.profile()?;
    output.save(&profile).map_err(cannot_write)
}

/// It does not show what `skink record` and `skink ctl` do.
pub fn state() -> State {
    lock().map_or(State::Stopped, |control| control.state)
}

fn joined_host() -> Option<&'static Host> {
    if let Link::Joined(host) = link::get() { Some(host) } else { None }
}
