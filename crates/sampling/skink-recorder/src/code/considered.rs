//! What a compiler saw and tried, for an engine that reports it.

use skink_profile::decisions::Attempt;

use super::Position;

/// What a compiler reported about one position in its code.
pub struct Considered {
    pub position: Position,
    pub types: Vec<SeenTypes>,
    pub attempts: Vec<Attempt>,
}

pub struct SeenTypes {
    pub value: String,
    pub machine_type: Option<String>,
    pub names: Vec<String>,
}
