//! `skink-probe`'s example, built with each of its features. One build of the workspace cannot have them all.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;

use crate::build::{Build, output_folder};
use crate::platform::Architecture;
use crate::run;

const FEATURES: [Option<&str>; 3] = [None, Some("no-probes"), Some("itt")];

fn path(architecture: &Architecture, feature: Option<&str>) -> PathBuf {
    architecture.target_folder().join("probe-example").join(feature.unwrap_or("default"))
}

/// # Panics
///
/// Panics if the example has not been built.
pub fn built(feature: Option<&str>) -> PathBuf {
    let path = path(Architecture::tested(), feature);
    assert!(path.exists(), "{} is missing: `cargo xtask test` builds it", path.display());
    path
}

pub fn build(build: &Build, with_features: bool) -> Result<()> {
    let example = output_folder(build.architecture).join("examples/calls");
    fs::create_dir_all(path(build.architecture, None).with_file_name(""))?;
    FEATURES.into_iter().filter(|feature| with_features || feature.is_none()).try_for_each(|feature| {
        let mut command = build.cargo("build");
        command.args(["--quiet", "--package", "skink-probe", "--example", "calls"]);
        run(command.args(feature.iter().flat_map(|feature| ["--features", feature])))?;
        Ok(fs::copy(&example, path(build.architecture, feature)).map(drop)?)
    })
}
