//! The main loop of a recording: it drains the ring, serves control requests, and saves periods and checkpoints.

use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::sync::mpsc::{self, Receiver, SyncSender, TryRecvError};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{io, thread};

use skink_recorder::control::{Request, answer};
use skink_recorder::{Checkpoint, Outcome, Recorder, Snapshot};

use crate::control::Listener;
use crate::os::{self, Exit};
use crate::{Launch, Observer, cache};

/// How often the heap's free pages go back to the kernel.
const RELEASE_INTERVAL: Duration = Duration::from_secs(5);

/// With the time to save it, a checkpoint is never more than 10 seconds old.
const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(8);
/// Each checkpoint of a trace holds all of it. So the next comes no sooner than this many times the last one's cost.
const TRACE_INTERVAL_PER_COST: u32 = 100;

/// How many finished profiles may wait to be saved. Beyond that the main loop blocks, which bounds the memory.
const MAX_QUEUED_JOBS: usize = 2;
/// How often the ring is drained while a profile is being built.
const QUEUEING_INTERVAL: Duration = Duration::from_millis(5);

/// A task that saves a profile. Jobs run in order on a separate thread.
type Job<'a> = Box<dyn FnOnce() + Send + 'a>;

/// Sleeps for at most the given time, and handles this process's signals. Returns `None` unless the recording is to end.
type Wait<'a> = &'a (dyn Fn(Duration) -> Option<Exit> + Sync);

/// Records until `wait` says otherwise, and closes the recording. `command` is what the profiles name as their program.
pub fn run(
    launch: &Launch,
    command: &[String],
    observer: &dyn Observer,
    recorder: &mut Recorder,
    listener: Option<Listener>,
    wait: Wait,
) -> Exit {
    let requests = listener.map_or_else(|| mpsc::channel().1, Listener::serve);
    let checkpoint_interval = &Mutex::new(CHECKPOINT_INTERVAL);
    thread::scope(|scope| {
        let (jobs, queue) = mpsc::sync_channel::<Job>(MAX_QUEUED_JOBS);
        let saver = thread::Builder::new().spawn_scoped(scope, || queue.into_iter().for_each(|job| job()));
        let jobs = saver.is_ok().then_some(jobs);
        let running =
            Running { launch, observer, wait, command, checkpoint_interval, recorder, jobs, exit: None };
        let exit = running.until_exit(requests);
        os::favor_speed();
        recorder.close_at(exit.time_ns);
        exit
    })
}

/// Warns if `skink ctl` cannot be served.
pub fn listen(name: &str, observer: &dyn Observer) -> Option<Listener> {
    Listener::bind(name)
        .inspect_err(|error| observer.on_warning(&format!("`skink ctl` will not work: {error}.")))
        .ok()
}

struct Running<'a, 'r, 'm> {
    launch: &'a Launch,
    observer: &'a dyn Observer,
    wait: Wait<'a>,
    command: &'a [String],
    checkpoint_interval: &'a Mutex<Duration>,
    recorder: &'r mut Recorder<'m>,
    /// `None` if no thread could be started for the jobs. They then run on the main thread.
    jobs: Option<SyncSender<Job<'a>>>,
    /// Once this is set, the target has been reaped, and its process id must not be used.
    exit: Option<Exit>,
}

impl<'a> Running<'a, '_, '_> {
    fn until_exit(mut self, requests: Receiver<(Request, UnixStream)>) -> Exit {
        let (period, mut period_start) = (self.launch.period.unwrap_or(Duration::MAX), Instant::now());
        let (mut released, mut checkpointed) = (Instant::now(), Instant::now());
        loop {
            let pause = self.recorder.poll();
            if self.recorder.take_request_for_agent() {
                cache::restore();
            }
            requests.try_iter().for_each(|(request, client)| self.serve(request, client));
            if period_start.elapsed() >= period && self.exit.is_none() {
                (period_start, checkpointed) = (Instant::now(), Instant::now());
                let (outcome, observer) = (self.outcome(), self.observer);
                self.build_and_save(|snapshot| {
                    let profile = snapshot.take_period(outcome);
                    Box::new(|| observer.on_period(profile))
                });
            }
            if checkpointed.elapsed() >= *self.checkpoint_interval() && self.exit.is_none() {
                checkpointed = Instant::now();
                self.checkpoint();
            }
            if released.elapsed() >= RELEASE_INTERVAL {
                released = Instant::now();
                os::release_free_pages();
            }
            let pause = pause.min(period.saturating_sub(period_start.elapsed()));
            if let Some(exit) = self.exit.take().or_else(|| (self.wait)(pause)) {
                return exit;
            }
        }
    }

    fn outcome(&self) -> Outcome {
        Outcome { command: self.command.to_vec(), ..Outcome::default() }
    }

    fn checkpoint_interval(&self) -> MutexGuard<'_, Duration> {
        self.checkpoint_interval.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn checkpoint(&mut self) {
        let Running { launch, observer, checkpoint_interval, .. } = *self;
        let Some(journal) = launch.journal.as_ref().filter(|_| self.recorder.has_seen_a_process()) else {
            return;
        };
        let (is_trace, began, outcome) = (launch.tracer.is_some(), Instant::now(), self.outcome());
        self.build_and_save(|snapshot| {
            let checkpoint = snapshot.checkpoint(outcome, !is_trace && journal.can_append());
            Box::new(move || {
                let Some(Checkpoint { mut profile, is_first }) = checkpoint else { return };
                observer.add_calls(&mut profile);
                let result = if is_first { journal.begin(&profile) } else { journal.append(&profile) };
                let mut interval = checkpoint_interval.lock().unwrap_or_else(PoisonError::into_inner);
                if let Err(error) = result {
                    // A full disk is better left to the target.
                    *interval = Duration::MAX;
                    let path = journal.path().display();
                    observer.on_warning(&format!(
                        "cannot write {path}: {error}. If Skink is killed, the rest of the recording is lost."
                    ));
                } else if is_trace {
                    *interval = CHECKPOINT_INTERVAL.max(TRACE_INTERVAL_PER_COST * began.elapsed());
                }
            })
        });
    }

    fn serve(&mut self, request: Request, client: UnixStream) {
        let compression = match request {
            Request::Start | Request::Stop => {
                self.recorder.set_paused(request == Request::Stop);
                _ = answer(&client, Ok(Vec::new()));
                return;
            }
            Request::Clear => {
                self.recorder.clear();
                _ = answer(&client, Ok(Vec::new()));
                return;
            }
            Request::Save => None,
            Request::Dump(compression) => Some(compression),
        };
        let (outcome, output) = (self.outcome(), &self.launch.output);
        self.build_and_save(|snapshot| {
            let profile = snapshot.profile(outcome);
            Box::new(move || {
                let (path, mut bytes) = (output.path(), Vec::new());
                let result = match compression {
                    Some(compression) => compression.write(&profile, &mut bytes).map(|()| bytes),
                    None => (output.save(&profile).map(|()| path.as_os_str().as_bytes().to_vec())).map_err(
                        |error| io::Error::other(format!("cannot write {}: {error}", path.display())),
                    ),
                };
                _ = answer(&client, result);
            })
        });
    }

    /// Builds a profile on this thread, and queues the job that saves it. Meanwhile another thread drains the ring
    /// and forwards signals. If that thread cannot be started, messages accumulate in the ring.
    fn build_and_save(&mut self, build: impl FnOnce(Snapshot) -> Job<'a>) {
        let Running { wait, recorder, jobs, exit, .. } = self;
        let (snapshot, intake) = recorder.snapshot();
        thread::scope(|scope| {
            // The other thread ends when the sender is dropped, even by a panic.
            let (_building, is_building) = mpsc::channel::<()>();
            _ = thread::Builder::new().spawn_scoped(scope, move || {
                while exit.is_none() && is_building.try_recv() == Err(TryRecvError::Empty) {
                    intake.queue_messages();
                    *exit = wait(QUEUEING_INTERVAL);
                }
            });
            let job = build(snapshot);
            match jobs {
                Some(jobs) => _ = jobs.send(job),
                None => job(),
            }
        });
    }
}
