//! Builds the agent library so that the binary can carry it. Stable Cargo cannot depend on another
//! package's `cdylib`, so this runs Cargo again, for the same target and in a folder of its own.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use sha2::{Digest, Sha256};

const AGENT_CRATES: [&str; 6] =
    ["skink-agent", "skink-embed", "skink-exec", "skink-runtime", "skink-unwind", "skink-wire"];

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("Cargo sets {name} for build scripts"))
}

fn main() {
    let workspace = Path::new(&variable("CARGO_MANIFEST_DIR")).join("../..");
    let sources = AGENT_CRATES.map(|name| format!("crates/{name}"));
    for input in sources.iter().map(String::as_str).chain(["Cargo.toml", "Cargo.lock"]) {
        println!("cargo::rerun-if-changed={}", workspace.join(input).display());
    }

    let (target, out) = (variable("TARGET"), PathBuf::from(variable("OUT_DIR")));
    let status = Command::new(variable("CARGO"))
        .args(["build", "--package", "skink-agent", "--profile", "agent", "--locked", "--target", &target])
        .arg("--manifest-path")
        .arg(workspace.join("Cargo.toml"))
        // Both are set: the outer build holds a lock on its own folders.
        .env("CARGO_TARGET_DIR", out.join("agent"))
        .env("CARGO_BUILD_BUILD_DIR", out.join("agent"))
        // Under `cargo clippy`, this would be Clippy.
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()
        .expect("Cargo can be run");
    assert!(status.success(), "the agent did not build");

    let library = out.join("agent").join(target).join("agent/libskink_agent.so");
    let digest = Sha256::digest(fs::read(&library).expect("the agent has just been built"));
    let hash: String = digest.iter().take(16).map(|byte| format!("{byte:02x}")).collect();
    println!("cargo::rustc-env=SKINK_AGENT_PATH={}", library.display());
    println!("cargo::rustc-env=SKINK_AGENT_HASH={hash}");
}
