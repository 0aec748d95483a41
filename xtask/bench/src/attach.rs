//! What attaching to a loaded service costs it, and whether many recordings leave anything behind.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use skink_profile::firefox;
use xtask::{run, tools, workspace};

use super::Bench;
use super::service::memory_mib;

const CYCLES_PER_ROUND: usize = 50;

pub fn cycles(bench: &Bench) -> Result<()> {
    let mut command = bench.command(&tools::node(24));
    command.arg(workspace().join("crates/skink-cli/tests/programs/attach/service.js"));
    let mut service = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let (pid, mut input) = (service.id(), service.stdin.take().context("it has no input")?);
    let mut lines = BufReader::new(service.stdout.take().context("it has no output")?).lines();
    lines.next();
    let mut counts = || -> Result<Value> {
        writeln!(input)?;
        Ok(serde_json::from_str(&lines.next().context("the service has ended")??)?)
    };
    let stall_ms = |counts: Value| counts["longestStallMs"].as_f64().context("the stall is missing");
    println!("\nNode.js 24, a loaded service with a worker and a child, recorded for 100 ms at a time:");
    let (mut stalls, mut controls, mut delays) = (Vec::new(), Vec::new(), Vec::new());
    for round in 1..=bench.rounds {
        for cycle in 0..CYCLES_PER_ROUND {
            counts()?;
            let (began, began_unix) = (Instant::now(), SystemTime::UNIX_EPOCH.elapsed()?);
            let mut recorder = Command::new(&bench.skink);
            recorder.args(["record", "--quiet", "--duration=100ms", "--pid", &pid.to_string()]);
            run(recorder.current_dir(&bench.folder))?;
            let elapsed = began.elapsed();
            stalls.push(stall_ms(counts()?)?);
            if cycle % 5 == 0 {
                std::thread::sleep(elapsed);
                controls.push(stall_ms(counts()?)?);
            }
            let profile = firefox::read(File::open(bench.folder.path().join("profile.json.gz"))?)?;
            let first_us =
                profile.threads.iter().filter_map(|thread| Some(thread.samples.first()?.time_us)).min();
            let first = Duration::from_millis(profile.run.started_unix_ms)
                + Duration::from_micros(first_us.context("there is no sample")?);
            delays.push(first.saturating_sub(began_unix).as_secs_f64() * 1e3);
        }
        let (counts, descriptors) = (counts()?, fs::read_dir(format!("/proc/{pid}/fd"))?.count());
        ensure!(counts["failures"] == 0, "{} requests have failed", counts["failures"]);
        let (cycles, requests, mib) =
            (round * CYCLES_PER_ROUND, &counts["requests"], memory_mib(pid, "RssAnon")?);
        println!("  after {cycles:>4} cycles: {requests} requests, {descriptors} descriptors, {mib:.1} MiB");
    }
    println!(
        "  the first cycle, which loads the agent: a gap of {:.1} ms, and a sample after {:.0} ms",
        stalls[0], delays[0]
    );
    for (name, mut values) in [
        ("the longest gap of a 1 ms timer", stalls),
        ("that without Skink", controls),
        ("until the first sample", delays),
    ] {
        values.sort_by(f64::total_cmp);
        let [median, high, most] = [50, 95, 100].map(|percent| values[(values.len() - 1) * percent / 100]);
        println!("  {name:<32} median {median:.1} ms, 95th percentile {high:.1} ms, at most {most:.1} ms");
    }
    drop(input);
    ensure!(service.wait()?.success(), "the service has failed");
    Ok(())
}
