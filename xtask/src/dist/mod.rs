//! `cargo xtask dist`: builds the tarballs and the npm packages, and tries each in an empty folder.

mod binaries;
mod licences;
mod symbols;
mod system;
mod trial;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use xtask::npm::{self, VERSION};
use xtask::platform::Architecture;
use xtask::{c_library, output, run, tools, workspace};

use self::binaries::Binaries;
use self::system::System;
use crate::cross::toolchain;

/// Each command, and the Debian package that has it.
const COMMANDS: [(&str, &str); 5] = [
    ("gcc", "gcc"),
    ("readelf", "binutils"),
    ("npm", "npm"),
    ("pkg-config", "pkgconf"),
    ("unshare", "util-linux"),
];

/// Each file, and the arguments for which `skink` prints it.
const GENERATED: [(&str, &[&str]); 4] = [
    ("share/man/man1/skink.1", &["man"]),
    ("share/bash-completion/completions/skink", &["completions", "bash"]),
    ("share/zsh/site-functions/_skink", &["completions", "zsh"]),
    ("share/fish/vendor_completions.d/skink.fish", &["completions", "fish"]),
];

const LICENCES: [&str; 2] = ["LICENSE-MIT", "LICENSE-APACHE"];
const MANUAL: [&str; 3] = ["README.md", "CHANGELOG.md", "docs"];

pub fn run_with(names: &[String]) -> Result<()> {
    let architectures = chosen(names)?;
    ensure!(env::consts::ARCH == "x86_64", "the packages can be built only on x86_64");
    tools::install_missing(&COMMANDS)?;
    if architectures.iter().any(|architecture| architecture.is_foreign()) {
        toolchain::install()?;
    }
    let systems = architectures.into_iter().map(System::install).collect::<Result<Vec<_>>>()?;

    // The packages get their final place only once all have passed their trials.
    let [folder, stage] = ["target/dist", "target/dist-build/stage"].map(|path| workspace().join(path));
    for old in [&folder, &stage].into_iter().filter(|old| old.exists()) {
        fs::remove_dir_all(old)?;
    }
    let main = npm::write_main(&stage)?;
    copy_from_workspace(&[&LICENCES[..], &MANUAL].concat(), &main)?;
    let mut packages = vec![npm_pack(&main)?];
    for system in &systems {
        let binaries = binaries::build(system)?;
        let notices = licences::of_dependencies(system.architecture)?;
        let tarball = tarball(&stage, system, &binaries, &notices)?;
        packages.push(platform_package(&stage, system.architecture, &binaries, &notices)?);
        trial::of_tarball(&tarball, system, &binaries.compiler)?;
        trial::of_npm_packages(&stage, system)?;
        packages.push(tarball);
    }
    trial::of_npm_packages_elsewhere(&stage)?;

    fs::create_dir_all(&folder)?;
    for package in packages {
        let path = folder.join(package.strip_prefix(&stage)?);
        fs::rename(package, &path)?;
        println!("{}", path.display());
    }
    Ok(())
}

fn chosen(names: &[String]) -> Result<Vec<&'static Architecture>> {
    let all = Vec::from_iter(npm::architectures());
    let find = |name: &String| {
        let known = Vec::from_iter(all.iter().map(|it| it.name)).join(" and ");
        Architecture::named(name)
            .filter(|architecture| all.contains(architecture))
            .with_context(|| format!("there are packages for {known}, and none for {name}"))
    };
    let named = names.iter().map(find).collect::<Result<Vec<_>>>()?;
    Ok(all.into_iter().filter(|architecture| names.is_empty() || named.contains(architecture)).collect())
}

fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    fs::create_dir_all(path.with_file_name(""))?;
    Ok(fs::write(path, content)?)
}

fn copy_from_workspace(names: &[&str], to: &Path) -> Result<()> {
    run(Command::new("cp").arg("-R").args(names).arg(to).current_dir(workspace()))
}

/// Puts the binary below `root`, and its licences into `documents`.
fn add_binary(root: &Path, documents: &Path, binaries: &Binaries, notices: &str) -> Result<()> {
    fs::create_dir_all(root.join("bin"))?;
    fs::copy(binaries.folder.join("skink"), root.join("bin/skink"))?;
    write(&documents.join("LICENSE-THIRD-PARTY"), notices)?;
    copy_from_workspace(&LICENCES, documents)
}

fn tarball(stage: &Path, system: &System, binaries: &Binaries, notices: &str) -> Result<PathBuf> {
    let name = format!("skink-{VERSION}-{}-linux", system.architecture.name);
    let root = stage.join(&name);
    let documents = root.join("share/doc/skink");
    add_binary(&root, &documents, binaries, notices)?;
    copy_from_workspace(&MANUAL, &documents)?;
    c_library::copy(&binaries.folder, &root)?;
    for (path, arguments) in GENERATED {
        write(&root.join(path), system.run(&root, &[&["bin/skink"], arguments].concat())?)?;
    }
    let tarball = stage.join(format!("{name}.tar.gz"));
    let mut tar = Command::new("tar");
    tar.args(["--create", "--gzip", "--sort=name", "--owner=0", "--group=0", "--mode=go-w", "--file"]);
    run(tar.arg(&tarball).arg(name).current_dir(stage))?;
    Ok(tarball)
}

fn platform_package(
    stage: &Path,
    architecture: &Architecture,
    binaries: &Binaries,
    notices: &str,
) -> Result<PathBuf> {
    let root = npm::write_platform(stage, architecture)?;
    add_binary(&root, &root, binaries, notices)?;
    symbols::check(&npm::build_addon(&binaries.compiler, &root)?, 0)?;
    npm_pack(&root)
}

/// Packs the folder into a file beside it.
fn npm_pack(root: &Path) -> Result<PathBuf> {
    let file = output(
        Command::new("npm").args(["pack", "--loglevel=error", "--pack-destination=.."]).current_dir(root),
    )?;
    Ok(root.with_file_name(file.trim()))
}
