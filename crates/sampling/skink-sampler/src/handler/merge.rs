//! Merges the native walk and an engine's lists of frames into one stack, by stack address.
//!
//! The engine knows its generated frames better than a frame-pointer walk does. So the native walk stops where it meets
//! them, and resumes at the native frame that called them.

use core::ops::{ControlFlow, Range};

use skink_unwind::Method;
use skink_unwind::arch::{Caller, FrameRecord};
use skink_wire::{Frame, FrameKind, MachineFrame};

use super::engine::{CalledBy, EngineStack, Generated, Pushed};
use super::frames::FrameBuffer;
use super::library::PushedFrames;
use super::names::Names;

/// At most a few stubs lie between native code and the engine's first frame.
const MAX_PENDING: usize = 6;

pub struct Merge<'a, 'n> {
    engine: &'a mut dyn EngineStack,
    labels: PushedFrames,
    names: &'a mut Names<'n>,
    frames: &'a mut FrameBuffer,
    thread_stack: Range<u64>,
    pushed: Option<Pushed>,
    generated: Option<Generated>,
    /// The last native frame. It is emitted after the frames that were pushed inside it, and only its caller shows
    /// where it ends.
    native: Option<MachineFrame>,
    /// Frames without CFI that are not emitted yet, since they may turn out to be the engine's.
    pending: [Frame; MAX_PENDING],
    pending_count: usize,
}

impl<'a, 'n> Merge<'a, 'n> {
    pub fn new(
        engine: &'a mut dyn EngineStack,
        labels: PushedFrames,
        names: &'a mut Names<'n>,
        frames: &'a mut FrameBuffer,
        thread_stack: Range<u64>,
    ) -> Self {
        let (pushed, generated) = (engine.next_pushed(names), engine.next_generated(names));
        let pending = [Frame::UNKNOWN; MAX_PENDING];
        Merge {
            engine,
            labels,
            names,
            frames,
            thread_stack,
            pushed,
            generated,
            native: None,
            pending,
            pending_count: 0,
        }
    }

    /// Takes the next frame of the native walk. Breaks at a frame that the engine is going to list.
    pub fn visit(&mut self, frame: skink_unwind::Frame) -> ControlFlow<()> {
        let machine = |kind| MachineFrame { kind, address: frame.address.lookup(), code: None };
        self.reach(frame.stack_pointer);
        let frame_end = match frame.method {
            Method::Cfi => {
                self.flush_pending(Some(frame.address.lookup()));
                self.native = Some(machine(FrameKind::HasCfi));
                return ControlFlow::Continue(());
            }
            Method::Guess(_) => return ControlFlow::Continue(()),
            Method::JitRule | Method::Frameless => Some(frame.stack_pointer),
            Method::FramePointer(pointer) => pointer
                .checked_add_signed(FrameRecord::AT_FRAME_POINTER.stack_pointer)
                .filter(|&end| end > frame.stack_pointer),
        };
        if self.generated.is_some_and(|next| frame_end.is_none_or(|end| end > next.stack_address)) {
            return ControlFlow::Break(());
        }
        if self.pending_count == MAX_PENDING {
            self.flush_pending(None);
        }
        if let Some(slot) = self.pending.get_mut(self.pending_count) {
            *slot = Frame::Machine(machine(FrameKind::NoCfi));
            self.pending_count += 1;
        }
        ControlFlow::Continue(())
    }

    /// Emits the engine's frames after the native walk has stopped short of the root. Returns the next native frame
    /// whose registers the engine knows.
    pub fn cross_generated_code(&mut self) -> Option<Caller> {
        self.generated?;
        self.pending_count = 0;
        if let Some(native) = self.native.take() {
            self.frames.push(&Frame::Machine(native));
            self.frames.push(&Frame::UNKNOWN);
        }
        while let Some(generated) = self.generated {
            self.take_pushed_below(generated.stack_address);
            self.take(generated);
            match generated.called_by {
                CalledBy::Native(Some(caller)) if caller.stack_pointer > generated.stack_address => {
                    return Some(caller);
                }
                CalledBy::Native(_) if self.generated.is_some() => self.frames.push(&Frame::UNKNOWN),
                _ => {}
            }
        }
        None
    }

    pub fn finish(mut self) {
        self.flush_pending(None);
        if let Some(native) = self.native.take() {
            self.frames.push(&Frame::Machine(native));
        }
        self.take_all_below(u64::MAX);
    }

    /// Emits the last native frame, which ends at `stack_pointer`.
    fn reach(&mut self, stack_pointer: u64) {
        // A signal handler's stack may lie anywhere, and holds none of the engine's frames.
        let is_elsewhere = !self.thread_stack.contains(&stack_pointer)
            && self.pushed.is_some_and(|next| self.thread_stack.contains(&next.stack_address));
        if let Some(native) = self.native.take() {
            self.take_all_below(if is_elsewhere { 0 } else { stack_pointer });
            self.frames.push(&Frame::Machine(native));
        }
    }

    fn take_all_below(&mut self, limit: u64) {
        while let Some(generated) = self.generated.filter(|next| next.stack_address < limit) {
            self.take_pushed_below(generated.stack_address);
            self.take(generated);
        }
        self.take_pushed_below(limit);
    }

    fn take_pushed_below(&mut self, limit: u64) {
        while let Some(pushed) = self.pushed.filter(|next| next.stack_address < limit) {
            self.labels.take_below(pushed.stack_address, self.frames);
            self.frames.push(&Frame::Named(pushed.frame));
            self.pushed = self.engine.next_pushed(self.names);
        }
        self.labels.take_below(limit, self.frames);
    }

    fn take(&mut self, generated: Generated) {
        self.frames.push(&generated.frame.map_or(Frame::UNKNOWN, Frame::Named));
        self.generated = self.engine.next_generated(self.names);
    }

    fn flush_pending(&mut self, caller: Option<u64>) {
        let pending = self.pending.get(..core::mem::take(&mut self.pending_count)).unwrap_or_default();
        let caller = caller.filter(|_| !pending.is_empty());
        match caller.and_then(|caller| self.engine.stub_called_by(caller, self.names)) {
            Some(stub) => self.frames.push(&Frame::Named(stub)),
            None => pending.iter().for_each(|frame| self.frames.push(frame)),
        }
    }
}
