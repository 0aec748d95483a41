//! What a profile holds in time beside its samples.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Category;

/// Something that happened on a thread, such as a garbage collection.
#[derive(Clone, Debug, PartialEq)]
pub struct Marker {
    pub name: String,
    pub detail: String,
    pub fields: BTreeMap<String, FieldValue>,
    pub category: Category,
    pub start_us: u64,
    /// Nothing, for an instant.
    pub end_us: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum FieldValue {
    Integer(i64),
    /// Always finite.
    Number(f64),
    Text(String),
}

/// A quantity of one process, such as the size of its heap.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Counter {
    pub name: String,
    pub pid: u32,
    /// Each time, in microseconds and in order, with the value from then on.
    pub points: Vec<(u64, i64)>,
}

impl Marker {
    pub fn instant(name: impl Into<String>, category: Category, time_us: u64) -> Self {
        let (detail, fields) = Default::default();
        Marker { name: name.into(), detail, fields, category, start_us: time_us, end_us: None }
    }
}

impl Counter {
    /// Its least, greatest and last values.
    pub fn extremes_and_last(&self) -> Option<[i64; 3]> {
        let values = || self.points.iter().map(|&(_, value)| value);
        Some([values().min()?, values().max()?, values().next_back()?])
    }
}

impl fmt::Display for FieldValue {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            FieldValue::Integer(value) => value.fmt(formatter),
            FieldValue::Number(value) => value.fmt(formatter),
            FieldValue::Text(value) => value.fmt(formatter),
        }
    }
}
