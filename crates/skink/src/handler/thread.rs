//! What each thread keeps for the handler that interrupts it.

use std::cell::{Cell, UnsafeCell};
use std::ffi::c_void;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering};

use skink_abi::Urgency;
use skink_sampler::{now_ns, signal_stack, thread_id};

use super::frames::FrameStack;
use crate::link::{self, Recording};
use crate::registry::Description;

/// Gives the handler the same state as [`CURRENT`]. Its destructor frees the state.
static KEY: OnceLock<Option<libc::pthread_key_t>> = OnceLock::new();

thread_local! {
    static CURRENT: Cell<*const ThreadState> = const { Cell::new(ptr::null()) };
}

/// The state has its own mapping, of which little is ever touched. All zeros are an empty state.
#[repr(C)]
pub struct ThreadState {
    tid: AtomicU32,
    name: AtomicPtr<Description>,
    pub frames: FrameStack,
    /// The program's own `SA_ONSTACK` handlers will run here too.
    signal_stack: UnsafeCell<[u8; 256 << 10]>,
}

pub fn prepare() {
    KEY.get_or_init(|| {
        let mut key = 0;
        // SAFETY: the destructor takes what `create` stores.
        (unsafe { libc::pthread_key_create(&mut key, Some(destroy)) } == 0).then_some(key)
    });
}

impl ThreadState {
    /// Returns the calling thread's state, or `None` if there is no memory for it. The result must not be kept, since
    /// it ends with the thread.
    #[inline(always)]
    pub fn current<'a>() -> Option<&'a Self> {
        Self::existing().or_else(Self::create)
    }

    #[inline(always)]
    pub fn existing<'a>() -> Option<&'a Self> {
        // SAFETY: the pointer is null or this thread's state, and is cleared before that is freed.
        unsafe { CURRENT.get().as_ref() }
    }

    pub fn in_handler<'a>() -> Option<&'a Self> {
        // SAFETY: the key holds null or this thread's state, and glibc clears it before its destructor runs.
        unsafe { libc::pthread_getspecific((*KEY.get()?)?).cast::<Self>().as_ref() }
    }

    #[cold]
    fn create<'a>() -> Option<&'a Self> {
        link::get();
        let key = (*KEY.get()?)?;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE | libc::MAP_STACK;
        // SAFETY: the mapping is new and has room for a state, for which zeros are valid.
        unsafe {
            let memory = libc::mmap(
                ptr::null_mut(),
                size_of::<Self>(),
                libc::PROT_READ | libc::PROT_WRITE,
                flags,
                -1,
                0,
            );
            let state = (memory != libc::MAP_FAILED).then(|| &*memory.cast::<Self>())?;
            state.tid.store(thread_id(), Ordering::Relaxed);
            CURRENT.set(state);
            libc::pthread_setspecific(key, memory);
            Some(state)
        }
    }

    /// Sends the calling thread's name unless the recording has it, and returns the thread's id. Call it before a
    /// message that may be the thread's first.
    #[inline]
    pub fn introduce(recording: Recording) -> Option<u32> {
        let thread = Self::current()?;
        let tid = thread.tid.load(Ordering::Relaxed);
        thread.send_name(recording, tid);
        Some(tid)
    }

    pub fn after_fork(&self) {
        self.tid.store(thread_id(), Ordering::Relaxed);
    }

    /// Gives the thread a signal stack, unless it has one.
    pub fn offer_signal_stack(&self) {
        // SAFETY: the memory is used for nothing else, and `destroy` takes it back before freeing it.
        unsafe {
            signal_stack::offer_with_guard(self.signal_stack.get().cast(), size_of_val(&self.signal_stack))
        };
    }

    pub fn set_name(&self, name: Option<Description>) {
        let old = self
            .name
            .swap(name.map_or(ptr::null_mut(), |name| Box::into_raw(Box::new(name))), Ordering::AcqRel);
        // SAFETY: the pointer comes from a box in this function. Only this thread's handler reads it, and that returns
        // before this code continues.
        drop((!old.is_null()).then(|| unsafe { Box::from_raw(old) }));
    }

    #[inline]
    pub fn send_name(&self, recording: Recording, tid: u32) {
        // SAFETY: only this thread frees it, and not during this call.
        if let Some(name) = unsafe { self.name.load(Ordering::Acquire).as_ref() } {
            name.send(recording, Urgency::Early, || (tid, now_ns()));
        }
    }
}

unsafe extern "C" fn destroy(memory: *mut c_void) {
    CURRENT.set(ptr::null());
    // SAFETY: this is what `create` stored. Nothing refers to it any more once the signal stack is withdrawn.
    unsafe {
        let state = &*memory.cast::<ThreadState>();
        state.set_name(None);
        if signal_stack::withdraw(state.signal_stack.get().cast()) {
            libc::munmap(memory, size_of::<ThreadState>());
        }
    }
}
