//! Builds requests for Pyroscope's ingest API, in the form of its own Node.js client: the body is a gzipped pprof.

use std::collections::BTreeMap;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use skink_formats::pprof;
use skink_profile::{Measure, Profile};

use crate::content::{excerpt, label_name};
use crate::environment::SERVICE_NAME;
use crate::request::{Request, gzip};

/// Pyroscope files a whole pprof under one name, which for these is `process_cpu`, `wall` and `memory`.
const GROUPS: [&[Measure]; 3] =
    [&[Measure::CpuTime], &[Measure::ElapsedTime], &[Measure::LiveBytes, Measure::AllocatedBytes]];

/// Returns a request for each group of measures that has samples.
pub fn requests(profile: &Profile, resource: &BTreeMap<String, String>) -> Vec<Request> {
    let run = &profile.run;
    let query = format!(
        "?format=pprof&from={}&name={}&spyName=skink&until={}&sampleRate={}",
        run.started_unix_ms / 1000,
        utf8_percent_encode(&series_name(resource), NON_ALPHANUMERIC),
        (run.started_unix_ms + run.duration_us / 1000) / 1000,
        run.rate_hz
    );
    let request = |pprof: Vec<u8>| Request {
        query: query.clone(),
        headers: vec![("content-type", "application/octet-stream".to_owned())],
        body: gzip(&pprof),
    };
    GROUPS.iter().filter_map(|group| pprof::encode_excerpt(profile, &excerpt(group))).map(request).collect()
}

/// Returns `service{key=value,key=value}`. That syntax has no escapes, so `_` replaces what it cannot hold.
fn series_name(resource: &BTreeMap<String, String>) -> String {
    let is_allowed = |character: char| character.is_ascii_alphanumeric() || "-./".contains(character);
    let service = resource[SERVICE_NAME].replace(|character| !is_allowed(character), "_");
    let labels = resource.iter().filter(|(key, _)| *key != SERVICE_NAME);
    let label = |(key, value): (&String, &String)| {
        format!("{}={}", label_name(key), value.replace(['{', '}', ',', '='], "_"))
    };
    format!("{service}{{{}}}", Vec::from_iter(labels.map(label)).join(","))
}
