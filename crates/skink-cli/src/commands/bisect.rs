//! `skink bisect`: finds the commit that made a benchmark worse.

use std::ffi::OsString;
use std::io;

use anyhow::Result;
use skink_compare::Program;
use skink_compare::bisect::{Plan, bisect};

use crate::measuring::Measuring;
use crate::output::{print, say};
use crate::progress;
use crate::render::{Layout, changes};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  skink bisect v1.4.0 main --build 'npm ci' -- node bench.js")]
pub struct Arguments {
    /// A commit at which the benchmark was fine
    good: String,

    /// A later commit at which it is worse
    bad: String,

    /// A shell command that builds a commit. A commit that fails to build is skipped
    #[arg(long, value_name = "CMD")]
    build: Option<OsString>,

    /// Start over, in place of resuming an interrupted search
    #[arg(long)]
    restart: bool,

    /// Print JSON
    #[arg(long)]
    json: bool,

    /// The benchmark and its arguments. It runs in each worktree's copy of the current folder
    #[arg(value_name = "CMD", required = true, last = true)]
    command: Vec<OsString>,

    #[command(flatten)]
    measuring: Measuring,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let lab = arguments.measuring.lab()?;
    let plan = Plan {
        good: arguments.good.clone(),
        bad: arguments.bad.clone(),
        build: arguments.build.as_deref().map(Program::in_shell),
        benchmark: Program::of_words(&arguments.command),
        cache: skink_session::cache()?,
        restarts: arguments.restart,
        finds_cause: !arguments.measuring.no_cause,
    };
    let found = bisect(&lab, &plan, &|event| {
        progress::clear();
        say(changes::bisection_event(&event));
    });
    progress::clear();
    let found = found?;
    Ok(print(|out| {
        if arguments.json {
            changes::bisection_json(out, &found, lab.metric.name())
        } else {
            changes::bisection(out, &found, lab.metric.name(), &Layout::for_stream(io::stdout()))
        }
    })?)
}
