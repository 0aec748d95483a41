//! The gjs and libmozjs that the tests run: the system's, or another Debian release's, unpacked.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use crate::debian::{Release, files_ending};
use crate::platform::{self, Architecture};
use crate::{output, tools};

/// Names the version to test, if that is not the system's.
pub const VERSION_VARIABLE: &str = "SKINK_TEST_MOZJS";

/// Each version, and the Debian release whose gjs has it.
pub const RELEASES: [(u32, &str); 2] = [(128, "trixie"), (140, "sid")];

pub struct Mozjs {
    pub major: u32,
    root: PathBuf,
}

impl Mozjs {
    /// # Panics
    ///
    /// Panics if that version has not been installed.
    pub fn chosen() -> Self {
        let other =
            env::var(VERSION_VARIABLE).ok().map(|major| tools::installed(&format!("mozjs-{major}/root")));
        match other.or_else(platform::engines_root).filter(|root| root != Path::new("/")) {
            Some(root) => Self::only_one_in(root).expect("Debian's gjs comes with one libmozjs"),
            None => Self::of_system().expect("gjs is missing: `cargo xtask test` installs it"),
        }
    }

    pub fn of_system() -> Result<Self> {
        let libraries = output(Command::new("ldd").arg("/usr/bin/gjs-console"))?;
        Ok(Mozjs { major: major_in(&libraries).context("gjs does not link libmozjs")?, root: "/".into() })
    }

    fn only_one_in(root: PathBuf) -> Result<Self> {
        let names = files_ending(&libraries_in(&root), ".so.0")?;
        let majors = Vec::from_iter(names.iter().filter_map(|path| major_in(path.file_name()?.to_str()?)));
        let [major] = majors[..] else {
            bail!("{} has these versions of libmozjs: {majors:?}", root.display())
        };
        Ok(Mozjs { major, root })
    }

    pub fn library(&self) -> PathBuf {
        libraries_in(&self.root).join(format!("libmozjs-{}.so.0", self.major))
    }

    pub fn headers(&self) -> Option<PathBuf> {
        let folders = [String::new(), Architecture::tested().triple()].into_iter();
        folders
            .map(|folder| self.root.join("usr/include").join(folder).join(format!("mozjs-{}", self.major)))
            .find(|path| path.exists())
    }

    /// Returns the command line that runs a program with these libraries. Libraries in `first` take precedence.
    pub fn command(&self, program: &Path, first: Option<&Path>) -> Vec<OsString> {
        let libraries = libraries_in(&self.root);
        // Under emulation, the libraries are where the system's would be.
        if (self.root == Path::new("/") || platform::is_emulated()) && first.is_none() {
            return vec![program.into()];
        }
        let typelibs =
            format!("GI_TYPELIB_PATH={0}/girepository-1.0:{0}/gjs/girepository-1.0", libraries.display());
        let path = env::join_paths(first.into_iter().chain([&*libraries])).expect("no folder has a colon");
        let loader = libraries.join(Path::new(Architecture::tested().loader).file_name().unwrap_or_default());
        vec!["env".into(), typelibs.into(), loader.into(), "--library-path".into(), path, program.into()]
    }

    pub fn gjs(&self) -> PathBuf {
        self.root.join("usr/bin/gjs-console")
    }
}

fn libraries_in(root: &Path) -> PathBuf {
    root.join("usr/lib").join(Architecture::tested().triple())
}

fn major_in(text: &str) -> Option<u32> {
    text.split_once("libmozjs-")?.1.split('.').next()?.parse().ok()
}

pub fn unpack(major: u32, release: &str) -> Result<()> {
    let headers = format!("libmozjs-{major}-dev");
    tools::once(&format!("mozjs-{major}"), &["gjs", &headers, release], |folder| {
        Release::new(folder, release, None, false)?.unpack(&["gjs", &headers], &folder.join("root"))?;
        ensure!(Mozjs::only_one_in(folder.join("root"))?.major == major, "{release} has another libmozjs");
        Ok(())
    })
}
