//! Compares the cost of a side table with that of a shadow stack, on a program that does little but call.

use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use xtask::{cargo, workspace};

use super::Bench;
use super::rounds::{CONTROL, PLAIN};
use super::statistics::Estimate;

const EMPTY_HANDLER: &str = "empty handler";
const SIDE_TABLE: &str = "side table";
const SHADOW_STACK: &str = "shadow stack";
const TARGET_POINTS: u32 = 2;

pub fn run(bench: &Bench) -> Result<()> {
    let target = workspace().join("target");
    xtask::run(
        cargo()
            .args(["build", "--release", "--locked", "--package", "example-jit", "--target-dir"])
            .arg(&target),
    )?;
    let handler = bench.build_library("empty_handler")?;
    let calls = |options: &[&str]| {
        let mut command = bench.command(&target.join("release/example-jit"));
        command.args(options).arg(workspace().join("examples/example-jit/scripts/calls.toy"));
        command
    };
    let interrupted = |options: &[&str]| {
        let mut command = calls(options);
        command.env("LD_PRELOAD", &handler);
        command
    };
    let mut contenders = [
        (PLAIN, calls(&["--no-profile"])),
        (CONTROL, calls(&["--no-profile"])),
        (EMPTY_HANDLER, interrupted(&["--no-profile"])),
        (SIDE_TABLE, calls(&[])),
        // Its handler does not even copy the stack, so this is the least that such a profiler costs.
        (SHADOW_STACK, interrupted(&["--no-profile", "--shadow-stack"])),
    ];

    let mut random = fastrand::Rng::with_seed(1);
    let mut rounds = vec![contenders.each_ref().map(|_| 0.0); bench.rounds + 1];
    for round in &mut rounds {
        let mut turns: Vec<_> = contenders.iter_mut().zip(round).collect();
        random.shuffle(&mut turns);
        for ((_, command), seconds) in turns {
            *seconds = guest_seconds(command)?;
        }
    }
    // The first round warms the caches.
    let rounds = &rounds[1..];

    println!("\nexample-jit, calls: {:.3} s plain", Estimate::of(rounds.iter().map(|round| round[0])));
    for (index, (name, _)) in contenders.iter().enumerate().skip(1) {
        println!(
            "  {name:<20} time x {:.3}",
            Estimate::of(rounds.iter().map(|round| round[index] / round[0]))
        );
    }
    let points = Estimate::of(
        rounds.iter().map(|[plain, _, empty, side_table, _]| 100.0 * (side_table - empty) / plain),
    );
    println!("  {SIDE_TABLE} above {EMPTY_HANDLER}: {points:.1} points (target: at most {TARGET_POINTS})");
    Ok(())
}

/// Returns the time that the program measured itself, which excludes starting the profiler and saving.
fn guest_seconds(command: &mut Command) -> Result<f64> {
    let output = command.stderr(Stdio::piped()).output()?;
    let said = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{command:?} failed: {said}");
    let seconds =
        said.lines().find_map(|line| line.strip_prefix("Ran for ")?.strip_suffix(" s")?.parse().ok());
    seconds.with_context(|| format!("{command:?} did not say how long it ran: {said}"))
}
