//! A line whose live bytes keep growing across major collections.
//!
//! Only a major collection shows which old objects are live. At the end of one, a line has what it had promoted by then, less what has
//! been freed. Time is counted as the thread's own work, so that neither an idle end nor a run of collections before the heap is
//! full hides the growth.

use skink_profile::analysis::ranked;
use skink_profile::decisions::SourceLocation;
use skink_profile::text::counted;
use skink_profile::{Category, Measure, Sample, Thread};

use crate::finding::{Finding, Kind, Related};
use crate::memory::{ABORTED, size, was_aborted};
use crate::work::{Work, grouped};

const NOTABLE_BYTES: u64 = 4 << 20;
/// A line's growth must be this many times the error of its estimate.
const LEAST_DEVIATIONS: f64 = 3.0;
/// The late part of a profile, in which the growth must have gone on, is at least this share of it.
const LATE_SHARE: f64 = 0.25;
/// One large sample, such as an array that has doubled, shows no trend.
const LEAST_SAMPLES: usize = 3;
/// It must have gone on at this share of its earlier rate, or more.
const LEAST_RATE: f64 = 1.0 / 3.0;
/// Outside a service, growth is a program's purpose unless one line has this share of all live memory.
const LEAST_SHARE_OF_A_JOB: f64 = 0.5;

/// One line's samples on one thread.
struct History<'a> {
    promoted: Vec<&'a Sample>,
    freed: Vec<&'a Sample>,
    live: Vec<&'a Sample>,
    /// The mean distance between samples.
    interval: u64,
}

/// Converts a time to the share of its thread's work that was done by then.
struct Progress(Vec<(u64, u64)>);

impl Progress {
    fn of(work: &Work, thread: &Thread) -> Self {
        let is_work = |it: &&Sample| {
            it.is_running() && work.profile.leaf(it.stack).category != Category::GarbageCollection
        };
        let sums = thread.samples.iter().filter(is_work).scan(0, |sum, sample| {
            *sum += sample.weight;
            Some((sample.time_us, *sum))
        });
        Progress(sums.collect())
    }

    fn at(&self, time_us: u64) -> f64 {
        let sum_before = |index: usize| index.checked_sub(1).map_or(0, |index| self.0[index].1) as f64;
        sum_before(self.0.partition_point(|&(at_us, _)| at_us <= time_us)) / sum_before(self.0.len()).max(1.0)
    }
}

fn bytes<'a>(samples: impl IntoIterator<Item = &'a &'a Sample>) -> u64 {
    samples.into_iter().map(|sample| sample.weight).sum()
}

pub fn find(work: &Work) -> Vec<Finding> {
    let all = work.profile.threads.iter().flat_map(|thread| on_thread(work, thread));
    // The processes of a cluster have the same leaks.
    let by_line = grouped(all.map(|finding| (finding.location, finding)));
    by_line
        .into_iter()
        .filter_map(|(_, findings)| findings.into_iter().max_by_key(|finding| finding.growth))
        .collect()
}

fn on_thread(work: &Work, thread: &Thread) -> Vec<Finding> {
    let of = |measure| thread.other_samples.get(&measure).into_iter().flatten();
    let majors =
        Vec::from_iter(thread.major_collections().filter_map(|marker| Some(marker.start_us..marker.end_us?)));
    if majors.is_empty() || of(Measure::PromotedBytes).next().is_none() {
        return Vec::new();
    }
    let events = of(Measure::PromotedBytes)
        .map(|sample| (sample, true))
        .chain(of(Measure::FreedBytes).map(|sample| (sample, false)));
    let by_line = grouped(events.filter_map(|event| Some((work.users_line(event.0.stack)?, event))));
    let live = ranked(of(Measure::LiveBytes).map(|sample| (work.users_line(sample.stack), sample.weight)));
    let all_live: u64 = live.iter().map(|&(_, bytes)| bytes).sum();
    let is_service = work
        .profile
        .event_loops
        .iter()
        .any(|it| it.is_service && (it.pid, it.tid) == (thread.pid, thread.tid));
    let progress = Progress::of(work, thread);
    let finding = |(line, events): &(SourceLocation, Vec<(&Sample, bool)>)| {
        let &(_, live_bytes) =
            live.iter().find(|&&(known, bytes)| known == Some(*line) && bytes >= NOTABLE_BYTES)?;
        let least_share =
            if was_aborted(work.profile) { LEAST_SHARE_OF_A_JOB / 2.0 } else { LEAST_SHARE_OF_A_JOB };
        (is_service || live_bytes as f64 >= least_share * all_live as f64).then_some(())?;
        let side = |wanted| {
            events
                .iter()
                .filter(|&&(_, is_promoted)| is_promoted == wanted)
                .map(|&(sample, _)| sample)
                .collect()
        };
        let is_own = |sample: &&Sample| work.users_line(sample.stack) == Some(*line);
        let history = History {
            promoted: side(true),
            freed: side(false),
            live: of(Measure::LiveBytes).filter(is_own).collect(),
            interval: work.profile.run.allocation_interval,
        };
        let has_filled_heap = work.profile.run.exit_status == ABORTED && 2 * live_bytes >= all_live;
        let rate = history
            .growth(&majors, &progress)
            .or_else(|| history.rate_until_death(&progress).filter(|_| has_filled_heap))?;
        Some(describe(work, *line, &history, (live_bytes, rate), majors.len()))
    };
    by_line.iter().filter_map(finding).collect()
}

impl History<'_> {
    /// Returns the bytes per second, or `None` if the line's memory has levelled off or is no longer being allocated.
    fn growth(&self, majors: &[std::ops::Range<u64>], progress: &Progress) -> Option<u64> {
        let (first_us, last_us) = (self.promoted.first()?.time_us, self.promoted.last()?.time_us);
        let known_us = majors.last()?.end;
        let (start, known) = (progress.at(first_us), progress.at(known_us));
        let born_in = |from_us: u64, to_us: u64| {
            self.promoted.iter().filter(move |it| (from_us..=to_us).contains(&it.time_us))
        };
        let grown = bytes(born_in(0, known_us))
            .checked_sub(bytes(&self.freed))
            .filter(|&bytes| bytes >= NOTABLE_BYTES)?;
        let rate = grown as f64 / Some(known - start).filter(|&span| span >= LATE_SHARE)?;

        // The growth must show since an earlier collection too. Without one, next to nothing may have been freed.
        let late = known - LATE_SHARE * (known - start);
        let earlier = majors.iter().rposition(|major| major.end > first_us && progress.at(major.end) <= late);
        let (from_us, freed_from_us) =
            earlier.map_or((first_us, 0), |index| (majors[index].end, majors[index + 1].start));
        let freed = || self.freed.iter().filter(|sample| sample.time_us >= freed_from_us);
        let late_growth = bytes(born_in(from_us, known_us)) as f64 - bytes(freed()) as f64;
        // An object much larger than the interval is always sampled, and so adds little to the error.
        let variance = |sample: &&Sample| sample.weight as f64 * sample.weight.min(self.interval) as f64;
        let error = born_in(from_us, known_us).chain(freed()).map(variance).sum::<f64>().sqrt();
        let is_growing = late_growth
            >= (LEAST_RATE * rate * (known - progress.at(from_us))).max(LEAST_DEVIATIONS * error)
            && born_in(from_us, known_us).count() >= LEAST_SAMPLES
            && (earlier.is_some() || bytes(&self.freed) <= grown / 10);

        // Warm-up has stopped allocating by the end.
        let final_bytes = self.live_since(1.0 - LATE_SHARE, progress);
        let goes_on = final_bytes as f64 >= LEAST_RATE * rate * LATE_SHARE;
        let span_us = known_us.min(last_us).saturating_sub(first_us).max(1);
        (is_growing && goes_on).then(|| (1e6 * grown as f64 / span_us as f64) as u64)
    }

    /// Returns the bytes per second for a line whose memory kept growing until the heap was full, if only in a few leaps.
    fn rate_until_death(&self, progress: &Progress) -> Option<u64> {
        let span_us = self.live.last()?.time_us.saturating_sub(self.promoted.first()?.time_us).max(1);
        let all = bytes(&self.live);
        (self.promoted.len() >= LEAST_SAMPLES && self.live_since(LATE_SHARE, progress) >= all / 2)
            .then(|| (1e6 * all as f64 / span_us as f64) as u64)
    }

    /// Returns the live bytes that were allocated after this share of the work.
    fn live_since(&self, share: f64, progress: &Progress) -> u64 {
        bytes(self.live.iter().filter(|sample| progress.at(sample.time_us) >= share))
    }
}

fn describe(
    work: &Work,
    location: SourceLocation,
    history: &History,
    (live_bytes, rate): (u64, u64),
    majors: usize,
) -> Finding {
    let route = work.main_route(history.promoted.iter().copied());
    let callers = history.promoted.iter().filter_map(|sample| {
        let lines = work.profile.frames_of(sample.stack).filter_map(|frame| work.line_of(frame));
        let mut above =
            lines.skip_while(|line| *line != location).filter(|line| line.function != location.function);
        Some((above.find(|line| !work.is_library(line.function))?, sample.weight))
    });
    let related = ranked(callers).into_iter().take(super::MAX_RELATED);
    Finding {
        kind: Kind::Leak,
        title: format!(
            "{} keeps more and more of what it allocates",
            route.unwrap_or(work.name(location.function))
        ),
        location,
        time_us: 0,
        growth: Some(rate),
        count: Some(majors as u64),
        explanation: format!(
            "{} from this line are still live. That grew by {} a second, through {}, and has not levelled off.",
            size(live_bytes),
            size(rate),
            counted(majors, "major collection")
        ),
        engine_reason: None,
        related: related
            .map(|(line, _)| Related {
                text: format!("called by {}", work.name(line.function)),
                location: Some(line),
            })
            .collect(),
        fix: "Find what holds on to these objects, such as a map, an array or a listener, and remove them from it or give it a limit.",
    }
}
