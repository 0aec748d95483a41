//! Joins a trace, and holds this process's state in it.

use std::ffi::{CStr, OsStr, c_char};
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::sync::{Once, OnceLock};

use skink_trace_memory::clock::Clock;
use skink_trace_memory::records::{Function, Header, Language, Process, Text, Topic};
use skink_trace_memory::{Arena, MEMORY_NAME, Ref, Selection};

use crate::{jumps, listeners, machine_code, thread};

pub struct Session {
    pub arena: Arena,
    pub header: &'static Header,
    pub clock: Clock,
    pub selection: Selection,
    /// The destructor of this key reports a thread's end.
    pub thread_key: libc::pthread_key_t,
    arguments: Ref<Text>,
    /// The offset of this process's record. After `fork` it is 0 until the record is needed.
    process: AtomicU32,
}

static SESSION: OnceLock<Session> = OnceLock::new();
/// Counts the calls that came before [`is_libc_up`].
pub static EARLY_CALLS: AtomicU64 = AtomicU64::new(0);

pub fn get() -> Option<&'static Session> {
    SESSION.get()
}

/// Joins the trace on the first call. The constructors of the target's libraries run before this library's, and may
/// have probes.
pub fn start() -> Option<&'static Session> {
    static START: Once = Once::new();
    // A listener's constructor may call this again.
    if !thread::is_untraced() {
        START.call_once(|| _ = thread::untraced(set_up));
    }
    get()
}

fn set_up() -> Option<()> {
    skink_probe::host::never_join();
    machine_code::find_other_hooks();
    jumps::find_originals();
    let session = join().map(|session| SESSION.get_or_init(|| session))?;
    session.process();
    session.header.lost_calls.add_shared(EARLY_CALLS.load(Ordering::Relaxed));
    // SAFETY: the function lives as long as the process.
    unsafe { libc::pthread_atfork(None, None, Some(after_fork)) };
    std::panic::set_hook(Box::new(|_| {}));
    listeners::load(session);
    Some(())
}

unsafe extern "C" {
    static environ: *const *const c_char;
}

/// Returns `false` while the loader runs an ifunc resolver or a `.preinit_array` function. Their calls are not traced.
#[inline]
pub fn is_libc_up() -> bool {
    // SAFETY: this only reads the pointer.
    get().is_some() || !unsafe { environ }.is_null()
}

/// Reads an environment variable without `getenv`, which a shell replaces.
pub fn variable(name: &CStr) -> Option<&'static [u8]> {
    // SAFETY: libc keeps it null, or an array of C strings that ends in null.
    let entry = |index| unsafe {
        let entry = if environ.is_null() { std::ptr::null() } else { *environ.add(index) };
        (!entry.is_null()).then(|| CStr::from_ptr(entry).to_bytes())
    };
    (0..).map_while(entry).find_map(|entry| entry.strip_prefix(name.to_bytes())?.strip_prefix(b"="))
}

/// Opens the trace's memory. It is one of the recorder's descriptors, like the ring that `SKINK_SESSION` names.
fn open_memory() -> Option<File> {
    let value = variable(skink_preload::SESSION_VARIABLE)?;
    let (name, path) = value.split_at(value.iter().position(|&byte| byte == b':')?);
    let path = Path::new(OsStr::from_bytes(&path[1..]));
    let leads_to = |path: &Path, name: &[u8]| {
        let target = fs::read_link(path).unwrap_or_default();
        target.as_os_str().as_bytes().strip_prefix(b"/memfd:").is_some_and(|found| found.starts_with(name))
    };
    let descriptors = fs::read_dir(path.parent().filter(|_| leads_to(path, name))?).ok()?;
    let found = descriptors
        .flatten()
        .map(|entry| entry.path())
        .find(|path| leads_to(path, MEMORY_NAME.as_bytes()))?;
    File::options().read(true).write(true).open(found).ok()
}

fn join() -> Option<Session> {
    let memory = open_memory()?;
    let Ok(arena) = Arena::map(&memory) else {
        Arena::report_unmapped(&memory);
        return None;
    };
    let header = arena.header();
    let [includes, excludes] = [&header.includes, &header.excludes].map(|list| arena.items(list.get()));
    let selection = Selection::new(&arena.text(header.folder.get()), &includes, &excludes).ok()?;
    let mut thread_key = 0;
    // SAFETY: the destructor ignores its argument.
    (unsafe { libc::pthread_key_create(&mut thread_key, Some(thread::on_exit)) } == 0).then(|| Session {
        arena,
        header,
        clock: Clock { uses_counter: header.uses_counter.get() != 0 },
        selection,
        thread_key,
        arguments: arena.add_text(&fs::read("/proc/self/cmdline").unwrap_or_default()),
        process: AtomicU32::new(0),
    })
}

extern "C" fn after_fork() {
    if let Some(session) = get() {
        session.process.store(0, Ordering::Relaxed);
    }
    thread::after_fork();
}

impl Session {
    pub fn is_timed(&self) -> bool {
        self.header.is_timed.get() != 0
    }

    pub fn process(&self) -> Option<&'static Process> {
        self.arena.get(Ref::at(self.process.load(Ordering::Relaxed))).or_else(|| {
            let process = self.arena.push(&self.header.processes, |process| {
                process.pid.set(std::process::id());
                process.arguments.set(self.arguments);
                process.start.set(self.clock.now());
            })?;
            self.process.store(self.arena.offset_of(process).0, Ordering::Relaxed);
            Some(process)
        })
    }

    pub fn end_process(&self) {
        let process = self.arena.get(Ref::<Process>::at(self.process.load(Ordering::Relaxed)));
        if let Some(process) = process {
            process.end.set(self.clock.now());
        }
    }

    pub fn define(
        &self,
        language: Language,
        name: Ref<Text>,
        file: Ref<Text>,
        position: u64,
    ) -> Ref<Function> {
        let function = self.arena.push(&self.header.functions, |function| {
            function.language.set(language as u32);
            function.name.set(name);
            function.file.set(file);
            function.position.set(position);
        });
        function.map_or(Ref::NONE, |function| self.arena.offset_of(function))
    }

    pub fn note(&self, topic: Topic, text: &str) {
        self.arena.push(&self.header.notes, |note| {
            note.topic.set(topic as u32);
            note.text.set(self.arena.add_text(text.as_bytes()));
        });
    }
}
