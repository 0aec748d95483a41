//! The cached form of a row of CFI. Nearly all compiled code needs only this:
//!
//! ```text
//! cfa = register + offset
//! caller's sp = cfa
//! return address = *(cfa + 8 * slot), or still in the link register
//! each preserved register = *(cfa + 8 * slot), or unchanged
//! ```

use bytemuck::Zeroable;
use gimli::{CfaRule, Register, RegisterRule};

use super::table::Row;
use super::{Module, Outcome};
use crate::arch::Arch;
use crate::registers::mask_of;
use crate::{CodeAddress, Memory, Registers};

/// Slot 0 is free to mean "unchanged", since no register is saved at the CFA itself, which is the caller's memory.
const UNCHANGED: i8 = 0;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Zeroable)]
#[repr(u8)]
pub(super) enum Shape {
    /// No CFI covers the address.
    #[default]
    Missing = 0,
    /// The return address is undefined: this is a thread's first frame.
    Root,
    Simple,
    /// The row does not fit this form, and has to be read again for each use.
    General,
    /// The kernel's signal trampoline, whatever its CFI says.
    SignalReturn,
    /// The stub that a context's first function returns to. It is a root too.
    ContextStart,
}

/// One entry of the rule cache, which takes half a cache line. A zeroed or default entry is empty.
#[derive(Clone, Copy, Debug, Default, Zeroable)]
#[repr(C, align(32))]
pub struct CachedRule {
    address: u64,
    module: u32,
    cfa_offset: i32,
    cfa_register: u8,
    shape: Shape,
    return_address: i8,
    /// The slot of each callee-saved register, in the order of [`Arch::PRESERVED`].
    preserved: [i8; 12],
}

impl CachedRule {
    #[inline]
    pub(super) fn slot(address: u64, slots: usize) -> usize {
        let hash = address.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
        (hash.wrapping_mul(slots as u64) >> 32) as usize
    }

    /// Returns the entry in which a walk will look the address up, for a caller that can prefetch it.
    #[inline]
    pub fn entry_for(cache: &[CachedRule], address: CodeAddress) -> *const CachedRule {
        cache.as_ptr().wrapping_add(Self::slot(address.lookup(), cache.len()))
    }

    #[inline]
    pub(super) fn is_for(&self, module: u32, address: u64) -> bool {
        self.address == address && self.module == module
    }

    #[inline]
    pub(super) fn shape(&self) -> Shape {
        self.shape
    }

    pub(super) fn keeps_link_register(&self) -> bool {
        self.return_address == UNCHANGED
    }

    /// Whether this code is returned to without having made a call.
    #[inline]
    pub(crate) fn is_trampoline(&self) -> bool {
        matches!(self.shape, Shape::SignalReturn | Shape::ContextStart)
    }

    #[cold]
    pub(super) fn derive<A: Arch>(module: &Module, frame: CodeAddress, memory: &mut impl Memory) -> Self {
        let address = frame.lookup();
        let shaped = |shape| CachedRule { address, module: module.id, shape, ..Default::default() };
        if A::is_signal_return(frame, memory) {
            return shaped(Shape::SignalReturn);
        }
        if A::starts_context(frame, memory) {
            return shaped(Shape::ContextStart);
        }
        let rule = module.with_row::<A, _>(address, |row| {
            Some(match row.rules.register(row.return_address) {
                Some(RegisterRule::Undefined) => shaped(Shape::Root),
                _ if A::MISDESCRIBES_EPILOGUES && row.has_cfa_on_callers_frame_pointer::<A>() => {
                    shaped(Shape::Missing)
                }
                _ => Self::simple::<A>(&row).unwrap_or(shaped(Shape::General)),
            })
        });
        CachedRule { address, module: module.id, ..rule.unwrap_or_default() }
    }

    fn simple<A: Arch>(row: &Row) -> Option<Self> {
        let &CfaRule::RegisterAndOffset { register, offset } = row.rules.cfa() else { return None };
        let restores_stack_pointer =
            row.rules.register(A::STACK_POINTER).is_some() || row.bytes_above_cfa::<A>() > 0;
        if row.is_signal_frame || row.return_address != A::RETURN_ADDRESS || restores_stack_pointer {
            return None;
        }
        let slot_of = |register| match row.rules.register(register) {
            None | Some(RegisterRule::SameValue) => Some(UNCHANGED),
            Some(RegisterRule::Offset(offset)) if offset != 0 && offset % 8 == 0 => {
                (offset / 8).try_into().ok()
            }
            Some(_) => None,
        };
        let mut rule = CachedRule {
            cfa_offset: offset.try_into().ok()?,
            cfa_register: register.0.try_into().ok()?,
            shape: Shape::Simple,
            return_address: slot_of(A::RETURN_ADDRESS)?,
            ..Default::default()
        };
        for (slot, register) in rule.preserved.iter_mut().zip(A::PRESERVED) {
            *slot = slot_of(*register)?;
        }
        Some(rule)
    }

    /// Computes the stack pointer from the frame pointer. Returns `None` unless the frame has a frame record.
    pub(super) fn stack_pointer_by_record<A: Arch>(&self, frame_pointer: u64) -> Option<u64> {
        let [slot, ..] = self.preserved;
        let has_record = slot != UNCHANGED && slot.checked_add(1) == Some(self.return_address);
        (self.shape == Shape::Simple && has_record && Register(self.cfa_register.into()) == A::STACK_POINTER)
            .then(|| frame_pointer.wrapping_add_signed(-8 * i64::from(slot) - i64::from(self.cfa_offset)))
    }

    #[inline]
    pub(super) fn apply<A: Arch>(
        &self,
        registers: &mut Registers,
        memory: &mut impl Memory,
    ) -> Option<Outcome> {
        let base = registers.get(Register(self.cfa_register.into()), memory)?;
        let cfa = base.checked_add_signed(self.cfa_offset.into())?;
        let address_of = |slot: i8| cfa.wrapping_add_signed(8 * i64::from(slot));
        let return_address = match self.return_address {
            UNCHANGED => registers.get(A::RETURN_ADDRESS, memory)?,
            slot => memory.word(address_of(slot))?,
        };
        registers.keep_only(const { mask_of(A::PRESERVED) });
        for (&slot, &register) in self.preserved.iter().zip(A::PRESERVED) {
            if slot != UNCHANGED {
                registers.set_saved_at(register, address_of(slot));
            }
        }
        registers.set(A::STACK_POINTER, cfa);
        registers.address = CodeAddress::ReturnAddress(memory.strip(return_address));
        Some(Outcome::Caller)
    }
}
