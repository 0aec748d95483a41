//! Fetches another Debian release's packages with a private apt state. The system's packages and sources are not
//! changed.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::{output, run};

const KEYRING: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";

pub struct Release {
    folder: PathBuf,
    architecture: Option<&'static str>,
}

impl Release {
    /// Uses the system's mirror. `architecture` is Debian's name for the architecture, if it is not this machine's.
    pub fn new(
        folder: &Path,
        name: &str,
        architecture: Option<&'static str>,
        with_sources: bool,
    ) -> Result<Self> {
        let query = ["indextargets", "--no-release-info", "--format", "$(REPO_URI)", "Component: main"];
        let mirrors = output(Command::new("apt-get").args(query))?;
        let mirror = mirrors.lines().find(|mirror| mirror.ends_with("/debian/"));
        let mirror = mirror.context("apt knows no Debian mirror, and these packages need one")?;
        let release = Release { folder: folder.join("apt"), architecture };
        for partial in ["lists/partial", "cache/archives/partial"] {
            fs::create_dir_all(release.folder.join(partial))?;
        }
        let kinds = ["deb"].into_iter().chain(with_sources.then_some("deb-src"));
        let sources = kinds.map(|kind| format!("{kind} [signed-by={KEYRING}] {mirror} {name} main\n"));
        fs::write(release.folder.join("sources.list"), String::from_iter(sources))?;
        fs::write(release.folder.join("status"), "")?;
        release.apt(&["update"])?;
        Ok(release)
    }

    fn apt(&self, arguments: &[&str]) -> Result<()> {
        let mut command = Command::new("apt-get");
        command.args(["-qq", "-o", "Dir::Etc::sourceparts=-", "-o", "APT::Sandbox::User=root"]);
        let state =
            [("Etc::sourcelist", "sources.list"), ("State::lists", "lists"), ("State::status", "status")];
        for (option, name) in state.into_iter().chain([("Cache", "cache")]) {
            command.arg("-o").arg(format!("Dir::{option}={}", self.folder.join(name).display()));
        }
        if let Some(name) = self.architecture {
            command.args([
                "-o",
                &format!("APT::Architecture={name}"),
                "-o",
                &format!("APT::Architectures={name}"),
            ]);
        }
        run(command.args(arguments).current_dir(&self.folder))
    }

    /// Unpacks the packages and all their dependencies.
    pub fn unpack(self, packages: &[&str], root: &Path) -> Result<()> {
        self.apt(&[&["install", "--yes", "--download-only", "--no-install-recommends"], packages].concat())?;
        for package in files_ending(&self.folder.join("cache/archives"), ".deb")? {
            run(Command::new("dpkg-deb").arg("--extract").args([&package, root]))?;
        }
        Ok(fs::remove_dir_all(self.folder)?)
    }

    /// Unpacks a package's upstream source.
    pub fn unpack_source(&self, package: &str, to: &Path) -> Result<()> {
        self.apt(&["source", "--download-only", package])?;
        let archive =
            files_ending(&self.folder, ".orig.tar.gz")?.pop().context("apt has fetched no source")?;
        fs::create_dir_all(to)?;
        run(Command::new("tar")
            .args(["--extract", "--strip-components=1", "--file"])
            .arg(archive)
            .current_dir(to))
    }
}

pub fn files_ending(folder: &Path, end: &str) -> Result<Vec<PathBuf>> {
    let paths = fs::read_dir(folder).with_context(|| format!("cannot list {}", folder.display()))?;
    Ok(paths
        .flatten()
        .map(|entry| entry.path())
        .filter(|path| path.to_string_lossy().ends_with(end))
        .collect())
}
