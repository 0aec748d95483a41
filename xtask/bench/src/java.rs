use std::fs;
use std::process::Command;

use anyhow::Result;
use xtask::tools::{self, JAVA_VERSIONS};

use super::Bench;
use super::rounds::{CONTROL, PLAIN};

pub fn run(bench: &Bench) -> Result<()> {
    let home = tools::java_home(JAVA_VERSIONS[0]);
    let (javac, sources) = (home.join("bin/javac"), tools::folder().join("java-sources"));
    tools::once("java-sources", &[JAVA_VERSIONS[0]], |folder| {
        let mut unpack = Command::new(home.join("bin/jar"));
        xtask::run(
            unpack.arg("-xf").arg(home.join("lib/src.zip")).arg("java.base/java/time/").current_dir(folder),
        )
    })?;
    let mut files = Vec::from_iter(
        fs::read_dir(sources.join("java.base/java/time"))?.flatten().map(|entry| entry.path()),
    );
    files.retain(|path| path.is_file());

    let mut handler = bench.command(&javac);
    handler.env("LD_PRELOAD", bench.build_library("empty_handler")?);
    let mut recorder = bench.command(&javac);
    recorder.arg("-J-XX:StartFlightRecording:filename=flight.jfr,jdk.ExecutionSample#period=1ms");
    let mut contenders = vec![
        (PLAIN, bench.command(&javac)),
        (CONTROL, bench.command(&javac)),
        ("empty handler", handler),
        ("skink", bench.record(&[], &javac)),
        ("JFR", recorder),
    ];
    for (_, command) in &mut contenders {
        let module = format!("--patch-module=java.base={}", sources.join("java.base").display());
        command.args([&module, "-nowarn", "-d", "classes"]).args(&files);
    }
    let rounds =
        bench.compete_in_turns(&format!("javac {}, compiling java.time", JAVA_VERSIONS[0]), contenders)?;
    println!("  skink above empty handler: {:.1} points", rounds.points_above("skink", "empty handler"));
    Ok(())
}
