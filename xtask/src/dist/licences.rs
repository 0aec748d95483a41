//! Collects the licence notices of the crates in the shipped binaries.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};
use xtask::platform::Architecture;
use xtask::{cargo, output};

const SHIPPED: [&str; 4] = ["skink-cli", "skink-agent", "skink-trace-agent", "skink-c"];

/// Lists each crate with its licence, and then each licence text once.
pub fn of_dependencies(architecture: &Architecture) -> Result<String> {
    let mut tree = cargo();
    tree.args([
        "tree",
        "--locked",
        "--target",
        architecture.rust_target,
        "--edges=normal,no-proc-macro",
        "--prefix=none",
        "--no-dedupe",
        "--format={p}: {l}",
    ]);
    let tree = output(tree.args(SHIPPED.map(|name| format!("--package={name}"))))?;
    let crates =
        BTreeSet::from_iter(tree.lines().filter(|line| !line.is_empty() && !line.starts_with("skink")));
    let mut texts = BTreeMap::<String, Vec<&str>>::new();
    for (name, _) in crates.iter().filter_map(|line| line.split_once(": ")) {
        for text in licence_texts(&source_of(name)?)? {
            texts.entry(text).or_default().push(name);
        }
    }
    let list = crates.iter().map(|line| format!("{line}\n"));
    let texts = texts.iter().map(|(text, names)| format!("\n\n==== {}\n\n{text}", names.join(", ")));
    Ok(["Skink contains Rust's standard library (MIT OR Apache-2.0), and these crates.\n\n".to_owned()]
        .into_iter()
        .chain(list)
        .chain(texts)
        .collect())
}

/// Finds the source folder of a crate, given as `NAME vVERSION`.
fn source_of(name: &str) -> Result<PathBuf> {
    let home = env::var_os("CARGO_HOME").context("Cargo has not set CARGO_HOME")?;
    let registries = fs::read_dir(Path::new(&home).join("registry/src"))?.flatten();
    let mut folders = registries.map(|registry| registry.path().join(name.replace(" v", "-")));
    folders.find(|folder| folder.exists()).with_context(|| format!("Cargo has no source of {name}"))
}

fn licence_texts(folder: &Path) -> Result<Vec<String>> {
    let is_licence = |name: String| {
        ["LICENSE", "LICENCE", "COPYING", "NOTICE"].iter().any(|start| name.starts_with(start))
    };
    let files = fs::read_dir(folder)?
        .flatten()
        .filter(|entry| is_licence(entry.file_name().display().to_string().to_uppercase()));
    Ok(files.filter_map(|entry| fs::read_to_string(entry.path()).ok()).collect())
}
