//! Finds waiting threads for `--wall`, by polling `/proc` from outside the target.
//!
//! A thread is signalled once for each wait, to get its stack. While its count of context switches shows that it has
//! not run since, that stack remains valid and the thread is left asleep.

mod kind;
mod request;
mod status;

use std::fs::{self, File};
use std::io::Read;
use std::sync::LazyLock;
use std::time::Duration;

use rustc_hash::FxHashMap;
use skink_profile::text::counted;
use skink_wire::record::{Body, InstanceId, Message};
use skink_wire::{SPARE_SIGNAL, USUAL_SIGNAL};

use self::kind::kind_of;
use self::request::request_for;
use self::status::Status;
use crate::processes::Processes;
use crate::{os, proc};

const SHORTEST_INTERVAL_NS: u64 = 1_000_000;
/// The longer polling interval for a thread that has been waiting for `IDLE_AFTER_NS`.
const IDLE_INTERVAL_NS: u64 = 4_000_000;
const IDLE_AFTER_NS: u64 = 50_000_000;
/// A thread that left its wait just before it was signalled does not answer. It is asked again after this timeout.
const ANSWER_WITHIN_NS: u64 = 50_000_000;

/// Under qemu or Rosetta, `/proc` shows the emulator's system calls, and a signal would make the program's call fail.
static IS_EMULATED: LazyLock<bool> = LazyLock::new(|| {
    let own = fs::read_to_string("/proc/thread-self/syscall");
    own.is_ok_and(|call| !call.starts_with(&format!("{} ", libc::SYS_read)))
});

/// A thread was seen waiting.
pub struct Waited {
    pub instance: InstanceId,
    pub tid: u32,
    /// The id of the request whose answer carries the stack.
    pub wait_id: u32,
    pub kind: skink_profile::Wait,
    pub time_ns: u64,
    pub duration_ns: u64,
}

pub struct Watcher {
    interval_ns: u64,
    threads: FxHashMap<u32, Watched>,
    last_wait_id: u32,
    in_other_namespace: usize,
}

struct Watched {
    instance: InstanceId,
    /// The ids under which `/proc` shows the thread.
    pid: u32,
    tid: u32,
    seen_ns: u64,
    wait: Option<Wait>,
}

struct Wait {
    id: u32,
    since_ns: u64,
    call: String,
    kind: skink_profile::Wait,
    switches: u64,
    /// Whether Skink's signal will wake the thread. It then goes back to sleep, which adds one context switch.
    disturbed: bool,
    unanswered: bool,
}

impl Watcher {
    pub fn new(period_ns: u64) -> Self {
        Watcher {
            interval_ns: period_ns.max(SHORTEST_INTERVAL_NS),
            threads: FxHashMap::default(),
            last_wait_id: 0,
            in_other_namespace: 0,
        }
    }

    /// `processes` must already have been updated for this message.
    pub fn on_message(&mut self, message: &Message, processes: &Processes) {
        let from = message.from;
        let Some(body) = message.body else { return };
        match body {
            Body::ProcessStart(start) if proc::outer_pid(&start).is_none() => self.in_other_namespace += 1,
            Body::ThreadEnd(_) => _ = self.threads.remove(&from.tid),
            Body::ThreadStart(_) => {
                if let Some((pid, tid)) =
                    processes.get(from.instance).and_then(|process| process.outer_ids(from.tid))
                {
                    let watched =
                        Watched { instance: from.instance, pid, tid, seen_ns: from.time_ns, wait: None };
                    self.threads.insert(from.tid, watched);
                }
            }
            Body::Sample(sample) => {
                let wait = self.threads.get_mut(&from.tid).and_then(|thread| thread.wait.as_mut());
                if let Some(wait) = wait.filter(|wait| wait.id == sample.wait_id) {
                    wait.unanswered = false;
                }
            }
            _ => {}
        }
    }

    /// Polls each thread that is due. Returns those that were waiting, and the time until the next poll, which is
    /// `None` if all threads are paused.
    pub fn poll(&mut self, processes: &Processes, is_paused: bool) -> (Vec<Waited>, Option<Duration>) {
        let (mut waits, mut is_any_sampled) = (Vec::new(), self.threads.is_empty());
        self.threads.retain(|&tid, thread| {
            let now_ns = os::now_ns();
            if !processes.is_sampled(thread.instance, is_paused) {
                thread.seen_ns = now_ns;
                return !processes.has_ended(thread.instance);
            }
            is_any_sampled = true;
            let is_idle =
                thread.wait.as_ref().is_some_and(|wait| thread.seen_ns > wait.since_ns + IDLE_AFTER_NS);
            let duration_ns = now_ns.saturating_sub(thread.seen_ns);
            if duration_ns < self.interval_ns.max(if is_idle { IDLE_INTERVAL_NS } else { 0 }) {
                return true;
            }
            let uses_spare = processes.get(thread.instance).is_some_and(|process| process.uses_spare_signal);
            let signal = if uses_spare { SPARE_SIGNAL } else { USUAL_SIGNAL };
            let Some(status) = thread.read("status").and_then(|text| Status::parse(&text, signal)) else {
                return false;
            };
            thread.seen_ns = now_ns;
            if let Some((wait_id, kind)) = thread.current_wait(signal, &status, &mut self.last_wait_id) {
                waits.push(Waited {
                    instance: thread.instance,
                    tid,
                    wait_id,
                    kind,
                    time_ns: now_ns,
                    duration_ns,
                });
            }
            true
        });
        (waits, is_any_sampled.then_some(Duration::from_nanos(self.interval_ns)))
    }

    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let in_other_namespace = (self.in_other_namespace > 0).then(|| {
            format!(
                "Waiting time is missing for {} in another PID namespace.",
                counted(self.in_other_namespace, "process")
            )
        });
        in_other_namespace
            .into_iter()
            .chain(IS_EMULATED.then(|| "Waits have no stacks under an emulator.".to_owned()))
    }
}

impl Watched {
    fn read(&self, name: &str) -> Option<String> {
        let mut buffer = [0; 8192];
        let length = File::open(format!("/proc/{}/task/{}/{name}", self.pid, self.tid))
            .ok()?
            .read(&mut buffer)
            .ok()?;
        Some(String::from_utf8_lossy(&buffer[..length]).into_owned())
    }

    /// Returns the id and the kind of the thread's current wait, or `None` if it is not waiting. For a new wait, it
    /// signals the thread for its stack.
    fn current_wait(
        &mut self,
        signal: i32,
        status: &Status,
        last_wait_id: &mut u32,
    ) -> Option<(u32, skink_profile::Wait)> {
        if !matches!(status.state, 'S' | 'D') || !status.has_handler {
            return None;
        }
        if let Some(wait) = self.wait.as_ref().filter(|wait| wait.switches == status.switches) {
            let was_missed =
                wait.unanswered && !wait.disturbed && self.seen_ns > wait.since_ns + ANSWER_WITHIN_NS;
            if !was_missed {
                return Some((wait.id, wait.kind));
            }
        }
        let call = self.read("syscall").unwrap_or_default();
        if call.starts_with("running") {
            return None;
        }
        if let Some(wait) = &mut self.wait
            && wait.disturbed
            && wait.switches + 1 == status.switches
            && wait.call == call
        {
            (wait.switches, wait.disturbed) = (status.switches, false);
            return Some((wait.id, wait.kind));
        }

        *last_wait_id = last_wait_id.wrapping_add(1).max(1);
        let id = *last_wait_id;
        let request = request_for(id, &call, status).filter(|_| status.can_take_request && !*IS_EMULATED);
        let asked =
            request.is_some_and(|request| os::send_wait_request(self.pid, self.tid, signal, &request));
        let (since_ns, switches) = (self.seen_ns, status.switches);
        let kind =
            kind_of(&call, |descriptor| fs::read_link(format!("/proc/{}/fd/{descriptor}", self.pid)).ok());
        self.wait = Some(Wait { id, since_ns, call, kind, switches, disturbed: asked, unanswered: asked });
        Some((id, kind))
    }
}
