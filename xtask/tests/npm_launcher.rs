//! The npm package's launcher, with a shell script in place of Skink's binary. `cargo xtask test` installs Node.js.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use tempfile::TempDir;
use xtask::platform::Architecture;
use xtask::tools::node;
use xtask::{npm, output, run};

/// The oldest and the newest Node.js that Skink supports.
const NODES: [u32; 2] = [20, 26];

struct Project {
    folder: TempDir,
    node: PathBuf,
}

impl Project {
    /// Installs every platform's package. Each binary runs `script`, with its platform in `$cpu`.
    fn new(major: u32, script: &str) -> Self {
        let project = Project { folder: TempDir::new().unwrap(), node: node(major) };
        let modules = project.path("node_modules");
        let main = npm::write_main(&modules).unwrap();
        symlink(main.join("launcher.cjs"), project.path("skink")).unwrap();
        for architecture in npm::architectures() {
            let package = npm::write_platform(&modules, architecture).unwrap();
            npm::build_addon(Path::new("gcc"), &package).unwrap();
            // If this process wrote the file, another test's child could hold it open, and it would be too busy to run.
            let mut write = project.shell(r#"printf %s "$0" > "$1"; chmod +x "$1""#);
            write.arg(format!("#!/bin/sh\ncpu={}\n{script}\n", architecture.node_name));
            run(write.arg(package.join("bin/skink"))).unwrap();
        }
        project
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn in_own_platform(&self, name: &str) -> PathBuf {
        self.path("node_modules").join(npm::platform_name(Architecture::tested())).join(name)
    }

    /// The shell gives its process to the command line's last command if that begins with `exec`.
    fn shell(&self, line: &str) -> Command {
        let path = format!("{}:{}", self.node.with_file_name("").display(), env::var("PATH").unwrap());
        let mut shell = Command::new("sh");
        shell.args(["-c", line]).current_dir(&self.folder).env("PATH", path);
        shell
    }

    /// In this shell, Node.js gives the platform and the architecture as its own.
    fn shell_on(&self, platform: &str, arch: &str, line: &str) -> Command {
        let values = format!("{{ platform: {{ value: '{platform}' }}, arch: {{ value: '{arch}' }} }}");
        fs::write(self.path("pretend.cjs"), format!("Object.defineProperties(process, {values});")).unwrap();
        let mut shell = self.shell(line);
        shell.env("NODE_OPTIONS", "--require ./pretend.cjs");
        shell
    }
}

#[track_caller]
fn assert_explains(command: &mut Command, cause: &str) {
    let Output { status, stdout, stderr } = command.output().unwrap();
    let message = String::from_utf8(stderr).unwrap();
    assert!(message.contains(cause) && message.lines().count() == 1, "{message}");
    assert_eq!((status.code(), stdout.len()), (Some(125), 0), "{message}");
}

#[test]
fn it_runs_the_binary_of_its_platform() {
    let project = Project::new(20, "echo $cpu");
    for arch in ["x64", "arm64"] {
        assert_eq!(output(&mut project.shell_on("linux", arch, "./skink")).unwrap().trim(), arch);
    }
}

#[test]
fn it_explains_a_platform_without_a_binary_in_one_line() {
    let project = Project::new(20, "echo ran");
    for (platform, arch, cause) in [
        ("darwin", "arm64", "only on Linux, and this is macOS"),
        ("win32", "x64", "only on Linux, and this is Windows"),
        ("freebsd", "x64", "only on Linux, and this is freebsd"),
        ("linux", "s390x", "for x64 and arm64, and this is s390x"),
    ] {
        assert_explains(&mut project.shell_on(platform, arch, "./skink"), cause);
    }
    // Under musl, every process has mapped a file of this name.
    run(&mut project.shell("gcc -shared -xc /dev/null -o ld-musl-x86_64.so.1")).unwrap();
    assert_explains(&mut project.shell("LD_PRELOAD=./ld-musl-x86_64.so.1 ./skink"), "uses musl");
}

#[test]
fn it_explains_a_broken_installation_in_one_line() {
    let project = Project::new(20, "echo ran");
    fs::set_permissions(project.in_own_platform("bin/skink"), fs::Permissions::from_mode(0o644)).unwrap();
    assert_explains(&mut project.shell("./skink"), "bin/skink: Permission denied");
    fs::write(project.in_own_platform("package.json"), r#"{"version": "0.0.1"}"#).unwrap();
    assert_explains(&mut project.shell("./skink"), "is 0.0.1. Install the same version");
    fs::remove_dir_all(project.in_own_platform("")).unwrap();
    assert_explains(&mut project.shell("./skink"), "which is missing");
}

#[test]
fn on_another_system_tags_and_marks_do_nothing_and_start_explains_itself() {
    let project = Project::new(20, "echo ran");
    let script = "const { mark, start, withTags } = require('skink-profiler');
        mark('a');
        console.log(withTags({ key: 1 }, () => 'worked'));
        try { start(); } catch (error) { console.log(error.message); }";
    fs::write(project.path("app.cjs"), script).unwrap();
    let printed = output(&mut project.shell_on("darwin", "arm64", "node app.cjs")).unwrap();
    assert!(printed.starts_with("worked\nSkink runs only on Linux, and this is macOS."), "{printed}");
}

#[test]
fn arguments_descriptors_and_the_state_of_signals_are_as_without_it() {
    let script = r#"printf '<%s>' "$@"; cat; cat <&3; exec grep -E '^Sig(Ign|Blk)' /proc/self/status"#;
    for major in NODES {
        let project = Project::new(major, script);
        let [launched, direct] = [project.path("skink"), project.in_own_platform("bin/skink")].map(|program| {
            let line = r#"echo input | "$0" --version '' 'a  b' é -- -e 3<node_modules/skink-profiler/index.mjs"#;
            output(project.shell(line).arg(program)).unwrap()
        });
        assert!(direct.starts_with("<--version><><a  b><é><--><-e>input\n//"), "{direct}");
        assert_eq!(launched, direct, "Node.js {major}");
    }
}

#[test]
fn an_exit_status_and_a_fatal_signal_pass_through() {
    for major in NODES {
        let project = Project::new(major, r#"eval "$1""#);
        assert_eq!(project.shell("exec ./skink 'exit 42'").status().unwrap().code(), Some(42));
        assert_eq!(project.shell("exec ./skink 'kill -TERM $$'").status().unwrap().signal(), Some(15));
    }
}

#[test]
fn each_signal_arrives_once_and_the_job_stops_and_continues() {
    let script = "for name in INT TERM USR1; do trap \"echo $name\" $name; done
        echo $$
        until read line; do kill -0 $PPID || exit; done";
    for major in NODES {
        let project = Project::new(major, script);
        let mut launcher = project.shell("exec env --default-signal ./skink");
        let mut job = launcher.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (pid, mut lines) = (job.id(), BufReader::new(job.stdout.take().unwrap()).lines());
        assert_eq!(lines.next().unwrap().unwrap(), pid.to_string());

        let send =
            |name: &str, to: &str| run(&mut project.shell(&format!("kill -{name} {to}{pid}"))).unwrap();
        let (process, group) = ("", "-");
        for (name, to) in [("INT", group), ("TERM", process), ("USR1", process)] {
            // A shell that gets a signal just before it blocks runs the trap only after its read.
            wait_for_state(pid, 'S');
            send(name, to);
            assert_eq!(lines.next().unwrap().unwrap(), name);
        }
        send("TSTP", group);
        wait_for_state(pid, 'T');
        send("CONT", group);
        job.stdin.take().unwrap().write_all(b"end\n").unwrap();
        assert!(job.wait().unwrap().success());
        assert_eq!(lines.count(), 0);
    }
}

fn wait_for_state(pid: u32, state: char) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !fs::read_to_string(format!("/proc/{pid}/stat")).unwrap().contains(&format!(") {state} ")) {
        assert!(Instant::now() < deadline, "the job has not reached the state {state}");
        thread::sleep(Duration::from_millis(2));
    }
}
