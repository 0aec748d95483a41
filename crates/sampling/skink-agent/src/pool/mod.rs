//! Ties the work of libuv's thread pool to the code that asked for it.
//!
//! libuv is linked into Node.js, so its functions cannot be interposed. But it releases the pool's mutex once after each
//! job is queued, and once after each is taken, and it releases a mutex of the job's event loop when the job is done. So
//! its calls of `pthread_mutex_unlock` are redirected here, where the queues are read while their mutex is still held.

mod queues;

use core::cell::{Cell, UnsafeCell};
use core::ffi::c_int;
use core::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::OnceLock;

use skink_os::{LoadedFile, find_loaded_file, keeping_errno};
use skink_sampler::{now_ns, process, send, thread};
use skink_wire::record::JobEnd;

use self::queues::{Libuv, Node, Queues};
use crate::environment::Environment;
use crate::next::symbol;
use crate::{origin, v8};

/// An event loop has the mutex for its finished jobs within this many bytes of its start.
const LOOP_HEAD_BYTES: u64 = 256;

/// For each kind of job, the stacks of this many are walked in a second. A walk takes about 5 µs.
const WALKS_PER_SECOND: u64 = 2000;
/// A burst may use up the walks of this much time.
const BURST_NS: u64 = 250_000_000;

static LIBUV: OnceLock<Libuv> = OnceLock::new();
/// The address of the pool's mutex, or 0 until that is known.
static MUTEX: AtomicU64 = AtomicU64::new(0);
static POOL: Guarded = Guarded(UnsafeCell::new(None));
/// How many threads have a job.
static RUNNING: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// The job that this thread is running, and when it began.
    static CURRENT: Cell<Option<(Job, u64)>> = const { Cell::new(None) };
}

struct Guarded(UnsafeCell<Option<Pool>>);

// SAFETY: it is only used while libuv's mutex is held.
unsafe impl Sync for Guarded {}

struct Pool {
    queues: Queues<Job>,
    threads: usize,
    /// For each function that runs jobs, the time up to which its walks are used up.
    budgets: Vec<(u64, u64)>,
}

#[derive(Clone, Copy)]
struct Job {
    origin: u32,
    has_sent_origin: bool,
    was_pool_full: bool,
    event_loop: u64,
    queued_ns: u64,
}

/// Calls `work` with the file that has libuv.
pub fn with_libuv<T>(mut work: impl FnMut(&LoadedFile) -> Option<T>) -> Option<T> {
    let address = symbol(c"uv_queue_work")?.addr().get() as u64;
    find_loaded_file(|file| file.contains(address).then(|| work(file)))?
}

pub fn watch() -> Option<()> {
    let span = |ranges: &mut dyn Iterator<Item = core::ops::Range<u64>>| {
        ranges.reduce(|all, next| all.start..next.end)
    };
    with_libuv(|file| {
        LIBUV.set(Libuv { code: span(&mut file.code())?, data: file.data().last()? }).ok()?;
        // SAFETY: the function has that type, and the agent is never unloaded.
        unsafe { file.redirect(c"pthread_mutex_unlock", unlock as *const ()) }
    })
}

unsafe extern "C" fn unlock(mutex: *mut libc::pthread_mutex_t) -> c_int {
    let (address, known) = (mutex.addr() as u64, MUTEX.load(Ordering::Relaxed));
    if address == known || (known == 0 && LIBUV.get().is_some_and(|libuv| libuv.data.contains(&address))) {
        // SAFETY: the caller holds this mutex.
        keeping_errno(|| unsafe { on_pool_mutex(address) });
    } else if RUNNING.load(Ordering::Relaxed) > 0 {
        end_job_at(address);
    }
    // SAFETY: the caller's argument.
    unsafe { libc::pthread_mutex_unlock(mutex) }
}

/// # Safety
/// The caller must hold the mutex, which must be the pool's if that is known.
#[inline(never)]
unsafe fn on_pool_mutex(mutex: u64) -> Option<()> {
    if MUTEX.load(Ordering::Relaxed) != mutex {
        let queues = Queues::beside(mutex, LIBUV.get()?).filter(|_| v8::has_isolate())?;
        MUTEX.compare_exchange(0, mutex, Ordering::Relaxed, Ordering::Relaxed).ok()?;
        // SAFETY: this is the pool's mutex.
        unsafe { *POOL.0.get() = Some(Pool { queues, threads: count_threads(), budgets: Vec::new() }) };
    }
    // SAFETY: the caller holds the pool's mutex.
    let Pool { queues, threads, budgets } = unsafe { (*POOL.0.get()).as_mut()? };
    let was_pool_full = queues.len() + RUNNING.load(Ordering::Relaxed) >= *threads;
    let describe = |node: Node| {
        // SAFETY: the node is in a list.
        let (function, event_loop) = unsafe { node.function_and_loop() };
        let (origin, queued_ns) = (origin::next_id(), now_ns());
        let has_sent_origin = process::is_taking_samples()
            && v8::has_isolate()
            && origin::send(origin, node.0, take_walk(budgets, function, queued_ns));
        Job { origin, has_sent_origin, was_pool_full, event_loop, queued_ns }
    };
    // SAFETY: the caller holds the pool's mutex. A thread with an isolate takes a job only to cancel it.
    let job = unsafe { queues.update(describe) }.filter(|_| !v8::has_isolate())?;
    if CURRENT.replace(Some((job, now_ns()))).is_none() {
        RUNNING.fetch_add(1, Ordering::Relaxed);
    }
    // An agent that was loaded late has not seen the thread start.
    thread::register();
    thread::set_job(job.origin);
    Some(())
}

#[inline(never)]
fn end_job_at(mutex: u64) -> Option<()> {
    let is_its_loops = |(job, _): &(Job, u64)| mutex.wrapping_sub(job.event_loop) < LOOP_HEAD_BYTES;
    let (job, started_ns) = CURRENT.get().filter(is_its_loops)?;
    CURRENT.set(None);
    RUNNING.fetch_sub(1, Ordering::Relaxed);
    thread::set_job(0);
    let Job { origin, queued_ns, was_pool_full, .. } = job;
    job.has_sent_origin.then(|| {
        _ = send(&JobEnd { queued_ns, started_ns, origin, was_pool_full: was_pool_full.into() }, &[])
    })
}

/// Returns whether a job of this function can have its stack walked. Each function has a budget of its own, so that a
/// flood of file operations leaves the walks for hashing and compression alone.
fn take_walk(budgets: &mut Vec<(u64, u64)>, function: u64, now_ns: u64) -> bool {
    if !budgets.iter().any(|&(known, _)| known == function) {
        budgets.push((function, 0));
    }
    budgets.iter_mut().find(|&&mut (known, used_ns)| known == function && used_ns < now_ns).is_some_and(
        |(_, used_ns)| {
            *used_ns = now_ns.saturating_sub(BURST_NS).max(*used_ns) + 1_000_000_000 / WALKS_PER_SECOND;
            true
        },
    )
}

/// libuv has just read the same variable, as it started its threads.
fn count_threads() -> usize {
    let value = Environment::current().get(c"UV_THREADPOOL_SIZE");
    value.map_or(4, |value| String::from_utf8_lossy(value).trim().parse().unwrap_or(1).clamp(1, 1024))
}
