//! Unwinds the frames of generated code, up to the native code that called it.
//!
//! Compiled code keeps no frame pointer, but each of its blobs has one frame size. The interpreter does keep one. So a
//! frame that has made a call is easy to unwind. The interrupted frame may be half built or half removed, and a stub
//! may have no stated size. There the walk works out a candidate for the caller, and takes it only if a call precedes its
//! return address and its own frame is in order.

use skink_unwind::arch::Caller;
use skink_unwind::{CodeAddress, Memory, Registers};

use crate::code_cache::{Blob, BlobKind, CodeCache};
use crate::x86_64::{self as arch, AdapterPhase, CONTEXT_BYTES, Call, FrameState, slot};
use crate::{CompiledMethod, Heap, Layout, Method};

/// A stub that saves every vector register has a frame of under this size.
const MAX_STUB_FRAME_BYTES: u64 = 8192;
/// A method has up to 65,535 locals, and as many slots of operands.
const MAX_LOCALS_BYTES: u64 = 8 << 16;
/// All of the stub through which native code calls Java lies this close to its return address.
const CALL_STUB_BYTES: u64 = 200;

pub enum Frame<'a, H> {
    Interpreted {
        method: Method<'a, H>,
        bytecode_index: Option<u32>,
    },
    /// The offset is that of the end of the current instruction. It is `None` as the method is entered or left.
    Compiled {
        code: CompiledMethod<'a, H>,
        offset: Option<u32>,
    },
    Stub {
        name: &'a [u8],
    },
}

/// What the frame that is being unwound has called.
#[derive(Clone, Copy)]
enum Callee<'r> {
    /// It was running, with these registers.
    Nothing(&'r Registers),
    Java,
    /// Native code or a stub, which some code calls with extra words on the stack.
    Other,
}

pub struct Walker<'a, H, M> {
    layout: &'a Layout,
    heap: &'a H,
    /// Reads the stack, and any address that may be garbage.
    checked: &'a mut M,
    cache: CodeCache<'a, H>,
    call_stub_return: u64,
}

impl<'a, H: Heap, M: Memory> Walker<'a, H, M> {
    /// Returns `None` until the JVM can run Java code.
    pub fn new(layout: &'a Layout, heap: &'a H, checked: &'a mut M) -> Option<Self> {
        let call_stub_return = heap.pointer(layout.call_stub_return)?;
        Some(Walker { layout, heap, checked, cache: CodeCache::read(layout, heap)?, call_stub_return })
    }

    /// Visits each frame from the one that `registers` describe outwards. Returns the native caller of the last, or
    /// `None` if a caller could not be found.
    pub fn walk(&mut self, registers: &Registers, mut visit: impl FnMut(Frame<'a, H>)) -> Option<Caller> {
        let mut at = Caller {
            return_address: registers.address.resume(),
            stack_pointer: registers.get(arch::RSP, self.checked)?,
            frame_pointer: registers.get(arch::RBP, self.checked).unwrap_or(0),
        };
        let mut callee = match registers.address {
            CodeAddress::InstructionPointer(_) => Callee::Nothing(registers),
            CodeAddress::ReturnAddress(_) => Callee::Other,
        };
        loop {
            if at.return_address == self.call_stub_return {
                return self.frame_record(at.frame_pointer);
            }
            let blob = self.cache.blob_at(at.return_address)?;
            let caller = match (blob.kind, callee) {
                (BlobKind::Method, _) => self.compiled(&blob, at, callee, &mut visit),
                (BlobKind::Interpreter, _) => self.interpreted(&blob, at, callee, &mut visit),
                (BlobKind::Upcall, Callee::Java | Callee::Other) => {
                    return self.frame_record(at.frame_pointer);
                }
                // This is a virtual thread's return barrier, or a deoptimization. The callers are not on the stack.
                (_, Callee::Java) => None,
                _ => {
                    visit(Frame::Stub { name: blob.name });
                    if blob.kind == BlobKind::Helper {
                        return self.returning_from(at.stack_pointer, at.frame_pointer);
                    }
                    if at.return_address.abs_diff(self.call_stub_return) < CALL_STUB_BYTES {
                        return self.frame_record(at.frame_pointer);
                    }
                    self.caller_of_stub(&blob, at, callee)
                }
            }?;
            let may_share = matches!(callee, Callee::Nothing(_));
            if caller.stack_pointer < at.stack_pointer + u64::from(!may_share) {
                return None;
            }
            let is_java = matches!(blob.kind, BlobKind::Method | BlobKind::Interpreter);
            (at, callee) = (caller, if is_java { Callee::Java } else { Callee::Other });
        }
    }

    fn compiled(
        &mut self,
        blob: &Blob,
        at: Caller,
        callee: Callee,
        visit: &mut impl FnMut(Frame<'a, H>),
    ) -> Option<Caller> {
        let (code, mut address) = (CompiledMethod::of(blob, self.layout, self.heap)?, at.return_address);
        let is_running = matches!(callee, Callee::Nothing(_));
        // The code of a native method's wrapper may have no stubs, and then their offset is meaningless.
        let is_in_stubs = code.stubs_start > code.code_start && address >= code.stubs_start;
        let state = match callee {
            Callee::Java => FrameState::Complete,
            // A method handle's intrinsic only jumps.
            _ if blob.frame_bytes < 16 => FrameState::Absent,
            _ => {
                let (before, after) = self.code_around(address, blob)?;
                if is_running && is_in_stubs && arch::is_in_call_stub(before, after) {
                    return self.confirm(at, at.stack_pointer, at.frame_pointer);
                }
                let prologue = code.prologue_before(address).filter(|_| is_running);
                prologue.map_or_else(
                    || arch::state_in_body(before, after),
                    |prologue| arch::state_in_prologue(prologue, blob.frame_bytes),
                )
            }
        };
        if is_in_stubs && !is_running {
            // A frame that waits to be deoptimized returns to a handler among the stubs.
            let original = self.checked.word(at.stack_pointer + code.original_address_slot()?)?;
            address = Some(original)
                .filter(|original| (code.code_start..blob.end).contains(original))
                .unwrap_or(address);
        }
        let offset = address.checked_sub(code.code_start).filter(|_| state == FrameState::Complete);
        visit(Frame::Compiled { code, offset: offset.map(|offset| offset as u32) });

        let pushed =
            if matches!(callee, Callee::Java) { 0 } else { self.pushed_bytes(at.return_address, blob) };
        let end = at.stack_pointer + pushed + blob.frame_bytes;
        let caller = match state {
            FrameState::Absent => self.returning_from(at.stack_pointer, at.frame_pointer),
            FrameState::Record => self.frame_record(at.stack_pointer),
            FrameState::Allocated => self.returning_from(end - 8, at.frame_pointer),
            FrameState::Complete => self.frame_record(end.checked_sub(16)?),
        }?;
        (matches!(callee, Callee::Java) || self.is_plausible(caller)).then_some(caller)
    }

    fn interpreted(
        &mut self,
        blob: &Blob<'a>,
        at: Caller,
        callee: Callee,
        visit: &mut impl FnMut(Frame<'a, H>),
    ) -> Option<Caller> {
        let (frame, mut pointer) = (at.frame_pointer, None);
        match callee {
            Callee::Nothing(registers) if !self.owns_frame(at) => {
                visit(Frame::Stub { name: blob.name });
                return self.caller_in_transit(at, registers);
            }
            Callee::Nothing(registers) => pointer = registers.get(arch::R13, self.checked),
            Callee::Other if !self.is_interpreted_frame(frame, at.stack_pointer) => return None,
            Callee::Other | Callee::Java => {}
        }
        let method = self.slot(frame, slot::METHOD).filter(|_| frame > at.stack_pointer)?;
        let method = Method::at(Some(method).filter(|method| method >> 57 == 0)?, self.layout, self.heap)?;
        // The register is more recent than the slot, except while it has another use.
        let pointers = [pointer, self.slot(frame, slot::BYTECODE_POINTER)];
        let pointer = pointers.into_iter().flatten().find(|pointer| method.bytecode.contains(pointer));
        let bytecode_index = pointer.map(|pointer| (pointer - method.bytecode.start) as u32);
        if bytecode_index.is_none() && !method.is_native() {
            return None;
        }
        visit(Frame::Interpreted { method, bytecode_index });
        Some(Caller {
            stack_pointer: self.slot(frame, slot::CALLERS_STACK_POINTER)?,
            ..self.frame_record(frame)?
        })
    }

    /// Whether the interrupted interpreter is running the frame that the frame pointer points to. As it enters or leaves
    /// a method, that is an outer frame, or one that is not complete, or garbage.
    fn owns_frame(&mut self, at: Caller) -> bool {
        self.is_interpreted_frame(at.frame_pointer, at.stack_pointer)
            && self.slot(at.frame_pointer, slot::STACK_POINTER_AT_CALL).is_some_and(|saved| {
                // From Java 22, the slot has a negative count of words from the frame pointer.
                let is_relative = (saved as i64) < 0;
                let saved_pointer =
                    if is_relative { at.frame_pointer.wrapping_add(saved.wrapping_mul(8)) } else { saved };
                saved == 0 || at.stack_pointer + 8 >= saved_pointer
            })
    }

    /// Whether a complete interpreted frame is at `frame`, which may be garbage.
    fn is_interpreted_frame(&mut self, frame: u64, stack_pointer: u64) -> bool {
        let mut check = || {
            let below = frame.checked_add_signed(slot::LAST)?.checked_sub(stack_pointer)?;
            let above =
                self.slot(frame, slot::CALLERS_STACK_POINTER).filter(|_| below < 2 * MAX_LOCALS_BYTES)?;
            above.checked_sub(frame).filter(|&above| above < MAX_LOCALS_BYTES + 4096)?;
            let return_address = self.slot(frame, slot::RETURN_ADDRESS)?;
            self.cache.blob_at(return_address)?;
            let method = self.slot(frame, slot::METHOD)?;
            let const_method = self.checked.word(method.checked_add(self.layout.method.const_method)?)?;
            self.checked.word(const_method.checked_add(self.layout.method.code_size)?)
        };
        check().is_some()
    }

    /// Finds the caller while the interpreter or an adapter moves arguments, or builds or removes a frame. The return
    /// address is then on top of the stack or in a register, and so is the caller's stack pointer.
    fn caller_in_transit(&mut self, at: Caller, registers: &Registers) -> Option<Caller> {
        let Caller { stack_pointer: top, frame_pointer, .. } = at;
        let [rax, rbx, r13] = [arch::RAX, arch::RBX, arch::R13].map(|name| registers.get(name, self.checked));
        let is_near = |pointer: &u64| pointer.checked_sub(top).is_some_and(|above| above < MAX_LOCALS_BYTES);
        let is_being_built =
            frame_pointer.checked_sub(top).is_some_and(|above| above < slot::LAST.unsigned_abs());
        let has_pushed = self.checked.word(top) == Some(frame_pointer);
        let (record, mut saved) = (if is_being_built { frame_pointer } else { top }, None);
        let candidates = if is_being_built || has_pushed {
            saved = self.slot(record, slot::CALLERS_STACK_POINTER).filter(|_| record > top);
            [self.frame_record(record), None, None]
        } else {
            let in_register = |address: Option<u64>| Some(Caller { return_address: address?, ..at });
            [self.returning_from(top, frame_pointer), in_register(rax), in_register(r13)]
        };
        candidates.into_iter().flatten().find_map(|candidate| {
            let stack_pointers = [saved, r13, rbx, Some(candidate.stack_pointer)];
            let mut callers = stack_pointers
                .into_iter()
                .flatten()
                .filter(is_near)
                .map(|stack_pointer| Caller { stack_pointer, ..candidate });
            callers.find(|&caller| self.is_plausible(caller))
        })
    }

    fn caller_of_stub(&mut self, blob: &Blob, at: Caller, callee: Callee) -> Option<Caller> {
        let Caller { stack_pointer: top, frame_pointer, .. } = at;
        match (blob.kind, callee) {
            (BlobKind::Handles, Callee::Nothing(registers)) => self.caller_in_transit(at, registers),
            (BlobKind::Adapter, Callee::Nothing(registers)) => {
                let start = self.layout.blob.code.in_blob(blob.address, self.heap)?;
                let before = self.heap.bytes(start, at.return_address.checked_sub(start)? as usize)?;
                match arch::adapter_phase(before) {
                    AdapterPhase::Moving => self.caller_in_transit(at, registers),
                    AdapterPhase::Patching => {
                        let slot = registers.get(arch::R13, self.checked)?;
                        self.confirm(at, slot, frame_pointer)
                    }
                    AdapterPhase::Entered => {
                        let popped = Caller { return_address: registers.get(arch::RAX, self.checked)?, ..at };
                        self.confirm(at, top, frame_pointer)
                            .or_else(|| self.is_plausible(popped).then_some(popped))
                    }
                }
            }
            (BlobKind::Dispatch, _) => self.confirm(at, top, frame_pointer),
            (BlobKind::Safepoint, Callee::Other) => {
                self.frame_record((top + blob.frame_bytes).checked_sub(16)?)
            }
            (_, Callee::Other) if blob.frame_bytes >= 16 => {
                let records = [top + blob.frame_bytes - 16, frame_pointer];
                let by_record = records.into_iter().find_map(|record| {
                    let is_near = record.checked_sub(top)? < MAX_STUB_FRAME_BYTES;
                    self.frame_record(record).filter(|&caller| is_near && self.is_plausible(caller))
                });
                by_record.or_else(|| self.caller_that_targets(blob, at))
            }
            _ => self.caller_that_targets(blob, at).or_else(|| {
                let is_frameless = blob.frame_bytes == 0 && matches!(callee, Callee::Nothing(_));
                self.confirm(at, top, frame_pointer).filter(|_| is_frameless)
            }),
        }
    }

    /// Searches the top of the stack for the return address of a call into `blob`.
    fn caller_that_targets(&mut self, blob: &Blob, at: Caller) -> Option<Caller> {
        (at.stack_pointer..at.stack_pointer + MAX_STUB_FRAME_BYTES).step_by(8).find_map(|slot| {
            let address = self.checked.word(slot)?;
            let Call::To(target) = self.call_before(address, &self.cache.blob_at(address)?)? else {
                return None;
            };
            let has_record = at.frame_pointer.wrapping_add(8) == slot;
            let frame_pointer =
                if has_record { self.checked.word(at.frame_pointer)? } else { at.frame_pointer };
            (blob.address..blob.end).contains(&target).then(|| self.confirm(at, slot, frame_pointer))?
        })
    }

    /// Returns the caller whose return address is in `slot`, if it is plausible.
    fn confirm(&mut self, at: Caller, slot: u64, frame_pointer: u64) -> Option<Caller> {
        self.returning_from(slot, frame_pointer)
            .filter(|&caller| slot >= at.stack_pointer && self.is_plausible(caller))
    }

    /// Whether generated code could be waiting for a call to return, with these registers.
    fn is_plausible(&mut self, caller: Caller) -> bool {
        let Caller { return_address: address, stack_pointer, frame_pointer } = caller;
        if address == self.call_stub_return {
            return frame_pointer
                .checked_sub(stack_pointer)
                .is_some_and(|above| above < MAX_STUB_FRAME_BYTES);
        }
        let Some(blob) = self.cache.blob_at(address) else { return false };
        let follows_call = self.call_before(address, &blob).is_some();
        match blob.kind {
            // The interpreter pushes its return addresses, and jumps.
            BlobKind::Interpreter => self.is_interpreted_frame(frame_pointer, stack_pointer),
            BlobKind::Method => {
                let code = CompiledMethod::of(&blob, self.layout, self.heap);
                let is_deoptimized = code.is_some_and(|code| address >= code.stubs_start);
                let end = stack_pointer + self.pushed_bytes(address, &blob) + blob.frame_bytes;
                let next = self.checked.word(end.wrapping_sub(8));
                (follows_call || is_deoptimized)
                    && next.is_some_and(|next| self.cache.blob_at(next).is_some())
            }
            _ => follows_call,
        }
    }

    fn pushed_bytes(&self, address: u64, blob: &Blob) -> u64 {
        self.code_around(address, blob).map_or(0, |(_, after)| arch::popped_bytes(after))
    }

    fn call_before(&self, address: u64, blob: &Blob) -> Option<Call> {
        arch::call_before(self.code_around(address, blob)?.0, address)
    }

    fn code_around(&self, address: u64, blob: &Blob) -> Option<(&'a [u8], &'a [u8])> {
        let start = address.checked_sub(CONTEXT_BYTES as u64).filter(|&start| start >= blob.address)?;
        let after = CONTEXT_BYTES.min(blob.end.checked_sub(address)? as usize);
        self.heap.bytes(start, CONTEXT_BYTES + after)?.split_at_checked(CONTEXT_BYTES)
    }

    /// Reads a saved frame pointer and the return address above it.
    fn frame_record(&mut self, address: u64) -> Option<Caller> {
        let frame_pointer = self.checked.word(address)?;
        self.returning_from(address + 8, frame_pointer)
    }

    fn returning_from(&mut self, slot: u64, frame_pointer: u64) -> Option<Caller> {
        Some(Caller { return_address: self.checked.word(slot)?, stack_pointer: slot + 8, frame_pointer })
    }

    fn slot(&mut self, frame: u64, slot: i64) -> Option<u64> {
        self.checked.word(frame.checked_add_signed(slot)?)
    }
}
