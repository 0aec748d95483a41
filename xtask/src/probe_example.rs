//! `skink-probe`'s example, built with each of its features. One build of the workspace cannot have them all.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;

use crate::{cargo, run, workspace};

const FEATURES: [Option<&str>; 3] = [None, Some("no-probes"), Some("itt")];

fn path(feature: Option<&str>) -> PathBuf {
    workspace().join("target/probe-example").join(feature.unwrap_or("default"))
}

/// # Panics
/// If it has not been built.
pub fn built(feature: Option<&str>) -> PathBuf {
    let path = path(feature);
    assert!(path.exists(), "{} is missing: `cargo xtask test` builds it", path.display());
    path
}

pub fn build() -> Result<()> {
    let target = workspace().join("target");
    fs::create_dir_all(path(None).with_file_name(""))?;
    FEATURES.into_iter().try_for_each(|feature| {
        let mut build = cargo();
        build
            .args(["build", "--locked", "--package", "skink-probe", "--example", "calls", "--target-dir"])
            .arg(&target);
        run(build.args(feature.iter().flat_map(|feature| ["--features", feature])))?;
        Ok(fs::copy(target.join("debug/examples/calls"), path(feature)).map(drop)?)
    })
}
