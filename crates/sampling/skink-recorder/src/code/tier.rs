//! Execution tiers, such as an interpreter or an optimizing compiler.

use skink_profile::TierRank;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tier {
    /// Empty if the engine has no tiers, or does not say.
    pub name: &'static str,
    /// `None` for what is not a guest function's code, such as a builtin, and where the engine does not say.
    pub rank: Option<TierRank>,
}

impl Tier {
    pub const fn unranked(name: &'static str) -> Self {
        Tier { name, rank: None }
    }

    pub const fn interpreter(name: &'static str) -> Self {
        Tier { name, rank: Some(TierRank::Interpreter) }
    }

    pub const fn baseline(name: &'static str) -> Self {
        Tier { name, rank: Some(TierRank::Baseline) }
    }

    pub const fn optimized(name: &'static str) -> Self {
        Tier { name, rank: Some(TierRank::Optimized) }
    }
}
