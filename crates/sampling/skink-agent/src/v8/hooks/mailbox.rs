//! Answers the agent's script. It leaves a question in a buffer and calls one native function without arguments, which
//! needs no knowledge of how a version of V8 passes values. `js/hooks.js` has the other side.

use core::ffi::{c_int, c_void};
use core::sync::atomic::{AtomicU32, Ordering};

use skink_abi::SamplingOverride;
use skink_os::keeping_errno;
use skink_sampler::{host, now_ns, process, send};
use skink_v8::PurposeSource;
use skink_wire::record::{Name, ProgramMarker, RequestEnd, RequestWait};
use skink_wire::ring::Priority;
use skink_wire::{Purpose, numbered};

use crate::event_loop::{self, REPORTS_SLEEP};
use crate::origin;
use crate::v8::isolate::{self, Attached, read_heap};
use crate::v8::memory;

/// After a shorter turn, asking the kernel when data came would be no more precise than its tick.
const LONG_TURN_NS: u64 = 4_000_000;

#[repr(C)]
pub struct Mailbox {
    /// The question and its arguments. The answer replaces them. Times are nanoseconds on the monotonic clock.
    numbers: [f64; 8],
    purpose: Purpose,
    _reserved: [u8; 52],
    text: [u8; 4096],
}

const _: () = assert!(size_of::<Mailbox>() == 4224, "the script that makes the buffer has this size");

numbered! {
    /// Each is followed by its arguments, and then by its answer.
    enum Question {
        /// Answers with the time.
        Now,
        /// The start, the end and the text's length.
        Mark,
        /// A `NameKind` and the text's length. Answers with the name's number, or with 0 if it could not be sent.
        Name,
        /// Answers with a new request's number, the time, and what `Readable` would. That is 0 if it needs a descriptor.
        BeginRequest,
        /// A socket's descriptor, or -1. Answers with the time at which its data could first have been read.
        Readable,
        /// The fields of a `RequestEnd`.
        EndRequest,
        /// The fields of a `RequestWait`.
        Waited,
        /// Sends the stack. Answers with the number of its `Origin`, or with 0.
        Origin,
        /// The tags that the running code has in an `AsyncLocalStorage`, or 0 if the script writes the purpose to the mailbox.
        /// Answers with whether samples can read the purpose.
        FindPurpose,
        /// A `SamplingOverride`.
        Override,
        /// Sends what a profile that is saved now will need.
        Flush,
        /// Node.js has set up the thread's environment, so that can begin.
        SampleAllocations,
    }
}

pub extern "C" fn ask(_: *const c_void) {
    let Some(attached) = Attached::current() else { return };
    // SAFETY: the script owns the buffer and is the caller. The signal handler only reads it.
    let Some(mailbox) = (unsafe { attached.hooks.mailbox.get().as_mut() }) else { return };
    if let Some(question) = Question::from_wire(mailbox.numbers[0] as u64) {
        let answers = keeping_errno(|| answer(question, mailbox, attached));
        mailbox.numbers[..3].copy_from_slice(&answers.map(|number| number as f64));
    }
}

fn answer(question: Question, mailbox: &Mailbox, attached: &Attached) -> [u64; 3] {
    static LAST_NAME: AtomicU32 = AtomicU32::new(0);
    static LAST_REQUEST: AtomicU32 = AtomicU32::new(0);
    let number = |index: usize| mailbox.numbers[1 + index] as u64;
    let text = |index| mailbox.text.get(..number(index) as usize).unwrap_or_default();
    let first = match question {
        Question::Now => now_ns(),
        Question::Mark => {
            let marker = ProgramMarker { start_ns: number(0), end_ns: number(1) };
            (process::is_sampling() && send(&marker, text(2))).into()
        }
        Question::Name => {
            let id = origin::next_in(&LAST_NAME);
            if send(&Name { id, kind: number(0) as u32 }, text(1)) { id.into() } else { 0 }
        }
        Question::BeginRequest => {
            if !REPORTS_SLEEP.load(Ordering::Relaxed) {
                REPORTS_SLEEP.store(true, Ordering::Relaxed);
            }
            return [origin::next_in(&LAST_REQUEST).into(), now_ns(), readable_ns(None).unwrap_or(0)];
        }
        Question::Readable => readable_ns(Some(mailbox.numbers[1] as c_int)).unwrap_or_else(now_ns),
        Question::EndRequest => {
            let (request, route) = (number(2) as u32, number(3) as u32);
            let end = RequestEnd {
                arrived_ns: number(0),
                started_ns: number(1),
                request,
                route,
                status: number(4),
            };
            (process::is_sampling() && send(&end, &[])).into()
        }
        Question::Waited => {
            let (request, origin) = (number(2) as u32, number(3) as u32);
            let wait =
                RequestWait { start_ns: number(0), end_ns: number(1), request, origin, awaited: number(4) };
            (process::is_sampling() && send(&wait, &[])).into()
        }
        Question::Origin => {
            let id = origin::next_id();
            if process::is_taking_samples() && origin::send(id, 0, true) { id.into() } else { 0 }
        }
        Question::FindPurpose => {
            let source = match number(0) as u32 {
                0 => Some(PurposeSource::Buffer((&raw const mailbox.purpose).expose_provenance() as u64)),
                // SAFETY: the search only reads.
                tags => unsafe {
                    read_heap(|memory| {
                        PurposeSource::find_slot(attached.isolate.0, tags, &attached.v8.layout, memory)
                    })
                }
                .flatten(),
            };
            source.map_or(0, |source| {
                attached.set_purpose_source(source);
                1
            })
        }
        Question::Override => {
            let all = [SamplingOverride::None, SamplingOverride::Sampled, SamplingOverride::Paused];
            host::set_override(all.into_iter().nth(number(0) as usize).unwrap_or(SamplingOverride::None));
            0
        }
        Question::Flush => {
            isolate::send_text(Priority::High);
            memory::report_whole_size(attached);
            0
        }
        Question::SampleAllocations => {
            // SAFETY: the script has called.
            unsafe { memory::sample_allocations(attached) };
            0
        }
    };
    [first, 0, 0]
}

/// Returns when the data that the event loop is handling became ready. After a long turn that may be long ago, and only the
/// socket knows. `None` is returned if that is needed and not given.
fn readable_ns(socket: Option<c_int>) -> Option<u64> {
    let known = event_loop::readiness()?;
    if known.recent_turns_ns.iter().all(|&turn_ns| turn_ns < LONG_TURN_NS) {
        return Some(known.latest_ns);
    }
    let received_ns = time_since_data_ns(socket?).map(|age_ns| now_ns().saturating_sub(age_ns));
    Some(received_ns.unwrap_or(u64::MAX).min(known.latest_ns).max(known.earliest_ns))
}

/// Returns `None` unless the descriptor is a TCP socket.
fn time_since_data_ns(socket: c_int) -> Option<u64> {
    /// The index of `tcpi_last_data_recv` among the words of a `struct tcp_info`.
    const LAST_DATA_RECEIVED: usize = 13;
    let mut info = [0u32; LAST_DATA_RECEIVED + 1];
    let mut bytes = size_of_val(&info) as libc::socklen_t;
    // SAFETY: the kernel fills in no more than that many bytes.
    let result = unsafe {
        libc::getsockopt(socket, libc::IPPROTO_TCP, libc::TCP_INFO, info.as_mut_ptr().cast(), &mut bytes)
    };
    (result == 0).then(|| u64::from(info[LAST_DATA_RECEIVED]) * 1_000_000)
}
