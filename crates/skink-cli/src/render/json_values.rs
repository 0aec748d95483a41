//! Values that the JSON of several commands shares. Programs depend on these names: add to them, but never change one.

use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use serde_json::Value;
use skink_profile::{Function, FunctionKind, Profile, Unit};

use crate::measure::unit_key;

/// A weight under a key that ends in its unit, such as `self_ms` or `self_bytes`. It serializes as an object with
/// that one field, which is meant to be flattened into its row.
pub struct Amount {
    prefix: &'static str,
    unit: Unit,
    /// In milliseconds, bytes or events.
    pub value: f64,
}

impl Amount {
    pub fn new(prefix: &'static str, weight: u64, unit: Unit) -> Self {
        Self::of_mean(prefix, weight as f64, unit)
    }

    /// Rounds a weight, which may be negative, to a whole number of its unit.
    pub fn of_mean(prefix: &'static str, weight: f64, unit: Unit) -> Self {
        let scale = if unit == Unit::Microseconds { 1000.0 } else { 1.0 };
        Amount { prefix, unit, value: weight.round() / scale }
    }

    pub fn of_ns(prefix: &'static str, nanoseconds: u64) -> Self {
        Amount { prefix, unit: Unit::Microseconds, value: ms_of_ns(nanoseconds) }
    }
}

impl Serialize for Amount {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (mut map, key) =
            (serializer.serialize_map(Some(1))?, [self.prefix, unit_key(self.unit)].concat());
        if self.unit == Unit::Microseconds {
            map.serialize_entry(&key, &self.value)?;
        } else {
            map.serialize_entry(&key, &(self.value as i64))?;
        }
        map.end()
    }
}

/// Adds the fields of one object to another.
pub fn joined(mut object: Value, more: Value) -> Value {
    if let (Value::Object(fields), Value::Object(more)) = (&mut object, more) {
        fields.extend(more);
    }
    object
}

#[derive(Serialize)]
pub struct Identity<'a> {
    name: &'a str,
    file: Option<&'a str>,
    line: Option<u32>,
    column: Option<u32>,
    library: Option<&'a str>,
    kind: &'static str,
}

pub fn ms(microseconds: u64) -> f64 {
    microseconds as f64 / 1000.0
}

pub fn identity<'a>(profile: &'a Profile, function: &'a Function) -> Identity<'a> {
    Identity {
        name: &function.name,
        file: function.file.as_deref(),
        line: function.line,
        column: function.column,
        library: function.library.map(|library| profile.libraries[library].path.as_str()),
        kind: match function.kind {
            FunctionKind::Guest => "guest",
            FunctionKind::Native => "native",
            FunctionKind::Note => "note",
        },
    }
}

pub fn ms_of_ns(nanoseconds: u64) -> f64 {
    nanoseconds as f64 / 1e6
}
