//! The gjs and libmozjs that the tests run: the system's, or another Debian release's, unpacked.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::{output, run, tools};

/// Names the version to test, if that is not the system's.
pub const VERSION_VARIABLE: &str = "SKINK_TEST_MOZJS";

/// Each version, and the Debian release whose gjs has it.
pub const RELEASES: [(u32, &str); 2] = [(128, "trixie"), (140, "sid")];

const LIBRARIES: &str = "usr/lib/x86_64-linux-gnu";
const KEYRING: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";

pub struct Mozjs {
    pub major: u32,
    root: PathBuf,
}

impl Mozjs {
    /// # Panics
    /// If it has not been installed.
    pub fn chosen() -> Self {
        match env::var(VERSION_VARIABLE) {
            Ok(major) => Mozjs {
                root: tools::installed(&format!("mozjs-{major}/root")),
                major: major.parse().unwrap(),
            },
            Err(_) => Self::of_system().expect("gjs is missing: `cargo xtask test` installs it"),
        }
    }

    pub fn of_system() -> Result<Self> {
        let libraries = output(Command::new("ldd").arg("/usr/bin/gjs-console"))?;
        let major =
            libraries.split_once("libmozjs-").and_then(|(_, rest)| rest.split('.').next()?.parse().ok());
        Ok(Mozjs { major: major.context("gjs does not link libmozjs")?, root: "/".into() })
    }

    pub fn library(&self) -> PathBuf {
        self.root.join(LIBRARIES).join(format!("libmozjs-{}.so.0", self.major))
    }

    pub fn headers(&self) -> Option<PathBuf> {
        let folders = ["usr/include", "usr/include/x86_64-linux-gnu"].into_iter();
        folders
            .map(|folder| self.root.join(folder).join(format!("mozjs-{}", self.major)))
            .find(|path| path.exists())
    }

    /// The words that run a program with these libraries, and with any in `first` before them.
    pub fn command(&self, program: &Path, first: Option<&Path>) -> Vec<OsString> {
        let libraries = self.root.join(LIBRARIES);
        if self.root == Path::new("/") && first.is_none() {
            return vec![program.into()];
        }
        let typelibs =
            format!("GI_TYPELIB_PATH={0}/girepository-1.0:{0}/gjs/girepository-1.0", libraries.display());
        let path = env::join_paths(first.into_iter().chain([&*libraries])).expect("no folder has a colon");
        let loader = libraries.join("ld-linux-x86-64.so.2");
        vec!["env".into(), typelibs.into(), loader.into(), "--library-path".into(), path, program.into()]
    }

    pub fn gjs(&self) -> PathBuf {
        self.root.join("usr/bin/gjs-console")
    }
}

/// Leaves the system's packages and sources as they are.
pub fn unpack(major: u32, release: &str) -> Result<()> {
    let headers = format!("libmozjs-{major}-dev");
    tools::once(&format!("mozjs-{major}"), &["gjs", &headers, release], |folder| {
        let query = ["indextargets", "--format", "$(REPO_URI)", "Origin: Debian", "Label: Debian"];
        let mirrors = output(Command::new("apt-get").args(query))?;
        let mirror = mirrors.lines().next().context("apt knows no Debian mirror: run `apt-get update`")?;
        fs::write(
            folder.join("sources.list"),
            format!("deb [signed-by={KEYRING}] {mirror} {release} main\n"),
        )?;
        fs::write(folder.join("status"), "")?;
        for partial in ["lists/partial", "cache/archives/partial"] {
            fs::create_dir_all(folder.join(partial))?;
        }
        let apt = |arguments: &[&str]| {
            let mut command = Command::new("apt-get");
            command.args(["-qq", "-o", "Dir::Etc::sourceparts=-", "-o", "APT::Sandbox::User=root"]);
            let state =
                [("Etc::sourcelist", "sources.list"), ("State::lists", "lists"), ("State::status", "status")];
            for (option, name) in state.into_iter().chain([("Cache", "cache")]) {
                command.arg("-o").arg(format!("Dir::{option}={}", folder.join(name).display()));
            }
            run(command.args(arguments))
        };
        apt(&["update"])?;
        apt(&["install", "--yes", "--download-only", "--no-install-recommends", "gjs", &headers])?;
        let root = folder.join("root");
        for entry in fs::read_dir(folder.join("cache/archives"))? {
            let package = entry?.path();
            if package.extension().is_some_and(|extension| extension == "deb") {
                run(Command::new("dpkg-deb").arg("--extract").args([&package, &root]))?;
            }
        }
        let others = fs::read_dir(root.join(LIBRARIES))?.flatten().map(|entry| entry.file_name());
        let count = others
            .filter(|name| {
                name.to_str().is_some_and(|name| name.starts_with("libmozjs-") && name.ends_with(".so.0"))
            })
            .count();
        ensure!(count == 1, "the gjs of {release} no longer links libmozjs-{major}");
        Ok(())
    })
}
