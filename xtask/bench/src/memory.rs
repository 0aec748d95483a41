//! Whether a continuous recording keeps its memory use flat.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use xtask::{tools, workspace};

use super::Bench;
use super::service::{Service, memory_mib};

const KINDS: [&str; 2] = ["steady", "churning"];

/// Memory swings with each collection, so a round is the mean of a reading in each of this many seconds.
const ROUND_S: usize = 10;
const PRINTED_ROUNDS: usize = 6;

/// A name, and the options of `skink record`.
type Mode = (&'static str, Option<&'static [&'static str]>);
const PLAIN: Mode = ("plain", None);
const KEEP: Mode = ("--keep 10s", Some(&["--keep=10s", "-o", "kept.json.gz"]));

/// In MiB.
#[derive(Clone, Copy, Default)]
struct Reading {
    /// This includes the pages of the ring and of the recorder's executable.
    recorder_resident: f64,
    recorder_anonymous: f64,
    target_anonymous: f64,
}

/// The processes of a service, which another thread may be loading.
pub struct Watched {
    title: String,
    pid: u32,
    recorder: Option<u32>,
}

impl Watched {
    pub fn new(title: String, service: &Service) -> Self {
        Watched { title, pid: service.pid, recorder: service.recorder() }
    }
}

pub fn keep(bench: &Bench) -> Result<()> {
    watch(bench, &KINDS, &[PLAIN, KEEP])
}

pub fn modes(bench: &Bench) -> Result<()> {
    let rotate: Mode = ("--rotate 10s", Some(&["--rotate=10s", "-o", "rotated.json.gz"]));
    KINDS.iter().try_for_each(|kind| watch(bench, &[kind], &[PLAIN, KEEP, rotate, ("everything", Some(&[]))]))
}

/// Runs each kind of service in each mode, all at once.
fn watch(bench: &Bench, kinds: &[&str], modes: &[Mode]) -> Result<()> {
    let (node, mut services, mut watched) = (tools::node(24), Vec::new(), Vec::new());
    for kind in kinds {
        for (name, options) in modes {
            let mut command =
                options.map_or_else(|| bench.command(&node), |options| bench.record(options, &node));
            let service =
                Service::start(command.arg(workspace().join("xtask/programs/service.js")).arg(kind))?;
            watched.push(Watched::new(format!("A {kind} service, {name}"), &service));
            services.push(service);
        }
    }
    follow(bench, watched)
}

/// Reads the memory of running services in each round, and prints it.
pub fn follow(bench: &Bench, watched: Vec<Watched>) -> Result<()> {
    let mut watched =
        Vec::from_iter(watched.into_iter().map(|service| (service, vec![Reading::default(); bench.rounds])));
    let started = Instant::now();
    for second in 0..bench.rounds * ROUND_S {
        thread::sleep(Duration::from_secs(second as u64 + 1).saturating_sub(started.elapsed()));
        for (service, rounds) in &mut watched {
            let mean = &mut rounds[second / ROUND_S];
            let part = |pid, field| memory_mib(pid, field).map(|mib| mib / ROUND_S as f64);
            mean.target_anonymous += part(service.pid, "RssAnon")?;
            if let Some(recorder) = service.recorder {
                mean.recorder_resident += part(recorder, "VmRSS")?;
                mean.recorder_anonymous += part(recorder, "RssAnon")?;
            }
        }
    }
    watched.iter().try_for_each(|(service, rounds)| print(service, rounds))
}

fn print(service: &Watched, rounds: &[Reading]) -> Result<()> {
    let printed =
        Vec::from_iter((0..rounds.len()).rev().step_by(rounds.len().div_ceil(PRINTED_ROUNDS)).rev());
    let row = |name: &str, value: &dyn Fn(usize) -> f64| {
        let cells = String::from_iter(printed.iter().map(|&round| format!("{:>8.1}", value(round))));
        println!("  {name:<20}{cells}");
    };
    println!("\n{}: memory in MiB", service.title);
    row("after seconds", &|round| ((round + 1) * ROUND_S) as f64);
    row("target, anonymous", &|round| rounds[round].target_anonymous);
    if let Some(recorder) = service.recorder {
        row("recorder, anonymous", &|round| rounds[round].recorder_anonymous);
        row("recorder, resident", &|round| rounds[round].recorder_resident);
        let late = Vec::from_iter(rounds[rounds.len() / 2..].iter().map(|round| round.recorder_resident));
        println!(
            "  the recorder's peak is {:.1}, and in the second half it grows by {:.2} a minute",
            memory_mib(recorder, "VmHWM")?,
            slope(&late) * 60.0 / ROUND_S as f64
        );
    }
    Ok(())
}

/// The least-squares change from one value to the next.
fn slope(values: &[f64]) -> f64 {
    let centered = || (0..values.len()).map(|index| index as f64 - (values.len() - 1) as f64 / 2.0);
    centered().zip(values).map(|(x, y)| x * y).sum::<f64>() / centered().map(|x| x * x).sum::<f64>()
}
