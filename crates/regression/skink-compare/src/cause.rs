//! Explains a difference by profiling extra runs. They are separate from the measured runs, so that profiling cannot
//! bias the verdict.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use skink_explain::difference::{Difference, Totals};
use skink_profile::Measure;
use skink_stats::{Mode, modes};

use crate::rounds::shuffled;
use crate::{Budget, GrownLines, Lab, Measured, Metric, Outcome, Program};

const MIN_PROFILES: usize = 6;
const MAX_PROFILES: usize = 30;
/// The number of profiled runs of one command that are needed to find its modes.
const PROFILES_FOR_MODES: usize = 24;
const DEFAULT_TIME: Duration = Duration::from_secs(90);

pub struct Cause {
    /// The category that grew most.
    pub category: String,
    /// Whether that growth exceeds the noise.
    pub is_clear: bool,
    /// It is in bytes under [`Metric::Allocated`], and otherwise in time, unless only the allocations grew.
    pub difference: Difference,
    /// `None` if the regression has nothing to do with memory.
    pub lines: Option<Result<GrownLines>>,
    /// Whether the regression is in peak memory, which a difference in time hardly explains.
    pub is_for_memory: bool,
}

pub struct ModesCause {
    /// The measurements of the profiled runs.
    pub measured: Measured,
    pub modes: Vec<Mode>,
    /// The difference from the best mode to the worst. `None` if there is only one mode.
    pub cause: Option<Cause>,
}

impl Cause {
    pub fn of(difference: Difference) -> Option<Self> {
        let (category, change) = difference.cause()?.clone();
        Some(Cause { category, is_clear: change.is_clear(), difference, lines: None, is_for_memory: false })
    }
}

impl Lab<'_> {
    pub fn cause(&self, programs: [&Program; 2], outcome: &Outcome) -> Result<Cause> {
        let in_bytes = |(difference, lines)| {
            let cause = Cause::of(difference).context("the allocations did not grow in the profiles")?;
            Ok(Cause { lines: Some(Ok(lines)), ..cause })
        };
        match self.metric {
            Metric::Allocated => in_bytes(self.compare_allocations(programs)?),
            Metric::Memory => {
                let found = self.compare_allocations(programs);
                let has_line = found.as_ref().is_ok_and(|(_, lines)| !lines.is_empty());
                let rounds = if has_line { MIN_PROFILES } else { MAX_PROFILES };
                match self.cause_in_time(programs, false, rounds) {
                    Err(_) if has_line => in_bytes(found?),
                    cause => Ok(Cause {
                        lines: Some(found.map(|(_, lines)| lines)),
                        is_for_memory: true,
                        ..cause?
                    }),
                }
            }
            _ => {
                let with_waits = !matches!(self.metric, Metric::Cpu) && grew_by_waiting(&outcome.sides);
                let cause = self.cause_in_time(programs, with_waits, MAX_PROFILES)?;
                let lines = (cause.category == "GC").then(|| Ok(self.compare_allocations(programs)?.1));
                Ok(Cause { lines, ..cause })
            }
        }
    }

    pub(crate) fn budget_for_profiles(&self, most_rounds: usize) -> Budget {
        Budget { rounds: most_rounds.min(self.budget.rounds), time: self.budget.time.or(Some(DEFAULT_TIME)) }
    }

    fn cause_in_time(&self, programs: [&Program; 2], with_waits: bool, most_rounds: usize) -> Result<Cause> {
        let (mut sides, start) = ([Vec::new(), Vec::new()], Instant::now());
        let budget = self.budget_for_profiles(most_rounds);
        loop {
            (self.on_progress)(
                &format!("Profiling: round {}", sides[0].len() + 1),
                budget.used(sides[0].len(), start),
            );
            for side in shuffled::<2>() {
                sides[side].push(self.record_time(programs[side], with_waits)?.1);
            }
            let (difference, rounds) = (Difference::between(&sides[0], &sides[1]), sides[0].len());
            if budget.used(rounds, start) >= 1.0 || (rounds >= MIN_PROFILES && difference.has_clear_cause()) {
                return Cause::of(difference)
                    .context("no category of the program's own time grew in the profiles");
            }
        }
    }

    /// Sorts profiled runs of one program into their modes.
    pub fn cause_of_modes(&self, program: &Program) -> Result<ModesCause> {
        if matches!(self.metric, Metric::Memory) {
            bail!("peak memory cannot be measured while profiling, so --modes needs another metric");
        }
        (0..self.warm_up_rounds).try_for_each(|_| program.run(&[], false, self.timeout).map(drop))?;
        let (mut measured, mut profiles, start) = (Measured::default(), Vec::new(), Instant::now());
        let with_waits = !matches!(self.metric, Metric::Cpu);
        loop {
            let used = self.budget.used(profiles.len(), start);
            (self.on_progress)(&format!("Profiling: run {}", profiles.len() + 1), used);
            let (run, totals) = if matches!(self.metric, Metric::Allocated) {
                let (run, profile) = self.record_allocations(program)?;
                (run, Totals::of_users_code(profile, Measure::AllocatedBytes))
            } else {
                self.record_time(program, with_waits)?
            };
            let (value, traits) =
                self.metric.of(&run).map_err(|error| program.failure(&format!("{error:#}"), &run.outputs))?;
            measured.values.push(value);
            measured.traits = traits;
            profiles.push(totals);

            let modes = modes(&measured.values);
            let cause = self.between_modes(&modes, &measured, &profiles);
            let is_clear = cause.as_ref().is_some_and(|cause| cause.difference.has_clear_cause());
            let enough =
                if modes.len() > 1 && is_clear { PROFILES_FOR_MODES } else { 3 * PROFILES_FOR_MODES };
            if profiles.len() >= enough || self.budget.used(profiles.len(), start) >= 1.0 {
                return Ok(ModesCause { measured, modes, cause });
            }
        }
    }

    fn between_modes(&self, modes: &[Mode], measured: &Measured, profiles: &[Totals]) -> Option<Cause> {
        let last = modes.len().checked_sub(1).filter(|&last| last > 0)?;
        let mut sides = [0, last].map(|mode| {
            let own = measured
                .values
                .iter()
                .zip(profiles)
                .filter(|&(&value, _)| modes.partition_point(|it| it.up_to < value) == mode);
            Vec::from_iter(own.map(|(_, totals)| totals.clone()))
        });
        if self.question(measured).better == skink_stats::Better::Higher {
            sides.reverse();
        }
        Cause::of(Difference::between(&sides[0], &sides[1]))
    }
}

/// Whether the slowdown is mostly waiting. On a busy machine, run-queue time grows in proportion to CPU time, so such
/// growth does not count.
fn grew_by_waiting([base, new]: &[Measured; 2]) -> bool {
    let growth = |before: Duration, after: Duration| after.as_secs_f64() - before.as_secs_f64();
    let (wall, cpu) = (growth(base.wall, new.wall), growth(base.cpu, new.cpu));
    let keeps_pace = cpu * base.wall.as_secs_f64() > wall * base.cpu.as_secs_f64() / 2.0;
    wall > 0.0 && cpu < wall * if keeps_pace { 0.1 } else { 0.5 }
}
