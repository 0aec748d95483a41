//! The functions of V8 that the adapter calls, found by name at run time.

use core::ffi::{CStr, c_char, c_int, c_void};
use core::{mem, ptr, slice};
use std::sync::OnceLock;

use crate::next::symbol;

const JIT_DEFAULT: c_int = 0;
const CODE_ADDED: c_int = 0;
const CODE_MOVED: c_int = 1;
const ENUMERATE_EXISTING: c_int = 1;

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Isolate(usize);

/// `v8::JitCodeEvent`.
#[repr(C)]
pub struct JitEvent {
    kind: c_int,
    pub code_type: c_int,
    pub start: usize,
    pub bytes: usize,
    script: usize,
    user_data: usize,
    wasm_source_info: usize,
    /// A union: a name and its length, or where code has moved to.
    details: [usize; 3],
    pub isolate: Isolate,
}

pub enum Change<'a> {
    Added { name: &'a [u8] },
    Moved { to: usize },
}

impl JitEvent {
    pub fn change(&self) -> Option<Change<'_>> {
        let [address, length, _] = self.details;
        match self.kind {
            CODE_ADDED => {
                // SAFETY: for this kind, they are a name that lasts as long as the event.
                let name = unsafe { slice::from_raw_parts(ptr::with_exposed_provenance(address), length) };
                Some(Change::Added { name })
            }
            CODE_MOVED => Some(Change::Moved { to: address }),
            _ => None,
        }
    }
}

pub type Interrupt = extern "C" fn(Isolate, *mut c_void);
pub type JitHandler = extern "C" fn(&JitEvent);
pub type CollectionHandler = extern "C" fn(Isolate, c_int, c_int);

struct Api {
    set_flags: extern "C" fn(*const c_char),
    before_collections: unsafe extern "C" fn(Isolate, CollectionHandler, c_int),
    after_collections: unsafe extern "C" fn(Isolate, CollectionHandler, c_int),
    try_get_current: extern "C" fn() -> Isolate,
    request_interrupt: unsafe extern "C" fn(Isolate, Interrupt, *mut c_void),
    set_jit_handler: unsafe extern "C" fn(Isolate, c_int, Option<JitHandler>),
    /// Not public, and not exported by the versions that do not need it.
    embedded_blob_code: Option<unsafe extern "C" fn(Isolate) -> usize>,
}

static API: OnceLock<Api> = OnceLock::new();

pub fn find() -> Option<()> {
    // SAFETY: each field has the type that its symbol's name encodes, with `this` first.
    #[allow(clippy::missing_transmute_annotations, reason = "the fields give the types")]
    let api = unsafe {
        Api {
            set_flags: mem::transmute(symbol(c"_ZN2v82V818SetFlagsFromStringEPKc")?),
            before_collections: mem::transmute(symbol(
                c"_ZN2v87Isolate21AddGCPrologueCallbackEPFvPS0_NS_6GCTypeENS_15GCCallbackFlagsEES2_",
            )?),
            after_collections: mem::transmute(symbol(
                c"_ZN2v87Isolate21AddGCEpilogueCallbackEPFvPS0_NS_6GCTypeENS_15GCCallbackFlagsEES2_",
            )?),
            try_get_current: mem::transmute(symbol(c"_ZN2v87Isolate13TryGetCurrentEv")?),
            request_interrupt: mem::transmute(symbol(c"_ZN2v87Isolate16RequestInterruptEPFvPS0_PvES2_")?),
            set_jit_handler: mem::transmute(symbol(
                c"_ZN2v87Isolate22SetJitCodeEventHandlerENS_19JitCodeEventOptionsEPFvPKNS_12JitCodeEventEE",
            )?),
            embedded_blob_code: mem::transmute(symbol(c"_ZNK2v88internal7Isolate18embedded_blob_codeEv")),
        }
    };
    API.set(api).ok()
}

pub fn set_flags(flags: &CStr) {
    API.get().inspect(|api| (api.set_flags)(flags.as_ptr()));
}

impl Isolate {
    /// The one that the calling thread has entered.
    pub fn current() -> Option<Self> {
        Some((API.get()?.try_get_current)()).filter(|isolate| isolate.0 != 0)
    }

    /// Has `callback` run on the isolate's thread, at its next safe point. Any thread may ask.
    ///
    /// # Safety
    /// The isolate must be alive.
    pub unsafe fn interrupt(self, callback: Interrupt) {
        // SAFETY: the caller vouches for the isolate.
        API.get().inspect(|api| unsafe { (api.request_interrupt)(self, callback, ptr::null_mut()) });
    }

    /// Has V8 report all existing code to every listener, `handler` among them.
    ///
    /// # Safety
    /// Only at a safe point of the isolate's own thread.
    pub unsafe fn list_code(self, handler: JitHandler) {
        // SAFETY: the caller vouches for the moment.
        API.get().inspect(|api| unsafe { (api.set_jit_handler)(self, ENUMERATE_EXISTING, Some(handler)) });
    }

    /// # Safety
    /// As for [`list_code`](Self::list_code).
    pub unsafe fn set_jit_handler(self, handler: Option<JitHandler>) {
        // SAFETY: the caller vouches for the moment.
        API.get().inspect(|api| unsafe { (api.set_jit_handler)(self, JIT_DEFAULT, handler) });
    }

    /// # Safety
    /// As for [`list_code`](Self::list_code).
    pub unsafe fn watch_collections(self, kinds: c_int, before: CollectionHandler, after: CollectionHandler) {
        // SAFETY: the caller vouches for the moment.
        API.get().inspect(|api| unsafe {
            (api.before_collections)(self, before, kinds);
            (api.after_collections)(self, after, kinds);
        });
    }

    /// Where the copy of the builtins that this isolate's code calls begins.
    ///
    /// # Safety
    /// The isolate must be alive.
    pub unsafe fn builtins(self) -> Option<usize> {
        // SAFETY: the caller vouches for the isolate, and this only reads a field.
        API.get()?.embedded_blob_code.map(|embedded_blob_code| unsafe { embedded_blob_code(self) })
    }
}
