//! Reads and writes other profilers' files. `docs/formats.md` says what each keeps.
//!
//! A reader trusts nothing: it checks every index, and builds its profile through a `Draft`, which has the limits.

#![forbid(unsafe_code)]

pub mod chrome_trace;
pub mod collapsed;
pub mod cpuprofile;
mod damage;
mod draft;
mod firefox;
mod functions;
mod json;
mod paths;
mod perf_script;
pub mod pprof;
mod time_only;

use std::io::Read;

use anyhow::{Result, bail};
use serde::Deserialize;
use serde::de::IgnoredAny;
use skink_profile::Profile;
use skink_profile::input::{Input, ReadError};

use crate::json::parse;

const UNKNOWN_FORMAT: &str = "it is not a profile. Skink reads its own, the Firefox Profiler's, .cpuprofile, \
                              Chrome's traces, pprof, collapsed stacks and what `perf script` prints";

/// Reads any profile, gzipped or not. The format goes by the content.
pub fn read(file: &mut dyn Read) -> Result<Profile> {
    let input = Input::open(file)?;
    let start = input.start_text();
    if input.start().starts_with(b"PERFILE2") {
        bail!("it is a perf.data. Save what `perf script` prints of it, and read that");
    } else if pprof::begins(input.start()) {
        pprof::read(&input.bytes()?)
    } else if is_json(&start) {
        read_json(&input.text()?)
    } else if start.contains('\0') {
        bail!(UNKNOWN_FORMAT)
    } else {
        let text = input.lossy_text()?;
        let text = if text.contains('\n') { text } else { text.replace('\r', "\n") };
        match text.lines().find(|line| !line.trim().is_empty() && !line.starts_with('#')) {
            Some(line) if perf_script::begins(line) => perf_script::read(&text),
            _ if start.lines().any(perf_script::is_frame) => {
                bail!("its samples have no times. Add `time` to `perf script -F`")
            }
            Some(line) if collapsed::begins(line) => collapsed::read(&text),
            _ => bail!(UNKNOWN_FORMAT),
        }
    }
}

/// Collapsed stacks may begin with `[unknown]` or `{closure}`.
fn is_json(start: &str) -> bool {
    let mut marks = start.chars().filter(|character| !character.is_whitespace());
    matches!(
        (marks.next(), marks.next()),
        (Some('{'), None | Some('"' | '}')) | (Some('['), None | Some('{'))
    )
}

fn read_json(json: &str) -> Result<Profile> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Keys {
        meta: Option<IgnoredAny>,
        threads: Option<IgnoredAny>,
        nodes: Option<IgnoredAny>,
        head: Option<IgnoredAny>,
        trace_events: Option<IgnoredAny>,
    }
    if json.trim_start().starts_with('[') {
        return chrome_trace::read_array(json);
    }
    match skink_profile::firefox::parse(json) {
        Err(ReadError::Foreign) => {}
        own => return Ok(own?),
    }
    match parse(json)? {
        Keys { meta: Some(_), threads: Some(_), .. } => firefox::read(json),
        Keys { nodes: Some(_), .. } => cpuprofile::read(json),
        Keys { head: Some(_), .. } => {
            bail!("it is a .cpuprofile of the old form, with `head` in place of `nodes`")
        }
        Keys { trace_events: Some(_), .. } => chrome_trace::read_object(json),
        _ => bail!(UNKNOWN_FORMAT),
    }
}
