//! The C functions that start, pause, stop and save a recording.

use std::ffi::c_int;
use std::time::Duration;

use skink::{Options, State};

use crate::boundary::{Result, Status, Text, Versioned, invalid, status};

const WALL: u32 = 1;
const NO_SOURCE: u32 = 2;
const ALLOCATIONS: u32 = 4;

#[repr(C)]
struct COptions {
    size: usize,
    rate_hz: u32,
    flags: u32,
    keep_ms: u64,
    keep_bytes: u64,
}

fn options(&COptions { rate_hz, flags, keep_ms, keep_bytes, .. }: &COptions) -> Result<Options> {
    if flags & !(WALL | NO_SOURCE | ALLOCATIONS) != 0 {
        return Err(invalid("a flag", "is not known"));
    }
    let mut options = Options::new()
        .wall(flags & WALL != 0)
        .source(flags & NO_SOURCE == 0)
        .allocations(flags & ALLOCATIONS != 0);
    if rate_hz > 0 {
        options = options.rate_hz(rate_hz);
    }
    if keep_ms > 0 {
        options = options.keep(Duration::from_millis(keep_ms));
    }
    Ok(if keep_bytes > 0 { options.keep_bytes(keep_bytes as usize) } else { options })
}

#[unsafe(no_mangle)]
extern "C" fn skink_start(given: Versioned<COptions>) -> Status {
    status(|| skink::start(&given.get("skink_options")?.map(options).transpose()?.unwrap_or_default()))
}

#[unsafe(no_mangle)]
extern "C" fn skink_pause() -> Status {
    status(skink::pause)
}

#[unsafe(no_mangle)]
extern "C" fn skink_resume() -> Status {
    status(skink::resume)
}

#[unsafe(no_mangle)]
extern "C" fn skink_stop() -> Status {
    status(skink::stop)
}

#[unsafe(no_mangle)]
extern "C" fn skink_save(path: Text) -> Status {
    status(|| skink::save(path.path()?))
}

#[unsafe(no_mangle)]
extern "C" fn skink_state() -> c_int {
    match skink::state() {
        State::Running => 1,
        State::Paused => 2,
        _ => 0,
    }
}

#[unsafe(no_mangle)]
extern "C" fn skink_is_sampling() -> c_int {
    skink::is_sampling().into()
}

#[unsafe(no_mangle)]
extern "C" fn skink_register_thread() {
    status(|| {
        skink::register_thread();
        Ok(())
    });
}
