//! Keeps the library's state consistent across `fork`.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::jit::jitdump;
use crate::link::{ACTIVE, LINK, Link};
use crate::registry::{CODE, COUNTERS, CodeEntry, CounterEntry, PUSHABLE, PushableEntry, Writer};
use crate::{control, handler};

thread_local! {
    /// This has no destructor, since registering one takes the loader's lock.
    static HELD_OVER_FORK: Cell<Option<ManuallyDrop<Frozen>>> = const { Cell::new(None) };
}

/// Registers the fork handlers at load time, ahead of the program's own. Those may take locks that the program holds
/// while it registers code, or call the library in the child.
#[used]
#[unsafe(link_section = ".init_array")]
pub static ON_LOAD: extern "C" fn() = {
    extern "C" fn handle_forks() {
        static IS_DONE: AtomicBool = AtomicBool::new(false);
        if !IS_DONE.swap(true, Ordering::Relaxed) {
            // SAFETY: glibc forgets the handlers if this file is unloaded.
            unsafe {
                libc::pthread_atfork(Some(before_fork), Some(after_fork_in_parent), Some(after_fork_in_child))
            };
        }
    }
    handle_forks
};

extern "C" fn before_fork() {
    HELD_OVER_FORK.set(Some(ManuallyDrop::new(freeze())));
}

extern "C" fn after_fork_in_parent() {
    drop(HELD_OVER_FORK.take().map(ManuallyDrop::into_inner));
}

extern "C" fn after_fork_in_child() {
    if let Some(frozen) = HELD_OVER_FORK.take() {
        ManuallyDrop::into_inner(frozen).thaw_in_child();
    }
    handler::after_fork();
    control::after_fork();
    if let Some(Link::Own(_)) = LINK.get() {
        ACTIVE.store(false, Ordering::Relaxed);
        // SAFETY: the sampler belongs to the parent's generation of controls, which the child leaves alone.
        unsafe { skink_sampler::listed::after_fork() };
    }
}

/// Holds every writer's lock, so that `fork` copies no half-made change.
struct Frozen {
    jitdump: jitdump::Guard,
    code: Writer<'static, Arc<CodeEntry>>,
    pushable: Writer<'static, Arc<PushableEntry>>,
    counters: Writer<'static, Arc<CounterEntry>>,
}

fn freeze() -> Frozen {
    Frozen {
        jitdump: jitdump::lock(),
        code: CODE.write(),
        pushable: PUSHABLE.write(),
        counters: COUNTERS.write(),
    }
}

impl Frozen {
    fn thaw_in_child(mut self) {
        // The child must not add to the jitdump, which has the parent's id in its name.
        *self.jitdump = None;
        self.code.forget_readers();
        self.pushable.forget_readers();
        self.counters.forget_readers();
    }
}
