//! Exports OTLP, with a profile for each measure that has samples.

use std::collections::BTreeMap;
use std::io::{self, Write};

use prost::Message;
use skink_profile::{Measure, Profile};

use super::dictionary::Dictionary;
use super::proto::{
    self, AnyValue, InstrumentationScope, KeyValue, Request, Resource, ResourceProfiles, Sample,
    ScopeProfiles, Value, ValueType,
};
use crate::pprof::proto::File;
use crate::{Excerpt, pprof};

/// Writes the message uncompressed. `resource` has the attributes of what was profiled, such as `service.name`.
pub fn write(profile: &Profile, resource: &BTreeMap<String, String>, out: &mut dyn Write) -> io::Result<()> {
    out.write_all(
        &translate(&pprof::build(profile, None), profile, &profile.measures(), resource).encode_to_vec(),
    )
}

/// Returns the message uncompressed, or `None` if the excerpt has no samples.
pub fn encode_excerpt(
    profile: &Profile,
    excerpt: &Excerpt,
    resource: &BTreeMap<String, String>,
) -> Option<Vec<u8>> {
    let file = pprof::build(profile, Some(excerpt));
    let measures = Vec::from_iter(excerpt.measures.iter().rev().cloned());
    (!file.samples.is_empty()).then(|| translate(&file, profile, &measures, resource).encode_to_vec())
}

/// The profiles have the order of `measures`, and a viewer shows the first.
fn translate(
    file: &File,
    profile: &Profile,
    measures: &[Measure],
    resource: &BTreeMap<String, String>,
) -> Request {
    let mut dictionary = Dictionary::default();
    let locations = Vec::from_iter(file.locations.iter().map(|location| dictionary.location(file, location)));
    let identities = Vec::from_iter(file.samples.iter().map(|sample| {
        let stack = dictionary.stack(sample.locations.iter().map(|&id| locations[id as usize - 1]).collect());
        (stack, Vec::from_iter(sample.labels.iter().filter_map(|label| dictionary.label(file, label))))
    }));

    let translate_measure = |measure: &Measure| {
        let (name, unit, _) = pprof::sample_type(measure);
        let is = |index: u64, text: &str| file.strings[index as usize] == text.as_bytes();
        let column = file.sample_types.iter().rposition(|kind| is(kind.name, name) && is(kind.unit, unit))?;
        let values = file.samples.iter().map(|sample| sample.values[column]);
        let samples = Vec::from_iter(values.zip(&identities).filter(|&(value, _)| value != 0).map(
            |(value, (stack, attributes))| Sample {
                stack: *stack,
                attributes: attributes.clone(),
                values: vec![value],
            },
        ));
        if samples.is_empty() {
            return None;
        }
        let mut value_type =
            |name| ValueType { name: dictionary.string(name), unit: dictionary.string(unit) };
        let period = pprof::sampling_period(measure, &profile.run);
        Some(proto::Profile {
            sample_type: value_type(name),
            samples,
            time_unix_nano: file.time_nanos as u64,
            duration_nano: file.duration_nanos as u64,
            period_type: period.map(|(name, _)| value_type(name)),
            period: period.map_or(0, |(_, period)| period),
        })
    };
    let profiles = measures.iter().filter_map(translate_measure).collect();

    let attribute = |(key, value): (&String, &String)| KeyValue {
        key: key.clone(),
        value: AnyValue { value: Some(Value::Text(value.clone())) },
    };
    let scope =
        InstrumentationScope { name: "skink".to_owned(), version: env!("CARGO_PKG_VERSION").to_owned() };
    Request {
        resources: vec![ResourceProfiles {
            resource: Resource { attributes: resource.iter().map(attribute).collect() },
            scopes: vec![ScopeProfiles { scope, profiles }],
        }],
        dictionary: dictionary.finish(),
    }
}
