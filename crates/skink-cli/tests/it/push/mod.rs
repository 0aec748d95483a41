//! `record --push`, against a server on loopback that decodes what it gets, and answers as each test tells it to.

mod delivery;
mod formats;
mod settings;

use std::ffi::OsStr;
use std::process::Command;

use serde_json::Value;
use skink_profile::Profile;
use xtask::tools;

use crate::support::*;

const OTLP: &str = "/v1development/profiles";
const PYROSCOPE: &str = "/ingest";
/// Shell code that uses enough CPU time for several samples.
const WORK: &str = "i=0; while [ $i -lt 40000 ]; do i=$((i+1)); done";

struct Server {
    sandbox: Sandbox,
    process: Running,
    port: u16,
}

impl Server {
    /// `server.py` describes the settings.
    fn start(settings: Value) -> Self {
        Self::start_in(Sandbox::new(), settings)
    }

    fn start_in(sandbox: Sandbox, settings: Value) -> Self {
        sandbox.write("requests.jsonl", "");
        let mut process = Running::start(python(&sandbox, "server.py").arg(settings.to_string()));
        Server { port: process.line().parse().unwrap(), sandbox, process }
    }

    fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }

    fn await_request(&mut self) {
        assert_eq!(self.process.line(), "request");
    }

    /// Returns the body of a request for Pyroscope, unzipped.
    fn pprof(&self, request: &Value) -> Vec<u8> {
        std::fs::read(self.sandbox.path(request["hash"].as_str().unwrap())).unwrap()
    }

    fn requests(&self) -> Vec<Value> {
        let log = std::fs::read_to_string(self.sandbox.path("requests.jsonl")).unwrap();
        log.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

fn python(sandbox: &Sandbox, script: &str) -> Command {
    let mut command = sandbox.command(tools::python(tools::PYTHON_VERSIONS[0]));
    command.arg("-B").arg(program("push").join(script)).env("PYTHONPATH", tools::otlp_types());
    command
}

/// Whoever runs the tests may have OpenTelemetry's variables set for other uses.
fn without_otel(mut command: Command) -> Command {
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"OTEL_")) {
        command.env_remove(name);
    }
    command
}

fn pusher(sandbox: &Sandbox, url: &str, options: &str, target: &[impl AsRef<OsStr>]) -> Command {
    without_otel(sandbox.recorder(&format!("--push {url} {options}"), target))
}

/// Pushes the one period of a short command.
fn push_once(sandbox: &Sandbox, url: &str, options: &str) -> Command {
    pusher(sandbox, url, &format!("--rate 1000 {options}"), &["sh", "-c", WORK])
}

#[track_caller]
fn messages(command: &mut Command) -> String {
    text(&succeed(command).stderr)
}

/// Returns the periods that were saved in the working directory, in order.
fn saved_periods(sandbox: &Sandbox) -> Vec<Profile> {
    let paths = std::fs::read_dir(sandbox.path("")).unwrap().map(|entry| entry.unwrap().path());
    let mut paths =
        Vec::from_iter(paths.filter(|path| path.extension().is_some_and(|ending| ending == "json")));
    paths.sort();
    paths
        .iter()
        .map(|path| skink_profile::firefox::read(std::fs::File::open(path).unwrap()).unwrap())
        .collect()
}
