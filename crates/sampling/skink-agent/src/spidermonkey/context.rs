//! What the adapter keeps for one `JSContext`. SpiderMonkey allows a thread only one.

use core::cell::{Cell, UnsafeCell};
use core::ptr;
use core::sync::atomic::Ordering;

use skink_sampler::adapter::{Adapter, Approach};
use skink_sampler::engine::{Interrupted, Walk};
use skink_sampler::thread::{set_adapter, without_samples};

use super::api::{Api, JsContext};
use super::layout::ProfilingStack;
use super::markers::{self, Callbacks};
use super::snapshot::Snapshot;
use super::stack;

thread_local! {
    /// The interposers and callbacks find the context here. The handler gets it from the sampler.
    static CURRENT: Cell<*const Context> = const { Cell::new(ptr::null()) };
}

pub struct Context {
    pub api: &'static Api,
    pub cx: JsContext,
    own_stack: UnsafeCell<ProfilingStack>,
    /// The profiling stack that the engine pushes to: the adapter's, the embedder's or null.
    stack: Cell<*const ProfilingStack>,
    pub is_closing: Cell<bool>,
    pub snapshot: Snapshot,
    pub callbacks: Callbacks,
}

impl Context {
    /// # Safety
    /// `cx` must be this thread's, and must not have run anything yet.
    pub unsafe fn attach(api: &'static Api, cx: JsContext) {
        let context: &Context = Box::leak(Box::new(Context {
            api,
            cx,
            own_stack: UnsafeCell::new(ProfilingStack { capacity: 0, frames: ptr::null(), depth: 0 }),
            stack: Cell::new(ptr::null()),
            is_closing: Cell::new(false),
            snapshot: Snapshot::default(),
            callbacks: Callbacks::default(),
        }));
        CURRENT.set(context);
        crate::event_loop::WATCHES_POLL.store(true, Ordering::Relaxed);
        // SAFETY: the context lives until `detach`, which takes the adapter away first.
        unsafe {
            context.push_to(context.own_stack());
            (api.enable_stack)(cx, true);
            markers::register(context);
            set_adapter(Some(ptr::from_ref(context)));
        }
    }

    /// # Safety
    /// `destroy` must destroy `cx`.
    pub unsafe fn detach(cx: JsContext, destroy: impl FnOnce()) {
        let Some(context) = Self::of(cx) else { return destroy() };
        context.is_closing.set(true);
        // SAFETY: once the handler and the engine have let go of the context, this is its only user.
        unsafe {
            set_adapter(None);
            destroy();
            let mut context = Box::from_raw(CURRENT.take().cast_mut());
            // The engine's destructor insists on an empty stack.
            context.own_stack.get_mut().depth = 0;
            (context.api.free_stack)(context.own_stack.get());
        }
    }

    /// Returns `None` unless `cx` is this thread's and has the adapter. The result is valid as long as `cx`.
    pub fn of<'a>(cx: JsContext) -> Option<&'a Context> {
        // SAFETY: the pointer is null, or set by `attach` and not yet taken by `detach`.
        unsafe { CURRENT.get().as_ref() }.filter(|context| context.cx == cx)
    }

    pub fn own_stack(&self) -> *const ProfilingStack {
        self.own_stack.get()
    }

    pub fn stack(&self) -> *const ProfilingStack {
        self.stack.get()
    }

    /// # Safety
    /// `stack` must stay valid until it is replaced. It may be null only while profiling is off.
    pub unsafe fn push_to(&self, stack: *const ProfilingStack) {
        without_samples(|| {
            self.stack.set(stack);
            // SAFETY: the caller vouches for the stack.
            unsafe { (self.api.set_stack)(self.cx, stack) };
        });
    }
}

impl Adapter for Context {
    fn approach(&self) -> Approach {
        Approach::Lists
    }

    unsafe fn list_frames(&self, interrupted: Interrupted, walk: Walk) {
        // SAFETY: the sampler calls a thread's adapter only on that thread, while it is interrupted.
        unsafe { stack::with_stack(self, interrupted, walk) }
    }
}
