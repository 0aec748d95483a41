//! Builds the C library, and installs it with its header and pkg-config file.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::{TESTED_PACKAGES, cargo, run, workspace};

const TEST_PREFIX: &str = "target/c-library";
const SHARED_NAME: &str = "libskink.so.0";

/// What Rust's standard library needs, as `rustc --print native-static-libs` gives it.
const STATIC_NEEDS: &str = "-lgcc_s -lutil -lrt -lpthread -lm -ldl";

/// The prefix that the tests use.
pub fn for_tests() -> PathBuf {
    let prefix = workspace().join(TEST_PREFIX);
    assert!(prefix.exists(), "{} is missing: `cargo xtask test` installs it", prefix.display());
    prefix
}

/// With the whole workspace chosen, its dependencies have the features that the tests have built them with.
pub fn install_for_tests() -> Result<()> {
    install_built(
        &workspace().join(TEST_PREFIX),
        "debug",
        &[&TESTED_PACKAGES[..], &["--lib", "--tests"]].concat(),
    )
}

pub fn install(prefix: &Path) -> Result<()> {
    install_built(&std::path::absolute(prefix)?, "release", &["--package", "skink-c", "--release"])
}

fn install_built(prefix: &Path, profile: &str, arguments: &[&str]) -> Result<()> {
    let target = workspace().join("target");
    run(cargo().args(["build", "--locked", "--target-dir"]).arg(&target).args(arguments))?;
    let (built, libraries) = (target.join(profile), prefix.join("lib"));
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

/// A running program may have the old file mapped, so that is not written over.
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
