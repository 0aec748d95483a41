//! Stepping by DWARF call frame information.

mod expression;
mod jit;
mod rule;
mod table;

pub use jit::JitRule;
pub use rule::CachedRule;
pub use table::{Module, Section};

use self::rule::Shape;
use crate::arch::Arch;
use crate::{Memory, Registers};

/// The result of a step. On success the registers are the caller's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Step {
    Caller,
    /// The frame was a signal's, and its caller was interrupted, perhaps on another stack.
    Interrupted,
    Root,
    Failed,
}

/// The rule for `address`, if the module's CFI covers it.
#[inline]
pub(crate) fn rule_for<A: Arch>(
    cache: &mut [CachedRule],
    module: &Module,
    address: u64,
) -> Option<CachedRule> {
    let slot = cache.get_mut(CachedRule::slot(address, cache.len()))?;
    if !slot.is_for(module.id, address) {
        *slot = CachedRule::derive::<A>(module, address);
    }
    (slot.shape() != Shape::Missing).then_some(*slot)
}

#[inline]
pub(crate) fn step<A: Arch>(
    rule: &CachedRule,
    module: &Module,
    registers: &mut Registers,
    memory: &mut impl Memory,
) -> Step {
    match rule.shape() {
        Shape::Simple => rule.apply::<A>(registers, memory),
        Shape::General => {
            module.with_row::<A, _>(registers.address.lookup(), |row| row.apply::<A>(registers, memory))
        }
        Shape::Root => Some(Step::Root),
        Shape::Missing => None,
    }
    .unwrap_or(Step::Failed)
}
