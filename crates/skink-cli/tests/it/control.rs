//! `record --paused`, `--keep` and `--rotate`, and `ctl`.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::path::Path;

use skink_profile::{Profile, firefox};
use xtask::tools::node;

use crate::support::*;

struct Service<'a> {
    sandbox: &'a Sandbox,
    running: Running,
    pid: u32,
}

impl<'a> Service<'a> {
    fn start(sandbox: &'a Sandbox, options: &str) -> Self {
        Self::with_argument(sandbox, options, "")
    }

    fn with_argument(sandbox: &'a Sandbox, options: &str, argument: &str) -> Self {
        let mut running =
            Running::start(&mut sandbox.recorder(options, words![node(24), program("phases.js"), argument]));
        Service { sandbox, pid: running.ready(), running }
    }

    fn work(&mut self, name: &str, ms: u32) {
        self.running.send(&format!("{name} {ms}\n"));
        assert_eq!(self.running.line(), "done");
    }

    fn ctl(&self, pid: u32, action: &str) -> String {
        text(&succeed(self.sandbox.skink(&["ctl", &pid.to_string()]).args(action.split(' '))).stdout)
    }

    fn exit(mut self) {
        self.running.send("exit\n");
        assert_eq!(self.running.exit_code(), Some(7));
    }
}

fn read(path: &Path) -> Profile {
    firefox::read(File::open(path).unwrap()).unwrap()
}

#[test]
fn a_paused_recording_samples_between_start_and_stop_and_knows_the_code_from_before() {
    for options in ["--paused --wall", "--paused --clock timer"] {
        let sandbox = Sandbox::new();
        let mut service = Service::start(&sandbox, options);
        service.work("before", 200);
        service.ctl(service.pid, "start");
        service.work("during", 600);
        assert_eq!(
            service.ctl(service.pid, "dump").trim(),
            sandbox.path("profile.json.gz").to_str().unwrap()
        );
        let stacks = sandbox.stacks("--measure cpu");
        assert_near(stacks.ms_through(&["during"]) + stacks.ms_through(&["[not sampled]"]), 600.0, 60.0);
        service.ctl(service.running.child.id(), "stop");
        service.work("after", 200);
        service.ctl(service.pid, "dump -o paused.json");
        assert!(fs::read(sandbox.path("paused.json")).unwrap().starts_with(b"{"));
        service.exit();

        let report = sandbox.report("");
        assert_eq!(report.total_ms("during"), sandbox.report("paused.json").total_ms("during"));
        assert!(!report.names().contains(&"before") && !report.names().contains(&"after"));
        assert!(number(&report.0["paused_ms"]) > 600.0 && number(&report.0["cpu_ms"]) < 800.0);
        assert_eq!(report.function("hot")["tiers"][0]["name"], "TurboFan");
        let profile = sandbox.profile();
        let is_hot = |function| profile.functions[function].name == "hot";
        // Only sampled code is listed, and V8 may have inlined the function into its caller.
        let mut optimized = profile.decisions.compilations.iter().filter(|code| code.tier == "TurboFan");
        assert!(
            optimized
                .any(|code| is_hot(code.function) || code.inlined.iter().any(|call| is_hot(call.callee)))
        );
        assert_eq!(profile.run.warnings, [""; 0]);
    }
}

#[test]
fn a_recording_that_stays_paused_says_so() {
    let run = Sandbox::new().record("--paused", words![node(24), "-e", "for (let i = 0; i < 1e8; i++);"]);
    assert_contains(&run.summary, "To start it: skink ctl ");
    assert_contains(&run.summary, "Nothing was sampled: the recording was paused.");
}

#[test]
fn a_flight_recorder_holds_the_recent_past() {
    let sandbox = Sandbox::new();
    let mut service = Service::with_argument(&sandbox, "--keep 1s", "--usage");
    service.work("old", 300);
    service.work("recent", 1300);
    service.ctl(service.pid, "dump -o first.json.gz");
    service.work("last", 1300);
    service.exit();
    // However busy the machine is, the program knows how much CPU time it had in a window.
    let usage: Vec<[f64; 2]> = serde_json::from_slice(&fs::read(sandbox.path("cpu.json")).unwrap()).unwrap();
    let used_by = |unix_ms: u64| usage.iter().rfind(|[time, _]| *time <= unix_ms as f64).unwrap()[1];
    for (file, kept, gone) in [("first.json.gz", "recent", "old"), ("profile.json.gz", "last", "recent")] {
        let report = sandbox.report(file);
        let start_ms = read(&sandbox.path(file)).run.started_unix_ms;
        let (unseen_ms, used_ms) = (
            sandbox.stacks(file).ms_through(&["[not sampled]"]),
            used_by(start_ms + 1000) - used_by(start_ms),
        );
        assert_near(report.total_ms(kept) + unseen_ms, used_ms, 60.0);
        assert!(!report.names().contains(&gone));
        assert!(report.0["duration_ms"] == 1000.0 && number(&report.0["earlier_ms"]) > 500.0);
        assert!(report.total_ms("hot") > 0.7 * report.total_ms(kept));
        assert!(read(&sandbox.path(file)).samples().all(|sample| sample.time_us <= 1_050_000));
    }
}

#[test]
fn a_flight_recorder_keeps_the_names_of_a_jit_that_writes_a_map() {
    let sandbox = Sandbox::new();
    let script =
        "function spin() { while (process.cpuUsage().user < 15e5) for (let i = 0; i < 1e6; i++); } spin()";
    let report = sandbox.record("--keep 300ms", words![node(18), "--perf-basic-prof", "-e", script]).report;
    std::fs::remove_file(format!("/tmp/perf-{}.map", report.rows("threads")[0]["pid"])).unwrap();
    assert!(
        number(&report.0["earlier_ms"]) > 1000.0
            && report.total_ms("spin") > 0.5 * number(&report.0["total_ms"])
    );
}

#[test]
fn periods_follow_each_other_and_lose_nothing() {
    let sandbox = Sandbox::new();
    let mut service = Service::start(&sandbox, "--rotate 1s -o app.json.gz");
    service.work("spanning", 2500);
    service.exit();
    let mut names =
        Vec::from_iter(fs::read_dir(sandbox.path("")).unwrap().map(|entry| entry.unwrap().file_name()));
    names.sort();
    let (mut earlier_us, mut total_ms, mut unsampled_ms) = (0, 0.0, 0.0);
    for name in names.iter().map(|name| name.to_str().unwrap()) {
        assert!(name.starts_with("app-20") && name.ends_with("Z.json.gz"), "{name}");
        let run = read(&sandbox.path(name)).run;
        assert!(
            run.earlier_us.abs_diff(earlier_us) <= 2 && run.counts.stacks_with_unknown_frames < 10,
            "{run:?}"
        );
        earlier_us = run.earlier_us + run.duration_us;
        let stacks = sandbox.stacks(name);
        total_ms += stacks.ms_through(&["spanning", "work"]);
        unsampled_ms += stacks.ms_through(&["[not sampled]"]);
    }
    assert!(names.len() >= 3);
    assert!(
        total_ms <= 2550.0 && total_ms + unsampled_ms >= 2450.0,
        "{total_ms} ms, and {unsampled_ms} unsampled"
    );
}

#[test]
fn a_bad_request_gets_an_error_and_the_recording_goes_on() {
    let sandbox = Sandbox::new();
    let mut service = Service::start(&sandbox, "");
    let refusal = |arguments: &[&str], words: &str| {
        let output = sandbox.skink(arguments).output().unwrap();
        assert_eq!(output.status.code(), Some(if arguments[0] == "ctl" { 2 } else { 125 }));
        assert_contains(&text(&output.stderr), words);
    };
    refusal(
        &["ctl", &std::process::id().to_string(), "stop"],
        "it is not `skink record`, nor recorded by one",
    );
    refusal(&["ctl", "4294967295", "stop"], "there is no such process");
    refusal(&["ctl", &service.pid.to_string(), "dump", "-o", "missing/a.json"], "its folder does not exist");
    refusal(&["record", "--keep", "64M", "true"], "a size such as 64MB");
    refusal(&["record", "--keep", "0s", "true"], "the least is");
    refusal(&["record", "--rotate", "10ms", "true"], "the least is 1s");
    refusal(&["record", "--rotate", "1s", "--keep", "1s", "true"], "cannot be used with");

    let mut stream =
        UnixStream::connect_addr(&SocketAddr::from_abstract_name(socket_of(service.pid)).unwrap()).unwrap();
    let mut answer = String::new();
    stream.write_all(b"explode\n").and_then(|()| stream.read_to_string(&mut answer)).unwrap();
    assert_eq!(answer, "error the recorder does not know this request\n");
    service.work("later", 200);
    service.exit();
    assert!(sandbox.report("").total_ms("later") > 150.0);
}

fn socket_of(pid: u32) -> String {
    let maps = fs::read_to_string(format!("/proc/{pid}/maps")).unwrap();
    maps.split_once("/memfd:skink-").map(|(_, rest)| format!("skink-{}", &rest[..16])).unwrap()
}

#[test]
fn another_user_cannot_stop_or_read_a_recording() {
    let sandbox = Sandbox::new();
    let mut service = Service::start(&sandbox, "");
    let script = r#"use Socket; $> = $< = 65534; $> == 65534 or die; $SIG{PIPE} = "IGNORE";
        socket(S, AF_UNIX, SOCK_STREAM, 0) and connect(S, pack_sockaddr_un("\0$ARGV[0]") =~ s/\0+$//r) or die $!;
        syswrite(S, "$ARGV[1]\n"); print <S>"#;
    for request in ["stop", "dump json"] {
        let mut command = sandbox.command("env");
        command.args(as_root());
        let output = succeed(command.args(["perl", "-e", script, &socket_of(service.pid), request]));
        assert_eq!(text(&output.stdout), "error its recorder belongs to another user\n");
    }
    service.work("later", 200);
    service.exit();
    assert!(sandbox.report("").total_ms("later") > 150.0);
}
