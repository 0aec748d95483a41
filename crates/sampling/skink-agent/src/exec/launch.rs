//! Preloads the agent into a program that the target starts, or keeps it out where it would do harm, and tells the
//! recorder either way. Everything but [`shell`] is safe after `vfork`.

use core::ffi::{CStr, c_char, c_int};
use core::ptr;
use std::ffi::CString;
use std::io::Write;

use libc::pid_t;
use skink_preload::{Obstacle, PRELOAD_VARIABLE, PathBuffer, SESSION_VARIABLE};
use skink_sampler::send;
use skink_wire::record::{Exec, ExecFailed};

use crate::environment::{Environment, Strings};
use crate::recording::{RECORDING, Recording};

pub enum Program {
    Path(*const c_char),
    /// A name to look up in `PATH`.
    Name(*const c_char),
    /// A path relative to a descriptor. An empty path means the descriptor's own file.
    At(c_int, *const c_char),
}

pub struct Launch {
    program: Program,
    environment: Environment,
}

/// What the recorder is told about a launch.
struct Notice<'a> {
    path: &'a CStr,
    obstacle: Option<Obstacle>,
}

impl Notice<'_> {
    fn send(&self, pid: u32, spawned: bool) {
        let obstacle = self.obstacle.map_or(0, |obstacle| obstacle as u32);
        send(&Exec { pid, obstacle, spawned: spawned.into() }, self.path.to_bytes());
    }
}

impl Launch {
    /// # Safety
    /// The program's pointer must be null or a C string, and the environment null or a null-terminated
    /// array of them.
    pub unsafe fn new(program: Program, environment: Strings) -> Self {
        // SAFETY: the caller vouches for the environment.
        Launch { program, environment: unsafe { Environment::new(environment) } }
    }

    pub fn exec(self, exec: impl FnOnce(Strings) -> c_int) -> c_int {
        self.run(|notice, environment| {
            let pid = std::process::id();
            if let Some(notice) = notice {
                notice.send(pid, false);
            }
            let failure = exec(environment);
            if notice.is_some() {
                send(&ExecFailed { pid }, &[]);
            }
            failure
        })
    }

    pub fn spawn(self, pid: Option<&mut pid_t>, spawn: impl FnOnce(&mut pid_t, Strings) -> c_int) -> c_int {
        self.run(|notice, environment| {
            let mut unwanted = 0;
            let pid = pid.unwrap_or(&mut unwanted);
            let error = spawn(pid, environment);
            if let Some(notice) = notice.filter(|_| error == 0) {
                notice.send(*pid as u32, true);
            }
            error
        })
    }

    fn run(self, start: impl FnOnce(Option<&Notice>, Strings) -> c_int) -> c_int {
        let environment = self.environment;
        let mut buffer = PathBuffer::default();
        let Some((recording, path)) = recording_for(environment).zip(self.path(&mut buffer)) else {
            return start(None, environment.as_ptr());
        };
        let obstacle = recording.obstacle().or_else(|| skink_preload::inspect(path));
        let start = |environment| start(Some(&Notice { path, obstacle }), environment);
        match (obstacle.is_some_and(Obstacle::forbids_preload), environment.has_agent()) {
            (true, true) => environment.with_agent(None, start),
            // The variables are added only if the agent will load, since nothing else would hide them from the program.
            (false, false) if obstacle.is_none() => environment.with_agent(Some(recording), start),
            (false, true) if obstacle == Some(Obstacle::Static) => environment.for_glibc_only(start),
            _ => start(environment.as_ptr()),
        }
    }

    fn path<'a>(&self, buffer: &'a mut PathBuffer) -> Option<&'a CStr> {
        let (Program::Path(text) | Program::Name(text) | Program::At(_, text)) = self.program;
        // SAFETY: the caller of `new` has vouched for the pointer.
        let text = (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) })?;
        match (&self.program, text.to_bytes()) {
            (Program::Name(_), _) => {
                skink_preload::search_path(text, Environment::current().get(c"PATH"), buffer)
            }
            (Program::Path(_) | Program::At(libc::AT_FDCWD, _), path) | (_, path @ [b'/', ..]) => {
                buffer.join(&[path])
            }
            (Program::At(descriptor, _), path) => {
                let mut link = [0; 32];
                write!(&mut link[..], "/proc/self/fd/{descriptor}").ok()?;
                let separator: &[u8] = if path.is_empty() { b"" } else { b"/" };
                buffer.join(&[CStr::from_bytes_until_nul(&link).ok()?.to_bytes(), separator, path])
            }
        }
    }
}

/// Returns this process's recording, or `None` if the environment names another, as under a nested `skink`.
fn recording_for(environment: Environment) -> Option<&'static Recording> {
    let named = environment.get(SESSION_VARIABLE);
    RECORDING.get().filter(|recording| named.is_none_or(|named| named == recording.session.to_bytes()))
}

/// Runs a command of `system` or `popen`. They take no environment, so if the process's own has lost
/// the agent's variables, the command is wrapped in a shell that sets them.
pub fn shell<T>(command: Option<&CStr>, run: impl FnOnce(*const c_char) -> T) -> T {
    let wrapped = command.and_then(wrap);
    run(wrapped.as_deref().or(command).map_or(ptr::null(), CStr::as_ptr))
}

fn wrap(command: &CStr) -> Option<CString> {
    let environment = Environment::current();
    // The obstacle comes first, since looking for it also has a deleted agent put back.
    let recording = recording_for(environment)
        .filter(|recording| recording.obstacle().is_none() && !environment.has_agent())?;
    let mut script = Vec::new();
    environment.with_agent(Some(recording), |with_agent| {
        // SAFETY: `with_agent` passes a valid environment, which is not used after this closure.
        let with_agent = unsafe { Environment::new(with_agent) };
        for name in [PRELOAD_VARIABLE, SESSION_VARIABLE, crate::environment::ADDED_VARIABLE] {
            script.extend([name.to_bytes(), b"=", &quote(with_agent.get(name)?), b" "].concat());
        }
        Some(())
    })?;
    script.extend([&b"exec /bin/sh -c "[..], &quote(command.to_bytes()), b" sh"].concat());
    CString::new(script).ok()
}

fn quote(text: &[u8]) -> Vec<u8> {
    let pieces: Vec<_> = text.split(|&byte| byte == b'\'').collect();
    [&b"'"[..], &pieces.join(&br"'\''"[..]), b"'"].concat()
}
