//! Whole Node.js commands, with Skink, with its peers and with neither.

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use xtask::{tools, workspace};

use super::Bench;
use super::rounds::{CONTROL, Contenders, PLAIN, Rounds};

const NODE: u32 = 24;

const EMPTY_HANDLER: &str = "empty handler";
const CPU_PROF: &str = "--cpu-prof";
const PERF: &str = "perf record";
const SAMPLY: &str = "that, samply import";
const SKINK: &str = "skink";
const PAUSED: &str = "skink --paused";
const HEAP_PROF: &str = "--heap-prof";
const ALLOC: &str = "skink --alloc";
const ICS: &str = "skink --ics";

/// What `perf` needs to name JavaScript's frames.
const FOR_PERF: [&str; 2] = ["--perf-prof", "--interpreted-frames-native-stack"];
const PERF_RECORD: &str = "perf record --quiet --no-buildid-cache -k 1 -e cpu-clock:u -F 1000 -g";

struct Workload {
    title: String,
    arguments: Vec<OsString>,
}

impl Workload {
    fn new(title: &str, arguments: Vec<OsString>) -> Self {
        Workload { title: format!("Node.js {NODE}, {title}"), arguments }
    }

    fn tsc() -> Self {
        Workload::new("tsc checking RxJS", tools::tsc_arguments())
    }

    fn octane() -> Self {
        Workload::new("Octane", super::octane_arguments("0.5"))
    }

    fn empty_script(bench: &Bench) -> Result<Self> {
        let script = bench.folder.path().join("empty.js");
        fs::write(&script, "")?;
        Ok(Workload::new("an empty script", vec![script.into()]))
    }

    /// Makes the workload report its peak memory, which takes a little time.
    fn with_probe(mut self) -> Self {
        self.arguments.splice(..0, ["--require".into(), workspace().join("xtask/programs/probe.cjs").into()]);
        self
    }

    fn contenders(&self, bench: &Bench, names: &[&'static str]) -> Result<Contenders> {
        let contender = |&name| {
            let mut command = start_of_command(bench, name)?;
            command.args(&self.arguments);
            Ok((name, command))
        };
        names.iter().map(contender).collect()
    }

    fn compete(&self, bench: &Bench, names: &[&'static str]) -> Result<Rounds> {
        bench.compete(&self.title, self.contenders(bench, names)?)
    }

    fn compete_in_turns(&self, bench: &Bench, names: &[&'static str]) -> Result<Rounds> {
        bench.compete_in_turns(&format!("{}, in turns", self.title), self.contenders(bench, names)?)
    }
}

pub fn tsc(bench: &Bench) -> Result<()> {
    let rounds =
        Workload::tsc().compete_in_turns(bench, &[PLAIN, CONTROL, EMPTY_HANDLER, CPU_PROF, SKINK])?;
    let share = rounds.estimate([SKINK, CPU_PROF, PLAIN], |[skink, cpu_prof, plain]| {
        (skink.seconds - plain.seconds) / (cpu_prof.seconds - plain.seconds)
    });
    println!("  skink adds {share:.2} of what --cpu-prof adds");
    print_above_floor(&rounds);
    Ok(())
}

pub fn allocations(bench: &Bench) -> Result<()> {
    let rounds =
        Workload::tsc().compete_in_turns(bench, &[PLAIN, CONTROL, HEAP_PROF, CPU_PROF, SKINK, ALLOC])?;
    println!(
        "  --alloc adds {:.1} points, and {:.1} in CPU time",
        rounds.points_above(ALLOC, SKINK),
        rounds.cpu_points_above(ALLOC, SKINK)
    );
    Ok(())
}

pub fn paused(bench: &Bench) -> Result<()> {
    Workload::tsc().compete_in_turns(bench, &[PLAIN, CONTROL, PAUSED]).map(drop)
}

pub fn octane(bench: &Bench) -> Result<()> {
    print_above_floor(&Workload::octane().compete_in_turns(bench, &[PLAIN, CONTROL, EMPTY_HANDLER, SKINK])?);
    Ok(())
}

pub fn start_up(bench: &Bench) -> Result<()> {
    let names = [PLAIN, CONTROL, EMPTY_HANDLER, CPU_PROF, SKINK];
    Workload::empty_script(bench)?.compete(bench, &names)?.print_recording(SKINK);
    Ok(())
}

/// Measures the time from the target's exit to the saved profile. It does not run in turns, which would interrupt
/// that.
pub fn saving(bench: &Bench) -> Result<()> {
    Workload::tsc().with_probe().compete(bench, &[PLAIN, SKINK])?.print_recording(SKINK);
    Ok(())
}

/// The costlier ways to profile, and the targets' peak memory.
pub fn peers(bench: &Bench) -> Result<()> {
    tools::install_samply()?;
    for workload in [Workload::tsc(), Workload::octane(), Workload::empty_script(bench)?] {
        let rounds =
            workload.with_probe().compete(bench, &[PLAIN, CONTROL, CPU_PROF, PERF, SAMPLY, SKINK, ICS])?;
        println!("  --ics adds {:.1} points", rounds.points_above(ICS, SKINK));
        [SKINK, ICS].into_iter().for_each(|name| rounds.print_recording(name));
    }
    Ok(())
}

fn print_above_floor(rounds: &Rounds) {
    println!(
        "  skink is {:.1} points above the empty handler, and {:.1} in CPU time",
        rounds.points_above(SKINK, EMPTY_HANDLER),
        rounds.cpu_points_above(SKINK, EMPTY_HANDLER)
    );
}

/// A contender's command, up to the script.
fn start_of_command(bench: &Bench, name: &str) -> Result<Command> {
    let node = tools::node(NODE);
    let mut command = bench.command(&node);
    match name {
        PLAIN | CONTROL => {}
        EMPTY_HANDLER => _ = command.env("LD_PRELOAD", bench.build_library("empty_handler")?),
        CPU_PROF => _ = command.args(["--cpu-prof", "--cpu-prof-name=node.cpuprofile"]),
        PERF => command = under_perf(bench, node, "true"),
        SAMPLY => command = under_perf(bench, node, "$SAMPLY import --save-only -o samply.json.gz perf.data"),
        SKINK => command = bench.record(&[], &node),
        PAUSED => command = bench.record(&["--paused"], &node),
        HEAP_PROF => _ = command.args(["--heap-prof", "--heap-prof-name=node.heapprofile"]),
        ALLOC => command = bench.record(&["--alloc"], &node),
        ICS => command = bench.record(&["--ics"], &node),
        _ => unreachable!("{name} is no contender"),
    }
    Ok(command)
}

fn under_perf(bench: &Bench, node: PathBuf, afterwards: &str) -> Command {
    let script = format!("{PERF_RECORD} \"$@\"; {afterwards}; rm -f jit-*.dump *v8.log");
    let mut command = bench.command("sh".as_ref());
    command.env("SAMPLY", tools::samply()).args(["-ec", &script, "sh"]).arg(node).args(FOR_PERF);
    command
}
