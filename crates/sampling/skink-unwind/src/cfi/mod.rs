//! Unwinds a frame by its DWARF call frame information (CFI).

mod expression;
mod jit;
mod rule;
mod table;

pub use jit::JitRule;
pub use rule::CachedRule;
pub use table::{Module, Section};

use self::rule::Shape;
use crate::arch::Arch;
use crate::{CodeAddress, Memory, Registers};

const MAX_BYTES_ABOVE_RECORD: u64 = 1 << 20;

/// The result of unwinding one frame. On success the registers are the caller's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Outcome {
    Caller,
    /// The frame was a signal's, so its caller was interrupted, perhaps on another stack.
    Interrupted,
    Root,
    Failed,
}

/// Returns the unwind rule for `address`, or `None` if the module has no CFI for it.
#[inline]
pub(crate) fn rule_for<A: Arch>(
    cache: &mut [CachedRule],
    module: &Module,
    address: CodeAddress,
    memory: &mut impl Memory,
) -> Option<CachedRule> {
    let slot = cache.get_mut(CachedRule::slot(address.lookup(), cache.len()))?;
    if !slot.is_for(module.id, address.lookup()) {
        *slot = CachedRule::derive::<A>(module, address, memory);
    }
    (slot.shape() != Shape::Missing).then_some(*slot)
}

#[inline]
pub(crate) fn unwind<A: Arch>(
    rule: &CachedRule,
    module: &Module,
    registers: &mut Registers,
    memory: &mut impl Memory,
) -> Outcome {
    if A::RECORDS_FLOAT && !registers.stack_pointer_is_exact && !rule.is_trampoline() {
        fix_stack_pointer::<A>(rule, registers, memory);
    }
    match rule.shape() {
        Shape::Simple => rule
            .apply::<A>(registers, memory)
            .or_else(|| unwind_by_instructions::<A>(rule, registers, memory)),
        Shape::General => {
            module.with_row::<A, _>(registers.address.lookup(), |row| row.apply::<A>(registers, memory))
        }
        Shape::Root | Shape::ContextStart => Some(Outcome::Root),
        Shape::SignalReturn => return_from_signal::<A>(registers, memory),
        Shape::Missing => None,
    }
    .unwrap_or(Outcome::Failed)
}

pub(crate) fn return_from_signal<A: Arch>(
    registers: &mut Registers,
    memory: &mut impl Memory,
) -> Option<Outcome> {
    let stack_pointer =
        registers.get(A::STACK_POINTER, memory).filter(|_| registers.stack_pointer_is_exact)?;
    *registers = A::interrupted_registers(stack_pointer, memory)?;
    Some(Outcome::Interrupted)
}

/// Unwinds a function that has made a call although its CFI says that it has saved nothing, such as glibc's lazy
/// resolver.
#[cold]
fn unwind_by_instructions<A: Arch>(
    rule: &CachedRule,
    registers: &mut Registers,
    memory: &mut impl Memory,
) -> Option<Outcome> {
    let caller = rule.keeps_link_register().then(|| A::read_to_return(registers, memory))??;
    registers.return_to::<A>(caller);
    Some(Outcome::Caller)
}

/// Computes the exact stack pointer of a frame whose callee gave only a lower bound for it.
#[cold]
fn fix_stack_pointer<A: Arch>(rule: &CachedRule, registers: &mut Registers, memory: &mut impl Memory) {
    let [least, frame_pointer] =
        [A::STACK_POINTER, A::FRAME_POINTER].map(|register| registers.get(register, memory));
    let by_record = frame_pointer.and_then(|pointer| rule.stack_pointer_by_record::<A>(pointer));
    // Without frame pointers, a function may save the same two registers side by side.
    let is_near = |fixed: &u64| least.is_some_and(|least| fixed.wrapping_sub(least) < MAX_BYTES_ABOVE_RECORD);
    if let Some(fixed) = by_record.filter(is_near) {
        registers.set(A::STACK_POINTER, fixed);
    }
    registers.stack_pointer_is_exact = true;
}
