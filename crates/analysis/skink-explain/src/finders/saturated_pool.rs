//! A service's jobs that wait for a thread of libuv's pool, and the line whose jobs keep it full.

use skink_profile::analysis::ranked;
use skink_profile::notes::POOL_IS_FULL;
use skink_profile::text::counted;
use skink_profile::{Measure, Sample, Thread};

use crate::finding::{Finding, Kind, Related};
use crate::work::Work;

const NOTABLE_US: u64 = 100_000;
/// A job that waits for less than this on average is not worth a change.
const NOTABLE_MEAN_US: u64 = 2000;

pub fn find(work: &Work) -> Vec<Finding> {
    Vec::from_iter(finding(work))
}

/// A script that queues all its work at once keeps the pool full on purpose, so only services count.
fn finding(work: &Work) -> Option<Finding> {
    let profile = work.profile;
    let is_service =
        |thread: &&Thread| profile.event_loops.iter().any(|it| it.is_service && it.pid == thread.pid);
    let threads = || profile.threads.iter().filter(is_service);
    let of_measure =
        |measure| Vec::from_iter(threads().filter_map(|thread| thread.other_samples.get(&measure)).flatten());
    let mut queued = of_measure(Measure::QueuedTime);
    queued.retain(|sample| work.name(profile.leaf(sample.stack).function) == POOL_IS_FULL);
    let time_us: u64 = queued.iter().map(|sample| sample.weight).sum();
    if time_us < NOTABLE_US.max(NOTABLE_MEAN_US * queued.len() as u64) {
        return None;
    }
    let jobs = of_measure(Measure::PoolTime);
    let by_line = |samples: &[&Sample]| {
        let stacks = ranked(samples.iter().map(|sample| (sample.stack, sample.weight)));
        ranked(stacks.into_iter().filter_map(|(stack, us)| Some((work.users_line(stack)?, us))))
    };
    let (running, waiting) = (by_line(&jobs), by_line(&queued));
    let all_us: u64 = jobs.iter().map(|sample| sample.weight).sum();
    let &(location, running_us) = running.first().filter(|&&(_, us)| us >= NOTABLE_US.max(all_us / 4))?;
    let own = jobs.iter().copied().filter(|sample| work.users_line(sample.stack) == Some(location));
    let subject = work.main_route(own).unwrap_or(work.name(location.function));
    let related = waiting.into_iter().take(super::MAX_RELATED).map(|(line, us)| Related {
        text: format!("{} waited {} ms for its jobs", work.name(line.function), us / 1000),
        location: Some(line),
    });
    Some(Finding {
        kind: Kind::SaturatedPool,
        title: format!("{subject} keeps the thread pool full"),
        location,
        time_us,
        count: Some(queued.len() as u64),
        explanation: format!(
            "{} found every thread of the pool busy, and waited {} ms on average. This line's jobs took {:.0}% of the pool's time. \
             Files, DNS, compression and hashing all share the pool.",
            counted(queued.len(), "job"),
            time_us / queued.len() as u64 / 1000,
            100.0 * running_us as f64 / all_us as f64,
        ),
        growth: None,
        engine_reason: None,
        related: related.collect(),
        fix: "Run fewer of these jobs at a time than the pool has threads, or start Node.js with a higher UV_THREADPOOL_SIZE.",
    })
}
