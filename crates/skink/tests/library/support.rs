use std::fs::File;
use std::hint::black_box;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use skink::Options;
use skink_profile::{Frame, Profile, firefox};

/// The profiler, for one test. It is left stopped.
pub struct Turn(#[allow(dead_code)] MutexGuard<'static, ()>);

pub fn turn() -> Turn {
    static TURNS: Mutex<()> = Mutex::new(());
    Turn(TURNS.lock().unwrap_or_else(PoisonError::into_inner))
}

impl Drop for Turn {
    fn drop(&mut self) {
        _ = skink::stop();
    }
}

pub fn fast() -> Options {
    Options::new().rate_hz(5000)
}

pub fn saved() -> Profile {
    let file = tempfile::NamedTempFile::new().unwrap();
    skink::save(&file).unwrap();
    firefox::read(File::open(&file).unwrap()).unwrap()
}

pub fn profile_of(options: &Options, work: impl FnOnce()) -> Profile {
    skink::start(options).unwrap();
    work();
    skink::stop().unwrap();
    saved()
}

pub fn cpu_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a `timespec`.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// Until this thread has used that much CPU time.
#[inline(always)]
pub fn repeat_for(ms: u64, mut work: impl FnMut()) {
    let end = cpu_time() + Duration::from_millis(ms);
    while cpu_time() < end {
        work();
    }
}

#[inline(never)]
pub fn burn(ms: u64) {
    repeat_for(ms, || (0..50_000).for_each(|round| _ = black_box(round)));
}

/// Each sample's frames, root first, and its milliseconds.
pub fn stacks(profile: &Profile) -> impl Iterator<Item = (Vec<&Frame>, f64)> {
    profile.samples().map(|sample| {
        let mut frames = Vec::from_iter(profile.frames_of(sample.stack));
        frames.reverse();
        (frames, sample.weight as f64 / 1000.0)
    })
}

/// Without its path.
pub fn name<'a>(profile: &'a Profile, frame: &Frame) -> &'a str {
    profile.functions[frame.function].name.rsplit("::").next().unwrap()
}

/// The time of the stacks that have these functions in this order, with any others between.
pub fn ms_through(profile: &Profile, path: &[&str]) -> f64 {
    let has_path = |frames: &[&Frame]| {
        let mut names = frames.iter().map(|frame| name(profile, frame));
        path.iter().all(|wanted| names.any(|name| name == *wanted))
    };
    stacks(profile).filter(|(frames, _)| has_path(frames)).map(|(_, ms)| ms).sum()
}

/// A loaded machine can leave time between the ticks of the timer unsampled, but adds none.
#[track_caller]
pub fn assert_ms(profile: &Profile, path: &[&str], expected: f64) {
    let found = ms_through(profile, path);
    assert!(
        (0.6 * expected..=1.15 * expected).contains(&found),
        "{found} ms in {path:?}, and not {expected}"
    );
}
