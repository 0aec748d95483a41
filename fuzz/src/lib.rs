//! Fuzz targets. Each passes arbitrary bytes through a parser and everything that uses its result, none of which may
//! panic, hang or exhaust memory.
//!
//! `inputs/TARGET` has the seeds, and every input that once caused a failure. `cargo xtask fuzz` looks for more.

#![forbid(unsafe_code)]

mod files;
mod recording;

use skink_profile::{Profile, analysis, firefox};

/// A fuzz target. It returns whether the input was accepted as valid.
pub type Target = fn(&[u8]) -> bool;

pub const TARGETS: [(&str, Target); 6] = [
    ("records", recording::records),
    ("v8-tables", recording::v8_tables),
    ("perf-map", recording::perf_map),
    ("jitdump", recording::jitdump),
    ("profiles", files::profiles),
    ("series", files::series),
];

/// Checks that an accepted profile can be analysed, saved and opened again.
fn exercise(profile: &Profile) {
    analysis::function_weights(profile);
    skink_explain::findings(profile);
    let mut saved = Vec::new();
    firefox::write(profile, &mut saved).expect("memory can be written");
    firefox::read(&saved[..]).expect("a saved profile opens");
}
