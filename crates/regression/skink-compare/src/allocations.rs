//! Finds the line that allocates more, by sampling the allocations of extra runs.

use std::time::Instant;

use anyhow::Result;
use skink_explain::difference::{Difference, LineChange, Totals};
use skink_profile::Measure;

use crate::rounds::shuffled;
use crate::{Lab, Program};

/// Allocations vary far less than time does, so few runs are needed.
const MIN_ROUNDS: usize = 3;
const MAX_ROUNDS: usize = 6;

#[derive(Clone, Default)]
pub struct GrownLines {
    /// The line whose allocations grew most.
    pub allocating: Option<LineChange>,
    /// The line whose long-lived allocations grew most. A change can keep objects for longer without allocating more.
    pub promoting: Option<LineChange>,
}

impl GrownLines {
    pub fn is_empty(&self) -> bool {
        self.allocating.is_none() && self.promoting.is_none()
    }
}

impl Lab<'_> {
    /// Returns the difference in allocated bytes, and the lines that grew.
    pub(crate) fn compare_allocations(&self, programs: [&Program; 2]) -> Result<(Difference, GrownLines)> {
        let [mut allocated, mut promoted] = [(); 2].map(|()| [Vec::new(), Vec::new()]);
        let (budget, start) = (self.budget_for_profiles(MAX_ROUNDS), Instant::now());
        loop {
            let rounds = allocated[0].len() + 1;
            (self.on_progress)(
                &format!("Sampling allocations: round {rounds}"),
                budget.used(rounds - 1, start),
            );
            for side in shuffled::<2>() {
                let (_, profile) = self.record_allocations(programs[side])?;
                let totals = |profile, measure| {
                    programs[side].with_relative_paths(Totals::of_users_code(profile, measure))
                };
                allocated[side].push(totals(profile.clone(), Measure::AllocatedBytes));
                promoted[side].push(totals(profile, Measure::PromotedBytes));
            }
            let [all, old] =
                [&allocated, &promoted].map(|[before, after]| Difference::between(before, after));
            let lines = GrownLines { allocating: all.grown_line.clone(), promoting: old.grown_line };
            let is_clear = lines.allocating.iter().chain(&lines.promoting).any(|line| line.weight.is_clear());
            if budget.used(rounds, start) >= 1.0 || (rounds >= MIN_ROUNDS && is_clear) {
                return Ok((all, lines));
            }
        }
    }
}
