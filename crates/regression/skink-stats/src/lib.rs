//! Compares benchmark results, and finds change points in their histories. Benchmarks often have several modes,
//! outliers and autocorrelation, which a plain t-test would mistake for changes.
//!
//! Every function is pure: there is no I/O, and only [`simulate`] draws random numbers, from a seed. Callers must
//! pass finite values. `docs/statistics.md` gives the methods and their error rates.
//!
//! Inside the crate, a *level* is a value on the working scale, which is usually its logarithm. A *step* is a
//! difference of levels.

#![forbid(unsafe_code)]

pub mod changes;
pub mod compare;
mod modes;
mod scale;
mod shift;
pub mod simulate;
pub mod summary;

pub use modes::{Mode, modes};
pub use shift::{Shift, ShiftKind};

/// The direction in which a metric moves when the program improves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Better {
    #[default]
    Lower,
    Higher,
}

impl Better {
    /// Returns the change with a sign that is positive for a regression.
    pub fn worsening(self, change: f64) -> f64 {
        match self {
            Better::Lower => change,
            Better::Higher => -change,
        }
    }
}
