//! Compares two profiles, or two sets of runs, by category and by function.
//!
//! Each run is reduced to its [`Totals`], and the two sides' functions are paired even if they have moved. Every
//! [`Change`] carries its noise, which comes from sampling and from the spread between runs. Callers must not mix
//! measures, except that [`Totals::of`] turns elapsed time into CPU time by leaving out the waits.

mod lines;
mod matching;
mod overlay;
mod totals;

use skink_profile::Measure;
use skink_stats::summary::{mean, sorted, student, variance};

pub use self::overlay::Overlay;
pub use self::totals::{Definition, Totals, in_words, unattributed};
use self::totals::{FunctionTotals, Map};

/// How many standard errors make one row's change clear.
const CLEAR: f64 = 3.0;
/// With fewer runs on a side, the spread between runs cannot be estimated.
const LEAST_RUNS: usize = 3;
/// The spread that is then assumed, as a share of a row's weight.
const ASSUMED_VARIATION: f64 = 0.1;
/// With this many runs on each side, the chance that the sides do not overlap by luck is 1 in 462.
const LEAST_RUNS_APART: usize = 6;
/// A change by a smaller share of the total is of no interest, however clear it is.
const LEAST_SHARE: f64 = 0.005;

/// The mean of a run on each side.
#[derive(Clone, Copy, Debug, Default)]
pub struct Change {
    pub before: f64,
    pub after: f64,
    /// How large a difference may be by chance.
    pub noise: f64,
}

#[derive(Clone, Debug)]
pub struct FunctionChange {
    /// The function before and after. At least one of them is present.
    pub definitions: [Option<Definition>; 2],
    pub weight: Change,
    /// The category in which its weight changed most.
    pub category: Option<String>,
    /// The tier that has most of its weight, on each side.
    pub tiers: [Option<String>; 2],
    pub calls: [Option<u64>; 2],
}

#[derive(Clone, Debug)]
pub struct NewDeopt {
    pub function: Definition,
    pub reason: String,
    pub meaning: &'static str,
    pub count: Change,
}

#[derive(Clone, Debug)]
pub struct LineChange {
    /// The line's function, as it is after the change.
    pub function: Definition,
    pub line: u32,
    /// Its number before the change, if it had any weight then.
    pub earlier_line: Option<u32>,
    pub text: Option<String>,
    pub weight: Change,
}

/// The comparison of two sides. Each list begins with what grew most.
#[derive(Clone, Debug)]
pub struct Difference {
    /// What the weights count.
    pub measure: Measure,
    pub runs: [usize; 2],
    pub total_weight: Change,
    pub categories: Vec<(String, Change)>,
    pub functions: Vec<FunctionChange>,
    pub collections: Change,
    pub new_deopts: Vec<NewDeopt>,
    /// For a measure of bytes, the line that grew most, if its function's growth is clear and has not just moved there.
    pub grown_line: Option<LineChange>,
}

impl Change {
    pub fn growth(&self) -> f64 {
        self.after - self.before
    }

    pub fn is_clear(&self) -> bool {
        self.growth().abs() > self.noise
    }
}

impl FunctionChange {
    /// Returns the function's definition after the change, or before it if the function is gone.
    pub fn definition(&self) -> &Definition {
        self.definitions.iter().flatten().next_back().expect("one side has it")
    }
}

impl Difference {
    /// Each side must have at least one run, and all runs must measure the same thing.
    pub fn between(before: &[Totals], after: &[Totals]) -> Self {
        let sides = Sides([before, after]);
        let total_weight = sides.weight(CLEAR, 0.0, |_, run| run.total_weight());
        let least_noise = LEAST_SHARE * total_weight.before.max(total_weight.after);
        let names: Map<_, ()> =
            before.iter().chain(after).flat_map(|run| run.categories.keys()).map(|name| (name, ())).collect();
        let of_category = |name: &String| {
            sides.weight(CLEAR, least_noise, |_, run| run.categories.get(name).copied().unwrap_or(0))
        };
        let mut categories = Vec::from_iter(names.into_keys().map(|name| (name.clone(), of_category(name))));

        let merged = [before, after].map(merged);
        let lists = merged
            .each_ref()
            .map(|side| Vec::from_iter(side.iter().map(|(&definition, totals)| (definition, totals))));
        let pairs = pairs(&lists);
        // Of many functions, some differ by several standard errors by chance.
        let z = CLEAR.max(1.0 + (2.0 * (pairs.len() as f64).ln()).sqrt());
        let mut functions = Vec::from_iter(pairs.iter().map(|pair| sides.function(pair, z, least_noise)));
        let mut new_deopts = Vec::from_iter(pairs.iter().flat_map(|pair| sides.new_deopts(pair)));

        categories.sort_by(|one, other| other.1.growth().total_cmp(&one.1.growth()));
        functions.sort_by(|one, other| other.weight.growth().total_cmp(&one.weight.growth()));
        new_deopts.sort_by(|one, other| other.count.growth().total_cmp(&one.count.growth()));
        let lines = pairs.iter().flat_map(|pair| sides.grown_lines(pair, z, least_noise));
        let grown_line = lines
            .max_by(|one, other| one.weight.growth().total_cmp(&other.weight.growth()))
            .filter(|line| line.weight.growth() / 2.0 < total_weight.growth() + total_weight.noise);
        let collections = sides.count(|_, run| run.collections as u64);
        Difference {
            measure: after[0].measure.clone(),
            runs: [before.len(), after.len()],
            total_weight,
            categories,
            functions,
            collections,
            new_deopts,
            grown_line,
        }
    }

    /// Returns the category that grew most. One that clearly grew is preferred if it grew over half as much.
    ///
    /// Time that belongs to no function is never the cause. Where it grew most, only a clear growth of another category
    /// is named.
    pub fn cause(&self) -> Option<&(String, Change)> {
        let grown = || self.possible_causes().filter(|(_, change)| change.growth() > 0.0);
        let most = grown().next()?;
        let (first, growth) = self.categories.first()?;
        let is_outgrown = unattributed(first).is_some() && growth.is_clear();
        grown()
            .find(|(_, change)| change.is_clear() && change.growth() > most.1.growth() / 2.0)
            .or((!is_outgrown).then_some(most))
    }

    /// Returns whether more runs would be unlikely to change the cause.
    pub fn has_clear_cause(&self) -> bool {
        let mut changes = self.possible_causes().map(|(_, change)| change);
        let Some(first) = changes.next() else { return false };
        first.growth() > first.noise
            && changes.all(|other| other.growth() + other.noise / 2.0 < first.growth())
    }

    fn possible_causes(&self) -> impl Iterator<Item = &(String, Change)> {
        self.categories.iter().filter(|(category, _)| unattributed(category).is_none())
    }

    /// Returns the function that grew most, of those whose growth is clear and lies mostly in this category.
    pub fn culprit(&self, category: &str) -> Option<&FunctionChange> {
        let grown = self.functions.iter().filter(|function| function.weight.growth() > function.weight.noise);
        grown
            .filter(|it| it.definition().kind != skink_profile::FunctionKind::Note)
            .find(|it| it.category.as_deref() == Some(category))
    }

    /// Returns whether several functions changed and all kept their shares, as when the machine's speed changes.
    pub fn is_in_proportion(&self) -> bool {
        let factor = self.total_weight.after / self.total_weight.before.max(1.0);
        let keeps_its_share =
            |change: &Change| (change.after - factor * change.before).abs() <= change.noise * factor.max(1.0);
        self.functions.iter().filter(|function| function.weight.is_clear()).count() > 1
            && self.functions.iter().all(|function| keeps_its_share(&function.weight))
            && self.categories.iter().all(|(_, change)| keeps_its_share(change))
    }
}

type Pair<'a> = [Option<(&'a Definition, &'a FunctionTotals)>; 2];

fn pairs<'a>(lists: &'a [Vec<(&'a Definition, &'a FunctionTotals)>; 2]) -> Vec<Pair<'a>> {
    let (mut unpaired, mut pairs) = (Vec::from_iter(lists[1].iter().copied().map(Some)), Vec::new());
    for (&before, partner) in lists[0].iter().zip(matching::partners(&lists[0], &lists[1])) {
        pairs.push([Some(before), partner.and_then(|index| unpaired[index].take())]);
    }
    pairs.extend(unpaired.into_iter().flatten().map(|after| [None, Some(after)]));
    pairs
}

/// Adds up each function's categories and tiers over all runs, and collects the rest of its totals.
fn merged(runs: &[Totals]) -> Map<&Definition, FunctionTotals> {
    let mut all = Map::<_, FunctionTotals>::default();
    for (definition, own) in runs.iter().flat_map(|run| &run.functions) {
        let sum = all.entry(definition).or_default();
        for (sums, times) in [(&mut sum.categories, &own.categories), (&mut sum.tiers, &own.tiers)] {
            times.iter().for_each(|(name, weight)| *sums.entry(name.clone()).or_default() += weight);
        }
        sum.lines.extend(own.lines.clone());
        sum.deopts.extend(own.deopts.clone());
        sum.calls = sum.calls.or(own.calls);
        sum.text = sum.text.take().or_else(|| own.text.clone());
        sum.caller = sum.caller.take().or_else(|| own.caller.clone());
    }
    all
}

struct Sides<'a>([&'a [Totals]; 2]);

impl Sides<'_> {
    /// `sampling` gives the variance that sampling adds to a run's amount.
    fn change(
        &self,
        z: f64,
        sampling: impl Fn(&Totals, f64) -> f64,
        amount: impl Fn(usize, &Totals) -> u64,
    ) -> Change {
        let amounts =
            [0, 1].map(|side| Vec::from_iter(self.0[side].iter().map(|run| amount(side, run) as f64)));
        let [before, after] = amounts.each_ref().map(|amounts| mean(amounts));
        let counts = amounts.each_ref().map(|amounts| amounts.len() as f64);
        let error = |variances: [f64; 2]| (variances[0] / counts[0] + variances[1] / counts[1]).sqrt();
        let by_sampling = z * error([0, 1].map(|side| {
            mean(&Vec::from_iter(self.0[side].iter().zip(&amounts[side]).map(|(run, &it)| sampling(run, it))))
        }));
        let noise = if amounts.iter().all(|amounts| amounts.len() >= LEAST_RUNS) {
            let by_spread = student(CLEAR, counts[0] + counts[1] - 2.0)
                * error(amounts.each_ref().map(|it| variance(it)));
            // One outlier widens the spread, but it must not hide that the two sides do not overlap.
            let by_gap = gap(&amounts).map_or(f64::INFINITY, |gap| (after - before).abs() - gap);
            by_sampling.max(by_spread.min(by_gap))
        } else {
            by_sampling.hypot(ASSUMED_VARIATION * before.min(after))
        };
        Change { before, after, noise }
    }

    /// Compares counts of events, which are assumed to follow a Poisson distribution.
    fn count(&self, count: impl Fn(usize, &Totals) -> u64) -> Change {
        self.change(CLEAR, |_, count| count, count)
    }

    /// Compares weights. A clock measures a run's total time and samples only divide it, so their noise is binomial.
    /// Nothing measures the total of sampled bytes, whose noise is that of a Poisson process.
    fn weight(&self, z: f64, least_noise: f64, weight: impl Fn(usize, &Totals) -> u64) -> Change {
        let sampling = |run: &Totals, weight: f64| {
            let share =
                if run.measure.is_thread_time() { weight / run.total_weight().max(1) as f64 } else { 0.0 };
            weight * run.interval * (1.0 - share).max(0.0)
        };
        let change = self.change(z, sampling, weight);
        Change { noise: change.noise.max(least_noise), ..change }
    }

    fn function(&self, pair: &Pair, z: f64, least_noise: f64) -> FunctionChange {
        let weight = self.weight(z, least_noise, |side, run| {
            in_run(pair, side, run).map_or(0, |own| own.categories.values().sum())
        });
        let mean_weight = |side: usize, category: &String| {
            pair[side]
                .and_then(|(_, sums)| sums.categories.get(category))
                .map_or(0.0, |&weight| weight as f64 / self.0[side].len() as f64)
        };
        let part = |category: &String| {
            (mean_weight(1, category) - mean_weight(0, category)) * weight.growth().signum()
        };
        let categories = pair.iter().flatten().flat_map(|(_, sums)| sums.categories.keys());
        let main_tier =
            |sums: &FunctionTotals| Some(sums.tiers.iter().max_by_key(|&(_, weight)| weight)?.0.clone());
        FunctionChange {
            definitions: pair.map(|side| Some(side?.0.clone())),
            weight,
            category: categories.max_by(|one, other| part(one).total_cmp(&part(other))).cloned(),
            tiers: pair.map(|side| main_tier(side?.1)),
            calls: pair.map(|side| side?.1.calls),
        }
    }

    /// If the function clearly grew, returns its lines that did so too or have most of that growth.
    fn grown_lines(&self, pair: &Pair, z: f64, least_noise: f64) -> Vec<LineChange> {
        let Some(after) = pair[1].filter(|(_, sums)| !sums.lines.is_empty()) else { return Vec::new() };
        let whole = self.function(pair, z, least_noise).weight;
        if whole.growth() <= whole.noise {
            return Vec::new();
        }
        let earlier = pair[0].map(|before| lines::earlier_lines(before, after)).unwrap_or_default();
        let changes = after.1.lines.iter().map(|(&line, own)| {
            let earlier_line = earlier.get(&line).copied();
            let weight = self.weight(z, least_noise, |side, run| {
                let number = [earlier_line, Some(line)][side];
                in_run(pair, side, run).and_then(|it| it.lines.get(&number?)).map_or(0, |it| it.weight)
            });
            LineChange { function: after.0.clone(), line, earlier_line, text: own.text.clone(), weight }
        });
        changes.filter(|line| line.weight.growth() > line.weight.noise.min(whole.growth() / 2.0)).collect()
    }

    /// Returns the function's deopts that occur in most runs after the change, and whose count has more than tripled.
    fn new_deopts(&self, pair: &Pair) -> Vec<NewDeopt> {
        let Some((function, sums)) = pair[1] else { return Vec::new() };
        let deopt = |(reason, &(meaning, _)): (&String, &(&'static str, u64))| {
            let count = |side, run: &Totals| {
                in_run(pair, side, run).and_then(|own| own.deopts.get(reason)).map_or(0, |it| it.1)
            };
            NewDeopt { function: function.clone(), reason: reason.clone(), meaning, count: self.count(count) }
        };
        sums.deopts
            .iter()
            .map(deopt)
            .filter(|deopt| deopt.count.after > (3.0 * deopt.count.before).max(0.7))
            .collect()
    }
}

/// Returns the distance between the two sides' ranges, or `None` if they overlap or have too few runs to tell.
fn gap(amounts: &[Vec<f64>; 2]) -> Option<f64> {
    let [before, after] = amounts.each_ref().map(|side| sorted(side.iter().copied()));
    let gap = (after[0] - before[before.len() - 1]).max(before[0] - after[after.len() - 1]);
    (gap > 0.0 && before.len().min(after.len()) >= LEAST_RUNS_APART).then_some(gap)
}

fn in_run<'a>(pair: &Pair, side: usize, run: &'a Totals) -> Option<&'a FunctionTotals> {
    run.functions.get(pair[side]?.0)
}
