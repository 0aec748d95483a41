//! Makes a measure of each event. Only an event that ticks whenever a CPU runs becomes CPU time.

use anyhow::{Result, ensure};
use indexmap::IndexMap;
use skink_profile::{Id, Measure, Stack, Unit};

use super::lines::Heading;
use crate::draft::{Draft, DraftSample, DraftThread};

/// The events whose periods are nanoseconds.
const CLOCKS: [&str; 2] = ["cpu-clock", "task-clock"];
/// The events that are about proportional to CPU time.
const CYCLES: [&str; 5] = ["cycles", "cpu-cycles", "cpu_cycles", "ref-cycles", "bus-cycles"];
/// A system-wide recording of every tracepoint has about 2,000.
const MAX_EVENTS: usize = 4096;

pub type Sample<'a> = (Heading<'a>, Id<Stack>);

/// The profile shows CPU time if any event gives it, and else the most frequent event.
pub fn add(samples: Vec<Sample>, draft: &mut Draft) -> Result<()> {
    if samples.iter().any(|(heading, _)| heading.time.is_none()) {
        draft.warn("Its samples have no timestamps. For a timeline, add `time` to `perf script -F`.");
    }
    let mut events = IndexMap::<_, Vec<_>>::new();
    for sample in samples {
        events.entry(sample.0.event).or_default().push(sample);
    }
    ensure!(events.len() <= MAX_EVENTS, "it has more than {MAX_EVENTS} kinds of event, which is the limit");
    events.sort_by_key(|event, samples| (!is_any(event, &CLOCKS), std::cmp::Reverse(samples.len())));
    let (mut has_time, is_alone) = (false, events.len() == 1);
    for (event, samples) in events {
        if !has_time && add_as_time(event, &samples, draft) {
            (has_time, draft.measure) = (true, None);
            continue;
        }
        let has_periods = has_periods(&samples) && !event.is_empty();
        let name = match (has_periods, is_alone) {
            (true, _) => event.to_owned(),
            (false, true) => "samples".to_owned(),
            (false, false) => format!("{event} samples").trim_start().to_owned(),
        };
        let measure = Measure::Other { name, unit: Unit::Count };
        for (heading, stack) in &samples {
            let count = heading.period.filter(|_| has_periods).unwrap_or(1.0);
            let sample = DraftSample::new(heading.time.unwrap_or(0.0), count, *stack);
            thread(heading, draft).append_measured(&measure, sample);
        }
        if !has_time {
            draft.measure.get_or_insert(measure);
        }
    }
    Ok(())
}

/// Returns `false`, and adds nothing, if the samples do not tell CPU time.
fn add_as_time(event: &str, samples: &[Sample], draft: &mut Draft) -> bool {
    let is_clock = is_any(event, &CLOCKS);
    let scale = if is_clock && has_periods(samples) {
        1e-3
    } else if (is_clock || is_any(event, &CYCLES) || event.is_empty())
        && samples.iter().all(|(heading, _)| heading.time.is_some())
        && let Some(scale) = estimated_scale(samples)
    {
        draft.warn(
            "Its periods are not times. Shares are exact, and times are estimated from the samples' spacing.",
        );
        scale
    } else {
        return false;
    };
    for (heading, stack) in samples {
        let (thread, weight) = (thread(heading, draft), heading.period.unwrap_or(1.0) * scale);
        match heading.time {
            Some(time) => thread.samples.push(DraftSample::new(time, weight, *stack)),
            None => thread.append(weight, *stack),
        }
    }
    true
}

/// An event may have a unit before its name and modifiers after it, as in `cpu/cycles/P` or `cycles:u`.
fn is_any(event: &str, names: &[&str]) -> bool {
    event.split(['/', ':', ',']).any(|part| names.contains(&part))
}

fn has_periods(samples: &[Sample]) -> bool {
    samples.iter().all(|(heading, _)| heading.period.is_some())
}

/// Returns a sample's thread, which takes the name of the sample's command.
fn thread<'a>(heading: &Heading, draft: &'a mut Draft) -> &'a mut DraftThread {
    let (pid, tid, instance) = heading.thread();
    let thread = draft.thread_instance(pid, tid, instance);
    if thread.name != heading.command {
        (thread.name, thread.process) = (heading.command.to_owned(), heading.command.to_owned());
    }
    thread
}

/// Estimates the microseconds in one unit of a period, as a median over the gaps between a thread's consecutive
/// samples. Returns `None` if there is no such gap.
fn estimated_scale(samples: &[Sample]) -> Option<f64> {
    // Without the CPU's number, the idle tasks of all CPUs look like one thread that is sampled far too often.
    let distinct = samples.iter().filter(|(it, _)| it.tid != Some(0) || it.cpu.is_some());
    let mut in_order = Vec::from_iter(
        distinct.filter_map(|(it, _)| Some((it.thread(), it.time?, it.period.unwrap_or(1.0)))),
    );
    in_order.sort_by(|one, other| one.0.cmp(&other.0).then(one.1.total_cmp(&other.1)));
    let neighbours =
        in_order.array_windows().filter(|[one, next]| one.0 == next.0 && one.1 < next.1 && next.2 > 0.0);
    let mut scales = Vec::from_iter(neighbours.map(|[one, next]| ((next.1 - one.1) / next.2, next.2)));
    scales.sort_by(|one, other| one.0.total_cmp(&other.0));
    // The median is weighted by period, because perf starts each thread with many tiny periods.
    let mut left = scales.iter().map(|(_, period)| period).sum::<f64>() / 2.0;
    let is_past_half = |(_, period): &&(f64, f64)| {
        left -= period;
        left <= 0.0
    };
    scales.iter().find(is_past_half).map(|&(scale, _)| scale)
}
