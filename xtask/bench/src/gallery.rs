//! Whether the advice of `skink explain` helps: compares each fixed program of `examples/slow` with the slow one.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use xtask::{tools, workspace};

use super::Bench;
use super::rounds::PLAIN;

const FIXED: &str = "fixed";

pub fn run(bench: &Bench) -> Result<()> {
    let folders = fs::read_dir(workspace().join("examples/slow"))?.map(|entry| Ok(entry?.path()));
    let mut folders: Vec<PathBuf> = folders.collect::<Result<_>>()?;
    folders.sort();
    for major in [20, 24] {
        println!("\nNode.js {major}, the fixed program's time as a part of the slow one's:");
        for folder in &folders {
            let contender = |name, file| {
                let mut command = bench.command(&tools::node(major));
                command.arg(folder.join(file));
                (name, command)
            };
            let rounds =
                bench.measure_rounds(vec![contender(PLAIN, "slow.js"), contender(FIXED, "fixed.js")])?;
            let name = folder.file_name().unwrap_or_default().display().to_string();
            match rounds.latency(FIXED) {
                Some(latency) => println!("  {name:<20} {latency:.2}, for the longest wait"),
                None => println!("  {name:<20} {:.2}", rounds.time(FIXED)),
            }
        }
    }
    Ok(())
}
