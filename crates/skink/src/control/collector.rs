//! The thread that records a process which profiles itself. It sleeps while nothing is recorded.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::Duration;

use skink_profile::Profile;
use skink_record::{Options, Outcome, Recorder};
use skink_runtime::standalone::{Sampler, leave_shared_descriptors, with_signals_blocked};

use crate::Error;

/// A new thread goes unsampled for up to this long.
const THREAD_SEARCH_INTERVAL: Duration = Duration::from_millis(20);

type Job = Box<dyn FnOnce(&mut Collecting) + Send>;

pub struct Collector {
    jobs: Sender<Job>,
}

#[derive(Default)]
struct Collecting {
    sampler: Option<Sampler>,
    /// The current recording, or the last.
    recording: Option<Recording>,
}

struct Recording {
    recorder: Recorder<'static>,
    start_cpu_ns: u64,
    end_cpu_ns: Option<u64>,
}

impl Collector {
    pub fn spawn() -> Result<Self, Error> {
        let (jobs, queue) = mpsc::channel();
        let builder = thread::Builder::new().name("skink".to_owned());
        with_signals_blocked(|| builder.spawn(|| Collecting::default().run(queue))).map_err(unavailable)?;
        Ok(Collector { jobs })
    }

    pub fn start(&self, options: Options) -> Result<(), Error> {
        self.ask(move |Collecting { sampler, recording }| {
            let sampler = match sampler {
                Some(sampler) => sampler,
                None => sampler.insert(Sampler::new().map_err(unavailable)?),
            };
            let recorder = Recorder::open(sampler.channel(), options);
            sampler.start().inspect_err(|_| sampler.stop()).map_err(unavailable)?;
            *recording =
                Some(Recording { recorder, start_cpu_ns: sampler.others_cpu_ns(), end_cpu_ns: None });
            Ok(())
        })
    }

    pub fn set_paused(&self, is_paused: bool) -> Result<(), Error> {
        self.with_recording(move |sampler, recording| {
            recording.recorder.set_paused(is_paused);
            if is_paused {
                sampler.disarm();
                return Ok(());
            }
            sampler.arm().map_err(unavailable)
        })
    }

    pub fn stop(&self) -> Result<(), Error> {
        self.with_recording(|sampler, recording| {
            sampler.stop();
            recording.end_cpu_ns = Some(sampler.others_cpu_ns());
            recording.recorder.close();
            Ok(())
        })
    }

    pub fn profile(&self) -> Result<Profile, Error> {
        self.with_recording(|sampler, Recording { recorder, start_cpu_ns, end_cpu_ns }| {
            let cpu_ns = end_cpu_ns.unwrap_or_else(|| sampler.others_cpu_ns()).saturating_sub(*start_cpu_ns);
            let command = std::env::args_os().map(|word| word.to_string_lossy().into_owned()).collect();
            Ok(recorder.profile(Outcome { command, exit_status: 0, cpu_us: Some(cpu_ns / 1000) }))
        })
    }

    fn with_recording<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Sampler, &mut Recording) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        self.ask(|collecting| match collecting {
            Collecting { sampler: Some(sampler), recording: Some(recording) } => job(sampler, recording),
            _ => Err(Error::NotStarted),
        })
    }

    fn ask<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Collecting) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let (answer, answered) = mpsc::sync_channel(1);
        _ = self.jobs.send(Box::new(move |collecting| _ = answer.send(job(collecting))));
        answered.recv().unwrap_or_else(|_| Err(unavailable("Skink's thread has failed")))
    }
}

impl Collecting {
    fn run(mut self, queue: Receiver<Job>) {
        leave_shared_descriptors();
        loop {
            match queue.recv_timeout(self.poll()) {
                Ok(job) => job(&mut self),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    }

    /// Returns how long to sleep.
    fn poll(&mut self) -> Duration {
        let (Some(sampler), Some(Recording { recorder, end_cpu_ns: None, .. })) =
            (&mut self.sampler, &mut self.recording)
        else {
            return Duration::MAX;
        };
        if recorder.is_paused() {
            return recorder.poll();
        }
        // Without a descriptor to spare it cannot look, and tries again.
        _ = sampler.arm();
        recorder.poll().min(THREAD_SEARCH_INTERVAL)
    }
}

fn unavailable(cause: impl ToString) -> Error {
    Error::Unavailable(cause.to_string())
}
