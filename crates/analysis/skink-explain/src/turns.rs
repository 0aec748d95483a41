//! What an event loop's long turns were doing.

use skink_profile::analysis::ranked;
use skink_profile::decisions::SourceLocation;
use skink_profile::requests::ROUTE_TAG;
use skink_profile::{EventLoop, Frame, Function, FunctionKind, Profile, ThreadState};

use crate::engines::is_users;
use crate::work::total;

/// A turn of this length delays other work noticeably.
pub const BLOCKING_US: u64 = 20_000;

pub struct Turn {
    pub pid: u32,
    /// The route that had most of its time, if requests were followed.
    pub route: Option<String>,
    pub start_us: u64,
    /// The elapsed time.
    pub duration_us: u64,
    /// The weight of its samples: CPU time, or with `--wall` also the time in which the thread was blocked.
    pub sampled_us: u64,
    /// The calls that had most of its time, outermost first: the user's functions, or else the runtime's.
    /// Each has the line that was running, or else its first.
    pub stack: Vec<SourceLocation>,
    /// Whether the turn was long only because the thread was blocked or had no CPU, which its samples do not show.
    pub was_waiting: bool,
}

/// Returns the event loop's long turns, the longest first.
pub fn long_turns(profile: &Profile, event_loop: &EventLoop) -> Vec<Turn> {
    let runs_the_loop =
        |thread: &&skink_profile::Thread| (thread.pid, thread.tid) == (event_loop.pid, event_loop.tid);
    let turn = |&[start_us, end_us]: &[u64; 2]| {
        let samples = profile.threads.iter().filter(runs_the_loop).flat_map(|thread| {
            let before = |time_us| thread.samples.partition_point(|sample| sample.time_us < time_us);
            thread.samples.get(before(start_us)..before(end_us.saturating_add(1))).unwrap_or_default()
        });
        let samples = samples.filter(|sample| sample.state != ThreadState::Runnable);
        let routes = ranked(samples.clone().map(|sample| (profile.tag(sample, ROUTE_TAG), sample.weight)));
        let route = routes.first().and_then(|&(route, _)| route).map(str::to_owned);
        let stacks = ranked(samples.map(|sample| (sample.stack, sample.weight)));
        let is_note = |frame: &&Frame| profile.functions[frame.function].marks_async_caller();
        // The code that ran is found without its awaiting callers, which may differ from sample to sample.
        let paths = |are_awaiting: bool, is_wanted: &dyn Fn(&Function) -> bool| {
            let path = |&(stack, us)| {
                let running = profile.frames_of(stack).take_while(|frame| !is_note(frame)).count();
                let frames = profile
                    .frames_of(stack)
                    .enumerate()
                    .filter(|(depth, _)| (*depth >= running) == are_awaiting);
                (
                    frames
                        .map(|(_, frame)| frame)
                        .filter(|frame| is_wanted(&profile.functions[frame.function]))
                        .collect(),
                    us,
                )
            };
            common_path(profile, stacks.iter().map(path).collect())
        };
        let running = paths(false, &is_users);
        let stack = if running.is_empty() {
            paths(false, &|function| function.kind == FunctionKind::Guest)
        } else {
            [paths(true, &is_users), running].concat()
        };
        let duration_us = end_us.saturating_sub(start_us);
        let sampled_us = total(&stacks);
        let was_waiting = sampled_us < duration_us / 4 && sampled_us < BLOCKING_US;
        Turn { pid: event_loop.pid, route, start_us, duration_us, sampled_us, stack, was_waiting }
    };
    event_loop.long_turns.iter().map(turn).collect()
}

/// Follows the calls from the root down, for as long as one callee has half of all the time. `paths` are leaf first.
fn common_path(profile: &Profile, mut paths: Vec<(Vec<&Frame>, u64)>) -> Vec<SourceLocation> {
    let (half_us, mut common) = (total(&paths) / 2, Vec::<SourceLocation>::new());
    loop {
        let callees = ranked(paths.iter().filter_map(|(path, us)| Some((path.last()?.function, *us))));
        let Some(&(function, _)) = callees.first().filter(|&&(_, us)| us > half_us) else { return common };
        paths.retain(|(path, _)| path.last().is_some_and(|frame| frame.function == function));
        let lines = ranked(paths.iter_mut().filter_map(|(path, us)| Some((path.pop()?.line?, *us))));
        let line = lines.first().map(|&(line, _)| line).or(profile.functions[function].line);
        if common.last().is_none_or(|caller| caller.function != function) {
            common.push(SourceLocation { function, line, column: None });
        }
    }
}
