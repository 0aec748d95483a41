//! The `skink` command. It parses arguments and presents results; the library crates do the work.
//!
//! `commands` has a file for each command, and `render` turns results into text, JSON and pages. Names come from the
//! profiled program, so everything that reaches a terminal must go through `printable` first.

#![forbid(unsafe_code)]

mod browser;
mod commands;
mod destination;
mod grouping;
mod measure;
mod measuring;
mod output;
mod progress;
mod pushing;
mod reading;
mod render;
mod selection;
mod stored;
mod values;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::commands::{
    alerts, bisect, compare, ctl, diff, doctor, explain, export, host, manuals, record, report, trace, view,
};
use crate::output::{reader_left, say};

const DEFAULT_PROFILE: &str = "profile.json.gz";
const REGRESSION: u8 = 1;
const BAD_USAGE_OR_INPUT: u8 = 2;

/// A profiler for programs that run on a JIT.
#[derive(Parser)]
#[command(
    name = "skink",
    version,
    after_help = "Examples:
  skink record -- node app.js
  skink view
  skink explain"
)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a command, save its profile and say where the time went
    Record(record::Arguments),
    /// Start or stop the sampling of a running `skink record`, or save its profile so far
    Ctl(ctl::Arguments),
    /// Run a command, and count and time every call of its functions
    Trace(trace::Arguments),
    /// Show a saved profile as a table or a call tree
    Report(report::Arguments),
    /// Say why the hot code is slow, or tell one function's story
    Explain(explain::Arguments),
    /// Open a saved profile in a browser, or write it as one HTML file
    View(view::Arguments),
    /// Convert a saved profile for another tool
    Export(export::Arguments),
    /// Say where the time went between two profiles
    Diff(diff::Arguments),
    /// Run two commands until it is clear whether the second is slower, and say why
    Compare(compare::Arguments),
    /// Find the revisions at which benchmarks changed, in their history
    Alerts(alerts::Arguments),
    /// Find the commit that made a benchmark slower, and say why
    Bisect(bisect::Arguments),
    /// Say which clock, engines and symbols this machine offers, and how to get more
    Doctor(doctor::Arguments),
    /// Print a shell's completions
    Completions(manuals::Completions),
    /// Print the man page
    Man(manuals::ManPage),
    #[command(hide = true)]
    Host(host::Arguments),
}

fn main() -> ExitCode {
    let arguments = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        Err(error) if !error.use_stderr() => error.exit(),
        Err(error) => {
            _ = error.print();
            // `record` and `trace` pass on the target's status, so a 2 from them could be mistaken for that.
            let is_record =
                std::env::args_os().nth(1).is_some_and(|word| word == "record" || word == "trace");
            return ExitCode::from(if is_record { record::OWN_FAILURE } else { BAD_USAGE_OR_INPUT });
        }
    };
    let succeeded = |()| ExitCode::SUCCESS;
    let result = match arguments.command {
        Command::Record(arguments) => return record::run(arguments),
        Command::Ctl(arguments) => ctl::run(&arguments).map(succeeded),
        Command::Trace(arguments) => return trace::run(arguments),
        Command::Report(arguments) => report::run(&arguments).map(succeeded),
        Command::Explain(arguments) => explain::run(&arguments).map(succeeded),
        Command::View(arguments) => view::run(&arguments).map(succeeded),
        Command::Export(arguments) => export::run(&arguments).map(succeeded),
        Command::Diff(arguments) => diff::run(&arguments).map(succeeded),
        Command::Compare(arguments) => compare::run(&arguments),
        Command::Alerts(arguments) => alerts::run(&arguments),
        Command::Bisect(arguments) => bisect::run(&arguments).map(succeeded),
        Command::Doctor(arguments) => doctor::run(&arguments).map(succeeded),
        Command::Completions(arguments) => manuals::completions(&arguments).map(succeeded),
        Command::Host(arguments) => host::run(&arguments).map(succeeded),
        Command::Man(_) => manuals::man().map(succeeded),
    };
    result.unwrap_or_else(|error| {
        if error.downcast_ref().is_some_and(reader_left) {
            return ExitCode::SUCCESS;
        }
        say(format_args!("{error:#}"));
        ExitCode::from(BAD_USAGE_OR_INPUT)
    })
}
