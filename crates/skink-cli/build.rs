//! Builds the libraries that are preloaded, so that the binary can carry them. Stable Cargo cannot depend on another
//! package's `cdylib`, so this runs Cargo again, for the same target and in a folder of its own.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use sha2::{Digest, Sha256};

const AGENT_CRATES: [&str; 8] = [
    "sampling/skink-agent",
    "sampling/skink-abi",
    "sampling/skink-preload",
    "sampling/skink-sampler",
    "sampling/skink-spidermonkey",
    "sampling/skink-unwind",
    "sampling/skink-v8",
    "sampling/skink-wire",
];
const TRACER_CRATES: [&str; 5] = [
    "tracing/skink-trace-memory",
    "tracing/skink-instrument",
    "skink-probe-macros",
    "skink-probe",
    "tracing/skink-trace-agent",
];

/// It leaves the tracer out of builds for other architectures. CI has no time for three more.
const WITHOUT_TRACER: &str = "SKINK_CROSS_WITHOUT_TRACER";

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("Cargo sets {name} for build scripts"))
}

fn main() {
    let workspace = Path::new(&variable("CARGO_MANIFEST_DIR")).join("../..");
    let sources = AGENT_CRATES.iter().chain(&TRACER_CRATES).map(|path| format!("crates/{path}"));
    for input in sources.chain(["Cargo.toml", "Cargo.lock"].map(String::from)) {
        println!("cargo::rerun-if-changed={}", workspace.join(input).display());
    }
    println!("cargo::rerun-if-env-changed={WITHOUT_TRACER}");
    let has_tracer = env::var_os(WITHOUT_TRACER).is_none() || variable("TARGET") == variable("HOST");
    embed("agent", &build("agent", &workspace), &[]);
    let tracer = if has_tracer { build("trace-agent", &workspace) } else { Vec::new() };
    embed("tracer", &tracer, include_bytes!("../tracing/skink-trace-agent/js/node.js"));
}

/// `name` is the package's and its profile's.
fn build(name: &str, workspace: &Path) -> Vec<u8> {
    // `cargo clippy`, `cargo test`, each profile and each target have a folder for this script, and can share one.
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
        // Both are set: the outer build holds a lock on its own folders.
        .env("CARGO_TARGET_DIR", &folder)
        .env("CARGO_BUILD_BUILD_DIR", &folder)
        // Under `cargo clippy`, this would be Clippy.
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()
        .expect("Cargo can be run");
    assert!(status.success(), "the {name} did not build");

    fs::read(folder.join(target).join(format!("{name}/libskink_{}.so", name.replace('-', "_"))))
        .expect("it has just been built")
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
