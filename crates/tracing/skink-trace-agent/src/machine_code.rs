//! The hooks that `-finstrument-functions` calls. Their functions are known by address, and named by the recorder.

use std::ffi::{CStr, c_int, c_void};
use std::hint::black_box;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use skink_trace_memory::Ref;
use skink_trace_memory::records::{Function, Language};

use crate::session::{self, Session};
use crate::symbols::{self, functions};
use crate::{key, thread};

/// Of one probe, in ticks.
static COST: AtomicU64 = AtomicU64::new(0);
static UNLOADS: AtomicU64 = AtomicU64::new(0);
/// Those of a library of the program's, which ours would otherwise hide.
static OTHER_HOOKS: OnceLock<Hooks> = OnceLock::new();

functions! {
    Hooks {
        enter: fn(*const c_void, *const c_void) = c"__cyg_profile_func_enter";
        exit: fn(*const c_void, *const c_void) = c"__cyg_profile_func_exit";
    }
}

#[inline(always)]
pub fn cost() -> u64 {
    COST.load(Ordering::Relaxed)
}

#[inline(always)]
fn enter(address: u64) {
    thread::enter(key::of_address(address, UNLOADS.load(Ordering::Relaxed)), cost());
}

#[inline(always)]
fn exit(address: u64) {
    thread::leave(move |key| key::has_address(key, address), cost());
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __cyg_profile_func_enter(function: *const c_void, call_site: *const c_void) {
    match OTHER_HOOKS.get() {
        None => enter(function.addr() as u64),
        // SAFETY: the caller's arguments.
        Some(hooks) => unsafe { share(enter, hooks.enter, function, call_site) },
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __cyg_profile_func_exit(function: *const c_void, call_site: *const c_void) {
    match OTHER_HOOKS.get() {
        None => exit(function.addr() as u64),
        // SAFETY: the caller's arguments.
        Some(hooks) => unsafe { share(exit, hooks.exit, function, call_site) },
    }
}

/// # Safety
/// The last two must be fit for `other`.
#[cold]
#[inline(never)]
unsafe fn share(
    own: fn(u64),
    other: unsafe extern "C" fn(*const c_void, *const c_void),
    function: *const c_void,
    call_site: *const c_void,
) {
    own(function.addr() as u64);
    // SAFETY: as the caller promises.
    unsafe { other(function, call_site) };
}

pub fn find_other_hooks() {
    // glibc's own do nothing.
    let is_own = |hooks: &Hooks| symbols::file_of(hooks.enter as _) != symbols::file_of(libc::prctl as _);
    if let Some(hooks) = Hooks::find(libc::RTLD_NEXT).filter(is_own) {
        _ = OTHER_HOOKS.set(hooks);
    }
}

pub fn measure_cost(session: &Session) {
    const LAPS: u32 = 20;
    const CALLS_IN_LAP: u64 = 200;
    let (local, cost) = (thread::local(), &session.header.native_cost);
    if local.begin_calibration(session, cost) {
        let hooks: [fn(u64); 2] = black_box([enter, exit]);
        for _ in 0..LAPS {
            (0..CALLS_IN_LAP).for_each(|_| hooks.iter().for_each(|hook| hook(1)));
            local.end_lap(session, 2 * CALLS_IN_LAP);
        }
        local.end_calibration(cost);
    }
    COST.store(cost.get(), Ordering::Relaxed);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn dlclose(handle: *mut c_void) -> c_int {
    functions!(Loader { close: fn(*mut c_void) -> c_int = c"dlclose"; });
    static LOADER: OnceLock<Option<Loader>> = OnceLock::new();
    let Some(loader) = LOADER.get_or_init(|| Loader::find(libc::RTLD_NEXT)) else { return -1 };
    // SAFETY: the caller's argument.
    let result = unsafe { (loader.close)(handle) };
    find_file(|file| Some(file.dlpi_subs)).inspect(|&unloads| UNLOADS.store(unloads, Ordering::Relaxed));
    result
}

/// The first answer that `look` gives for a loaded file.
fn find_file<T>(mut look: impl FnMut(&libc::dl_phdr_info) -> Option<T>) -> Option<T> {
    type Visitor<'a> = &'a mut dyn FnMut(&libc::dl_phdr_info) -> bool;
    unsafe extern "C" fn visit(file: *mut libc::dl_phdr_info, _: usize, visitor: *mut c_void) -> c_int {
        // SAFETY: the loader describes one file, and passes on the pointer below.
        unsafe { (*visitor.cast::<Visitor>())(&*file).into() }
    }
    let mut answer = None;
    let mut visitor: Visitor = &mut |file| {
        answer = look(file);
        answer.is_some()
    };
    // SAFETY: the callback expects this visitor.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut visitor).cast()) };
    answer
}

pub fn define(address: u64) -> Option<Ref<Function>> {
    let session = session::get()?;
    let describe = |file: &libc::dl_phdr_info| {
        // SAFETY: the loader keeps a loaded file's name and program headers, and its notes are mapped.
        let (name, segments, bytes_of) = unsafe {
            let bytes_of = |segment: &libc::Elf64_Phdr| {
                let start = file.dlpi_addr.wrapping_add(segment.p_vaddr) as *const u8;
                std::slice::from_raw_parts(start, segment.p_memsz as usize)
            };
            (
                CStr::from_ptr(file.dlpi_name),
                std::slice::from_raw_parts(file.dlpi_phdr, file.dlpi_phnum.into()),
                bytes_of,
            )
        };
        let of_type = |kind| segments.iter().filter(move |segment| segment.p_type == kind);
        let own_address = address.wrapping_sub(file.dlpi_addr);
        of_type(libc::PT_LOAD).find(|segment| own_address.wrapping_sub(segment.p_vaddr) < segment.p_memsz)?;
        let build_id = of_type(libc::PT_NOTE).find_map(|notes| build_id(bytes_of(notes))).unwrap_or_default();
        let [build_id, path] =
            [build_id, absolute(name, &mut [0; MAX_PATH_BYTES])].map(|text| session.arena.add_text(text));
        Some(session.define(Language::Machine, build_id, path, own_address))
    };
    symbols::keeping_errno(|| find_file(describe))
}

/// Short, since the thread may have little stack.
const MAX_PATH_BYTES: usize = 1024;

/// The loader has no name for the program, and keeps a relative name as it was given.
fn absolute<'a>(name: &'a CStr, buffer: &'a mut [u8]) -> &'a [u8] {
    let (name, link) = (name.to_bytes(), if name.is_empty() { c"/proc/self/exe" } else { c"/proc/self/cwd" });
    if name.starts_with(b"/") {
        return name;
    }
    // SAFETY: the path is a C string, and the buffer is writable for its length.
    let length =
        unsafe { libc::readlink(link.as_ptr(), buffer.as_mut_ptr().cast(), buffer.len()) }.max(0) as usize;
    let rest = (!name.is_empty()).then_some(&b'/').into_iter().chain(name);
    let added = buffer[length..].iter_mut().zip(rest).map(|(to, from)| *to = *from).count();
    &buffer[..length + added]
}

fn build_id(mut notes: &[u8]) -> Option<&[u8]> {
    const NT_GNU_BUILD_ID: usize = 3;
    loop {
        let (head, rest) = notes.split_first_chunk::<12>()?;
        let [name_bytes, bytes, kind] =
            std::array::from_fn(|index| u32::from_ne_bytes(head.as_chunks().0[index]) as usize);
        let (name, rest) = rest.split_at_checked(name_bytes.next_multiple_of(4))?;
        if kind == NT_GNU_BUILD_ID && name == b"GNU\0" {
            return rest.get(..bytes);
        }
        notes = rest.get(bytes.next_multiple_of(4)..)?;
    }
}
