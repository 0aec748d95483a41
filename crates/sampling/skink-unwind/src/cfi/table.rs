//! Finds the row of `.eh_frame` for an address, and applies any row that DWARF allows.

use gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameHdr, EndianSlice, LittleEndian, Register, RegisterRule,
    UnwindContext, UnwindContextStorage, UnwindExpression, UnwindSection, UnwindTableRow,
};

use super::{Outcome, expression};
use crate::arch::Arch;
use crate::registers::mask_of;
use crate::{CodeAddress, Memory, Registers};

pub(super) type Bytes<'a> = EndianSlice<'a, LittleEndian>;

/// Bytes of a loaded file, and where they lie in the target.
#[derive(Clone, Copy, Debug, Default)]
pub struct Section<'a> {
    pub address: u64,
    pub bytes: &'a [u8],
}

/// A loaded file.
#[derive(Clone, Copy, Debug, Default)]
pub struct Module<'a> {
    /// The key in the rule cache. It must not be 0, and must never be reused for other contents or another address.
    pub id: u32,
    pub eh_frame_hdr: Section<'a>,
    /// This may extend past the section's end, which a loaded file does not state.
    pub eh_frame: Section<'a>,
}

/// Fixed-size storage, so that gimli does not allocate.
pub(super) struct Storage;

impl UnwindContextStorage<usize> for Storage {
    type Rules = [(Register, RegisterRule<usize>); 72];
    type Stack = [UnwindTableRow<usize, Self>; 4];
}

pub(super) struct Row<'a> {
    pub rules: &'a UnwindTableRow<usize, Storage>,
    pub return_address: Register,
    pub is_signal_frame: bool,
    section: &'a EhFrame<Bytes<'a>>,
    encoding: gimli::Encoding,
}

impl Module<'_> {
    /// Returns the address of the `.eh_frame` that this `.eh_frame_hdr` indexes.
    pub fn eh_frame_address(eh_frame_hdr: Section) -> Option<u64> {
        let bases = BaseAddresses::default().set_eh_frame_hdr(eh_frame_hdr.address);
        EhFrameHdr::new(eh_frame_hdr.bytes, LittleEndian).parse(&bases, 8).ok()?.eh_frame_ptr().direct().ok()
    }

    #[cold]
    pub(super) fn with_row<A: Arch, T>(
        &self,
        address: u64,
        visit: impl FnOnce(Row) -> Option<T>,
    ) -> Option<T> {
        let bases = BaseAddresses::default()
            .set_eh_frame_hdr(self.eh_frame_hdr.address)
            .set_eh_frame(self.eh_frame.address);
        let mut section = EhFrame::new(self.eh_frame.bytes, LittleEndian);
        section.set_address_size(8);
        section.set_vendor(A::VENDOR);

        let header = EhFrameHdr::new(self.eh_frame_hdr.bytes, LittleEndian).parse(&bases, 8).ok()?;
        let fde =
            header.table()?.fde_for_address(&section, &bases, address, EhFrame::cie_from_offset).ok()?;
        let mut context = UnwindContext::<usize, Storage>::new_in();
        visit(Row {
            rules: fde.unwind_info_for_address(&section, &bases, &mut context, address).ok()?,
            return_address: fde.cie().return_address_register(),
            is_signal_frame: fde.is_signal_trampoline(),
            section: &section,
            encoding: fde.cie().encoding(),
        })
    }
}

impl Row<'_> {
    pub fn has_cfa_on_callers_frame_pointer<A: Arch>(&self) -> bool {
        matches!(*self.rules.cfa(), CfaRule::RegisterAndOffset { register, .. } if register == A::FRAME_POINTER)
            && self.rules.register(A::FRAME_POINTER).is_none()
    }

    /// Returns how far the caller's stack pointer is above the CFA. It must lie above the return address, but aarch64's
    /// `_dl_runtime_resolve` puts its CFA below that.
    pub fn bytes_above_cfa<A: Arch>(&self) -> u64 {
        match (self.rules.cfa(), self.rules.register(self.return_address)) {
            (CfaRule::RegisterAndOffset { register, .. }, Some(RegisterRule::Offset(offset @ 0..)))
                if *register == A::STACK_POINTER =>
            {
                offset.cast_unsigned().saturating_add(8)
            }
            _ => 0,
        }
    }

    /// Recognizes the stub that calls a context's first function. It has no frame, and its CFI takes the return address
    /// from a register that holds 0. If the callee has no CFI, that register's value is unknown.
    fn starts_context<A: Arch>(&self, registers: &Registers, memory: &mut impl Memory) -> bool {
        let Some(RegisterRule::Register(holder)) = self.rules.register(self.return_address) else {
            return false;
        };
        A::PRESERVED.contains(&holder) && registers.get(holder, memory).is_none_or(|address| address == 0)
    }

    pub fn apply<A: Arch>(&self, registers: &mut Registers, memory: &mut impl Memory) -> Option<Outcome> {
        if self.starts_context::<A>(registers, memory) {
            return Some(Outcome::Root);
        }
        let callee = *registers;
        let cfa = match self.rules.cfa() {
            CfaRule::RegisterAndOffset { register, offset } => {
                callee.get(*register, memory)?.checked_add_signed(*offset)?
            }
            CfaRule::Expression(expression) => self.evaluate::<A>(expression, None, &callee, memory)?,
        };
        let return_address = match self.rules.register(self.return_address) {
            Some(rule) => self.recover::<A>(self.return_address, &rule, cfa, &callee, memory)?,
            None => callee.get(self.return_address, memory)?,
        };

        // On riscv64, the routines that save registers are called through another register, and leave the link register
        // alone.
        let link = if self.return_address == A::RETURN_ADDRESS { 0 } else { mask_of(&[A::RETURN_ADDRESS]) };
        registers.keep_only(const { mask_of(A::PRESERVED) } | link);
        registers.set(A::STACK_POINTER, cfa.checked_add(self.bytes_above_cfa::<A>())?);
        for (register, rule) in self.rules.registers() {
            match self.recover::<A>(*register, rule, cfa, &callee, memory) {
                Some(value) => registers.set(*register, value),
                None => registers.forget(*register),
            }
        }
        if !self.is_signal_frame {
            registers.forget(self.return_address);
        }
        let address = memory.strip(return_address);
        let outcome;
        (registers.address, outcome) = if self.is_signal_frame {
            (CodeAddress::InstructionPointer(address), Outcome::Interrupted)
        } else {
            (CodeAddress::ReturnAddress(address), Outcome::Caller)
        };
        Some(outcome)
    }

    /// Returns the caller's value of `register`.
    fn recover<A: Arch>(
        &self,
        register: Register,
        rule: &RegisterRule<usize>,
        cfa: u64,
        callee: &Registers,
        memory: &mut impl Memory,
    ) -> Option<u64> {
        match rule {
            RegisterRule::Undefined | RegisterRule::Architectural => None,
            RegisterRule::SameValue => callee.get(register, memory),
            RegisterRule::Register(other) => callee.get(*other, memory),
            RegisterRule::Offset(offset) => memory.word(cfa.checked_add_signed(*offset)?),
            RegisterRule::ValOffset(offset) => cfa.checked_add_signed(*offset),
            RegisterRule::Expression(expression) => {
                let address = self.evaluate::<A>(expression, Some(cfa), callee, memory)?;
                memory.word(address)
            }
            RegisterRule::ValExpression(expression) => {
                self.evaluate::<A>(expression, Some(cfa), callee, memory)
            }
            RegisterRule::Constant(value) => Some(*value),
        }
    }

    fn evaluate<A: Arch>(
        &self,
        expression: &UnwindExpression<usize>,
        cfa: Option<u64>,
        callee: &Registers,
        memory: &mut impl Memory,
    ) -> Option<u64> {
        expression::evaluate::<A>(expression.get(self.section).ok()?, self.encoding, cfa, callee, memory)
    }
}
