//! However the target or the recorder ends, the other one is unharmed.

use std::os::unix::process::ExitStatusExt;

use xtask::tools::node;

use crate::support::*;

fn start(sandbox: &Sandbox, mode: &str) -> (Running, u32) {
    let mut run = Running::start(&mut sandbox.recorder("", words![node(24), program("busy.js"), mode]));
    let target = run.ready();
    (run, target)
}

#[track_caller]
fn assert_holds_the_work(sandbox: &Sandbox) {
    assert!(sandbox.report("").total_ms("beforeTheEnd") > 250.0);
}

#[test]
fn a_killed_or_crashed_target_loses_nothing() {
    for number in [libc::SIGKILL, libc::SIGTERM, libc::SIGINT, libc::SIGABRT] {
        let sandbox = Sandbox::new();
        let (mut run, target) = start(&sandbox, "wait");
        signal(target, number);
        assert_eq!(run.status().signal(), Some(number));
        assert_eq!(sandbox.profile().run.exit_status, 128 + number);
        assert_holds_the_work(&sandbox);
    }
}

#[test]
fn a_segmentation_fault_loses_nothing() {
    let sandbox = Sandbox::new();
    let program = sandbox.gcc("deep", "-DLEVELS=1 -DFRAME_BYTES=1 -DCRASH");
    let output = sandbox.recorder("", &[program]).output().unwrap();
    assert_eq!(output.status.signal(), Some(libc::SIGSEGV));
    sandbox.recorded(output).stacks.assert_always(&["main", "bottom"], 600.0);
}

#[test]
fn signals_are_forwarded_once_and_the_shutdown_is_recorded() {
    use libc::{SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGUSR2};
    for (number, name) in
        [(SIGTERM, "TERM"), (SIGINT, "INT"), (SIGHUP, "HUP"), (SIGUSR1, "USR1"), (SIGUSR2, "USR2")]
    {
        let sandbox = Sandbox::new();
        let (mut run, _) = start(&sandbox, "graceful");
        signal(run.child.id(), number);
        assert_eq!(run.line(), format!("got SIG{name}"));
        assert_eq!(run.exit_code(), Some(7));
        assert!(sandbox.report("").total_ms("shuttingDown") > 200.0);
    }
}

#[test]
fn ctrl_c_in_a_terminal_arrives_once() {
    let sandbox = Sandbox::new();
    let command = format!(
        "exec {} record -- {} {} graceful",
        skink().display(),
        node(24).display(),
        program("busy.js").display()
    );
    let mut run = Running::start(sandbox.command("script").args([
        "--quiet",
        "--return",
        "--command",
        &command,
        "/dev/null",
    ]));
    run.ready();
    run.send("\x03");
    assert_eq!(run.line().trim_start_matches("^C"), "got SIGINT");
    assert_eq!(run.exit_code(), Some(7));
    assert_holds_the_work(&sandbox);
}

#[test]
fn it_works_as_pid_1_and_reaps_orphans() {
    let sandbox = Sandbox::new();
    let orphan =
        "orphan=$(sh -c 'sleep 0.1 >/dev/null & echo $!'); while [ -e /proc/$orphan ]; do sleep 0.1; done";
    let script = format!(
        "{orphan}; echo parent $PPID; exec {} {} graceful",
        node(24).display(),
        program("busy.js").display()
    );
    let mut command = sandbox.command("unshare");
    command.args([
        "--map-root-user",
        "--pid",
        "--fork",
        "--kill-child",
        "--mount-proc",
        skink().to_str().unwrap(),
        "record",
        "--",
        "sh",
        "-c",
        &script,
    ]);
    let mut run = Running::start(&mut command);
    assert_eq!(run.line(), "parent 1");
    run.ready();
    let processes = succeed(std::process::Command::new("pgrep").args(["-P", &run.child.id().to_string()]));
    signal(text(&processes.stdout).trim().parse().unwrap(), libc::SIGTERM);
    assert_eq!(run.line(), "got SIGTERM");
    assert_eq!(run.exit_code(), Some(7));
    assert_holds_the_work(&sandbox);
}

#[test]
fn the_target_and_its_later_children_outlive_a_killed_recorder() {
    let sandbox = Sandbox::new();
    let (mut run, _) = start(&sandbox, "wait");
    signal(run.child.id(), libc::SIGKILL);
    assert_eq!(run.exit_code(), None);
    run.send("\n");
    assert_eq!(run.line(), "child ran");
    assert_eq!(std::fs::read_dir(sandbox.path("")).unwrap().count(), 0);
}

#[test]
fn a_signal_from_the_target_to_its_parent_does_not_come_back() {
    let run = Sandbox::new().record("", &["sh", "-c", "kill -USR1 $PPID; sleep 0.3; echo alive"]);
    assert_eq!(run.stdout, "alive\n");
}

#[test]
fn a_child_that_outlives_the_recording_runs_on_without_clocks() {
    let sandbox = Sandbox::new();
    let spin = "i=0; while [ $i -lt 100000 ]; do i=$((i+1)); done";
    let script = format!(
        "exec 3<&0; sh -c 'echo started; read go <&3; {spin}; grep -c perf_event /proc/$$/maps; (echo forked)' & sleep 0.2"
    );
    let mut run = Running::start(&mut sandbox.recorder("", &["sh", "-c", &script]));
    assert_eq!((run.line(), run.exit_code()), ("started".to_owned(), Some(0)));
    run.send("\n");
    assert_eq!([run.line(), run.line()], ["0", "forked"]);
}
