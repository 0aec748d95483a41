//! Runs several commands in turns, so that a change in the machine's speed slows them all alike.
//!
//! One process group runs at a time, with the whole machine, while the others are stopped. A command's elapsed time
//! is the sum of its turns.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};
use std::{io, thread};

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, kill_process_group};
use wait4::{ResUse, Wait4};

/// Refilling the caches takes a small part of this, and the machine's speed changes more slowly.
const TURN: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Default)]
pub struct Times {
    pub elapsed: Duration,
    /// The CPU time of all the command's processes and threads, in user code and in the kernel.
    pub cpu: Duration,
}

/// Runs a command to its end, without turns.
pub fn run_alone(command: &mut Command) -> Result<Times> {
    let start = Instant::now();
    let usage = spawn(command)?.wait4()?;
    times(command, start.elapsed(), usage)
}

/// Returns their times, in the same order.
pub fn run_in_turns(commands: Vec<&mut Command>) -> Result<Vec<Times>> {
    let mut contenders = Vec::from_iter(commands.into_iter().map(Contender::new));
    while contenders.iter().any(|contender| contender.usage.is_none()) {
        contenders
            .iter_mut()
            .filter(|contender| contender.usage.is_none())
            .try_for_each(Contender::take_turn)?;
    }
    let times = |ended: &Contender| times(ended.command, ended.elapsed, ended.usage.expect("all have ended"));
    contenders.iter().map(times).collect()
}

fn spawn(command: &mut Command) -> Result<Child> {
    command.spawn().with_context(|| format!("cannot run {:?}", command.get_program()))
}

fn times(command: &Command, elapsed: Duration, ResUse { status, rusage }: ResUse) -> Result<Times> {
    ensure!(status.success(), "{command:?} failed: {status}");
    Ok(Times { elapsed, cpu: rusage.utime + rusage.stime })
}

struct Running {
    group: Pid,
    exit: Receiver<(io::Result<ResUse>, Instant)>,
}

struct Contender<'a> {
    command: &'a mut Command,
    running: Option<Running>,
    elapsed: Duration,
    /// This is set once the command has ended.
    usage: Option<ResUse>,
}

impl<'a> Contender<'a> {
    fn new(command: &'a mut Command) -> Self {
        Contender { command, running: None, elapsed: Duration::ZERO, usage: None }
    }

    fn take_turn(&mut self) -> Result<()> {
        let start = Instant::now();
        let Running { group, exit } = match &mut self.running {
            Some(running) => running,
            unstarted => {
                let (child, (sender, exit)) = (spawn(self.command.process_group(0))?, mpsc::channel());
                let group = Pid::from_child(&child);
                thread::spawn(move || _ = sender.send((child.wait4(), Instant::now())));
                unstarted.insert(Running { group, exit })
            }
        };
        // A signal fails if the command has ended at the very end of a turn. The channel then has its exit.
        _ = kill_process_group(*group, Signal::CONT);
        if let Ok((usage, end)) = exit.recv_timeout(TURN) {
            self.elapsed += end.saturating_duration_since(start);
            self.running = None;
            self.usage = Some(usage?);
        } else {
            _ = kill_process_group(*group, Signal::STOP);
            self.elapsed += start.elapsed();
        }
        Ok(())
    }
}

/// Kills the command, so that none stays stopped for ever after an error.
impl Drop for Contender<'_> {
    fn drop(&mut self) {
        if let Some(running) = &self.running {
            _ = kill_process_group(running.group, Signal::KILL);
        }
    }
}
