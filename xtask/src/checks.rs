//! Checks that run no program: the JavaScript that ships, and the portable crates on other systems.

use std::process::Command;

use anyhow::Result;

use crate::{cargo, run, tools, workspace};

const JS_CHECKERS: [&str; 3] = ["@types/node@24.3.0", "oxlint@1.99.0", "prettier@3.10.3"];
const TRACERS_SCRIPTS: &str = "crates/tracing/skink-trace-agent/js";
const AGENTS_SCRIPTS: &str = "crates/sampling/skink-agent/js";
const NPM_PACKAGE: &str = "npm";
const PAGE: &str = "crates/analysis/skink-view/page";
const PAGE_TESTS: &str = "crates/skink-cli/tests/programs/page";

const PORTABLE_CRATES: [&str; 2] = ["skink-probe", "skink-profile"];
const OTHER_SYSTEMS: [&str; 2] = ["aarch64-apple-darwin", "x86_64-pc-windows-msvc"];

pub fn javascript() -> Result<()> {
    tools::once("js-checks", &JS_CHECKERS, |folder| tools::install_npm(folder, &JS_CHECKERS))?;
    let checker = |path: &str| tools::installed(&format!("js-checks/node_modules/{path}"));
    let node = || {
        let mut node = Command::new(tools::node(24));
        node.current_dir(workspace());
        node
    };
    for project in [TRACERS_SCRIPTS, AGENTS_SCRIPTS, NPM_PACKAGE, PAGE] {
        run(node()
            .arg(&tools::tsc_arguments()[0])
            .args(["--project", project, "--typeRoots"])
            .arg(checker("@types")))?;
    }
    let lints = ["--deny-warnings", "--deny=correctness", "--deny=suspicious"];
    run(node().arg(checker("oxlint/bin/oxlint")).args(lints).args([NPM_PACKAGE, PAGE, PAGE_TESTS]))?;
    let formatted = [PAGE, PAGE_TESTS].map(|folder| format!("{folder}/*.{{js,mjs}}"));
    run(node()
        .arg(checker("prettier/bin/prettier.cjs"))
        .args(["--check", "--config", &format!("{PAGE}/.prettierrc.json")])
        .args(formatted))
}

/// Checks the standard library too, from source, so that no target has to be installed.
pub fn portable() -> Result<()> {
    let mut check = cargo();
    check
        .args(["check", "--locked", "-Zbuild-std=std,panic_unwind", "--target-dir"])
        .arg(workspace().join("target/portable"));
    check.args(PORTABLE_CRATES.iter().flat_map(|name| ["--package", name]));
    check.args(OTHER_SYSTEMS.iter().flat_map(|system| ["--target", system]));
    run(tools::with_rust_source(&mut check)?)
}
