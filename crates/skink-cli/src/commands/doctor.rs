//! Says what this machine offers. It makes real recordings, since settings alone do not tell what a sandbox allows.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use skink_profile::{Clock, FunctionKind, Profile};

use crate::output::print;
use crate::render::Layout;
use crate::{progress, selection};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  skink doctor
  skink doctor --json")]
pub struct Arguments {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// Programs depend on these names: add to them, but never change one.
#[derive(Serialize)]
struct Check {
    name: &'static str,
    /// It is `true` if there is no advice.
    ok: bool,
    found: String,
    advice: Option<String>,
}

const BUSY_SHELL: &str = "i=0; while [ $i -lt 100000 ]; do i=$((i + 1)); done";
const BUSY_SCRIPT: &str =
    "function busy() { for (const end = Date.now() + 200; Date.now() < end; ); } busy();";
const BUSY_PYTHON: &str = "import time\ndef busy():\n  while time.process_time() < 0.2: pass\nbusy()";

const BUSY_JAVA: &str = "class Busy {
  static void busy() { for (long end = System.nanoTime() + 200_000_000; System.nanoTime() < end; ); }
  public static void main(String[] arguments) { busy(); }
}";
/// Java runs source only from a file. Each recording's folder has this one.
const JAVA_FILE: &str = "Busy.java";

/// Returns each runtime's name, the arguments that make it spin in a function called `busy`, and advice on which
/// versions Skink supports.
fn engines() -> [(&'static str, &'static [&'static str], String); 6] {
    let [oldest, .., newest] = skink_v8::Version::SUPPORTED.map(|version| version.node);
    let [earlier @ .., last] = skink_spidermonkey::layout::VERSIONS.map(|version| version.major.to_string());
    let (first_python, last_python) = skink_cpython::SUPPORTED.into_inner();
    let (first_java, last_java) = skink_hotspot::SUPPORTED.into_inner();
    let libmozjs = format!("{} or {last}", earlier.join(", "));
    let by_file = |runtime: &str, file: &str| {
        format!(
            "Skink turns on {runtime}'s {file}, which needs a writable temporary folder with 256 MiB free."
        )
    };
    [
        (
            "node",
            &["-e", BUSY_SCRIPT],
            format!("Skink follows Node.js {oldest} to {newest}, linked against glibc."),
        ),
        (
            "gjs",
            &["-c", BUSY_SCRIPT],
            format!("Skink follows programs that use libmozjs {libmozjs}, such as gjs."),
        ),
        (
            "python3",
            &["-c", BUSY_PYTHON],
            format!("Skink follows CPython 3.{first_python} to 3.{last_python}."),
        ),
        (
            "java",
            &[JAVA_FILE],
            format!("Skink follows HotSpot {first_java} to {last_java}. This check needs a JDK."),
        ),
        ("deno", &["eval", BUSY_SCRIPT], by_file("Deno", "perf map")),
        ("bun", &["-e", BUSY_SCRIPT], by_file("Bun", "jitdump")),
    ]
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let mut checks = progress::during("Recording a shell", machine);
    for (name, busy, advice) in engines() {
        checks.push(progress::during(&format!("Recording {name}"), || engine(name, busy, &advice)));
    }
    let layout = Layout::for_stream(io::stdout());
    Ok(print(|out| {
        if arguments.json {
            writeln!(out, "{:#}", serde_json::json!({ "checks": checks }))
        } else {
            checks.iter().try_for_each(|Check { name, ok, found, advice }| {
                layout.paragraph(out, &format!("{name:<10}{:<4}", if *ok { "ok" } else { "--" }), found)?;
                advice.iter().try_for_each(|advice| layout.paragraph(out, &" ".repeat(14), advice))
            })
        }
    })?)
}

fn check(name: &'static str, found: impl Into<String>, advice: Option<&str>) -> Check {
    Check { name, ok: advice.is_none(), found: found.into(), advice: advice.map(str::to_owned) }
}

fn recording(program: &Path, arguments: &[&str]) -> Result<Profile> {
    let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
    let path = folder.path().join("profile.json");
    fs::write(folder.path().join(JAVA_FILE), BUSY_JAVA).context("cannot write to a temporary folder")?;
    let mut command = Command::new(env::current_exe()?);
    command
        .current_dir(folder.path())
        .env("DENO_NO_UPDATE_CHECK", "1")
        .args(["record", "--quiet", "--no-source", "--output"])
        .arg(&path)
        .arg("--")
        .arg(program)
        .args(arguments);
    let output = command.stdin(Stdio::null()).output()?;
    ensure!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr).trim().trim_start_matches("skink: ")
    );
    selection::read(&path)
}

fn machine() -> Vec<Check> {
    let setting = |name: &str| {
        fs::read_to_string(format!("/proc/sys/kernel/{name}")).unwrap_or_default().trim().to_owned()
    };
    let system = format!("Linux {} on {}", setting("osrelease"), env::consts::ARCH);
    let profile = match recording(Path::new("sh"), &["-c", BUSY_SHELL]) {
        Ok(profile) => profile,
        Err(error) => return vec![check("recording", system, Some(&format!("It failed: {error:#}")))],
    };
    let rate = format!("{:.0} Hz of {} asked", profile.run.achieved_rate_hz(), profile.run.rate_hz);
    let clock = match (profile.run.clock, setting("perf_event_paranoid").parse::<i32>()) {
        (Clock::Perf, _) => check("clock", format!("perf events, at {rate}"), None),
        (_, level) => {
            let advice = match level {
                Ok(3..) => "For more, an administrator can set kernel.perf_event_paranoid to 2.",
                Ok(_) => "perf_event_open is refused. In Docker, --cap-add PERFMON allows it.",
                Err(_) => "This kernel has no perf events.",
            };
            check("clock", format!("the CPU timer, at {rate}"), Some(advice))
        }
    };
    let in_libc = profile.functions.values().filter(|function| {
        function.library.is_some_and(|library| profile.libraries[library].name().starts_with("libc."))
    });
    let symbols = if in_libc.into_iter().any(|function| function.file.is_some()) {
        check("symbols", "the C library has names, lines and inlined frames", None)
    } else {
        check(
            "symbols",
            "the C library has no debug file, so only its exported functions have names",
            Some(
                "Install libc6-dbg or glibc-debuginfo, or name a folder of debug files in SKINK_DEBUG_DIRS. Build your own code with -g.",
            ),
        )
    };
    vec![check("recording", system, None), clock, symbols]
}

fn engine(name: &'static str, busy: &[&str], advice: &str) -> Check {
    let folders = env::var_os("PATH").unwrap_or_default();
    let path: Option<PathBuf> = env::split_paths(&folders)
        .map(|folder| folder.join(name))
        .find(|path| path.is_file())
        .and_then(|path| std::path::absolute(path).ok());
    let Some(path) = path else { return check(name, "not on the PATH", Some(advice)) };
    let profile = match recording(&path, busy) {
        Ok(profile) => profile,
        Err(error) => return check(name, format!("{}: {error:#}", path.display()), Some(advice)),
    };
    let engines = String::from_iter(profile.run.engines.iter().map(|engine| format!(", {engine}")));
    let is_named = profile.functions.values().any(|function| {
        function.kind == FunctionKind::Guest && ["busy", "Busy.busy()"].contains(&&*function.name)
    });
    let result = if is_named { "its functions are named" } else { "only native frames" };
    check(name, format!("{}{engines}: {result}", path.display()), (!is_named).then_some(advice))
}
