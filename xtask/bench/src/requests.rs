//! What following requests, awaits and the thread pool's jobs costs.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use xtask::{run, tools, workspace};

use super::Bench;
use super::load::{BURST_REQUESTS, Cost, Loaded, round};
use super::rounds::{CONTROL, PLAIN};
use super::service::{Service, memory_mib};
use super::statistics::Estimate;

const DATADOG: &str = "@datadog/pprof";
const LABELS: &str = "that with labels";
const SKINK: &str = "skink";
const REQUESTS: &str = "skink --requests";
const NAMES: [&str; 6] = [PLAIN, CONTROL, DATADOG, LABELS, SKINK, REQUESTS];

const MEMORY_READINGS: usize = 5;
const REQUESTS_PER_READING: usize = 200_000;

fn small_request(number: usize) -> String {
    format!("GET /item/{number} HTTP/1.1\r\nHost: localhost\r\n\r\n")
}

fn command(bench: &Bench, packages: &Path, major: u32, name: &str) -> Command {
    let node = tools::node(major);
    let mut command = match name {
        SKINK => bench.record(&["--rate=100"], &node),
        REQUESTS => bench.record(&["--rate=100", "--requests"], &node),
        _ => bench.command(&node),
    };
    command.arg(workspace().join("xtask/programs/fastify.js")).env("NODE_PATH", packages);
    command.args(
        [(DATADOG, "--pprof"), (LABELS, "--labels")]
            .iter()
            .filter(|(own, _)| *own == name)
            .map(|(_, flag)| flag),
    );
    command
}

pub fn cost(bench: &Bench) -> Result<()> {
    let (packages, mut random) = (xtask::fastify::install()?, fastrand::Rng::with_seed(1));
    for major in [24, 20] {
        let commands = || NAMES.map(|name| command(bench, &packages, major, name));
        let rounds = (0..bench.rounds)
            .map(|_| round(commands(), small_request, &mut random))
            .collect::<Result<Vec<_>>>()?;
        let estimate = |value: &dyn Fn(&[Cost; 6]) -> f64| Estimate::of(rounds.iter().map(value));
        let plain_us = estimate(&|[plain, ..]| plain.service_us);
        println!(
            "\nNode.js {major}, a small JSON route of Fastify, at 100 Hz: {plain_us:.1} µs of CPU time per request plain"
        );
        for (index, name) in NAMES.into_iter().enumerate().skip(1) {
            println!(
                "  {name:<20} CPU x {:.3}",
                estimate(&|costs| costs[index].service_us / costs[0].service_us)
            );
        }
        println!(
            "  that and recorder    CPU x {:.3}",
            estimate(&|[plain, .., own]| own.whole_us() / plain.service_us)
        );
        println!(
            "  --requests adds {:.1} points in the service, and {:.1} in the recorder",
            estimate(
                &|[plain, .., skink, own]| 100.0 * (own.service_us - skink.service_us) / plain.service_us
            ),
            estimate(
                &|[plain, .., skink, own]| 100.0 * (own.recorder_us - skink.recorder_us) / plain.service_us
            )
        );
    }
    Ok(())
}

pub fn memory(bench: &Bench) -> Result<()> {
    let packages = xtask::fastify::install()?;
    let start = |name| Loaded::new(Service::start(&mut command(bench, &packages, 24, name))?, small_request);
    let (mut loaded, mut plain) = (start(REQUESTS)?, start(PLAIN)?);
    println!("\nAnonymous memory in MiB with --requests, and without --keep:");
    for reading in 1..=MEMORY_READINGS {
        for own in [&mut loaded, &mut plain] {
            (0..REQUESTS_PER_READING / BURST_REQUESTS).try_for_each(|_| own.burst().map(drop))?;
        }
        let [target, recorder, alone] =
            [Some(loaded.service.pid), loaded.service.recorder(), Some(plain.service.pid)]
                .map(|pid| memory_mib(pid.unwrap_or(0), "RssAnon"));
        println!(
            "  after {:>7} requests: service {:.1}, recorder {:.1}, the service without Skink {:.1}",
            reading * REQUESTS_PER_READING,
            target?,
            recorder?,
            alone?
        );
    }
    drop(loaded);
    let report = super::printed_json(
        Command::new(&bench.skink).args(["report", "--requests", "--json"]).current_dir(&bench.folder),
    )?;
    let count = &report["requests"][0]["count"];
    ensure!(*count == MEMORY_READINGS * REQUESTS_PER_READING, "the profile has {count} requests");
    Ok(())
}

/// Async stacks cost only the handler's time, which is far steadier than that of a run.
pub fn awaits(bench: &Bench) -> Result<()> {
    let (node, programs) = (tools::node(24), workspace().join("xtask/programs"));
    let handler_us = |mode| -> Result<f64> {
        run(bench.record(&["--quiet"], &node).arg(programs.join("awaits.js")).arg(mode))?;
        Ok(bench.last_run()?.0.counts.median_handler_ns as f64 / 1000.0)
    };
    let rounds = (0..bench.rounds)
        .map(|_| Ok(handler_us("awaiting")? - handler_us("alone")?))
        .collect::<Result<Vec<_>>>()?;
    let (added_us, points) =
        (Estimate::of(rounds.iter().copied()), Estimate::of(rounds.iter().map(|us| us / 10.0)));
    println!("\nNode.js 24: 8 awaiting callers add {added_us:.1} µs to a sample, or {points:.2} points");

    let mut contenders = vec![
        (PLAIN, bench.command(&node)),
        (CONTROL, bench.command(&node)),
        (SKINK, bench.record(&[], &node)),
        ("skink --clock timer", bench.record(&["--clock=timer"], &node)),
    ];
    contenders.iter_mut().for_each(|(_, command)| _ = command.arg(programs.join("jobs.js")));
    bench
        .compete_in_turns("Node.js 24, 64,000 of the smallest jobs for the thread pool", contenders)
        .map(drop)
}
