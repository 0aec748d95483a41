//! The page of `skink view`. Beside the profile's tables, it gets what only `explain` knows.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;

use serde_json::{Value, json};
use skink_explain::{Finding, decided_lines, findings, history, notes};
use skink_profile::analysis::{add_wait_leaves, function_weights};
use skink_profile::requests::{Breakdown, Part, Request};
use skink_profile::text::printable;
use skink_profile::trace::{Trace, ranking};
use skink_profile::{Function, Id, Measure, Profile};
use skink_view::{CallTables, Script, Tables};

use super::html::Html;
use crate::render::findings::{related, stake};
use crate::render::heading::{Heading, title};
use crate::render::json_values::joined;
use crate::render::layout::{Layout, duration};
use crate::render::story::remarks;

/// How many functions get a history: first those with findings, and then the hottest.
const HISTORIES: usize = 200;
const LONGEST_HISTORY: usize = 40;

pub fn viewer(out: &mut dyn Write, profile: &Profile, file: &Path) -> io::Result<()> {
    let (layout, title, mut html) = (Layout::for_page(), title(profile, file), Html::default());
    let Heading { subject, totals, method } = Heading::of(profile);
    let about = Vec::from_iter([subject, totals.clone()].into_iter().chain(method));
    html.markup(r#"<header><span class="brand">Skink</span>"#);
    html.element(&format!(r#"h1 title="{}""#, skink_view::escaped(&about.join(". "))), &title);
    html.element(r#"p class="faint""#, &totals);
    html.markup("</header>");
    if !profile.run.warnings.is_empty() {
        html.markup(r#"<div class="warnings">"#);
        profile.run.warnings.iter().for_each(|warning| html.element("p", warning));
        html.markup("</div>");
    }
    html.markup(r#"<div id="app" style="display:contents"></div>"#);

    let mut shown = Cow::Borrowed(profile);
    if profile.samples().any(|sample| !sample.is_running()) {
        add_wait_leaves(shown.to_mut());
    }
    let call_tables = profile.trace.as_ref().map(|trace| CallTables::of(trace, shown.to_mut()));
    let findings = findings(profile);
    let extras = json!({
        "findings": Value::from_iter(findings.iter().map(|each| finding(profile, each, &layout))),
        "notes": notes(profile),
        "remarks": all_remarks(profile, &layout),
        "histories": histories(profile, &findings),
        "functionCalls": profile.trace.as_ref().map(|trace| function_calls(profile, trace)),
        "callTables": call_tables,
        "requests": profile.run.requests.then(|| requests(profile)),
        // With --wall, most of the time belongs to helper threads that sleep.
        "mainThread": profile.busiest_thread().filter(|_| profile.measure == Measure::ElapsedTime && profile.trace.is_none()),
    });
    let tables = Tables::of(&shown, &|function| layout.definition(profile, function));
    html.write(out, "viewer", &title, Some(&Script { entry: "viewer", tables, extras }))
}

fn finding(profile: &Profile, finding: &Finding, layout: &Layout) -> Value {
    let others = finding.related.iter().map(|each| related(profile, each, finding.location.function, layout));
    let reason = finding.engine_reason.iter().map(|reason| format!("The engine says: {reason}"));
    json!({
        "func": finding.location.function,
        "line": finding.location.line,
        "title": printable(&finding.title),
        "place": layout.location(profile, finding.location),
        "stake": stake(profile, finding),
        "explanation": printable(&finding.explanation),
        "related": Value::from_iter(reason.chain(others).map(|text| printable(&text).into_owned())),
        "fix": finding.fix,
    })
}

/// Returns the JIT's decisions in words, by function and line.
fn all_remarks(profile: &Profile, layout: &Layout) -> BTreeMap<usize, BTreeMap<u32, Vec<String>>> {
    let mut all = BTreeMap::<_, BTreeMap<_, _>>::new();
    for ((function, line), story) in decided_lines(profile) {
        let texts = Vec::from_iter(
            remarks(profile, function, &story, layout).iter().map(|text| printable(text).into_owned()),
        );
        if !texts.is_empty() {
            all.entry(function.index()).or_default().insert(line, texts);
        }
    }
    all
}

fn histories(profile: &Profile, findings: &[Finding]) -> BTreeMap<usize, Value> {
    let is_compiled =
        |&function: &Id<Function>| profile.decisions.compilations.iter().any(|it| it.function == function);
    let times =
        if profile.decisions.compilations.is_empty() { Vec::new() } else { function_weights(profile) };
    let functions = findings
        .iter()
        .map(|finding| finding.location.function)
        .chain(times.iter().map(|time| time.function));
    let events = |function: Id<Function>| {
        let events = history(profile, function);
        let shown = events
            .iter()
            .take(LONGEST_HISTORY)
            .map(|event| json!([duration(event.time_us), printable(&event.text)]));
        let more = events.len().checked_sub(LONGEST_HISTORY).filter(|&more| more > 0);
        (function.index(), shown.chain(more.map(|more| json!(["", format!("and {more} more")]))).collect())
    };
    functions.filter(is_compiled).take(HISTORIES).map(events).collect()
}

fn requests(profile: &Profile) -> Value {
    let breakdown = |time: &Breakdown| {
        let causes = time.ranked_causes().into_iter().map(|(route, us)| json!([printable(route), us]));
        json!({ "parts": Part::ALL.map(|part| time.of(part)), "behind": Value::from_iter(causes) })
    };
    let request = |request: &Request| {
        let Request { id, start_us, duration_us, status, time } = request;
        joined(
            json!({ "id": printable(id), "start": start_us, "duration": duration_us, "status": status }),
            breakdown(time),
        )
    };
    let routes = profile.routes_with_cpu().into_iter().map(|(route, cpu_us)| {
        let own = json!({
            "name": printable(&route.name), "count": route.latencies.count(), "cpu": cpu_us,
            "p50": route.latencies.quantile_us(0.5), "p99": route.latencies.quantile_us(0.99),
            "slowest": Value::from_iter(route.slowest.iter().map(request)),
        });
        joined(own, breakdown(&route.time))
    });
    json!({ "partNames": Part::ALL.map(Part::name), "routes": Value::from_iter(routes) })
}

fn function_calls(profile: &Profile, trace: &Trace) -> Value {
    let us = |ns: u64| ns as f64 / 1000.0;
    let functions = ranking(profile).into_iter().map(|(function, row)| {
        json!({
            "func": function, "calls": row.sums.calls, "self": us(row.sums.self_ns), "total": us(row.sums.total_ns),
            "mean": row.mean_ns().map(|ns| ns / 1000.0), "worst": trace.is_timed.then(|| us(row.sums.worst_ns)),
            "elapsed": row.sums.elapsed.map(|elapsed| elapsed.mean_ns() / 1000.0),
            "longest": row.sums.elapsed.map(|elapsed| us(elapsed.worst_ns)),
            "callers": row.callers,
        })
    });
    functions.collect()
}
