//! Builds the command and the C library for the oldest supported system.

use std::path::PathBuf;

use anyhow::Result;
use xtask::{cargo, run, workspace};

use super::symbols;
use super::system::System;
use crate::cross::standard_library;

/// The agent and the trace agent.
const EMBEDDED_LIBRARIES: usize = 2;

pub struct Binaries {
    /// Cargo's output folder.
    pub folder: PathBuf,
    /// The C compiler that linked them.
    pub compiler: PathBuf,
}

pub fn build(system: &System) -> Result<Binaries> {
    // A folder of its own, since these flags would make other builds compile the embedded libraries again.
    let (target, folder) = (system.architecture.rust_target, workspace().join("target/dist-build"));
    let compiler = system.write_compiler(&folder)?;
    // With `--target`, these flags leave build scripts alone, and reach the nested builds of the embedded libraries.
    let mut flags = vec![format!("-Clinker={}", compiler.display())];
    if system.architecture.is_foreign() {
        flags.push(format!(
            "--sysroot={}",
            standard_library::install_optimized(system.architecture)?.display()
        ));
    }
    // One at a time, so that the C library does not get the features that the command turns on.
    for package in ["skink-cli", "skink-c"] {
        let mut build = cargo();
        build.args(["build", "--locked", "--release", "--package", package, "--target", target]);
        build.arg("--target-dir").arg(&folder).env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"));
        build.env(format!("CC_{}", target.replace('-', "_")), &compiler);
        build.env(format!("AR_{}", target.replace('-', "_")), system.program("ar"));
        run(&mut build)?;
    }
    let folder = folder.join(target).join("release");
    symbols::check(&folder.join("skink"), EMBEDDED_LIBRARIES)?;
    symbols::check(&folder.join("libskink_c.so"), 0)?;
    Ok(Binaries { folder, compiler })
}
