//! Installs the built packages as a user would, and profiles a script with each.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Result, ensure};
use xtask::{output, run, tools, workspace};

const SCRIPT: &str = "function tried() { for (let i = 0; i < 3e8; i++); } tried();";

fn empty_folder(beside: &Path, name: &str) -> Result<PathBuf> {
    let folder = beside.with_file_name("trials").join(name);
    fs::create_dir_all(&folder)?;
    fs::write(folder.join("app.js"), SCRIPT)?;
    Ok(folder)
}

fn shell(folder: &Path, script: &str) -> Result<String> {
    let inherited = env::var_os("PATH").unwrap_or_default();
    let own = [folder.join("bin"), tools::node(24).with_file_name("")];
    let mut shell = Command::new("sh");
    shell.env("PATH", env::join_paths(own.into_iter().chain(env::split_paths(&inherited)))?);
    output(shell.args(["-ec", script]).current_dir(folder).env("XDG_CACHE_HOME", folder.join("cache")))
}

fn profile_with(skink: &str, folder: &Path) -> Result<()> {
    for command in ["record", "trace"] {
        let report = shell(folder, &format!("{skink} {command} -- node app.js; {skink} report --json"))?;
        ensure!(report.contains("\"tried\""), "`{skink} {command}` did not see the script's function");
    }
    Ok(())
}

pub fn of_tarball(tarball: &Path) -> Result<()> {
    let folder = empty_folder(tarball, "tarball")?;
    run(Command::new("tar")
        .args(["--extract", "--strip-components=1", "--file"])
        .arg(tarball)
        .current_dir(&folder))?;
    profile_with("skink", &folder)?;
    fs::copy(workspace().join("examples/embed.c"), folder.join("embed.c"))?;
    let flags = "$(PKG_CONFIG_PATH=lib/pkgconfig pkg-config --cflags --libs skink)";
    shell(&folder, &format!("cc -o embed embed.c {flags}; LD_LIBRARY_PATH=lib ./embed")).map(drop)
}

pub fn of_npm_package(package: &Path) -> Result<()> {
    let folder = empty_folder(package, "npm")?;
    fs::write(folder.join("package.json"), "{}")?;
    output(
        Command::new("npm").args(["install", "--offline", "--no-audit"]).arg(package).current_dir(&folder),
    )?;
    profile_with("npx --offline skink", &folder)?;
    for (file, import) in [
        ("api.cjs", "const { profile } = require('skink-profiler')"),
        ("api.mjs", "import { profile } from 'skink-profiler'"),
    ] {
        fs::write(
            folder.join(file),
            format!("{import}; profile(() => {{ {SCRIPT} }}, {{ output: '{file}.json.gz' }});"),
        )?;
        let report =
            shell(&folder, &format!("node {file}; npx --offline skink report {file}.json.gz --json"))?;
        ensure!(report.contains("\"tried\""), "the API did not see the function of {file}");
    }
    Ok(())
}
