use crate::arch::{Arch, Caller, FrameState};
use crate::cfi::{self, CachedRule, Step};
use crate::{CodeAddress, Memory, Modules, Registers};

/// Signal frames may move to a lower stack, so only a count stops a cycle of them.
const MAX_SIGNAL_FRAMES: u32 = 64;

/// An interrupted function may lack a frame, and so may the stub that called it. Further up, all have one.
const INSPECTED_FRAMES: u32 = 2;

/// How a frame's code was understood.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Cfi,
    /// No CFI, and the frame pointer, given here, is this frame's.
    FramePointer(u64),
    /// No CFI, and no frame of its own.
    Frameless,
    /// This frame exists only if the one before had no frame of its own, in which case the frame
    /// pointer, given again here, is this one's. Knowing what the two addresses are can settle it.
    Guess(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame {
    pub address: CodeAddress,
    pub stack_pointer: u64,
    pub method: Method,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// The last frame is the thread's first: its CFI says that nothing called it.
    Root,
    /// The last frame's caller could not be found.
    Lost,
}

/// Visits each frame, from the one that `registers` describe to the root.
///
/// It always ends: every step but a bounded few moves up the stack, and reads from it.
pub fn walk<A: Arch, M: Memory>(
    mut registers: Registers,
    cache: &mut [CachedRule],
    modules: &mut impl Modules,
    memory: &mut M,
    mut visit: impl FnMut(Frame, &mut M),
) -> End {
    let mut signal_frames = 0;
    let mut to_inspect = INSPECTED_FRAMES;
    let Some(mut stack_pointer) = registers.get(A::STACK_POINTER, memory) else { return End::Lost };
    loop {
        let address = registers.address;
        let frame = |method| Frame { address, stack_pointer, method };
        let described = modules
            .find(address.lookup())
            .and_then(|module| Some((cfi::rule_for::<A>(cache, module, address.lookup())?, module)));
        let step = if let Some((rule, module)) = described {
            visit(frame(Method::Cfi), memory);
            cfi::step::<A>(&rule, module, &mut registers, memory)
        } else {
            let state = if to_inspect > 0 { A::inspect(&registers, memory) } else { FrameState::Built };
            chase::<A, M>(state, &mut registers, memory, frame, &mut visit).unwrap_or(Step::Failed)
        };
        to_inspect = to_inspect.saturating_sub(1);

        let Some(callers) = registers.get(A::STACK_POINTER, memory) else { return End::Lost };
        // With a link register, an interrupted leaf shares its caller's stack pointer.
        let may_share = matches!(address, CodeAddress::InstructionPointer(_));
        match step {
            Step::Root => return End::Root,
            Step::Caller if callers > stack_pointer || (may_share && callers == stack_pointer) => {}
            Step::Interrupted if signal_frames < MAX_SIGNAL_FRAMES => {
                signal_frames += 1;
                to_inspect = INSPECTED_FRAMES;
            }
            _ => return End::Lost,
        }
        if registers.address.resume() == 0 || memory.word(callers).is_none() {
            return End::Lost;
        }
        stack_pointer = callers;
    }
}

/// Visits a frame that has no CFI, and steps to its caller.
#[inline]
fn chase<A: Arch, M: Memory>(
    state: FrameState,
    registers: &mut Registers,
    memory: &mut M,
    frame: impl Fn(Method) -> Frame,
    visit: &mut impl FnMut(Frame, &mut M),
) -> Option<Step> {
    let caller = match (state, registers.get(A::FRAME_POINTER, memory)) {
        (FrameState::Absent(caller), _) => {
            visit(frame(Method::Frameless), memory);
            caller
        }
        (_, None) => {
            visit(frame(Method::Frameless), memory);
            return None;
        }
        (_, Some(frame_pointer)) => {
            visit(frame(Method::FramePointer(frame_pointer)), memory);
            if let FrameState::Unsure { return_address } = state {
                let address = CodeAddress::ReturnAddress(return_address);
                visit(Frame { address, ..frame(Method::Guess(frame_pointer)) }, memory);
            }
            read_frame_record::<A>(frame_pointer, memory)?
        }
    };
    // Nothing says where such code saves the other registers.
    registers.keep_only(0);
    registers.set(A::STACK_POINTER, caller.stack_pointer);
    registers.set(A::FRAME_POINTER, caller.frame_pointer);
    registers.address = CodeAddress::ReturnAddress(A::strip(caller.return_address));
    Some(Step::Caller)
}

#[inline]
fn read_frame_record<A: Arch>(frame_pointer: u64, memory: &mut impl Memory) -> Option<Caller> {
    let at = |offset| frame_pointer.checked_add_signed(offset);
    Some(Caller {
        return_address: memory.word(at(A::FRAME_RECORD.return_address)?)?,
        frame_pointer: memory.word(at(A::FRAME_RECORD.frame_pointer)?)?,
        stack_pointer: at(A::FRAME_RECORD.stack_pointer)?,
    })
}
