//! One event of a trace. Writers differ in their types: Hermes, for one, puts numbers in strings.

use std::borrow::Cow;
use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

/// A process id and a thread id.
pub type ThreadId = (u32, u32);

#[derive(Deserialize)]
pub struct Event {
    #[serde(default, deserialize_with = "lenient_text")]
    pub ph: String,
    #[serde(default, deserialize_with = "lenient_text")]
    pub name: String,
    #[serde(default, deserialize_with = "lenient_text")]
    pub cat: String,
    #[serde(default)]
    pub pid: Value,
    #[serde(default)]
    pub tid: Value,
    #[serde(default)]
    pub id: Value,
    /// It is NaN if it is missing or not a number.
    #[serde(default = "not_a_number", deserialize_with = "lenient_number")]
    pub ts: f64,
    /// It is 0 if it is missing, and NaN if it is not a number.
    #[serde(default, deserialize_with = "lenient_number")]
    pub dur: f64,
    /// A sample's key in the trace's `stackFrames`.
    #[serde(default)]
    pub sf: Value,
    #[serde(default)]
    pub args: Value,
}

impl Event {
    /// An id that is text or wider than 32 bits is hashed, so that it stays apart from the others.
    pub fn thread(&self) -> ThreadId {
        let id = |value: &Value| {
            let exact = number(value).filter(|&id| f64::from(id as u32) == id);
            let hashed = || FxBuildHasher.hash_one(text(value)) as u32 >> 1;
            if value.is_null() { 0 } else { exact.map_or_else(hashed, |id| id as u32) }
        };
        (id(&self.pid), id(&self.tid))
    }
}

/// Reads a number, which may be in a string.
pub fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.parse().ok())
}

/// Reads a string, or spells out any other value but `null`.
pub fn text(value: &Value) -> Cow<'_, str> {
    match value {
        Value::String(text) => text.into(),
        Value::Null => "".into(),
        other => other.to_string().into(),
    }
}

fn not_a_number() -> f64 {
    f64::NAN
}

fn lenient_number<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    Ok(number(&Value::deserialize(deserializer)?).unwrap_or(f64::NAN))
}

fn lenient_text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    Ok(match Value::deserialize(deserializer)? {
        Value::String(text) => text,
        other => text(&other).into_owned(),
    })
}
