//! The compact unwind rule for a JIT's code. It has only what is needed to find the caller.

use bytemuck::{Pod, Zeroable};
use gimli::{CfaRule, Register, RegisterRule, UnwindContextStorage, UnwindTableRow};

use crate::arch::{Arch, Caller};
use crate::{Memory, Registers};

/// ```text
/// caller's sp = cfa = cfa_register + cfa_offset
/// return address = *(cfa + 8 * return_address_slot), or with slot 0, still in the link register
/// caller's fp = *(cfa + 8 * frame_pointer_slot), or with slot 0, unchanged
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct JitRule {
    pub cfa_offset: i32,
    pub cfa_register: u16,
    pub return_address_slot: i8,
    pub frame_pointer_slot: i8,
}

impl JitRule {
    /// Returns `None` if the row cannot be expressed in this form.
    pub fn from_row<A: Arch, S: UnwindContextStorage<usize>>(row: &UnwindTableRow<usize, S>) -> Option<Self> {
        let &CfaRule::RegisterAndOffset { register, offset } = row.cfa() else { return None };
        let slot_of = |register| match row.register(register) {
            None | Some(RegisterRule::SameValue) => Some(0),
            Some(RegisterRule::Offset(offset)) if offset != 0 && offset % 8 == 0 => {
                (offset / 8).try_into().ok()
            }
            Some(_) => None,
        };
        Some(JitRule {
            cfa_offset: offset.try_into().ok()?,
            cfa_register: register.0,
            return_address_slot: slot_of(A::RETURN_ADDRESS)?,
            frame_pointer_slot: slot_of(A::FRAME_POINTER)?,
        })
    }

    pub(crate) fn caller<A: Arch>(&self, registers: &Registers, memory: &mut impl Memory) -> Option<Caller> {
        let cfa =
            registers.get(Register(self.cfa_register), memory)?.checked_add_signed(self.cfa_offset.into())?;
        let mut saved = |register, slot: i8| match slot {
            0 => registers.get(register, memory),
            _ => memory.word(cfa.wrapping_add_signed(8 * i64::from(slot))),
        };
        let signed = saved(A::RETURN_ADDRESS, self.return_address_slot)?;
        let frame_pointer = saved(A::FRAME_POINTER, self.frame_pointer_slot)?;
        Some(Caller { return_address: memory.strip(signed), frame_pointer, stack_pointer: cfa })
    }
}
