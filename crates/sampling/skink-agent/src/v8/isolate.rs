//! Attaches to an isolate, and lends its describer to the signal handler and to V8's callbacks.
//!
//! Both run on the isolate's own thread. A callback blocks signals while it has the describer, so the two
//! never overlap.

#![warn(clippy::indexing_slicing, clippy::unwrap_used, clippy::expect_used, clippy::panic)]

use core::cell::{Cell, UnsafeCell};
use core::ops::{ControlFlow, Range};
use core::ptr::{self, NonNull};
use core::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use skink_os::keeping_errno;
use skink_sampler::adapter::{Adapter, FrameView};
use skink_sampler::thread::{handle_faults, set_adapter, walk_own_stack, without_signals};
use skink_sampler::{LiveMemory, guarded, now_ns, process};
use skink_v8::{Describer, PurposeSource, Registers, Sink, StackFrame, Survey, Tables};
use skink_wire::record::Record;
use skink_wire::ring::Priority;
use skink_wire::{CodeOffset, FrameKind, Purpose};

use super::api::Isolate;
use super::{V8, collections, deopts, hooks, late, memory, report_mismatch, wasm};

thread_local! {
    /// V8's callbacks find the state here. The handler gets the same pointer from the sampler.
    static CURRENT: Cell<*const Attached> = const { Cell::new(ptr::null()) };
    /// This is separate from the pointer, so that reading the pointer registers no destructor.
    static DETACHER: Detacher = const { Detacher };
}

pub struct Ring;

impl Sink for Ring {
    fn send<R: Record>(&mut self, record: &R, trailer: &[u8]) -> bool {
        skink_sampler::send(record, trailer)
    }

    fn offer<R: Record>(&mut self, priority: Priority, record: &R, trailer: &[u8]) -> bool {
        skink_sampler::send_as(priority, record, trailer)
    }
}

pub struct Attached {
    pub v8: &'static V8,
    pub isolate: Isolate,
    pub wasm: wasm::State,
    pub hooks: hooks::State,
    pub memory: memory::State,
    /// A copy of the describer's, which can be read without blocking the signal.
    purpose_source: Cell<Option<PurposeSource>>,
    describer: UnsafeCell<Describer<'static, Ring>>,
    /// The describer borrows these tables.
    tables: NonNull<Tables>,
    deopt_entries: u64,
    deopt_originals: Cell<deopts::Entries>,
    code_range: Range<u64>,
    called_builtins: Range<u64>,
    /// The sampler's epoch in which this isolate was announced to the recorder, or 0.
    announced_in: Cell<u32>,
    /// Lets a safe point see that there is nothing to do without blocking the signal.
    has_text_to_send: AtomicBool,
}

/// # Safety
/// The calling thread must have entered the isolate, and V8 must be outside any collection.
pub unsafe fn attach(v8: &'static V8, isolate: Isolate) {
    static LAST_NUMBER: AtomicU64 = AtomicU64::new(0);
    // A new isolate can have the address of the previous one, but not its hooks.
    let is_attached = |known: &Attached| known.isolate == isolate && deopts::is_hooked(known.deopt_entries);
    if !process::is_recording()
        || Attached::current().is_some_and(is_attached)
        || DETACHER.try_with(|_| {}).is_err()
    {
        return;
    }
    // SAFETY: the isolate is entered, so it is alive.
    let addresses = unsafe { v8.api.addresses(isolate) };
    handle_faults();
    // SAFETY: the survey only reads.
    let survey = match unsafe { read_heap(|memory| Survey::new(addresses, &v8.layout, memory)) } {
        Some(Ok(survey)) => survey,
        Some(Err(cause)) => return report_mismatch(cause),
        None => return,
    };
    let Ok(tables) = bytemuck::try_zeroed_box::<Tables>() else { return };
    detach();

    let (mut tables, number) =
        (NonNull::from(Box::leak(tables)), LAST_NUMBER.fetch_add(1, Ordering::Relaxed));
    // SAFETY: the tables and the state live until `detach`, which takes the adapter away first. The caller vouches for
    // the isolate and for the moment.
    unsafe {
        let attached = Box::into_raw(Box::new(Attached {
            v8,
            isolate,
            wasm: wasm::State::default(),
            hooks: hooks::State::default(),
            memory: memory::State::default(),
            purpose_source: Cell::new(None),
            describer: UnsafeCell::new(Describer::new(
                &v8.layout,
                survey.clone(),
                tables.as_mut(),
                Ring,
                number,
            )),
            tables,
            deopt_entries: survey.deopt_entries,
            deopt_originals: Cell::default(),
            code_range: survey.addresses.code_range.clone(),
            called_builtins: survey.called_builtins.clone(),
            announced_in: Cell::new(0),
            has_text_to_send: AtomicBool::new(false),
        }));
        CURRENT.set(attached);
        collections::watch(&v8.api, isolate);
        (*attached).deopt_originals.set(deopts::hook(&survey, v8.layout.version));
        // V8 has no getter for the callbacks that this replaces, so they could not be put back.
        if !late::is_in_use() {
            wasm::watch_for_use(&v8.api, isolate);
        }
        hooks::install_before_program(isolate);
        set_adapter(Some(attached));
    }
}

/// Reads the heap outside the signal handler. Returns `None` if the thread is not sampled, or if a page was unmapped
/// during the read, which is then abandoned without dropping anything.
///
/// # Safety
/// `read` must be fit for [`guarded`].
pub unsafe fn read_heap<T>(read: impl FnOnce(&mut LiveMemory) -> T) -> Option<T> {
    let mut result = None;
    // SAFETY: the caller vouches for the work.
    unsafe { guarded(|| result = Some(read(&mut LiveMemory::checked()))) };
    result
}

struct Detacher;

/// This runs when a worker's thread ends, and on the thread that calls `exit`.
impl Drop for Detacher {
    fn drop(&mut self) {
        send_text(Priority::High);
        if let Some(attached) = Attached::current() {
            memory::report_last_size(attached);
        }
        detach();
    }
}

/// Takes all that `attach` has put into the calling thread's isolate out again.
///
/// # Safety
/// The thread must have entered the isolate, and be outside any collection.
pub unsafe fn unhook_and_detach() {
    if let Some(attached) = Attached::current() {
        // SAFETY: as the caller promises.
        unsafe {
            collections::unwatch(&attached.v8.api, attached.isolate);
            deopts::unhook(attached.deopt_entries, attached.deopt_originals.get());
        }
        detach();
    }
}

fn detach() {
    let Some(attached) = NonNull::new(CURRENT.take().cast_mut()) else { return };
    // SAFETY: once the handler has let go, this is the only user of the state. The tables are freed after their borrower.
    unsafe {
        set_adapter(None);
        let Attached { describer, tables, announced_in, .. } = *Box::from_raw(attached.as_ptr());
        if announced_in.get() == process::epoch() {
            describer.into_inner().announce_end();
        }
        drop(Box::from_raw(tables.as_ptr()));
    }
}

/// Sends pending script text. Call it where the thread is about to wait. It does nothing on a thread without an
/// isolate.
pub fn on_safe_point() {
    Attached::current().map_or_else(late::on_safe_point, memory::on_safe_point);
    send_text(Priority::Spare);
}

pub fn has_isolate() -> bool {
    Attached::current().is_some()
}

/// Returns what the calling thread's JavaScript is working for. Call it outside any collection.
pub fn current_purpose() -> Purpose {
    let read = |attached: &Attached| {
        let source =
            attached.purpose_source.get().filter(|_| attached.v8.api.current() == Some(attached.isolate))?;
        // SAFETY: the work only reads.
        unsafe { read_heap(|memory| source.read(&attached.v8.layout, memory)) }?
    };
    Attached::current().and_then(read).unwrap_or_default()
}

pub fn send_text(priority: Priority) {
    // The isolate may have been disposed of, and then it is no longer entered.
    if let Some(attached) = Attached::current()
        && attached.has_text_to_send.load(Ordering::Relaxed)
        && attached.v8.api.current() == Some(attached.isolate)
    {
        // SAFETY: the describer neither locks nor allocates, and its tables are valid at every read.
        attached.with_describer(|describer| unsafe {
            read_heap(|memory| describer.on_safe_point(memory, priority))
        });
    }
}

impl Attached {
    /// Returns the calling thread's isolate. The result must not be kept beyond the callback that asks for it.
    pub fn current<'a>() -> Option<&'a Attached> {
        // SAFETY: the pointer is null, or set by `attach` and not yet taken by `detach`.
        unsafe { CURRENT.get().as_ref() }
    }

    pub fn of<'a>(isolate: Isolate) -> Option<&'a Attached> {
        Self::current().filter(|attached| attached.isolate == isolate)
    }

    pub fn set_purpose_source(&self, source: PurposeSource) {
        self.purpose_source.set(Some(source));
        self.with_describer(|describer| describer.purpose_source = Some(source));
    }

    /// Lends the describer outside the signal handler. `work` must not call V8, or this function.
    pub fn with_describer<T>(&self, work: impl FnOnce(&mut Describer<'static, Ring>) -> T) -> T {
        keeping_errno(|| {
            without_signals(|| {
                // SAFETY: the handler is kept out, and `work` leads to no other callback.
                let describer = unsafe { &mut *self.describer.get() };
                self.prepare(describer);
                let result = work(describer);
                self.has_text_to_send.store(describer.has_text_to_send(), Ordering::Relaxed);
                result
            })
        })
    }

    /// Visits the calling thread's frames of generated code, innermost first. Call it inside `with_describer`.
    ///
    /// # Safety
    /// `visit` must be fit for [`guarded`].
    pub unsafe fn walk(&self, mut visit: impl FnMut(&StackFrame, &mut LiveMemory) -> ControlFlow<()>) {
        let visit = |view: &mut FrameView| match view.kind {
            FrameKind::HasCfi => ControlFlow::Continue(()),
            _ => visit(&self.stack_frame(view), view.memory),
        };
        // SAFETY: the caller vouches for the work.
        unsafe { walk_own_stack(visit) };
    }

    /// Whether an address lies in code that V8 has compiled at run time.
    pub fn is_generated(&self, address: u64) -> bool {
        self.code_range.contains(&address) && !self.called_builtins.contains(&address)
    }

    fn prepare(&self, describer: &mut Describer<'static, Ring>) {
        describer.begin_walk((now_ns() / 1_000_000) as u32);
        let epoch = process::epoch();
        if self.announced_in.get() != epoch {
            if self.announced_in.take() != 0 {
                describer.start_again();
            }
            // SAFETY: the describer neither locks nor allocates, and its tables are valid at every read.
            if unsafe { read_heap(|memory| describer.announce_isolate(memory)) } == Some(true) {
                self.announced_in.set(epoch);
            }
        }
    }

    #[inline]
    fn stack_frame(&self, view: &mut FrameView) -> StackFrame {
        // The DWARF numbers of the interpreter's registers.
        let [array, offset, closure]: [u16; 3] = cfg_select! {
            target_arch = "x86_64" => { [12, 9, 5] }
            target_arch = "aarch64" => { [20, 19, 1] }
            target_arch = "riscv64" => { [6, if self.v8.layout.version.node >= 25 { 18 } else { 5 }, 11] }
            target_arch = "loongarch64" => { [13, 12, 5] }
        };
        // Those of V8's `LoadDescriptor`, which has the receiver and the name where `StoreDescriptor` has them too.
        let access: Option<[u16; 2]> = cfg_select! {
            target_arch = "x86_64" => { Some([1, 2]) }
            target_arch = "aarch64" => { Some([1, 2]) }
            _ => { None }
        };
        let mut registers = || {
            let (bytecode_array, bytecode_offset) = (view.register(array)?, view.register(offset)?);
            let access =
                access.and_then(|[receiver, name]| Some([view.register(receiver)?, view.register(name)?]));
            Some(Registers { bytecode_array, bytecode_offset, closure: view.register(closure)?, access })
        };
        StackFrame {
            registers: registers(),
            address: view.address.lookup(),
            is_guess: view.kind == FrameKind::Guessed,
            frame_pointer: view.frame_pointer,
            stack_pointer: view.stack_pointer,
        }
    }
}

impl Adapter for Attached {
    fn begin_sample(&self) {
        // SAFETY: this is the handler, which no other user of the describer can overlap.
        self.prepare(unsafe { &mut *self.describer.get() });
    }

    fn generated_code(&self) -> Range<u64> {
        self.code_range.clone()
    }

    #[cfg(target_arch = "x86_64")]
    fn unwind_rule(&self, address: u64, memory: &mut LiveMemory) -> Option<skink_unwind::JitRule> {
        // SAFETY: as above.
        unsafe { &*self.describer.get() }.x86_64_rule_before_frame(address, memory)
    }

    fn table_entry(&self, view: &mut FrameView) -> Option<*const u64> {
        // SAFETY: as above.
        unsafe { &*self.describer.get() }.cache_line_for(&self.stack_frame(view), view.memory)
    }

    fn identify(&self, view: &mut FrameView) -> Option<CodeOffset> {
        // SAFETY: as above.
        unsafe { &mut *self.describer.get() }.identify(&self.stack_frame(view), view.memory)
    }

    fn awaiting_callers(&self, memory: &mut LiveMemory, emit: &mut dyn FnMut(CodeOffset)) {
        // SAFETY: as above.
        unsafe { &mut *self.describer.get() }.awaiting_callers(memory).for_each(emit);
    }

    fn purpose(&self, memory: &mut LiveMemory) -> Purpose {
        // SAFETY: as above.
        unsafe { &mut *self.describer.get() }.purpose(memory)
    }

    fn end_sample(&self, memory: &mut LiveMemory) {
        // SAFETY: as above.
        let describer = unsafe { &mut *self.describer.get() };
        describer.end_sample(memory);
        self.has_text_to_send.store(describer.has_text_to_send(), Ordering::Relaxed);
        wasm::report_any_loss();
    }
}
