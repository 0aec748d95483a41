//! Loads the agent with ptrace.
//!
//! Skink never waits for a call that it has made a thread begin. It writes a signal frame with the thread's whole state to its
//! stack, points it at the function, and detaches. The function returns into `sigreturn`, by which the thread restores itself. So
//! there is no moment at which the thread depends on Skink. A call's result is found in `/proc`.
//!
//! The process creates both the agent's file and the recording's memory, as memory files that Skink then fills. That works
//! whatever the process's user and namespaces are.

mod exports;
mod frame;
mod seccomp;
mod threads;

use std::cell::Cell;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;

use skink_files::Mapping;
use skink_preload::{ATTACHED_MEMORY_PREFIX, Obstacle};
use skink_recorder::{ATTACHED_AGENT_MARK, proc};

use self::exports::Exports;
use self::frame::{Argument, Call};
use self::threads::{Activity, Chooser, Places};
use super::{Route, refusal, wait_until};
use crate::os::SharedMemory;
use crate::os::ptrace::{Registers, Stopped};
use crate::process::Process;
use crate::{Agent, Observer};

/// The instructions of glibc's signal trampoline: `mov $15, %rax; syscall`.
const SIGRETURN: &[u8] = b"\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05";
/// What `__libc_dlopen_mode` needs in order to act as `dlopen` does.
const RTLD_DLOPEN: u64 = 0x8000_0000;

pub struct Ptrace<'a> {
    pub agent: &'a Agent,
    pub observer: &'a dyn Observer,
    pub ignores_seccomp: bool,
}

impl Route for Ptrace<'_> {
    fn share_memory(&self, process: &Process) -> io::Result<SharedMemory> {
        let (tracee, name) = (Tracee::open(process)?, SharedMemory::random_name(ATTACHED_MEMORY_PREFIX));
        // The agent comes first, since only the agent closes what has been created.
        self.load(&tracee)?;
        let (file, descriptor) = tracee.create_file(&name)?;
        SharedMemory::of(file, name, &format!("/proc/{}/fd/{descriptor}", tracee.inner_pid))
    }

    fn start_agent(&self, process: &Process, session: &str) -> io::Result<()> {
        let tracee = Tracee::open(process)?;
        tracee.call(self.load(&tracee)?, &[Argument::Text(session)])?;
        if tracee.has_restarted_a_sleep.get() {
            self.observer.on_warning(&format!(
                "the only thread of process {} that could load the agent was in a timed wait, whose time has begun again.",
                process.pid
            ));
        }
        Ok(())
    }
}

impl Ptrace<'_> {
    fn load(&self, tracee: &Tracee) -> io::Result<u64> {
        if !self.ignores_seccomp && seccomp::has_other_filter(tracee.process) {
            seccomp::check(tracee.with_thread(|thread, _| Ok(Some(thread.seccomp_filters())))?)?;
        }
        tracee.load(self.agent)
    }
}

struct Tracee<'a> {
    process: &'a Process,
    /// The id that the process has in its own PID namespace.
    inner_pid: u32,
    memory: File,
    memfd_create: u64,
    close: u64,
    /// The function, and the flags to call it with.
    dlopen: (u64, u64),
    sigreturn: u64,
    has_restarted_a_sleep: Cell<bool>,
}

impl<'a> Tracee<'a> {
    fn open(process: &'a Process) -> io::Result<Self> {
        let refuse = |cause: &str| io::Error::other(cause);
        let memory = File::options().read(true).write(true).open(process.folder().join("mem"));
        let (memory, mappings) =
            (memory.map_err(|error| refusal::explain(process, error))?, process.mappings()?);
        if process.status("Seccomp") == "1" {
            return Err(refuse(
                "it is in strict seccomp mode, so the agent's first system call would kill it",
            ));
        } else if process.status("x86_Thread_features").contains("shstk") {
            return Err(refuse(
                "it has a shadow stack, which does not let Skink call into it. For Node.js, use --inspector",
            ));
        }
        let exports = |names: &[&str]| Exports::read(&memory, start_of(&mappings, names)?);
        let Some(libc) = exports(&["libc.so.6", "libc-2."]) else {
            let program = std::ffi::CString::new(format!("/proc/{}/exe", process.pid))?;
            return Err(refuse(&skink_preload::inspect(&program).unwrap_or(Obstacle::OtherLibc).to_string()));
        };
        // Before glibc 2.34, `dlopen` is in a library that the process need not have.
        let public = libc.find("dlopen").or_else(|| exports(&["libdl.so.2", "libdl-2."])?.find("dlopen"));
        let now = libc::RTLD_NOW as u64;
        let dlopen =
            public.zip(Some(now)).or_else(|| libc.find("__libc_dlopen_mode").zip(Some(now | RTLD_DLOPEN)));
        let found = || {
            let memfd_create = libc.find("memfd_create")?;
            let code = &mappings.iter().find(|mapping| mapping.addresses.contains(&memfd_create))?.addresses;
            let mut bytes = vec![0; (code.end - code.start) as usize];
            memory.read_exact_at(&mut bytes, code.start).ok()?;
            Some((
                memfd_create,
                libc.find("close")?,
                dlopen?,
                code.start + memchr::memmem::find(&bytes, SIGRETURN)? as u64,
            ))
        };
        let (memfd_create, close, dlopen, sigreturn) =
            found().ok_or_else(|| refuse("its glibc is older than 2.28"))?;
        let inner_pid = proc::inner_id(process.pid).unwrap_or(process.pid);
        Ok(Tracee {
            process,
            inner_pid,
            memory,
            memfd_create,
            close,
            dlopen,
            sigreturn,
            has_restarted_a_sleep: Cell::default(),
        })
    }

    /// Loads the agent unless an earlier recording has, and returns the address of `skink_attach`.
    fn load(&self, agent: &Agent) -> io::Result<u64> {
        let name = agent.file_name();
        let entry_point = || {
            let exports = Exports::read(
                &self.memory,
                start_of(&self.process.mappings().ok()?, &[&format!("memfd:{name}")])?,
            )?;
            let mut is_loaded = [0];
            self.memory.read_exact_at(&mut is_loaded, exports.find("skink_is_loaded")?).ok()?;
            exports.find("skink_attach").filter(|_| is_loaded == [1])
        };
        if let Some(address) = entry_point() {
            return Ok(address);
        }
        let (mut file, descriptor) = self.create_file(&name)?;
        file.write_all(agent.library)?;
        // The loader takes a path that it has seen before for the same library, so the path spells out the agent's version.
        let version = String::from_iter(
            agent.content_hash.chars().map(|digit| format!(".{}", "/".repeat(1 + digit as usize % 32))),
        );
        let path = format!("/proc/{}{ATTACHED_AGENT_MARK}{version}{descriptor}", self.inner_pid);
        self.call(self.dlopen.0, &[Argument::Text(&path), Argument::Number(self.dlopen.1)])?;
        let failure = "it could not load the agent. It needs /proc, and a glibc no older than the one that Skink was built for";
        let loaded = wait_until(self.process, failure, entry_point);
        if loaded.is_err() && self.descriptors_of(&name).contains(&descriptor) {
            _ = self.call(self.close, &[Argument::Number(descriptor.into())]);
        }
        loaded
    }

    /// Has the process create a memory file. Returns it with the process's descriptor for it.
    fn create_file(&self, name: &str) -> io::Result<(File, u32)> {
        let earlier = self.descriptors_of(name);
        let flags = libc::MFD_CLOEXEC | libc::MFD_ALLOW_SEALING;
        self.call(self.memfd_create, &[Argument::Text(name), Argument::Number(flags.into())])?;
        let failure =
            "it could not create a memory file. It may have no descriptor to spare, or a seccomp filter";
        let descriptor = wait_until(self.process, failure, || {
            self.descriptors_of(name).into_iter().find(|it| !earlier.contains(it))
        })?;
        Ok((
            File::options()
                .read(true)
                .write(true)
                .open(self.process.folder().join(format!("fd/{descriptor}")))?,
            descriptor,
        ))
    }

    fn descriptors_of(&self, name: &str) -> Vec<u32> {
        let wanted = format!("/memfd:{name} (deleted)");
        self.process
            .descriptors()
            .filter(|(_, link)| *link == wanted)
            .map(|(descriptor, _)| descriptor)
            .collect()
    }

    /// Makes some thread begin a call, at a place where it holds none of libc's locks.
    fn call(&self, function: u64, arguments: &[Argument]) -> io::Result<()> {
        let call = Call { function, arguments, sigreturn: self.sigreturn };
        // Reading these while a thread is stopped would lengthen its pause.
        let places = Places::new(&self.memory, self.process.mappings()?);
        self.with_thread(|thread, registers| {
            if !places.is_safe(registers) {
                return Ok(None);
            }
            let (bytes, calling) =
                call.lay_out(registers, thread.extended_state()?, thread.blocked_signals()?);
            if self.memory.write_all_at(&bytes, calling.rsp).is_err() {
                return Ok(None);
            }
            thread.set_registers(calling).map(Some)
        })
    }

    /// Stops one thread after another, until `work` has a result.
    fn with_thread<T>(&self, work: impl Fn(&Stopped, &Registers) -> io::Result<Option<T>>) -> io::Result<T> {
        let mut chooser = Chooser::default();
        let mut attempt = || {
            let Some((activity, tid)) = chooser.next(self.process) else { return Ok(None) };
            let Some(thread) = Stopped::stop(tid)? else { return Ok(None) };
            let registers = frame::as_if_not_interrupted(thread.registers()?);
            thread.set_registers(registers)?;
            self.has_restarted_a_sleep.update(|has| has || activity == Activity::Sleeping);
            work(&thread, &registers)
        };
        let failure = "none of its threads has come to a place where it can safely load a library";
        wait_until(self.process, failure, || {
            attempt().map_err(|error| refusal::explain(self.process, error)).transpose()
        })?
    }
}

/// Returns where the first library begins whose file's name begins with one of `names`.
fn start_of(mappings: &[Mapping], names: &[&str]) -> Option<u64> {
    mappings
        .iter()
        .find(|mapping| mapping.offset == 0 && is_named(mapping, names))
        .map(|mapping| mapping.addresses.start)
}

fn is_named(mapping: &Mapping, names: &[&str]) -> bool {
    let name = mapping.file.as_ref().and_then(|path| path.file_name()?.to_str());
    name.is_some_and(|name| names.iter().any(|start| name.starts_with(start)))
}
