//! `skink alerts`: finds the revisions at which benchmarks changed.

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use skink_series::alerts::{Checked, check, points_until};
use skink_stats::Better;
use skink_stats::changes::LEAST_POINTS;

use crate::destination::Destination;
use crate::output::print;
use crate::reading::Reading;
use crate::render::changes::{self, AlertsReport};
use crate::render::{Layout, pages};
use crate::values::parse_percent;
use crate::{REGRESSION, progress};

/// How many of the reader's notes an error message repeats.
const MAX_REASONS: usize = 3;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  skink alerts history.csv --chart history.svg
  skink alerts history.csv --since \"$(git rev-parse HEAD~1)\" --markdown")]
pub struct Arguments {
    /// The history: a table in CSV or JSON, a data.js, or a folder with a benchmark tool's results for each revision
    series: PathBuf,

    /// Fail only on regressions that did not yet show at this revision, date or index
    #[arg(long, value_name = "REVISION|DATE|INDEX")]
    since: Option<String>,

    /// A smaller change does not count [default: 2, or the benchmark's alertThreshold]
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent)]
    threshold: Option<f64>,

    /// The numbers are scores or rates: all, or those of the benchmarks with this text in their names
    #[arg(long, value_name = "TEXT", num_args = 0..=1, require_equals = true, default_missing_value = "")]
    higher_is_better: Vec<String>,

    /// The numbers are costs, whatever their unit: all, or those of the benchmarks with this text in their names
    #[arg(long, value_name = "TEXT", num_args = 0..=1, require_equals = true, default_missing_value = "")]
    lower_is_better: Vec<String>,

    /// Also search the benchmarks whose alerts the results turn off, as shouldAlert does
    #[arg(long)]
    include_muted: bool,

    /// Only the benchmarks with this text in their names
    #[arg(long, value_name = "TEXT")]
    only: Vec<String>,

    /// Print JSON
    #[arg(long)]
    json: bool,

    /// Print Markdown, for a pull request
    #[arg(long, conflicts_with = "json")]
    markdown: bool,

    /// Also draw the histories and their alerts, as SVG
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,

    /// Also write a page with the alerts and the histories
    #[arg(long, value_name = "OUT")]
    html: Option<PathBuf>,

    #[command(flatten)]
    reading: Reading,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let [chart, html] = [&arguments.chart, &arguments.html]
        .map(|path| Destination::check(path.as_ref(), &[&arguments.series]));
    let (chart, html) = (chart?, html?);
    let (checked, notes) = progress::during("Searching", || checked(arguments))?;
    let report = AlertsReport::of(&checked, &notes);
    chart.iter().try_for_each(|chart| chart.write(|mut out| changes::chart(&mut out, &checked)))?;
    html.iter().try_for_each(|html| html.write(|out| pages::alerts(out, &report)))?;
    print(|out| match (arguments.json, arguments.markdown) {
        (true, _) => changes::alerts_json(out, &report),
        (_, true) => changes::alerts_markdown(out, &report),
        _ => changes::alerts(out, &report, &Layout::for_stream(io::stdout())),
    })?;
    let has_regressed =
        checked.iter().flat_map(|series| &series.alerts).any(|alert| alert.is_regression && alert.is_new);
    Ok(if has_regressed { REGRESSION.into() } else { ExitCode::SUCCESS })
}

fn checked(arguments: &Arguments) -> Result<(Vec<Checked>, Vec<String>)> {
    let options = arguments.reading.options();
    let history = skink_series::read(&arguments.series, &options)?;
    for text in arguments.only.iter().chain(&arguments.higher_is_better).chain(&arguments.lower_is_better) {
        let names = || history.series.iter().map(|series| &*series.name);
        ensure!(
            names().any(|name| name.contains(text)),
            "no benchmark has {text} in its name. They begin with: {}",
            Vec::from_iter(names().take(8)).join(", ")
        );
    }
    let old = match &arguments.since {
        Some(moment) => points_until(&history.series, moment, options.dates).context("cannot use --since")?,
        None => vec![0; history.series.len()],
    };
    let mut checked = Vec::new();
    for (mut series, old) in history.series.into_iter().zip(old) {
        if arguments.only.is_empty() || arguments.only.iter().any(|text| series.name.contains(text)) {
            series.traits.better = chosen_direction(arguments, &series.name)?.or(series.traits.better);
            series.traits.is_muted &= !arguments.include_muted;
            series.check_direction()?;
            checked.push(check(series, arguments.threshold, old));
        }
    }
    // A gate must not pass when it could never have failed.
    if checked.iter().all(|checked| checked.skipped.is_some()) {
        let unmuted = checked.iter().map(|checked| &checked.series).filter(|series| !series.traits.is_muted);
        let Some(longest) = unmuted.max_by_key(|series| series.points.len()) else {
            bail!("the results turn off the alerts of every benchmark. Search them with --include-muted")
        };
        let (name, count) = (&longest.name, longest.points.len());
        let has_muted = checked.iter().any(|checked| checked.series.traits.is_muted);
        let muted = has_muted.then_some("Some benchmarks are muted, and --include-muted searches them.");
        let reasons = Vec::from_iter(history.notes.iter().take(MAX_REASONS).map(String::as_str).chain(muted));
        let reasons = if reasons.is_empty() { String::new() } else { format!(". {}", reasons.join(" ")) };
        bail!(
            "too few points: {name} has {count}, and finding a change takes {LEAST_POINTS} from at least 2 revisions{reasons}"
        );
    }
    Ok((checked, history.notes))
}

/// If both options match a name, the one with the longer text wins.
fn chosen_direction(arguments: &Arguments, name: &str) -> Result<Option<Better>> {
    let [higher, lower] = [&arguments.higher_is_better, &arguments.lower_is_better]
        .map(|texts| texts.iter().filter(|text| name.contains(*text)).map(String::len).max());
    ensure!(
        higher.is_none() || higher != lower,
        "both --higher-is-better and --lower-is-better match {name}"
    );
    Ok(higher.or(lower).map(|_| if higher > lower { Better::Higher } else { Better::Lower }))
}
