//! How often and how fast `skink alerts` is right, beside Apache Otava on the same seeded histories.

use std::fs;
use std::ops::RangeInclusive;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::Result;
use serde_json::Value;
use skink_stats::simulate::{Benchmark, Machine};
use skink_stats::summary::{mean, median, quantile, sorted};
use xtask::{tools, workspace};

use super::statistics::Estimate;
use super::{Bench, printed_json};

const ONE: Benchmark = Benchmark::ONE_MODE;
const TWO: Benchmark = Benchmark::TWO_MODES;
const HISTORIES: u64 = 1000;
/// Otava is too slow to run on as many histories as Skink.
const PEERS_HISTORIES: u64 = 100;

/// Each benchmark of a history in turn, with its number of points.
type Parts<'a> = &'a [(Benchmark, usize)];

struct Alert {
    index: usize,
    /// The indexes at which the change may lie. Otava gives only one.
    range: RangeInclusive<usize>,
}

#[derive(Clone, Copy)]
enum Finder {
    Skink,
    Otava,
}

pub fn run(bench: &Bench) -> Result<()> {
    tools::install_otava()?;
    false_alerts(bench)?;
    detection(bench)?;
    delay(bench)?;
    walks(bench)?;
    bump(bench)?;
    speed(bench)
}

fn false_alerts(bench: &Bench) -> Result<()> {
    println!("\nHistories with a false alert, of 30, 100, 200 and 1,000 points; then Otava's, of 200");
    let sticky =
        [0.8, 0.9, 0.95].map(|stay| (format!("two modes that stay with {stay}"), Benchmark::sticky(stay)));
    for (name, benchmark) in
        [("one mode".to_owned(), ONE), ("two modes".to_owned(), TWO)].into_iter().chain(sticky)
    {
        print!("  {name:<32}");
        let columns = [30, 100, 200, 1000].map(|length| (Finder::Skink, length));
        for (finder, length) in columns.into_iter().chain([(Finder::Otava, 200)]) {
            print!("{:7.1}%", finder.percent(bench, &[(benchmark, length)], |_| true)?);
        }
        println!();
    }
    Ok(())
}

fn detection(bench: &Bench) -> Result<()> {
    println!("\nChanges found in 200 points, at point 80, 100 and 120; then by Otava, at 100");
    for gap in [0.1, 0.3, 1.0] {
        let two = Benchmark { gap, ..TWO };
        let mix = ("slow mode from 50% to 90%", Benchmark { slow_share: 0.9, ..two }, 20);
        for (name, after, within) in [mix, ("both modes rise 10%", two.times(1.1), 5)] {
            print!("  {:3.0}% apart, {name:<26} within {within:2}", 100.0 * gap);
            let columns = [80, 100, 120].map(|index| (Finder::Skink, index));
            for (finder, index) in columns.into_iter().chain([(Finder::Otava, 100)]) {
                let is_near = |found: usize| found.abs_diff(index) <= within;
                print!("{:7.1}%", finder.percent(bench, &[(two, index), (after, 200 - index)], is_near)?);
            }
            println!();
        }
    }
    Ok(())
}

fn delay(bench: &Bench) -> Result<()> {
    const NEW_POINTS: [usize; 7] = [3, 4, 5, 10, 20, 40, 80];
    println!(
        "\nAfter 200 points and {NEW_POINTS:?} new ones: changes found, ranges that miss, and their median width"
    );
    let disturbed = Benchmark { outliers: 0.05, ..ONE };
    for (name, before, after) in [
        ("one mode rises 10%", ONE, ONE.times(1.1)),
        ("one mode rises 3%", ONE, ONE.times(1.03)),
        ("10%, with 5% outliers", disturbed, disturbed.times(1.1)),
        ("both modes rise 10%", TWO, TWO.times(1.1)),
        ("slow mode from 50% to 90%", TWO, Benchmark { slow_share: 0.9, ..TWO }),
    ] {
        println!("  {name}");
        for new in NEW_POINTS {
            let histories =
                Finder::Skink.simulate(bench, |machine| machine.series(&[(before, 200), (after, new)]))?;
            let nearest =
                |alerts: Vec<Alert>| alerts.into_iter().min_by_key(|alert| alert.index.abs_diff(200));
            let alerts = Vec::from_iter(histories.into_iter().filter_map(nearest));
            let found = Vec::from_iter(alerts.iter().filter(|alert| alert.index.abs_diff(200) <= 20));
            let missed = found.iter().filter(|alert| !alert.range.contains(&200)).count();
            let widths = found.iter().map(|alert| alert.range.clone().count() as f64);
            let width = if found.is_empty() { f64::NAN } else { median(widths) };
            println!("    {new:2}: {:5.1}%, {missed} of {}, {width}", percent(found.len()), found.len());
        }
    }
    Ok(())
}

fn walks(bench: &Bench) -> Result<()> {
    println!(
        "\nRandom walks: the mean and the most alerts in 1,000 points, and 15% steps found halfway through 200"
    );
    for (step, noise) in [(0.01, 0.0), (0.01, 0.01), (0.005, 0.02)] {
        let walks = |parts: Parts| {
            Finder::Skink.simulate(bench, |machine| {
                let values = machine.series(parts);
                machine.wandering(values, step)
            })
        };
        let one = Benchmark { noise, ..ONE };
        let counts = sorted(walks(&[(one, 1000)])?.iter().map(|alerts| alerts.len() as f64));
        let stepped = walks(&[(one, 100), (one.times(1.15), 100)])?;
        let found = stepped.iter().filter(|alerts| alerts.iter().any(|alert| alert.index.abs_diff(100) <= 5));
        let (most, found) = (quantile(&counts, 1.0), percent(found.count()));
        println!("  steps of {step}, noise of {noise}: {:.2}, {most}, {found:.1}%", mean(&counts));
    }
    Ok(())
}

fn bump(bench: &Bench) -> Result<()> {
    let quiet = Benchmark { noise: 0.007, ..ONE };
    let parts = [(quiet, 150), (quiet.times(1.035), 11), (quiet, 49)];
    let found = Finder::Skink.percent(bench, &parts, |index| index.abs_diff(150) <= 5)?;
    println!("\nBumps of 3.5% for 11 of 210 points, in noise of 0.7%: {found:.1}% found");
    Ok(())
}

/// Converts a number of Skink's histories to a percentage.
fn percent(count: usize) -> f64 {
    100.0 * count as f64 / HISTORIES as f64
}

fn speed(bench: &Bench) -> Result<()> {
    println!("\nSeconds for histories with two modes that rise 10% halfway, from a CSV file");
    for (count, length) in [(1, 10_000), (1, 100_000), (1000, 200)] {
        let file = bench.folder.path().join("timed.csv");
        write_histories(&file, count, |machine| {
            machine.series(&[(TWO, length / 2), (TWO.times(1.1), length / 2)])
        })?;
        let seconds = |finder: Finder| {
            let start = Instant::now();
            finder.alerts(bench, &file).map(|_| start.elapsed().as_secs_f64())
        };
        let own =
            Estimate::of((0..bench.rounds).map(|_| seconds(Finder::Skink)).collect::<Result<Vec<_>>>()?);
        print!("  {count} of {length} points: {own:.3}");
        if length <= 10_000 {
            print!(", and Otava once: x {:.0}", seconds(Finder::Otava)? / own.median);
        }
        println!();
    }
    Ok(())
}

impl Finder {
    /// Returns the percentage of histories that have an alert at an index for which `counts` is true.
    fn percent(self, bench: &Bench, parts: Parts, counts: impl Fn(usize) -> bool) -> Result<f64> {
        let histories = self.simulate(bench, |machine| machine.series(parts))?;
        let hits = histories.iter().filter(|alerts| alerts.iter().any(|alert| counts(alert.index)));
        Ok(100.0 * hits.count() as f64 / histories.len() as f64)
    }

    /// Returns the alerts of each seed's history.
    fn simulate(self, bench: &Bench, history: impl Fn(&mut Machine) -> Vec<f64>) -> Result<Vec<Vec<Alert>>> {
        let count = if matches!(self, Finder::Skink) { HISTORIES } else { PEERS_HISTORIES };
        let file = bench.folder.path().join("histories.csv");
        write_histories(&file, count, history)?;
        self.alerts(bench, &file)
    }

    /// Returns the alerts of each history in a file.
    fn alerts(self, bench: &Bench, file: &Path) -> Result<Vec<Vec<Alert>>> {
        let mut command;
        match self {
            Finder::Skink => {
                command = Command::new(&bench.skink);
                command.args(["alerts", "--json"])
            }
            Finder::Otava => {
                command = Command::new(tools::python_with_otava());
                command.arg(workspace().join("xtask/programs/otava_alerts.py"))
            }
        };
        let found = printed_json(command.arg(file))?;
        let items = |list: &Value| list.as_array().cloned().unwrap_or_default();
        let alert = |alert: Value| {
            let index = serde_json::from_value(alert["index"].clone())?;
            let end = |name: &str| alert["range"][name].as_u64().map_or(index, |end| end as usize);
            Ok(Alert { index, range: end("first_index")..=end("last_index") })
        };
        items(&found["series"])
            .iter()
            .map(|series| items(&series["alerts"]).into_iter().map(alert).collect())
            .collect()
    }
}

/// Writes a column for each seed. These seeds differ from the tests', which begin at 0.
fn write_histories(file: &Path, count: u64, history: impl Fn(&mut Machine) -> Vec<f64>) -> Result<()> {
    let columns = Vec::from_iter((0..count).map(|seed| history(&mut Machine::new(1_000_000 + seed))));
    let mut text = Vec::from_iter((0..count).map(|seed| format!("b{seed}"))).join(",");
    for row in 0..columns[0].len() {
        text += "\n";
        text += &Vec::from_iter(columns.iter().map(|column| format!("{:.4}", column[row]))).join(",");
    }
    Ok(fs::write(file, text)?)
}
