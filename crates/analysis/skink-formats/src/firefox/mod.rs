//! Imports other tools' Firefox Profiler files: the Gecko format that Firefox writes, and the processed format that
//! samply also writes.
//!
//! Versions differ mostly in where a table or a column is stored, so the readers try every known position instead of
//! upgrading a file version by version.

mod cell;
mod frames;
mod gecko;
mod markers;
mod meta;
mod processed;
mod threads;

use anyhow::{Result, ensure};
use serde::Deserialize;
use skink_profile::Profile;

use self::meta::Meta;
use crate::draft::Draft;
use crate::json::parse;

const NEWEST_GECKO: u32 = 36;
const NEWEST_PROCESSED: u32 = 75;

pub fn read(json: &str) -> Result<Profile> {
    #[derive(Deserialize)]
    struct Head {
        meta: Meta,
    }
    let (Head { meta }, mut draft) = (parse(json)?, Draft::default());
    let check = |format: &str, found: u32, newest: u32| {
        ensure!(
            found <= newest,
            "it has version {found} of the {format} format, and Skink reads up to {newest}"
        );
        Ok(())
    };
    // The first processed profiles had no version of their own.
    if meta.preprocessed_profile_version.is_some() || json.contains(r#""funcTable""#) {
        check("processed", meta.preprocessed_profile_version.unwrap_or(0), NEWEST_PROCESSED)?;
        processed::add(parse(json)?, &meta, &mut draft)?;
    } else {
        check("Gecko", meta.version, NEWEST_GECKO)?;
        gecko::add(json, &meta, &mut draft)?;
    }
    let addresses =
        draft.profile.functions.values().filter(|function| function.name.starts_with("0x")).count();
    if 2 * addresses > draft.profile.functions.len() {
        draft.warn("Most of its functions are bare addresses. Open it in its own tool first, and save it again with symbols.");
    }
    let run = &mut draft.profile.run;
    run.rate_hz = (1000.0 / meta.interval.unwrap_or(1.0)).round() as u32;
    run.started_unix_ms = meta.start_time.unwrap_or(0.0) as u64;
    draft.finish("a Firefox profile")
}
