//! Starts, pauses, resumes and stops the profiler at random, from inside the running program.

use std::fs::File;
use std::time::{Duration, Instant};

use fastrand::Rng;
use skink::State;
use skink_profile::{Profile, firefox};

const RATE_HZ: u32 = 10_000;

/// The function that a thread is in just after sampling has begun again.
pub const JUST_TOGGLED: &str = "linger_after_toggle";

pub struct Toggler<F> {
    random: Rng,
    /// Gets each recording when it has stopped.
    check: F,
}

impl<F: FnMut(&Profile)> Toggler<F> {
    pub fn new(seed: u64, check: F) -> Self {
        Toggler { random: Rng::with_seed(seed), check }
    }

    /// Stopping is the rarest step, since each stop saves and reads a profile.
    pub fn step(&mut self) {
        match (skink::state(), self.random.u32(..1000)) {
            (State::Stopped, ..200) => {
                skink::start(&skink::Options::new().rate_hz(RATE_HZ)).unwrap();
                linger_after_toggle();
            }
            (State::Paused, 2..200) => {
                skink::resume().unwrap();
                linger_after_toggle();
            }
            (State::Running, 2..20) => skink::pause().unwrap(),
            (State::Running | State::Paused, ..2) => self.stop(),
            _ => {}
        }
    }

    pub fn finish(mut self) {
        if !matches!(skink::state(), State::Stopped) {
            self.stop();
        }
    }

    fn stop(&mut self) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("profile.json.gz");
        skink::stop().unwrap();
        skink::save(&path).unwrap();
        (self.check)(&firefox::read(File::open(path).unwrap()).unwrap());
    }
}

/// Gives the profiler time to sample frames that were entered while it was off.
#[inline(never)]
fn linger_after_toggle() {
    let start = Instant::now();
    while start.elapsed() < Duration::from_micros(300) {}
}
