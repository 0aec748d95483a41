//! Statistics on the quality of the recording, for its summary and warnings.

use std::collections::BTreeMap;

use skink_profile::Run;
use skink_wire::record::{Clock, Incident};

/// Handler times are rounded to a multiple of this, up to a millisecond.
const HANDLER_STEP_NS: u64 = 100;

#[derive(Default)]
pub struct Tally {
    /// The count for the whole recording, including evicted samples.
    pub cpu_samples: u64,
    /// Processes that outlived the command.
    pub left_running: usize,
    /// Whether the recorder is on a thread of its target.
    pub is_in_target: bool,
    /// Whether the processes were running before the recording.
    pub is_attached: bool,
    pub has_nameless_code: bool,
    /// How often each incident happened.
    pub incidents: BTreeMap<Incident, u64>,
    pub threads_without_clock: u64,
    threads_on_timer: u64,
    threads_on_perf: u64,
    handler_times: Histogram,
    depths: Histogram,
    /// The samples since the last checkpoint, and the frames in them.
    recent_depths: [u64; 2],
}

impl Tally {
    pub fn new(is_in_target: bool) -> Self {
        Tally { is_in_target, ..Default::default() }
    }

    pub fn count_thread(&mut self, clock: Clock) {
        *match clock {
            Clock::None => &mut self.threads_without_clock,
            Clock::Timer => &mut self.threads_on_timer,
            Clock::Perf => &mut self.threads_on_perf,
        } += 1;
    }

    pub fn has_seen_a_thread(&self) -> bool {
        self.threads_without_clock + self.threads_on_timer + self.threads_on_perf > 0
    }

    pub fn count_incident(&mut self, incident: Incident) {
        *self.incidents.entry(incident).or_default() += 1;
    }

    pub fn count_handler(&mut self, handler_ns: u32, depth: usize) {
        if handler_ns > 0 {
            self.handler_times.add(
                ((u64::from(handler_ns.min(1_000_000)) + HANDLER_STEP_NS / 2) / HANDLER_STEP_NS) as usize,
            );
        }
        self.depths.add(depth);
        self.recent_depths = [self.recent_depths[0] + 1, self.recent_depths[1] + depth as u64];
    }

    /// Returns the mean depth of the stacks since the last call.
    pub fn take_mean_depth(&mut self) -> u64 {
        let [samples, frames] = std::mem::take(&mut self.recent_depths);
        frames / samples.max(1)
    }

    pub fn fill_in(&self, run: &mut Run) {
        run.clock = match (self.threads_on_perf, self.threads_on_timer) {
            (0, _) => skink_profile::Clock::Timer,
            (_, 0) => skink_profile::Clock::Perf,
            _ => skink_profile::Clock::Mixed,
        };
        run.counts.median_handler_ns = self.handler_times.median() * HANDLER_STEP_NS;
        run.counts.median_depth = self.depths.median();
    }
}

/// Counts the occurrences of each value, which is its index.
#[derive(Default)]
struct Histogram(Vec<u64>);

impl Histogram {
    fn add(&mut self, value: usize) {
        self.0.resize(self.0.len().max(value + 1), 0);
        self.0[value] += 1;
    }

    fn median(&self) -> u64 {
        let (half, mut seen) = (self.0.iter().sum::<u64>() / 2, 0);
        let is_past_half = |count: &u64| {
            seen += count;
            seen > half
        };
        self.0.iter().position(is_past_half).unwrap_or(0) as u64
    }
}
