//! Installs and locates the external programs that the tests and the benchmark run.

pub mod build;
pub mod c_library;
pub mod checks;
pub mod debian;
pub mod fastify;
pub mod mozjs;
pub mod npm;
pub mod platform;
pub mod probe_example;
pub mod tools;

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

/// The packages that are built for the tests. The CLI's build script builds the other two, and they have no tests of their own.
pub const TESTED_PACKAGES: [&str; 3] =
    ["--workspace", "--exclude=skink-instrument", "--exclude=skink-trace-agent"];

/// How many times longer the stress tests run.
pub const STRESS_SCALE_VARIABLE: &str = "SKINK_STRESS_SCALE";

pub fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask lies in the workspace")
}

pub fn cargo() -> Command {
    let mut command = Command::new(env!("CARGO"));
    command.current_dir(workspace());
    command
}

pub fn run(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| format!("cannot run {:?}", command.get_program()))?;
    let words = Vec::from_iter([command.get_program()].into_iter().chain(command.get_args()));
    ensure!(status.success(), "`{}` failed: {status}", words.join(" ".as_ref()).display());
    Ok(())
}

/// Runs the command, and returns its standard output.
pub fn output(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot run {:?}", command.get_program()))?;
    ensure!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}
