//! A Node.js service that the benchmark starts, with or without a recorder, and what `/proc` says of it.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};

/// The program prints its process id and its port when it is ready, and exits when its input closes.
pub struct Service {
    child: Child,
    pub pid: u32,
    pub port: u16,
}

impl Service {
    pub fn start(command: &mut Command) -> Result<Self> {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let mut line = String::new();
        BufReader::new(child.stdout.as_mut().context("it has no output")?).read_line(&mut line)?;
        let (pid, port) =
            line.trim().split_once(' ').with_context(|| format!("{command:?} did not start"))?;
        Ok(Service { child, pid: pid.parse()?, port: port.parse()? })
    }

    /// The `skink` process, if there is one.
    pub fn recorder(&self) -> Option<u32> {
        Some(self.child.id()).filter(|&pid| pid != self.pid)
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        // Waiting closes its input.
        _ = self.child.wait();
    }
}

/// A field of the process's status, such as `VmRSS`.
pub fn memory_mib(pid: u32, field: &str) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
    let value = status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'));
    Ok(value.context("it has ended")?.trim_end_matches("kB").trim().parse::<f64>()? / 1024.0)
}

/// The CPU time of the process's live threads, in user code and in the kernel.
pub fn cpu_ns(pid: u32) -> Result<u64> {
    let mut total = 0;
    for thread in fs::read_dir(format!("/proc/{pid}/task"))? {
        let counts = fs::read_to_string(thread?.path().join("schedstat"))?;
        total += counts.split(' ').next().unwrap_or_default().parse::<u64>()?;
    }
    Ok(total)
}

/// The CPU time of all the process's threads, in clock ticks. Unlike [`cpu_ns`], it counts those that have ended.
pub fn cpu_ticks(pid: u32) -> Result<u64> {
    const FIELDS_BEFORE_USER_TIME: usize = 11;
    let status = fs::read_to_string(format!("/proc/{pid}/stat"))?;
    let (_, fields) = status.rsplit_once(") ").context("it has ended")?;
    fields.split(' ').skip(FIELDS_BEFORE_USER_TIME).take(2).map(|ticks| Ok(ticks.parse::<u64>()?)).sum()
}
