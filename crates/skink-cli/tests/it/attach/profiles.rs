//! What a profile of a running process shows.

use super::*;

#[test]
fn a_long_loop_that_was_compiled_before_has_its_inlined_callee_until_the_process_exits() {
    for major in [20, 24] {
        let sandbox = Sandbox::new();
        let mut target =
            Running::start(sandbox.command(node(major)).args(words![program("inlined.js"), "one-deep", "3"]));
        eventually(|| cpu_ms(target.child.id()) > 500);
        let run = attach(&sandbox, target.child.id(), "");
        Recorded { stdout: target.line(), ..run }.assert_inlined_callee_has_its_share();
        assert_eq!(target.exit_code(), Some(0));
    }
}

#[test]
fn a_service_is_covered_with_its_worker_its_child_and_its_allocations() {
    for (major, route) in [(20, ""), (22, ""), (24, ""), (26, ""), (20, "--inspector"), (24, "--inspector")] {
        let sandbox = Sandbox::new();
        let mut service = Plain::service(&sandbox, major);
        let ports = listening_sockets(service.pid);
        let run = attach_for(&sandbox, service.pid, &format!("--alloc {route}"), 250);
        assert!(!run.summary.contains("warning"), "Node.js {major}: {}", run.summary);
        for caller in ["inHandler", "inWorker", "inChild"] {
            assert!(
                run.stacks.ms_through(&[caller, "work"]) > 0.0,
                "Node.js {major}, {caller}: {}",
                run.summary
            );
        }
        let allocated = sandbox.report("--measure allocated");
        assert_eq!(allocated.function("inHandler")["lines"][0]["line"], line_of(SERVICE, "allocates"));
        assert_eq!(listening_sockets(service.pid), ports);
        service.requests();
        service.assert_ends_well();
    }
}

#[test]
fn the_inspector_of_a_busy_program_is_closed_at_once_and_stays_closed() {
    for major in [20, 24] {
        let sandbox = Sandbox::new();
        let script = "function spin() { while (!fs.existsSync('idle')) for (let i = 0; i < 1e6; i++); }
                      setTimeout(() => { console.log(); spin(); setTimeout(console.log, 100); }); process.stdin.resume()";
        let mut target = Plain::start(&sandbox, words![node(major), "--inspect-port=0", "-e", script]);
        assert!(attach_for(&sandbox, target.pid, "--inspector", 200).report.total_ms("spin") > 0.0);
        assert_eq!(listening_sockets(target.pid), 0);
        sandbox.write("idle", "");
        target.running.line();
        eventually(|| listening_sockets(target.pid) == 0);
        target.assert_ends_well();
    }
}

#[test]
fn a_child_that_starts_later_is_covered() {
    let sandbox = Sandbox::new();
    let program = sandbox.build("gcc", "attach/one_thread.c", "one_thread", "");
    let mut shell =
        Plain::start(&sandbox, words!["bash", "-c", "echo; read a; \"$0\" vectors; exit $?", program]);
    let run = attach_during(&sandbox, shell.pid, "", || {
        shell.running.send("\n");
        let child = shell.running.ready();
        eventually(|| proc_file(child, "maps").contains("/memfd:skink-"));
        wait_for_cpu(child, 200);
    });
    assert!(run.report.total_ms("count_in_vectors") > 50.0, "{}", run.summary);
    shell.assert_ends_well();
}

#[test]
fn a_thread_that_runs_no_javascript_gets_a_warning() {
    let sandbox = Sandbox::new();
    let script = "console.log(); require('crypto').pbkdf2Sync('', '', 2e9, 64, 'sha512')";
    let target = Plain::start(&sandbox, words![node(24), "-e", script]);
    wait_for_cpu(target.pid, 100);
    assert_contains(&attach_for(&sandbox, target.pid, "", 300).summary, "has run no JavaScript since");
}

fn listening_sockets(pid: u32) -> usize {
    let links = fs::read_dir(format!("/proc/{pid}/fd"))
        .unwrap()
        .filter_map(|entry| fs::read_link(entry.ok()?.path()).ok());
    let links = Vec::from_iter(links.map(|link| link.display().to_string()));
    let is_own_listener = |line: &&str| {
        let fields = Vec::from_iter(line.split_whitespace());
        fields[3] == "0A" && links.contains(&format!("socket:[{}]", fields[9]))
    };
    proc_file(pid, "net/tcp").lines().filter(is_own_listener).count()
}

#[test]
fn a_process_that_mostly_collects_garbage_is_named() {
    let sandbox = Sandbox::new();
    let script = "const kept = Array.from({ length: 500000 }, (_, id) => ({ id })); console.log();
                  (function collect() { for (;;) gc(); })()";
    let target = Plain::start(&sandbox, words![node(24), "--expose-gc", "-e", script]);
    let run = attach_for(&sandbox, target.pid, "", 800);
    assert!(
        run.report.category_ms("GC") > 200.0 && run.report.total_ms("collect") > 200.0,
        "{}",
        run.summary
    );
}

#[test]
fn python_is_read_late() {
    let sandbox = Sandbox::new();
    let script = "def spin():\n  while True: sum(range(500))\nprint(flush=True)\nspin()";
    let target = Plain::start(&sandbox, words![xtask::tools::python("3.13"), "-c", script]);
    attach_for(&sandbox, target.pid, "", 200)
        .stacks
        .assert_always(&["Py_RunMain", "<module>", "spin"], 100.0);
}

#[test]
fn a_jvm_gets_native_frames_and_a_warning() {
    let sandbox = Sandbox::new();
    let source = "class Spin { public static void main(String[] a) throws Exception { System.out.println(); System.in.read(); } }";
    let java = xtask::tools::java_home("21").join("bin/java");
    let target =
        Plain::start(&sandbox, words![java, "-XX:TieredStopAtLevel=1", sandbox.write("Spin.java", source)]);
    assert_contains(
        &attach(&sandbox, target.pid, "--duration 100ms").summary,
        "the JVM cannot be read once it runs",
    );
    target.assert_ends_well();
}

#[test]
fn a_container_is_reached_with_its_source_maps_and_its_waits() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("app")).unwrap();
    let script = "function spin() {\n  for (let i = 0; i < 1e7; i++);\n}\n\
                  function nap() {\n  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20);\n}\n\
                  console.log(); for (;;) spin(), nap();\n//# sourceMappingURL=main.js.map";
    sandbox.write("main.js", script);
    sandbox.write(
        "main.js.map",
        r#"{"version":3,"sources":["main.ts"],"names":[],"mappings":"AAUA;AACA;AACA;AACA;AACA;AACA;AACA"}"#,
    );
    // Neither the program's files nor Skink's cache are the same on both sides.
    let inside = "mount -t tmpfs none app && mount -t tmpfs none ../cache && mv main.js* app && sleep 0.05 && exec \"$0\" app/main.js";
    let unshare =
        "unshare --map-root-user --pid --fork --kill-child --mount-proc sh -c".split(' ').map(OsString::from);
    let container = Plain::start(&sandbox, &Vec::from_iter(unshare.chain([inside.into(), node(24).into()])));
    let pid = skink_recorder::proc::ids_in("/proc").find(|pid| {
        fs::read_to_string(format!("/proc/{pid}/status"))
            .is_ok_and(|status| status.contains(&format!("PPid:\t{}\n", container.pid)))
    });
    let run = attach_for(&sandbox, pid.unwrap(), "--wall", 300);
    assert!(!run.summary.contains("warning"), "{}", run.summary);
    let spin = run.report.function("spin");
    assert_eq!((&spin["file"], &spin["line"]), (&sandbox.path("app/main.ts").to_str().into(), &11.into()));
    assert!(run.report.total_ms("nap") > 50.0, "{}", run.summary);
}
