//! A search's results so far. They are saved after each step, so that an interrupted search can resume.

use serde::{Deserialize, Deserializer, Serialize};

use super::git::Commit;

#[derive(Default, Serialize, Deserialize)]
pub struct Journal {
    /// The change from the good end to the bad end, once it has been measured.
    #[serde(deserialize_with = "measured_percent")]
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
        #[serde(deserialize_with = "percent")]
        percent: f64,
        rounds: usize,
    },
    Skipped {
        reason: String,
    },
}

/// A change from zero is infinite, which JSON stores as `null`.
fn percent<'de, D: Deserializer<'de>>(stored: D) -> Result<f64, D::Error> {
    Ok(Option::deserialize(stored)?.unwrap_or(f64::INFINITY))
}

/// A journal is saved only after its ends were measured.
fn measured_percent<'de, D: Deserializer<'de>>(stored: D) -> Result<Option<f64>, D::Error> {
    percent(stored).map(Some)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_from_zero_survives_saving() {
        let commit = Commit { hash: "a".into(), subject: "b".into(), author: "c".into() };
        let judgement =
            Judgement::Measured { is_bad: true, is_clear: true, percent: f64::INFINITY, rounds: 5 };
        let saved = Journal { percent: Some(f64::INFINITY), steps: vec![Step { commit, judgement }] };
        let read: Journal = serde_json::from_slice(&serde_json::to_vec(&saved).unwrap()).unwrap();
        assert_eq!(read.percent, saved.percent);
        assert!(matches!(read.steps[0].judgement, Judgement::Measured { percent: f64::INFINITY, .. }));
    }
}
