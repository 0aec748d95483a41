//! One function: its history, and its source with times and optimization records.

use std::collections::BTreeSet;
use std::io::{self, Write};

use skink_explain::{Finding, FunctionStory, LineStory, describe_shapes};
use skink_profile::analysis::{FunctionWeight, ranked};
use skink_profile::decisions::{Optimization, SourceLocation};
use skink_profile::text::counted;
use skink_profile::{Function, Id, Profile};

use super::findings::{finding, related};
use super::layout::{Layout, duration, percent, short_name};
use super::source::{line_at, shown};

/// A long history shows only its first and last events.
const FIRST_EVENTS: usize = 14;
const LAST_EVENTS: usize = 6;
const SHOWN_CALLERS: usize = 5;
const SHOWN_SHAPES: usize = 5;

pub fn story(
    out: &mut impl Write,
    profile: &Profile,
    time: &FunctionWeight,
    story: &FunctionStory,
    findings: &[Finding],
    layout: &Layout,
) -> io::Result<()> {
    let function = &profile.functions[time.function];
    writeln!(out, "{}  {}", short_name(&function.name), layout.definition(profile, function))?;
    let self_us = story.unplaced_us + story.lines.values().map(|line| line.self_weight).sum::<u64>();
    let share = percent(time.total_weight, profile.total_weight());
    writeln!(
        out,
        "Self {}, builtins included; total {} ({share:.1}%), with its callees",
        duration(self_us),
        duration(time.total_weight)
    )?;
    let mut list = |title: &str, parts: Vec<(&str, u64)>| {
        let parts: Vec<_> = parts
            .into_iter()
            .take(SHOWN_CALLERS)
            .map(|(name, us)| format!("{name} {}", duration(us)))
            .collect();
        if parts.is_empty() { Ok(()) } else { layout.paragraph(out, title, &parts.join(", ")) }
    };
    let named = |parts: &[(Id<Function>, u64)]| {
        parts.iter().map(|&(id, us)| (&*profile.functions[id].name, us)).collect()
    };
    list("Tiers: ", time.tiers.iter().map(|&(tier, us)| (&*profile.tiers[tier].0, us)).collect())?;
    list("Inlined into: ", named(&story.inlined_into))?;
    list("Not inlined into: ", named(&story.called_from))?;

    history(out, profile, time.function, story, layout)?;
    source(out, profile, time.function, story, layout)?;
    writeln!(out)?;
    findings
        .iter()
        .filter(|each| each.location.function == time.function)
        .try_for_each(|each| finding(out, profile, each, layout))
}

fn history(
    out: &mut impl Write,
    profile: &Profile,
    function: Id<Function>,
    story: &FunctionStory,
    layout: &Layout,
) -> io::Result<()> {
    let left_out = FIRST_EVENTS..story.history.len().saturating_sub(LAST_EVENTS);
    for (index, event) in story.history.iter().enumerate() {
        match index {
            0 => writeln!(out, "\nHistory")?,
            _ if index == left_out.start && !left_out.is_empty() => {
                writeln!(out, "{:>9}  {} more", "...", left_out.len())?
            }
            _ => {}
        }
        if !left_out.contains(&index) {
            let location = event
                .location
                .filter(|location| location.line.is_some())
                .map(|location| format!(", at {}", layout.location_near(profile, location, function)));
            layout.paragraph(
                out,
                &format!("{:>9}  ", duration(event.time_us)),
                &(event.text.clone() + &location.unwrap_or_default()),
            )?;
        }
    }
    Ok(())
}

/// Returns the numbers of the lines to show: those with time or records, and the function's saved body.
pub fn numbers(profile: &Profile, function: Id<Function>, story: &FunctionStory) -> BTreeSet<u32> {
    let text = |line| {
        line_at(profile, SourceLocation { function, line: Some(line), column: None }).map(|line| &*line.1)
    };
    let first = profile.functions[function].line;
    let body: Vec<_> = first.into_iter().flat_map(|first| (first..u32::MAX).map_while(text)).collect();
    first
        .into_iter()
        .flat_map(|first| first..u32::MAX)
        .take(skink_profile::function_length(&body))
        .chain(story.lines.keys().copied())
        .collect()
}

fn source(
    out: &mut impl Write,
    profile: &Profile,
    function: Id<Function>,
    story: &FunctionStory,
    layout: &Layout,
) -> io::Result<()> {
    let (numbers, blank) = (numbers(profile, function, story), LineStory::default());
    let Some(width) = numbers.last().map(|last| last.to_string().len().max(4)) else { return Ok(()) };
    writeln!(out, "\n{:>9} {:>8}  {:>width$}", "Self", "Total", "Line")?;
    let (margin, mut last) = (" ".repeat(21 + width), None);
    for number in numbers {
        if last.replace(number).is_some_and(|last| number > last + 1) {
            writeln!(out, "{margin}:")?;
        }
        let line = story.lines.get(&number).unwrap_or(&blank);
        let [self_time, total] =
            [line.self_weight, line.total_weight].map(|us| if us > 0 { duration(us) } else { String::new() });
        let text = line_at(profile, SourceLocation { function, line: Some(number), column: None });
        let text = text
            .map(|line| format!("{}{}", if line.0 > 0 { "…" } else { "" }, shown(&line.1)))
            .unwrap_or_default();
        writeln!(
            out,
            "{}",
            layout.fit(&format!("{self_time:>9} {total:>8}  {number:>width$} | {text}")).trim_end()
        )?;
        remarks(profile, function, line, layout)
            .iter()
            .try_for_each(|remark| layout.paragraph(out, &format!("{margin}= "), remark))?;
    }
    if story.unplaced_us > 0 {
        writeln!(out, "{:>9}  in code for which the engine gives no line", duration(story.unplaced_us))?;
    }
    Ok(())
}

/// Describes what the JIT decided on a line. A monomorphic inline cache is healthy, and gets no remark.
pub fn remarks(profile: &Profile, function: Id<Function>, line: &LineStory, layout: &Layout) -> Vec<String> {
    let decisions = &profile.decisions;
    let records = || line.records.iter().map(|&index| &decisions.optimizations[index]);
    let is_plain = |record: &&Optimization| {
        record.attempts.iter().all(|attempt| attempt.strategy.starts_with("monomorphic"))
    };
    let mut remarks = Vec::new();
    // A record without types was only inferred from samples, so the engine's log takes precedence if there is one.
    let is_best = |record: &&Optimization| !decisions.has_inline_caches || !record.types.is_empty();
    for record in records().filter(|record| record.compilation.is_none() && !is_plain(record)).filter(is_best)
    {
        let types = record.types.first();
        let subject = match (types.and_then(|types| types.property.as_ref()), record.locations[0].column) {
            (Some(property), _) => format!(".{property}: "),
            (None, column) => column.map(|column| format!("column {column}: ")).unwrap_or_default(),
        };
        let attempts: Vec<_> = record
            .attempts
            .iter()
            .map(|attempt| format!("{} ({})", attempt.strategy, attempt.outcome))
            .collect();
        remarks.push(subject + &attempts.join(", then "));
        let shapes: Vec<_> =
            types.iter().flat_map(|types| &types.shapes).map(|&index| &decisions.shapes[index]).collect();
        remarks.extend(
            describe_shapes(&shapes)
                .iter()
                .take(SHOWN_SHAPES)
                .map(|shape| format!("- {}", related(profile, shape, function, layout))),
        );
    }
    let mut declared = Vec::new();
    for remark in records().filter_map(|record| declared_remark(profile, record)) {
        if !declared.contains(&remark) {
            declared.push(remark);
        }
    }
    remarks.extend(declared);
    let inlined =
        records().flat_map(|record| &record.attempts).filter(|attempt| attempt.outcome == "inlined");
    let inlined = ranked(inlined.map(|attempt| (attempt.strategy.trim_start_matches("inline "), 1)));
    remarks.extend(inlined.into_iter().map(|(callee, _)| format!("{callee} is inlined here")));
    let deopts = line.deopts.iter().map(|&index| &decisions.deopts[index]);
    let deopts = ranked(deopts.map(|deopt| ((&deopt.kind, &deopt.reason), deopt.count)));
    remarks.extend(
        deopts
            .into_iter()
            .map(|((kind, reason), count)| format!("{} ({kind}: {reason})", counted(count, "deopt"))),
    );
    remarks
}

/// Describes a record that a JIT reported through the library. Inlined calls and deopts have remarks of their own.
fn declared_remark(profile: &Profile, record: &Optimization) -> Option<String> {
    let decisions = &profile.decisions;
    let tier = &decisions.compilations[record.compilation?].tier;
    decisions.declared_tiers.get(tier)?;
    let types = record.types.iter().map(|types| {
        let names: Vec<_> =
            types.shapes.iter().filter_map(|&index| decisions.shapes[index].constructor.as_deref()).collect();
        let seen = if names.is_empty() { String::new() } else { format!(" was {}", names.join(" or ")) };
        let representation = types.machine_type.as_ref().map(|name| format!(" (as {name})"));
        format!("{}{seen}{}", types.site, representation.unwrap_or_default())
    });
    let speculation = format!("speculate in {tier}");
    let declared = record
        .attempts
        .iter()
        .filter(|attempt| attempt.outcome != "inlined" && attempt.strategy != speculation);
    let parts: Vec<_> =
        types.chain(declared.map(|attempt| format!("{}: {}", attempt.strategy, attempt.outcome))).collect();
    let column = record.locations[0].column.map(|column| format!("column {column}: "));
    (!parts.is_empty()).then(|| column.unwrap_or_default() + &parts.join("; "))
}
