//! One recording, from its ring to its profiles. This module reads the clock and passes the time to the assembler.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use skink_profile::Profile;
use skink_wire::record::InstanceId;
use skink_wire::ring::Reader;
use skink_wire::{Channel, PerfUse, Settings};

use crate::assemble::{Assembler, Checkpoint};
use crate::intake::Intake;
use crate::scheduling::Scheduling;
use crate::watcher::Watcher;
use crate::{Options, Outcome, memory, os};

/// Each drain starts with cold caches and may push a target off its CPU, so they are rare unless the
/// ring is filling fast. The interval is a number of sampling periods, within these bounds.
const DRAIN_INTERVALS: [Duration; 2] = [Duration::from_millis(40), Duration::from_millis(100)];
const PERIODS_FOR_A_DRAIN: u64 = 20;
const BUSY_DRAIN_INTERVAL: Duration = Duration::from_millis(5);
const BUSY_BACKLOG_WORDS: u64 = 32 << 10;
/// The ring is drained often for this long at first. The sooner a program's libraries are known, the more of their
/// symbols are read before a short run ends.
const START_UP_NS: u64 = 100_000_000;

pub struct Recorder<'a> {
    intake: Intake<'a>,
    assembler: Assembler,
    /// This is `None` without [`Options::wall`].
    watcher: Option<Watcher>,
    scheduling: Scheduling,
    /// `None` until the recording has been closed.
    end_ns: Option<u64>,
}

/// A recording up to one moment. Building its profile may take seconds, for symbols and source maps.
pub struct Snapshot<'r> {
    assembler: &'r mut Assembler,
    end_ns: u64,
    warnings: Vec<String>,
}

impl<'a> Recorder<'a> {
    pub fn open(channel: Channel<'a>, options: Options) -> Self {
        let period_ns = options.period_ns();
        let perf = if options.use_perf { os::safe_perf_use() } else { PerfUse::Never };
        let assembler = Assembler::new(os::now_ns(), SystemTime::now(), options, memory::budget);
        let intake = Intake::open(
            channel,
            Settings {
                period_ns,
                perf,
                inline_caches: options.inline_caches,
                requests: options.requests,
                allocation_interval: options.allocation_interval(),
            },
        );
        channel.set_paused(options.starts_paused);
        let watcher = options.wall.then(|| Watcher::new(period_ns));
        Recorder { intake, assembler, watcher, scheduling: Scheduling::new(options.wall), end_ns: None }
    }

    /// Prepares for processes that are running already. `agent` is a file with the content of the one that they load.
    pub fn expect_attached(&mut self, agent: PathBuf) {
        self.assembler.attached_agent = Some(agent);
    }

    /// Drains the ring and does any periodic work. Returns how long to wait before the next call.
    pub fn poll(&mut self) -> Duration {
        let is_busy =
            self.intake.backlog() > BUSY_BACKLOG_WORDS || os::now_ns() < self.origin_ns() + START_UP_NS;
        self.intake.allocate_ahead();
        self.drain(os::now_ns());
        self.assembler.poll(os::now_ns(), self.intake.channel.unwind_rules);
        if let Some((threads, throttled_ns)) = self.scheduling.poll(&self.assembler.processes, os::now_ns()) {
            if !self.assembler.options.is_in_target {
                // Only a process that has run can have grown.
                let active = BTreeSet::from_iter(threads.iter().map(|thread| thread.instance.0));
                active.into_iter().for_each(|id| self.assembler.read_resident(InstanceId(id), os::now_ns()));
            }
            self.assembler.on_scheduled(&threads, throttled_ns, os::now_ns());
        }
        let [shortest, longest] = DRAIN_INTERVALS;
        let usual = Duration::from_nanos(PERIODS_FOR_A_DRAIN * self.assembler.options.period_ns());
        let pause = if is_busy { BUSY_DRAIN_INTERVAL } else { usual.clamp(shortest, longest) };
        let Some(watcher) = &mut self.watcher else { return pause };
        let (waits, interval) = watcher.poll(&self.assembler.processes, self.assembler.window.is_paused());
        waits.iter().for_each(|waited| self.assembler.on_waited(waited));
        interval.map_or(pause, |interval| pause.min(interval))
    }

    pub fn set_paused(&mut self, is_paused: bool) {
        let now_ns = os::now_ns();
        self.drain(now_ns);
        self.intake.channel.set_paused(is_paused);
        self.assembler.window.set_paused(is_paused, now_ns);
    }

    /// Discards all that has been recorded, so that the next profile begins now.
    pub fn clear(&mut self) {
        let now_ns = os::now_ns();
        self.drain(now_ns);
        self.assembler.evict_all(now_ns);
    }

    /// Returns whether a target has asked, since the last call, for the agent's deleted file to be put back.
    pub fn take_request_for_agent(&mut self) -> bool {
        std::mem::take(&mut self.assembler.launches.awaits_agent)
    }

    pub fn is_paused(&self) -> bool {
        self.assembler.window.is_paused()
    }

    /// When the recording began, on the monotonic clock.
    pub fn origin_ns(&self) -> u64 {
        self.assembler.window.origin_ns
    }

    /// Ends the recording and drains the ring. It skips unfinished messages, whose writers are dead or no longer
    /// recorded.
    pub fn close(&mut self) {
        self.close_at(os::now_ns());
    }

    /// Like [`close`](Self::close), for a recording that ended at an earlier time on the monotonic clock.
    pub fn close_at(&mut self, end_ns: u64) {
        const MOST_UNFINISHED: u64 = 1024;
        self.end_ns = Some(end_ns);
        self.intake.channel.close();
        let now_ns = os::now_ns();
        for round in 0..=MOST_UNFINISHED {
            // Only the ring sees these times, which make it give up on one more unfinished message in each round.
            self.deliver(now_ns + round * Reader::TIMEOUT_NS);
            if self.intake.backlog() == 0 {
                break;
            }
        }
        self.assembler.on_drained(self.intake.losses(), now_ns);
        self.assembler.close(os::now_ns());
    }

    pub fn has_seen_a_process(&self) -> bool {
        self.assembler.has_seen_a_process()
    }

    /// Returns the recording up to now. While its profile is built, another thread should call
    /// [`Intake::queue_messages`] every few milliseconds.
    pub fn snapshot(&mut self) -> (Snapshot<'_>, &mut Intake<'a>) {
        let end_ns = self.end_ns.unwrap_or_else(os::now_ns);
        if self.end_ns.is_none() {
            self.drain(end_ns);
            self.assembler.poll(end_ns, self.intake.channel.unwind_rules);
        }
        let warnings = self.watcher.iter().flat_map(Watcher::warnings).collect();
        (Snapshot { assembler: &mut self.assembler, end_ns, warnings }, &mut self.intake)
    }

    /// Builds the profile of a [`snapshot`](Self::snapshot). The ring is not drained meanwhile.
    pub fn profile(&mut self, outcome: Outcome) -> Profile {
        self.snapshot().0.profile(outcome)
    }

    fn drain(&mut self, now_ns: u64) {
        self.deliver(now_ns);
        self.assembler.on_drained(self.intake.losses(), now_ns);
    }

    fn deliver(&mut self, now_ns: u64) {
        self.intake.drain(now_ns, |message| {
            self.assembler.on_message(message);
            self.scheduling.on_message(message);
            if let Some(watcher) = &mut self.watcher {
                watcher.on_message(message, &self.assembler.processes);
            }
        });
    }
}

impl Snapshot<'_> {
    /// Builds the profile of all that is retained. The recording can continue.
    pub fn profile(self, outcome: Outcome) -> Profile {
        self.assembler.profile(self.end_ns, outcome, self.warnings)
    }

    /// Builds the next checkpoint of a journal, or returns `None` if there is nothing new. Without `can_append`, it is
    /// the first of a new journal.
    pub fn checkpoint(self, outcome: Outcome, can_append: bool) -> Option<Checkpoint> {
        self.assembler.checkpoint(self.end_ns, outcome, can_append)
    }

    /// Builds the profile and then evicts all that it covers, so that the next profile begins where this one ends.
    pub fn take_period(self, outcome: Outcome) -> Profile {
        self.assembler.take_period(self.end_ns, outcome, self.warnings)
    }
}
