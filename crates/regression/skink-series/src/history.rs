//! The model that every reader produces: a series of points for each benchmark.

use anyhow::{Result, ensure};
use skink_stats::Better;

use crate::time::Time;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct History {
    pub series: Vec<Series>,
    /// Sentences for the user about what was left out or assumed.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Series {
    pub name: String,
    pub traits: Traits,
    /// The oldest point comes first, and the replicates of a revision are adjacent.
    pub points: Vec<Point>,
    /// The timings within the processes that gave the points. They are read only for a comparison.
    pub samples: Vec<f64>,
}

/// A benchmark's metadata, as far as the file gives it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Traits {
    pub unit: Option<String>,
    pub better: Option<Better>,
    /// Whether the heading may name a rate or a cost, as `insert_rows_s` does. It matters only without `better`.
    pub has_unclear_direction: bool,
    pub threshold_percent: Option<f64>,
    /// Whether the benchmark's owners have turned alerts off.
    pub is_muted: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Point {
    /// The value is always finite.
    pub value: f64,
    pub revision: Option<String>,
    pub time: Option<Time>,
}

impl Series {
    pub fn values(&self) -> Vec<f64> {
        self.points.iter().map(|point| point.value).collect()
    }

    /// Fails if the direction is neither stated nor safe to assume.
    pub fn check_direction(&self) -> Result<()> {
        ensure!(
            self.traits.better.is_some() || !self.traits.has_unclear_direction,
            "{} may be a rate or a cost. Say which with --higher-is-better or --lower-is-better",
            self.name
        );
        Ok(())
    }

    /// Whether a point has the same revision as the previous one.
    pub fn is_replicate(&self, index: usize) -> bool {
        let revision = &self.points[index].revision;
        index > 0 && revision.is_some() && *revision == self.points[index - 1].revision
    }
}
