//! `skink trace` against real engines and programs.

mod awkward;
mod elapsed;
mod generated;
mod javascript;
mod native;
mod node_options;
mod peers;
mod probes;
mod reports;
mod vm;

use std::ffi::{OsStr, OsString};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Output};

use serde_json::Value;
use xtask::mozjs::Mozjs;
use xtask::tools;

use crate::support::*;

/// The options for timing calls, and for counting them.
const MODES: [&str; 2] = ["", "--counts"];

fn node(major: u32) -> Vec<OsString> {
    vec![tools::node(major).into()]
}

fn gjs() -> Vec<OsString> {
    let mozjs = Mozjs::chosen();
    mozjs.command(&mozjs.gjs(), None)
}

/// An engine's words, and then these.
fn with(engine: &[OsString], arguments: &[impl AsRef<OsStr>]) -> Vec<OsString> {
    engine.iter().cloned().chain(arguments.iter().map(|argument| argument.as_ref().to_owned())).collect()
}

struct Traced {
    stdout: String,
    summary: String,
    status: Option<i32>,
    report: Report,
}

impl Sandbox {
    fn tracer(&self, options: &str, target: &[impl AsRef<OsStr>]) -> Command {
        let mut command = self.skink(&["trace"]);
        command.args(options.split_whitespace()).arg("--").args(target);
        command
    }

    #[track_caller]
    fn trace(&self, options: &str, target: &[impl AsRef<OsStr>]) -> Traced {
        let Output { status, stdout, stderr } = self.tracer(options, target).output().unwrap();
        assert_contains(&text(&stderr), "Saved profile.json.gz");
        Traced {
            stdout: text(&stdout),
            summary: text(&stderr),
            status: status.code().or(status.signal().map(|signal| 128 + signal)),
            report: self.report(""),
        }
    }

    /// It must succeed, and print what it prints untraced.
    #[track_caller]
    fn trace_unnoticed(&self, options: &str, target: &[impl AsRef<OsStr>]) -> Traced {
        let plain = succeed(self.command(&target[0]).args(&target[1..]));
        let traced = self.trace(options, target);
        assert_eq!((traced.status, &traced.stdout), (Some(0), &text(&plain.stdout)), "{}", traced.summary);
        assert!(
            traced.summary.starts_with(&format!("{}\nTrace of ", text(&plain.stderr))),
            "{}",
            traced.summary
        );
        traced
    }

    /// A copy of one of the test programs, in the working directory.
    fn copy(&self, source: &str, name: &str) -> std::path::PathBuf {
        self.write(name, std::fs::read(program(&format!("trace/{source}"))).unwrap())
    }
}

impl Report {
    #[track_caller]
    fn calls(&self, function: &str) -> u64 {
        self.function(function)["calls"].as_u64().unwrap()
    }

    /// Each caller's name and its calls, by name. `nobody` is no traced function.
    #[track_caller]
    fn callers(&self, function: &str) -> Vec<(&str, u64)> {
        callers(self.function(function))
    }

    fn traced(&self) -> impl Iterator<Item = &Value> {
        self.rows("functions").iter().filter(|row| row["calls"].is_u64())
    }
}

fn callers(row: &Value) -> Vec<(&str, u64)> {
    let callers = row["callers"].as_array().unwrap().iter();
    let mut callers: Vec<_> = callers
        .map(|caller| (caller["name"].as_str().unwrap_or("nobody"), caller["calls"].as_u64().unwrap()))
        .collect();
    callers.sort();
    callers
}
