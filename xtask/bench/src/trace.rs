//! What a probe adds to one call. Each program times itself, and gives its fastest lap.

use std::ffi::OsStr;
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use xtask::{cargo, output, tools, workspace};

use super::Bench;
use super::rounds::{CONTROL, PLAIN};
use super::statistics::Estimate;

const NODE: u32 = 24;
/// The number is limited because uftrace writes 32 bytes for each call.
const NATIVE_CALLS: &str = "4000000";

pub fn run(bench: &Bench) -> Result<()> {
    let (node, script) = (tools::node(NODE), workspace().join("xtask/programs/fib.js"));
    let fib = |extra: &str, command: Command| with(command, [script.as_os_str(), extra.as_ref()]);
    let added = bench.per_call(
        &format!("Node.js {NODE}, a recursive fib"),
        vec![
            (PLAIN, fib("", bench.command(&node))),
            (CONTROL, fib("", bench.command(&node))),
            ("skink trace --counts", fib("", bench.trace(&["--counts"], &node))),
            ("skink trace", fib("", bench.trace(&[], &node))),
            ("performance.now()", fib("by-hand", bench.command(&node))),
        ],
    )?;
    println!(
        "  skink trace adds {:.2} of what performance.now() adds",
        Estimate::of(added.iter().map(|round| round[3] / round[4]))
    );

    let plain = bench.build("xtask/programs/calls.c", &[])?.with_extension("plain");
    fs::rename(plain.with_extension(""), &plain)?;
    let hooked = bench.build("xtask/programs/calls.c", &["-finstrument-functions"])?;
    tools::install_missing(&[("uftrace", "uftrace")])?;
    let uftrace = with(
        bench.command("uftrace".as_ref()),
        ["record".as_ref(), "--no-libcall".as_ref(), hooked.as_os_str()],
    );
    let mut floor = bench.command(&hooked);
    floor.env("LD_PRELOAD", bench.build_library("clock_hooks")?);
    let contenders = [
        (PLAIN, bench.command(&plain)),
        (CONTROL, bench.command(&plain)),
        ("glibc's empty hooks", bench.command(&hooked)),
        ("two reads of the clock", floor),
        ("skink trace --counts", bench.trace(&["--counts"], &hooked)),
        ("skink trace", bench.trace(&[], &hooked)),
        ("uftrace record", uftrace),
    ];
    bench.per_call(
        "C with -finstrument-functions",
        contenders.map(|(name, command)| (name, with(command, [NATIVE_CALLS]))).into(),
    )?;

    let target = workspace().join("target");
    let build =
        ["build", "--release", "--locked", "--package", "skink-probe", "--example", "cost", "--target-dir"];
    xtask::run(cargo().args(build).arg(&target))?;
    let cost = target.join("release/examples/cost");
    bench.per_call(
        "Rust with the attribute",
        vec![
            (PLAIN, with(bench.command(&cost), ["plain"])),
            (CONTROL, with(bench.command(&cost), ["plain"])),
            ("no listener", bench.command(&cost)),
            ("skink trace --counts", bench.trace(&["--counts"], &cost)),
            ("skink trace", bench.trace(&[], &cost)),
        ],
    )?;

    println!("\nThat C program's memory under skink trace, shared memory included");
    for calls in ["1000000", "100000000"] {
        let [_, peak_kib] = numbers(&mut with(bench.trace(&[], &hooked), [calls]))?;
        let saved_mib =
            fs::metadata(bench.folder.path().join("profile.json.gz"))?.len() as f64 / f64::from(1 << 20);
        println!(
            "  {calls:>9} calls: peak {:.1} MiB, and a profile of {saved_mib:.1} MiB",
            peak_kib / 1024.0
        );
    }
    Ok(())
}

fn with(mut command: Command, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Command {
    command.args(arguments);
    command
}

/// The first numbers that the command prints.
fn numbers<const N: usize>(command: &mut Command) -> Result<[f64; N]> {
    let printed = output(command.stdout(Stdio::piped()))?;
    let numbers: Vec<f64> = printed.split_whitespace().map_while(|word| word.parse().ok()).collect();
    numbers.first_chunk().copied().with_context(|| format!("{command:?} printed {printed:?}"))
}

impl Bench {
    fn trace(&self, options: &[&str], program: &Path) -> Command {
        let mut command = self.command(&self.skink);
        command.arg("trace").args(options).arg("--").arg(program);
        command
    }

    /// Returns, for each round, the nanoseconds per call that each contender adds to the first.
    fn per_call(&self, title: &str, mut contenders: Vec<(&str, Command)>) -> Result<Vec<Vec<f64>>> {
        let (mut random, mut order) = (fastrand::Rng::with_seed(1), Vec::from_iter(0..contenders.len()));
        let mut rounds = vec![vec![0.0; contenders.len()]; self.rounds];
        for round in &mut rounds {
            random.shuffle(&mut order);
            for &index in &order {
                [round[index]] = numbers(&mut contenders[index].1)?;
            }
        }
        println!("\n{title}: {:.1} ns a call", Estimate::of(rounds.iter().map(|round| round[0])));
        let added: Vec<Vec<_>> =
            rounds.iter().map(|round| round.iter().map(|ns| ns - round[0]).collect()).collect();
        for (index, (name, _)) in contenders.iter().enumerate().skip(1) {
            println!("  {name:<22} + {:.1} ns", Estimate::of(added.iter().map(|round| round[index])));
        }
        Ok(added)
    }
}
