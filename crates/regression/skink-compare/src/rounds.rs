//! Runs programs in shuffled rounds, until a question is answered or the budget is spent.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use skink_series::Traits;
use skink_stats::compare::{Comparison, LEAST_VALUES, Question, Verdict};
use skink_stats::{Shift, ShiftKind};

use crate::{Lab, Metric, Program};

/// For multimodal results, fewer rounds would not show how the modes changed.
const MIN_ROUNDS_WITH_MODES: usize = 20;

/// One program's runs.
#[derive(Clone, Debug, Default)]
pub struct Measured {
    pub values: Vec<f64>,
    pub traits: Traits,
    /// The elapsed time and the CPU time are sums over the runs.
    pub(crate) wall: Duration,
    pub(crate) cpu: Duration,
}

#[derive(Clone, Debug)]
pub struct Outcome {
    pub sides: [Measured; 2],
    pub question: Question,
    pub comparison: Comparison,
    pub shift: Shift,
}

impl Outcome {
    /// Compares the unpaired results of one benchmark in a table of `rows`, which share the error rate.
    pub fn of_table_row(values: [Vec<f64>; 2], traits: &Traits, question: Question, rows: usize) -> Self {
        let sides = values.map(|values| Measured { values, traits: traits.clone(), ..Measured::default() });
        Self::by(|base, new, question| Comparison::of_table_row(base, new, question, rows), sides, question)
    }

    fn by(
        compare: impl Fn(&[f64], &[f64], Question) -> Comparison,
        sides: [Measured; 2],
        question: Question,
    ) -> Self {
        let [base, new] = sides.each_ref().map(|side| &side.values);
        let (comparison, shift) =
            (compare(base, new, question), Shift::between(base, new, question.threshold_percent));
        Outcome { sides, question, comparison, shift }
    }

    fn is_settled(&self) -> bool {
        let has_modes = self.shift.before.len().max(self.shift.after.len()) > 1;
        let knows_how =
            self.shift.kind != ShiftKind::None && self.sides[0].values.len() >= MIN_ROUNDS_WITH_MODES;
        self.comparison.is_clear && (self.comparison.verdict == Verdict::NoChange || !has_modes || knows_how)
    }
}

impl Lab<'_> {
    pub fn compare(&self, programs: [&Program; 2]) -> Result<Outcome> {
        let outcome = |sides: &[Measured; 2]| {
            Outcome::by(Comparison::of_rounds, sides.clone(), self.question(&sides[1]))
        };
        let sides = self.rounds("Comparing", programs, |sides| outcome(sides).is_settled())?;
        if matches!(self.metric, Metric::Memory) {
            // Linux starts a child's peak at its parent's.
            let floor = Program::in_shell(":".as_ref()).run(&[], false, None)?.peak_bytes as f64;
            let is_above = sides.iter().flat_map(|side| &side.values).any(|&peak| peak > 1.05 * floor);
            ensure!(
                is_above,
                "both use too little memory to measure: Linux reports no peak below {:.0} MiB here",
                floor / 1048576.0
            );
        }
        let last = outcome(&sides);
        Ok(if last.is_settled() {
            last
        } else {
            Outcome::by(Comparison::of_all_rounds, sides, last.question)
        })
    }

    pub fn question(&self, measured: &Measured) -> Question {
        let better = self.better.or(measured.traits.better).unwrap_or_default();
        Question { better, threshold_percent: self.threshold_percent }
    }

    pub(crate) fn rounds<const N: usize>(
        &self,
        task: &str,
        programs: [&Program; N],
        is_answered: impl Fn(&[Measured; N]) -> bool,
    ) -> Result<[Measured; N]> {
        let round = |sides: &mut [Measured; N]| {
            shuffled::<N>().into_iter().try_for_each(|index| self.measure(programs[index], &mut sides[index]))
        };
        let no_runs = || std::array::from_fn(|_| Measured::default());
        (self.on_progress)(&format!("{task}: warming up"), 0.0);
        (0..self.warm_up_rounds).try_for_each(|_| round(&mut no_runs()))?;
        let (mut sides, start) = (no_runs(), Instant::now());
        for rounds in 0.. {
            let used = self.budget.used(rounds, start);
            if used >= 1.0 || (rounds >= LEAST_VALUES && is_answered(&sides)) {
                break;
            }
            (self.on_progress)(&format!("{task}: round {}", rounds + 1), used);
            round(&mut sides)?;
        }
        Ok(sides)
    }

    fn measure(&self, program: &Program, measured: &mut Measured) -> Result<()> {
        let run = match self.metric {
            Metric::Allocated => self.record_allocations(program)?.0,
            _ => program.run(&[], self.metric.is_printed(), self.timeout)?,
        };
        let (value, traits) =
            self.metric.of(&run).map_err(|error| program.failure(&format!("{error:#}"), &run.outputs))?;
        measured.values.push(value);
        (measured.traits, measured.wall, measured.cpu) =
            (traits, measured.wall + run.wall, measured.cpu + run.cpu);
        Ok(())
    }
}

pub fn shuffled<const N: usize>() -> [usize; N] {
    let mut order = std::array::from_fn(|index| index);
    fastrand::shuffle(&mut order);
    order
}
