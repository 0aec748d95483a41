//! The frames of generated code, from `JS::ProfilingFrameIterator`. This runs guarded, and in the signal
//! handler.

#![warn(clippy::indexing_slicing, clippy::unwrap_used, clippy::expect_used, clippy::panic)]

use core::ops::Range;
use core::{mem, ptr};

use skink_runtime::engine::{CalledBy, Caller, Interrupted};

use super::context::Context;
use super::layout::{FrameIterator, FrameKind, JitFrame, RegisterState};

/// The engine's own limit.
const MAX_INLINED: usize = 64;

/// For pc's companions in a `RegisterState`: sp, fp, and where a WebAssembly tail call keeps its return
/// address and frame pointer. By DWARF number.
const REGISTERS: [u16; 4] = cfg_select! { target_arch = "x86_64" => { [7, 6, 10, 12] } };
/// Where the stub that enters WebAssembly saves the frame pointer, below its return address.
const WASM_ENTRY_FRAME_POINTER: u64 = cfg_select! { target_arch = "x86_64" => { 40 } };
/// What the stub that enters JavaScript saves below its return address, the frame pointer first.
const ENTRY_SAVED_BYTES: u64 = cfg_select! { target_arch = "x86_64" => { 56 } };

/// Between a JavaScript frame and its caller or callee.
const MAX_STUBS: usize = 4;

#[derive(Clone, Copy)]
pub struct Entry {
    pub frame: JitFrame,
    /// Nothing, if the engine has no record of the code.
    pub kind: Option<FrameKind>,
    pub is_inlined: bool,
    pub called_by: CalledBy,
}

pub struct JitFrames<'a> {
    context: &'a Context,
    iterator: FrameIterator,
    /// What the iterator's last machine frame holds, innermost first, and how far that has been given out.
    frames: [JitFrame; MAX_INLINED],
    next: usize,
    count: usize,
    called_by: CalledBy,
    /// A function that is running, though the engine has not yet counted its frame or no longer does.
    uncounted: Option<JitFrame>,
}

impl<'a> JitFrames<'a> {
    pub fn new(context: &'a Context) -> Self {
        // SAFETY: zeros are a frame without a label, and an iterator that is done.
        let (iterator, frames) = unsafe { mem::zeroed() };
        JitFrames {
            context,
            iterator,
            frames,
            next: 0,
            count: 0,
            called_by: CalledBy::Generated,
            uncounted: None,
        }
    }

    /// Without registers, it starts at the last call from generated code.
    ///
    /// # Safety
    /// Profiling must be on in the context, this must be its thread, and the thread must stand still while
    /// the frames are read.
    pub unsafe fn start(&mut self, interrupted: Option<Interrupted>) {
        let mut state = RegisterState::default();
        if let Some(interrupted) = interrupted {
            let values = REGISTERS.map(|number| interrupted.register(number));
            let values = [interrupted.instruction_pointer()].into_iter().chain(values);
            state.iter_mut().zip(values).for_each(|(slot, value)| *slot = value);
        }
        // SAFETY: as the caller promises.
        unsafe { self.start_at(&state) };

        // In a stub or a regular expression the engine goes by the frame's last call that it knows of, which may
        // be from another inlined function.
        let [JitFrame { stack_address, pc: assumed, .. }, ..] = self.frames;
        let [pc, stack_pointer, frame_pointer, ..] = state;
        let can_follow = interrupted.is_some() && self.context.api.version.has_frame_chain;
        if can_follow && self.count > 0 && assumed != pc && !self.was_wasm() {
            // SAFETY: this is the stack between the interrupted code and the frame.
            let found = unsafe { return_address_into(stack_pointer..stack_address, frame_pointer) };
            if let Some(found) = found.filter(|&found| found != assumed) {
                // SAFETY: as above.
                return unsafe { self.start_at(&[found, stack_pointer, stack_address, 0, 0, 0]) };
            }
        }

        // In Baseline code the engine names the function by the instruction, but takes its callers from the
        // last frame that was counted. In a prologue that is the caller's, which would be skipped.
        let (&[leaf, ..], [pc, ..]) = (&self.frames, &mut state);
        if self.count == 1 && self.kind_of(&leaf) == Some(FrameKind::Baseline) && leaf.pc == mem::take(pc) {
            // SAFETY: as above.
            unsafe { self.start_at(&state) };
            let counted = self.count.checked_sub(1).and_then(|last| self.frames.get(last));
            // SAFETY: labels are C strings.
            let is_leaf = |counted: &JitFrame| unsafe { libc::strcmp(counted.label, leaf.label) == 0 };
            match counted.is_some_and(|counted| !counted.label.is_null() && is_leaf(counted)) {
                true => ([self.frames[0]], self.count) = ([leaf], 1),
                false => self.uncounted = Some(leaf),
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    unsafe fn start_at(&mut self, state: &RegisterState) {
        // SAFETY: the iterator has room, and owns nothing that would need its destructor.
        unsafe { (self.context.api.start_iterator)(&mut self.iterator, self.context.cx, state, &[0, 0]) };
        self.refill();
    }

    fn kind_of(&self, frame: &JitFrame) -> Option<FrameKind> {
        self.context
            .api
            .version
            .frame_kinds
            .get(frame.kind as usize)
            .copied()
            .filter(|_| !frame.label.is_null())
    }

    fn refill(&mut self) {
        let (api, iterator, activation) =
            (self.context.api, &raw mut self.iterator, self.iterator.activation);
        let [JitFrame { stack_address: previous, .. }, ..] = self.frames;
        let is_first = mem::take(&mut self.next) == 0;
        self.count = 0;
        if activation.is_null() {
            return;
        }
        // SAFETY: the iterator has been started and is not done, and the buffer has the stated room.
        unsafe {
            let (address, is_wasm) = ((api.stack_address)(iterator), (api.is_wasm)(iterator));
            // Only this keeps a damaged stack from being walked for ever.
            if !is_first && (address < previous || (address == previous && !is_wasm && !self.was_wasm())) {
                return;
            }
            if is_wasm && !is_first {
                // Names are read under a lock that instantiating a module takes too.
                skink_runtime::expect_lock();
            }
            self.count =
                (api.extract_frames)(iterator, self.frames.as_mut_ptr(), 0, MAX_INLINED as u32) as usize;
            if self.count == 0 {
                (self.frames[0], self.count) = (JitFrame { stack_address: address, ..mem::zeroed() }, 1);
            }
            let entry = (api.entry_registers)(iterator).0;
            (api.advance)(iterator);
            if (*iterator).activation == activation {
                self.called_by = CalledBy::Generated;
                return;
            }
            let [return_address, stack_pointer, frame_pointer, ..] = entry;
            self.called_by = CalledBy::Native(match entry.get(api.version.register_words) {
                Some(&flag) if flag as u8 != 0 => {
                    Some(Caller { return_address, stack_pointer, frame_pointer })
                }
                _ if is_wasm => self.caller_of_wasm(address, activation.addr() as u64),
                _ if api.version.has_frame_chain => self.caller_by_frame_pointers(address),
                _ => self.caller_by_frame_sizes(address),
            });
        }
    }

    fn was_wasm(&self) -> bool {
        use FrameKind::{Baseline, BaselineInterpreter, Ion};
        !matches!(self.kind_of(&self.frames[0]), None | Some(BaselineInterpreter | Baseline | Ion))
    }

    /// The entry stub aligns the stack, so its frame has no fixed size and no true frame record. But it saves
    /// the stack pointer as it was, just below what that points to.
    ///
    /// # Safety
    /// The stack must be readable from `frame` to `activation`, which is a local of a caller.
    unsafe fn caller_of_wasm(&self, frame: u64, activation: u64) -> Option<Caller> {
        let api = self.context.api;
        // SAFETY: each address is in that range.
        (frame..activation).step_by(8).find_map(|address| unsafe {
            let saved =
                Some(word(address)).filter(|saved| (8..=32).contains(&saved.wrapping_sub(address)))?;
            let slot = Some(saved + api.version.wasm_entry_bytes).filter(|&slot| slot < activation)?;
            api.code.contains(&word(slot)).then(|| Caller {
                return_address: word(slot),
                stack_pointer: slot + 8,
                frame_pointer: word(slot - WASM_ENTRY_FRAME_POINTER),
            })
        })
    }

    /// The engine gives the caller's registers only if no stub lies between.
    ///
    /// # Safety
    /// `frame` must be a JavaScript frame's address.
    unsafe fn caller_by_frame_pointers(&self, frame: u64) -> Option<Caller> {
        let api = self.context.api;
        // SAFETY: in these versions each frame's address is that of a frame record.
        let read = |record: u64| unsafe {
            Caller {
                frame_pointer: word(record),
                return_address: word(record + 8),
                stack_pointer: record + 16,
            }
        };
        let is_engines = |caller: &Caller| api.code.contains(&caller.return_address);
        core::iter::successors(Some(read(frame)), |last| {
            (!is_engines(last)).then(|| read(last.frame_pointer))
        })
        .take(1 + MAX_STUBS)
        .find(is_engines)
    }

    /// The same without frame pointers, where the stub can only be the one that pads a call's arguments. After a
    /// frame's return address comes a word with the sizes of its header and of its caller's frame.
    ///
    /// # Safety
    /// As above.
    unsafe fn caller_by_frame_sizes(&self, frame: u64) -> Option<Caller> {
        // SAFETY: each frame leads to the next, and the last to the registers that were saved on entry.
        unsafe {
            let next = |frame: u64| frame + (word(frame + 8) >> 8) + 8 * (word(frame + 8) >> 4 & 7);
            let slot = next(next(frame)) + ENTRY_SAVED_BYTES;
            let caller =
                Caller { return_address: word(slot), stack_pointer: slot + 8, frame_pointer: word(slot - 8) };
            self.context.api.code.contains(&caller.return_address).then_some(caller)
        }
    }
}

/// Follows frame records through `stack`, up to the one whose caller's is at its end.
///
/// # Safety
/// All of `stack` must be readable.
unsafe fn return_address_into(stack: Range<u64>, mut record: u64) -> Option<u64> {
    for _ in 0..MAX_STUBS {
        // SAFETY: the record lies in the stack.
        let callers = unsafe { word(Some(record).filter(|record| stack.contains(record))?) };
        if callers == stack.end {
            // SAFETY: as above.
            return Some(unsafe { word(record + 8) });
        }
        record = callers;
    }
    None
}

unsafe fn word(address: u64) -> u64 {
    // SAFETY: the caller vouches for the address.
    unsafe { ptr::with_exposed_provenance::<u64>(address as usize).read_unaligned() }
}

impl Iterator for JitFrames<'_> {
    type Item = Entry;

    fn next(&mut self) -> Option<Entry> {
        if let Some(frame) = self.uncounted.take() {
            return Some(Entry {
                frame,
                kind: self.kind_of(&frame),
                is_inlined: false,
                called_by: CalledBy::Generated,
            });
        }
        if self.next == self.count && self.count > 0 {
            self.refill();
        }
        let frame = *self.frames.get(..self.count)?.get(self.next)?;
        self.next += 1;
        let is_inlined = self.next < self.count;
        let called_by = if is_inlined { CalledBy::Generated } else { self.called_by };
        Some(Entry { frame, kind: self.kind_of(&frame), is_inlined, called_by })
    }
}
