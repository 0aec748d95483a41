//! Reads OpenTelemetry's environment variables. As its specification says, an empty one counts as unset.

use std::collections::BTreeMap;
use std::env::{self, VarError};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use percent_encoding::percent_decode_str;

pub const SERVICE_NAME: &str = "service.name";
const UNKNOWN_SERVICE: &str = "unknown_service";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Variable {
    pub name: String,
    pub value: String,
}

impl Variable {
    pub fn read(name: &str) -> Result<Option<Self>> {
        match env::var(name) {
            Ok(value) if !value.trim().is_empty() => {
                Ok(Some(Variable { name: name.to_owned(), value: value.trim().to_owned() }))
            }
            Err(VarError::NotUnicode(_)) => bail!("{name} is not UTF-8"),
            _ => Ok(None),
        }
    }

    /// Reads an exporter's option, such as `HEADERS`, from the variable for profiles or else from that for all signals.
    pub fn of_exporter(option: &str) -> Result<Option<Self>> {
        let own = Self::read(&format!("OTEL_EXPORTER_OTLP_PROFILES_{option}"))?;
        if own.is_some() { Ok(own) } else { Self::read(&format!("OTEL_EXPORTER_OTLP_{option}")) }
    }

    /// Parses `key=value,key=value` with percent-encoding. An error does not quote the text, which may be a credential.
    pub fn pairs(&self) -> Result<Vec<(String, String)>> {
        let decode = |text: &str| Some(percent_decode_str(text.trim()).decode_utf8().ok()?.into_owned());
        let pair = |entry: &str| {
            let (key, value) = entry.split_once('=')?;
            Some((decode(key).filter(|key| !key.is_empty())?, decode(value)?))
        };
        let entries = self.value.split(',').zip(1..).filter(|(entry, _)| !entry.trim().is_empty());
        entries
            .map(|(entry, number)| {
                pair(entry).with_context(|| {
                    format!(
                        "entry {number} of {} is not KEY=VALUE in UTF-8. Write a comma in a value as %2C",
                        self.name
                    )
                })
            })
            .collect()
    }
}

/// Returns the attributes of what is profiled. `tags` override `OTEL_SERVICE_NAME`, which overrides
/// `OTEL_RESOURCE_ATTRIBUTES`. The result always has a `service.name`, and no empty value.
pub fn resource(tags: &[(String, String)]) -> Result<BTreeMap<String, String>> {
    ensure!(
        tags.iter().all(|(key, value)| !key.is_empty() && !value.is_empty()),
        "a --tag needs both a key and a value"
    );
    // Pyroscope spells the key in this way, and refuses a profile that has both.
    let renamed = |(key, value): (String, String)| {
        (if key == "service_name" { SERVICE_NAME.to_owned() } else { key }, value)
    };
    let mut attributes = BTreeMap::new();
    if let Some(variable) = Variable::read("OTEL_RESOURCE_ATTRIBUTES")? {
        attributes.extend(variable.pairs()?.into_iter().filter(|(_, value)| !value.is_empty()).map(renamed));
    }
    if let Some(variable) = Variable::read("OTEL_SERVICE_NAME")? {
        attributes.insert(SERVICE_NAME.to_owned(), variable.value);
    }
    attributes.extend(tags.iter().cloned().map(renamed));
    attributes.entry(SERVICE_NAME.to_owned()).or_insert_with(|| UNKNOWN_SERVICE.to_owned());
    Ok(attributes)
}

/// Returns the limit on one request. It is `None` for a value of 0, which means no limit.
pub fn timeout() -> Result<Option<Duration>> {
    let Some(Variable { name, value }) = Variable::of_exporter("TIMEOUT")? else {
        return Ok(Some(DEFAULT_TIMEOUT));
    };
    let ms = value.parse::<u32>().ok().with_context(|| format!("{name} must be a number of milliseconds"))?;
    Ok((ms > 0).then(|| Duration::from_millis(ms.into())))
}

pub fn uses_gzip() -> Result<bool> {
    let Some(Variable { name, value }) = Variable::of_exporter("COMPRESSION")? else { return Ok(true) };
    match value.to_lowercase().as_str() {
        "gzip" => Ok(true),
        "none" => Ok(false),
        _ => bail!("{name} must be gzip or none"),
    }
}
