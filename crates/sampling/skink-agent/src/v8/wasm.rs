//! Reports WebAssembly code, which is not on V8's heap.
//!
//! V8's JIT events name it. They also come for all other code, and cost a program that compiles much JavaScript a few
//! percent. So they are turned on only when an isolate is about to compile or instantiate its first module.

use core::cell::{Cell, RefCell};
use core::ffi::c_int;
use core::ops::Range;
use core::sync::atomic::{AtomicBool, Ordering};
use core::{ptr, slice};
use std::sync::OnceLock;

use skink_os::keeping_errno;
use skink_sampler::{LiveMemory, send, send_as, with_saved_registers};
use skink_unwind::Memory;
use skink_v8::records::{self, WasmCodeLost, WasmInUse};
use skink_v8::wasm::{self, WasmCode};
use skink_wire::ring::Priority;

use super::api::{Api, Isolate, WasmPolicy};
use super::isolate::{Attached, read_heap};
use super::node;

const JIT_DEFAULT: c_int = 0;
const CODE_ADDED: c_int = 0;
const WASM_CODE: c_int = 2;

// Values of `v8::Isolate::UseCounterFeature`.
const USE_ASM: c_int = 0;
const WASM_INSTANTIATION: c_int = 46;

/// An isolate keeps its embedder's callbacks within this many bytes.
const ISOLATE_BYTES: u64 = 128 << 10;

const REMEMBERED_MODULES: usize = 16;

static NODES_POLICY: OnceLock<Option<WasmPolicy>> = OnceLock::new();
static HAS_UNREPORTED_LOSS: AtomicBool = AtomicBool::new(false);

/// `v8::JitCodeEvent`.
#[repr(C)]
pub struct JitEvent {
    kind: c_int,
    code_type: c_int,
    start: u64,
    bytes: u64,
    script: usize,
    user_data: usize,
    wasm_source_info: usize,
    /// A union. For new code it holds the name and its length.
    details: [usize; 3],
    isolate: Isolate,
}

#[derive(Default)]
pub struct State {
    has_handler: Cell<bool>,
    hints: wasm::Hints,
    module_hashes: RefCell<Vec<(Range<u64>, u64)>>,
}

/// # Safety
/// The calling thread must have entered the isolate.
pub unsafe fn watch_for_use(api: &Api, isolate: Isolate) {
    // V8 has no getter for the policy, and an embedder's own must stay. So the policy is replaced only if the isolate
    // points to Node's.
    let mut memory = LiveMemory::checked();
    let mut words =
        (isolate.0..isolate.0 + ISOLATE_BYTES).step_by(8).map_while(|address| memory.word(address));
    let has_nodes_policy = NODES_POLICY
        .get_or_init(node::wasm_policy)
        .is_some_and(|policy| words.any(|word| word == policy as usize as u64));
    // SAFETY: as the caller promises.
    unsafe {
        (api.set_use_counter)(isolate, on_feature_used);
        if has_nodes_policy {
            (api.set_wasm_policy)(isolate, before_compiling);
        }
    }
}

extern "C" fn before_compiling(context: usize, source: usize) -> bool {
    turn_on_events(
        Attached::current().filter(|attached| attached.v8.api.current() == Some(attached.isolate)),
    );
    NODES_POLICY.get().copied().flatten().is_some_and(|policy| policy(context, source))
}

/// The policy misses two cases: a worker can run a module that another isolate compiled, and asm.js becomes WebAssembly
/// without asking.
extern "C" fn on_feature_used(isolate: Isolate, feature: c_int) {
    if [USE_ASM, WASM_INSTANTIATION].contains(&feature) {
        turn_on_events(Attached::of(isolate));
    }
}

fn turn_on_events(attached: Option<&Attached>) {
    if let Some(attached) = attached.filter(|attached| !attached.wasm.has_handler.replace(true)) {
        send(&WasmInUse {}, &[]);
        // SAFETY: V8 has called out to its embedder, on the isolate's thread.
        unsafe { (attached.v8.api.set_jit_handler)(attached.isolate, JIT_DEFAULT, on_jit_event) };
    }
}

extern "C" fn on_jit_event(event: &JitEvent) {
    if (event.kind, event.code_type) == (CODE_ADDED, WASM_CODE) {
        keeping_errno(|| with_saved_registers(|stack_pointer| report(event, stack_pointer)));
    }
}

fn report(event: &JitEvent, stack_pointer: u64) {
    let [name, length, _] = event.details;
    // SAFETY: for new code, these are a name that lasts as long as the event.
    let mut trailer =
        unsafe { slice::from_raw_parts(ptr::with_exposed_provenance::<u8>(name), length) }.to_vec();
    trailer.retain(|&byte| byte != 0);
    trailer.push(0);

    let mut record = records::WasmCode { start: event.start, bytes: event.bytes, module: 0 };
    if let Some(attached) = Attached::of(event.isolate) {
        let (state, instructions) = (&attached.wasm, event.start..event.start + event.bytes);
        let read = |memory: &mut LiveMemory| {
            let version = attached.v8.layout.version;
            let code = WasmCode::find(instructions, stack_pointer, version, &state.hints, memory)?;
            let bytes = code.module_bytes(&state.hints, memory);
            record.module = bytes.and_then(|bytes| state.hash(bytes, memory)).unwrap_or(0);
            code.inlined(memory)?.for_each(|index| trailer.extend(index.to_le_bytes()));
            Some(())
        };
        // SAFETY: it allocates and borrows the cached hashes only between reads, and starts no watchdog.
        unsafe { read_heap(read) };
    }
    report_any_loss();
    if !send(&record, &trailer) {
        HAS_UNREPORTED_LOSS.store(true, Ordering::Relaxed);
    }
}

/// Reports that a record of code was lost. That must precede any sample that could be in this code. Async-signal-safe.
pub fn report_any_loss() {
    if HAS_UNREPORTED_LOSS.load(Ordering::Relaxed) && send_as(Priority::High, &WasmCodeLost {}, &[]) {
        HAS_UNREPORTED_LOSS.store(false, Ordering::Relaxed);
    }
}

impl State {
    fn hash(&self, bytes: Range<u64>, memory: &mut LiveMemory) -> Option<u64> {
        if let Some(&(_, hash)) = self.module_hashes.borrow().iter().find(|(module, _)| *module == bytes) {
            return Some(hash);
        }
        let hash = wasm::hash(bytes.clone(), memory)?;
        let mut known = self.module_hashes.borrow_mut();
        known.truncate(REMEMBERED_MODULES - 1);
        known.insert(0, (bytes, hash));
        Some(hash)
    }

    /// Clears the cached hashes. Call it after each collection that can free a module, since the next module may get
    /// its address.
    pub fn evict_modules(&self) {
        self.module_hashes.borrow_mut().clear();
    }
}
