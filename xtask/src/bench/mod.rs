//! Skink beside a plain run, an empty signal handler and `node --cpu-prof`, in shuffled, interleaved rounds.

mod statistics;

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Instant, SystemTime};

use anyhow::{Result, ensure};
use skink_profile::{Run, firefox};
use xtask::{cargo, run, tools, workspace};

use self::statistics::Estimate;

pub const DEFAULT_ROUNDS: usize = 30;
const NODE: u32 = 24;

#[derive(Clone, Copy, PartialEq)]
enum Contender {
    Plain,
    /// Plain again: how far apart two equal things come out.
    Control,
    EmptyHandler,
    EmptyHandlerAndLog,
    CpuProf,
    Skink,
}

const CONTENDERS: [(Contender, &str); 6] = [
    (Contender::Plain, "plain"),
    (Contender::Control, "plain again"),
    (Contender::EmptyHandler, "empty handler"),
    (Contender::EmptyHandlerAndLog, "that and V8's log"),
    (Contender::CpuProf, "--cpu-prof"),
    (Contender::Skink, "skink"),
];

#[derive(Clone, Default)]
struct Measurement {
    /// Of the whole command, saving included.
    seconds: f64,
    peak_mib: f64,
    /// Skink's alone.
    run: Run,
    saved_after_ms: f64,
}

struct Bench {
    skink: PathBuf,
    folder: tempfile::TempDir,
}

pub fn run_all(rounds: usize) -> Result<()> {
    ensure!(rounds >= 3, "at least 3 rounds are needed");
    let target = workspace().join("target");
    run(cargo()
        .args(["build", "--release", "--locked", "--package", "skink-cli", "--target-dir"])
        .arg(&target))?;
    let bench = Bench { skink: target.join("release/skink"), folder: tempfile::tempdir()? };
    bench.build("empty_handler", &["-shared", "-fPIC"])?;
    println!("Medians of {rounds} rounds, with 95% intervals. Node.js {NODE}, 1 kHz.");
    bench.compare("tsc checking RxJS", &tools::tsc_arguments(), rounds)?;
    bench.compare("An empty script", &["--eval".into(), "".into()], rounds)?;
    bench.handler()
}

impl Bench {
    fn compare(&self, title: &str, arguments: &[OsString], rounds: usize) -> Result<()> {
        let mut random = fastrand::Rng::with_seed(1);
        let mut results: Vec<[Measurement; CONTENDERS.len()]> = Vec::new();
        // The first round warms the caches, and is thrown away.
        for _ in 0..=rounds {
            let (mut order, mut round) = (CONTENDERS, <[Measurement; CONTENDERS.len()]>::default());
            random.shuffle(&mut order);
            for (contender, _) in order {
                round[contender as usize] = self.measure(contender, arguments)?;
            }
            results.push(round);
        }
        let over_rounds = |value: &dyn Fn(&Measurement, &Measurement) -> f64, contender: Contender| {
            Estimate::of(
                results[1..]
                    .iter()
                    .map(|round| value(&round[contender as usize], &round[Contender::Plain as usize])),
            )
        };
        let time = |contender| over_rounds(&|own, plain| own.seconds / plain.seconds, contender);
        let memory = |contender| over_rounds(&|own, plain| own.peak_mib - plain.peak_mib, contender);
        let skink = |value: fn(&Measurement) -> f64| over_rounds(&|own, _| value(own), Contender::Skink);

        println!("\n{title}: {:.3} s plain", over_rounds(&|own, _| own.seconds, Contender::Plain));
        for &(contender, name) in &CONTENDERS[1..] {
            println!(
                "  {name:<17} time x {:.3}   peak memory + {:.1} MiB",
                time(contender),
                memory(contender)
            );
        }
        let until_exit =
            over_rounds(&|own, plain| own.run.duration_us as f64 / 1e6 / plain.seconds, Contender::Skink);
        println!("  skink, until the target exits: time x {until_exit:.3}");
        println!(
            "  skink adds {:.2} of what --cpu-prof adds",
            (time(Contender::Skink).median - 1.0) / (time(Contender::CpuProf).median - 1.0)
        );
        println!("  profile on disk {:.0} ms after the target's exit", skink(|own| own.saved_after_ms));
        let (handler, depth) = (
            skink(|own| own.run.counts.median_handler_ns as f64 / 1e3),
            skink(|own| own.run.counts.median_depth as f64),
        );
        println!("  handler {handler:.1} µs, for {:.0} frames", depth.median);
        Ok(())
    }

    fn measure(&self, contender: Contender, arguments: &[OsString]) -> Result<Measurement> {
        let (probe_file, node) = (self.folder.path().join("probe"), tools::node(NODE));
        let mut command =
            if contender == Contender::Skink { self.record(&node) } else { self.command(&node) };
        if matches!(contender, Contender::EmptyHandler | Contender::EmptyHandlerAndLog) {
            command.env("LD_PRELOAD", self.folder.path().join("empty_handler"));
        }
        command.args(match contender {
            Contender::CpuProf => &["--cpu-prof", "--cpu-prof-name=node.cpuprofile"][..],
            Contender::EmptyHandlerAndLog => {
                &["--log-code", "--no-log-source-code", "--no-logfile-per-isolate"]
            }
            _ => &[],
        });
        command
            .arg("--require")
            .arg(workspace().join("xtask/programs/probe.cjs"))
            .env("PROBE_FILE", &probe_file);
        let start = Instant::now();
        run(command.args(arguments))?;
        let seconds = start.elapsed().as_secs_f64();
        let peak_mib = fs::read_to_string(probe_file)?.parse::<f64>()? / 1024.0;
        let (run, saved_after_ms) =
            if contender == Contender::Skink { self.last_run()? } else { Default::default() };
        Ok(Measurement { seconds, peak_mib, run, saved_after_ms })
    }

    fn handler(&self) -> Result<()> {
        let program = self.build("thirty_frames", &[])?;
        let once = |_| run(&mut self.record(&program)).and_then(|()| Ok(self.last_run()?.0.counts));
        let runs: Vec<_> = (0..5).map(once).collect::<Result<_>>()?;
        let handler = Estimate::of(runs.iter().map(|counts| counts.median_handler_ns as f64 / 1e3));
        println!(
            "\nA C program without frame pointers: handler {handler:.2} µs, for {} frames",
            runs[0].median_depth
        );
        Ok(())
    }

    fn build(&self, name: &str, flags: &[&str]) -> Result<PathBuf> {
        let (source, output) =
            (workspace().join(format!("xtask/programs/{name}.c")), self.folder.path().join(name));
        run(Command::new("gcc").arg("-O2").args(flags).arg("-o").args([&output, &source]))?;
        Ok(output)
    }

    fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.folder).stdout(Stdio::null()).stderr(Stdio::null());
        command
    }

    fn record(&self, program: &Path) -> Command {
        let mut command = self.command(&self.skink);
        command.args(["record", "--"]).arg(program);
        command
    }

    /// The saved profile's run, and how many milliseconds after its end the file was in place.
    fn last_run(&self) -> Result<(Run, f64)> {
        let file = File::open(self.folder.path().join("profile.json.gz"))?;
        let saved_ms =
            file.metadata()?.modified()?.duration_since(SystemTime::UNIX_EPOCH)?.as_secs_f64() * 1e3;
        let run = firefox::read(file)?.run;
        let exited_ms = run.started_unix_ms as f64 + run.duration_us as f64 / 1e3;
        Ok((run, saved_ms - exited_ms))
    }
}
