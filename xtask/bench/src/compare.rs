//! How often `skink compare` is right about real processes.

use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::statistics::Estimate;
use super::{Bench, printed_json};

const VERDICTS: [&str; 4] = ["regression", "improvement", "no-change", "inconclusive"];
/// The time in which the background load ramps from nothing to every processor.
const LOAD_PERIOD_SECONDS: f64 = 5.0;

pub fn run(bench: &Bench) -> Result<()> {
    let spin = bench.build("xtask/programs/spin.c", &[])?;
    println!("\nVerdicts of {} comparisons: {}", bench.rounds, VERDICTS.join(", "));
    for (name, slow_chance, drifts) in
        [("one mode", 0.0, false), ("two modes", 0.5, false), ("drifting load", 0.0, true)]
    {
        for (change, work) in [("itself", 1.0), ("10% more work", 1.1)] {
            let mut command = Command::new(&bench.skink);
            command.args(["compare", "--json", "--no-cause"]).current_dir(&bench.folder);
            command.args([1.0, work].map(|work| format!("exec '{}' {work} {slow_chance}", spin.display())));
            let mut compare =
                || (0..bench.rounds).map(|_| printed_json(&mut command)).collect::<Result<Vec<_>>>();
            let results = if drifts { under_drifting_load(compare) } else { compare() }?;
            let counts =
                VERDICTS.map(|verdict| results.iter().filter(|result| result["verdict"] == verdict).count());
            let runs = Estimate::of(results.iter().filter_map(|result| result["new"]["runs"].as_f64()));
            println!("  {name:<14} against {change:<14} {counts:3?}, after {runs:.0} rounds");
        }
    }
    Ok(())
}

fn under_drifting_load<T>(work: impl FnOnce() -> T) -> T {
    const SLICE: Duration = Duration::from_millis(4);
    let (start, is_done) = (Instant::now(), AtomicBool::new(false));
    let load = || {
        while !is_done.load(Ordering::Relaxed) {
            let busy = SLICE.mul_f64((start.elapsed().as_secs_f64() / LOAD_PERIOD_SECONDS).fract());
            let end = Instant::now() + busy;
            while Instant::now() < end {}
            thread::sleep(SLICE - busy);
        }
    };
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(load);
        }
        let result = work();
        is_done.store(true, Ordering::Relaxed);
        result
    })
}
