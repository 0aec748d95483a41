//! Benchmarks Skink against a plain run, against lower bounds on its cost and against other profilers, in shuffled,
//! interleaved rounds.

mod alerts;
mod attach;
mod compare;
mod example_jit;
mod fastify;
mod gallery;
mod java;
mod library;
mod load;
mod memory;
mod native;
mod node;
mod push;
mod python;
mod requests;
mod rounds;
mod service;
mod sink;
mod spidermonkey;
mod statistics;
mod trace;
mod turns;
mod view;

use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use skink_profile::{Run, firefox};
use xtask::{cargo, run, workspace};

const DEFAULT_ROUNDS: usize = 30;

type Part = fn(&Bench) -> Result<()>;
const PARTS: [(&str, Part); 29] = [
    ("tsc", node::tsc),
    ("allocations", node::allocations),
    ("paused", node::paused),
    ("octane", node::octane),
    ("start-up", node::start_up),
    ("saving", node::saving),
    ("fastify", fastify::run),
    ("requests", requests::cost),
    ("requests-memory", requests::memory),
    ("awaits", requests::awaits),
    ("attach", attach::cycles),
    ("memory", memory::keep),
    ("memory-modes", memory::modes),
    ("push", push::cost),
    ("push-memory", push::memory),
    ("push-bytes", push::bytes),
    ("node-peers", node::peers),
    ("library", library::run),
    ("gallery", gallery::run),
    ("spidermonkey", spidermonkey::run),
    ("python", python::run),
    ("java", java::run),
    ("native", native::run),
    ("unwinder", unwinder),
    ("example-jit", example_jit::run),
    ("trace", trace::run),
    ("alerts", alerts::run),
    ("compare", compare::run),
    ("view", view::run),
];

pub struct Bench {
    skink: PathBuf,
    folder: tempfile::TempDir,
    rounds: usize,
}

fn main() -> Result<()> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let rounds =
        arguments.first().map(|rounds| rounds.parse()).transpose().context("ROUNDS must be a number")?;
    xtask::tools::install()?;
    run_parts(rounds.unwrap_or(DEFAULT_ROUNDS), arguments.get(1..).unwrap_or_default())
}

/// With no names, it runs every part.
fn run_parts(rounds: usize, names: &[String]) -> Result<()> {
    ensure!(rounds >= 3, "at least 3 rounds are needed");
    let known = PARTS.map(|(name, _)| name);
    ensure!(names.iter().all(|name| known.contains(&name.as_str())), "the parts are {}", known.join(", "));
    let target = workspace().join("target");
    run(cargo()
        .args(["build", "--release", "--locked", "--package", "skink-cli", "--target-dir"])
        .arg(&target))?;
    let bench = Bench { skink: target.join("release/skink"), folder: tempfile::tempdir()?, rounds };
    println!("Medians of {rounds} rounds, with 95% intervals, at 1 kHz unless a part says otherwise.");
    let mut parts =
        PARTS.iter().filter(|(name, _)| names.is_empty() || names.iter().any(|wanted| wanted == name));
    parts.try_for_each(|(_, part)| part(&bench))
}

/// The unwinder's benchmark is a separate program, since it has to be optimized.
fn unwinder(_: &Bench) -> Result<()> {
    run(cargo().args(["bench", "--quiet", "--locked", "--package", "skink-unwind", "--bench", "framehop"]))
}

/// Returns the arguments for the Octane benchmarks that spend their time in steady JavaScript. Each runs `share` of
/// its usual iterations.
fn octane_arguments(share: &str) -> Vec<OsString> {
    let steady = "richards deltablue crypto raytrace earley-boyer regexp splay navier-stokes".split(' ');
    let paths = [workspace().join("xtask/programs/octane.js"), xtask::tools::octane()].map(OsString::from);
    paths.into_iter().chain([share].into_iter().chain(steady).map(OsString::from)).collect()
}

/// Parses the command's output whatever its exit status, since that is 1 for a regression.
fn printed_json(command: &mut Command) -> Result<serde_json::Value> {
    let output = command.output()?;
    serde_json::from_slice(&output.stdout)
        .with_context(|| format!("{command:?} failed: {}", String::from_utf8_lossy(&output.stderr)))
}

impl Bench {
    /// `source` is relative to the workspace.
    fn build(&self, source: &str, flags: &[&str]) -> Result<PathBuf> {
        let source = workspace().join(source);
        let output = self.folder.path().join(source.file_stem().unwrap_or_default());
        run(Command::new("gcc").arg("-O2").args(flags).arg("-o").args([&output, &source]))?;
        Ok(output)
    }

    fn build_library(&self, name: &str) -> Result<PathBuf> {
        self.build(&format!("xtask/programs/{name}.c"), &["-shared", "-fPIC"])
    }

    fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.folder).stdout(Stdio::null()).stderr(Stdio::null());
        command
    }

    fn record(&self, options: &[&str], program: &Path) -> Command {
        let mut command = self.command(&self.skink);
        command.arg("record").args(options).arg("--").arg(program);
        command
    }

    /// The saved profile's run, and how many milliseconds after its end the file was in place.
    fn last_run(&self) -> Result<(Run, f64)> {
        let file = File::open(self.folder.path().join("profile.json.gz"))?;
        let saved = file.metadata()?.modified()?;
        let run = firefox::read(file)?.run;
        let saved_after_ms = ms_after_exit(&run, saved);
        Ok((run, saved_after_ms))
    }
}

/// How long after the target's exit `time` was. The run's start is known only to the millisecond.
fn ms_after_exit(run: &Run, time: SystemTime) -> f64 {
    let exited = SystemTime::UNIX_EPOCH + Duration::from_micros(1000 * run.started_unix_ms + run.duration_us);
    1e3 * time.duration_since(exited).unwrap_or_default().as_secs_f64()
}
