//! The unwind rules of one piece of registered code.

use skink_abi::{Step, Stepping};

/// Both lists are sorted by offset.
#[derive(Default)]
pub struct Steps {
    /// Each rule applies from its offset on.
    pub from_offsets: Box<[(u32, Step)]>,
    /// Each rule applies to the call that returns to its offset.
    pub at_calls: Box<[(u32, Step)]>,
}

impl Steps {
    /// Finds the rule for an offset. For a caller, `offset` is that of its return address minus one.
    pub fn at(&self, offset: u32, is_caller: bool) -> (Stepping, Step) {
        let last_up_to = |steps: &[(u32, Step)], limit: u32| {
            steps.get(steps.partition_point(|&(start, _)| start <= limit).checked_sub(1)?).copied()
        };
        let returns_to = offset.saturating_add(1);
        let of_call = last_up_to(&self.at_calls, returns_to).filter(|&(at, _)| is_caller && at == returns_to);
        match of_call.or_else(|| last_up_to(&self.from_offsets, offset)) {
            Some((_, step)) => (Stepping::Given, step),
            None if self.at_calls.is_empty() => (Stepping::Usual, Step::default()),
            None => (Stepping::OnlyAtCalls, Step::default()),
        }
    }
}
