//! `diff`, `compare`, `alerts` and `bisect`. Their error rates are tested on seeded numbers, in `skink-stats`.

mod alerts;
mod allocations;
mod benchmark_tools;
mod bisect;
mod ci_workflow;
mod compare;
mod diff;
mod doubts;
mod limits;

use std::process::Output;

use serde_json::Value;

use crate::support::{Sandbox, assert_contains, text};

#[track_caller]
fn with_status(status: i32, output: Output) -> Output {
    assert_eq!(output.status.code(), Some(status), "{}{}", text(&output.stdout), text(&output.stderr));
    output
}

#[track_caller]
fn printed(sandbox: &Sandbox, status: i32, arguments: &[&str]) -> String {
    text(&with_status(status, sandbox.skink(arguments).output().unwrap()).stdout)
}

#[track_caller]
fn json(sandbox: &Sandbox, status: i32, arguments: &[&str]) -> Value {
    serde_json::from_str(&printed(sandbox, status, &[&[arguments[0], "--json"], &arguments[1..]].concat()))
        .unwrap()
}

#[track_caller]
fn assert_refused(sandbox: &Sandbox, arguments: &[&str], complaint: &str) {
    let output = with_status(2, sandbox.skink(arguments).output().unwrap());
    assert_contains(&text(&output.stderr), complaint);
    assert_eq!(text(&output.stdout), "");
}
