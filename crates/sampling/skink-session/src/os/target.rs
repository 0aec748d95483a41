//! Starts the command and stands in for it towards Skink's parent: each signal reaches it once, and Skink stops and
//! continues when it does.

use std::ffi::c_int;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;
use std::{io, mem};

use super::signals::{self, InheritedSignals};
use super::witness::Witness;
use super::{stop_signal_of, terminal};

pub struct Target {
    pid: libc::pid_t,
    /// `None` if the limit on processes left no room for it.
    witness: Option<Witness>,
}

pub struct Exit {
    /// The exit code, or 128 + N for signal N.
    pub status: i32,
    /// The signal that ended the target.
    pub signal: Option<i32>,
    pub cpu_us: u64,
    /// When it was noticed, on the monotonic clock.
    pub time_ns: u64,
}

/// Where the target stands in relation to Skink's process group.
#[derive(Clone, Copy, PartialEq)]
enum Group {
    Shared,
    /// The target leads a group of its own, and Skink's stands for that: without Skink, they would be the same.
    StandIn,
    /// The target has left the group, as it would have without Skink.
    Left,
}

impl Target {
    pub fn start(mut command: Command, inherited: InheritedSignals) -> io::Result<Self> {
        let restore = move || {
            inherited.restore();
            Ok(())
        };
        // SAFETY: between `fork` and `exec` the child makes only async-signal-safe calls.
        let pid = unsafe { command.pre_exec(restore) }.spawn()?.id() as libc::pid_t;
        // The witness starts second, so that it cannot have a signal that the target has missed.
        Ok(Target { pid, witness: Witness::start(pid).ok() })
    }

    pub fn pid(&self) -> u32 {
        self.pid as u32
    }

    /// Sleeps until `timeout` has passed or a signal arrives, which it forwards. It also waits for as long as the
    /// target is stopped. Returns `None` if the target has not exited.
    pub fn wait(&self, timeout: Duration) -> Option<Exit> {
        let first = signals::take(None, timeout);
        // One of each pending signal is taken, so that a stream of one cannot hold up the others.
        let others = first
            .iter()
            .flat_map(|_| signals::pending())
            .filter_map(|signal| signals::take(Some(signal), Duration::ZERO));
        let (children, signals): (Vec<_>, Vec<_>) =
            first.into_iter().chain(others).partition(|info| info.si_signo == libc::SIGCHLD);
        let group = self.group();
        let is_continued = signals.iter().any(|info| info.si_signo == libc::SIGCONT);
        let wants_terminal =
            || matches!(stop_signal_of(self.pid), None | Some(libc::SIGTTIN | libc::SIGTTOU));
        if group == Group::StandIn && (is_continued || wants_terminal()) {
            terminal::hand_over(self.pid);
        }
        for (index, info) in signals.iter().enumerate() {
            self.forward(info, group, &signals[index + 1..]);
        }
        // A target that was continued may have stopped again already.
        if children.is_empty() && !is_continued {
            return None;
        }
        let exit = self.reap();
        if exit.is_some() && group == Group::StandIn {
            terminal::take_back(self.pid);
        } else if exit.is_none() {
            self.follow_stop();
        }
        exit
    }

    fn group(&self) -> Group {
        // SAFETY: no pointers.
        let (theirs, ours, own_pid) = unsafe { (libc::getpgid(self.pid), libc::getpgrp(), libc::getpid()) };
        if theirs == ours {
            Group::Shared
        } else if theirs == self.pid && ours == own_pid {
            Group::StandIn
        } else {
            Group::Left
        }
    }

    /// `later` has the signals that were taken after this one.
    fn forward(&self, info: &libc::siginfo_t, group: Group, later: &[libc::siginfo_t]) {
        let signal = info.si_signo;
        let sender = match info.si_code {
            // SAFETY: these signals have a sender.
            libc::SI_USER | libc::SI_QUEUE | libc::SI_TKILL => Some(unsafe { info.si_pid() }),
            // The kernel's SIGXCPU is about this process's own CPU time.
            libc::SI_KERNEL if signal != libc::SIGXCPU => None,
            _ => return,
        };
        // The kernel names this process as the sender of SIGPIPE and SIGXFSZ.
        let own_pid = std::process::id() as libc::pid_t;
        if sender.is_some_and(|pid| pid == own_pid || Some(pid) == self.witness.as_ref().map(Witness::pid)) {
            return;
        }
        // Without a witness, only the terminal's signals are known to go to the group. A hang-up goes to the session's
        // leader alone.
        let is_from_terminal = || sender.is_none() && ![libc::SIGHUP, libc::SIGALRM].contains(&signal);
        let is_for_group =
            self.witness.as_ref().map_or_else(is_from_terminal, |witness| witness.has_got(signal));
        // The signal that cancels this one has also taken it from the witness, whose answer then means nothing.
        if later.iter().map(|info| info.si_signo).chain(signals::pending()).any(|next| cancels(next, signal))
        {
            return;
        }
        // A target in the same group has been continued, so if it is stopped, it has stopped again.
        let is_still_stopped =
            signal == libc::SIGCONT && group == Group::Left && stop_signal_of(self.pid).is_some();
        // SAFETY: the child has not been reaped, so the id is still its own. A queued signal has a value.
        unsafe {
            match (is_for_group, group) {
                // The target meant it for its parent or its group.
                _ if sender == Some(self.pid) => 0,
                (true, Group::StandIn) => libc::killpg(self.pid, signal),
                (true, _) if !is_still_stopped => 0,
                _ if info.si_code == libc::SI_QUEUE => libc::sigqueue(self.pid, signal, info.si_value()),
                _ => libc::kill(self.pid, signal),
            }
        };
    }

    /// If the target is stopped, stops this process by the same signal, so that a shell gets its prompt back.
    fn follow_stop(&self) {
        // A pending SIGCONT is about to be forwarded, and stopping would discard it.
        let Some(signal) =
            stop_signal_of(self.pid).filter(|_| !signals::pending().any(|signal| signal == libc::SIGCONT))
        else {
            return;
        };
        match &self.witness {
            Some(witness) => witness.watch_target_during(|| signals::take_default_action(signal)),
            // Whoever sends SIGSTOP to the target alone will not know to continue Skink.
            None if signal == libc::SIGSTOP => {}
            None => signals::take_default_action(signal),
        }
    }

    /// Reaps every child that has ended: as a container's PID 1, this process inherits orphans.
    fn reap(&self) -> Option<Exit> {
        let mut exit = None;
        loop {
            // SAFETY: zeros are a valid `rusage`, and the call only fills in both.
            let (pid, status, usage) = unsafe {
                let (mut status, mut usage): (c_int, libc::rusage) = (0, mem::zeroed());
                (libc::wait4(-1, &mut status, libc::WNOHANG, &mut usage), status, usage)
            };
            if pid <= 0 {
                return exit;
            }
            if pid == self.pid {
                let microseconds = |time: libc::timeval| time.tv_sec as u64 * 1_000_000 + time.tv_usec as u64;
                let signal = libc::WIFSIGNALED(status).then(|| libc::WTERMSIG(status));
                exit = Some(Exit {
                    status: signal.map_or(libc::WEXITSTATUS(status), |signal| 128 + signal),
                    signal,
                    cpu_us: microseconds(usage.ru_utime) + microseconds(usage.ru_stime),
                    time_ns: skink_recorder::os::now_ns(),
                });
            }
        }
    }
}

/// Returns whether the kernel discards a pending `earlier` signal when it sends `later`.
fn cancels(later: c_int, earlier: c_int) -> bool {
    let stops = |signal| [libc::SIGTSTP, libc::SIGTTIN, libc::SIGTTOU].contains(&signal);
    (later == libc::SIGCONT && stops(earlier)) || (stops(later) && earlier == libc::SIGCONT)
}
