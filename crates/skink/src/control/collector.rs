//! The recording of a process that profiles itself.
//!
//! Each call does its work on the caller's thread. None waits for another thread to start, since no thread can start
//! during a library's constructor.

use std::sync::OnceLock;
use std::time::Duration;

use skink_profile::Profile;
use skink_recorder::{Options, Outcome, Recorder};
use skink_sampler::Transport;
use skink_sampler::listed::{Sampler, cpu_times_ns, is_caller_alone};

use crate::Error;

/// A new thread goes unsampled for up to this long.
const THREAD_SEARCH_INTERVAL: Duration = Duration::from_millis(20);

pub struct Collector {
    sampler: Sampler,
    transport: &'static Transport,
    /// The current recording, or the last.
    recording: Option<Recording>,
}

struct Recording {
    recorder: Recorder<'static>,
    is_over: bool,
    /// The program's CPU time, up to the last pause.
    cpu_ns: u64,
    /// While sampling, the process's CPU clock when sampling began, plus the CPU time that Skink has used since.
    not_counted_ns: Option<u64>,
}

#[allow(unsafe_code)]
// SAFETY: a recorder is `!Send` only because of its `Rc`s. None of those ever leaves it, so they all move together.
unsafe impl Send for Recording {}

impl Recording {
    fn cpu_ns(&self) -> u64 {
        self.cpu_ns
            + self.not_counted_ns.map_or(0, |not_counted_ns| cpu_times_ns()[0].saturating_sub(not_counted_ns))
    }

    fn set_counting(&mut self, is_counting: bool) {
        (self.cpu_ns, self.not_counted_ns) = (self.cpu_ns(), is_counting.then(|| cpu_times_ns()[0]));
    }
}

impl Collector {
    pub fn new() -> Result<Self, Error> {
        // The child of a `fork` makes a new collector, which reuses its copy of this memory.
        static TRANSPORT: OnceLock<Transport> = OnceLock::new();
        let transport = match TRANSPORT.get() {
            Some(transport) => transport,
            None => {
                let transport = Transport::private().map_err(unavailable)?;
                TRANSPORT.get_or_init(|| transport)
            }
        };
        Ok(Collector { sampler: Sampler::new().map_err(unavailable)?, transport, recording: None })
    }

    pub fn start(&mut self, options: Options) -> Result<(), Error> {
        self.recording = None;
        let recorder = Recorder::open(self.transport.channel(), options);
        self.sampler.begin(self.transport).map_err(unavailable)?;
        self.recording
            .insert(Recording { recorder, is_over: false, cpu_ns: 0, not_counted_ns: None })
            .set_counting(true);
        Ok(())
    }

    pub fn set_paused(&mut self, is_paused: bool) {
        let Some(recording) = &mut self.recording else { return };
        recording.recorder.set_paused(is_paused);
        recording.set_counting(!is_paused);
        // Listing the threads fails if no descriptor is free. The next poll tries again.
        if is_paused { self.sampler.disarm() } else { _ = self.sampler.arm() }
    }

    pub fn stop(&mut self) {
        self.sampler.end();
        self.transport.channel().close();
        let Some(recording) = &mut self.recording else { return };
        recording.set_counting(false);
        recording.recorder.close();
        recording.is_over = true;
    }

    pub fn sample_caller(&mut self) {
        self.sampler.arm_caller();
    }

    pub fn profile(&mut self) -> Option<Profile> {
        let recording = self.recording.as_mut()?;
        let command = std::env::args_os().map(|word| word.to_string_lossy().into_owned()).collect();
        let outcome = Outcome { command, exit_status: 0, cpu_us: Some(recording.cpu_ns() / 1000) };
        Some(recording.recorder.profile(outcome))
    }

    /// Does one round of the work of Skink's own thread. `own_cpu_ns` is that thread's CPU clock at the last call.
    /// Returns how long to sleep, or `None` if the thread should end.
    pub fn poll(&mut self, own_cpu_ns: &mut u64) -> Option<Duration> {
        let recording = self.recording.as_mut().filter(|recording| !recording.is_over)?;
        if !recording.recorder.is_paused() {
            _ = self.sampler.arm();
        }
        let sleep = recording.recorder.poll().min(THREAD_SEARCH_INTERVAL);
        let before_ns = std::mem::replace(own_cpu_ns, cpu_times_ns()[1]);
        recording
            .not_counted_ns
            .iter_mut()
            .for_each(|not_counted_ns| *not_counted_ns += *own_cpu_ns - before_ns);
        (!is_caller_alone()).then_some(sleep)
    }
}

pub fn unavailable(cause: impl ToString) -> Error {
    Error::Unavailable(cause.to_string())
}
