//! How often and how fast `skink alerts` is right, beside Apache Otava on the same seeded histories.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::Result;
use serde_json::Value;
use skink_stats::simulate::{Benchmark, Machine};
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
    println!("\nChanges found after 200 points and {NEW_POINTS:?} new ones");
    for (name, before, after) in [
        ("one mode rises 10%", ONE, ONE.times(1.1)),
        ("one mode rises 3%", ONE, ONE.times(1.03)),
        ("both modes rise 10%", TWO, TWO.times(1.1)),
        ("slow mode from 50% to 90%", TWO, Benchmark { slow_share: 0.9, ..TWO }),
    ] {
        print!("  {name:<26}");
        for new in NEW_POINTS {
            let is_near = |found: usize| found.abs_diff(200) <= 20;
            print!("{:7.1}%", Finder::Skink.percent(bench, &[(before, 200), (after, new)], is_near)?);
        }
        println!();
    }
    Ok(())
}

fn speed(bench: &Bench) -> Result<()> {
    println!("\nSeconds for histories with two modes that rise 10% halfway, from a CSV file");
    for (count, length) in [(1, 10_000), (1, 100_000), (1000, 200)] {
        let file = bench.folder.path().join("timed.csv");
        write_histories(&file, &[(TWO, length / 2), (TWO.times(1.1), length / 2)], count)?;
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
        let count = if matches!(self, Finder::Skink) { HISTORIES } else { PEERS_HISTORIES };
        let file = bench.folder.path().join("histories.csv");
        write_histories(&file, parts, count)?;
        let hits =
            self.alerts(bench, &file)?.into_iter().filter(|own| own.iter().any(|&index| counts(index)));
        Ok(100.0 * hits.count() as f64 / count as f64)
    }

    /// Returns the indexes of the alerts in each history.
    fn alerts(self, bench: &Bench, file: &Path) -> Result<Vec<Vec<usize>>> {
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
        let index = |alert: Value| Ok(serde_json::from_value(alert["index"].clone())?);
        items(&found["series"])
            .iter()
            .map(|series| items(&series["alerts"]).into_iter().map(index).collect())
            .collect()
    }
}

/// Writes a column for each seed. These seeds differ from the tests', which begin at 0.
fn write_histories(file: &Path, parts: Parts, count: u64) -> Result<()> {
    let columns = Vec::from_iter((0..count).map(|seed| Machine::new(1_000_000 + seed).series(parts)));
    let mut text = Vec::from_iter((0..count).map(|seed| format!("b{seed}"))).join(",");
    for row in 0..columns[0].len() {
        text += "\n";
        text += &Vec::from_iter(columns.iter().map(|column| format!("{:.4}", column[row]))).join(",");
    }
    Ok(fs::write(file, text)?)
}
