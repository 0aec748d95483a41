//! `record --pid`.

mod harmless;
mod profiles;
mod refusals;

use std::ffi::OsString;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{fs, thread};

use serde_json::Value;
use xtask::tools::node;

use crate::support::*;

const SERVICE: &str = "attach/service.js";

/// A process that was started without Skink.
struct Plain {
    running: Running,
    pid: u32,
}

impl Plain {
    /// The program must print a line once it is ready.
    fn start(sandbox: &Sandbox, words: &[OsString]) -> Self {
        let mut running = Running::start(sandbox.command(&words[0]).args(&words[1..]));
        running.line();
        Plain { pid: running.child.id(), running }
    }

    fn service(sandbox: &Sandbox, major: u32) -> Self {
        Self::start(sandbox, words![node(major), "--inspect-port=0", program(SERVICE)])
    }

    fn one_thread(sandbox: &Sandbox, mode: &str) -> Self {
        Self::start(sandbox, words![sandbox.build("gcc", "attach/one_thread.c", "one_thread", ""), mode])
    }

    /// For the service: asserts that no request has failed, and returns how many it has answered.
    #[track_caller]
    fn requests(&mut self) -> f64 {
        self.running.send("\n");
        let counts: Value = serde_json::from_str(&self.running.line()).unwrap();
        assert_eq!(counts["failures"], 0);
        number(&counts["requests"])
    }

    #[track_caller]
    fn assert_ends_well(mut self) {
        self.running.send("\n");
        self.running.child.stdin = None;
        assert_eq!(self.running.exit_code(), Some(0));
    }
}

fn attacher(sandbox: &Sandbox, pid: u32, options: &str) -> Command {
    let mut command = sandbox.skink(&["record", "--pid", &pid.to_string()]);
    command.args(options.split_whitespace());
    command
}

#[track_caller]
fn attach(sandbox: &Sandbox, pid: u32, options: &str) -> Recorded {
    sandbox.recorded(succeed(&mut attacher(sandbox, pid, options)))
}

fn proc_file(pid: u32, name: &str) -> String {
    text(&fs::read(format!("/proc/{pid}/{name}")).unwrap())
}

#[track_caller]
fn eventually(mut condition: impl FnMut() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < Duration::from_secs(60), "the condition never held");
        thread::sleep(Duration::from_millis(5));
    }
}

fn cpu_ms(pid: u32) -> u64 {
    proc_file(pid, "schedstat").split(' ').next().unwrap().parse::<u64>().unwrap() / 1_000_000
}

/// Records until the process's main thread has had this much more CPU time, however loaded the machine is. Then it presses Ctrl-C.
#[track_caller]
fn attach_for(sandbox: &Sandbox, pid: u32, options: &str, ms: u64) -> Recorded {
    attach_during(sandbox, pid, options, || wait_for_cpu(pid, ms))
}

fn wait_for_cpu(pid: u32, ms: u64) {
    let end_ms = cpu_ms(pid) + ms;
    eventually(|| cpu_ms(pid) >= end_ms);
}

#[track_caller]
fn attach_during(sandbox: &Sandbox, pid: u32, options: &str, work: impl FnOnce()) -> Recorded {
    let stderr = sandbox.path("stderr");
    let mut recorder =
        attacher(sandbox, pid, options).stderr(fs::File::create(&stderr).unwrap()).spawn().unwrap();
    let said = || fs::read_to_string(&stderr).unwrap();
    eventually(|| said().contains("Press Ctrl-C") || recorder.try_wait().unwrap().is_some());
    assert_contains(&said(), "Press Ctrl-C");
    work();
    signal(recorder.id(), libc::SIGINT);
    let status = recorder.wait().unwrap();
    assert!(status.success(), "{status}: {}", said());
    sandbox.recorded(std::process::Output { status, stdout: Vec::new(), stderr: said().into() })
}
