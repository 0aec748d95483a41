//! Reports V8's inline caches and maps, for `--ics`. Only V8's log has them, so this is the adapter's one use of flags.
//!
//! V8 writes each line on the thread that it is about, at the moment of the event. So the line is forwarded with the
//! innermost JavaScript frame of that moment, and the rest of the log is dropped.

mod arguments;
mod cookie;
mod log_file;
mod stream;

use core::ffi::CStr;
use core::ops::ControlFlow;
use core::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use skink_sampler::{LiveMemory, process, send_as};
use skink_v8::StackFrame;
use skink_v8::records::{Feedback, FeedbackCut};
use skink_wire::CodeOffset;
use skink_wire::ring::Priority;

use super::api::Isolate;
use super::isolate::Attached;
use super::{V8, node};

/// Flags are part of the key of V8's code caches, so none of these varies from run to run.
const FLAGS: &CStr = c"--log-ic --log-maps";
/// These shorten the log. They are not set if the program asks for the log itself.
const FLAGS_FOR_OWN_LOG: &CStr = c"--no-log-source-code --no-log-source-position --no-log-maps-details";
const FLAGS_TO_STOP: &CStr = c"--no-log-ic --no-log-maps";

/// A program can produce any number of log lines, so only this much is read from each process.
const MAX_BYTES: usize = 32 << 20;

static BYTES: AtomicUsize = AtomicUsize::new(0);
static IS_CUT: AtomicBool = AtomicBool::new(false);
static HAS_STOPPED: AtomicBool = AtomicBool::new(false);

pub fn turn_on(v8: &V8, arguments: &[&CStr]) {
    let options = arguments::parse(arguments);
    // Node.js 20 and 21 refuse a start-up snapshot that was made with other flags.
    if v8.layout.version.node < 22 && (options.uses_snapshot || node::is_single_executable()) {
        return;
    }
    (v8.api.set_flags)(FLAGS.as_ptr());
    if !options.wants_log {
        (v8.api.set_flags)(FLAGS_FOR_OWN_LOG.as_ptr());
    }
    // A log that the program reads too is never stopped.
    HAS_STOPPED.store(options.wants_log || !node::has_writable_flags(), Ordering::Relaxed);
    log_file::divert(options.wants_log);
}

/// Handles one line of the log with the number `log` in this process. A line that is longer than the stream's buffer
/// arrives truncated.
fn on_line(isolate: Isolate, log: u32, line: &[u8]) {
    let field = |index| line.split(|&byte| byte == b',').nth(index).unwrap_or_default();
    let (kind, is_cache) = (field(0), field(0).ends_with(b"IC"));
    if !is_cache && !matches!(kind, b"map" | b"map-create" | b"map-move" | b"map-details") {
        return;
    }
    let attached = Attached::of(isolate).filter(|_| is_cache || kind == b"map");
    if IS_CUT.load(Ordering::Relaxed) {
        // This spares the program the cost of a log that is no longer read.
        if let Some(attached) = attached.filter(|_| !HAS_STOPPED.swap(true, Ordering::Relaxed)) {
            (attached.v8.api.set_flags)(FLAGS_TO_STOP.as_ptr());
        }
        return;
    }
    // Dropped lines count too, since the program pays for writing them.
    let is_within_limit =
        BYTES.fetch_add(line.len(), Ordering::Relaxed) <= MAX_BYTES && process::has_spare_room();
    let is_wanted = kind != b"map-details" && !(is_cache && field(6) == b"X");
    // The log ends at the first lost line, because a later line could be attributed to the wrong map.
    if !is_within_limit || (is_wanted && !send_line(attached, log, line)) {
        IS_CUT.store(true, Ordering::Relaxed);
        skink_sampler::send(&FeedbackCut {}, &[]);
    }
}

fn send_line(attached: Option<&Attached>, log: u32, line: &[u8]) -> bool {
    let origin = attached.and_then(innermost_frame);
    let (code, offset) = origin.map(|CodeOffset { id, offset }| (id, offset)).unwrap_or_default();
    send_as(Priority::Low, &Feedback { code, offset, log }, line)
}

fn innermost_frame(attached: &Attached) -> Option<CodeOffset> {
    let mut found = None;
    attached.with_describer(|describer| {
        let identify = |frame: &StackFrame, memory: &mut LiveMemory| {
            found = describer.identify(frame, memory).filter(|_| !frame.is_guess);
            if found.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        // SAFETY: the describer neither locks nor allocates, and its tables are valid at every read.
        unsafe { attached.walk(identify) };
    });
    found
}
