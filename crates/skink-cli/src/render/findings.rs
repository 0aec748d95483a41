//! Findings, in the manner of a compiler's diagnostics.

use std::io::{self, Write};

use skink_explain::{Finding, Kind, Related, long_turns};
use skink_profile::decisions::SourceLocation;
use skink_profile::text::counted;
use skink_profile::{EventLoop, Function, Id, Measure, Profile, Unit};
use skink_view::amount;

use super::heading::heading;
use super::layout::{Layout, duration, percent, short_name, warnings};
use super::requests::route_table;
use super::source::Excerpt;

/// An event loop with fewer turns belongs to a script that only waits a few times, and is not shown.
const LEAST_TURNS: u64 = 10;
const SHOWN_ROUTES: usize = 10;
const SHOWN_LOOPS: usize = 3;
const SHOWN_TURNS: usize = 5;
const SHOWN_CALLS: usize = 6;

pub fn findings(
    out: &mut impl Write,
    profile: &Profile,
    findings: &[Finding],
    limit: usize,
    layout: &Layout,
) -> io::Result<()> {
    heading(out, profile, layout)?;
    if !profile.measure.is_thread_time() {
        return notes(out, profile, layout);
    }
    for (number, each) in (1..).zip(findings).take(limit) {
        write!(out, "{number}. ")?;
        finding(out, profile, each, layout)?;
    }
    match findings.len().checked_sub(limit) {
        _ if findings.is_empty() => writeln!(
            out,
            "No findings: none of the faults that Skink knows took a notable share of the time.\n"
        )?,
        Some(more @ 1..) => writeln!(out, "... and {more} more (--limit 0 shows all)\n")?,
        _ => {}
    }
    if profile.run.requests {
        route_table(out, profile, SHOWN_ROUTES, layout)?;
        writeln!(out)?;
    }
    let mut loops: Vec<_> =
        profile.event_loops.iter().filter(|found| found.is_service || found.turns >= LEAST_TURNS).collect();
    loops.sort_by_key(|found| std::cmp::Reverse(found.busy_us));
    loops.into_iter().take(SHOWN_LOOPS).try_for_each(|found| event_loop(out, profile, found, layout))?;
    notes(out, profile, layout)
}

pub fn notes(out: &mut impl Write, profile: &Profile, layout: &Layout) -> io::Result<()> {
    skink_explain::notes(profile).into_iter().try_for_each(|note| layout.paragraph(out, "note: ", note))?;
    profile.run.lack_of_cpu().iter().try_for_each(|cause| layout.paragraph(out, "note: ", cause))?;
    warnings(out, &profile.run.warnings)
}

/// Formats a finding's time and says which time it is. CPU time comes with its share of the whole.
pub fn stake(profile: &Profile, finding: &Finding) -> String {
    let time = duration(finding.time_us);
    if let Some(rate) = finding.growth {
        format!("{} a second", amount(rate, Unit::Bytes))
    } else if matches!(finding.kind, Kind::SequentialAwaits | Kind::SaturatedPool | Kind::DelayingRoute) {
        format!("{time} of waiting")
    } else if finding.kind == Kind::BlockedLoop && profile.measure == Measure::ElapsedTime {
        format!("{time} elapsed")
    } else {
        format!("{time} of CPU time, {:.0}%", percent(finding.time_us, profile.cpu_us()).min(100.0))
    }
}

pub fn finding(
    out: &mut impl Write,
    profile: &Profile,
    finding: &Finding,
    layout: &Layout,
) -> io::Result<()> {
    writeln!(out, "{} [{}; {}]", short_name(&finding.title), finding.kind.name(), stake(profile, finding))?;
    let number = finding.location.line.map(|line| line.to_string()).unwrap_or_default();
    let gutter = " ".repeat(number.len().max(2) + 1);
    writeln!(out, "{gutter}--> {}", layout.location(profile, finding.location))?;
    if let Some(excerpt) = Excerpt::at(profile, finding.location, layout.text_width() - gutter.len() - 3) {
        writeln!(
            out,
            "{number:>width$} | {}\n{gutter} | {}",
            excerpt.text,
            excerpt.caret,
            width = gutter.len()
        )?;
    }
    let mut remark = |label: &str, text: &str| layout.paragraph(out, &format!("{gutter} = {label}"), text);
    remark("", &finding.explanation)?;
    finding.engine_reason.iter().try_for_each(|reason| remark("engine: ", reason))?;
    finding
        .related
        .iter()
        .try_for_each(|each| remark("", &related(profile, each, finding.location.function, layout)))?;
    remark("fix: ", finding.fix)?;
    writeln!(out)
}

pub fn related(profile: &Profile, related: &Related, subject: Id<Function>, layout: &Layout) -> String {
    let location =
        related.location.map(|location| format!(" at {}", layout.location_near(profile, location, subject)));
    format!("{}{}", related.text, location.unwrap_or_default())
}

fn event_loop(out: &mut impl Write, profile: &Profile, found: &EventLoop, layout: &Layout) -> io::Result<()> {
    let span_us = found.end_us.saturating_sub(found.start_us);
    let (share, span, turns) =
        (percent(found.busy_us, span_us).min(100.0), duration(span_us), counted(found.turns, "turn"));
    writeln!(out, "The event loop of thread {} was busy for {share:.0}% of {span}, in {turns}.", found.tid)?;
    let shown =
        EventLoop { long_turns: found.long_turns.iter().copied().take(SHOWN_TURNS).collect(), ..*found };
    for turn in long_turns(profile, &shown) {
        let call = |&location: &SourceLocation| {
            format!("{} ({})", profile.functions[location.function].name, layout.location(profile, location))
        };
        let calls: Vec<_> =
            turn.stack.iter().skip(turn.stack.len().saturating_sub(SHOWN_CALLS)).map(call).collect();
        let text = match (turn.was_waiting, calls.is_empty()) {
            (true, _) => "mostly not running; record with --wall to see where".to_owned(),
            (false, true) => "in no one function".to_owned(),
            (false, false) => calls.join(" > "),
        };
        layout.paragraph(
            out,
            &format!("{:>9} at {:>7}: ", duration(turn.duration_us), duration(turn.start_us)),
            &text,
        )?;
    }
    writeln!(out)
}
