//! Builds the two preloaded libraries, so that the binary can embed them. Stable Cargo cannot depend on another
//! package's `cdylib`, so this runs Cargo again, for the same target and in a folder of its own.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use sha2::{Digest, Sha256};

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("Cargo sets {name} for build scripts"))
}

fn main() {
    let package = PathBuf::from(variable("CARGO_MANIFEST_DIR"));
    let workspace = package.ancestors().nth(2).expect("this package is two folders below the workspace");
    let mut inputs = BTreeSet::from(["Cargo.toml", "Cargo.lock"].map(|name| workspace.join(name)));
    embed("agent", &build("agent", workspace, &mut inputs), &[]);
    let tracer = build("trace-agent", workspace, &mut inputs);
    embed("tracer", &tracer, include_bytes!("../tracing/skink-trace-agent/js/node.js"));

    // The tests check this list against Cargo's dependency graph.
    let list = PathBuf::from(variable("OUT_DIR")).join("inputs.txt");
    let lines = Vec::from_iter(inputs.iter().map(|input| input.display().to_string()));
    fs::write(&list, lines.join("\n")).expect("a build script can write to its folder");
    println!("cargo::rustc-env=SKINK_PRELOADED_INPUTS={}", list.display());
    for line in lines {
        println!("cargo::rerun-if-changed={line}");
    }
}

/// Builds the package `skink-{name}` with the profile `name`, and adds the files that it was built from to `inputs`.
fn build(name: &str, workspace: &Path, inputs: &mut BTreeSet<PathBuf>) -> Vec<u8> {
    // `cargo clippy`, `cargo test`, each profile and each target give this script a different `OUT_DIR`. They share one
    // folder for the libraries, so that those are built once.
    let (target, out) = (variable("TARGET"), PathBuf::from(variable("OUT_DIR")));
    let of_target =
        out.ancestors().find(|folder| folder.ends_with("build")).and_then(|it| it.ancestors().nth(2));
    let of_all =
        of_target.and_then(|folder| if folder.ends_with(&target) { folder.parent() } else { Some(folder) });
    let folder = of_all.unwrap_or(&out).join("skink-preloaded");
    let status = Command::new(variable("CARGO"))
        .args([
            "build",
            "--package",
            &format!("skink-{name}"),
            "--profile",
            name,
            "--locked",
            "--target",
            &target,
        ])
        .arg("--manifest-path")
        .arg(workspace.join("Cargo.toml"))
        // Both must be set, since the outer build holds a lock on its own folders.
        .env("CARGO_TARGET_DIR", &folder)
        .env("CARGO_BUILD_BUILD_DIR", &folder)
        // Overrides the user's configuration, so that the paths in the dep-info file have a known base.
        .env("CARGO_BUILD_DEP_INFO_BASEDIR", workspace)
        // Under `cargo clippy`, this variable would make the inner build run Clippy.
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()
        .expect("Cargo can be run");
    assert!(status.success(), "the {name} did not build");

    let library = folder.join(target).join(format!("{name}/libskink_{}.so", name.replace('-', "_")));
    let dep_info = fs::read_to_string(library.with_extension("d")).expect("Cargo writes a dep-info file");
    for source in sources(&dep_info).into_iter().map(|source| workspace.join(source)) {
        let mut manifests = source.ancestors().skip(1).map(|folder| folder.join("Cargo.toml"));
        inputs.extend(manifests.find(|manifest| manifest.is_file()));
        inputs.insert(source);
    }
    fs::read(library).expect("the library has just been built")
}

/// Parses a dep-info file: a Makefile rule whose prerequisites are the source files of every local package involved.
fn sources(dep_info: &str) -> Vec<String> {
    // A space within a path is escaped, and no path contains a NUL.
    let rule = dep_info.lines().next().unwrap_or_default().replace("\\ ", "\0");
    let (_, prerequisites) = rule.split_once(": ").expect("the dep-info file lists the library's sources");
    prerequisites.split(' ').map(|path| path.replace('\0', " ")).collect()
}

/// `companion` is a file that is installed under the same hash.
fn embed(name: &str, content: &[u8], companion: &[u8]) {
    let library = PathBuf::from(variable("OUT_DIR")).join(format!("{name}.so"));
    fs::write(&library, content).expect("a build script can write to its folder");
    let digest = Sha256::new().chain_update(content).chain_update(companion).finalize();
    let hash: String = digest.iter().take(16).map(|byte| format!("{byte:02x}")).collect();
    println!("cargo::rustc-env=SKINK_{}_PATH={}", name.to_uppercase(), library.display());
    println!("cargo::rustc-env=SKINK_{}_HASH={hash}", name.to_uppercase());
}
