//! Measures how long threads were ready to run but had no CPU, because other work had it or their cgroup was throttled.
//!
//! The kernel counts that for each thread. Only the threads that have just sent a record are read, so an idle one
//! costs nothing.

use std::fs;

use rustc_hash::FxHashMap;
use skink_wire::record::{Body, InstanceId, Message};

use crate::cgroup::CpuLimits;
use crate::processes::Processes;

const INTERVAL_NS: u64 = 100_000_000;
/// With `--wall` the time goes to the stack that was last sampled, so it is read more often.
const WALL_INTERVAL_NS: u64 = 10_000_000;

/// What a thread has done since it was last read.
pub struct Scheduled {
    pub instance: InstanceId,
    pub tid: u32,
    pub running_ns: u64,
    pub runnable_ns: u64,
}

pub struct Scheduling {
    interval_ns: u64,
    read_ns: u64,
    /// The threads that are to be read.
    active: FxHashMap<u32, InstanceId>,
    /// Each thread's instance, and its time running and runnable when it was last read. Both carry over across `exec`.
    last: FxHashMap<u32, (InstanceId, [u64; 2])>,
    limits: CpuLimits,
    throttled_ns: u64,
}

impl Scheduling {
    pub fn new(is_wall: bool) -> Self {
        let (limits, (active, last)) = (CpuLimits::find(), Default::default());
        let interval_ns = if is_wall { WALL_INTERVAL_NS } else { INTERVAL_NS };
        Scheduling { interval_ns, read_ns: 0, active, last, throttled_ns: limits.throttled_ns(), limits }
    }

    pub fn on_message(&mut self, message: &Message) {
        let from = message.from;
        match message.body {
            Some(Body::Sample(_)) => _ = self.active.insert(from.tid, from.instance),
            // A thread that was running before it was sampled has earlier times, which its first reading finds.
            Some(Body::ThreadStart(start)) if start.cpu_ns < INTERVAL_NS => {
                self.last.entry(from.tid).or_insert((from.instance, [0; 2]));
            }
            Some(Body::ThreadEnd(_) | Body::ThreadPause(_)) => {
                self.active.remove(&from.tid);
                self.last.remove(&from.tid);
            }
            _ => {}
        }
    }

    /// Returns what the active threads have done since they were last read, and for how long the cgroup was throttled.
    /// Returns `None` if no reading is due.
    pub fn poll(&mut self, processes: &Processes, now_ns: u64) -> Option<(Vec<Scheduled>, u64)> {
        if now_ns < self.read_ns + self.interval_ns {
            return None;
        }
        self.read_ns = now_ns;
        let mut found = Vec::new();
        for (tid, instance) in self.active.drain() {
            let ids = processes.get(instance).and_then(|process| process.outer_ids(tid));
            let Some(times) = ids.and_then(|(pid, tid)| read_times(pid, tid)) else { continue };
            if let Some((_, last)) = self.last.insert(tid, (instance, times)) {
                let [running_ns, runnable_ns] = [0, 1].map(|index| times[index].saturating_sub(last[index]));
                found.push(Scheduled { instance, tid, running_ns, runnable_ns });
            }
        }
        self.last.retain(|_, (instance, _)| processes.contains(*instance));
        let earlier_ns = std::mem::replace(&mut self.throttled_ns, self.limits.throttled_ns());
        Some((found, self.throttled_ns.saturating_sub(earlier_ns)))
    }
}

/// Returns the thread's time on a CPU, and its time in a run queue.
fn read_times(pid: u32, tid: u32) -> Option<[u64; 2]> {
    let text = fs::read_to_string(format!("/proc/{pid}/task/{tid}/schedstat")).ok()?;
    let mut numbers = text.split(' ').map(|number| number.parse().ok());
    Some([numbers.next()??, numbers.next()??])
}
