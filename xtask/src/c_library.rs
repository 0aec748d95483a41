//! Builds the C library, and installs it with its header and pkg-config file.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::build::{Build, output_folder};
use crate::platform::Architecture;
use crate::{TESTED_PACKAGES, run, workspace};

const SHARED_NAME: &str = "libskink.so.0";

/// What Rust's standard library needs, as `rustc --print native-static-libs` gives it.
const STATIC_NEEDS: &str = "-lgcc_s -lutil -lrt -lpthread -lm -ldl";

/// The prefix that the tests use.
pub fn for_tests() -> PathBuf {
    let prefix = test_prefix(Architecture::tested());
    assert!(prefix.exists(), "{} is missing: `cargo xtask test` installs it", prefix.display());
    prefix
}

/// Builds the whole workspace, so that the library's dependencies have the same features as in the tests' build.
pub fn install_for_tests() -> Result<()> {
    run(Build::host().cargo("build").args(TESTED_PACKAGES).args(["--lib", "--tests"]))?;
    copy_for_tests(Architecture::tested())
}

/// The library must have been built already.
pub fn copy_for_tests(architecture: &Architecture) -> Result<()> {
    copy(&output_folder(architecture), &test_prefix(architecture))
}

fn test_prefix(architecture: &Architecture) -> PathBuf {
    architecture.target_folder().join("c-library")
}

pub fn install(prefix: &Path) -> Result<()> {
    run(Build::host().cargo("build").args(["--package", "skink-c", "--release"]))?;
    copy(&workspace().join("target/release"), &std::path::absolute(prefix)?)
}

/// Installs the library that Cargo has put in `built`.
pub fn copy(built: &Path, prefix: &Path) -> Result<()> {
    let libraries = prefix.join("lib");
    for (from, to) in [
        (workspace().join("crates/skink-c/include/skink.h"), prefix.join("include/skink.h")),
        (built.join("libskink_c.a"), libraries.join("libskink.a")),
        (built.join("libskink_c.so"), libraries.join(SHARED_NAME)),
    ] {
        replace(&to, |to| fs::copy(&from, to).map(drop))?;
    }
    replace(&libraries.join("libskink.so"), |to| symlink(SHARED_NAME, to))?;
    replace(&libraries.join("pkgconfig/skink.pc"), |to| fs::write(to, package_file()))
}

/// Removes the old file instead of overwriting it, since a running program may have it mapped.
fn replace(path: &Path, create: impl FnOnce(&Path) -> std::io::Result<()>) -> Result<()> {
    _ = fs::remove_file(path);
    let created = fs::create_dir_all(path.with_file_name("")).and_then(|()| create(path));
    created.with_context(|| format!("cannot write {}", path.display()))
}

fn package_file() -> String {
    format!(
        "prefix=${{pcfiledir}}/../..
libdir=${{prefix}}/lib
includedir=${{prefix}}/include

Name: skink
Description: A sampling profiler for JITs and applications
Version: {}
Cflags: -I${{includedir}}
Libs: -L${{libdir}} -lskink
Libs.private: {STATIC_NEEDS}
",
        env!("CARGO_PKG_VERSION")
    )
}
