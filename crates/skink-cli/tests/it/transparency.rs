//! The target behaves as it would without Skink.

use std::fs::{self, File};
use std::path::Path;

use xtask::tools::node;

use crate::support::*;

fn files_below(folder: &Path) -> Vec<String> {
    let found =
        succeed(std::process::Command::new("find").current_dir(folder).args([".", "!", "-type", "d"]));
    let mut files: Vec<_> = text(&found.stdout).lines().map(str::to_owned).collect();
    files.sort();
    files
}

#[test]
fn input_output_arguments_descriptors_and_status_are_the_same() {
    let script = "process.stdout.write(fs.readFileSync(0)); console.error('to stderr');
        console.log(process.execArgv.length, process.argv.slice(1), fs.readdirSync('/proc/self/fd').length);
        process.exitCode = 42";
    for major in [20, 24] {
        let sandbox = Sandbox::new();
        let input = sandbox.write("input", b"binary \xff\0 input\n".repeat(1000));
        let target = words![node(major), "-e", script, "--", "--rate", "a b"];
        let plain = sandbox
            .command(&target[0])
            .args(&target[1..])
            .stdin(File::open(&input).unwrap())
            .output()
            .unwrap();
        let recorded = sandbox.recorder("", target).stdin(File::open(&input).unwrap()).output().unwrap();
        assert_eq!((recorded.status.code(), plain.status.code()), (Some(42), Some(42)));
        assert_eq!(text(&recorded.stdout[16_000..]), text(&plain.stdout[16_000..]));
        assert!(recorded.stdout == plain.stdout && recorded.stderr.starts_with(b"to stderr\n"));
    }
}

#[test]
fn inherited_signal_state_reaches_the_target() {
    let sandbox = Sandbox::new();
    let show = "grep -E 'SigBlk|SigIgn' /proc/self/status";
    for ignored in ["QUIT", "PIPE HUP INT"] {
        let through = |prefix: &str| {
            succeed(sandbox.command("sh").args(["-c", &format!("trap '' {ignored}; {prefix} {show}")])).stdout
        };
        assert_eq!(text(&through(&format!("{} record --", skink().display()))), text(&through("")));
    }
}

#[test]
fn nothing_is_left_behind_but_the_profile_and_the_cached_agent() {
    let sandbox = Sandbox::new();
    sandbox.record("", words![node(24), program("workers.js")]);
    let files = files_below(sandbox.root());
    assert!(
        matches!(&files[..], [agent, profile] if agent.starts_with("./cache/skink/libskink-agent-") && profile == "./work/profile.json.gz"),
        "{files:?}"
    );
}

#[test]
fn a_damaged_agent_is_replaced_and_a_shared_cache_is_not_used() {
    use std::os::unix::fs::PermissionsExt;
    let sandbox = Sandbox::new();
    let agent_in_use = || sandbox.record("", &["sh", "-c", "printf %s \"$LD_PRELOAD\""]).stdout;
    let agent = agent_in_use();
    let content = fs::read(&agent).unwrap();
    fs::remove_file(&agent).unwrap();
    fs::write(&agent, &content[..100]).unwrap();
    assert_eq!(agent_in_use(), agent);
    assert!(fs::read(&agent).unwrap() == content);

    fs::set_permissions(sandbox.root().join("cache/skink"), fs::Permissions::from_mode(0o777)).unwrap();
    let mut command = sandbox.recorder("", &["sh", "-c", "printf %s \"$LD_PRELOAD\""]);
    let elsewhere = text(&succeed(command.env("HOME", sandbox.root())).stdout);
    assert!(Path::new(&elsewhere).starts_with(sandbox.root().join(".cache/skink")), "{elsewhere}");
}

#[test]
fn nodes_own_profilers_still_work_beside_it() {
    for major in [20, 24] {
        let sandbox = Sandbox::new();
        let run = sandbox.record(
            "",
            words![node(major), "--cpu-prof", "--cpu-prof-name=own.json", program("busy.js"), "exit"],
        );
        assert!(run.report.total_ms("beforeTheEnd") > 150.0);
        assert_contains(&fs::read_to_string(sandbox.path("own.json")).unwrap(), "beforeTheEnd");

        let run = sandbox.record("", words![node(major), "--prof", program("busy.js"), "exit"]);
        assert!(run.report.total_ms("beforeTheEnd") > 150.0);
        assert!(
            run.report.sampling("stacks_with_unknown_frames") < 0.02 * run.report.sampling("cpu_samples")
        );
        let log = files_below(&sandbox.path("")).into_iter().find(|name| name.ends_with("-v8.log")).unwrap();
        let processed = succeed(sandbox.command(node(major)).args(["--prof-process", &log]));
        assert_contains(&text(&processed.stdout), "beforeTheEnd");
    }
}

#[test]
fn the_samplers_signal_may_be_blocked_handled_and_left_pending_across_exec() {
    let sandbox = Sandbox::new();
    let program = sandbox.gcc("signals", "");
    let plain = text(&succeed(&mut sandbox.command(&program)).stdout);
    assert_contains(&plain, "received 1");
    // On a busy machine a thread also runs between ticks, where the timer does not see it.
    for (clock, tolerance_ms) in [("auto", 60.0), ("timer", 120.0)] {
        let run = sandbox.record(&format!("--clock {clock}"), &[&program]);
        assert_eq!(run.stdout, plain);
        for function in ["all_blocked", "with_own_handler", "after_reset", "urg_blocked", "after_exec"] {
            assert_sampled(run.report.total_ms(function), 300.0, tolerance_ms);
        }
        assert!(run.stacks.ms_through(&["unblock"]) < 80.0, "{}", run.summary);
        assert!(
            run.report.total_ms("[not sampled]") > 220.0 && !run.report.names().contains(&"both_blocked"),
            "{}",
            run.summary
        );
    }
}

#[test]
fn a_program_that_turns_the_alignment_check_on_runs_and_keeps_it() {
    let sandbox = Sandbox::new();
    let run = sandbox.record("", &[sandbox.gcc("alignment_check", "")]);
    assert!(run.report.total_ms("checked") > least(200.0), "{}", run.summary);
}

#[test]
fn a_program_built_with_address_sanitizer_runs() {
    let sandbox = Sandbox::new();
    let run = sandbox.record("", &[sandbox.gcc("threads", "-fsanitize=address")]);
    assert!(run.report.total_ms("first") > 800.0 && run.report.total_ms("second") > 800.0);
}

#[test]
fn a_program_with_its_own_snapshot_still_starts() {
    for major in [20, 24] {
        let sandbox = Sandbox::new();
        let main = "function restored() { for (let i = 0; i < 3e8; i++); console.log('ran') }";
        sandbox.write(
            "app.js",
            format!("{main} require('v8').startupSnapshot.setDeserializeMainFunction(restored)"),
        );
        succeed(sandbox.command(node(major)).args([
            "--snapshot-blob",
            "app.blob",
            "--build-snapshot",
            "app.js",
        ]));
        let run = sandbox.record("", words![node(major), "--snapshot-blob", "app.blob"]);
        assert_eq!(run.stdout, "ran\n");
        assert!(run.report.self_ms("restored") > 20.0, "{}", run.summary);
    }
}

#[test]
fn c11_threads_are_sampled_and_exec_fits_a_small_signal_stack() {
    let sandbox = Sandbox::new();
    let run = sandbox.record("", &[sandbox.gcc("strict_c", "-std=c11 -Wl,-z,now")]);
    assert_eq!(run.stdout, "exec ran\n");
    assert_sampled(run.report.total_ms("in_c11_thread"), 300.0, 60.0);
}
