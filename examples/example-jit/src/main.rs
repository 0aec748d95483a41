//! Runs a script, and profiles itself while it does.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, anyhow};
use clap::Parser;
use example_jit::tracking::Tracking;
use example_jit::{JitSettings, Settings, Vm};

const DEMO_FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/demo.toy");
const DEMO: &str = include_str!("../scripts/demo.toy");
const PROFILE: &str = "profile.json.gz";

/// Runs a script in a small JIT-compiled language, and saves its profile as profile.json.gz
#[derive(Parser)]
struct Arguments {
    /// Without one, a demonstration runs
    script: Option<PathBuf>,
    /// Do not start the profiler
    #[arg(long)]
    no_profile: bool,
    /// Also sample allocations
    #[arg(long, conflicts_with = "no_profile")]
    alloc: bool,
    /// Interpret everything
    #[arg(long)]
    no_jit: bool,
    /// Compile on the script's own thread, so that every run makes the same decisions
    #[arg(long)]
    no_compiler_thread: bool,
    /// Keep a shadow stack, to see what one costs
    #[arg(long)]
    shadow_stack: bool,
}

fn main() -> ExitCode {
    match run(&Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("example-jit: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(arguments: &Arguments) -> Result<()> {
    let (file, source) = match &arguments.script {
        Some(path) => {
            let source =
                std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
            (std::path::absolute(path)?.display().to_string(), source)
        }
        None => (DEMO_FILE.into(), DEMO.into()),
    };
    let program = example_jit::parse(&file, &source).map_err(|error| anyhow!("{file}:{error}"))?;
    let jit = JitSettings { in_background: !arguments.no_compiler_thread, ..JitSettings::default() };
    let settings = Settings {
        jit: (!arguments.no_jit).then_some(jit),
        tracking: if arguments.shadow_stack { Tracking::ShadowStack(Arc::default()) } else { Tracking::Off },
    };
    let mut write_error = None;
    let print = |value| write_error = write_error.take().or_else(|| writeln!(io::stdout(), "{value}").err());
    let mut vm = Vm::new(program, settings, print).context("cannot set up the JIT")?;

    if !arguments.no_profile {
        skink::start(&skink::Options::new().allocations(arguments.alloc))?;
    }
    let started = Instant::now();
    let outcome = vm.run();
    eprintln!("Ran for {:.4} s", started.elapsed().as_secs_f64());
    if !arguments.no_profile {
        skink::stop()?;
        skink::save(PROFILE)?;
        eprintln!("Saved {PROFILE}. Try `skink report` and `skink explain`.");
    }

    drop(vm);
    outcome.map_err(|exception| anyhow!("{file}:{exception}"))?;
    write_error.map_or(Ok(()), Err).context("cannot print")
}
