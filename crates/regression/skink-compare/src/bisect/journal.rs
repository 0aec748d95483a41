//! A search's results so far. They are saved after each step, so that an interrupted search can resume.

use serde::{Deserialize, Serialize};

use super::git::Commit;

#[derive(Default, Serialize, Deserialize)]
pub struct Journal {
    /// The change from the good end to the bad end, once it has been measured.
    pub percent: Option<f64>,
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    pub commit: Commit,
    pub judgement: Judgement,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Judgement {
    /// `percent` is the change from the good end.
    Measured {
        is_bad: bool,
        is_clear: bool,
        percent: f64,
        rounds: usize,
    },
    Skipped {
        reason: String,
    },
}
