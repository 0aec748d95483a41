//! Joins a recording, and follows the process through `fork` and `exit`.

use core::ffi::{CStr, c_void};
use core::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use core::{mem, slice};
use std::sync::OnceLock;

use skink_wire::Channel;
use skink_wire::record::{InstanceId, ProcessEnd, ProcessStart, SamplingOverride};

use crate::handler::{
    FindObject, Loader, SESSION, Session, Threads, Workspaces, modules_changed, send, system,
};
use crate::{arch, disposition, thread};

const MAX_ARGUMENT_BYTES: usize = 4096;

static ARGUMENTS: OnceLock<Vec<u8>> = OnceLock::new();

/// Starts sampling the calling thread into the shared memory that `path` opens. `arguments` are the
/// program's, each ended by a NUL. Nothing means that the recording is over or out of reach.
pub fn join(path: &CStr, arguments: &[u8]) -> Option<()> {
    let channel = Channel::new(map_shared(path)?).filter(Channel::is_open)?;
    let mut thread_key = 0;
    // SAFETY: the destructor takes what `thread::register` stores.
    if unsafe { libc::pthread_key_create(&mut thread_key, Some(thread::on_exit)) } != 0 {
        return None;
    }
    let session = create_session(channel, Threads::Registered(thread_key), arguments)?;
    start_instance(session);
    disposition::install();
    thread::register();
    // SAFETY: the function lives as long as the process.
    unsafe { libc::pthread_atfork(None, None, Some(after_fork)) };
    Some(())
}

pub(crate) fn create_session(
    channel: Channel<'static>,
    threads: Threads,
    arguments: &[u8],
) -> Option<&'static Session> {
    system::find_real_clock();
    let session = Session {
        channel,
        loader: find_loader(),
        workspaces: Workspaces::new()?,
        has_protection_keys: arch::has_protection_keys(),
        threads,
        pid: AtomicU32::new(0),
        instance: AtomicU32::new(InstanceId::NONE.0),
        ancestors: Default::default(),
        sampling_override: AtomicU32::new(SamplingOverride::None as u32),
    };
    SESSION.set(session).ok()?;
    ARGUMENTS.get_or_init(|| arguments[..arguments.len().min(MAX_ARGUMENT_BYTES)].to_vec());
    SESSION.get()
}

/// Whether this very process is sampled. A child of `vfork` shares the memory of one that is, and must
/// not change it.
pub fn is_sampled() -> bool {
    SESSION.get().is_some_and(|session| session.pid.load(Ordering::Relaxed) == system::process_id())
}

/// Whether this process, or one that it was forked from, has joined a recording.
pub fn has_joined() -> bool {
    SESSION.get().is_some()
}

/// Whether the recorder is still taking records.
pub fn is_recording() -> bool {
    SESSION.get().is_some_and(|session| session.channel.is_open())
}

/// Whether samples of this process are wanted now, and the ring has room for them. Async-signal-safe.
pub fn is_taking_samples() -> bool {
    SESSION.get().is_some_and(|session| session.is_sampling() && session.channel.has_room_for_samples())
}

/// Changes in the child of a `fork`, which has to describe its code again. Async-signal-safe.
pub fn instance() -> InstanceId {
    SESSION.get().map_or(InstanceId::NONE, Session::instance)
}

pub fn wants_inline_caches() -> bool {
    SESSION.get().is_some_and(|session| session.channel.settings().inline_caches)
}

/// Whether the ring has room for records that could be done without.
pub fn has_spare_room() -> bool {
    SESSION.get().is_some_and(|session| session.channel.has_room_for_samples())
}

/// Call as the process exits.
pub fn leave() {
    if let Some(session) = SESSION.get().filter(|_| is_sampled()) {
        thread::stop_current(session);
        send(&ProcessEnd {}, &[]);
    }
}

pub(crate) fn start_instance(session: &Session) {
    let pid = system::process_id();
    session.pid.store(pid, Ordering::Relaxed);
    let forked_from = InstanceId(session.instance.swap(session.channel.new_instance().0, Ordering::Relaxed));
    session.ancestors.iter().fold(forked_from.0, |instance, slot| slot.swap(instance, Ordering::Relaxed));
    send(
        &ProcessStart { pid, forked_from, pid_namespace: pid_namespace() },
        ARGUMENTS.get().map_or(&[], Vec::as_slice),
    );
}

unsafe extern "C" fn after_fork() {
    let Some(session) = SESSION.get() else { return };
    thread::disown_clocks(session);
    if !session.channel.is_open() {
        return;
    }
    skink_os::keeping_errno(|| {
        session.workspaces.release_all();
        modules_changed();
        start_instance(session);
        session.sampling_override.store(SamplingOverride::None as u32, Ordering::Relaxed);
        thread::restart_after_fork(session);
    });
}

fn pid_namespace() -> u64 {
    // SAFETY: zeros are a valid status, and the path is a C string.
    unsafe {
        let mut status: libc::stat = mem::zeroed();
        libc::stat(c"/proc/self/ns/pid".as_ptr(), &mut status);
        status.st_ino
    }
}

fn map_shared(path: &CStr) -> Option<&'static [AtomicU64]> {
    // SAFETY: the mapping is never unmapped, and its file is sealed against shrinking. Atomics allow
    // for the other processes that write to it.
    unsafe {
        let file = libc::open(path.as_ptr(), libc::O_RDWR | libc::O_CLOEXEC);
        if file < 0 {
            return None;
        }
        let memory = match libc::lseek(file, 0, libc::SEEK_END) == Channel::BYTES as libc::off_t {
            true => {
                let access = libc::PROT_READ | libc::PROT_WRITE;
                libc::mmap(core::ptr::null_mut(), Channel::BYTES, access, libc::MAP_SHARED, file, 0)
            }
            false => libc::MAP_FAILED,
        };
        libc::close(file);
        (memory != libc::MAP_FAILED).then(|| slice::from_raw_parts(memory.cast(), Channel::WORDS))
    }
}

pub(crate) fn find_loader() -> Loader {
    unsafe extern "C" {
        static _r_debug: u8;
    }
    let address = skink_os::Scope::GLOBAL.find(c"_dl_find_object");
    // SAFETY: glibc's function of that name has this type, and `getauxval` takes no pointers.
    let (find_object, [program_headers, loader_base, path]) = unsafe {
        let values = [libc::AT_PHDR, libc::AT_BASE, libc::AT_EXECFN].map(|kind| libc::getauxval(kind));
        (mem::transmute::<Option<core::ptr::NonNull<c_void>>, Option<FindObject>>(address), values)
    };
    // The program headers follow the ELF header, in the file's first page.
    Loader {
        find_object,
        r_debug: (&raw const _r_debug).addr() as u64,
        program_header: program_headers & !0xfff,
        program_path: (loader_base == 0).then_some(path),
    }
}
