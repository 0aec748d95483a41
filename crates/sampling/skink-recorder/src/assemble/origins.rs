//! Joins work to the code that began it elsewhere: a pool's jobs, and the timers and calls that requests wait for.

use std::rc::Rc;

use skink_profile::Measure;
use skink_profile::notes::{ASYNC, OUTGOING_CALL, POOL_HAS_ROOM, POOL_IS_FULL, THREAD_POOL, TIMER};
use skink_wire::Purpose;
use skink_wire::record::{self, Awaited, Envelope, InstanceId, JobEnd, RequestWait};

use super::Assembler;
use super::locate::{RawFrame, RawFrames};
use super::recent::Recent;
use super::requests::Wait;
use super::samples::{PendingSample, SampleKind};
use crate::code::Role;

/// With a thread free, a job that starts sooner than this has only waited for that thread to wake.
const LEAST_QUEUED_NS: u64 = 1_000_000;
/// A job that holds its thread for less than this gets no sample of that time.
const LEAST_JOB_NS: u64 = 1_000_000;
/// The scripts through which the agent learns of a wait.
const HOOKS: [&str; 2] = ["node:skink", "node:internal/async_hooks"];
/// A longer wait means that its times are corrupt. It is capped so that the profile's sums stay in range.
const MAX_WAIT_NS: u64 = 86_400 * 1_000_000_000;

struct Origin {
    tid: u32,
    /// The guest frames alone, leaf first.
    frames: Rc<[RawFrame]>,
    purpose: Purpose,
}

#[derive(Default)]
pub struct Origins {
    /// An origin is dropped when its work ends. That of a timer which never fires has to age.
    by_id: Recent<(InstanceId, u32), Origin, { 1 << 13 }>,
    /// The frames that began the latest work on each subject.
    by_subject: Recent<(InstanceId, u64), Rc<[RawFrame]>, { 1 << 8 }>,
}

impl Origins {
    /// Puts a sample of a pool's thread under the code that queued its job.
    pub fn join(&mut self, instance: InstanceId, sample: &mut RawFrames) {
        if sample.job == 0 {
            return;
        }
        sample.frames.push(RawFrame::Note(THREAD_POOL));
        if let Some(origin) = self.by_id.get((instance, sample.job)) {
            sample.frames.extend(origin.frames.iter().cloned());
            sample.purpose = origin.purpose;
        }
    }
}

/// The frames of an origin are not running while its work goes on, and so are in no tier.
fn guest_frames(frames: Vec<RawFrame>) -> Vec<RawFrame> {
    let guest = |frame| match frame {
        RawFrame::Engine(code, offset) => {
            matches!(code.role, Role::Compiled | Role::Bytecode).then_some(RawFrame::Awaiting(code, offset))
        }
        RawFrame::Awaiting(..) | RawFrame::Note(_) | RawFrame::Cut | RawFrame::Unknown => Some(frame),
        _ => None,
    };
    let is_hook = |frame: &RawFrame| {
        frame.code().and_then(|code| code.function.script()).is_some_and(|it| HOOKS.contains(&it.file()))
    };
    frames.into_iter().filter_map(guest).skip_while(is_hook).collect()
}

/// Whether a stream is only going on to the next part of what it was asked for, in the callback of its last job.
fn continues_a_stream(frames: &[RawFrame]) -> bool {
    let function =
        frames.last().and_then(RawFrame::code).filter(|_| frames.len() == 1).map(|code| &code.function);
    function.is_some_and(|it| {
        it.function.name == "processCallback" && it.script().is_some_and(|it| it.file() == "node:zlib")
    })
}

impl Assembler {
    pub(super) fn on_origin(&mut self, from: Envelope, origin: record::Origin, encoded_frames: &[u8]) {
        let process = self.processes.get_or_add(from.instance);
        let RawFrames { frames, purpose, .. } =
            self.engines.look_up(from.instance, process, encoded_frames, true);
        let (own, subject) = (guest_frames(frames), (from.instance, origin.subject));
        let inherited = self.origins.by_subject.remove(subject).filter(|_| continues_a_stream(&own));
        let frames: Rc<[RawFrame]> = match &inherited {
            Some(first) => {
                own.into_iter().chain([RawFrame::Note(ASYNC)]).chain(first.iter().cloned()).collect()
            }
            None => own.into(),
        };
        if origin.subject != 0 {
            self.origins.by_subject.insert(subject, inherited.unwrap_or_else(|| frames.clone()));
        }
        self.origins
            .by_id
            .insert((from.instance, origin.id as u32), Origin { tid: from.tid, frames, purpose });
    }

    pub(super) fn on_job_end(&mut self, from: Envelope, job: JobEnd) {
        let Some(origin) = self.origins.by_id.remove((from.instance, job.origin)) else { return };
        let queued_ns = job.started_ns.min(from.time_ns).saturating_sub(job.queued_ns);
        if job.was_pool_full != 0 || queued_ns >= LEAST_QUEUED_NS {
            let leaf = if job.was_pool_full != 0 { POOL_IS_FULL } else { POOL_HAS_ROOM };
            self.add_sample_at(
                &origin,
                Envelope { time_ns: job.queued_ns, ..from },
                Measure::QueuedTime,
                queued_ns,
                leaf,
            );
        }
        if let held_ns @ LEAST_JOB_NS.. = from.time_ns.saturating_sub(job.started_ns) {
            self.add_sample_at(
                &origin,
                Envelope { time_ns: job.started_ns, ..from },
                Measure::PoolTime,
                held_ns,
                THREAD_POOL,
            );
        }
        if origin.purpose.request != 0 {
            let wait = Wait { start_ns: job.queued_ns, end_ns: from.time_ns, awaited: Awaited::Job };
            self.add_wait(from, origin.purpose.request, wait, Some(origin));
        }
    }

    pub(super) fn on_request_wait(&mut self, from: Envelope, record: RequestWait) {
        if let Some(awaited) = Awaited::from_wire(record.awaited) {
            let origin = self.origins.by_id.remove((from.instance, record.origin));
            let wait = Wait { start_ns: record.start_ns, end_ns: record.end_ns.min(from.time_ns), awaited };
            self.add_wait(from, record.request, wait, origin);
        }
    }

    fn add_wait(&mut self, from: Envelope, request: u32, wait: Wait, origin: Option<Origin>) {
        self.samples.requests.on_wait((from.instance, request), wait);
        let leaf = match wait.awaited {
            Awaited::Job => THREAD_POOL,
            Awaited::Call => OUTGOING_CALL,
            Awaited::Timer => TIMER,
        };
        if let Some(origin) = origin {
            let (start, weight_ns) =
                (Envelope { time_ns: wait.start_ns, ..from }, wait.end_ns.saturating_sub(wait.start_ns));
            self.add_sample_at(&origin, start, Measure::AwaitedTime, weight_ns, leaf);
        }
    }

    /// Adds a sample to the thread that the origin is on, if it has a stack.
    fn add_sample_at(
        &mut self,
        origin: &Origin,
        at: Envelope,
        measure: Measure,
        weight_ns: u64,
        leaf: &'static str,
    ) {
        if origin.frames.is_empty() {
            return;
        }
        let frames = [RawFrame::Note(leaf)].into_iter().chain(origin.frames.iter().cloned()).collect();
        let sample = PendingSample {
            time_ns: at.time_ns,
            thread: self.threads.key_of_sender(Envelope { tid: origin.tid, ..at }, &mut self.processes),
            kind: SampleKind::Other(measure),
            weight_ns: weight_ns.min(MAX_WAIT_NS),
            frames: RawFrames { frames, reached_root: true, purpose: origin.purpose, job: 0 },
        };
        self.samples.add(sample, &mut self.threads, &mut self.engines);
    }
}
