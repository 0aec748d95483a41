//! Where the time went between two profiles, as text.

use std::io::{self, Write};

use skink_compare::Cause;
use skink_explain::difference::{Change, Definition, Difference, FunctionChange, in_words};
use skink_profile::text::{counted, printable};

use super::words::{columns, signed_percent};
use crate::render::layout::{Layout, duration, keep_end};
use crate::render::warnings;

const CAUSE_FUNCTIONS: usize = 6;
const MOST_DEOPTS: usize = 5;
const WIDEST_PLACE: usize = 60;

pub fn diff(
    out: &mut impl Write,
    difference: &Difference,
    notes: &[String],
    limit: usize,
    layout: &Layout,
) -> io::Result<()> {
    diff_heading(out, difference, layout)?;
    details(out, difference, limit, layout)?;
    warnings(out, notes)
}

pub fn diff_heading(out: &mut impl Write, difference: &Difference, layout: &Layout) -> io::Result<()> {
    let total = difference.total_weight;
    let [before, after] = [total.before, total.after].map(|us| duration(us as u64));
    let percent = signed_percent(100.0 * total.growth() / total.before);
    writeln!(
        out,
        "Sampled time went from {before} to {after}: {percent}{}.",
        if total.is_clear() { "" } else { ", which may be noise" }
    )?;
    if difference.runs != [1, 1] {
        writeln!(
            out,
            "Times are the means of {} before and {} after.",
            counted(difference.runs[0], "run"),
            difference.runs[1]
        )?;
    }
    if let Some((category, _)) = difference.cause().filter(|(_, change)| change.is_clear()) {
        layout.paragraph(out, "What grew most: ", &cause_in_words(difference, category, layout))?;
    }
    Ok(())
}

pub fn cause(out: &mut impl Write, cause: &anyhow::Result<Cause>, layout: &Layout) -> io::Result<()> {
    writeln!(out)?;
    match cause {
        Ok(cause) => known_cause(out, "Cause: ", cause, layout),
        Err(error) => layout.paragraph(out, "The cause is not known: ", &format!("{error:#}")),
    }
}

pub fn known_cause(out: &mut impl Write, label: &str, cause: &Cause, layout: &Layout) -> io::Result<()> {
    cause_heading(out, label, cause, layout)?;
    details(out, &cause.difference, CAUSE_FUNCTIONS, layout)
}

pub fn cause_heading(out: &mut impl Write, label: &str, cause: &Cause, layout: &Layout) -> io::Result<()> {
    let Cause { category, is_clear, difference } = cause;
    let doubt = if *is_clear { "" } else { "perhaps " };
    layout.paragraph(out, label, &format!("{doubt}{}", cause_in_words(difference, category, layout)))?;
    writeln!(out, "Times are the means of {} and {} profiled runs.", difference.runs[0], difference.runs[1])
}

fn cause_in_words(difference: &Difference, category: &str, layout: &Layout) -> String {
    let culprit = difference.culprit(category).map(|function| {
        let (definition, relation) =
            (function.definition(), if category == "GC" { "set off by" } else { "in" });
        let place = Some(place(definition, layout)).filter(|place| !place.is_empty());
        format!(
            ", {relation} {}{}",
            definition.name,
            place.map_or(String::new(), |place| format!(" ({place})"))
        )
    });
    format!("{}{}.", in_words(category), culprit.unwrap_or_default())
}

fn details(out: &mut impl Write, difference: &Difference, limit: usize, layout: &Layout) -> io::Result<()> {
    let [mut rows, functions] = tables(difference, limit, layout);
    if functions.len() > 1 {
        rows.extend([Default::default()].into_iter().chain(functions));
    }
    writeln!(out)?;
    columns(out, &rows, 4, layout)?;
    remainder(out, difference, limit, layout)
}

/// The categories, and the functions that changed. Each begins with its titles.
pub fn tables(difference: &Difference, limit: usize, layout: &Layout) -> [Vec<[String; 7]>; 2] {
    let titles = |name: &str, rest: [&str; 2]| {
        ["Change", "Noise", "Before", "After", name, rest[0], rest[1]].map(str::to_owned)
    };
    let row = |change: &Change, rest: [String; 3]| {
        let [growth, noise, before, after] =
            [change.growth().abs(), change.noise, change.before, change.after].map(|us| duration(us as u64));
        let [name, note, place] = rest.map(|text| printable(&text).into_owned());
        [
            format!("{}{growth}", if change.growth() < 0.0 { '-' } else { '+' }),
            format!("±{noise}"),
            before,
            after,
            name,
            note,
            place,
        ]
    };
    let largest = difference.total_weight.before.max(difference.total_weight.after);
    let categories =
        difference.categories.iter().filter(|(_, change)| change.before.max(change.after) >= 0.01 * largest);
    let mut rows = vec![titles("Category", ["", ""])];
    rows.extend(categories.map(|(name, change)| {
        row(
            change,
            [name.clone(), if change.is_clear() { "" } else { "within noise" }.to_owned(), String::new()],
        )
    }));

    let mut changed = Vec::from_iter(difference.functions.iter().filter(|function| function.us.is_clear()));
    changed.sort_by(|one, other| other.us.growth().abs().total_cmp(&one.us.growth().abs()));
    let mut functions = vec![titles("Function", ["Mostly", "Where"])];
    for function in changed.iter().take(limit) {
        let definition = function.definition();
        functions
            .push(row(&function.us, [definition.name.clone(), remarks(function), place(definition, layout)]));
    }
    [rows, functions]
}

/// What the tables do not say.
pub fn remainder(
    out: &mut impl Write,
    difference: &Difference,
    limit: usize,
    layout: &Layout,
) -> io::Result<()> {
    let changed = difference.functions.iter().filter(|function| function.us.is_clear()).count();
    match changed.checked_sub(limit) {
        _ if changed == 0 => writeln!(out, "\nNo function changed by more than noise.")?,
        Some(more @ 1..) => writeln!(out, "  ... and {more} more")?,
        _ => {}
    }
    if difference.is_in_proportion() {
        writeln!(out, "\nAll of it changed in proportion, as with a busier machine or a larger input.")?;
    }
    events(out, difference, layout)
}

fn events(out: &mut impl Write, difference: &Difference, layout: &Layout) -> io::Result<()> {
    let (collections, deopts) = (difference.collections, &difference.new_deopts);
    let has_collections = collections.before + collections.after > 0.0;
    if has_collections || !deopts.is_empty() {
        writeln!(out)?;
    }
    if has_collections {
        writeln!(
            out,
            "Garbage collections: {:.0} before, {:.0} after.",
            collections.before, collections.after
        )?;
    }
    for deopt in deopts.iter().take(MOST_DEOPTS) {
        let (name, place, times) = (
            &deopt.function.name,
            place(&deopt.function, layout),
            counted(deopt.count.after.round() as u64, "time"),
        );
        layout.paragraph(
            out,
            "New deopt: ",
            &format!("{name} ({place}), {times}: {} ({}).", deopt.meaning, deopt.reason),
        )?;
    }
    if deopts.len() > MOST_DEOPTS {
        writeln!(out, "... and {} more, which --json lists.", deopts.len() - MOST_DEOPTS)?;
    }
    Ok(())
}

fn remarks(function: &FunctionChange) -> String {
    let mut remarks = Vec::from_iter(function.category.clone());
    if let [Some(before), Some(after)] = &function.tiers
        && before != after
    {
        remarks.push(format!("{before} to {after}"));
    }
    if let [Some(before), Some(after)] = function.calls
        && before != after
    {
        remarks.push(format!("{before} to {after} calls"));
    }
    remarks.join(", ")
}

fn place(definition: &Definition, layout: &Layout) -> String {
    let file =
        layout.relative(definition.file.as_deref().or(definition.library.as_deref()).unwrap_or_default());
    let place = definition
        .line
        .filter(|_| definition.file.is_some())
        .map_or(file.to_owned(), |line| format!("{file}:{line}"));
    keep_end(&place, layout.width.map_or(usize::MAX, |_| WIDEST_PLACE))
}
