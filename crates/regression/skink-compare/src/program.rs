//! Runs a command once, and measures its time and peak memory.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use skink_profile::secrets::{command_line, redact_text};
use wait4::Wait4;

use crate::timeout::wait_or_kill;
use crate::worktree::{Worktree, leave_repository};

/// Only this much of the end of each output stream is read.
const MAX_OUTPUT_BYTES: u64 = 16 << 20;
/// In an error message, this prefix comes before each line that the command printed.
pub const QUOTE: &str = "\n  | ";
const QUOTED_LINES: usize = 8;
const QUOTED_CHARACTERS: usize = 200;

#[derive(Clone, Debug)]
pub struct Program {
    /// The command as the user typed it, without its secrets.
    pub text: String,
    pub(crate) words: Vec<OsString>,
    /// The worktree in which it runs. `None` means the current folder.
    pub(crate) worktree: Option<Worktree>,
}

pub struct FinishedRun {
    pub wall: Duration,
    /// The CPU time and the peak memory include the children that the command waited for.
    pub cpu: Duration,
    pub peak_bytes: u64,
    /// It is 0 unless the run's allocations were sampled.
    pub allocated_bytes: u64,
    /// Standard output, if it was kept, and standard error.
    pub outputs: [String; 2],
}

/// The command could not start, timed out, exited with a failure, or printed no usable result.
#[derive(Debug)]
pub struct Failure {
    pub worktree: Option<PathBuf>,
    message: String,
}

impl Program {
    pub fn in_shell(line: &OsStr) -> Self {
        let words = vec!["sh".into(), "-c".into(), "--".into(), line.to_owned()];
        Program { text: redact_text(&line.to_string_lossy()), words, worktree: None }
    }

    /// `words` must not be empty.
    pub fn of_words(words: &[OsString]) -> Self {
        Program {
            text: command_line(words.iter().map(|word| word.to_string_lossy())),
            words: words.to_vec(),
            worktree: None,
        }
    }

    /// Runs the command, with the words of `wrapper` before its own.
    pub(crate) fn run(
        &self,
        wrapper: &[&OsStr],
        keeps_output: bool,
        timeout: Option<Duration>,
    ) -> Result<FinishedRun> {
        // Output goes to files. A pipe would have to be drained during the run, and a leftover child could hold it
        // open.
        let files = [(); 2].map(|()| tempfile::tempfile());
        let [stdout, stderr] = files.map(|file| file.context("cannot make a temporary file"));
        let (stdout, stderr) = (stdout?, stderr?);
        let words = Vec::from_iter(wrapper.iter().copied().chain(self.words.iter().map(OsString::as_os_str)));
        let mut command = Command::new(words[0]);
        command.args(&words[1..]).stdin(Stdio::null()).stderr(stderr.try_clone()?);
        command.stdout(if keeps_output { stdout.try_clone()?.into() } else { Stdio::null() });
        if let Some(Worktree { folder, .. }) = &self.worktree {
            leave_repository(&mut command).current_dir(folder).env("PWD", folder);
        }

        let start = Instant::now();
        let child = match command.spawn() {
            Ok(child) => child,
            Err(error) => bail!(self.failure(&format!("could not be started: {error}"), &[])),
        };
        let is_late = timeout.map_or(Ok(false), |timeout| wait_or_kill(&child, timeout))?;
        let ended = child.wait4()?;
        let (wall, usage) = (start.elapsed(), ended.rusage);
        let outputs = [end_of(stdout)?, end_of(stderr)?];
        if let Some(timeout) = timeout.filter(|_| is_late) {
            bail!(
                self.failure(
                    &format!("ran longer than the --timeout of {timeout:?}, and was killed"),
                    &outputs
                )
            );
        }
        if !ended.status.success() {
            bail!(self.failure(&format!("failed ({})", ended.status), &outputs));
        }
        Ok(FinishedRun {
            wall,
            cpu: usage.utime + usage.stime,
            peak_bytes: usage.maxrss,
            allocated_bytes: 0,
            outputs,
        })
    }

    /// Makes an error that quotes the last lines of the command's output.
    pub(crate) fn failure(&self, what: &str, outputs: &[String]) -> Failure {
        let printed =
            outputs.iter().rfind(|output| !output.trim().is_empty()).map_or("", |output| output.trim_end());
        let mut lines =
            Vec::from_iter(printed.lines().rev().filter(|line| !line.trim().is_empty()).take(QUOTED_LINES));
        lines.reverse();
        let quoted = lines
            .iter()
            .map(|line| format!("{QUOTE}{}", String::from_iter(line.chars().take(QUOTED_CHARACTERS))));
        Failure {
            worktree: self.worktree.as_ref().map(|worktree| worktree.top.clone()),
            message: format!("`{}` {what}{}", self.text, String::from_iter(quoted)),
        }
    }
}

fn end_of(mut file: File) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(MAX_OUTPUT_BYTES)))?;
    file.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

impl std::fmt::Display for Failure {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Failure {}
