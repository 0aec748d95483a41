//! To its parent, Skink stops, continues and ends as its target does, and each signal reaches the target once.

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;

use xtask::tools::node;

use crate::support::*;

/// An interactive Bash in a pseudo-terminal.
struct Shell(Running);

impl Shell {
    fn start(sandbox: &Sandbox) -> Self {
        let mut command = sandbox.command("timeout");
        command.args(["-sKILL", "300", "script", "--quiet", "--command", "exec bash --norc -i", "/dev/null"]);
        Shell(Running::start(command.env("HISTFILE", "/dev/null").env("TERM", "xterm").env("LC_ALL", "C")))
    }

    /// Types the keys, and returns the rest of the next line that has `text`.
    fn type_until(&mut self, keys: &str, text: &str) -> String {
        self.0.send(keys);
        std::iter::repeat_with(|| self.0.line())
            .find_map(|line| Some(line.split_once(text)?.1.to_owned()))
            .unwrap()
    }
}

fn counter(sandbox: &Sandbox) -> PathBuf {
    sandbox.gcc("count_signals", "")
}

/// Waits for a child to stop or continue, and returns its status.
fn next_change(child: u32, flags: i32) -> i32 {
    let mut status = 0;
    // SAFETY: the pointer is to a local.
    assert_eq!(unsafe { libc::waitpid(child as i32, &mut status, flags) }, child as i32);
    status
}

fn signal_group(leader: u32, number: i32) {
    signal((leader as i32).wrapping_neg() as u32, number);
}

#[test]
fn ctrl_z_gives_the_prompt_back_and_fg_goes_on() {
    // With a terminal, `readline` takes Ctrl-Z as a key, and then stops only its own process.
    for terminal in [true, false] {
        let sandbox = Sandbox::new();
        let script = format!(
            "require('readline').createInterface({{ input: process.stdin, output: process.stdout, terminal: {terminal} }})
                .on('SIGCONT', function () {{ this.resume(); setImmediate(console.log, 'resumed') }})
                .on('line', function (line) {{ this.close(); console.log('leaving'); process.exit(Number(line)) }});
            if (!{terminal}) process.on('SIGCONT', () => console.log('resumed'));
            console.log('waiting');"
        );
        sandbox.write("app.js", script);
        let mut shell = Shell::start(&sandbox);
        shell.type_until(
            &format!("{} record -q -- {} app.js\n", skink().display(), node(24).display()),
            "waiting",
        );
        for _ in 0..2 {
            shell.type_until("\x1a", "Stopped");
            assert_eq!(shell.type_until("echo stopped' by' $?\n", "stopped by "), "148");
            shell.type_until("fg\n", "resumed");
        }
        shell.type_until("7\r", "leaving");
        assert_eq!(shell.type_until("echo ended' with' $?\n", "ended with "), "7");
        assert_eq!(sandbox.profile().run.exit_status, 7);
    }
}

#[test]
fn a_target_that_makes_its_own_group_can_read_the_terminal() {
    let sandbox = Sandbox::new();
    let mut shell = Shell::start(&sandbox);
    let target = "timeout 100 sh -c 'echo wait''ing; read line; echo got'' $line'";
    shell.type_until(&format!("{} record -q -- {target}\n", skink().display()), "waiting");
    assert_eq!(shell.type_until("word\n", "got w"), "ord");
    // This one is stopped by its read before Skink can know of its group.
    let target = "perl -e 'setpgrp; $| = 1; print qq(wait), qq(ing\\n); print qq(got ), scalar <STDIN>'";
    shell.type_until(&format!("{} record -q -- {target}\n", skink().display()), "waiting");
    assert_eq!(shell.type_until("word\n", "got w"), "ord");
}

#[test]
fn each_signal_arrives_once_whether_it_goes_to_skink_or_to_its_group() {
    let sandbox = Sandbox::new();
    let mut run = Running::start(sandbox.recorder("", &[counter(&sandbox)]).process_group(0));
    let (skink, _) = (run.child.id(), run.ready());
    // Once this has been forwarded, Skink is ready for all.
    signal(skink, libc::SIGUSR2);
    assert_eq!(run.line(), libc::SIGUSR2.to_string());
    for number in
        [libc::SIGTERM, libc::SIGINT, libc::SIGALRM, libc::SIGPIPE, libc::SIGABRT, libc::SIGWINCH, 40]
    {
        for send in [signal_group, signal] {
            send(skink, number);
            assert_eq!(run.line(), number.to_string());
            // Skink takes the lowest signal first, so it has dealt with the other by the time that this one arrives.
            signal(skink, 50);
            assert_eq!(run.line(), "50");
        }
    }
    signal(skink, libc::SIGQUIT);
    assert_eq!(run.exit_code(), Some(0));
}

#[test]
fn a_stream_of_one_signal_does_not_hold_up_another() {
    let sandbox = Sandbox::new();
    let mut run = Running::start(
        sandbox.recorder("", &["sh", "-c", "trap '' USR1; echo ready $$; read line"]).process_group(0),
    );
    run.ready();
    for round in 0.. {
        signal(run.child.id(), if round == 20 { libc::SIGTERM } else { libc::SIGUSR1 });
        std::thread::sleep(std::time::Duration::from_millis(2));
        if run.child.try_wait().unwrap().is_some() {
            break;
        }
        assert!(round < 30_000);
    }
    assert_eq!(sandbox.profile().run.exit_status, 128 + libc::SIGTERM);
}

#[test]
fn skink_stops_and_continues_with_a_target_that_is_signalled_alone() {
    let sandbox = Sandbox::new();
    let mut run = Running::start(sandbox.recorder("", &[counter(&sandbox)]).process_group(0));
    let (skink, target) = (run.child.id(), run.ready());
    for (stopped, number, continued) in
        [(target, libc::SIGSTOP, target), (skink, libc::SIGTSTP, skink), (target, libc::SIGTTIN, skink)]
    {
        signal(stopped, number);
        assert_eq!(libc::WSTOPSIG(next_change(skink, libc::WUNTRACED)), number);
        signal(continued, libc::SIGCONT);
        assert!(libc::WIFCONTINUED(next_change(skink, libc::WCONTINUED)));
        assert_eq!(run.line(), libc::SIGCONT.to_string());
        signal(skink, 50);
        assert_eq!(run.line(), "50");
    }
    signal(skink, libc::SIGQUIT);
    assert_eq!(run.exit_code(), Some(0));
}

#[test]
fn a_target_that_stops_again_at_once_is_continued_only_once() {
    let sandbox = Sandbox::new();
    let target = ["sh", "-c", "for round in $(seq 20); do kill -TSTP $$; done"];
    let mut run = Running::start(sandbox.recorder("", &target).process_group(0));
    for round in 0..20 {
        assert!(libc::WIFSTOPPED(next_change(run.child.id(), libc::WUNTRACED)), "round {round}");
        signal_group(run.child.id(), libc::SIGCONT);
    }
    assert_eq!(run.exit_code(), Some(0));
}

#[test]
fn after_the_whole_group_is_killed_the_journal_has_the_recording() {
    let sandboxes = [Sandbox::new(), Sandbox::new()];
    let start = |(sandbox, command): (&Sandbox, &str)| {
        sandbox.record("", &["true"]);
        let target = words![command, "--", node(24), program("busy.js"), "wait"];
        Running::start(sandbox.skink(target).process_group(0))
    };
    let runs = Vec::from_iter(sandboxes.iter().zip(["record", "trace"]).map(start));
    for (sandbox, mut run) in sandboxes.iter().zip(runs) {
        run.ready();
        let journal = sandbox.path("profile.json.gz.partial");
        while !journal.exists() {
            assert!(run.child.try_wait().unwrap().is_none());
            std::thread::sleep(std::time::Duration::from_millis(50));
        }
        assert_eq!(sandbox.report("").0["command"][0], "true", "a running recording hides the last profile");
        signal_group(run.child.id(), libc::SIGKILL);
        assert_eq!(run.exit_code(), None);

        let report = sandbox.report("");
        assert!(report.total_ms("beforeTheEnd") > 200.0);
        assert_contains(report.rows("warnings")[0].as_str().unwrap(), "did not end normally");
        succeed(&mut sandbox.skink(&["export", "--to", "firefox", "-o", "../rescued.json.gz"]));
        assert_eq!(sandbox.report("../rescued.json.gz").0["functions"], report.0["functions"]);
        sandbox.record("", &["true"]);
        assert_eq!(fs::read_dir(sandbox.path("")).unwrap().count(), 1);
    }
}
