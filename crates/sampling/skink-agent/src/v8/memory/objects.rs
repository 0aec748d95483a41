//! Samples the objects of V8's heap.
//!
//! V8's sampling heap profiler has an observer, whose `Step` it calls for one allocation in each stretch of bytes of random length.
//! That function is overridden here, so that the stack comes from the sampler's own walk, with its lines and inlined frames. A weak
//! handle to each sampled object shows when it has been freed.
//!
//! V8 may move the start of an array unless its profiler is running, which would leave a handle pointing at nothing. So the
//! profiler is left in place, and the handles are dropped before the first collection at which it is gone.

use core::cell::{Cell, RefCell};
use core::ffi::{CStr, c_int, c_void};
use core::ops::ControlFlow;
use core::ptr::{null_mut, with_exposed_provenance_mut};
use std::sync::OnceLock;

use skink_os::{Scope, functions, keeping_errno};
use skink_sampler::thread::without_signals;
use skink_sampler::{LiveMemory, allocations, process, send, thread_id};
use skink_unwind::Memory;
use skink_v8::{SlowPath, StackFrame};
use skink_wire::record::{Allocation, Collection, Incident, Notice};

use super::vtable::Override;
use crate::v8::api::Isolate;
use crate::v8::isolate::Attached;

/// The index of `Step` among an observer's virtual functions.
const STEP: usize = 2;
/// A `HeapProfiler` has the pointer to its sampling profiler within this many words, and that has its observer within as many.
const HEAD_WORDS: usize = 16;
/// An observer has its profiler and its interval at these words.
const OBSERVERS_PROFILER: usize = 2;
const OBSERVERS_INTERVAL: usize = 5;
const HEAP_OBJECT_TAG: usize = 1;
/// An object that has survived this many minor collections can only be freed by a major one.
const TENURED: u8 = 3;

/// Node.js 20 takes the address of the value, and later versions the value.
const NEW_HANDLE: [&CStr; 2] = [
    c"_ZN2v812api_internal18GlobalizeReferenceEPNS_8internal7IsolateEPm",
    c"_ZN2v812api_internal18GlobalizeReferenceEPNS_8internal7IsolateEm",
];

functions! {
    Api {
        heap_profiler: fn(Isolate) -> *mut c_void = c"_ZN2v87Isolate15GetHeapProfilerEv";
        start: fn(*mut c_void, u64, c_int, c_int) -> bool = c"_ZN2v812HeapProfiler25StartSamplingHeapProfilerEmiNS0_13SamplingFlagsE";
        stop: fn(*mut c_void) = c"_ZN2v812HeapProfiler24StopSamplingHeapProfilerEv";
        new_handle: fn(Isolate, usize) -> Handle = NEW_HANDLE.into_iter().find(|name| Scope::GLOBAL.find(name).is_some())?;
        make_weak: fn(*mut Handle) = c"_ZN2v812api_internal8MakeWeakEPPm";
        dispose: fn(Handle) = c"_ZN2v812api_internal13DisposeGlobalEPm";
    }
}

/// The address of a global handle's slot. V8 sets it to null when the object is freed.
type Handle = *mut usize;

/// The functions, and whether `new_handle` takes an address.
static API: OnceLock<Option<(Api, bool)>> = OnceLock::new();
static OBSERVER: Override = Override::new();

struct Sampled {
    /// V8 keeps the address of this, which therefore must not move.
    handle: *mut Handle,
    id: u32,
    collections: u8,
}

/// Two words of V8's, and the values that they have for as long as the profiler is the agent's.
type Signs = [(u64, u64); 2];

#[derive(Default)]
pub struct State {
    signs: Cell<Option<Signs>>,
    interval: Cell<u64>,
    young: RefCell<Vec<Sampled>>,
    old: RefCell<Vec<Sampled>>,
    /// The ids that are yet to be reported.
    freed: RefCell<Vec<u32>>,
}

fn api() -> Option<&'static (Api, bool)> {
    API.get_or_init(|| Some((Api::find(Scope::GLOBAL)?, Scope::GLOBAL.find(NEW_HANDLE[0]).is_some())))
        .as_ref()
}

fn words_at(address: u64) -> [u64; HEAD_WORDS] {
    let mut memory = LiveMemory::checked();
    core::array::from_fn(|index| memory.word(address + 8 * index as u64).unwrap_or(0))
}

impl State {
    /// Returns `None` if the program is sampling its heap itself, or if V8's objects are not as expected.
    ///
    /// # Safety
    /// The thread must have entered the isolate.
    pub unsafe fn start(&self, isolate: Isolate, interval: u64) -> Option<()> {
        let (api, _) = api()?;
        // SAFETY: the caller vouches for the isolate. The observer is only changed once its fields have identified it.
        unsafe {
            let heap_profiler = (api.heap_profiler)(isolate);
            let address = heap_profiler.expose_provenance() as u64;
            let before = words_at(address);
            (api.start)(heap_profiler, interval, 1, 0).then_some(())?;
            let new = words_at(address)
                .into_iter()
                .enumerate()
                .filter(|&(index, word)| word != 0 && before[index] == 0);
            let signs = new.into_iter().find_map(|(slot, profiler)| {
                let is_observer = |words: &[u64]| {
                    (words[OBSERVERS_PROFILER], words[OBSERVERS_INTERVAL]) == (profiler, interval)
                };
                let observer = profiler
                    + 8 * words_at(profiler).windows(OBSERVERS_INTERVAL + 1).position(is_observer)? as u64;
                OBSERVER
                    .apply(with_exposed_provenance_mut(observer as usize), &[(STEP, step as *const ())])?;
                Some([(address + 8 * slot as u64, profiler), (observer, words_at(observer)[0])])
            });
            if signs.is_none() {
                (api.stop)(heap_profiler);
            }
            self.signs.set(signs);
            self.interval.set(interval);
            signs.map(drop)
        }
    }

    /// The program may have stopped the profiler, and may have started another at the same address.
    fn is_own(signs: Signs) -> bool {
        // SAFETY: the first word lives as long as the isolate, and the second as long as the first has its value.
        signs.into_iter().all(|(address, value)| unsafe {
            with_exposed_provenance_mut::<u64>(address as usize).read() == value
        })
    }

    /// What is live now stays so in the profile.
    ///
    /// # Safety
    /// The thread must have entered the isolate.
    pub unsafe fn stop(&self, isolate: Isolate) {
        let (Some(signs), Some((api, _))) = (self.signs.take(), api()) else { return };
        // SAFETY: the caller vouches for the isolate, and each handle is disposed of once.
        unsafe {
            for sampled in self.young.take().into_iter().chain(self.old.take()) {
                let handle = *Box::from_raw(sampled.handle);
                if !handle.is_null() {
                    (api.dispose)(handle);
                }
            }
            if Self::is_own(signs) {
                (api.stop)((api.heap_profiler)(isolate));
            }
        }
    }

    /// Returns whether the program has stopped the profiler.
    pub fn warn_if_lost(&self) -> bool {
        let is_lost = self.signs.get().is_some_and(|signs| !Self::is_own(signs));
        if is_lost {
            send(&Notice { incident: Incident::AllocationsNotSampled as u32 }, &[]);
        }
        is_lost
    }

    /// # Safety
    /// V8 must be about to collect the calling thread's isolate.
    pub unsafe fn before_collection(&self) {
        if let Some(attached) = Attached::current().filter(|_| self.warn_if_lost()) {
            // SAFETY: as the caller promises.
            unsafe { self.stop(attached.isolate) };
        }
    }

    pub fn after_collection(&self, collection: Collection) {
        if self.signs.get().is_none() {
            return;
        }
        let (mut young, mut old, mut freed) =
            (self.young.borrow_mut(), self.old.borrow_mut(), self.freed.borrow_mut());
        let mut survives = |sampled: &mut Sampled| {
            sampled.collections = sampled.collections.saturating_add(1);
            // SAFETY: the box is this entry's, and V8 has let go of it once it has cleared it.
            unsafe {
                let is_freed = sampled.handle.read_volatile().is_null();
                if is_freed {
                    drop(Box::from_raw(sampled.handle));
                    freed.push(sampled.id);
                }
                !is_freed
            }
        };
        young.retain_mut(&mut survives);
        if collection == Collection::Major {
            old.retain_mut(&mut survives);
        }
        old.extend(young.extract_if(.., |sampled| sampled.collections >= TENURED));
        keeping_errno(|| allocations::report_freed(thread_id(), &mut freed, collection));
    }
}

/// The object has its memory, but nothing has been written to that yet.
extern "C" fn step(_observer: *mut c_void, _bytes_since_last: c_int, object: usize, bytes: usize) {
    let (Some(attached), Some((api, takes_address))) = (Attached::current(), api()) else { return };
    let state = &attached.memory.objects;
    if object == 0 || state.signs.get().is_none() || !process::is_taking_samples() || !super::can_walk() {
        return;
    }
    let mut allocation = Allocation::new(bytes as u64, state.interval.get(), true);
    if let Some((call, SlowPath { start, rejoins_at })) = keeping_errno(|| slow_path(attached)) {
        allocation.slow_path_bytes = (call - start) as u16;
        allocation.rejoin_bytes = (call - rejoins_at) as u32;
        // TurboFan then gave a position only to the code that fills the object in.
        allocation.is_position_later = (attached.v8.layout.version.node < 22).into();
    }
    let Some(id) = allocations::report(allocation) else { return };
    let (tagged, handle) = (object + HEAP_OBJECT_TAG, Box::into_raw(Box::new(null_mut())));
    // SAFETY: V8's own observer makes a weak handle to the object at this same point. No collection can come before the object
    // has been filled in.
    keeping_errno(|| unsafe {
        let value = if *takes_address { (&raw const tagged).expose_provenance() } else { tagged };
        *handle = (api.new_handle)(attached.isolate, value);
        (api.make_weak)(handle);
    });
    state.young.borrow_mut().push(Sampled { handle, id, collections: 0 });
}

/// Returns the address of the innermost frame in generated code and its slow path, if it is in one.
fn slow_path(attached: &Attached) -> Option<(u64, SlowPath)> {
    let mut found = None;
    let visit = |frame: &StackFrame, memory: &mut LiveMemory| {
        if frame.is_guess || !attached.is_generated(frame.address) {
            return ControlFlow::Continue(());
        }
        found = SlowPath::around(frame.address, memory).map(|path| (frame.address, path));
        ControlFlow::Break(())
    };
    // SAFETY: the visit only reads.
    without_signals(|| unsafe { attached.walk(visit) });
    found
}
