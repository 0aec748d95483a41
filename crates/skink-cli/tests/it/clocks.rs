use xtask::tools::node;

use crate::support::*;

/// A thread that shares its CPU can run between the kernel's ticks for a while, and that time is `[not sampled]`.
#[track_caller]
fn assert_time(run: &Recorded, found_ms: f64, expected_ms: f64, tolerance_ms: f64) {
    let unseen_ms = run.stacks.ms_through(&["[not sampled]"]).min(expected_ms / 3.0);
    let unseen_ms = if run.report.0["sampling"]["clock"] == "perf" { 0.0 } else { unseen_ms };
    assert_near(found_ms + unseen_ms / 2.0, expected_ms, tolerance_ms + unseen_ms / 2.0);
}

#[test]
fn two_equal_threads_get_half_each() {
    let sandbox = Sandbox::new();
    let program = sandbox.gcc("threads", "");
    for clock in ["auto", "timer"] {
        let run = sandbox.record(&format!("--clock {clock}"), &[&program]);
        let total_ms = number(&run.report.0["total_ms"]);
        for function in ["first", "second"] {
            assert_time(&run, run.report.total_ms(function), 0.5 * total_ms, 0.03 * total_ms);
        }
        assert_near(100.0 * total_ms / number(&run.report.0["cpu_ms"]), 100.0, 5.0);
        assert!(!sandbox.report("--thread first-thread").names().contains(&"second"));
    }
}

#[test]
fn system_time_goes_to_the_function_that_made_the_call() {
    let sandbox = Sandbox::new();
    let program = sandbox.gcc("system_time", "");
    for clock in ["auto", "timer"] {
        let run = sandbox.record(&format!("--clock {clock}"), &[&program]);
        let (measured, total_ms) = (run.stdout.trim().parse().unwrap(), number(&run.report.0["total_ms"]));
        let assert_percent = |found_ms, percent: f64, points: f64| {
            assert_time(&run, found_ms, percent / 100.0 * total_ms, points / 100.0 * total_ms)
        };
        // From glibc 2.41, `read` leaves no frame of its own.
        let is_reading =
            |frames: &[String]| frames.iter().skip_while(|name| *name != "in_system_calls").nth(1).is_some();
        assert_percent(run.stacks.ms_where(is_reading), measured, 6.0);
        assert_percent(run.report.total_ms("in_user_code"), 100.0 - measured, 6.0);
        assert_percent(run.report.category_ms("System"), measured, 8.0);
    }
}

/// The rate of the kernel's tick, which limits a CPU timer. The coarse clock advances once in each tick.
fn tick_rate() -> f64 {
    let mut resolution = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a local.
    assert_eq!(unsafe { libc::clock_getres(libc::CLOCK_MONOTONIC_COARSE, &mut resolution) }, 0);
    1e9 / resolution.tv_nsec as f64
}

#[test]
fn the_rate_is_the_one_asked_for() {
    let sandbox = Sandbox::new();
    let program = sandbox.gcc("burn", "");
    let (clock, highest_rate) = if has_perf_events() { ("perf", f64::MAX) } else { ("timer", tick_rate()) };
    for (options, asked) in [("", 1000.0), ("--rate 100", 100.0), ("--rate 4000", 4000.0)] {
        let rate = highest_rate.min(asked);
        let run = sandbox.record(options, words![program, "1000"]);
        assert_eq!(run.report.0["sampling"]["clock"], clock);
        assert_near(run.report.sampling("achieved_rate_hz"), rate, 0.2 * rate);
        assert_time(&run, run.report.total_ms("work"), 1000.0, 60.0);
    }
}

#[test]
fn where_perf_is_refused_or_fatal_the_timer_takes_over() {
    for action in ["SECCOMP_RET_ERRNO|EPERM", "SECCOMP_RET_KILL_PROCESS"] {
        let sandbox = Sandbox::new();
        let mut command = sandbox.command(sandbox.gcc("refuse_perf", &format!("-DACTION={action}")));
        let run = sandbox.recorded(succeed(command.args(words![
            skink(),
            "record",
            sandbox.gcc("burn", ""),
            "1000"
        ])));
        assert_eq!(run.report.0["sampling"]["clock"], "timer");
        let rate = run.report.sampling("achieved_rate_hz");
        assert_contains(&run.summary, &format!("at {rate} Hz of 1000 asked (CPU timer"));
        assert_time(&run, run.report.total_ms("work"), 1000.0, 60.0);
    }
}

#[test]
fn a_filter_that_the_target_installs_does_not_get_it_killed() {
    let sandbox = Sandbox::new();
    let launcher = sandbox.gcc("refuse_perf", "-DACTION=SECCOMP_RET_KILL_PROCESS");
    let run = sandbox.record("", words![launcher, sandbox.gcc("burn", ""), "300"]);
    assert_eq!(run.report.0["sampling"]["clock"], "mixed");
    assert_time(&run, run.report.total_ms("work"), 300.0, 60.0);
}

/// How many calls failed, how often a sleep of a second was woken, and whether a write was short.
fn waits(run: &Recorded) -> [u32; 3] {
    run.stdout
        .split_whitespace()
        .map(|number| number.parse().unwrap())
        .collect::<Vec<_>>()
        .try_into()
        .unwrap()
}

#[test]
fn no_system_call_is_interrupted_by_default() {
    let sandbox = Sandbox::new();
    let program = sandbox.gcc("waits", "");
    for options in ["--rate 10000", "--clock timer"] {
        let run = sandbox.record(options, &[&program]);
        assert_eq!(waits(&run), [0, 1, 0]);
        assert_eq!(run.report.category_ms("Waiting"), 0.0);
        assert_contains(&run.summary, "--wall");
    }
}

#[test]
fn wall_samples_waits_without_failing_them_or_waking_them_again() {
    let sandbox = Sandbox::new();
    let run = sandbox.record("--wall", &[sandbox.gcc("waits", "")]);
    let [failures, wakes, short_writes] = waits(&run);
    assert_eq!((failures, short_writes), (0, 0));
    assert!(wakes <= 4, "woken {wakes} times");
    assert_near(run.stacks.ms_through(&["main", "long_sleep"]), 1000.0, 100.0);
    assert!(run.stacks.ms_through(&["main", "short_waits"]) > 300.0, "{}", run.summary);
    assert_near(sandbox.report("--measure cpu").total_ms("work"), 370.0, 100.0);
    assert!(run.report.total_ms("[waiting, no stack]") > 100.0);
    let main_thread = number(&run.report.rows("threads")[0]["total_ms"]);
    assert!(main_thread <= number(&run.report.0["duration_ms"]));
}

#[test]
fn wall_shows_the_javascript_that_blocks() {
    let script = "(function blocks() { Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 700) })(); setTimeout(() => {}, 500)";
    let sandbox = Sandbox::new();
    let run = sandbox.record("--wall", words![node(24), "-e", script]);
    assert_near(run.report.total_ms("blocks"), 700.0, 100.0);
    assert_near(run.stacks.ms_through(&["_start", "uv_run"]), 500.0, 100.0);

    // Ten helper threads wait throughout, and would leave the function a twentieth of the total.
    let row = run.summary.lines().find(|line| line.contains(" blocks ")).unwrap();
    let percent: f64 =
        row.split_whitespace().find_map(|word| word.strip_suffix('%')).unwrap().parse().unwrap();
    assert!(percent > 25.0 && row.contains("waiting: lock"), "{}", run.summary);
    assert_contains(&run.summary, "Waiting by kind: ");
    let tree =
        text(&succeed(&mut sandbox.skink(&["report", "--tree", "--js-only", "--function", "blocks"])).stdout);
    assert_contains(tree.split_once(" blocks").unwrap().1, "[waiting: lock]");
}

#[test]
fn a_thread_gives_up_its_perf_event_only_while_it_sleeps_very_often() {
    let sandbox = Sandbox::new();
    let run = sandbox.record("", &[sandbox.gcc("switches", "-pthread")]);
    assert_eq!(run.stdout, if has_perf_events() { "1 0 1\n" } else { "0 0 0\n" });
}
