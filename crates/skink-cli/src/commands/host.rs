//! `skink host`: the recorder of a process that uses the npm package without `skink record`. It is internal to that package.

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Result, bail};
use serde_json::json;
use skink_recorder::{Keep, MAX_RATE_HZ, Options};

use super::record::AGENT;

/// As in the library, a recording that nobody stops does not grow beyond this.
const DEFAULT_KEEP_BYTES: usize = 64 << 20;

#[derive(clap::Args)]
pub struct Arguments {
    pid: u32,

    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u32).range(1..=i64::from(MAX_RATE_HZ)))]
    rate: u32,

    #[arg(long, value_parser = clap::value_parser!(u64).range(Keep::LEAST_TIME.as_millis() as u64..))]
    keep_ms: Option<u64>,

    #[arg(long)]
    requests: bool,

    #[arg(long)]
    alloc: bool,

    /// Be the recorder, instead of starting one
    #[arg(long)]
    serve: bool,
}

/// Prints one line of JSON with the agent's path and the session, and leaves the recorder running.
pub fn run(arguments: &Arguments) -> Result<()> {
    if arguments.serve {
        return serve(arguments);
    }
    // In a group of its own, the recorder outlasts a Ctrl-C on which the program saves its profile.
    let mut recorder = Command::new(std::env::current_exe()?)
        .args(std::env::args_os().skip(1))
        .arg("--serve")
        .process_group(0)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    let mut line = String::new();
    BufReader::new(recorder.stdout.take().expect("it is piped")).read_line(&mut line)?;
    if line.is_empty() {
        let said = recorder.wait_with_output()?.stderr;
        bail!("{}", String::from_utf8_lossy(&said).trim().trim_start_matches("skink: "));
    }
    Ok(io::stdout().write_all(line.as_bytes())?)
}

fn serve(arguments: &Arguments) -> Result<()> {
    let options = Options {
        rate_hz: arguments.rate,
        wall: false,
        use_perf: true,
        inline_caches: false,
        requests: arguments.requests,
        source: true,
        allocations: arguments.alloc,
        source_maps: true,
        keep: Keep { time: arguments.keep_ms.map(Duration::from_millis), bytes: Some(DEFAULT_KEEP_BYTES) },
        starts_paused: true,
        is_in_target: false,
    };
    Ok(skink_session::host(arguments.pid, options, &AGENT, |agent, session| {
        writeln!(io::stdout(), "{}", json!({ "agent": agent.to_string_lossy(), "session": session }))
    })?)
}
