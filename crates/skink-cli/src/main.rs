//! The `skink` command: arguments and presentation, a file for each command.

#![forbid(unsafe_code)]

mod commands;
mod render;
mod selection;

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use skink_profile::text::printable;

use crate::commands::{ctl, explain, export, record, report, trace};

const DEFAULT_PROFILE: &str = "profile.json.gz";
const BAD_USAGE_OR_INPUT: u8 = 2;

/// A profiler for programs that run on a JIT.
#[derive(Parser)]
#[command(name = "skink", version, after_help = "Start with: skink record -- node app.js")]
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
    /// Convert a saved profile for another tool
    Export(export::Arguments),
}

fn main() -> ExitCode {
    let arguments = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        Err(error) if !error.use_stderr() => error.exit(),
        Err(error) => {
            _ = error.print();
            // From `record` or `trace`, 2 could be taken for the target's own status.
            let is_record =
                std::env::args_os().nth(1).is_some_and(|word| word == "record" || word == "trace");
            return ExitCode::from(if is_record { record::OWN_FAILURE } else { BAD_USAGE_OR_INPUT });
        }
    };
    let result = match arguments.command {
        Command::Record(arguments) => return record::run(arguments),
        Command::Ctl(arguments) => ctl::run(&arguments),
        Command::Trace(arguments) => return trace::run(arguments),
        Command::Report(arguments) => report::run(&arguments),
        Command::Explain(arguments) => explain::run(&arguments),
        Command::Export(arguments) => export::run(&arguments),
    };
    // A reader such as `head` may leave early.
    let reader_left =
        |error: &anyhow::Error| error.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe);
    match result {
        Err(error) if !reader_left(&error) => {
            say(format_args!("{error:#}"));
            ExitCode::from(BAD_USAGE_OR_INPUT)
        }
        _ => ExitCode::SUCCESS,
    }
}

/// Speaks on standard error, which may be gone after a hang-up.
fn say(message: impl Display) {
    _ = writeln!(io::stderr(), "skink: {}", printable(&message.to_string()));
}
