//! Rust's standard library for another architecture, built from source, so that no target has to be installed.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use xtask::debian::files_ending;
use xtask::platform::Architecture;
use xtask::{cargo, output, run, tools};

const MANIFEST: &str = "cargo-features = ['profile-rustflags']
package = { name = 'empty', edition = '2024' }
lib.path = 'lib.rs'
[workspace]
[profile.release]
package = { proc_macro.opt-level = 0, test.opt-level = 0, panic_abort.rustflags = ['-Cpanic=abort'] }
codegen-units = 1
";

fn name(architecture: &Architecture) -> String {
    format!("std-{}", architecture.name)
}

/// For `rustc --sysroot`.
pub fn folder(architecture: &Architecture) -> PathBuf {
    tools::folder().join(name(architecture))
}

/// Side by side, since one build keeps only one processor busy.
pub fn install(architectures: &[&Architecture]) -> Result<()> {
    tools::with_rust_source(&mut cargo())?;
    std::thread::scope(|scope| {
        let builds = Vec::from_iter(architectures.iter().map(|it| scope.spawn(|| build(&name(it), it, "1"))));
        builds.into_iter().try_for_each(|build| build.join().expect("building does not panic"))
    })
}

/// The tests' copy is optimized only lightly. This one is for the packages, and its folder is returned.
pub fn install_optimized(architecture: &Architecture) -> Result<PathBuf> {
    let name = format!("{}-optimized", name(architecture));
    build(&name, architecture, "3").map(|()| tools::folder().join(name))
}

fn build(name: &str, architecture: &Architecture, opt_level: &str) -> Result<()> {
    let target = architecture.rust_target;
    let compiler = output(std::process::Command::new("rustc").arg("--version"))?;
    tools::once(name, &[name, compiler.trim()], |folder| {
        let package = folder.join("empty");
        fs::create_dir_all(&package)?;
        fs::write(package.join("Cargo.toml"), MANIFEST)?;
        fs::write(package.join("lib.rs"), "")?;

        let mut build = cargo();
        build.args(["build", "--quiet", "--release", "-Zbuild-std=std,panic_abort,panic_unwind,test"]);
        build.args(["--target", target, "--target-dir", "built"]).current_dir(&package);
        build.env("CARGO_PROFILE_RELEASE_OPT_LEVEL", opt_level);
        // The agent is optimized as a whole, which needs the bitcode.
        build.env("RUSTFLAGS", "-Cembed-bitcode=yes -Zforce-unstable-if-unmarked");
        run(tools::with_rust_source(&mut build)?)?;

        let libraries = folder.join("lib/rustlib").join(target).join("lib");
        fs::create_dir_all(&libraries)?;
        let built = package.join("built").join(target).join("release/deps");
        for file in [files_ending(&built, ".rlib")?, files_ending(&built, ".rmeta")?].concat() {
            fs::rename(&file, libraries.join(file.file_name().unwrap_or_default()))?;
        }
        Ok(fs::remove_dir_all(package)?)
    })
}
