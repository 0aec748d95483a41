//! A small helper process that shares the process group of Skink and its target.
//!
//! A signal that is sent to the group has reached the target already, so Skink must not forward it. Nothing in a
//! signal says whether it went to one process or to a group, but only in the second case does the witness get it too.
//! The kernel signals a group's newest member first, so by then the witness has it.
//!
//! The witness also watches a stopped target while Skink is stopped with it, and continues Skink if only the target is
//! continued.

use std::ffi::{CStr, CString, c_char, c_int};
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::time::Duration;
use std::{fs, process, ptr};

use super::signals;

/// The name has no "skink" in it, so that `pkill skink` does not look like a signal to the group.
const NAME: &CStr = c"signal-witness";

/// How long the witness waits for a signal that it does not have yet. A service manager signals each process of a
/// service in turn, and `timeout` signals its child just before its group.
const GRACE: Duration = Duration::from_millis(20);
const WATCH_INTERVAL_MS: c_int = 50;
/// The witness answers at once, unless someone has just stopped it.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(2);

/// A request is one of these bytes and a signal's number. The answer is whether the witness had that signal.
const TAKE_NOW: u8 = 0;
const TAKE_SOON: u8 = 1;
/// The witness watches the target until the next request.
const WATCH: u8 = 2;

static ARGUMENTS: AtomicPtr<*mut c_char> = AtomicPtr::new(ptr::null_mut());

#[used]
#[unsafe(link_section = ".init_array")]
static NOTE_ARGUMENTS: extern "C" fn(c_int, *mut *mut c_char) = {
    extern "C" fn note(_: c_int, arguments: *mut *mut c_char) {
        ARGUMENTS.store(arguments, Ordering::Relaxed);
    }
    note
};

pub struct Witness {
    pid: libc::pid_t,
    socket: UnixStream,
}

impl Witness {
    /// The calling thread must be blocking every signal.
    pub fn start(target: libc::pid_t) -> io::Result<Self> {
        let (socket, theirs) = UnixStream::pair()?;
        socket.set_read_timeout(Some(ANSWER_TIMEOUT))?;
        let is_our_proc = fs::read_link("/proc/self").is_ok_and(|pid| pid == *process::id().to_string());
        let status_path = CString::new(format!("/proc/{target}/stat")).ok().filter(|_| is_our_proc);
        // SAFETY: the child makes only async-signal-safe calls, and never returns.
        match unsafe { libc::fork() } {
            ..0 => Err(io::Error::last_os_error()),
            0 => {
                drop(socket);
                // SAFETY: the child has one thread, and never reads its arguments.
                unsafe { rename() };
                serve(&theirs, status_path.as_deref());
                // SAFETY: no pointers.
                unsafe { libc::_exit(0) }
            }
            pid => Ok(Witness { pid, socket }),
        }
    }

    pub fn pid(&self) -> libc::pid_t {
        self.pid
    }

    /// Returns whether the witness has got a signal that this process has just taken.
    pub fn has_got(&self, signal: c_int) -> bool {
        let was_stopped = super::stop_signal_of(self.pid).is_some();
        if was_stopped {
            // SAFETY: no pointers, and the child has not been reaped.
            unsafe { libc::kill(self.pid, libc::SIGCONT) };
            self.ask(TAKE_NOW, libc::SIGCONT);
        }
        let has_got = self.ask(TAKE_SOON, signal);
        // The same signal may have come both directly and through the group, and then counts once. Real-time signals
        // are never merged.
        while has_got && signal < libc::SIGRTMIN() && signals::take(Some(signal), Duration::ZERO).is_some() {
            self.ask(TAKE_NOW, signal);
        }
        has_got
    }

    /// Runs `stop`, which stops this process. If the target is continued or killed meanwhile, so that it is no longer
    /// stopped, the witness continues this process.
    pub fn watch_target_during(&self, stop: impl FnOnce()) {
        self.ask(WATCH, 0);
        stop();
        if super::stop_signal_of(self.pid).is_none() {
            self.ask(TAKE_NOW, 0);
        }
    }

    fn ask(&self, request: u8, signal: c_int) -> bool {
        let (mut socket, mut answer) = (&self.socket, [0; 2]);
        let mut is_answered = socket.write_all(&[request, signal as u8]).is_ok();
        // An answer that came too late for its request is skipped.
        while is_answered {
            is_answered = socket.read_exact(&mut answer).is_ok();
            if answer[0] == signal as u8 {
                break;
            }
        }
        is_answered && answer[1] == 1
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        // SAFETY: the null pointer is allowed. The child is only signalled if it has not been reaped.
        unsafe {
            if libc::waitpid(self.pid, ptr::null_mut(), libc::WNOHANG) == 0 {
                libc::kill(self.pid, libc::SIGKILL);
                libc::waitpid(self.pid, ptr::null_mut(), 0);
            }
        }
    }
}

/// Overwrites the name and the command line, which `ps` and `pkill` read.
///
/// # Safety
/// Nothing may use the process's arguments at the same time.
unsafe fn rename() {
    // SAFETY: glibc passed a null-terminated array of writable C strings, each of which keeps its NUL.
    unsafe {
        libc::prctl(libc::PR_SET_NAME, NAME.as_ptr());
        let (mut argument, mut name) = (ARGUMENTS.load(Ordering::Relaxed), NAME.to_bytes().iter());
        while !argument.is_null() && !(*argument).is_null() {
            for index in 0..libc::strlen(*argument) {
                *(*argument).add(index) = name.next().map_or(0, |&byte| byte as c_char);
            }
            (argument, name) = (argument.add(1), [].iter());
        }
    }
}

/// Answers requests until the other end is closed.
fn serve(mut socket: &UnixStream, status_path: Option<&CStr>) {
    // SAFETY: no pointers. The standard streams are closed so that no reader of a pipe waits for this process.
    let parent = unsafe {
        (0..=2).filter(|&stream| stream != socket.as_raw_fd()).for_each(|stream| _ = libc::close(stream));
        libc::getppid()
    };
    let mut request = [0; 2];
    while socket.read_exact(&mut request).is_ok() {
        let [kind, signal] = request;
        let timeout = if kind == TAKE_SOON { GRACE } else { Duration::ZERO };
        let has_got = signal != 0 && signals::take(Some(signal.into()), timeout).is_some();
        _ = socket.write_all(&[signal, has_got.into()]);
        let mut next_request = libc::pollfd { fd: socket.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        // SAFETY: the pointer is to one `pollfd`.
        while kind == WATCH && unsafe { libc::poll(&mut next_request, 1, WATCH_INTERVAL_MS) } == 0 {
            if status_path.and_then(state_in).is_some_and(|state| !b"Tt".contains(&state)) {
                // SAFETY: no pointers. The parent is alive, or else the socket would be readable.
                unsafe { libc::kill(parent, libc::SIGCONT) };
            }
        }
    }
}

/// Returns the letter for a process's state from its `stat` file, where it follows the name in parentheses.
fn state_in(path: &CStr) -> Option<u8> {
    let mut text = [0u8; 128];
    // SAFETY: the path is a C string, and the buffer is writable for its length.
    unsafe {
        let file = libc::open(path.as_ptr(), libc::O_RDONLY);
        libc::read(file, text.as_mut_ptr().cast(), text.len());
        libc::close(file);
    }
    text.get(text.iter().rposition(|&byte| byte == b')')? + 2).copied()
}
