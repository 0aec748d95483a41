//! Samples the contents of `ArrayBuffer`s and `Buffer`s, which lie outside V8's heap and come from the embedder's allocator.

use core::cell::Cell;
use core::ffi::c_void;
use core::mem::transmute;
use core::sync::atomic::{AtomicUsize, Ordering};
use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use skink_os::{Scope, functions, keeping_errno};
use skink_sampler::{allocations, now_ns, thread_id};
use skink_wire::record::{Allocation, Collection};

use super::vtable::Override;
use crate::v8::api::Isolate;

// The indexes of the allocator's virtual functions.
const ALLOCATE: usize = 2;
const ALLOCATE_UNINITIALIZED: usize = 3;
const FREE: usize = 4;

functions! {
    Api {
        allocator: fn(Isolate) -> *mut usize = c"_ZN2v87Isolate23GetArrayBufferAllocatorEv";
    }
}

static ALLOCATOR: Override = Override::new();
/// The allocating thread and the id of each sampled buffer, by its address. Any thread may free one.
static SAMPLED: Mutex<BTreeMap<usize, (u32, u32)>> = Mutex::new(BTreeMap::new());
/// How many sampled buffers have each hash, which lets most buffers be freed without the lock.
static COUNTS: [AtomicUsize; 1024] = [const { AtomicUsize::new(0) }; 1024];

thread_local! {
    static RANDOM: Cell<u64> = const { Cell::new(0) };
}

/// # Safety
/// The isolate must be alive.
pub unsafe fn watch(isolate: Isolate) -> Option<()> {
    let replacements = [
        (ALLOCATE, allocate::<ALLOCATE> as *const ()),
        (ALLOCATE_UNINITIALIZED, allocate::<ALLOCATE_UNINITIALIZED> as *const ()),
        (FREE, free as *const ()),
    ];
    // SAFETY: the caller vouches for the isolate, and the functions have the types that V8's header gives them.
    unsafe { ALLOCATOR.apply(allocator_of(isolate)?, &replacements) }
}

/// # Safety
/// The isolate must be alive.
unsafe fn allocator_of(isolate: Isolate) -> Option<*mut usize> {
    // SAFETY: as the caller promises.
    Some(unsafe { (Api::find(Scope::GLOBAL)?.allocator)(isolate) }).filter(|allocator| !allocator.is_null())
}

fn count_for(address: usize) -> &'static AtomicUsize {
    &COUNTS[(address.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) % COUNTS.len()]
}

/// Returns the next number of a linear congruential generator, whose high bits are random enough.
fn random_below(limit: u64) -> u64 {
    let last = Some(RANDOM.get()).filter(|&last| last != 0).unwrap_or_else(now_ns);
    RANDOM.set(last.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407));
    ((RANDOM.get() >> 32) * limit) >> 32
}

/// A buffer is sampled with a probability in proportion to its size, and stands for as many bytes as make the estimate unbiased.
unsafe extern "C" fn allocate<const INDEX: usize>(allocator: *mut c_void, bytes: usize) -> *mut c_void {
    // SAFETY: the caller's arguments, for the function that it meant to call.
    let data = unsafe {
        transmute::<*const (), unsafe extern "C" fn(*mut c_void, usize) -> *mut c_void>(
            ALLOCATOR.original(INDEX),
        )(allocator, bytes)
    };
    let interval = allocations::interval();
    if !data.is_null() && interval > 0 && random_below(interval) < bytes as u64 && super::can_walk() {
        keeping_errno(|| report(data.addr(), interval.max(bytes as u64)));
    }
    data
}

#[inline(never)]
fn report(address: usize, bytes: u64) {
    if let Some(id) = allocations::report(Allocation::new(bytes, 0, true))
        && SAMPLED.lock().unwrap_or_else(PoisonError::into_inner).insert(address, (thread_id(), id)).is_none()
    {
        count_for(address).fetch_add(1, Ordering::Relaxed);
    }
}

unsafe extern "C" fn free(allocator: *mut c_void, data: *mut c_void, bytes: usize) {
    if count_for(data.addr()).load(Ordering::Relaxed) > 0 {
        let sampled = SAMPLED.lock().unwrap_or_else(PoisonError::into_inner).remove(&data.addr());
        if let Some((tid, id)) = sampled {
            count_for(data.addr()).fetch_sub(1, Ordering::Relaxed);
            keeping_errno(|| report_freed(tid, id));
        }
    }
    // SAFETY: the caller's arguments, for the function that it meant to call.
    unsafe {
        transmute::<*const (), unsafe extern "C" fn(*mut c_void, *mut c_void, usize)>(
            ALLOCATOR.original(FREE),
        )(allocator, data, bytes)
    }
}

#[inline(never)]
fn report_freed(tid: u32, id: u32) {
    /// The ids that have found no room in the ring yet, by their thread.
    static UNSENT: Mutex<BTreeMap<u32, Vec<u32>>> = Mutex::new(BTreeMap::new());
    let mut unsent = UNSENT.lock().unwrap_or_else(PoisonError::into_inner);
    unsent.entry(tid).or_default().push(id);
    unsent.retain(|&tid, ids| {
        allocations::report_freed(tid, ids, Collection::None);
        !ids.is_empty()
    });
}

/// Stops following the calling thread's buffers. Node.js frees them all as it ends the thread, and the profile is to show what
/// was live before that.
///
/// # Safety
/// The isolate must be alive.
pub unsafe fn unwatch(isolate: Isolate) {
    // SAFETY: the caller vouches for the isolate.
    unsafe { allocator_of(isolate).into_iter().for_each(|allocator| ALLOCATOR.undo(allocator)) };
    let own = thread_id();
    SAMPLED.lock().unwrap_or_else(PoisonError::into_inner).retain(|&address, &mut (tid, _)| {
        count_for(address).fetch_sub(usize::from(tid == own), Ordering::Relaxed);
        tid != own
    });
}
