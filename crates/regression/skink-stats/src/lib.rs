//! Compares benchmark results, and finds changes in their histories.
//!
//! Everything here is a function of its arguments: there is no I/O, and only [`simulate`] draws random numbers,
//! from a seed. Values must be finite. `docs/statistics.md` gives the methods and their error rates.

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

/// Which way a metric goes when the program improves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Better {
    #[default]
    Lower,
    Higher,
}

impl Better {
    /// Positive for a change that is for the worse.
    pub fn worsening(self, change: f64) -> f64 {
        match self {
            Better::Lower => change,
            Better::Higher => -change,
        }
    }
}
