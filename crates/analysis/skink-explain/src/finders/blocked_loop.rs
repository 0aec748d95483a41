//! A handler that blocks a service's event loop, so that all other work waits.

use skink_profile::analysis::ranked;
use skink_profile::text::counted;

use crate::finding::{Finding, Kind, Related};
use crate::turns::{BLOCKING_US, Turn, long_turns};
use crate::work::{Work, grouped};

/// One handler's blocking turns must add up to this.
const NOTABLE_US: u64 = 100_000;

pub fn find(work: &Work) -> Vec<Finding> {
    let services = work.profile.event_loops.iter().filter(|event_loop| event_loop.is_service);
    let turns: Vec<_> = services.flat_map(|event_loop| long_turns(work.profile, event_loop)).collect();
    let blocking = turns.iter().filter(|turn| turn.duration_us >= BLOCKING_US && !turn.was_waiting);
    let is_users = |turn: &&Turn| {
        turn.stack.last().is_some_and(|last| crate::engines::is_users(&work.profile.functions[last.function]))
    };
    let by_function =
        grouped(blocking.filter(is_users).filter_map(|turn| Some((turn.stack.last()?.function, turn))));
    by_function.iter().filter_map(|(_, turns)| finding(work, turns)).collect()
}

fn finding(work: &Work, turns: &[&Turn]) -> Option<Finding> {
    let elapsed_us: u64 =
        Some(turns.iter().map(|turn| turn.duration_us).sum()).filter(|&us| us >= NOTABLE_US)?;
    let longest = turns.iter().max_by_key(|turn| turn.duration_us)?;
    // Some tiers give no running line.
    let has_line = |turn: &Turn| {
        turn.stack.last().is_some_and(|last| last.line != work.profile.definition(last.function).line)
    };
    let example = turns.iter().max_by_key(|turn| (has_line(turn), turn.duration_us))?;
    let (&location, callers) = example.stack.split_last()?;
    let named = callers.iter().map(|caller| work.name(caller.function)).filter(|name| !name.starts_with('('));
    let chain: Vec<_> = named.rev().take(3).collect();
    let through =
        if chain.is_empty() { String::new() } else { format!(", called from {},", chain.join(" < ")) };
    let caller = |&location: &skink_profile::decisions::SourceLocation| Related {
        text: format!("called by {}", work.name(location.function)),
        location: Some(location),
    };
    let routes = ranked(turns.iter().filter_map(|turn| Some((turn.route.as_deref()?, turn.duration_us))));
    let routes = Vec::from_iter(routes.iter().take(3).map(|&(route, _)| route)).join(" and ");
    let in_routes = if routes.is_empty() { routes } else { format!(" in {routes}") };
    let pids = ranked(turns.iter().map(|turn| (turn.pid, turn.duration_us)));
    let process = work
        .profile
        .threads
        .iter()
        .find(|thread| thread.pid == longest.pid)
        .map_or("", |thread| &thread.process);
    let others =
        if pids.len() > 1 { format!(" and of {}", counted(pids.len() - 1, "other")) } else { String::new() };
    Some(Finding {
        kind: Kind::BlockedLoop,
        title: format!("{}{through} blocks the event loop{in_routes}", work.name(location.function)),
        location,
        time_us: turns.iter().map(|turn| turn.sampled_us).sum(),
        count: Some(turns.len() as u64),
        explanation: format!(
            "It held the loop of process {} ({process}){others} for {} ms of elapsed time in {}, the longest of {} ms. Every other request and timer had to wait that long.",
            longest.pid,
            elapsed_us / 1000,
            counted(turns.len(), "turn"),
            longest.duration_us / 1000
        ),
        growth: None,
        engine_reason: None,
        related: callers.iter().rev().take(super::MAX_RELATED).map(caller).collect(),
        fix: "Use the asynchronous form of a blocking call, move the work to a worker, or cut it into pieces that yield.",
    })
}
