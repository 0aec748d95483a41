//! The arguments with which `compare` and `bisect` measure a benchmark.

use std::time::Duration;

use anyhow::{Context, Result};
use skink_compare::{Budget, Lab, Metric};
use skink_series::alerts::DEFAULT_THRESHOLD_PERCENT;
use skink_stats::Better;
use skink_stats::compare::LEAST_VALUES;

use crate::progress;
use crate::values::{parse_percent, parse_time};

const MOST_RUNS: i64 = 10_000;

#[derive(clap::Args)]
#[command(next_help_heading = "Measuring")]
pub struct Measuring {
    /// What is measured of each run [default: wall]
    #[arg(long, value_enum)]
    metric: Option<Kind>,

    /// Measure the number that the benchmark prints: this expression's first group, in its last match
    #[arg(long, value_name = "REGEX", conflicts_with_all = ["metric", "test"])]
    pattern: Option<String>,

    /// Measure this result of several: SUITE or SUITE/SUBTEST of PERFHERDER_DATA, or a benchmark of stored results
    #[arg(long, value_name = "NAME")]
    pub test: Option<String>,

    /// The number is a score or a rate
    #[arg(long)]
    higher_is_better: bool,

    /// A smaller change does not count [default: 2, or 10 for stored samples of one process]
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent)]
    pub threshold: Option<f64>,

    /// How often each command runs before it is measured
    #[arg(long, value_name = "N", default_value_t = 1)]
    warmup: usize,

    /// The most runs of each command in one comparison
    #[arg(long, value_name = "N", default_value_t = 200, value_parser = clap::value_parser!(u32).range(LEAST_VALUES as i64..=MOST_RUNS))]
    max_runs: u32,

    /// The most time for one comparison, such as 30s or 10m [default: 3m, or else 10 runs of each]
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    max_time: Option<u64>,

    /// Kill a run that takes longer than this, such as 30s, and count it as failed
    #[arg(long, value_name = "TIME", value_parser = parse_timeout)]
    timeout: Option<Duration>,

    /// Do not profile to find a regression's cause
    #[arg(long)]
    pub no_cause: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Kind {
    /// Elapsed time
    Wall,
    /// User and system time
    Cpu,
    /// The peak resident size of its largest process
    Memory,
    /// The bytes that it allocates, which depend little on the machine's load. It needs Node.js, or a JIT that reports them
    Allocated,
    /// The result in a PERFHERDER_DATA line that it prints
    Perfherder,
}

impl Measuring {
    pub fn lab(&self) -> Result<Lab<'static>> {
        let metric = match (&self.pattern, self.metric, &self.test) {
            (Some(pattern), ..) => Metric::pattern(pattern)?,
            (_, Some(Kind::Perfherder), test) | (_, None, test @ Some(_)) => Metric::Perfherder(test.clone()),
            (_, Some(_), Some(_)) => anyhow::bail!("--test is for --metric perfherder"),
            (_, Some(Kind::Wall) | None, None) => Metric::Wall,
            (_, Some(Kind::Cpu), None) => Metric::Cpu,
            (_, Some(Kind::Memory), None) => Metric::Memory,
            (_, Some(Kind::Allocated), None) => Metric::Allocated,
        };
        Ok(Lab {
            metric,
            better: self.higher_is_better.then_some(Better::Higher),
            threshold_percent: self.threshold.unwrap_or(DEFAULT_THRESHOLD_PERCENT),
            warm_up_rounds: self.warmup,
            budget: Budget { rounds: self.max_runs as usize, time: self.max_time.map(Duration::from_micros) },
            timeout: self.timeout,
            recorder: std::env::current_exe().context("cannot find Skink's own binary")?,
            on_progress: &progress::show,
        })
    }
}

fn parse_timeout(text: &str) -> Result<Duration, String> {
    match parse_time(text)? {
        0 => Err("expected a time above zero. Without this option a run has no limit".to_owned()),
        microseconds => Ok(Duration::from_micros(microseconds)),
    }
}
