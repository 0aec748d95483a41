//! Under default settings nothing is lost or leaked, and nothing false is said.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use skink_profile::input::Input;
use xtask::tools::node;

use crate::support::*;

#[test]
fn no_urgent_signal_of_the_targets_is_lost() {
    let sandbox = Sandbox::new();
    let program = sandbox.gcc("urgent_signals", "");
    for options in ["--rate 10000", "--wall"] {
        let run = sandbox.record(options, &[&program]);
        assert_eq!(run.stdout, "2000\n");
        assert!(run.report.total_ms("spin") > least(50.0), "{}", run.summary);
    }
    for order in ["before", "after"] {
        let run = sandbox.record("", words![program, order]);
        assert_eq!(run.stdout, "0\n");
        assert!(run.report.total_ms("spin") > least(50.0), "{}", run.summary);
    }
}

#[test]
fn a_static_parent_can_start_both_a_musl_child_and_a_profiled_one() {
    let sandbox = Sandbox::new();
    sandbox.gcc("exec_arguments", "-static");
    sandbox.gcc("burn", "");
    sandbox.build("musl-gcc", "burn.c", "musl", "");
    let script = "exec 2>&1; ./exec_arguments ./musl 1 && ./exec_arguments ./burn 200 && echo both ran";
    let run = sandbox.record("", &["sh", "-c", script]);
    assert_eq!(run.stdout, "both ran\n");
    assert!(run.report.total_ms("work") > 100.0);
    let seen = sandbox.record("", &["./exec_arguments", "/usr/bin/printenv", "LD_PRELOAD"]).stdout;
    assert!(seen.starts_with('/'), "{seen}");
}

#[test]
fn a_go_program_with_cgo_is_preempted_and_can_start_a_musl_child() {
    let sandbox = Sandbox::new();
    sandbox.build("musl-gcc", "burn.c", "musl", "");
    let cache = xtask::workspace().join("target/tmp/go-cache");
    succeed(
        sandbox
            .command("go")
            .args(words!["build", "-o", "preempted", program("preempted.go")])
            .env("GOCACHE", cache)
            .env("CGO_ENABLED", "1"),
    );
    let run = sandbox.record("--rate 10000", &["timeout", "120", "./preempted", "./musl"]);
    assert_eq!(run.stdout, "collected; child: <nil>\n");
}

#[test]
fn children_are_profiled_after_the_cache_is_deleted() {
    let sandbox = Sandbox::new();
    sandbox.gcc("burn", "");
    let run = sandbox.record("", &["sh", "-c", "exec 2>&1; rm -r ../cache/skink; ./burn 200; exit"]);
    assert_eq!((&*run.stdout, run.report.rows("warnings")), ("", &[][..]));
    assert!(run.report.total_ms("work") > 100.0);
}

#[test]
fn a_target_with_another_root_gets_its_own_symbols() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("outside")).unwrap();
    fs::create_dir(sandbox.path("inside")).unwrap();
    // Without build ids, nothing but the path tells the two files apart.
    sandbox.build("gcc", "burn.c", "outside/burn", "-Wl,--build-id=none -Dwork=outside_work");
    sandbox.build("gcc", "burn.c", "inside/burn", "-Wl,--build-id=none -Dwork=inside_work");
    let script = "mount --bind inside outside && exec $PWD/outside/burn 1000";
    let mut command = sandbox.command("unshare");
    command.args(words![
        "--map-root-user",
        skink(),
        "record",
        "--",
        "unshare",
        "--mount",
        "sh",
        "-c",
        script
    ]);
    let report = sandbox.recorded(succeed(&mut command)).report;
    assert!(report.total_ms("inside_work") > 500.0 && !report.names().contains(&"outside_work"));
}

#[test]
fn deep_and_varied_stacks_are_saved_under_a_limit_on_memory() {
    let sandbox = Sandbox::new();
    let script = "let state = 1; const next = () => all[(state = (Math.imul(state, 1103515245) + 12345) | 0) >>> 31];
        function leaf() { let sum = 0; for (let i = 0; i < 2e4; i++) sum += Math.sqrt(i); return sum; }
        const all = [function left(n) { return n ? next()(n - 1) + 1 : leaf(); }, function right(n) { return n ? next()(n - 1) + 2 : leaf(); }];
        while (process.cpuUsage().user < 4e6) next()(2000);";
    let mut command = sandbox.command("prlimit");
    command.args(words![
        "--data=200000000:",
        skink(),
        "record",
        "-q",
        "--",
        "prlimit",
        "--data=unlimited",
        node(24),
        "-e",
        script
    ]);
    succeed(&mut command);
    let profile = sandbox.profile();
    assert!(profile.cpu_us() > 3_500_000, "{:?}", profile.run);
}

#[test]
fn profiles_and_pages_are_private_and_hold_no_secret_of_a_command_line() {
    let sandbox = Sandbox::new();
    sandbox.gcc("burn", "");
    fs::set_permissions(sandbox.write("profile.json.gz", ""), fs::Permissions::from_mode(0o644)).unwrap();
    let script = "./burn 100 --password ${1#*=} postgres://ada:${1#*=}@db; exit";
    let secret = "API_KEY=hunter2";
    let summary = sandbox.record("", &["sh", "-c", script, "--token=hunter2", secret]).summary;
    succeed(&mut sandbox.skink(&["view", "--html", "page.html"]));
    for name in ["profile.json.gz", "page.html"] {
        let mut file = fs::File::open(sandbox.path(name)).unwrap();
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        let content = Input::open(&mut file).unwrap().text().unwrap();
        assert!(content.contains("--password REDACTED") && !content.contains("hunter2"), "{name}");
    }
    assert_contains(&summary, "--token=REDACTED API_KEY=REDACTED");
}

#[test]
fn a_loop_on_a_busy_cpu_is_not_said_to_wait() {
    let sandbox = Sandbox::new();
    let program = sandbox.gcc("burn", "");
    // SAFETY: no arguments.
    let cpu = unsafe { libc::sched_getcpu() }.to_string();
    let _others = [(); 3]
        .map(|()| Running::start(sandbox.command("taskset").args(words!["-c", cpu, program, "60000"])));
    let run = sandbox.record("--wall", words!["taskset", "-c", cpu, program, "400"]);
    assert_contains(&run.summary, "were ready to run but had no CPU");
    assert!(run.stacks.ms_through(&["work", "[waiting for a CPU]"]) > 400.0, "{}", run.summary);
    let run = sandbox.record("", words!["taskset", "-c", cpu, program, "400"]);
    assert!(number(&run.report.0["runnable_ms"]) > 400.0);
    assert!(!(run.summary + &sandbox.explain(&[])).contains("mostly waited"));
}

#[test]
fn one_huge_name_does_not_make_a_huge_report() {
    let sandbox = Sandbox::new();
    sandbox.write("stacks", format!("main;{0} ({0}.js:1) 9000\nmain;small 1000\n", "x".repeat(1 << 20)));
    for line in ["report stacks", "report stacks --tree", "report stacks --bottom-up", "explain stacks main"]
    {
        let output = succeed(&mut sandbox.skink(&Vec::from_iter(line.split(' '))));
        assert!(output.stdout.len() < 5000, "{line}: {} bytes", output.stdout.len());
    }
}
