//! What pushing at its defaults costs a loaded HTTP service, in CPU time, memory and bytes.

use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use xtask::{tools, workspace};

use super::Bench;
use super::fastify::request;
use super::load::{Loaded, round};
use super::memory::{Watched, follow};
use super::rounds::CONTROL;
use super::service::{Service, cpu_ns, cpu_ticks};
use super::sink::Sink;
use super::statistics::Estimate;

const PERIOD: Duration = Duration::from_secs(10);
/// The first periods also optimize the service's code, and read its symbols.
const WARM_UP: Duration = Duration::from_secs(15);
const RECORDER_PERIODS: u32 = 6;
const PROTOCOLS: [(&str, &str); 2] = [("Pyroscope", "/ingest"), ("OTLP", "/v1development/profiles")];

/// The service's own cost comes from taking turns with plain ones. The recorder's is measured under an unbroken load,
/// because it works for each period however few requests that had.
pub fn cost(bench: &Bench) -> Result<()> {
    let (sink, mut random) = (Sink::start()?, fastrand::Rng::with_seed(1));
    let option = sink.option(PROTOCOLS[0].1);
    let commands = || anyhow::Ok([command(bench, &[])?, command(bench, &[])?, command(bench, &[&option])?]);
    let rounds =
        (0..bench.rounds).map(|_| round(commands()?, request, &mut random)).collect::<Result<Vec<_>>>()?;

    let service = Service::start(&mut command(bench, &[&option])?)?;
    let pids = [service.pid, service.recorder().context("the service has no recorder")?];
    let recorder_share = under_load(service, || {
        thread::sleep(WARM_UP);
        let before = ([cpu_ticks(pids[0])?, cpu_ticks(pids[1])?], sink.bytes());
        thread::sleep(RECORDER_PERIODS * PERIOD);
        ensure!(sink.bytes() > before.1, "nothing was pushed");
        Ok((cpu_ticks(pids[1])? - before.0[1]) as f64 / (cpu_ticks(pids[0])? - before.0[0]) as f64)
    })?;

    let ratio = |index: usize, factor: f64| {
        Estimate::of(rounds.iter().map(|costs| factor * costs[index].service_us / costs[0].service_us))
    };
    let plain_us = Estimate::of(rounds.iter().map(|[plain, ..]| plain.service_us));
    println!("\nNode.js 24, a Fastify service, with --push: {plain_us:.1} µs of CPU time per request plain");
    println!("  {CONTROL:<20} CPU x {:.3}", ratio(1, 1.0));
    println!("  skink --push         CPU x {:.3}", ratio(2, 1.0));
    println!("  that and recorder    CPU x {:.3}", ratio(2, 1.0 + recorder_share));
    println!("  the recorder takes {:.2}% of the service's CPU time", 100.0 * recorder_share);
    Ok(())
}

pub fn memory(bench: &Bench) -> Result<()> {
    let sink = Sink::start()?;
    let service = Service::start(&mut command(bench, &[&sink.option(PROTOCOLS[0].1)])?)?;
    let watched = Watched::new("A loaded Fastify service, with --push".to_owned(), &service);
    under_load(service, || {
        follow(bench, vec![watched])?;
        ensure!(sink.bytes() > 0, "nothing was pushed");
        Ok(())
    })
}

/// Counts the requests of the second period. Their size grows with the service's CPU time, which gives the samples.
pub fn bytes(bench: &Bench) -> Result<()> {
    println!("\nNode.js 24, a loaded Fastify service: bytes pushed for a period of {PERIOD:?}");
    for options in [&[][..], &["--wall", "--alloc", "--requests"]] {
        for (protocol, path) in PROTOCOLS {
            let sink = Sink::start()?;
            let service = Service::start(&mut command(bench, &[&[&*sink.option(path)], options].concat())?)?;
            let pid = service.pid;
            let (bytes, spent_ns) = under_load(service, || {
                thread::sleep(WARM_UP);
                let before = (sink.bytes(), cpu_ns(pid)?);
                thread::sleep(PERIOD);
                Ok((sink.bytes() - before.0, cpu_ns(pid)? - before.1))
            })?;
            ensure!(bytes > 0, "nothing was pushed");
            println!(
                "  {protocol:<10} {:<26} {bytes:>8}, for {:.1} s of CPU time",
                options.join(" "),
                spent_ns as f64 / 1e9
            );
        }
    }
    Ok(())
}

/// Without options, the service runs without Skink.
fn command(bench: &Bench, options: &[&str]) -> Result<Command> {
    let node = tools::node(24);
    let mut command = if options.is_empty() { bench.command(&node) } else { bench.record(options, &node) };
    command.arg(workspace().join("xtask/programs/fastify.js")).env("NODE_PATH", xtask::fastify::install()?);
    Ok(command)
}

/// Keeps the service busy until `measure` returns.
fn under_load<T>(service: Service, measure: impl FnOnce() -> Result<T>) -> Result<T> {
    let (mut loaded, is_done) = (Loaded::new(service, request)?, AtomicBool::new(false));
    thread::scope(|scope| {
        let load = scope.spawn(|| {
            while !is_done.load(Ordering::Relaxed) {
                loaded.burst()?;
            }
            anyhow::Ok(())
        });
        let measured = measure();
        is_done.store(true, Ordering::Relaxed);
        load.join().expect("the load does not panic").and(measured)
    })
}
