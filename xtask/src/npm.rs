//! Lays out the npm packages: the main one, which has only JavaScript, and one with the binary for each platform.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::platform::{ARCHITECTURES, Architecture};
use crate::{run, workspace};

pub const NAME: &str = "skink-profiler";
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
const LICENCE: &str = env!("CARGO_PKG_LICENSE");

const MAIN_FILES: [&str; 6] =
    ["index.cjs", "index.mjs", "index.d.ts", "index.d.mts", "launcher.cjs", "platform.cjs"];

/// The architectures for which there are packages.
pub fn architectures() -> impl Iterator<Item = &'static Architecture> {
    ARCHITECTURES.iter().filter(|architecture| ["x86_64", "aarch64"].contains(&architecture.name))
}

pub fn platform_name(architecture: &Architecture) -> String {
    format!("{NAME}-linux-{}", architecture.node_name)
}

/// Writes the main package into a new folder of `parent`, and returns that folder. The package has no `os` or `cpu`, so
/// that a project which depends on it can be installed anywhere.
pub fn write_main(parent: &Path) -> Result<PathBuf> {
    let root = parent.join(NAME);
    fs::create_dir_all(&root)?;
    run(Command::new("cp").args(MAIN_FILES).arg(&root).current_dir(workspace().join("npm")))?;
    let platforms = architectures().map(|it| format!(r#""{}": "{VERSION}""#, platform_name(it)));
    let platforms = Vec::from_iter(platforms).join(",\n    ");
    let manifest = format!(
        r#"{{
  "name": "{NAME}",
  "version": "{VERSION}",
  "description": "A profiler for Node.js that shows native, JIT and inlined frames, and explains why code is slow",
  "license": "{LICENCE}",
  "bin": {{ "skink": "launcher.cjs" }},
  "main": "index.cjs",
  "types": "index.d.ts",
  "exports": {{
    ".": {{
      "import": {{ "types": "./index.d.mts", "default": "./index.mjs" }},
      "require": {{ "types": "./index.d.ts", "default": "./index.cjs" }}
    }},
    "./*": "./*"
  }},
  "optionalDependencies": {{
    {platforms}
  }}
}}
"#
    );
    fs::write(root.join("package.json"), manifest)?;
    Ok(root)
}

/// Writes a platform's package into a new folder of `parent`, and returns that folder. The caller fills its `bin`.
pub fn write_platform(parent: &Path, architecture: &Architecture) -> Result<PathBuf> {
    let (name, cpu) = (platform_name(architecture), architecture.node_name);
    let root = parent.join(&name);
    fs::create_dir_all(root.join("bin"))?;
    // `preferUnplugged` has Yarn unpack the package, since a program cannot be run from inside a zip file.
    let manifest = format!(
        r#"{{
  "name": "{name}",
  "version": "{VERSION}",
  "description": "The Linux {cpu} binary of {NAME}",
  "license": "{LICENCE}",
  "os": ["linux"],
  "cpu": ["{cpu}"],
  "libc": ["glibc"],
  "preferUnplugged": true
}}
"#
    );
    fs::write(root.join("package.json"), manifest)?;
    Ok(root)
}

/// Compiles the launcher's addon into a platform's package, and returns its path.
pub fn build_addon(compiler: &Path, package: &Path) -> Result<PathBuf> {
    let addon = package.join("bin/exec.node");
    let mut command = Command::new(compiler);
    command.args(["-O2", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", "-o"]).arg(&addon);
    run(command.arg(workspace().join("npm/exec.c")))?;
    Ok(addon)
}
