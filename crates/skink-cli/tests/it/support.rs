//! A scratch folder to run `skink` in, and ways to look at what it saved.

use std::ffi::{OsStr, OsString};
use std::fs::{DirBuilder, Permissions};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, ExitStatus, Output, Stdio};

use serde_json::Value;
use xtask::platform::Architecture;

/// This machine's. It reads profiles faster than one that is emulated.
pub const READER: &str = env!("CARGO_BIN_EXE_skink");

/// The one for the architecture under test.
pub fn skink() -> PathBuf {
    if xtask::platform::is_emulated() {
        xtask::build::output_folder(Architecture::tested()).join("skink")
    } else {
        READER.into()
    }
}

/// Arguments of mixed types, as one list.
macro_rules! words {
    ($($word:expr),* $(,)?) => { &[$(std::ffi::OsStr::new(&$word).to_owned()),*] };
}
pub(crate) use words;

pub fn program(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/programs").join(name)
}

/// Returns the number of the line of a test program that ends in a comment with this word.
pub fn line_of(name: &str, word: &str) -> u64 {
    let source = std::fs::read_to_string(program(name)).unwrap();
    source.lines().position(|line| line.ends_with(&format!("// <- {word}"))).unwrap() as u64 + 1
}

pub fn example(name: &str) -> PathBuf {
    xtask::workspace().join("examples").join(name)
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

#[track_caller]
pub fn succeed(command: &mut Command) -> Output {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(
        output.status.success(),
        "{command:?}: {}\n{}{}",
        output.status,
        text(&output.stdout),
        text(&output.stderr)
    );
    output
}

#[track_caller]
pub fn assert_near(found: f64, expected: f64, tolerance: f64) {
    assert!((found - expected).abs() <= tolerance, "{found:.1} is not {expected:.1} ± {tolerance}");
}

/// An emulator has only the timer, and keeps both processors busy. A thread then runs between ticks, unsampled.
pub fn least(ms: f64) -> f64 {
    if xtask::platform::is_emulated() { ms / 4.0 } else { ms }
}

/// For about 2,000 samples.
pub fn seconds_for_a_share() -> &'static str {
    if xtask::platform::is_emulated() { "8" } else { "2.5" }
}

#[track_caller]
pub fn assert_sampled(found_ms: f64, expected_ms: f64, tolerance_ms: f64) {
    let range = least(expected_ms - tolerance_ms)..=expected_ms + tolerance_ms;
    assert!(range.contains(&found_ms), "{found_ms:.1} ms is not within {range:.1?}");
}

#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

pub struct Sandbox {
    root: tempfile::TempDir,
}

impl Sandbox {
    pub fn new() -> Self {
        // Whatever the umask is, since a cache that a group can change is not used.
        let root = tempfile::Builder::new().permissions(Permissions::from_mode(0o755)).tempdir().unwrap();
        let sandbox = Sandbox { root };
        for folder in ["work", "cache", "tmp"] {
            DirBuilder::new().mode(0o755).create(sandbox.root().join(folder)).unwrap();
        }
        sandbox
    }

    pub fn root(&self) -> &Path {
        self.root.path()
    }

    /// In the working directory.
    pub fn path(&self, name: &str) -> PathBuf {
        self.root().join("work").join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        std::fs::write(self.path(name), content).unwrap();
        self.path(name)
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.path("")).stdin(Stdio::null());
        command.env("XDG_CACHE_HOME", self.root().join("cache")).env("TMPDIR", self.root().join("tmp"));
        command
    }

    pub fn skink(&self, arguments: &[impl AsRef<OsStr>]) -> Command {
        let only_reads = ["report", "explain", "export"].map(OsStr::new).contains(&arguments[0].as_ref());
        let mut command = self.command(if only_reads { READER.into() } else { skink() });
        command.args(arguments);
        command
    }

    /// `skink record OPTIONS -- TARGET`, not yet started.
    pub fn recorder(&self, options: &str, target: &[impl AsRef<OsStr>]) -> Command {
        let mut command = self.skink(&["record"]);
        command.args(options.split_whitespace()).arg("--").args(target);
        command
    }

    /// Builds one of the test programs, without frame pointers unless `flags` say otherwise.
    pub fn build(&self, compiler: &str, source: &str, output: &str, flags: &str) -> PathBuf {
        let mut command = self.command(compiler);
        command.args(["-O2", "-g", "-fomit-frame-pointer", "-pthread", "-o", output]).arg(program(source));
        succeed(command.args(flags.split_whitespace()));
        self.path(output)
    }

    pub fn gcc(&self, name: &str, flags: &str) -> PathBuf {
        self.build("gcc", &format!("{name}.c"), name, flags)
    }

    #[track_caller]
    pub fn record(&self, options: &str, target: &[impl AsRef<OsStr>]) -> Recorded {
        self.recorded(succeed(&mut self.recorder(options, target)))
    }

    pub fn recorded(&self, output: Output) -> Recorded {
        // For the reason that [`least`] gives.
        let is_expected =
            |line: &str| xtask::platform::is_emulated() && line.contains("of the CPU time has no stack");
        let summary = text(&output.stderr).split_inclusive('\n').filter(|line| !is_expected(line)).collect();
        let stacks = self.stacks("");
        Recorded { stdout: text(&output.stdout), summary, report: self.report(""), stacks }
    }

    pub fn profile(&self) -> skink_profile::Profile {
        skink_profile::firefox::read(std::fs::File::open(self.path("profile.json.gz")).unwrap()).unwrap()
    }

    pub fn report(&self, options: &str) -> Report {
        let output = succeed(self.skink(&["report", "--json"]).args(options.split_whitespace()));
        Report(serde_json::from_slice(&output.stdout).unwrap())
    }

    #[track_caller]
    pub fn explain(&self, arguments: &[&str]) -> String {
        text(&succeed(self.skink(&["explain"]).args(arguments)).stdout)
    }

    #[track_caller]
    pub fn explain_json(&self, arguments: &[&str]) -> Report {
        Report(serde_json::from_str(&self.explain(&[arguments, &["--json"]].concat())).unwrap())
    }

    pub fn stacks(&self, options: &str) -> Stacks {
        let output = succeed(self.skink(&["export", "--to", "collapsed"]).args(options.split_whitespace()));
        let stack = |line: &str| {
            let (frames, weight) = line.rsplit_once(' ').unwrap();
            let name = |frame: &str| {
                frame
                    .rsplit_once(" (")
                    .filter(|_| frame.ends_with(')'))
                    .map_or(frame, |(name, _)| name)
                    .to_owned()
            };
            (frames.split(';').map(name).collect(), weight.parse::<f64>().unwrap() / 1000.0)
        };
        Stacks(text(&output.stdout).lines().map(stack).collect())
    }
}

pub struct Recorded {
    pub stdout: String,
    pub summary: String,
    pub report: Report,
    pub stacks: Stacks,
}

impl Recorded {
    /// The last line that the program printed.
    pub fn last_number(&self) -> f64 {
        self.stdout.lines().last().unwrap().parse().unwrap()
    }

    /// For an `inlined.js`, which prints the percentage of `caller`'s time that it measured in `callee`.
    #[track_caller]
    pub fn assert_inlined_callee_has_its_share(&self) {
        let callee = self.report.function("callee");
        assert!(number(&callee["inlined_ms"]) > 0.9 * number(&callee["total_ms"]), "{callee}");
        // Total time, because until it is optimized, which takes long under load, it may call a builtin for `Math.imul`.
        let share = 100.0 * self.report.total_ms("callee") / self.report.total_ms("caller");
        assert_near(share, self.last_number(), 5.0);
    }
}

pub struct Report(pub Value);

impl Report {
    pub fn rows(&self, key: &str) -> &[Value] {
        self.0[key].as_array().unwrap()
    }

    /// The one row with this name.
    #[track_caller]
    pub fn function(&self, name: &str) -> &Value {
        let rows: Vec<_> = self.rows("functions").iter().filter(|row| row["name"] == name).collect();
        assert_eq!(
            rows.len(),
            1,
            "rows named {name}, among {:?}",
            &self.names()[..self.names().len().min(30)]
        );
        rows[0]
    }

    pub fn names(&self) -> Vec<&str> {
        self.rows("functions").iter().map(|row| row["name"].as_str().unwrap()).collect()
    }

    #[track_caller]
    pub fn total_ms(&self, function: &str) -> f64 {
        number(&self.function(function)["total_ms"])
    }

    #[track_caller]
    pub fn self_ms(&self, function: &str) -> f64 {
        number(&self.function(function)["self_ms"])
    }

    #[track_caller]
    pub fn total_ms_of_all(&self) -> f64 {
        number(&self.0["total_ms"])
    }

    pub fn category_ms(&self, name: &str) -> f64 {
        self.rows("categories").iter().filter(|row| row["name"] == name).map(|row| number(&row["ms"])).sum()
    }

    pub fn sampling(&self, key: &str) -> f64 {
        number(&self.0["sampling"][key])
    }
}

#[track_caller]
pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is not a number"))
}

/// Each stack's function names, root first, and its milliseconds.
pub struct Stacks(pub Vec<(Vec<String>, f64)>);

impl Stacks {
    pub fn ms_where(&self, wanted: impl Fn(&[String]) -> bool) -> f64 {
        self.0.iter().filter(|(frames, _)| wanted(frames)).map(|(_, ms)| ms).sum()
    }

    /// The time of the stacks that have these functions in this order, with any others between.
    pub fn ms_through(&self, path: &[&str]) -> f64 {
        self.ms_where(|frames| {
            let mut frames = frames.iter();
            path.iter().all(|name| frames.any(|frame| frame == name))
        })
    }

    /// Every stack with the last function has all the others above it, and there is this much of it.
    #[track_caller]
    pub fn assert_always(&self, path: &[&str], at_least_ms: f64) {
        let leaf_ms = self.ms_through(&path[path.len() - 1..]);
        assert!(leaf_ms >= least(at_least_ms), "only {leaf_ms} ms in {path:?}");
        assert_eq!(self.ms_through(path), leaf_ms, "some stacks lack part of {path:?}");
    }
}

/// A process that a test talks to. It is killed if the test fails.
pub struct Running {
    pub child: Child,
    stdout: BufReader<ChildStdout>,
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        Running { stdout: BufReader::new(child.stdout.take().unwrap()), child }
    }

    pub fn line(&mut self) -> String {
        let mut line = String::new();
        assert_ne!(self.stdout.read_line(&mut line).unwrap(), 0, "the output has ended");
        line.trim().to_owned()
    }

    /// The pid in a `ready PID` line.
    pub fn ready(&mut self) -> u32 {
        self.line().strip_prefix("ready ").unwrap().parse().unwrap()
    }

    pub fn send(&mut self, input: &str) {
        self.child.stdin.as_mut().unwrap().write_all(input.as_bytes()).unwrap();
    }

    pub fn exit_code(&mut self) -> Option<i32> {
        self.status().code()
    }

    /// Unlike `Child::wait`, this leaves standard input open.
    pub fn status(&mut self) -> ExitStatus {
        let stdin = self.child.stdin.take();
        let status = self.child.wait().unwrap();
        self.child.stdin = stdin;
        status
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

pub fn signal(pid: u32, signal: i32) {
    // SAFETY: no pointers, and the process is one that the test started.
    assert_eq!(unsafe { libc::kill(pid as i32, signal) }, 0);
}

/// Through `sudo` unless the tests run as root, as for installing packages.
pub fn as_root() -> Vec<OsString> {
    // SAFETY: no arguments.
    if unsafe { libc::geteuid() } == 0 { Vec::new() } else { words!["sudo", "--preserve-env"].to_vec() }
}

/// Whether this machine lets a process sample itself with a perf event. Most containers do not. The `perf` command
/// answers, so that a fault in Skink cannot change what its tests expect.
pub fn has_perf_events() -> bool {
    let sandbox = Sandbox::new();
    let arguments = "record -q -N -e cpu-clock:u -m 1 -o probe.data true".split(' ');
    sandbox.command("perf").args(arguments).output().unwrap().status.success()
}

/// For a test in which `perf` records. Where it cannot, this says so past the test harness, which would hide the
/// output of a test that passes.
pub fn is_left_out_without_perf() -> bool {
    let is_left_out = !has_perf_events();
    if is_left_out {
        let test = std::thread::current();
        let notice = format!("Left out: {}, since perf_event_open is refused\n", test.name().unwrap());
        std::io::stderr().write_all(notice.as_bytes()).unwrap();
    }
    is_left_out
}
