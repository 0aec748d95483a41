//! A route whose code keeps the requests of other routes waiting for the event loop.

use skink_profile::Category;
use skink_profile::analysis::ranked;
use skink_profile::decisions::SourceLocation;
use skink_profile::requests::{Part, ROUTE_TAG, Route};

use crate::finding::{Finding, Kind, Related};
use crate::work::{Work, total};

const NOTABLE_US: u64 = 100_000;
/// Some route must spend this share of its time behind this one, not counting time without a CPU.
const NOTABLE_PERCENT: f64 = 20.0;
/// Every route of a busy service delays the others a little. One counts only if each of its requests takes this much CPU time.
const LEAST_CPU_US: u64 = 2000;

pub fn find(work: &Work) -> Vec<Finding> {
    work.profile.routes.iter().filter_map(|route| finding(work, route)).collect()
}

fn finding(work: &Work, route: &Route) -> Option<Finding> {
    let profile = work.profile;
    let others = profile.routes.iter().filter(|other| other.name != route.name);
    let mut delayed =
        Vec::from_iter(others.filter_map(|other| Some((other, *other.time.behind_us.get(&route.name)?))));
    delayed.sort_by_key(|&(_, us)| std::cmp::Reverse(us));
    let percent = |&(other, us): &(&Route, u64)| {
        100.0 * us as f64 / (other.time.total_us() - other.time.of(Part::NoCpu)).max(1) as f64
    };
    let is_notable = |delay: &(&Route, u64)| percent(delay) >= NOTABLE_PERCENT;
    if total(&delayed) < NOTABLE_US || !delayed.iter().any(is_notable) {
        return None;
    }
    let samples =
        profile.samples().filter(|it| it.is_running() && profile.tag(it, ROUTE_TAG) == Some(&route.name));
    let mut stacks = ranked(samples.map(|sample| (sample.stack, sample.weight)));
    stacks.retain(|&(stack, _)| {
        !profile.frames_of(stack).any(|frame| profile.functions[frame.function].marks_pool_job())
    });
    let each_us = Some(total(&stacks) / route.latencies.count().max(1)).filter(|&us| us >= LEAST_CPU_US)?;
    stacks.retain(|&(stack, _)| profile.leaf(stack).category != Category::Profiler);
    let lines = Vec::from_iter(stacks.iter().filter_map(|&(stack, us)| Some((work.users_line(stack)?, us))));
    // A callback on its caller's line shares that line's time.
    let place = |line: &SourceLocation| (profile.functions[line.function].file.as_deref(), line.line);
    let &(hottest, hottest_us) = ranked(lines.iter().map(|(line, us)| (place(line), *us))).first()?;
    let &(location, _) = ranked(lines.iter().copied().filter(|(line, _)| place(line) == hottest)).first()?;
    let related = delayed.iter().take(super::MAX_RELATED).map(|delay| Related {
        text: format!("{} spent {:.0}% of its time behind it", delay.0.name, percent(delay)),
        location: None,
    });
    let subject = if route.latencies.count() == 0 { "It has held" } else { "Each of its requests holds" };
    Some(Finding {
        kind: Kind::DelayingRoute,
        title: format!("{} delays the other routes", route.name),
        location,
        time_us: total(&delayed),
        count: Some(route.latencies.count()),
        explanation: format!(
            "{subject} the event loop for {:.1} ms, {:.0}% of that at this line. Other requests were ready meanwhile, and waited {} ms in all.",
            each_us as f64 / 1000.0,
            100.0 * hottest_us as f64 / total(&stacks).max(1) as f64,
            total(&delayed) / 1000
        ),
        growth: None,
        engine_reason: None,
        related: related.collect(),
        fix: "Do less work for each request, move the work to a worker, or cut it into pieces that yield.",
    })
}
