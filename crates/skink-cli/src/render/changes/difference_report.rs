//! What `diff` says about two profiles, and `compare` about a cause. Text, JSON and HTML all render this value.

use std::fmt;

use skink_compare::{Cause, GrownLines};
use skink_explain::difference::{
    Change, Definition, Difference, FunctionChange, LineChange, in_words, unattributed,
};
use skink_profile::Unit;
use skink_profile::text::{counted, printable};
use skink_view::amount;

use super::words::{capitalized, signed_percent};
use crate::render::layout::{Layout, keep_end};

const MOST_DEOPTS: usize = 5;
const WIDEST_LOCATION: usize = 60;

/// The printable cells for the change, the noise, before, after, the name, remarks and the location.
pub type Row = [String; 7];

pub struct DifferenceReport<'a> {
    pub difference: &'a Difference,
    /// The category that grew most. `diff` names one only if its growth is beyond the noise.
    pub cause: Option<&'a str>,
    pub heading: Vec<Paragraph>,
    /// Each table begins with a row of titles.
    pub categories: Vec<Row>,
    pub functions: Vec<Row>,
    /// How many functions changed beyond those in the table.
    pub hidden_functions: usize,
    /// What the tables do not say, grouped by topic.
    pub remarks: Vec<Vec<Paragraph>>,
    pub warnings: &'a [String],
}

pub struct Paragraph {
    /// It comes before the text, and may be empty. A terminal indents the text's further lines by its width.
    pub label: &'static str,
    /// It may hold a user's text, which the renderer must escape.
    pub text: String,
}

impl Paragraph {
    fn plain(text: impl Into<String>) -> Self {
        Paragraph { label: "", text: text.into() }
    }
}

impl fmt::Display for Paragraph {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}{}", self.label, self.text)
    }
}

impl<'a> DifferenceReport<'a> {
    /// The table holds at most `limit` functions.
    pub fn of_diff(
        difference: &'a Difference,
        warnings: &'a [String],
        limit: usize,
        layout: &Layout,
    ) -> Self {
        let Difference { measure, total_weight: total, runs, .. } = difference;
        let [before, after] = [total.before, total.after].map(|weight| amount(weight as u64, measure.unit()));
        let percent = signed_percent(100.0 * total.growth() / total.before);
        let doubt = if total.is_clear() { "" } else { ", which may be noise" };
        let (subject, figures) = if measure.is_thread_time() {
            ("Sampled time".to_owned(), "Times")
        } else {
            (capitalized(measure.name()), "Amounts")
        };
        let mut heading =
            vec![Paragraph::plain(format!("{subject} went from {before} to {after}: {percent}{doubt}."))];
        if *runs != [1, 1] {
            let (before, after) = (counted(runs[0], "run"), runs[1]);
            heading.push(Paragraph::plain(format!(
                "{figures} are the means of {before} before and {after} after."
            )));
        }
        let cause =
            difference.cause().filter(|(_, change)| change.is_clear()).map(|(category, _)| category.as_str());
        if let Some(category) = cause {
            heading.push(Paragraph {
                label: "What grew most: ",
                text: cause_in_words(difference, category, layout),
            });
        }
        DifferenceReport { cause, heading, warnings, ..Self::body(difference, limit, layout) }
    }

    /// The heading opens with the cause, after `label`.
    pub fn of_cause(label: &'static str, cause: &'a Cause, limit: usize, layout: &Layout) -> Self {
        let Cause { category, is_clear, difference, lines, is_for_memory } = cause;
        let (doubt, [before, after]) = (if *is_clear { "" } else { "perhaps " }, difference.runs);
        let is_time = difference.measure.is_thread_time();
        let text = format!("{doubt}{}", cause_in_words(difference, category, layout));
        let mut heading = vec![Paragraph { label, text }];
        match lines {
            Some(Ok(lines)) if lines.is_empty() => {
                heading.push(Paragraph::plain("No line clearly allocates more, or keeps more."));
            }
            Some(Ok(GrownLines { allocating, promoting })) => {
                let kinds =
                    [(allocating, "allocates more"), (promoting, "has more that outlives collections")];
                let mut texts =
                    kinds.iter().filter_map(|(line, what)| Some(line_in_words(line.as_ref()?, what, layout)));
                // A regression in memory has a line as its cause, and not a category.
                if *is_for_memory || !is_time {
                    heading = Vec::from_iter(texts.next().map(|text| Paragraph { label, text }));
                }
                heading.extend(texts.map(Paragraph::plain));
            }
            Some(Err(error)) => heading.push(Paragraph {
                label: "The line that allocates more is not known: ",
                text: format!("{error:#}."),
            }),
            None => {}
        }
        let figures = if is_time { "Times" } else { "Amounts" };
        heading.push(Paragraph::plain(format!(
            "{figures} are the means of {before} and {after} profiled runs."
        )));
        DifferenceReport { cause: Some(category), heading, ..Self::body(difference, limit, layout) }
    }

    fn body(difference: &'a Difference, limit: usize, layout: &Layout) -> Self {
        let [categories, functions] = tables(difference, limit, layout);
        let changed = difference.functions.iter().filter(|function| function.weight.is_clear()).count();
        let mut remarks = Vec::new();
        if changed == 0 {
            remarks.push(vec![Paragraph::plain("No function changed by more than noise.")]);
        }
        let unexplained = difference.categories.iter().filter(|(_, change)| change.is_clear());
        remarks.extend(unexplained.filter_map(|(category, change)| {
            let (what, growth) =
                (unattributed(category)?, amount(change.growth().abs() as u64, difference.measure.unit()));
            let verb = if change.growth() > 0.0 { "grew" } else { "shrank" };
            Some(vec![Paragraph::plain(format!(
                "{what} {verb} by {growth}. It belongs to no function, and is not a cause."
            ))])
        }));
        if difference.is_in_proportion() {
            let example = if difference.measure.is_thread_time() { "a busier machine or " } else { "" };
            remarks.push(vec![Paragraph::plain(format!(
                "All of it changed in proportion, as with {example}a larger input."
            ))]);
        }
        let events = events(difference, layout);
        if !events.is_empty() {
            remarks.push(events);
        }
        DifferenceReport {
            difference,
            cause: None,
            heading: Vec::new(),
            categories,
            functions,
            hidden_functions: changed.saturating_sub(limit),
            remarks,
            warnings: &[],
        }
    }
}

fn line_in_words(change: &LineChange, what: &str, layout: &Layout) -> String {
    let LineChange { function, line, weight, .. } = change;
    let place = location(&Definition { line: Some(*line), ..function.clone() }, layout);
    let [before, after] = [weight.before, weight.after].map(|bytes| amount(bytes as u64, Unit::Bytes));
    format!("{} ({place}) {what}: from {before} to {after}.", function.name)
}

fn cause_in_words(difference: &Difference, category: &str, layout: &Layout) -> String {
    if let Some(line) = &difference.grown_line {
        return line_in_words(line, &format!("has more {}", difference.measure.name()), layout);
    }
    let culprit = difference.culprit(category).map(|function| {
        let (definition, relation) =
            (function.definition(), if category == "GC" { "set off by" } else { "in" });
        let location = Some(location(definition, layout)).filter(|location| !location.is_empty());
        format!(
            ", {relation} {}{}",
            definition.name,
            location.map_or(String::new(), |location| format!(" ({location})"))
        )
    });
    format!("{}{}.", in_words(category), culprit.unwrap_or_default())
}

/// Returns the table of categories, and that of the functions which changed.
fn tables(difference: &Difference, limit: usize, layout: &Layout) -> [Vec<Row>; 2] {
    let titles = |name: &str, rest: [&str; 2]| {
        ["Change", "Noise", "Before", "After", name, rest[0], rest[1]].map(str::to_owned)
    };
    let row = |change: &Change, rest: [String; 3]| {
        let [growth, noise, before, after] =
            [change.growth().abs(), change.noise, change.before, change.after]
                .map(|weight| amount(weight as u64, difference.measure.unit()));
        let [name, note, location] = rest.map(|text| printable(&text).into_owned());
        [
            format!("{}{growth}", if change.growth() < 0.0 { '-' } else { '+' }),
            format!("±{noise}"),
            before,
            after,
            name,
            note,
            location,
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

    let mut changed =
        Vec::from_iter(difference.functions.iter().filter(|function| function.weight.is_clear()));
    changed.sort_by(|one, other| other.weight.growth().abs().total_cmp(&one.weight.growth().abs()));
    let mut functions = vec![titles("Function", ["Mostly", "Where"])];
    for function in changed.iter().take(limit) {
        let definition = function.definition();
        functions.push(row(
            &function.weight,
            [definition.name.clone(), remarks(function), location(definition, layout)],
        ));
    }
    [rows, functions]
}

/// Describes the garbage collections and the new deopts.
fn events(difference: &Difference, layout: &Layout) -> Vec<Paragraph> {
    let (Change { before, after, .. }, deopts) = (difference.collections, &difference.new_deopts);
    let mut events = Vec::new();
    if before + after > 0.0 {
        events.push(Paragraph::plain(format!("Garbage collections: {before:.0} before, {after:.0} after.")));
    }
    for deopt in deopts.iter().take(MOST_DEOPTS) {
        let (name, location) = (&deopt.function.name, location(&deopt.function, layout));
        let times = counted(deopt.count.after.round() as u64, "time");
        let text = format!("{name} ({location}), {times}: {} ({}).", deopt.meaning, deopt.reason);
        events.push(Paragraph { label: "New deopt: ", text });
    }
    if deopts.len() > MOST_DEOPTS {
        events.push(Paragraph::plain(format!(
            "... and {} more, which --json lists.",
            deopts.len() - MOST_DEOPTS
        )));
    }
    events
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

fn location(definition: &Definition, layout: &Layout) -> String {
    let file =
        layout.relative(definition.file.as_deref().or(definition.library.as_deref()).unwrap_or_default());
    let location = definition
        .line
        .filter(|_| definition.file.is_some())
        .map_or(file.to_owned(), |line| format!("{file}:{line}"));
    keep_end(&location, layout.width.map_or(usize::MAX, |_| WIDEST_LOCATION))
}
