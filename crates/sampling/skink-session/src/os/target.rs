//! Starts the command, forwards signals to it, and waits for it.

use std::ffi::c_int;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{io, mem, ptr};

const FORWARDED: [c_int; 6] =
    [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM, libc::SIGUSR1, libc::SIGUSR2];

/// Rust ignores SIGPIPE before `main` and gives children the default, whatever was inherited.
static INHERITED_IGNORED_SIGPIPE: AtomicBool = AtomicBool::new(false);

#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = {
    extern "C" fn note_sigpipe() {
        // SAFETY: Rust's runtime is about to do the same.
        let inherited = unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) };
        INHERITED_IGNORED_SIGPIPE.store(inherited == libc::SIG_IGN, Ordering::Relaxed);
    }
    note_sigpipe
};

/// Installs an empty SIGXFSZ handler, so that exceeding `ulimit -f` is an error and does not kill the process. Unlike
/// an ignored signal, a handler is not inherited across `exec`.
#[used]
#[unsafe(link_section = ".init_array")]
static SURVIVE_FILE_LIMIT: extern "C" fn() = {
    extern "C" fn do_nothing(_: c_int) {}
    extern "C" fn install() {
        // SAFETY: the handler does nothing.
        unsafe {
            if libc::signal(libc::SIGXFSZ, do_nothing as *const () as usize) == libc::SIG_IGN {
                libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
            }
        }
    }
    install
};

pub struct Target {
    pid: libc::pid_t,
    awaited: libc::sigset_t,
}

pub struct Exit {
    /// The exit code, or 128 + N for signal N.
    pub status: i32,
    pub cpu_us: u64,
    /// When it was noticed, on the monotonic clock.
    pub time_ns: u64,
}

/// The signals that are forwarded or waited for. They stay blocked for good, so that none ends this process before
/// the profile is saved.
pub struct BlockedSignals {
    awaited: libc::sigset_t,
    inherited_mask: libc::sigset_t,
    inherited_sigchld: libc::sighandler_t,
}

impl BlockedSignals {
    /// Call this before any thread is started, since a thread that did not block the signals would receive them.
    pub fn new() -> Self {
        // SAFETY: the sets are filled before they are read.
        unsafe {
            let (mut awaited, mut inherited_mask) = (mem::zeroed(), mem::zeroed());
            libc::sigemptyset(&mut awaited);
            for signal in FORWARDED.into_iter().chain([libc::SIGCHLD]) {
                libc::sigaddset(&mut awaited, signal);
            }
            libc::pthread_sigmask(libc::SIG_BLOCK, &awaited, &mut inherited_mask);
            // While SIGCHLD is ignored, the kernel throws exit statuses away.
            BlockedSignals {
                awaited,
                inherited_mask,
                inherited_sigchld: libc::signal(libc::SIGCHLD, libc::SIG_DFL),
            }
        }
    }
}

impl Target {
    pub fn start(mut command: Command, signals: BlockedSignals) -> io::Result<Self> {
        let BlockedSignals { awaited, inherited_mask, inherited_sigchld } = signals;
        // SAFETY: between `fork` and `exec` the child makes only async-signal-safe calls.
        unsafe {
            command.pre_exec(move || {
                if INHERITED_IGNORED_SIGPIPE.load(Ordering::Relaxed) {
                    libc::signal(libc::SIGPIPE, libc::SIG_IGN);
                }
                libc::signal(libc::SIGCHLD, inherited_sigchld);
                libc::pthread_sigmask(libc::SIG_SETMASK, &inherited_mask, ptr::null_mut());
                Ok(())
            })
        };
        Ok(Target { pid: command.spawn()?.id() as libc::pid_t, awaited })
    }

    pub fn pid(&self) -> u32 {
        self.pid as u32
    }

    /// Sleeps until `timeout` has passed or a signal arrives, which it forwards. Returns `None` if the target has not
    /// exited.
    pub fn wait(&self, timeout: Duration) -> Option<Exit> {
        let timeout =
            libc::timespec { tv_sec: timeout.as_secs() as _, tv_nsec: timeout.subsec_nanos().into() };
        // SAFETY: zeros are a valid `siginfo_t`, and the other pointers are to what the call expects.
        let (signal, info) = unsafe {
            let mut info: libc::siginfo_t = mem::zeroed();
            (libc::sigtimedwait(&self.awaited, &mut info, &timeout), info)
        };
        match signal {
            libc::SIGCHLD => return self.reap(),
            // SAFETY: the child has not been reaped, so the id is still its own.
            1.. if !self.must_not_forward(&info) => _ = unsafe { libc::kill(self.pid, signal) },
            _ => {}
        }
        None
    }

    /// Whether a signal must not be forwarded. A terminal signals its whole foreground group, except that a hang-up
    /// goes to the session leader. A signal from the target itself is meant for its parent or its group.
    fn must_not_forward(&self, info: &libc::siginfo_t) -> bool {
        // SAFETY: no pointers, and a signal from `kill` has a sender.
        let (same_group, leads_session, is_sender) = unsafe {
            let is_sender = info.si_code == libc::SI_USER && info.si_pid() == self.pid;
            (libc::getpgid(self.pid) == libc::getpgrp(), libc::getsid(0) == libc::getpid(), is_sender)
        };
        let is_hang_up = info.si_signo == libc::SIGHUP && leads_session;
        is_sender || (info.si_code == libc::SI_KERNEL && same_group && !is_hang_up)
    }

    /// Reaps every child that has ended: as a container's PID 1, this process inherits orphans.
    fn reap(&self) -> Option<Exit> {
        let mut exit = None;
        loop {
            // SAFETY: zeros are a valid `rusage`, and the call only fills in both.
            let (pid, status, usage) = unsafe {
                let (mut status, mut usage) = (0, mem::zeroed::<libc::rusage>());
                (libc::wait4(-1, &mut status, libc::WNOHANG, &mut usage), status, usage)
            };
            if pid <= 0 {
                return exit;
            }
            if pid == self.pid {
                let microseconds = |time: libc::timeval| time.tv_sec as u64 * 1_000_000 + time.tv_usec as u64;
                exit = Some(Exit {
                    status: if libc::WIFSIGNALED(status) {
                        128 + libc::WTERMSIG(status)
                    } else {
                        libc::WEXITSTATUS(status)
                    },
                    cpu_us: microseconds(usage.ru_utime) + microseconds(usage.ru_stime),
                    time_ns: skink_recorder::os::now_ns(),
                });
            }
        }
    }
}
