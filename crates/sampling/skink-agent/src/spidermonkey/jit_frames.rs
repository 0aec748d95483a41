//! Lists the frames of generated code with `JS::ProfilingFrameIterator`. This runs guarded, in the signal handler.

#![warn(clippy::indexing_slicing, clippy::unwrap_used, clippy::expect_used, clippy::panic)]

use core::mem;
use core::ops::Range;

use skink_sampler::engine::{CalledBy, Caller, Interrupted};

use super::context::Context;
use super::entry_stub::{self, MAX_STUBS, word};
use super::layout::{FrameIterator, FrameKind, JitFrame, RegisterState};

/// The engine's own limit on inlining depth.
const MAX_INLINED: usize = 64;

/// The DWARF numbers of the registers that follow pc in a `RegisterState`: sp, fp, and the two in which a WebAssembly
/// tail call keeps its return address and frame pointer.
const REGISTERS: [u16; 4] = cfg_select! {
    target_arch = "x86_64" => { [7, 6, 10, 12] }
    target_arch = "aarch64" => { [31, 29, 30, 11] }
    target_arch = "riscv64" => { [2, 8, 1, 28] }
    target_arch = "loongarch64" => { [3, 22, 1, 15] }
};

#[derive(Clone, Copy)]
pub struct Entry {
    pub frame: JitFrame,
    /// `None` if the engine has no record of the code.
    pub kind: Option<FrameKind>,
    pub is_inlined: bool,
    pub called_by: CalledBy,
}

pub struct JitFrames<'a> {
    context: &'a Context,
    iterator: FrameIterator,
    /// The functions in the iterator's last machine frame, innermost first. `next` indexes the first not yet returned.
    frames: [JitFrame; MAX_INLINED],
    next: usize,
    count: usize,
    called_by: CalledBy,
    /// A function that is running, although the engine has not yet counted its frame or no longer does.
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

    /// Starts the iteration. Without registers, it starts at the last call from generated code.
    ///
    /// # Safety
    /// Profiling must be on in the context, this must be its thread, and the thread must stand still while the frames
    /// are read.
    pub unsafe fn start(&mut self, interrupted: Option<Interrupted>) {
        let mut state = RegisterState::default();
        if let Some(interrupted) = interrupted {
            let values = REGISTERS.map(|number| interrupted.register(number));
            let values = [interrupted.instruction_pointer()].into_iter().chain(values);
            state.iter_mut().zip(values).for_each(|(slot, value)| *slot = value);
        }
        // SAFETY: as the caller promises.
        unsafe { self.start_at(&state) };

        // In a stub or a regular expression, the engine assumes the last call that it knows the frame to have made,
        // which may be from another inlined function.
        let [JitFrame { stack_address, pc: assumed, .. }, ..] = self.frames;
        let [pc, stack_pointer, frame_pointer, ..] = state;
        if self.count > 0 && assumed == pc && self.kind_of(&self.frames[0]) == Some(FrameKind::Ion) {
            // The engine reads every address as a return address, and would give the first instruction of an inlined
            // function to the code before it.
            // SAFETY: as above.
            return unsafe { self.start_at(&[pc + 1, stack_pointer, frame_pointer, 0, 0, 0]) };
        }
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
            if counted.is_some_and(|counted| !counted.label.is_null() && is_leaf(counted)) {
                ([self.frames[0]], self.count) = ([leaf], 1);
            } else {
                self.uncounted = Some(leaf);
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
            // This check is all that keeps a damaged stack from being walked for ever.
            if !is_first && (address < previous || (address == previous && !is_wasm && !self.was_wasm())) {
                return;
            }
            if is_wasm && !is_first {
                // Names are read under a lock that instantiating a module takes too.
                skink_sampler::expect_lock();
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
                _ if is_wasm => entry_stub::caller_of_wasm(api, address..activation.addr() as u64),
                _ => entry_stub::caller_of_javascript(api, address),
            });
        }
    }

    fn was_wasm(&self) -> bool {
        use FrameKind::{Baseline, BaselineInterpreter, Ion};
        !matches!(self.kind_of(&self.frames[0]), None | Some(BaselineInterpreter | Baseline | Ion))
    }
}

/// Follows frame records through `stack`, and returns the return address in the one whose caller's record is at the end
/// of `stack`.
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
