//! The unwind rules of one piece of registered code.

use skink_abi::{UnwindMethod, UnwindRule};

/// Both lists are sorted by offset.
#[derive(Default)]
pub struct UnwindRules {
    /// Each rule applies from its offset on.
    pub from_offsets: Box<[(u32, UnwindRule)]>,
    /// Each rule applies to the call that returns to its offset.
    pub at_calls: Box<[(u32, UnwindRule)]>,
}

impl UnwindRules {
    /// Finds the rule for an offset. For a caller, `offset` is that of its return address minus one.
    pub fn at(&self, offset: u32, is_caller: bool) -> (UnwindMethod, UnwindRule) {
        let last_up_to = |unwind_rules: &[(u32, UnwindRule)], limit: u32| {
            unwind_rules
                .get(unwind_rules.partition_point(|&(start, _)| start <= limit).checked_sub(1)?)
                .copied()
        };
        let returns_to = offset.saturating_add(1);
        let of_call = last_up_to(&self.at_calls, returns_to).filter(|&(at, _)| is_caller && at == returns_to);
        match of_call.or_else(|| last_up_to(&self.from_offsets, offset)) {
            Some((_, rule)) => (UnwindMethod::Rule, rule),
            None if self.at_calls.is_empty() => (UnwindMethod::FramePointer, UnwindRule::default()),
            None => (UnwindMethod::OnlyAtCalls, UnwindRule::default()),
        }
    }
}
