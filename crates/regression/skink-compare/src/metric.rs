//! The quantity that is measured in each run.

use anyhow::{Context, Result, bail, ensure};
use regex_lite::Regex;
use skink_series::{Traits, number, perfherder};

use crate::program::FinishedRun;

#[derive(Clone, Debug)]
pub enum Metric {
    Wall,
    Cpu,
    Memory,
    /// The bytes that the program allocates, estimated from samples.
    Allocated,
    /// Holds the name of the suite or subtest to use, which is needed if there are several.
    Perfherder(Option<String>),
    Pattern(Regex),
}

impl Metric {
    pub fn pattern(text: &str) -> Result<Self> {
        Ok(Metric::Pattern(Regex::new(text).with_context(|| format!("{text} is not a regular expression"))?))
    }

    /// JSON output holds these names: they cannot change.
    pub fn name(&self) -> &'static str {
        match self {
            Metric::Wall => "wall",
            Metric::Cpu => "cpu",
            Metric::Memory => "memory",
            Metric::Allocated => "allocated",
            Metric::Perfherder(_) => "perfherder",
            Metric::Pattern(_) => "pattern",
        }
    }

    pub(crate) fn is_printed(&self) -> bool {
        matches!(self, Metric::Perfherder(_) | Metric::Pattern(_))
    }

    /// Extracts the value from a run. An error is worded to follow the command's text, as in "printed no number".
    pub(crate) fn of(&self, run: &FinishedRun) -> Result<(f64, Traits)> {
        let in_unit = |unit: &str| Traits { unit: Some(unit.to_owned()), ..Traits::default() };
        match self {
            Metric::Wall => Ok((run.wall.as_secs_f64(), in_unit("s"))),
            Metric::Cpu => Ok((run.cpu.as_secs_f64(), in_unit("s"))),
            Metric::Memory => Ok((run.peak_bytes as f64, in_unit("bytes"))),
            Metric::Allocated => Ok((run.allocated_bytes as f64, in_unit("bytes"))),
            Metric::Perfherder(name) => from_perfherder(&run.outputs.join("\n"), name.as_deref()),
            Metric::Pattern(pattern) => {
                let found = run.outputs.iter().find_map(|output| pattern.captures_iter(output).last());
                let found = found.with_context(|| format!("printed nothing that matches {pattern}"))?;
                let text = found.iter().skip(1).flatten().next().map_or(&found[0], |group| group.as_str());
                Ok((
                    number::parse(text)
                        .with_context(|| format!("printed {text:?}, which is not a number"))?,
                    Traits::default(),
                ))
            }
        }
    }
}

/// Picks the named result. Without a name, it picks the only suite's value, or else the only result.
fn from_perfherder(output: &str, name: Option<&str>) -> Result<(f64, Traits)> {
    let mut all = perfherder::in_log(output).context("printed bad data")?;
    ensure!(!all.is_empty(), "printed no result in a line with {}", perfherder::PREFIX);
    let names = Vec::from_iter(all.iter().map(|found| &*found.name)).join(", ");
    let has_suite = all.iter().any(|found| !found.is_subtest);
    all.retain(|found| name.map_or(found.is_subtest != has_suite, |name| found.name == name));
    match all.pop() {
        Some(last) if all.iter().all(|earlier| earlier.name == last.name) => {
            Ok((last.values[0], last.traits))
        }
        _ => bail!("printed these results, of which --test must name one: {names}"),
    }
}
