//! Begins and ends sessions. This is the part that is the same for both kinds of thread discovery.

use core::ffi::c_void;
use core::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use core::{mem, ptr};
use std::sync::OnceLock;
use std::{fs, io};

use skink_wire::record::{InstanceId, ProcessStart, SamplingOverride};

use crate::handler::{FindObject, Loader, Resources, Session, Threads, Workspaces, modules_changed, system};
use crate::{Transport, arch, disposition};

const MAX_ARGUMENT_BYTES: usize = 4096;

static RESOURCES: OnceLock<Resources> = OnceLock::new();
/// The program's arguments, each ended by a NUL. They are kept because the child of a `fork` must not allocate.
static ARGUMENTS: OnceLock<Vec<u8>> = OnceLock::new();
static HAS_SESSION: AtomicBool = AtomicBool::new(false);
static LAST_EPOCH: AtomicU32 = AtomicU32::new(0);

/// Returns the process's resources. Only the first call creates them, so the caller must check their kind of threads.
pub fn resources(threads: impl FnOnce() -> io::Result<Threads>) -> io::Result<&'static Resources> {
    if let Some(resources) = RESOURCES.get() {
        return Ok(resources);
    }
    system::find_real_clock();
    let mut arguments = fs::read("/proc/self/cmdline").unwrap_or_default();
    arguments.truncate(MAX_ARGUMENT_BYTES);
    ARGUMENTS.get_or_init(|| arguments);
    let resources = Resources {
        loader: find_loader(),
        workspaces: Workspaces::new().ok_or_else(io::Error::last_os_error)?,
        has_protection_keys: arch::has_protection_keys(),
        threads: threads()?,
    };
    Ok(RESOURCES.get_or_init(|| resources))
}

pub fn existing_resources() -> Option<&'static Resources> {
    RESOURCES.get()
}

/// Announces the process on the transport's channel and installs the signal handler. It arms no clock.
pub fn begin(resources: &'static Resources, transport: &Transport) -> io::Result<&'static Session> {
    let channel = transport.channel();
    if !channel.is_open() {
        return Err(io::Error::other("the recording has ended"));
    }
    if HAS_SESSION.swap(true, Ordering::Acquire) {
        return Err(already_sampled());
    }
    // Sessions are never freed, so a program that starts and stops on one transport reuses the last.
    let reusable = Session::latest().filter(|last| last.channel.is_same_as(&channel));
    let session = reusable.unwrap_or_else(|| Box::leak(Box::new(Session::new(channel, resources))));
    for instance in session.ancestors.iter().chain([&session.instance]) {
        instance.store(InstanceId::NONE.0, Ordering::Relaxed);
    }
    start_instance(session);
    // This comes first so that the target's calls of `sigaction` are diverted before they could displace the handler.
    session.publish();
    if !disposition::install_unless_displaced() {
        end(session);
        return Err(io::Error::other(format!(
            "the program has replaced Skink's handler for {}",
            disposition::signal_name()
        )));
    }
    Ok(session)
}

/// Ends the session. Once this returns, its channel gets no more samples from this process.
///
/// The signal handler stays installed, and passes the target's own signals on. A clock's last signal may still be
/// pending, and must not reach a handler of the target's.
pub fn end(session: &Session) {
    session.end();
    HAS_SESSION.store(false, Ordering::Release);
}

/// Announces a new process instance, and invalidates all that was cached about what the recorder knows.
pub fn start_instance(session: &Session) {
    modules_changed();
    let pid = system::process_id();
    session.pid.store(pid, Ordering::Relaxed);
    session.epoch.store(LAST_EPOCH.fetch_add(1, Ordering::Relaxed) + 1, Ordering::Release);
    session.sampling_override.store(SamplingOverride::None as u32, Ordering::Relaxed);
    let forked_from = InstanceId(session.instance.swap(session.channel.new_instance().0, Ordering::Relaxed));
    session.ancestors.iter().fold(forked_from.0, |instance, slot| slot.swap(instance, Ordering::Relaxed));
    let start = ProcessStart { pid, forked_from, pid_namespace: pid_namespace() };
    session.send_at(system::now_ns(), &start, ARGUMENTS.get().map_or(&[], Vec::as_slice));
    disposition::announce_signal(session);
}

/// Ends the parent's session in the child of a `fork`, where no other thread exists.
pub fn end_after_fork(resources: &Resources) {
    resources.workspaces.release_all();
    if let Some(session) = Session::latest() {
        session.end();
    }
    HAS_SESSION.store(false, Ordering::Relaxed);
}

pub fn already_sampled() -> io::Error {
    io::Error::other("this process has a sampler already")
}

fn pid_namespace() -> u64 {
    // SAFETY: zeros are a valid status, and the path is a C string.
    unsafe {
        let mut status: libc::stat = mem::zeroed();
        libc::stat(c"/proc/self/ns/pid".as_ptr(), &mut status);
        status.st_ino
    }
}

pub fn find_loader() -> Loader {
    unsafe extern "C" {
        static _r_debug: u8;
    }
    let address = skink_os::Scope::GLOBAL.find(c"_dl_find_object");
    // SAFETY: glibc's function of that name has this type, and `getauxval` takes no pointers.
    let (find_object, [program_headers, loader_base, path]) = unsafe {
        let values = [libc::AT_PHDR, libc::AT_BASE, libc::AT_EXECFN].map(|kind| libc::getauxval(kind));
        (mem::transmute::<Option<ptr::NonNull<c_void>>, Option<FindObject>>(address), values)
    };
    // The program headers follow the ELF header, in the file's first page.
    Loader {
        find_object,
        r_debug: (&raw const _r_debug).addr() as u64,
        program_header: program_headers & !0xfff,
        program_path: (loader_base == 0).then_some(path),
    }
}
