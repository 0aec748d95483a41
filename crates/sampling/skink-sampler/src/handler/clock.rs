//! The two clocks that interrupt a thread. Both count its CPU time and deliver only on the way back to
//! user mode, so neither makes a system call fail with EINTR.

use core::ffi::{c_int, c_void};
use core::{mem, ptr};

use skink_wire::record::Clock;
use skink_wire::{PerfUse, Settings};

use super::{TIMER_VALUE, signal, system};

/// This is short enough that the timer expires at every kernel tick.
const TIMER_INTERVAL_NS: i64 = 50_000;
/// How much CPU time a paused thread may use before it notices that sampling has resumed.
const IDLE_INTERVAL_NS: i64 = 10_000_000;

/// A thread's sleeps are counted over this much of its CPU time.
const SWITCH_WINDOW_NS: u64 = 32_000_000;
const MANY_SWITCHES_PER_MS: u64 = 16;
const FEW_SWITCHES_PER_MS: u64 = 4;

const F_SETSIG: c_int = 10;
const F_SETOWN_EX: c_int = 15;
const F_OWNER_TID: c_int = 0;

/// The first version of `struct perf_event_attr`, which every kernel accepts.
#[derive(Default)]
#[repr(C)]
struct PerfAttributes {
    kind: u32,
    size: u32,
    config: u64,
    sample_period: u64,
    sample_type: u64,
    read_format: u64,
    flags: u64,
    rest: [u64; 2],
}

const PERF_TYPE_SOFTWARE: u32 = 1;
const PERF_COUNT_SW_TASK_CLOCK: u64 = 1;
const EXCLUDE_KERNEL: u64 = 1 << 5;
const EXCLUDE_HYPERVISOR: u64 = 1 << 6;
const PERF_FLAG_FD_CLOEXEC: u64 = 1 << 3;
const PERF_EVENT_IOC_ID: u64 = 0x8008_2407;

/// One thread's clocks. Dropping them stops them.
pub struct Clocks {
    ticks: Timer,
    perf: Option<PerfClock>,
    is_idle: bool,
    /// `None` if the thread could not have a perf event.
    switches: Option<SwitchRate>,
    pub signal: c_int,
}

impl Clocks {
    /// Starts the clocks of any thread of this process. Returns `None` if the kernel refuses the CPU timer.
    pub fn start(tid: u32, settings: Settings) -> Option<Self> {
        let signal = signal::current();
        let ticks = Timer::start(system::cpu_clock_of(tid), tid, signal, TIMER_INTERVAL_NS)?;
        let perf = PerfClock::start(tid, signal, settings);
        let switches = perf.is_some().then(SwitchRate::default);
        Some(Clocks { ticks, perf, is_idle: false, switches, signal })
    }

    /// Gives up the perf event while the calling thread sleeps very often, and takes it up again afterwards. The kernel
    /// reprograms a timer for the event at every context switch, which takes several microseconds in a virtual machine.
    /// Returns whether the kind of clock has changed.
    pub fn adapt(&mut self, tid: u32, ticked_ns: u64, settings: Settings) -> bool {
        let had_perf = self.perf.is_some();
        match self.switches.as_mut().and_then(|rate| rate.update(ticked_ns, system::voluntary_switches)) {
            Some(per_ms) if per_ms >= MANY_SWITCHES_PER_MS => self.perf = None,
            Some(per_ms) if per_ms < FEW_SWITCHES_PER_MS && !had_perf => {
                self.perf = PerfClock::start(tid, self.signal, settings);
            }
            _ => {}
        }
        had_perf != self.perf.is_some()
    }

    pub fn idle(&mut self) {
        (self.perf, self.is_idle) = (None, true);
        self.ticks.set_interval(IDLE_INTERVAL_NS);
    }

    pub fn wake(&mut self, tid: u32, settings: Settings) {
        (self.perf, self.is_idle) = (PerfClock::start(tid, self.signal, settings), false);
        self.ticks.set_interval(TIMER_INTERVAL_NS);
    }

    pub fn is_idle(&self) -> bool {
        self.is_idle
    }

    pub fn kind(&self) -> Clock {
        if self.perf.is_some() { Clock::Perf } else { Clock::Timer }
    }
}

/// The thread's CPU time and its count of sleeps when the current window began.
#[derive(Default)]
struct SwitchRate(Option<[u64; 2]>);

impl SwitchRate {
    /// Returns the sleeps for each millisecond of CPU time, if a window has ended.
    fn update(&mut self, cpu_ns: u64, count: impl FnOnce() -> u64) -> Option<u64> {
        self.0
            .is_none_or(|[start_ns, _]| cpu_ns.saturating_sub(start_ns) >= SWITCH_WINDOW_NS)
            .then_some(())?;
        let now = count();
        let [start_ns, before] = self.0.replace([cpu_ns, now])?;
        now.saturating_sub(before).checked_div(cpu_ns.saturating_sub(start_ns) / 1_000_000)
    }
}

/// A perf event that signals a thread after each period that ends in user mode.
///
/// A mapping keeps the event alive without a descriptor, so the target can neither see nor close it. The mapping is not
/// copied by `fork` and ends with `exec`.
struct PerfClock {
    page: *mut c_void,
    bytes: usize,
}

// SAFETY: any thread may unmap the page.
unsafe impl Send for PerfClock {}

impl PerfClock {
    fn start(tid: u32, signal: c_int, Settings { period_ns, perf, .. }: Settings) -> Option<Self> {
        let is_allowed = match perf {
            PerfUse::Never => false,
            // SAFETY: no pointers.
            PerfUse::WithoutSeccomp => unsafe { libc::syscall(libc::SYS_prctl, libc::PR_GET_SECCOMP) <= 0 },
            PerfUse::Always => true,
        };
        if !is_allowed {
            return None;
        }
        let attributes = PerfAttributes {
            kind: PERF_TYPE_SOFTWARE,
            size: size_of::<PerfAttributes>() as u32,
            config: PERF_COUNT_SW_TASK_CLOCK,
            sample_period: period_ns,
            flags: EXCLUDE_KERNEL | EXCLUDE_HYPERVISOR,
            ..Default::default()
        };
        let event = PerfDescriptor::open(&attributes, tid)?;
        // SAFETY: each call gets arguments of the types that it documents. These are raw system calls because glibc's
        // wrappers may cancel the thread.
        let page = unsafe {
            let owner = [F_OWNER_TID, tid as c_int];
            let signals = libc::syscall(libc::SYS_fcntl, event.get()?, F_SETOWN_EX, &owner) == 0
                && libc::syscall(libc::SYS_fcntl, event.get()?, F_SETSIG, signal) == 0
                && libc::syscall(libc::SYS_fcntl, event.get()?, libc::F_SETFL, libc::O_ASYNC) == 0;
            let event = event.get().filter(|_| signals)?;
            libc::mmap(ptr::null_mut(), page_bytes(), libc::PROT_READ, libc::MAP_SHARED, event, 0)
        };
        (page != libc::MAP_FAILED).then(|| PerfClock { page, bytes: page_bytes() })
    }
}

/// A perf event's descriptor, which is checked before each use. Another thread may close every descriptor, as a daemon
/// does, and then open a file under this number.
struct PerfDescriptor {
    number: c_int,
    id: u64,
}

impl PerfDescriptor {
    fn open(attributes: &PerfAttributes, tid: u32) -> Option<Self> {
        // SAFETY: the pointer is to attributes that state their size.
        let number = unsafe {
            libc::syscall(libc::SYS_perf_event_open, attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC)
        };
        let number = Some(number as c_int).filter(|&number| number >= 0)?;
        Some(PerfDescriptor { number, id: event_id(number)? })
    }

    /// Returns `None` if the number no longer refers to this event.
    fn get(&self) -> Option<c_int> {
        (event_id(self.number)? == self.id).then_some(self.number)
    }
}

impl Drop for PerfDescriptor {
    fn drop(&mut self) {
        if let Some(number) = self.get() {
            // SAFETY: the descriptor is ours.
            unsafe { libc::syscall(libc::SYS_close, number) };
        }
    }
}

fn event_id(descriptor: c_int) -> Option<u64> {
    let mut id = 0u64;
    // SAFETY: only perf events know this request, and they write 8 bytes.
    (unsafe { libc::syscall(libc::SYS_ioctl, descriptor, PERF_EVENT_IOC_ID, &mut id) } == 0).then_some(id)
}

impl Drop for PerfClock {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and nothing reads it.
        unsafe { libc::munmap(self.page, self.bytes) };
    }
}

pub fn page_bytes() -> usize {
    // SAFETY: no pointers.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// A periodic timer that signals one thread. On that thread's CPU clock, it fires after each kernel tick that finds the
/// thread running. It is not copied by `fork` and ends with `exec`.
pub struct Timer {
    id: c_int,
}

impl Timer {
    pub fn start(clock: libc::clockid_t, tid: u32, signal: c_int, interval_ns: i64) -> Option<Self> {
        // SAFETY: zeros are a valid event, and each call gets arguments of the types that it documents. These are raw
        // system calls because glibc before 2.34 has the wrappers in another library.
        unsafe {
            let mut event: libc::sigevent = mem::zeroed();
            event.sigev_notify = libc::SIGEV_THREAD_ID;
            event.sigev_notify_thread_id = tid as c_int;
            event.sigev_signo = signal;
            event.sigev_value.sival_ptr = ptr::without_provenance_mut(TIMER_VALUE);
            let mut id: c_int = 0;
            if libc::syscall(libc::SYS_timer_create, clock, &event, &mut id) != 0 {
                return None;
            }
            let timer = Timer { id };
            timer.set_interval(interval_ns).then_some(timer)
        }
    }

    fn set_interval(&self, interval_ns: i64) -> bool {
        let interval = libc::timespec { tv_sec: 0, tv_nsec: interval_ns };
        let schedule = libc::itimerspec { it_interval: interval, it_value: interval };
        // SAFETY: the timer is ours, and the pointer is to a schedule.
        unsafe { libc::syscall(libc::SYS_timer_settime, self.id, 0, &schedule, 0usize) == 0 }
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        // SAFETY: the timer is ours.
        unsafe { libc::syscall(libc::SYS_timer_delete, self.id) };
    }
}
