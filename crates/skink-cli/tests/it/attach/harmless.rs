//! The process runs on as it was, whatever it was doing and however Skink ends.

use std::process::Stdio;

use super::*;

/// All that an agent could leave behind and `/proc` shows.
fn traces(pid: u32) -> Vec<String> {
    let status = proc_file(pid, "status");
    let wanted = ["Threads", "TracerPid"];
    let lines =
        status.lines().filter(|line| wanted.iter().any(|name| line.starts_with(name))).map(str::to_owned);
    let links = fs::read_dir(format!("/proc/{pid}/fd"))
        .unwrap()
        .filter_map(|entry| fs::read_link(entry.ok()?.path()).ok());
    let maps_recording = proc_file(pid, "maps").contains("/memfd:skink-").to_string();
    // With a process's second thread, glibc installs a handler for signal 33, which is its own.
    let set = |name| {
        u64::from_str_radix(skink_recorder::proc::status_field(&status, name).unwrap(), 16).unwrap() | 1 << 32
    };
    lines
        .chain(["SigCgt", "SigIgn"].map(|name| format!("{name} {:x}", set(name))))
        .chain(links.map(|link| link.display().to_string()))
        .chain([proc_file(pid, "timers"), maps_recording])
        .collect()
}

/// The agent's thread ends just after Skink has.
#[track_caller]
fn assert_returns_to(pid: u32, before: &[String]) {
    let began = Instant::now();
    eventually(|| traces(pid) == before || began.elapsed() > Duration::from_secs(10));
    assert_eq!(traces(pid), before);
}

#[test]
fn a_wait_goes_on_and_registers_are_kept() {
    let sandbox = Sandbox::new();
    for mode in ["read", "epoll", "poll", "vectors", "malloc"] {
        let target = Plain::one_thread(&sandbox, mode);
        let before = traces(target.pid);
        for options in ["--duration 20ms", "--duration 20ms --clock timer"] {
            succeed(&mut attacher(&sandbox, target.pid, options));
            assert_returns_to(target.pid, &before);
        }
        if mode == "vectors" {
            attach_for(&sandbox, target.pid, "", 100)
                .stacks
                .assert_always(&["main", "count_in_vectors"], 50.0);
        }
        target.assert_ends_well();
    }
}

#[test]
fn an_idle_node_answers_afterwards() {
    let sandbox = Sandbox::new();
    let target = Plain::start(&sandbox, words![node(24), "-e", "process.stdin.resume(); console.log()"]);
    for options in ["--duration 50ms", "--duration 100ms --wall --alloc"] {
        let run = attach(&sandbox, target.pid, options);
        assert!(!run.summary.contains("warning"), "{}", run.summary);
    }
    target.assert_ends_well();
}

#[test]
fn a_loaded_service_is_as_before_after_many_recordings() {
    let sandbox = Sandbox::new();
    let mut service = Plain::service(&sandbox, 24);
    let before = traces(service.pid);
    for cycle in 0..12 {
        let options = ["", "--alloc", "--wall"][cycle % 3];
        succeed(attacher(&sandbox, service.pid, options).args(["--duration=30ms", "--quiet"]));
    }
    assert_returns_to(service.pid, &before);
    service.requests();
    assert!(attach_for(&sandbox, service.pid, "", 200).report.total_ms("inHandler") > 0.0);
    service.assert_ends_well();
}

#[test]
fn the_process_runs_on_whenever_skink_is_killed() {
    let sandbox = Sandbox::new();
    for target in [Plain::one_thread(&sandbox, "vectors"), Plain::service(&sandbox, 24)] {
        let before = traces(target.pid);
        for delay_ms in (0..60).step_by(3) {
            let mut recorder =
                attacher(&sandbox, target.pid, "--alloc").stderr(Stdio::null()).spawn().unwrap();
            thread::sleep(Duration::from_millis(delay_ms));
            recorder.kill().unwrap();
            recorder.wait().unwrap();
            eventually(|| !proc_file(target.pid, "maps").contains("/memfd:skink-"));
        }
        // This also closes any file that a killed Skink had the process create.
        attach_for(&sandbox, target.pid, "", 20);
        assert_returns_to(target.pid, &before);
        target.assert_ends_well();
    }
}

#[test]
fn another_version_of_skink_loads_its_own_agent() {
    let sandbox = Sandbox::new();
    let service = Plain::service(&sandbox, 24);
    attach_for(&sandbox, service.pid, "--alloc", 50);
    let (hash, other_hash) = (env!("SKINK_AGENT_HASH"), "0".repeat(env!("SKINK_AGENT_HASH").len()));
    let mut sed = sandbox.command("sh");
    succeed(
        sed.args(["-c", &format!("LC_ALL=C sed s/{hash}/{other_hash}/g \"$0\" >other && chmod +x other")])
            .arg(skink()),
    );
    let options = ["record", "--alloc", "--duration=1s", "--pid", &service.pid.to_string()];
    let run = sandbox.recorded(succeed(sandbox.command(sandbox.path("other")).args(options)));
    assert!(run.report.total_ms("inHandler") > 0.0);
    [hash, &other_hash].iter().for_each(|hash| assert_contains(&proc_file(service.pid, "maps"), hash));
    assert!(attach_for(&sandbox, service.pid, "--alloc", 200).report.total_ms("inHandler") > 0.0);
    service.assert_ends_well();
}

#[test]
fn a_filter_that_kills_for_a_perf_event_is_not_provoked() {
    let sandbox = Sandbox::new();
    let (filter, program) = (
        sandbox.gcc("refuse_perf", "-DACTION=SECCOMP_RET_KILL_PROCESS"),
        sandbox.build("gcc", "attach/one_thread.c", "one", ""),
    );
    let target = Plain::start(&sandbox, words![filter, program, "vectors"]);
    assert!(
        attach_for(&sandbox, target.pid, "--ignore-seccomp", 100).report.total_ms("count_in_vectors") > 0.0
    );
    target.assert_ends_well();
}

#[test]
fn a_shell_keeps_a_file_that_it_opens_under_any_number_meanwhile() {
    let sandbox = Sandbox::new();
    let script =
        "echo; read a; exec 3>log 4>&3 5>&3; echo; read a; echo one >&3; echo two >&4; echo three >&5";
    let mut shell = Plain::start(&sandbox, words!["bash", "-c", script]);
    attach_during(&sandbox, shell.pid, "", || {
        shell.running.send("\n");
        shell.running.line();
    });
    shell.assert_ends_well();
    assert_eq!(fs::read_to_string(sandbox.path("log")).unwrap(), "one\ntwo\nthree\n");
}

#[test]
fn sampling_gives_way_to_a_handler_that_the_program_installs_meanwhile() {
    let sandbox = Sandbox::new();
    let mut target = Plain::one_thread(&sandbox, "urgent");
    let run = attach_during(&sandbox, target.pid, "", || {
        target.running.send("\n");
        wait_for_cpu(target.pid, 300);
    });
    assert!(run.report.total_ms("count_in_vectors") > 50.0, "{}", run.summary);
    assert!(
        !run.report.names().iter().any(|name| name.starts_with("skink_agent::attach")),
        "{}",
        run.summary
    );
    target.assert_ends_well();
}
