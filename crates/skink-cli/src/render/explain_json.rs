//! `explain --json`. Programs depend on these names: add to them, but never change one.

use std::io::{self, Write};

use serde_json::{Value, json};
use skink_explain::{Finding, FunctionStory, long_turns, notes};
use skink_profile::analysis::FunctionWeight;
use skink_profile::decisions::{Deopt, Optimization, Shape, SourceLocation};
use skink_profile::{EventLoop, Function, Id, Profile};

use super::json_values::{joined, ms};
use super::source::line_at;
use super::story::numbers;
use crate::measure;

pub fn findings_json(out: &mut impl Write, profile: &Profile, findings: &[Finding]) -> io::Result<()> {
    let specific = json!({
        "event_loops": list(&profile.event_loops, |found| event_loop(profile, found)),
        "deopts": list(&profile.decisions.deopts, |each| deopt(profile, each)),
    });
    write(out, profile, findings.iter(), specific)
}

pub fn stories_json(
    out: &mut impl Write,
    profile: &Profile,
    stories: &[(&FunctionWeight, FunctionStory)],
    findings: &[Finding],
) -> io::Result<()> {
    let specific = findings
        .iter()
        .filter(|finding| stories.iter().any(|(weight, _)| weight.function == finding.location.function));
    write(
        out,
        profile,
        specific,
        json!({ "functions": list(stories, |(weight, each)| story(profile, weight, each)) }),
    )
}

fn write<'a>(
    out: &mut impl Write,
    profile: &Profile,
    findings: impl Iterator<Item = &'a Finding>,
    specific: Value,
) -> io::Result<()> {
    let common = json!({
        "measure": measure::key(&profile.measure),
        "unit": measure::unit_key(profile.measure.unit()),
        "cpu_ms": profile.measure.is_thread_time().then(|| ms(profile.cpu_us())),
        "findings": list(findings, |each| finding(profile, each)),
        "notes": notes(profile),
        "warnings": profile.run.warnings,
    });
    serde_json::to_writer_pretty(&mut *out, &joined(common, specific))?;
    writeln!(out)
}

fn list<T>(items: impl IntoIterator<Item = T>, item: impl FnMut(T) -> Value) -> Value {
    items.into_iter().map(item).collect()
}

fn location(profile: &Profile, location: SourceLocation) -> Value {
    let function = &profile.functions[location.function];
    json!({ "function": function.name, "file": function.file, "line": location.line, "column": location.column })
}

fn definition(profile: &Profile, function: Id<Function>) -> Value {
    location(profile, profile.definition(function))
}

fn finding(profile: &Profile, finding: &Finding) -> Value {
    let fields = json!({
        "kind": finding.kind.name(),
        "title": finding.title,
        "time_ms": ms(finding.time_us),
        "bytes_per_second": finding.growth,
        "count": finding.count,
        "source": line_at(profile, finding.location).map(|line| &line.1),
        "explanation": finding.explanation,
        "engine_reason": finding.engine_reason,
        "related": list(&finding.related, |related| json!({ "text": related.text, "place": related.location.map(|at| location(profile, at)) })),
        "cure": finding.fix,
    });
    joined(location(profile, finding.location), fields)
}

fn event_loop(profile: &Profile, found: &EventLoop) -> Value {
    json!({
        "pid": found.pid,
        "tid": found.tid,
        "duration_ms": ms(found.end_us.saturating_sub(found.start_us)),
        "busy_ms": ms(found.busy_us),
        "turns": found.turns,
        "longest_turns": list(long_turns(profile, found), |turn| json!({
            "start_ms": ms(turn.start_us),
            "duration_ms": ms(turn.duration_us),
            "stack": list(turn.stack, |at| location(profile, at)),
        })),
    })
}

/// Describes a source location, with the calls that it was inlined through and the compilation that it is in.
fn location_in_code(profile: &Profile, locations: &[SourceLocation], compilation: Option<usize>) -> Value {
    let tier = compilation.map(|index| &profile.decisions.compilations[index].tier);
    let inlined_at = list(&locations[1..], |&at| location(profile, at));
    joined(
        location(profile, locations[0]),
        json!({ "inlined_at": inlined_at, "compilation": compilation, "tier": tier }),
    )
}

fn deopt(profile: &Profile, deopt: &Deopt) -> Value {
    let fields = json!({ "kind": deopt.kind, "reason": deopt.reason, "count": deopt.count, "first_ms": ms(deopt.first_us) });
    joined(location_in_code(profile, &deopt.locations, deopt.compilation), fields)
}

fn shape(profile: &Profile, shape: &Shape) -> Value {
    let at = |at: Option<SourceLocation>| at.map(|at| location(profile, at));
    let steps = list(&shape.steps, |step| json!({ "change": step.change, "at": at(step.at) }));
    json!({ "constructor": shape.constructor, "made_at": at(shape.made_at), "steps": steps })
}

fn record(profile: &Profile, record: &Optimization) -> Value {
    let types = list(&record.types, |types| {
        let shapes = list(&types.shapes, |&index| shape(profile, &profile.decisions.shapes[index]));
        json!({ "site": types.site, "property": types.property, "machine_type": types.machine_type, "shapes": shapes, "samples": types.samples })
    });
    let attempts =
        list(&record.attempts, |attempt| json!({ "strategy": attempt.strategy, "outcome": attempt.outcome }));
    joined(
        location_in_code(profile, &record.locations, record.compilation),
        json!({ "types": types, "attempts": attempts }),
    )
}

fn story(profile: &Profile, weight: &FunctionWeight, story: &FunctionStory) -> Value {
    let (decisions, blank) = (&profile.decisions, Default::default());
    let lines = list(numbers(profile, weight.function, story), |number| {
        let line = story.lines.get(&number).unwrap_or(&blank);
        json!({
            "line": number,
            "source": line_at(profile, SourceLocation { function: weight.function, line: Some(number), column: None }).map(|line| &line.1),
            "self_ms": ms(line.self_weight),
            "total_ms": ms(line.total_weight),
            "records": list(&line.records, |&index| record(profile, &decisions.optimizations[index])),
            "deopts": list(&line.deopts, |&index| deopt(profile, &decisions.deopts[index])),
        })
    });
    let shares = |parts: &[(Id<Function>, u64)]| {
        list(parts, |&(function, us)| joined(definition(profile, function), json!({ "ms": ms(us) })))
    };
    let fields = json!({
        "self_ms": ms(weight.self_weight),
        "total_ms": ms(weight.total_weight),
        "tiers": list(&weight.tiers, |&(tier, us)| json!({ "name": profile.tiers[tier].0, "ms": ms(us) })),
        "inlined_into": shares(&story.inlined_into),
        "not_inlined_into": shares(&story.called_from),
        "history": list(&story.history, |event| {
            json!({ "time_ms": ms(event.time_us), "text": event.text, "place": event.location.map(|at| location(profile, at)) })
        }),
        "lines": lines,
    });
    joined(definition(profile, weight.function), fields)
}
