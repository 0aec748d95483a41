//! Explains a difference by profiling extra runs. They are separate from the measured runs, so that profiling cannot
//! bias the verdict.

use std::fs::File;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use skink_explain::difference::{Difference, Totals};
use skink_profile::firefox;
use skink_stats::{Mode, modes};

use crate::program::FinishedRun;
use crate::rounds::shuffled;
use crate::{Budget, Lab, Measured, Metric, Outcome, Program};

const MIN_PROFILES: usize = 6;
const MAX_PROFILES: usize = 30;
/// The number of profiled runs of one command that are needed to find its modes.
const PROFILES_FOR_MODES: usize = 24;
const DEFAULT_TIME: Duration = Duration::from_secs(90);

pub struct Cause {
    /// The category of time that grew most.
    pub category: String,
    /// Whether that growth exceeds the noise.
    pub is_clear: bool,
    pub difference: Difference,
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
        Some(Cause { category, is_clear: change.is_clear(), difference })
    }
}

impl Lab<'_> {
    pub fn cause(&self, programs: [&Program; 2], outcome: &Outcome) -> Result<Cause> {
        let with_waits =
            !matches!(self.metric, Metric::Cpu | Metric::Memory) && grew_by_waiting(&outcome.sides);
        let (mut sides, start) = ([Vec::new(), Vec::new()], Instant::now());
        let budget = Budget {
            rounds: MAX_PROFILES.min(self.budget.rounds),
            time: self.budget.time.or(Some(DEFAULT_TIME)),
        };
        loop {
            (self.on_progress)(
                &format!("Profiling: round {}", sides[0].len() + 1),
                budget.used(sides[0].len(), start),
            );
            for side in shuffled::<2>() {
                sides[side].push(self.profile(programs[side], with_waits)?.1);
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
            let (run, totals) = self.profile(program, with_waits)?;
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

    /// Profiles one run. The returned times are the program's own, without the recorder's.
    fn profile(&self, program: &Program, with_waits: bool) -> Result<(FinishedRun, Totals)> {
        let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
        let path = folder.path().join("profile.json");
        let mut wrapper = vec![
            self.recorder.as_os_str(),
            "record".as_ref(),
            "--quiet".as_ref(),
            "--output".as_ref(),
            path.as_ref(),
        ];
        if with_waits {
            wrapper.push("--wall".as_ref());
        }
        wrapper.push("--".as_ref());
        let run = program.run(&wrapper, self.metric.is_printed(), self.timeout)?;
        let profile = firefox::read(File::open(&path)?)?;
        let [wall, cpu] = [profile.run.duration_us, profile.run.cpu_us].map(Duration::from_micros);
        // Otherwise a program that cannot be profiled would seem to have spent its time in the shell.
        let is_covered = cpu < Duration::from_millis(50) || profile.cpu_us() > profile.run.cpu_us / 4;
        ensure!(
            is_covered,
            "most of `{}` could not be profiled. {}",
            program.text,
            profile.run.warnings.join(" ")
        );
        let mut totals = Totals::of(profile, with_waits);
        program.worktree.iter().for_each(|worktree| totals.strip_folder(&worktree.top.to_string_lossy()));
        Ok((FinishedRun { wall, cpu, ..run }, totals))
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
