//! A line at which a request awaits many things, each only after the last has finished.

use std::cmp::Reverse;

use skink_profile::analysis::ranked;
use skink_profile::decisions::SourceLocation;
use skink_profile::requests::{Part, REQUEST_TAG};
use skink_profile::{Measure, Sample};

use crate::finding::{Finding, Kind, Related};
use crate::work::{Work, grouped};

const LEAST_IN_A_ROW: usize = 5;
const NOTABLE_US: u64 = 100_000;
/// The series must take this share of the mean request of its route, not counting the time that other work cost it.
const NOTABLE_PERCENT: u64 = 25;
/// A timer may fire this much sooner than it is due.
const OVERLAP_US: u64 = 1000;

/// One request's waits at one line.
struct Series<'a> {
    line: SourceLocation,
    waits: Vec<&'a Sample>,
}

impl Series<'_> {
    fn us(&self) -> u64 {
        self.waits.iter().map(|wait| wait.weight).sum()
    }
}

pub fn find(work: &Work) -> Vec<Finding> {
    let waits = work.profile.other_samples(&Measure::AwaitedTime);
    let by_request = grouped(waits.filter_map(|wait| Some((work.profile.tag(wait, REQUEST_TAG)?, wait))));
    let all = by_request.iter().flat_map(|(_, waits)| series_in(work, waits));
    let by_line =
        grouped(all.map(|series| ((series.line, work.main_route(series.waits.iter().copied())), series)));
    by_line.iter().filter_map(|((line, route), series)| finding(work, *line, (*route)?, series)).collect()
}

/// Returns the lines of the user's own code at which a wait may have begun, innermost first, and whether they were running.
///
/// The function with the loop resumes and begins the next wait, so it is really on the stack, and its callers only await it. If
/// a library begins the wait after an `await` of its own, the line that called it stands for it. The later steps of one call to
/// the runtime, such as the reads of one file, have no line.
fn lines_of(work: &Work, wait: &Sample) -> (Vec<SourceLocation>, bool) {
    let profile = work.profile;
    let running = profile
        .frames_of(wait.stack)
        .take_while(|frame| !profile.functions[frame.function].marks_async_caller());
    let (in_library, own): (Vec<_>, Vec<_>) =
        running.filter_map(|frame| work.line_of(frame)).partition(|line| work.is_library(line.function));
    if own.is_empty() && !in_library.is_empty() {
        return (
            Vec::from_iter(work.users_line(wait.stack).filter(|line| !work.is_library(line.function))),
            false,
        );
    }
    (own, true)
}

fn series_in<'a>(work: &Work, waits: &[&'a Sample]) -> Vec<Series<'a>> {
    let lines = waits.iter().flat_map(|&wait| {
        let (lines, is_running) = lines_of(work, wait);
        lines.into_iter().enumerate().map(move |(height, line)| (line, (height, is_running, wait)))
    });
    let mut candidates = grouped(lines);
    for (_, waits) in &mut candidates {
        waits.dedup_by_key(|(.., wait)| std::ptr::from_ref(*wait));
        // If the line begins some waits itself, the others are further steps of those calls.
        if waits.iter().any(|&(_, is_running, _)| is_running) {
            waits.retain(|&(_, is_running, _)| is_running);
        }
    }
    candidates.sort_by_key(|(_, waits)| Reverse(waits.iter().map(|&(height, ..)| height).min()));
    let mut found = Vec::<Series>::new();
    for (line, waits) in candidates.into_iter().filter(|(_, waits)| waits.len() >= LEAST_IN_A_ROW) {
        let waits = Vec::from_iter(waits.into_iter().map(|(.., wait)| wait));
        let follows = |pair: &[&Sample]| {
            pair[1].time_us + OVERLAP_US.min(pair[0].weight / 2) >= pair[0].time_us + pair[0].weight
        };
        let is_counted = |wait: &&Sample| {
            found.iter().any(|outer| outer.waits.iter().any(|known| std::ptr::eq(*known, *wait)))
        };
        if waits.windows(2).all(follows) && !waits.last().is_some_and(is_counted) {
            found.push(Series { line, waits });
        }
    }
    found
}

fn finding(work: &Work, location: SourceLocation, route: &str, all: &[Series]) -> Option<Finding> {
    let time_us: u64 = all.iter().map(Series::us).sum();
    let (count, mean_us) =
        (all.iter().map(|series| series.waits.len()).sum::<usize>(), time_us / all.len() as u64);
    let totals = work.profile.routes.iter().find(|known| known.name == route);
    let request_us = totals.map_or(0, |route| {
        (route.time.total_us() - route.time.of(Part::NoCpu) - route.time.of(Part::Behind))
            / route.latencies.count().max(1)
    });
    if time_us < NOTABLE_US || mean_us < request_us / 100 * NOTABLE_PERCENT {
        return None;
    }
    let waits = all.iter().flat_map(|series| &series.waits);
    let inner = ranked(waits.filter_map(|wait| Some((work.users_line(wait.stack)?, wait.weight))));
    let related = inner.into_iter().filter(|&(line, _)| line != location).take(super::MAX_RELATED);
    // A function that awaits something before its wait hides whether it has the loop, or a caller has.
    let first = all.first()?.waits.first()?;
    let callers = work
        .profile
        .frames_of(first.stack)
        .skip_while(|frame| !work.profile.functions[frame.function].marks_async_caller());
    let callers = callers
        .filter_map(|frame| work.line_of(frame))
        .filter(|line| *line != location && !work.is_library(line.function));
    let callers = callers.take(super::MAX_RELATED).map(|line| Related {
        text: format!("{} awaits it, and may have the loop", work.name(line.function)),
        location: Some(line),
    });
    let in_a_row = (count + all.len() / 2) / all.len();
    Some(Finding {
        kind: Kind::SequentialAwaits,
        title: format!("{route} awaits {in_a_row} things one after another"),
        location,
        time_us,
        count: Some(count as u64),
        explanation: format!(
            "A request waits at this line about {in_a_row} times, for {:.1} ms each and {:.0} ms in all. No wait begins until the last has ended.",
            time_us as f64 / count as f64 / 1000.0,
            mean_us as f64 / 1000.0,
        ),
        growth: None,
        engine_reason: None,
        related: related
            .map(|(line, _)| Related {
                text: format!("{} begins the wait", work.name(line.function)),
                location: Some(line),
            })
            .chain(callers)
            .collect(),
        fix: "If the calls do not depend on each other, start them together and await `Promise.all`, or ask for everything in one call.",
    })
}
