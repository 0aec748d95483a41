//! V8 moves, flushes, deoptimizes and reuses code while workers come and go. No frame may get a wrong name.

use xtask::tools::node;

use super::*;

/// The generation and the index of a function of `churn.js`.
fn parse(name: &str) -> Option<(u32, u32)> {
    let (generation, index) = name.strip_prefix('g')?.split_once("_f")?;
    Some((generation.parse().ok()?, index.parse().ok()?))
}

fn is_call_of_the_program(caller: &str, callee: &str) -> bool {
    match parse(callee) {
        None => true,
        Some((_, 0)) => caller == "driver",
        Some((generation, index)) => parse(caller) == Some((generation, (index - 1) / 2)),
    }
}

fn churn(flags: &str) {
    let sandbox = Sandbox::new();
    for (seed, major) in (1..=scale()).flat_map(|seed| (20..=26).map(move |major| (seed, major))) {
        let mut target = words![node(major), "--expose-gc"].to_vec();
        target.extend(flags.split(' ').map(OsString::from));
        target.extend_from_slice(words![
            program("stress/churn.js"),
            (100 * seed + major).to_string(),
            "1500"
        ]);
        let run = sandbox.recorded(succeed(&mut with_deadline(&sandbox, &recording(&target))));
        let context = format!("{target:?}\n{}", run.summary);

        for (frames, _) in &sandbox.stacks("--js-only").0 {
            let is_gap = |name: &str| name.starts_with('[');
            let is_possible =
                |pair: &[String]| is_gap(&pair[0]) || is_call_of_the_program(&pair[0], &pair[1]);
            assert!(frames.windows(2).all(is_possible), "{frames:?} in {context}");
        }
        assert!(
            run.stacks.ms_where(|frames| frames.iter().any(|name| parse(name).is_some())) > 0.0,
            "{context}"
        );
        let unknown = run.report.sampling("stacks_with_unknown_frames");
        assert!(unknown < 0.01 * run.report.sampling("cpu_samples"), "{unknown} are unknown in {context}");
    }
}

#[test]
fn compaction_and_flushing() {
    churn("--stress-compaction --stress-flush-code");
}

#[test]
fn deopt_storms() {
    churn("--deopt-every-n-times=3000");
}
