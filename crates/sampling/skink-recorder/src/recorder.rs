//! One recording, from its ring to its profiles.

use std::env;
use std::time::{Duration, SystemTime};

use skink_profile::text::counted;
use skink_profile::{Counts, Profile, Run};
use skink_wire::record::{InstanceId, Message};
use skink_wire::ring::{MAX_PAYLOAD_WORDS, Next, Reader};
use skink_wire::{Channel, PerfUse, Settings};

use crate::assemble::Assembler;
use crate::watcher::Watcher;
use crate::window::{Losses, Window};
use crate::{Options, os};

/// Each drain starts with cold caches and may push a target off its CPU, so they are rare unless the
/// ring is filling fast. The interval is a number of sampling periods, within these bounds.
const DRAIN_INTERVALS: [Duration; 2] = [Duration::from_millis(40), Duration::from_millis(100)];
const PERIODS_FOR_A_DRAIN: u64 = 20;
const BUSY_DRAIN_INTERVAL: Duration = Duration::from_millis(5);
const BUSY_BACKLOG_WORDS: u64 = 32 << 10;
/// During the ring's first lap, at least this much of it is allocated ahead of the writers.
const READY_WORDS: u64 = 16 << 10;
/// The sooner a program's libraries are known, the more of their symbols are read before a short run ends.
const START_UP_NS: u64 = 100_000_000;

/// Forgetting goes over all that is held, so it is done for this part of the window at a time.
const EVICTED_PART: u64 = 8;
const TIDY_INTERVAL_NS: u64 = 1_000_000_000;

/// What only the owner of a recording knows.
#[derive(Clone, Default)]
pub struct Outcome {
    pub command: Vec<String>,
    pub exit_status: i32,
    /// Since the recording began. A recorder in its target leaves pauses out.
    pub cpu_us: Option<u64>,
}

pub struct Recorder<'a> {
    channel: Channel<'a>,
    reader: Reader<'a>,
    buffer: Vec<u64>,
    /// Those up to this one belong to earlier recordings in the same memory.
    last_old_instance: InstanceId,
    options: Options,
    assembler: Assembler,
    watcher: Option<Watcher>,
    damaged: u64,
    started: SystemTime,
    start_ns: u64,
    end_ns: Option<u64>,
    window: Window,
    checked_until_ns: u64,
    tidied_ns: u64,
}

impl<'a> Recorder<'a> {
    pub fn open(channel: Channel<'a>, options: Options) -> Self {
        let period_ns = period_ns(options.rate_hz);
        let perf = if options.use_perf { os::safe_perf_use() } else { PerfUse::Never };
        let (started, start_ns) = (SystemTime::now(), os::now_ns());
        let mut recorder = Recorder {
            last_old_instance: channel.last_instance(),
            reader: channel.open(Settings { period_ns, perf, inline_caches: options.inline_caches }),
            channel,
            buffer: vec![0; MAX_PAYLOAD_WORDS],
            options,
            assembler: Assembler::new(start_ns, &options),
            watcher: options.wall.then(|| Watcher::new(period_ns)),
            damaged: 0,
            started,
            start_ns,
            end_ns: None,
            window: Window::new(start_ns),
            checked_until_ns: start_ns,
            tidied_ns: start_ns,
        };
        recorder.set_paused_at(options.starts_paused, start_ns);
        recorder
    }

    /// Does what is due, and returns how long to wait before the next call.
    pub fn poll(&mut self) -> Duration {
        let is_busy =
            self.reader.backlog() > BUSY_BACKLOG_WORDS || os::now_ns() < self.start_ns + START_UP_NS;
        self.reader.allocate_ahead(READY_WORDS + 2 * self.reader.backlog());
        self.drain(os::now_ns());
        self.assembler.read_jit_files(os::now_ns(), self.channel.unwind_rules);
        self.keep_within_limits(os::now_ns(), EVICTED_PART);
        let pause = if is_busy { BUSY_DRAIN_INTERVAL } else { drain_interval(self.options.rate_hz) };
        let Some(watcher) = &mut self.watcher else { return pause };
        let (waits, interval) = watcher.poll(|instance| self.assembler.is_sampled(instance));
        waits.into_iter().for_each(|waited| self.assembler.on_waited(waited));
        interval.map_or(pause, |interval| pause.min(interval))
    }

    pub fn set_paused(&mut self, is_paused: bool) {
        let now_ns = os::now_ns();
        self.drain(now_ns);
        self.set_paused_at(is_paused, now_ns);
    }

    fn set_paused_at(&mut self, is_paused: bool, now_ns: u64) {
        self.channel.set_paused(is_paused);
        self.assembler.is_paused = is_paused;
        self.window.set_paused(is_paused, now_ns);
    }

    pub fn start_ns(&self) -> u64 {
        self.start_ns
    }

    pub fn is_paused(&self) -> bool {
        self.window.paused_since().is_some()
    }

    /// Reads past every unfinished message: their writers are dead, or are no longer recorded.
    pub fn close(&mut self) {
        const MOST_UNFINISHED: u64 = 1024;
        let now_ns = *self.end_ns.insert(os::now_ns());
        self.channel.close();
        self.drain(now_ns);
        for round in 1..=MOST_UNFINISHED {
            if self.reader.backlog() == 0 {
                break;
            }
            self.drain(now_ns + round * Reader::TIMEOUT_NS);
        }
        self.assembler.close();
    }

    pub fn has_seen_a_process(&self) -> bool {
        self.assembler.has_seen_a_process()
    }

    /// All that is held. The recording can go on.
    pub fn profile(&mut self, outcome: Outcome) -> Profile {
        self.profile_until(self.now_ns(), outcome)
    }

    /// The same, and then it is forgotten.
    pub fn take_profile(&mut self, outcome: Outcome) -> Profile {
        let now_ns = self.now_ns();
        let profile = self.profile_until(now_ns, outcome);
        self.assembler.evict_all(now_ns);
        self.window.move_start(now_ns);
        profile
    }

    fn now_ns(&self) -> u64 {
        self.end_ns.unwrap_or_else(os::now_ns)
    }

    fn profile_until(&mut self, end_ns: u64, outcome: Outcome) -> Profile {
        if self.end_ns.is_none() {
            self.drain(end_ns);
            self.assembler.read_jit_files(end_ns, self.channel.unwind_rules);
        }
        self.keep_within_limits(end_ns, u64::MAX);
        let (earlier, losses) =
            (Duration::from_nanos(self.window.start_ns - self.start_ns), self.window.losses());
        let lost_markers = (losses.markers > 0)
            .then(|| format!("Skink fell behind and dropped {}.", counted(losses.markers, "marker")));
        let started = (self.started + earlier).duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        let run = Run {
            command: outcome.command,
            exit_status: outcome.exit_status,
            started_unix_ms: started.as_millis() as u64,
            duration_us: end_ns.saturating_sub(self.window.start_ns) / 1000,
            architecture: env::consts::ARCH.to_owned(),
            rate_hz: self.options.rate_hz,
            wall: self.options.wall,
            counts: Counts {
                dropped_samples: losses.samples,
                dropped_events: losses.events.saturating_add(losses.markers),
                ..Default::default()
            },
            warnings: self.watcher.iter().flat_map(Watcher::warnings).chain(lost_markers).collect(),
            earlier_us: earlier.as_micros() as u64,
            pauses: self.window.pauses_until(end_ns),
            ..Default::default()
        };
        let cpu_us = outcome
            .cpu_us
            .filter(|_| earlier.is_zero() && (run.pauses.is_empty() || self.options.is_in_target));
        self.assembler.profile(run, cpu_us, self.started)
    }

    /// Reads what is in the ring now, and no more: a busy target must not keep signals waiting.
    fn drain(&mut self, now_ns: u64) {
        let (start, backlog) = (self.reader.position(), self.reader.backlog());
        while self.reader.position().wrapping_sub(start) <= backlog {
            let message = match self.reader.next(now_ns, &mut self.buffer) {
                Next::Nothing => break,
                Next::Skipped => None,
                Next::Message(payload) => Message::decode(payload),
            };
            self.damaged += u64::from(message.is_none());
            let Some(mut message) =
                message.filter(|message| message.from.instance.0 > self.last_old_instance.0)
            else {
                continue;
            };
            if message.from.time_ns > now_ns {
                // A process in another time namespace may be years ahead.
                message.from.time_ns = message.from.time_ns.min(os::now_ns());
            }
            if let Some(watcher) = &mut self.watcher {
                watcher.on_message(&message);
            }
            self.assembler.on_message(&message);
        }
        self.assembler.settle(now_ns);
        let totals = Losses {
            samples: self.channel.dropped_samples(),
            events: self.channel.dropped_events().saturating_add(self.damaged),
            markers: self.channel.dropped_markers(),
        };
        self.window.note_losses(totals, now_ns);
    }

    /// It lets the window be longer than asked for by one part in `slack_divisor`.
    fn keep_within_limits(&mut self, now_ns: u64, slack_divisor: u64) {
        // What was recorded before a pause stays until sampling goes on.
        let end_ns = match self.window.paused_since() {
            Some(since_ns) => since_ns.max(self.assembler.last_sample_ns).min(now_ns),
            None => now_ns,
        };
        let has_limit = self.options.keep.time.is_some() || self.options.keep.bytes.is_some();
        let is_idle = end_ns < now_ns && self.checked_until_ns == end_ns;
        self.checked_until_ns = end_ns;
        if now_ns >= self.tidied_ns + TIDY_INTERVAL_NS && self.end_ns.is_none() {
            self.tidied_ns = now_ns;
            self.assembler.tidy(now_ns);
            self.watcher
                .iter_mut()
                .for_each(|watcher| watcher.keep_only(|instance| self.assembler.knows(instance)));
            // Engines go on reporting during a pause.
            if has_limit && is_idle {
                self.assembler.evict_decisions_since(end_ns);
            }
        }
        let length_ns = |recorder: &Self| end_ns.saturating_sub(recorder.window.start_ns);
        if let Some(most_ns) = self.options.keep.time.and_then(|time| u64::try_from(time.as_nanos()).ok())
            && length_ns(self) > most_ns.saturating_add(most_ns / slack_divisor)
        {
            self.evict_before(end_ns - most_ns);
        }
        while !is_idle
            && self.options.keep.bytes.is_some_and(|most| self.assembler.bytes() > most)
            && length_ns(self) > period_ns(self.options.rate_hz).max(EVICTED_PART)
        {
            self.evict_before(self.window.start_ns + length_ns(self) / EVICTED_PART);
        }
    }

    fn evict_before(&mut self, time_ns: u64) {
        self.assembler.evict_before(time_ns);
        self.window.move_start(time_ns);
    }
}

/// A little short, so that samples cannot fall into step with the kernel's tick or a program's timer.
fn period_ns(rate_hz: u32) -> u64 {
    997_000_000 / u64::from(rate_hz.max(1))
}

fn drain_interval(rate_hz: u32) -> Duration {
    let [shortest, longest] = DRAIN_INTERVALS;
    Duration::from_nanos(PERIODS_FOR_A_DRAIN * period_ns(rate_hz)).clamp(shortest, longest)
}
