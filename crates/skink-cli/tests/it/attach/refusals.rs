//! A process that cannot be attached to is left alone, and the error says why.

use super::*;

#[track_caller]
fn assert_refused(command: &mut Command, cause: &str) {
    let output = command.output().unwrap();
    assert_contains(&text(&output.stderr), cause);
    assert_eq!(output.status.code(), Some(125));
}

#[test]
fn the_state_of_the_process_is_named() {
    let sandbox = Sandbox::new();
    assert_refused(&mut attacher(&sandbox, 1 << 30, ""), "there is no such process");

    let target = Plain::one_thread(&sandbox, "read");
    assert_refused(&mut attacher(&sandbox, target.pid, "--inspector"), "serves only Node.js");
    signal(target.pid, libc::SIGSTOP);
    eventually(|| proc_file(target.pid, "status").contains("T (stopped)"));
    assert_refused(&mut attacher(&sandbox, target.pid, ""), "it is stopped");
    signal(target.pid, libc::SIGCONT);
    eventually(|| proc_file(target.pid, "status").contains("S (sleeping)"));

    // SAFETY: no pointers, and the process is one that the test started.
    assert_eq!(unsafe { libc::ptrace(libc::PTRACE_SEIZE, target.pid, 0, 0) }, 0);
    assert_refused(&mut attacher(&sandbox, target.pid, ""), "is debugging it");
    target.assert_ends_well();

    let mut recorded =
        Running::start(&mut sandbox.recorder("-o other.json", words![sandbox.path("one_thread"), "read"]));
    assert_refused(&mut attacher(&sandbox, recorded.ready(), ""), "it is being recorded");
    recorded.send("\n");
    assert_eq!(recorded.exit_code(), Some(0));

    let target = Plain::start(
        &sandbox,
        words![sandbox.build("gcc", "attach/one_thread.c", "static", "-static"), "read"],
    );
    assert_refused(&mut attacher(&sandbox, target.pid, ""), "it is statically linked");
    target.assert_ends_well();
}

#[test]
fn a_seccomp_filter_is_named() {
    let sandbox = Sandbox::new();
    let target = Plain::one_thread(&sandbox, "read");
    let filter = sandbox.gcc("refuse_perf", "-DCALL=SYS_ptrace -DACTION=SECCOMP_RET_ERRNO|EPERM");
    assert_refused(
        sandbox.command(filter).args(words![skink(), "record", "--pid", target.pid.to_string()]),
        "seccomp filter",
    );
    target.assert_ends_well();
}

#[test]
fn a_filter_that_would_kill_the_process_is_found_first() {
    let sandbox = Sandbox::new();
    let filter = sandbox.gcc("refuse_perf", "-DCALL=SYS_memfd_create -DACTION=SECCOMP_RET_KILL_PROCESS");
    let target = Plain::start(
        &sandbox,
        words![filter, sandbox.build("gcc", "attach/one_thread.c", "one", ""), "epoll"],
    );
    let record = words![skink(), "record", "--pid", target.pid.to_string()];
    for (option, cause) in
        [("--no-new-privs", "does not allow memfd_create"), ("--bounding-set=-sys_admin", "--ignore-seccomp")]
    {
        let words = [&as_root()[..], words!["setpriv", option], record].concat();
        assert_refused(sandbox.command(&words[0]).args(&words[1..]), cause);
    }
    target.assert_ends_well();
}

#[test]
fn another_user_is_named_and_root_may_attach() {
    let sandbox = Sandbox::new();
    let program = sandbox.build("gcc", "attach/one_thread.c", "one_thread", "");
    let setpriv = |options: &str| {
        Vec::from_iter(
            as_root().into_iter().chain(format!("setpriv {options}").split(' ').map(OsString::from)),
        )
    };
    let words =
        [setpriv("--reuid=65534 --regid=65534 --clear-groups"), words![program, "vectors"].to_vec()].concat();
    let mut target = Running::start(sandbox.command(&words[0]).args(&words[1..]));
    let record = words![skink(), "record", "--duration=200ms", "--pid", target.ready().to_string()];
    let attacher = |options| {
        let words = [setpriv(options), record.to_vec()].concat();
        let mut command = sandbox.command(&words[0]);
        command.args(&words[1..]);
        command
    };
    assert_refused(
        &mut attacher("--bounding-set=-sys_ptrace"),
        "it runs as another user or group (user 65534)",
    );
    assert_contains(&text(&succeed(&mut attacher("--no-new-privs")).stderr), "count_in_vectors");
    target.send("\n");
    assert_eq!(target.exit_code(), Some(0));
}
