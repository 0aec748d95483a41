//! A search's steps and its result. Programs depend on the names in its JSON: add to them, but never change one.

use std::io::{self, Write};

use serde_json::{Value, json};
use skink_compare::bisect::{Commit, Event, Found, Judgement, Step};
use skink_profile::text::{counted, printable};
use skink_stats::compare::Verdict;

use super::comparison::verdict;
use super::comparison_json::outcome_json;
use super::difference;
use super::words::{signed_percent, write_json};
use crate::render::json_values::joined;
use crate::render::layout::Layout;

pub fn bisection_event(event: &Event) -> String {
    match event {
        Event::Resumed(steps) => format!(
            "resuming a search that has tested {}. --restart starts over",
            counted(steps.len(), "commit")
        ),
        Event::EndsDiffer(outcome) => {
            let (percent, rounds) = (outcome.comparison.interval().estimate, outcome.sides[0].values.len());
            format!("from the good commit to the bad one: {} in {rounds} rounds", signed_percent(percent))
        }
        Event::Judged(Step { commit, judgement: Judgement::Skipped { reason } }) => {
            format!("{} is skipped: {reason}", commit.short_hash())
        }
        Event::Judged(Step {
            commit,
            judgement: Judgement::Measured { is_bad, is_clear, percent, rounds },
        }) => {
            let (verb, word) = (if *is_clear { "is" } else { "seems" }, if *is_bad { "bad" } else { "good" });
            format!(
                "{} {verb} {word}: {} in {rounds} rounds ({})",
                commit.short_hash(),
                signed_percent(*percent),
                commit.subject
            )
        }
        Event::Doubted(commit) => {
            format!("{} is no worse than its parent, so both are tested again", commit.short_hash())
        }
    }
}

pub fn bisection(out: &mut impl Write, found: &Found, metric: &str, layout: &Layout) -> io::Result<()> {
    let heading = match (is_confirmed(found), found.untested.is_empty()) {
        (true, true) => "The first bad commit:",
        (true, false) => "The first bad commit is one of these, of which only the first could be tested:",
        (false, _) => {
            "No one commit is clearly to blame. The benchmark may have got worse by small steps, and was half way at:"
        }
    };
    layout.paragraph(out, "", heading)?;
    for Commit { hash, subject, author } in [&found.culprit].into_iter().chain(&found.untested) {
        writeln!(out, "  {hash}  {} ({})", printable(subject), printable(author))?;
    }
    let whole = signed_percent(found.whole_percent);
    writeln!(
        out,
        "\nThe whole range makes {}{whole}. From {} (base) to {} (new):\n",
        if found.whole_percent.is_finite() { "" } else { "a change " },
        found.last_good.short_hash(),
        found.culprit.short_hash()
    )?;
    verdict(out, &found.outcome, Some(metric), layout)?;
    found.cause.iter().try_for_each(|cause| difference::cause(out, cause, layout))
}

pub fn bisection_json(out: &mut impl Write, found: &Found, metric: &str) -> io::Result<()> {
    let commit = |commit: &Commit| json!({ "commit": commit.hash, "subject": commit.subject, "author": commit.author });
    let step = |step: &Step| {
        let judgement = match &step.judgement {
            Judgement::Skipped { reason } => json!({ "result": "skipped", "reason": reason }),
            Judgement::Measured { is_bad, is_clear, percent, rounds } => {
                json!({ "result": if *is_bad { "bad" } else { "good" }, "clear": is_clear, "percent": percent, "rounds": rounds })
            }
        };
        joined(commit(&step.commit), judgement)
    };
    let search = json!({
        "culprit": commit(&found.culprit),
        "confirmed": is_confirmed(found),
        "untested": Value::from_iter(found.untested.iter().map(commit)),
        "whole_percent": found.whole_percent,
        "steps": Value::from_iter(found.steps.iter().map(step)),
    });
    let names = [&*found.last_good.hash, &found.culprit.hash];
    write_json(out, &joined(search, outcome_json(&found.outcome, names, Some(metric), found.cause.as_ref())))
}

fn is_confirmed(found: &Found) -> bool {
    found.outcome.comparison.verdict == Verdict::Regression
}
