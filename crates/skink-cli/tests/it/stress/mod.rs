//! Sampled at 10 kHz, a target must not crash, hang or change its output. `cargo xtask stress` runs these for longer.

mod programs;
mod strangers;
mod surroundings;
mod v8;

use std::ffi::{OsStr, OsString};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Output};

use xtask::STRESS_SCALE_VARIABLE;

use crate::support::*;

const NOBODY: &str = "--reuid=65534 --regid=65534 --clear-groups";

fn build(sandbox: &Sandbox, name: &str) -> OsString {
    sandbox.build("gcc", &format!("stress/{name}.c"), name, "-Wl,-z,now").into()
}

fn recording(target: &[OsString]) -> Vec<OsString> {
    [words![skink(), "record", "--rate", "10000", "--"], target].concat()
}

pub fn scale() -> u32 {
    std::env::var(STRESS_SCALE_VARIABLE).map_or(1, |scale| scale.parse().unwrap())
}

/// `timeout` ends its whole process group.
fn with_deadline(sandbox: &Sandbox, words: &[OsString]) -> Command {
    let mut command = sandbox.command("timeout");
    command.args(["--signal=KILL", &(120 * scale()).to_string()]).args(words);
    command
}

fn shell_status(output: &Output) -> i32 {
    output.status.code().unwrap_or_else(|| 128 + output.status.signal().unwrap())
}

/// Runs the target plainly and recorded, each as the last arguments of `wrapper`.
#[track_caller]
fn assert_unchanged_in(
    sandbox: &Sandbox,
    wrapper: &[OsString],
    target: &[OsString],
    status: i32,
) -> Recorded {
    let run = |words: &[OsString]| with_deadline(sandbox, &[wrapper, words].concat()).output().unwrap();
    let (plain, recorded) = (run(target), run(&recording(target)));
    assert_eq!(shell_status(&plain), status, "without Skink: {}{}", text(&plain.stdout), text(&plain.stderr));
    assert_eq!(
        (shell_status(&recorded), text(&recorded.stdout)),
        (status, text(&plain.stdout)),
        "{}",
        text(&recorded.stderr)
    );
    let run = sandbox.recorded(recorded);
    assert!(run.report.sampling("cpu_samples") > 0.0, "{}", run.summary);
    run
}

#[track_caller]
fn assert_unchanged(sandbox: &Sandbox, target: &[OsString]) -> Recorded {
    assert_unchanged_in(sandbox, &[], target, 0)
}

fn as_nobody() -> Vec<OsString> {
    as_root()
        .into_iter()
        .chain(["setpriv"].into_iter().chain(NOBODY.split(' ')).map(OsString::from))
        .collect()
}

/// A wrapper that runs `script`, and then its arguments.
fn after(script: &str) -> Vec<OsString> {
    words!["bash", "-ec", format!("{script}; exec \"$@\""), OsStr::new("bash")].to_vec()
}
