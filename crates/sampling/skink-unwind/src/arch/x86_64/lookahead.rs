//! Tells whether a function without CFI has a frame, from what it is about to do.
//!
//! Without a frame, `rbp` is still the caller's, and following it would skip the caller and blame the
//! function above. A JIT's stubs spend most of their time like that. So one path ahead is read, up to
//! the first instruction that settles it:
//!
//! | Instruction            | The frame is                                                       |
//! |------------------------|--------------------------------------------------------------------|
//! | `call`                 | built, unless a trampoline's `add rsp, N; ret` follows             |
//! | `leave`, `mov rsp,rbp` | built, and about to go                                             |
//! | `mov rbp,rsp`          | absent, and the return address is at `[rsp+8]`                     |
//! | `ret`                  | absent, and the return address is at `[rsp]`                       |
//! | an indirect `jmp`      | either, unless it is a `switch`, whose default case is read next   |

use gimli::X86_64 as R;
use yaxpeax_x86::long_mode::{InstDecoder, Instruction, Opcode, Operand, RegSpec, register_class};

use super::machine::{Machine, RBP, RSP, ValueSource};
use crate::arch::path::Path;
use crate::arch::{Ahead, Caller, FrameState};
use crate::{Memory, Registers};

const MAX_INSTRUCTIONS: usize = 96;
const LONGEST_INSTRUCTION: usize = 15;

/// Returns `None` if the instructions do not show the frame's state.
pub fn inspect(registers: &Registers, memory: &mut impl Memory) -> Option<FrameState> {
    let mut machine = Machine::new();
    let mut path = Path::from(registers.address.resume());
    for _ in 0..MAX_INSTRUCTIONS {
        let instruction = fetch(&mut path, memory)?;
        match execute(&instruction, &mut machine)? {
            Flow::Next => {}
            Flow::Branch(distance) => path.branch(path.next.wrapping_add_signed(distance.into())),
            Flow::Jump(distance) => path.jump(path.next.wrapping_add_signed(distance.into()))?,
            Flow::Call if ends_trampoline(path.next, memory) => {}
            Flow::Call | Flow::FrameIsBuilt => return Some(FrameState::Built),
            Flow::TableAddress => path.expect_switch(),
            Flow::ReturnAddressAt { certain: false, .. } if path.take_switch_default() => {}
            Flow::ReturnAddressAt { offset, certain } => {
                // A stub may make room for missing arguments on its way to a tail call. It then moves the return
                // address along, so that address is on top of the stack both now and at the jump.
                let has_moved_stack = !certain && machine.stack_change().is_none();
                let value = if has_moved_stack { ValueSource::Stack(0) } else { machine.load(offset) };
                let return_address = value.value(registers, memory)?;
                let (ValueSource::Stack(slot), true) = (value, certain && machine.is_in_place(offset)) else {
                    // Code that is about to restore `rbp` still has its frame.
                    let is_built = machine.register(RBP) != ValueSource::Register(RBP);
                    return Some(if is_built {
                        FrameState::Built
                    } else {
                        FrameState::Unsure { return_address }
                    });
                };
                return Some(FrameState::Absent(Caller {
                    return_address,
                    stack_pointer: registers.get(R::RSP, memory)?.checked_add_signed(i64::from(slot) + 8)?,
                    frame_pointer: machine.register(RBP).value(registers, memory)?,
                }));
            }
        }
    }
    None
}

/// Returns `None` if the path meets neither a call nor a return, or moves the stack pointer by an unknown amount.
pub fn look_for_call(registers: &Registers, memory: &mut impl Memory) -> Option<Ahead> {
    const MAX_INSTRUCTIONS: usize = 1024;
    let mut machine = Machine::new();
    let mut path = Path::from(registers.address.resume());
    for _ in 0..MAX_INSTRUCTIONS {
        match execute(&fetch(&mut path, memory)?, &mut machine)? {
            Flow::Next | Flow::TableAddress => {}
            Flow::Branch(distance) => path.branch(path.next.wrapping_add_signed(distance.into())),
            Flow::Jump(distance) => path.jump(path.next.wrapping_add_signed(distance.into()))?,
            Flow::Call => {
                return Some(Ahead::Call {
                    return_address: path.next,
                    stack_change: machine.stack_change()?,
                    is_unsaved: false,
                });
            }
            Flow::ReturnAddressAt { offset: 0, certain: true } => {
                let slot =
                    registers.get(R::RSP, memory)?.checked_add_signed(machine.stack_change()?.into())?;
                return Some(Ahead::Return(Caller {
                    return_address: memory.word(slot)?,
                    stack_pointer: slot.checked_add(8)?,
                    frame_pointer: registers.get(R::RBP, memory)?,
                }));
            }
            Flow::FrameIsBuilt | Flow::ReturnAddressAt { .. } => return None,
        }
    }
    None
}

/// Returns whether the instructions at `address` are `add rsp, N; ret`. Only code without a frame ends like that after a call.
fn ends_trampoline(address: u64, memory: &mut impl Memory) -> bool {
    let mut path = Path::from(address);
    let adds_to_stack_pointer = fetch(&mut path, memory).is_some_and(|next| {
        next.opcode() == Opcode::ADD && matches!(location(&next, 0), Location::Register(RSP))
    });
    adds_to_stack_pointer && fetch(&mut path, memory).is_some_and(|next| next.opcode() == Opcode::RETURN)
}

fn fetch(path: &mut Path, memory: &mut impl Memory) -> Option<Instruction> {
    let decoder = InstDecoder::default();
    let bytes = memory.code(path.next);
    let instruction = if bytes.len() >= LONGEST_INSTRUCTION {
        decoder.decode_slice(bytes).ok()?
    } else {
        // The instruction may continue on the next page.
        let mut joined = [0; LONGEST_INSTRUCTION];
        let mut filled = 0;
        for _ in 0..2 {
            let piece = memory.code(path.next.wrapping_add(filled as u64));
            filled += joined.iter_mut().skip(filled).zip(piece).map(|(to, from)| *to = *from).count();
        }
        decoder.decode_slice(joined.get(..filled)?).ok()?
    };
    path.next = path.next.wrapping_add(yaxpeax_arch::LengthedInstruction::len(&instruction).to_const());
    Some(instruction)
}

enum Flow {
    Next,
    Branch(i32),
    Jump(i32),
    Call,
    FrameIsBuilt,
    /// An address is taken, as a `switch` does for its table between its range check and its jump.
    TableAddress,
    ReturnAddressAt {
        offset: i32,
        certain: bool,
    },
}

/// An operand, in as much detail as tracking the stack needs.
#[derive(Clone, Copy)]
enum Location {
    Register(u8),
    /// The low part of a register: writing it destroys the value, and reading it copies none.
    PartOf(u8),
    /// `[base + offset]`
    Memory(u8, i32),
    Constant(i32),
    /// `[rip + offset]`
    InCode,
    Other,
}

fn location(instruction: &Instruction, index: u8) -> Location {
    if index >= instruction.operand_count() {
        return Location::Other;
    }
    let is_whole = |register: RegSpec| register.class() == register_class::Q;
    match instruction.operand(index) {
        Operand::Register { reg } if is_whole(reg) => Location::Register(reg.num()),
        Operand::Register { reg } if reg.class() == register_class::D => Location::PartOf(reg.num()),
        Operand::MemDeref { base } if is_whole(base) => Location::Memory(base.num(), 0),
        Operand::Disp { base, disp } if is_whole(base) => Location::Memory(base.num(), disp),
        Operand::Disp { base, .. } if base == RegSpec::RIP => Location::InCode,
        Operand::ImmediateI8 { imm } => Location::Constant(imm.into()),
        Operand::ImmediateI32 { imm } => Location::Constant(imm),
        Operand::ImmediateI64 { imm } => imm.try_into().map_or(Location::Other, Location::Constant),
        _ => Location::Other,
    }
}

fn read(machine: &Machine, location: Location) -> ValueSource {
    match location {
        Location::Register(number) => machine.register(number),
        Location::Memory(RSP, offset) => machine.load(offset),
        _ => ValueSource::Unknown,
    }
}

fn write(machine: &mut Machine, location: Location, value: ValueSource) {
    match location {
        Location::Register(number) => machine.assign(number, value),
        Location::PartOf(number) => machine.assign(number, ValueSource::Unknown),
        Location::Memory(RSP, offset) => machine.store(offset, value),
        _ => {}
    }
}

fn execute(instruction: &Instruction, machine: &mut Machine) -> Option<Flow> {
    use Location::{Constant, Memory, Register};
    match (instruction.opcode(), location(instruction, 0), location(instruction, 1)) {
        (Opcode::CALL, ..) => return Some(Flow::Call),
        (Opcode::LEAVE, ..)
        | (Opcode::MOV, Register(RSP), Register(RBP))
        | (Opcode::LEA, Register(RSP), Memory(RBP, _)) => return Some(Flow::FrameIsBuilt),
        (Opcode::MOV, Register(RBP), Register(RSP)) => {
            return Some(Flow::ReturnAddressAt { offset: 8, certain: true });
        }
        (Opcode::LEA, target, Location::InCode) => {
            write(machine, target, ValueSource::Unknown);
            return Some(Flow::TableAddress);
        }
        (Opcode::RETURN, ..) => return Some(Flow::ReturnAddressAt { offset: 0, certain: true }),
        (Opcode::JMP, Constant(distance), _) => return Some(Flow::Jump(distance)),
        (Opcode::JMP, ..) => return Some(Flow::ReturnAddressAt { offset: 0, certain: false }),
        (opcode, Constant(distance), _) if opcode.is_jcc() => return Some(Flow::Branch(distance)),
        (Opcode::INT | Opcode::UD2 | Opcode::HLT, ..) => return None,

        (Opcode::PUSH | Opcode::PUSHF, source, _) => machine.push(read(machine, source)),
        (Opcode::POP | Opcode::POPF, target, _) => {
            let value = machine.pop();
            write(machine, target, value);
        }
        (Opcode::ADD, Register(RSP), Constant(bytes)) | (Opcode::LEA, Register(RSP), Memory(RSP, bytes)) => {
            machine.move_stack(bytes);
        }
        (Opcode::SUB, Register(RSP), Constant(bytes)) => machine.move_stack(bytes.wrapping_neg()),
        (Opcode::MOV, target, source) => write(machine, target, read(machine, source)),
        (Opcode::CMP | Opcode::TEST | Opcode::BT | Opcode::NOP, ..) => {}
        (_, target, _) => write(machine, target, ValueSource::Unknown),
    }
    Some(Flow::Next)
}
