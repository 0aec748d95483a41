//! Finds the commit that made a benchmark worse.
//!
//! Each candidate runs in the same rounds as the good and the bad end, and is classed with the end that it resembles.
//! The culprit is then compared with its parent. If they do not differ, one of the two was misjudged, and both are
//! tested again.

mod folder;
mod git;
mod journal;
mod plan;

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use skink_stats::compare::{Likeness, Question, Verdict};

use self::folder::{SearchFolder, Slot};
use self::git::Repository;
pub use self::git::{Commit, head};
pub use self::journal::{Judgement, Step};
pub use self::plan::Plan;
use crate::program::Failure;
use crate::{Cause, Lab, Measured, Outcome, Program};

const MAX_RETRIES: usize = 2;

pub enum Event<'a> {
    Resumed(&'a [Step]),
    EndsDiffer(&'a Outcome),
    Judged(&'a Step),
    Doubted(&'a Commit),
}

pub struct Found {
    /// The first commit that is known to be bad.
    pub culprit: Commit,
    /// The commits just before the culprit that could not be tested. Any of them may be to blame instead.
    pub untested: Vec<Commit>,
    pub last_good: Commit,
    /// The comparison of the last good commit with the culprit.
    pub outcome: Outcome,
    /// The change from the good end to the bad end.
    pub whole_percent: f64,
    pub cause: Option<Result<Cause>>,
    pub steps: Vec<Step>,
}

struct Search<'a> {
    lab: &'a Lab<'a>,
    repository: &'a Repository,
    folder: SearchFolder<'a>,
    ends: [Commit; 2],
    on_event: &'a dyn Fn(Event),
}

pub fn bisect(lab: &Lab, plan: &Plan, on_event: &dyn Fn(Event)) -> Result<Found> {
    let repository = Repository::here()?;
    let ends = [repository.commit(&plan.good)?, repository.commit(&plan.bad)?];
    ensure!(ends[0] != ends[1], "{} and {} are the same commit", plan.good, plan.bad);
    ensure!(
        repository.is_ancestor(&ends[0], &ends[1])?,
        "the good commit, {}, must be an ancestor of the bad one, {}",
        plan.good,
        plan.bad
    );
    let question = format!("{:?} {:?} {}", lab.metric, lab.better, lab.threshold_percent);
    let folder = SearchFolder::open(&repository, plan, (&ends[0].hash, &ends[1].hash, question))?;
    let mut search = Search { lab, repository: &repository, folder, ends, on_event };
    let found = search.run(plan.finds_cause).map_err(|error| search.located(error));
    // After an error, the journal and the worktrees are kept so that the next attempt can resume.
    if found.is_ok() || search.folder.journal.percent.is_none() {
        search.folder.remove();
    }
    found
}

impl Search<'_> {
    fn run(&mut self, finds_cause: bool) -> Result<Found> {
        let whole_percent = self.whole_percent()?;
        let mut retries = 0..MAX_RETRIES;
        loop {
            let (culprit, untested) = self.narrow(whole_percent)?;
            let last_good = self.last_good_before(&culprit)?;
            let programs =
                [&self.benchmark(Slot::Good, &last_good)?, &self.benchmark(Slot::Tested, &culprit)?];
            let outcome = self.lab.compare(programs)?;
            let is_confirmed = outcome.comparison.verdict == Verdict::Regression;
            let steps = &mut self.folder.journal.steps;
            if is_confirmed || retries.next().is_none() {
                let cause = (is_confirmed && finds_cause).then(|| self.lab.cause(programs, &outcome));
                return Ok(Found {
                    culprit,
                    untested,
                    last_good,
                    outcome,
                    whole_percent,
                    cause,
                    steps: steps.clone(),
                });
            }
            steps.retain(|step| step.commit != culprit && step.commit != last_good);
            (self.on_event)(Event::Doubted(&culprit));
        }
    }

    fn whole_percent(&mut self) -> Result<f64> {
        if let Some(percent) = self.folder.journal.percent {
            (self.on_event)(Event::Resumed(&self.folder.journal.steps));
            return Ok(percent);
        }
        let [good, bad] = self.benchmarks_of_ends()?;
        let outcome = self.lab.compare([&good, &bad])?;
        let interval = outcome.comparison.interval();
        let advice = match outcome.comparison.verdict {
            Verdict::Regression => None,
            Verdict::Inconclusive => Some(
                "it is not clear that the bad commit is worse. Allow more with --max-runs and --max-time",
            ),
            Verdict::NoChange => {
                Some("the bad commit is no worse than the good one, so there is nothing to search for")
            }
            Verdict::Improvement => {
                Some("the bad commit is better than the good one, so there is nothing to search for")
            }
        };
        if let Some(advice) = advice {
            let change = if interval.estimate.is_finite() {
                format!("{:+.1}%", interval.estimate)
            } else {
                "from zero".to_owned()
            };
            bail!("{advice} (the change is {change} after {} rounds)", outcome.sides[0].values.len());
        }
        self.folder.journal.percent = Some(interval.estimate);
        self.folder.save()?;
        (self.on_event)(Event::EndsDiffer(&outcome));
        Ok(interval.estimate)
    }

    /// Returns the first bad commit, and the untested ones before it.
    fn narrow(&mut self, whole_percent: f64) -> Result<(Commit, Vec<Commit>)> {
        loop {
            let bad = self.judged(true).next_back().unwrap_or(&self.ends[1]).clone();
            let mut suspects = self.repository.suspects(&bad, self.judged(false).chain([&self.ends[0]]))?;
            suspects.retain(|hash| *hash != bad.hash);
            let Some(next) = self.next_of(&suspects) else {
                return Ok((
                    bad,
                    suspects.iter().map(|hash| self.repository.commit(hash)).collect::<Result<_>>()?,
                ));
            };
            let commit = self.repository.commit(next)?;
            let step = Step { judgement: self.judge(&commit, whole_percent)?, commit };
            self.folder.journal.steps.push(step.clone());
            self.folder.save()?;
            (self.on_event)(Event::Judged(&step));
        }
    }

    /// Picks the next commit to test. Broken commits tend to be consecutive, so each skip moves the choice further
    /// from the middle.
    fn next_of<'b>(&self, suspects: &'b [String]) -> Option<&'b String> {
        let steps = &self.folder.journal.steps;
        let open = Vec::from_iter(
            suspects.iter().filter(|hash| steps.iter().all(|step| step.commit.hash != **hash)),
        );
        let skips =
            steps.iter().rev().take_while(|step| matches!(step.judgement, Judgement::Skipped { .. })).count();
        open.get(open.len() * skips.min(4) / 5).copied()
    }

    fn judged(&self, as_bad: bool) -> impl DoubleEndedIterator<Item = &Commit> {
        let is_so = move |step: &&Step| matches!(step.judgement, Judgement::Measured { is_bad, .. } if is_bad == as_bad);
        self.folder.journal.steps.iter().filter(is_so).map(|step| &step.commit)
    }

    /// Returns the culprit's nearest first-parent ancestor that was not skipped. A good commit on another branch
    /// would differ by more than the culprit.
    fn last_good_before(&self, culprit: &Commit) -> Result<Commit> {
        let is_skipped = |commit: &Commit| {
            self.folder
                .journal
                .steps
                .iter()
                .any(|step| step.commit == *commit && matches!(step.judgement, Judgement::Skipped { .. }))
        };
        let mut parent = self.repository.commit(&format!("{}^", culprit.hash));
        while let Ok(commit) = &parent
            && is_skipped(commit)
        {
            parent = self.repository.commit(&format!("{}^", commit.hash));
        }
        // The root commit of a merged history has no parent.
        Ok(parent.unwrap_or_else(|_| self.ends[0].clone()))
    }

    fn judge(&mut self, commit: &Commit, whole_percent: f64) -> Result<Judgement> {
        let ([good, bad], lab) = (self.benchmarks_of_ends()?, self.lab);
        let likeness = |[good, tested, bad]: &[Measured; 3]| {
            let question = Question { threshold_percent: whole_percent.abs() / 2.0, ..lab.question(tested) };
            Likeness::of_rounds([&good.values, &tested.values, &bad.values], question)
        };
        let task = format!("Testing {}", commit.short_hash());
        let measured = (self.benchmark(Slot::Tested, commit))
            .and_then(|tested| lab.rounds(&task, [&good, &tested, &bad], |sides| likeness(sides).is_clear));
        match measured {
            Ok(sides) => {
                let Likeness { is_bad, is_clear, percent } = likeness(&sides);
                Ok(Judgement::Measured { is_bad, is_clear, percent, rounds: sides[0].values.len() })
            }
            Err(error) if failed_in(&error).is_some_and(|path| self.folder.holds(Slot::Tested, path)) => {
                self.folder.invalidate(Slot::Tested);
                Ok(Judgement::Skipped { reason: error.to_string() })
            }
            Err(error) => Err(error),
        }
    }

    fn benchmarks_of_ends(&mut self) -> Result<[Program; 2]> {
        let [good, bad] = self.ends.clone();
        Ok([self.benchmark(Slot::Good, &good)?, self.benchmark(Slot::Bad, &bad)?])
    }

    fn benchmark(&mut self, slot: Slot, commit: &Commit) -> Result<Program> {
        self.folder.benchmark(slot, commit, || {
            (self.lab.on_progress)(&format!("Building {}", commit.short_hash()), 0.0)
        })
    }

    fn located(&self, error: anyhow::Error) -> anyhow::Error {
        match failed_in(&error).and_then(|path| self.folder.commit_in(path)) {
            Some(commit) => error.context(format!(
                "in a fresh worktree at {}, which has only what is committed",
                commit.short_hash()
            )),
            None => error,
        }
    }
}

fn failed_in(error: &anyhow::Error) -> Option<&PathBuf> {
    error.downcast_ref::<Failure>()?.worktree.as_ref()
}
