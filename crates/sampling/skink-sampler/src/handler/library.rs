//! Asks Skink's library, if the program links it, about the program's generated code and the frames that it has pushed.

use core::cell::Cell;
use std::sync::OnceLock;

use skink_abi::{FoundCode, Library, PushedFrame, UnwindMethod};
use skink_unwind::arch::Arch;
use skink_unwind::{CodeAddress, JitRule, JitUnwind};
use skink_wire::{CodeId, CodeOffset, Frame, NamedFrame};

use super::adapter::{Adapter, FrameView};
use super::frames::FrameBuffer;
use crate::arch::Host;

pub static LIBRARY: OnceLock<&'static Library> = OnceLock::new();

/// Looks up registered code during one walk.
pub struct RegisteredCode {
    library: Option<&'static Library>,
    /// The last answer. Each frame is looked up twice: for its unwind rule, and for its id.
    last: Cell<Option<(CodeAddress, Option<FoundCode>)>>,
}

impl RegisteredCode {
    pub fn new() -> Self {
        RegisteredCode { library: LIBRARY.get().copied(), last: Cell::new(None) }
    }

    #[inline]
    pub fn find(&self, address: CodeAddress) -> Option<FoundCode> {
        let library = self.library?;
        if let Some((_, found)) = self.last.get().filter(|&(last, _)| last == address) {
            return found;
        }
        let (mut code, is_caller) = (FoundCode::default(), matches!(address, CodeAddress::ReturnAddress(_)));
        let found = (library.find_code)(address.lookup(), is_caller, &mut code).then_some(code);
        self.last.set(Some((address, found)));
        found
    }
}

impl Adapter for RegisteredCode {
    #[inline]
    fn identify(&self, frame: &mut FrameView) -> Option<CodeOffset> {
        self.find(frame.address).map(|FoundCode { id, offset, .. }| CodeOffset { id: CodeId(id), offset })
    }
}

pub fn jit_unwind(FoundCode { method, rule, .. }: FoundCode) -> Option<JitUnwind> {
    let register = if rule.is_from_frame_pointer { Host::FRAME_POINTER } else { Host::STACK_POINTER };
    match method {
        UnwindMethod::FramePointer => None,
        UnwindMethod::OnlyAtCalls => Some(JitUnwind::OnlyAtCalls),
        UnwindMethod::Rule => Some(JitUnwind::Rule(JitRule {
            cfa_offset: rule.frame_bytes,
            cfa_register: register.0,
            return_address_slot: rule.return_address_slot,
            frame_pointer_slot: rule.frame_pointer_slot,
        })),
    }
}

/// The thread's labels and interpreter frames, from the innermost outwards.
pub struct PushedFrames {
    stack_pointer: u64,
    index: u64,
    next: Option<PushedFrame>,
}

impl PushedFrames {
    /// Skips the frames below `stack_pointer`. Those belong to another stack, or to calls that are gone, as after
    /// `longjmp`.
    pub fn above(stack_pointer: u64) -> Self {
        let mut frames = PushedFrames { stack_pointer, index: 0, next: None };
        frames.advance();
        frames
    }

    #[inline]
    pub fn take_below(&mut self, limit: u64, frames: &mut FrameBuffer) {
        while let Some(PushedFrame { id, line, .. }) = self.next.filter(|next| next.stack_address < limit) {
            frames.push(&match id {
                0 => Frame::Cut,
                _ => Frame::Named(NamedFrame { id: CodeId(id), line, is_inlined: false }),
            });
            self.advance();
        }
    }

    fn advance(&mut self) {
        let mut all = core::iter::from_fn(|| {
            let (mut frame, index) = (PushedFrame::default(), self.index);
            self.index += 1;
            (LIBRARY.get()?.pushed_frame)(index, &mut frame).then_some(frame)
        });
        self.next = all.find(|frame| frame.id == 0 || frame.stack_address >= self.stack_pointer);
    }
}
