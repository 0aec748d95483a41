//! The main loop of a recording, from starting the command to building the last profile.

use std::ffi::{CString, OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::Command;
use std::sync::mpsc::{self, Receiver, SyncSender, TryRecvError};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{env, io, thread};

use skink_preload::{Obstacle, PRELOAD_VARIABLE, PathBuffer, SESSION_VARIABLE};
use skink_profile::Profile;
use skink_recorder::control::{Request, answer};
use skink_recorder::{Checkpoint, Outcome, Recorder, Snapshot};

use crate::control::Listener;
use crate::os::{self, Exit, SharedMemory, Target};
use crate::{Agent, Error, Launch, Observer, cache};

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

pub struct Finished {
    /// All that is still retained.
    pub profile: Profile,
    /// The signal that ended the command. Pass it to [`end_by_signal`](crate::end_by_signal) once the profile is saved.
    pub signal: Option<i32>,
}

/// Runs the command to its end. All signals stay blocked when this returns.
pub fn record(launch: &Launch, agent: &Agent, observer: &dyn Observer) -> Result<Finished, Error> {
    let program = launch.program.to_string_lossy().into_owned();
    let obstacle = obstacle_to(&launch.program);
    match obstacle {
        Some(obstacle) if obstacle.forbids_preload() => return Err(Error::Refused { program, obstacle }),
        Some(obstacle) => observer.on_warning(&format!(
            "{program} cannot be profiled: {obstacle}. Only programs that it starts can be."
        )),
        None => {}
    }
    let memory =
        SharedMemory::new().map_err(|cause| Error::System { action: "set up shared memory", cause })?;
    let agent = agent.install()?;
    let listener = Listener::bind(&memory.name);
    let listener =
        listener.inspect_err(|error| observer.on_warning(&format!("`skink ctl` will not work: {error}.")));
    let signals = os::block_all();
    let mut recorder = Recorder::open(memory.channel(), launch.options);
    let target =
        Target::start(command(launch, &agent, memory.address(), obstacle == Some(Obstacle::Static)), signals)
            .map_err(|cause| Error::Start { program: program.clone(), cause })?;
    os::keep_heap_small();
    observer.on_started(target.pid(), recorder.origin_ns());

    let requests = listener.map_or_else(|_| mpsc::channel().1, Listener::serve);
    let checkpoint_interval = &Mutex::new(CHECKPOINT_INTERVAL);
    let exit = thread::scope(|scope| {
        let (jobs, queue) = mpsc::sync_channel::<Job>(MAX_QUEUED_JOBS);
        let saver = thread::Builder::new().spawn_scoped(scope, || queue.into_iter().for_each(|job| job()));
        let jobs = saver.is_ok().then_some(jobs);
        let exit = Running {
            launch,
            observer,
            target: &target,
            checkpoint_interval,
            recorder: &mut recorder,
            jobs,
            exit: None,
        }
        .until_exit(requests);
        os::favor_speed();
        recorder.close_at(exit.time_ns);
        exit
    });
    if !recorder.has_seen_a_process() {
        let reason =
            obstacle.map_or("the agent did not start in it".to_owned(), |obstacle| obstacle.to_string());
        return Err(Error::NothingRecorded { program, exit_status: exit.status, reason });
    }
    let mut profile =
        recorder.profile(Outcome { exit_status: exit.status, cpu_us: Some(exit.cpu_us), ..outcome(launch) });
    if launch.tracer.is_some() {
        // A trace covers the whole run, even if sampling was paused.
        profile.run.cpu_us = exit.cpu_us;
    }
    // Freeing the recorder's tables and debug information takes longer than saving the profile, and the process is
    // about to end.
    std::mem::forget(recorder);
    std::mem::forget(memory);
    Ok(Finished { profile, signal: exit.signal })
}

struct Running<'a, 'r, 'm> {
    launch: &'a Launch,
    observer: &'a dyn Observer,
    target: &'a Target,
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
                let (outcome, observer) = (outcome(self.launch), self.observer);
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
            if let Some(exit) = self.exit.take().or_else(|| self.target.wait(pause)) {
                return exit;
            }
        }
    }

    fn checkpoint_interval(&self) -> MutexGuard<'_, Duration> {
        self.checkpoint_interval.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn checkpoint(&mut self) {
        let Running { launch, observer, checkpoint_interval, .. } = *self;
        let Some(journal) = launch.journal.as_ref().filter(|_| self.recorder.has_seen_a_process()) else {
            return;
        };
        let (is_trace, began) = (launch.tracer.is_some(), Instant::now());
        self.build_and_save(|snapshot| {
            let checkpoint = snapshot.checkpoint(outcome(launch), !is_trace && journal.can_append());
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
        let (outcome, output) = (outcome(self.launch), &self.launch.output);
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
        let Running { target, recorder, jobs, exit, .. } = self;
        let (snapshot, intake) = recorder.snapshot();
        thread::scope(|scope| {
            // The other thread ends when the sender is dropped, even by a panic.
            let (_building, is_building) = mpsc::channel::<()>();
            _ = thread::Builder::new().spawn_scoped(scope, move || {
                while exit.is_none() && is_building.try_recv() == Err(TryRecvError::Empty) {
                    intake.queue_messages();
                    *exit = target.wait(QUEUEING_INTERVAL);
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

fn outcome(launch: &Launch) -> Outcome {
    let words = [&launch.program].into_iter().chain(&launch.arguments);
    Outcome { command: words.map(|word| word.to_string_lossy().into_owned()).collect(), ..Default::default() }
}

fn obstacle_to(program: &OsStr) -> Option<Obstacle> {
    let (name, path) = (CString::new(program.as_bytes()).ok()?, env::var_os("PATH"));
    let mut buffer = PathBuffer::default();
    skink_preload::inspect(skink_preload::search_path(
        &name,
        path.as_deref().map(OsStr::as_bytes),
        &mut buffer,
    )?)
}

fn command(launch: &Launch, agent: &Path, session: &str, is_static: bool) -> Command {
    let prefix = if is_static { skink_preload::GLIBC_ONLY_PREFIX } else { "" };
    let [preload_name, session_name] =
        [PRELOAD_VARIABLE, SESSION_VARIABLE].map(|name| OsStr::from_bytes(name.to_bytes()));
    let inherited = env::var_os(preload_name).unwrap_or_default();
    let others =
        skink_preload::preloaded(inherited.as_bytes()).filter(|entry| !skink_preload::is_agent(entry));
    let ours = [agent]
        .into_iter()
        .chain(launch.tracer.as_deref())
        .map(|path| [prefix.as_bytes(), path.as_os_str().as_bytes()].concat());
    let preload = others.map(<[u8]>::to_vec).chain(ours).collect::<Vec<_>>().join(&b':');
    let mut command = Command::new(&launch.program);
    command.args(&launch.arguments).env(preload_name, OsString::from_vec(preload)).env(session_name, session);
    command
}
