//! Finds the caller of a function without CFI, by running it ahead on a [`Machine`].
//!
//! | The path first comes to                            | The frame is                                          |
//! |----------------------------------------------------|-------------------------------------------------------|
//! | a return, or a jump once the record is loaded      | whatever it is: the registers then are the caller's   |
//! | a call, once the frame pointer has been set        | being built, and its record is read as it will be     |
//! | a call, with no such change                        | built                                                 |
//! | an indirect jump, with no such change              | either, unless it is a `switch`                       |

use super::machine::{Change, Machine};
use super::{InstructionSet, Op, ZERO, fetch, follows_call, record};
use crate::arch::path::Path;
use crate::arch::{Ahead, Caller, FrameState, Reading, Source};
use crate::{Memory, Registers};

enum Stop {
    Call,
    /// A return or a tail call.
    Return,
    IndirectJump,
}

struct Run<I> {
    machine: Machine<I>,
    path: Path,
    instructions_left: u32,
}

impl<I: InstructionSet> Run<I> {
    fn new(registers: &Registers, instructions_left: u32, memory: &mut impl Memory) -> Option<Self> {
        let machine = Machine::new(registers, memory)?;
        Some(Run { path: Path::from(registers.address.resume()), machine, instructions_left })
    }

    fn advance(&mut self, memory: &mut impl Memory) -> Option<Stop> {
        let Run { machine, path, instructions_left } = self;
        loop {
            *instructions_left = instructions_left.checked_sub(1)?;
            let (op, length) = fetch::<I>(path.next, memory)?;
            path.next = path.next.wrapping_add(length);
            match op {
                Op::Trap => return None,
                Op::Branch { target } => path.branch(target),
                Op::Jump { link, .. } if link == I::LINK => return Some(Stop::Call),
                Op::Jump { base, link: ZERO, .. } if base == I::LINK => return Some(Stop::Return),
                Op::Jump { base, offset, link } => {
                    let target = machine.get(base, memory).map(|base| base.wrapping_add_signed(offset));
                    let is_torn_down = machine.changes.link == Some(Change::Loaded);
                    machine.set(link, Some(path.next), Change::Other);
                    match target {
                        Some(target) if base == ZERO || !is_torn_down => path.jump(target)?,
                        _ if is_torn_down => return Some(Stop::Return),
                        _ if path.take_switch_default() => {}
                        _ => return Some(Stop::IndirectJump),
                    }
                }
                Op::Address { .. } => {
                    path.expect_switch();
                    machine.execute(op, memory);
                }
                _ => machine.execute(op, memory),
            }
        }
    }

    /// Runs through calls, up to the function's return.
    fn finish(&mut self, memory: &mut impl Memory) -> Option<()> {
        loop {
            match self.advance(memory)? {
                Stop::Call => self.machine.pass_call(),
                Stop::Return => return Some(()),
                Stop::IndirectJump => return None,
            }
        }
    }

    fn left(&self, memory: &mut impl Memory) -> Option<Left> {
        let has_frame = self.machine.changes.frame_pointer == Some(Change::Loaded);
        Some(Left { caller: self.machine.caller(memory)?, has_frame })
    }
}

/// The state in which a function is going to return.
pub struct Left {
    pub caller: Caller,
    has_frame: bool,
}

impl Left {
    fn state(self) -> FrameState {
        if self.has_frame { FrameState::Leaving(self.caller) } else { FrameState::Absent(self.caller) }
    }
}

/// Returns `None` if the instructions do not show the frame's state.
pub fn inspect<I: InstructionSet>(
    registers: &Registers,
    source: Source,
    memory: &mut impl Memory,
) -> Option<FrameState> {
    const MAX_INSTRUCTIONS: u32 = 128;
    if !registers.stack_pointer_is_exact {
        return None;
    }
    let mut run = Run::<I>::new(registers, MAX_INSTRUCTIONS, memory)?;
    let stop = run.advance(memory);
    let (machine, link) = (&run.machine, registers.get(I::LINK, memory).map(|signed| memory.strip(signed)));
    let unsure = link.map(|return_address| FrameState::Unsure { return_address });
    match (stop, machine.changes.frame_pointer) {
        (Some(Stop::Return), _) => run.left(memory).map(Left::state),
        (_, Some(Change::FromStackPointer)) => {
            let frame_pointer = machine.get(I::FRAME_POINTER, memory)?;
            let least = registers.get(I::STACK_POINTER, memory)?;
            let future = &mut machine.future(memory);
            let mut reading = (link.and_then(|link| record::being_built::<I>(frame_pointer, link, future)))
                .unwrap_or_else(|| record::read::<I>([0, frame_pointer], link, source, future));
            if let Reading::Low(caller) = &mut reading {
                caller.stack_pointer = caller.stack_pointer.max(least);
            }
            Some(FrameState::Entering(reading))
        }
        (Some(Stop::IndirectJump), None) => unsure,
        // An engine's stubs save the link register around a call, and build no frame.
        (Some(Stop::Call), None) if source == Source::File || machine.changes.link_is_stored => {
            let otherwise = unsure.filter(|_| machine.changes.link_is_stored);
            read_to_return::<I>(registers, memory).map(Left::state).or(otherwise)
        }
        _ => None,
    }
}

/// Runs the function to its return. A call that never returns leads into other code, so the result must follow a call
/// instruction.
pub fn read_to_return<I: InstructionSet>(registers: &Registers, memory: &mut impl Memory) -> Option<Left> {
    const MAX_INSTRUCTIONS: u32 = 256;
    let mut run = Run::<I>::new(registers, MAX_INSTRUCTIONS, memory)?;
    run.finish(memory)?;
    if !registers.stack_pointer_is_exact
        && let Some(slot) = run.machine.frame_pointers_slot
    {
        // The function loads its record from where the frame pointer points, which gives the true stack pointer.
        let shortfall = registers.get(I::FRAME_POINTER, memory)?.checked_sub(slot)?;
        let mut fixed = *registers;
        fixed.set(I::STACK_POINTER, registers.get(I::STACK_POINTER, memory)?.checked_add(shortfall)?);
        run = Run::new(&fixed, MAX_INSTRUCTIONS, memory)?;
        run.finish(memory)?;
    }
    run.left(memory).filter(|left| follows_call::<I>(left.caller.return_address, memory))
}

pub fn trampolines_caller<I: InstructionSet>(
    registers: &Registers,
    memory: &mut impl Memory,
) -> Option<Caller> {
    const MAX_INSTRUCTIONS: u32 = 4;
    let mut run = Run::<I>::new(registers, MAX_INSTRUCTIONS, memory)?;
    let Stop::Return = run.advance(memory)? else { return None };
    run.left(memory).filter(|left| !left.has_frame).map(|left| left.caller)
}

/// Returns `None` if the path meets neither a call nor a return, or moves the stack pointer by an unknown amount.
pub fn look_for_call<I: InstructionSet>(registers: &Registers, memory: &mut impl Memory) -> Option<Ahead> {
    const MAX_INSTRUCTIONS: u32 = 1024;
    let mut run = Run::<I>::new(registers, MAX_INSTRUCTIONS, memory)?;
    let stop = run.advance(memory)?;
    let [before, after] =
        [registers.get(I::STACK_POINTER, memory)?, run.machine.get(I::STACK_POINTER, memory)?];
    match stop {
        Stop::Call => Some(Ahead::Call {
            return_address: run.path.next,
            stack_change: after.wrapping_sub(before).cast_signed().try_into().ok()?,
            is_unsaved: run.machine.changes.link_is_stored,
        }),
        Stop::Return => run.machine.caller(memory).map(Ahead::Return),
        Stop::IndirectJump => None,
    }
}
