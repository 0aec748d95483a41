//! Builds the tarball and the npm package for this machine's architecture, and tries each in an empty folder.

mod licences;
mod trial;

use std::env::consts::ARCH;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use xtask::build::Build;
use xtask::{c_library, output, run, tools, workspace};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const NPM_NAME: &str = "skink-profiler";

/// Each file, and the arguments for which `skink` prints it.
const GENERATED: [(&str, &[&str]); 4] = [
    ("share/man/man1/skink.1", &["man"]),
    ("share/bash-completion/completions/skink", &["completions", "bash"]),
    ("share/zsh/site-functions/_skink", &["completions", "zsh"]),
    ("share/fish/vendor_completions.d/skink.fish", &["completions", "fish"]),
];

pub fn build() -> Result<()> {
    tools::install()?;
    run(Build::host().cargo("build").args(["--release", "--package", "skink-cli"]))?;
    let folder = workspace().join("target/dist");
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    let notices = licences::of_dependencies()?;
    let (tarball, package) = (tarball(&folder, &notices)?, npm_package(&folder, &notices)?);
    trial::of_tarball(&tarball)?;
    trial::of_npm_package(&package)?;
    println!("{}\n{}", tarball.display(), package.display());
    Ok(())
}

fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    fs::create_dir_all(path.with_file_name(""))?;
    Ok(fs::write(path, content)?)
}

/// Puts the binary below `root`, and the documentation into `documents`.
fn add_common(root: &Path, documents: &Path, notices: &str) -> Result<()> {
    fs::create_dir_all(root.join("bin"))?;
    fs::copy(workspace().join("target/release/skink"), root.join("bin/skink"))?;
    write(&documents.join("LICENSE-THIRD-PARTY"), notices)?;
    let files = ["README.md", "CHANGELOG.md", "LICENSE-MIT", "LICENSE-APACHE", "docs"]
        .map(|name| workspace().join(name));
    run(Command::new("cp").arg("-R").args(files).arg(documents))
}

fn tarball(folder: &Path, notices: &str) -> Result<PathBuf> {
    let name = format!("skink-{VERSION}-{ARCH}-linux");
    let root = folder.join(&name);
    add_common(&root, &root.join("share/doc/skink"), notices)?;
    c_library::install(&root)?;
    for (path, arguments) in GENERATED {
        write(&root.join(path), output(Command::new(root.join("bin/skink")).args(arguments))?)?;
    }
    let tarball = folder.join(format!("{name}.tar.gz"));
    let mut tar = Command::new("tar");
    tar.args(["--create", "--gzip", "--sort=name", "--owner=0", "--group=0", "--mode=go-w", "--file"]);
    run(tar.arg(&tarball).arg(name).current_dir(folder))?;
    Ok(tarball)
}

/// The package's `bin` is the binary itself, so no Node.js process stands between the user's signals and Skink.
fn npm_package(folder: &Path, notices: &str) -> Result<PathBuf> {
    let root = folder.join(NPM_NAME);
    add_common(&root, &root, notices)?;
    for name in ["index.cjs", "index.mjs", "index.d.ts", "index.d.mts"] {
        fs::copy(workspace().join("npm").join(name), root.join(name))?;
    }
    let cpu = match ARCH {
        "x86_64" => "x64",
        "aarch64" => "arm64",
        "loongarch64" => "loong64",
        same => same,
    };
    let licence = env!("CARGO_PKG_LICENSE");
    let manifest = format!(
        r#"{{
  "name": "{NPM_NAME}",
  "version": "{VERSION}",
  "description": "A profiler for Node.js that shows native, JIT and inlined frames, and explains why code is slow",
  "license": "{licence}",
  "bin": {{ "skink": "bin/skink" }},
  "main": "index.cjs",
  "types": "index.d.ts",
  "exports": {{
    ".": {{
      "import": {{ "types": "./index.d.mts", "default": "./index.mjs" }},
      "require": {{ "types": "./index.d.ts", "default": "./index.cjs" }}
    }},
    "./*": "./*"
  }},
  "os": ["linux"],
  "cpu": ["{cpu}"],
  "libc": ["glibc"]
}}
"#
    );
    write(&root.join("package.json"), manifest)?;
    output(Command::new("npm").args(["pack", "--loglevel=error"]).arg(&root).current_dir(folder))?;
    Ok(folder.join(format!("{NPM_NAME}-{VERSION}.tgz")))
}
