//! Async-signal-safe system calls. Most bypass libc's wrappers, which other libraries may interpose.

use core::ffi::{c_int, c_void};
use core::ptr::{self, NonNull};
use std::sync::OnceLock;

use super::pacer::TickedTimes;

pub const NO_SIGNAL_STACK: libc::stack_t =
    libc::stack_t { ss_sp: ptr::null_mut(), ss_flags: libc::SS_DISABLE, ss_size: 0 };

/// A set of the kernel's 64 signals.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct SignalSet(pub u64);

impl SignalSet {
    pub const fn of(signal: c_int) -> Self {
        SignalSet(1 << (signal - 1))
    }

    pub fn from_libc(set: &libc::sigset_t) -> Self {
        // SAFETY: glibc's set is an array of words, and the first holds the kernel's signals.
        SignalSet(unsafe { ptr::from_ref(set).cast::<u64>().read() })
    }

    pub fn store_in(self, set: &mut libc::sigset_t) {
        // SAFETY: as in `from_libc`.
        unsafe { ptr::from_mut(set).cast::<u64>().write(self.0) }
    }

    pub fn contains(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    /// Changes this thread's mask, and returns the old one.
    pub fn apply(self, how: c_int) -> Self {
        let mut old = 0u64;
        // SAFETY: both pointers are to 8-byte sets.
        unsafe { libc::syscall(libc::SYS_rt_sigprocmask, how, &self.0, &mut old, 8) };
        SignalSet(old)
    }

    pub fn pending() -> Self {
        let mut pending = 0u64;
        // SAFETY: the pointer is to an 8-byte set.
        unsafe { libc::syscall(libc::SYS_rt_sigpending, &mut pending, 8) };
        SignalSet(pending)
    }
}

/// Asks the kernel whether the 8 bytes at `address` can be read. `rt_sigprocmask` copies its set in before it checks
/// its first argument, so a bad address gives `EFAULT` and a good one `EINVAL`. The mask never changes.
pub fn is_readable(address: u64) -> bool {
    // SAFETY: the kernel checks the pointer, and the call always fails.
    unsafe {
        libc::syscall(libc::SYS_rt_sigprocmask, -1, address, 0usize, 8usize) == -1
            && *libc::__errno_location() == libc::EINVAL
    }
}

pub fn raise(signal: c_int) {
    // SAFETY: no pointers.
    unsafe { libc::syscall(libc::SYS_tgkill, process_id(), thread_id(), signal) };
}

/// Sets the signal stack, and returns the old one. Returns `None` if the thread is running on the old one.
///
/// # Safety
/// The new memory must be usable as a stack until it is replaced.
pub unsafe fn exchange_signal_stack(new: Option<&libc::stack_t>) -> Option<libc::stack_t> {
    let mut old = NO_SIGNAL_STACK;
    // SAFETY: each pointer is null or to a `stack_t`.
    let status =
        unsafe { libc::syscall(libc::SYS_sigaltstack, new.map_or(ptr::null(), ptr::from_ref), &mut old) };
    (status == 0).then_some(old)
}

/// Returns `false` if the thread is running on its signal stack.
pub fn disable_signal_stack() -> bool {
    // SAFETY: this installs no new stack.
    unsafe { exchange_signal_stack(Some(&NO_SIGNAL_STACK)) }.is_some()
}

/// Makes the signal take its default action once its handler returns. A fault recurs by itself, and any other signal is
/// raised again.
pub fn die_of(signal: c_int, is_fault: bool) {
    let default_action = [0u64; 4];
    // SAFETY: zeros are the kernel's form of the default action, and no architecture's is larger.
    unsafe { libc::syscall(libc::SYS_rt_sigaction, signal, &default_action, 0usize, 8usize) };
    if !is_fault {
        raise(signal);
    }
}

pub fn process_id() -> u32 {
    // SAFETY: no arguments.
    unsafe { libc::syscall(libc::SYS_getpid) as u32 }
}

pub fn thread_id() -> u32 {
    // SAFETY: no arguments.
    unsafe { libc::syscall(libc::SYS_gettid) as u32 }
}

pub fn thread_name() -> [u8; 16] {
    let mut name = [0; 16];
    // SAFETY: the kernel writes at most 16 bytes.
    unsafe { libc::syscall(libc::SYS_prctl, libc::PR_GET_NAME, name.as_mut_ptr()) };
    name
}

/// Returns the working directory, without its NUL.
pub fn working_directory(buffer: &mut [u8]) -> Option<&[u8]> {
    // SAFETY: the buffer is writable for its length.
    let length = unsafe { libc::syscall(libc::SYS_getcwd, buffer.as_mut_ptr(), buffer.len()) };
    buffer.get(..usize::try_from(length).ok()?.checked_sub(1)?)
}

fn nanoseconds(read: impl FnOnce(*mut libc::timespec)) -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    read(&mut time);
    (time.tv_sec as u64).wrapping_mul(1_000_000_000).wrapping_add(time.tv_nsec as u64)
}

type GetTime = unsafe extern "C" fn(libc::clockid_t, *mut libc::timespec) -> c_int;

static GET_TIME: OnceLock<GetTime> = OnceLock::new();

/// Finds libc's own `clock_gettime`, which uses the vDSO. An interposed one, such as libfaketime's, may lock and return
/// false times. Call this once, outside the handler.
pub fn find_real_clock() {
    // SAFETY: both names are C strings, and the function has this type.
    let get_time = unsafe {
        let libc = libc::dlopen(c"libc.so.6".as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        core::mem::transmute::<*mut c_void, Option<GetTime>>(libc::dlsym(libc, c"clock_gettime".as_ptr()))
    };
    if let Some(get_time) = get_time {
        _ = GET_TIME.set(get_time);
    }
}

#[inline]
pub fn now_ns() -> u64 {
    match GET_TIME.get() {
        // SAFETY: the pointer is to a `timespec`.
        Some(get_time) => nanoseconds(|time| _ = unsafe { get_time(libc::CLOCK_MONOTONIC, time) }),
        None => clock_ns(libc::CLOCK_MONOTONIC),
    }
}

pub fn clock_ns(clock: libc::clockid_t) -> u64 {
    // SAFETY: the pointer is to a `timespec`.
    nanoseconds(|time| _ = unsafe { libc::syscall(libc::SYS_clock_gettime, clock, time) })
}

/// The kernel's MAKE_THREAD_CPUCLOCK(tid, CPUCLOCK_SCHED).
pub fn cpu_clock_of(tid: u32) -> libc::clockid_t {
    (!tid << 3 | 6) as libc::clockid_t
}

pub fn cpu_ns() -> u64 {
    clock_ns(libc::CLOCK_THREAD_CPUTIME_ID)
}

pub fn ticked_times() -> TickedTimes {
    // The kernel's MAKE_THREAD_CPUCLOCK(0, CPUCLOCK_PROF) and (0, CPUCLOCK_VIRT).
    const USER_AND_SYSTEM: libc::clockid_t = -4;
    const USER: libc::clockid_t = -3;
    let user_ns = clock_ns(USER);
    TickedTimes { user_ns, system_ns: clock_ns(USER_AND_SYSTEM).saturating_sub(user_ns) }
}

/// Returns how often the calling thread has gone to sleep.
pub fn voluntary_switches() -> u64 {
    // SAFETY: zeros are a valid result, which the call fills in.
    unsafe {
        let mut usage: libc::rusage = core::mem::zeroed();
        libc::syscall(libc::SYS_getrusage, libc::RUSAGE_THREAD, &mut usage);
        usage.ru_nvcsw as u64
    }
}

/// Zeroed memory that costs nothing until it is touched.
pub fn map_private(bytes: usize) -> Option<NonNull<c_void>> {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE | libc::MAP_STACK;
    // SAFETY: a new mapping at an address of the kernel's choice disturbs nothing.
    let memory =
        unsafe { libc::mmap(ptr::null_mut(), bytes, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) };
    NonNull::new(memory).filter(|_| memory != libc::MAP_FAILED)
}

/// Returns the program's path. Both links are tried: the first is gone once the main thread has ended, and under qemu
/// the second leads to the emulator.
pub fn program_path(buffer: &mut [u8]) -> &[u8] {
    let length = [c"/proc/self/exe", c"/proc/thread-self/exe"].into_iter().find_map(|link| {
        // SAFETY: the link is a C string, and the buffer is writable for its length.
        let length = unsafe {
            libc::syscall(
                libc::SYS_readlinkat,
                libc::AT_FDCWD,
                link.as_ptr(),
                buffer.as_mut_ptr(),
                buffer.len(),
            )
        };
        usize::try_from(length).ok()
    });
    length.and_then(|length| buffer.get(..length)).unwrap_or_default()
}

pub fn first_stack_pointer() -> u64 {
    unsafe extern "C" {
        static __libc_stack_end: u64;
    }
    // SAFETY: the loader sets the variable before any other code runs.
    unsafe { __libc_stack_end }
}
