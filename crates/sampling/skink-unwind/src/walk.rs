//! The loop that unwinds one frame after another, and chooses the method for each.

use core::ops::ControlFlow;

use crate::arch::{Ahead, Arch, Caller, FrameState, Source};
use crate::cfi::{self, CachedRule, Outcome};
use crate::{CodeAddress, JitRule, JitUnwind, Memory, Modules, Registers, frame_pointer};

/// A signal frame may lead to a lower stack address, so only a count can stop a cycle of them.
const MAX_SIGNAL_FRAMES: u32 = 64;

/// How many of the innermost frames have their instructions inspected. An interrupted function may lack a frame, and so
/// may the stub that called it. Further up, only a trampoline does.
const INSPECTED_FRAMES: u32 = 2;

/// How a frame was unwound.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Cfi,
    /// A rule that the code's JIT gave.
    JitRule,
    /// The code has no CFI, and the frame pointer, given here, is this frame's.
    FramePointer(u64),
    /// The code has no CFI, and no frame of its own.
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
    /// The last frame is the thread's first.
    Root,
    /// The last frame's caller could not be found.
    Lost,
    /// The visitor ended the walk.
    Stopped,
}

/// Visits each frame, from the one that `registers` describe to the root. The registers are left as the last frame's.
///
/// The walk always ends: all but a bounded number of frames must lie higher on a readable stack than their callee.
pub fn walk<A: Arch, M: Memory>(
    registers: &mut Registers,
    cache: &mut [CachedRule],
    modules: &mut impl Modules,
    memory: &mut M,
    mut visit: impl FnMut(Frame, &mut M) -> ControlFlow<()>,
) -> End {
    let mut signal_frames = 0;
    let (mut to_inspect, mut callee_has_cfi) = (INSPECTED_FRAMES, false);
    let Some(mut stack_pointer) = registers.get(A::STACK_POINTER, memory) else { return End::Lost };
    loop {
        let address = registers.address;
        let frame = |method| Frame { address, stack_pointer, method };
        // A trampoline is returned to at its first instruction, and the byte before that belongs to another function.
        let trampoline =
            |method| Frame { address: CodeAddress::InstructionPointer(address.resume()), ..frame(method) };
        let module = modules.find(address.lookup());
        let source = if module.is_some() { Source::File } else { Source::Generated };
        let cfi_rule =
            module.and_then(|module| Some((cfi::rule_for::<A>(cache, module, address, memory)?, module)));
        let has_cfi = cfi_rule.is_some();
        let outcome = if let Some((rule, module)) = cfi_rule {
            visit(if rule.is_trampoline() { trampoline(Method::Cfi) } else { frame(Method::Cfi) }, memory)
                .map_continue(|()| cfi::unwind::<A>(&rule, module, registers, memory))
        } else if let Some(jit_unwind) = modules.jit_unwind(address) {
            visit(frame(Method::JitRule), memory).map_continue(|()| {
                let caller = match jit_unwind {
                    JitUnwind::Rule(rule) => rule.caller::<A>(registers, memory),
                    JitUnwind::OnlyAtCalls => caller_by_next_call::<A>(registers, modules, memory),
                };
                caller.map_or(Outcome::Failed, |caller| go_to::<A>(caller, registers))
            })
        } else if (callee_has_cfi || to_inspect > 0) && A::is_signal_return(address, memory) {
            visit(trampoline(Method::Frameless), memory)
                .map_continue(|()| cfi::return_from_signal::<A>(registers, memory).unwrap_or(Outcome::Failed))
        } else if source == Source::File && is_entry_point(stack_pointer, modules) {
            visit(frame(Method::Frameless), memory).map_continue(|()| Outcome::Root)
        } else {
            let state = match (to_inspect, source) {
                (0, Source::Generated) if callee_has_cfi => A::inspect_trampoline(registers, memory),
                (0, _) => FrameState::Built,
                _ => A::inspect(registers, source, memory),
            };
            let caller_has_cfi = |caller: Caller, memory: &mut M| {
                let address = CodeAddress::ReturnAddress(caller.return_address);
                modules
                    .find(address.lookup())
                    .and_then(|file| cfi::rule_for::<A>(cache, file, address, memory))
                    .is_some()
            };
            frame_pointer::visit_frames::<A, M>((state, source), registers, memory, frame, &mut visit)
                .map_continue(|reading| {
                    frame_pointer::unwind::<A, M>(reading, registers, memory, caller_has_cfi)
                        .map_or(Outcome::Failed, |()| Outcome::Caller)
                })
        };
        let ControlFlow::Continue(outcome) = outcome else { return End::Stopped };
        (to_inspect, callee_has_cfi) = (to_inspect.saturating_sub(1), has_cfi);

        let Some(callers) = registers.get(A::STACK_POINTER, memory) else { return End::Lost };
        // With a link register, an interrupted leaf shares its caller's stack pointer.
        let may_share = matches!(address, CodeAddress::InstructionPointer(_));
        match outcome {
            Outcome::Root => return End::Root,
            Outcome::Caller if callers > stack_pointer || (may_share && callers == stack_pointer) => {}
            Outcome::Interrupted if signal_frames < MAX_SIGNAL_FRAMES => {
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

/// On x86_64, a program's entry point pushes two words before it calls.
fn is_entry_point(stack_pointer: u64, modules: &impl Modules) -> bool {
    const MOST_PUSHED: u64 = 16;
    modules.first_stack_pointer().is_some_and(|first| first.wrapping_sub(stack_pointer) <= MOST_PUSHED)
}

fn caller_by_next_call<A: Arch>(
    registers: &Registers,
    modules: &mut impl Modules,
    memory: &mut impl Memory,
) -> Option<Caller> {
    let (return_address, stack_change, is_unsaved) = match A::look_for_call(registers, memory)? {
        Ahead::Return(caller) => return Some(caller),
        Ahead::Call { return_address, stack_change, is_unsaved } => {
            (return_address, stack_change, is_unsaved)
        }
    };
    let JitUnwind::Rule(rule) = modules.jit_unwind(CodeAddress::ReturnAddress(return_address))? else {
        return None;
    };
    let return_address_slot = if is_unsaved { 0 } else { rule.return_address_slot };
    JitRule { cfa_offset: rule.cfa_offset.checked_add(stack_change)?, return_address_slot, ..rule }
        .caller::<A>(registers, memory)
}

/// Only the stack and frame pointers survive, since nothing says where code without CFI saves the other registers.
#[inline]
fn go_to<A: Arch>(caller: Caller, registers: &mut Registers) -> Outcome {
    registers.return_to::<A>(caller);
    Outcome::Caller
}
