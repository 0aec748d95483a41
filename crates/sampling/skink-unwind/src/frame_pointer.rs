//! The frame-pointer walk, for a frame that has neither CFI nor a JIT's unwind rule.

use core::ops::ControlFlow;

use crate::arch::{Arch, Caller, FrameState, Reading, Source};
use crate::{CodeAddress, Frame, Memory, Method, Registers};

/// Visits the frame, and any that may lie between it and its caller.
#[inline]
pub fn visit_frames<A: Arch, M: Memory>(
    (state, source): (FrameState, Source),
    registers: &Registers,
    memory: &mut M,
    frame: impl Fn(Method) -> Frame,
    visit: &mut impl FnMut(Frame, &mut M) -> ControlFlow<()>,
) -> ControlFlow<(), Reading> {
    let frame_pointer = match state {
        FrameState::Absent(_) | FrameState::Entering(_) => None,
        _ => registers.get(A::FRAME_POINTER, memory),
    };
    visit(frame(frame_pointer.map_or(Method::Frameless, Method::FramePointer)), memory)?;
    if let (FrameState::Unsure { return_address }, Some(frame_pointer)) = (state, frame_pointer) {
        let address = CodeAddress::ReturnAddress(return_address);
        visit(Frame { address, ..frame(Method::Guess(frame_pointer)) }, memory)?;
    }
    ControlFlow::Continue(match state {
        FrameState::Absent(caller) | FrameState::Leaving(caller) => Reading::Exact(caller),
        FrameState::Entering(reading) => reading,
        FrameState::Built | FrameState::Unsure { .. } => A::read_frame_record(registers, source, memory),
    })
}

/// Replaces the registers with the caller's. A chain of frame records needs no stack pointer, but CFI does. So if the
/// caller `has_cfi`, or the record is doubtful, the function's instructions are read up to its return.
#[inline]
pub fn unwind<A: Arch, M: Memory>(
    reading: Reading,
    registers: &mut Registers,
    memory: &mut M,
    has_cfi: impl FnOnce(Caller, &mut M) -> bool,
) -> Option<()> {
    let (exact, otherwise) = match reading {
        Reading::Exact(caller) => (Some(caller), None),
        Reading::Low(caller) if !has_cfi(caller, memory) => (None, Some(caller)),
        Reading::Low(caller) => (A::read_to_return(registers, memory), Some(caller)),
        Reading::Doubtful(caller) => (A::read_to_return(registers, memory), caller),
    };
    registers.return_to::<A>(exact.or(otherwise)?);
    registers.stack_pointer_is_exact = exact.is_some() || !A::RECORDS_FLOAT;
    Some(())
}
