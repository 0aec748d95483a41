//! Parses and writes JSON for the formats that use it.

use anyhow::Result;
use serde::de::DeserializeOwned;
use skink_profile::input::ReadError;

pub fn parse<T: DeserializeOwned>(json: &str) -> Result<T> {
    Ok(serde_json::from_str(json).map_err(|error| ReadError::of_json(&error, json))?)
}

/// Writes whole numbers without `.0`, because some readers insist on integers.
pub fn write_json(out: &mut dyn std::io::Write, value: &impl serde::Serialize) -> std::io::Result<()> {
    struct Plain;
    impl serde_json::ser::Formatter for Plain {
        fn write_f64<W: ?Sized + std::io::Write>(&mut self, out: &mut W, number: f64) -> std::io::Result<()> {
            write!(out, "{number}")
        }
    }
    value.serialize(&mut serde_json::Serializer::with_formatter(&mut *out, Plain))?;
    writeln!(out)
}
