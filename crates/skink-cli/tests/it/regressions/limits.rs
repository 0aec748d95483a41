//! `compare` under a small budget, and with a limit on one run.

use std::fs::{self, File};

use super::{assert_refused, json};
use crate::support::Sandbox;

#[test]
fn the_smallest_budgets_decide_a_large_change() {
    for runs in ["--max-runs=3", "--max-runs=6"] {
        let sandbox = Sandbox::new();
        // Each run prints a slightly larger number than the last.
        let [base, new] = [2, 20].map(|tens| format!("echo >> runs{tens}; echo {tens}$(wc -l < runs{tens})"));
        let found = json(&sandbox, 1, &["compare", runs, "--no-cause", "--pattern=(.+)", &base, &new]);
        assert!(found["change"]["low"].as_f64().unwrap() > 100.0, "{found}");
    }
    assert_refused(&Sandbox::new(), &["compare", "--max-runs=2", "true", "true"], "2 is not in 3..");
}

#[test]
fn a_run_that_hangs_is_killed_with_its_descendants() {
    let sandbox = Sandbox::new();
    // The grandchild holds the lock for as long as it lives.
    let hangs = "flock lock sh -c 'echo waiting >&2; sleep 1000; touch finished'; true";
    let complaint = "ran longer than the --timeout of 2s, and was killed\n  | waiting";
    assert_refused(&sandbox, &["compare", "--timeout=2s", hangs, hangs], complaint);
    File::open(sandbox.path("lock")).unwrap().lock().unwrap();
    assert!(!fs::exists(sandbox.path("finished")).unwrap());
}

#[test]
fn a_timeout_leaves_other_runs_alone() {
    let sandbox = Sandbox::new();
    let found = json(&sandbox, 0, &["compare", "--timeout=1h", "--pattern=(.+)", "echo 1", "echo 1"]);
    assert_eq!(found["verdict"], "no-change");
    assert_refused(&sandbox, &["compare", "--timeout=1h", "true", "exit 3"], "exit status: 3");
    assert_refused(&sandbox, &["compare", "--timeout=0", "true", "true"], "a time above zero");
}
