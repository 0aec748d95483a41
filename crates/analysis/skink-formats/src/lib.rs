//! Imports and exports other profilers' files, so that every Skink command works on them and their tools open Skink's
//! profiles. `docs/formats.md` says what each format keeps.
//!
//! [`read`] detects the format from the content. A reader treats its file as untrusted: it checks every index, and
//! builds the profile through a `Draft`, which enforces the size limits. Errors are clauses about the file, such as
//! "it is cut short", so the caller must put the file's name before them.
//!
//! A writer exports weights in the unit of the profile's measure. The `cpuprofile` and `chrome_trace` writers refuse
//! any measure but thread time, and the `heapprofile` writer any but bytes.

#![forbid(unsafe_code)]

mod call_frame;
pub mod chrome_trace;
pub mod collapsed;
pub mod cpuprofile;
mod damage;
mod draft;
mod excerpt;
mod firefox;
mod functions;
pub mod heapprofile;
mod json;
mod node_tree;
pub mod otlp;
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

pub use crate::excerpt::Excerpt;
use crate::json::parse;

const UNKNOWN_FORMAT: &str = "it is not a profile. Skink reads its own, the Firefox Profiler's, .cpuprofile, \
                              .heapprofile, Chrome's traces, pprof, collapsed stacks and what `perf script` prints";

/// Reads a profile in any supported format, gzipped or not.
pub fn read(file: &mut dyn Read) -> Result<Profile> {
    let input = Input::open(file)?;
    let start = input.start_text();
    if input.start().starts_with(b"PERFILE2") {
        bail!("it is a perf.data. Save what `perf script` prints of it, and read that");
    } else if input.start().starts_with(skink_profile::journal::MAGIC) {
        Ok(skink_profile::journal::read(&input.bytes()?)?)
    } else if pprof::is_start_of_file(input.start()) {
        pprof::read(&input.bytes()?)
    } else if is_json(&start) {
        read_json(&input.text()?)
    } else if start.contains('\0') {
        bail!(UNKNOWN_FORMAT)
    } else {
        let text = input.lossy_text()?;
        let text = if text.contains('\n') { text } else { text.replace('\r', "\n") };
        let lines = || text.lines().filter(|line| !line.trim().is_empty() && !line.starts_with('#'));
        // A heading of `perf script` may end in a number, as a collapsed stack does.
        if perf_script::has_time_or_frames(lines()) {
            perf_script::read(&text)
        } else if collapsed::is_start_of_file(lines()) {
            collapsed::read(&text)
        } else if lines().next().is_some_and(perf_script::is_one_line_sample) {
            perf_script::read(&text)
        } else {
            bail!(UNKNOWN_FORMAT)
        }
    }
}

/// Looks at two characters, because collapsed stacks may begin with `[unknown]` or `{closure}`.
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
        head: Option<Head>,
        snapshot: Option<IgnoredAny>,
        stack_frames: Option<IgnoredAny>,
        trace_events: Option<IgnoredAny>,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Head {
        self_size: Option<IgnoredAny>,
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
        Keys { snapshot: Some(_), nodes: Some(_), .. } => {
            bail!(
                "it is a heap snapshot, which Skink does not read. Open it in the Memory panel of Chrome's DevTools"
            )
        }
        Keys { nodes: Some(_), .. } => cpuprofile::read(json),
        Keys { head: Some(Head { self_size: Some(_) }), .. } => heapprofile::read(json),
        Keys { head: Some(_), .. } => {
            bail!(
                "it is a .cpuprofile of the old form, with `head` in place of `nodes`. Record it again with a current Chrome or Node.js"
            )
        }
        Keys { trace_events: Some(_), .. } | Keys { stack_frames: Some(_), .. } => {
            chrome_trace::read_object(json)
        }
        _ => bail!(UNKNOWN_FORMAT),
    }
}
