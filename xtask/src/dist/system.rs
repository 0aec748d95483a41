//! The oldest system that the packages support: conda-forge's copy of its glibc, with GCC's runtime and Node.js.
//! The packages are linked against it, and tried inside it.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use xtask::platform::Architecture;
use xtask::{output, tools};

use crate::cross::emulator;
use crate::cross::toolchain::{Toolchain, quote, write_script};

/// The oldest glibc that Node's own builds run on.
pub const GLIBC: &str = "2.28";
const NODE_VERSION: &str = "24.24.0";
/// conda-forge builds these for an older glibc still. Rust needs the first, and Node.js both.
const GCC_RUNTIME: [(&str, &str); 2] =
    [("libgcc=15.2.0", "libgcc_s.so.1"), ("libstdcxx=15.2.0", "libstdc++.so.6")];

pub struct System {
    pub architecture: &'static Architecture,
    folder: PathBuf,
}

impl System {
    pub fn install(architecture: &'static Architecture) -> Result<Self> {
        let name = format!("glibc-{}", architecture.name);
        let system = System { architecture, folder: tools::folder().join(&name) };
        let platform = if architecture.name == "x86_64" { "linux-64" } else { "linux-aarch64" };
        let sysroot = format!("sysroot_{platform}={GLIBC}");
        let headers = format!("kernel-headers_{platform}=4.18");
        let node = format!("node@npm:node-linux-{}@{NODE_VERSION}", architecture.node_name);
        let conda = [&sysroot, &headers, GCC_RUNTIME[0].0, GCC_RUNTIME[1].0];
        tools::once(&name, &[&conda[..], &[&node]].concat(), |folder| {
            tools::install_conda(folder, &[&["--no-deps", "--platform", platform], &conda[..]].concat())?;
            // npm installs a package for another processor only by force.
            tools::install_npm(folder, &["--force", &node])?;
            system.lay_out()
        })?;
        Ok(system)
    }

    fn root(&self) -> PathBuf {
        self.folder.join(format!("env/{}-conda-linux-gnu/sysroot", self.architecture.name))
    }

    fn lay_out(&self) -> Result<()> {
        let libraries = self.root().join("usr/lib64");
        for (_, file) in GCC_RUNTIME {
            fs::copy(self.folder.join("env/lib").join(file), libraries.join(file))
                .with_context(|| format!("conda-forge's packages have no {file}"))?;
        }
        symlink("libgcc_s.so.1", libraries.join("libgcc_s.so"))?;
        Ok(fs::rename(self.folder.join("node_modules/node/bin/node"), self.root().join("usr/bin/node"))?)
    }

    /// Returns `gcc` or one of the binutils, for this architecture.
    pub fn program(&self, name: &str) -> PathBuf {
        if self.architecture.is_foreign() {
            Toolchain::of(self.architecture).programs().join(name)
        } else {
            name.into()
        }
    }

    /// Writes a C compiler that compiles and links for this system into `folder`, and returns its path.
    pub fn write_compiler(&self, folder: &Path) -> Result<PathBuf> {
        let gcc = self.program("gcc");
        let own_headers = output(Command::new(&gcc).arg("-print-file-name=include"))?;
        let [gcc, own_headers, root] = [&gcc, Path::new(own_headers.trim()), &self.root()].map(quote);
        // Whatever the sysroot, Debian's compilers look for their own glibc's files first.
        let headers = format!("-nostdinc -isystem {own_headers} -isystem {root}/usr/include");
        let libraries = format!("-B{root}/usr/lib64 -L{root}/usr/lib64 -Wl,-rpath-link,{root}/lib64");
        // The path has the version, since Cargo builds again if that changes. Under the name `gcc`, rustc would leave its
        // default linker, with which the tests are built.
        let path = folder.join(format!("{}-glibc-{GLIBC}/cc", self.architecture.name));
        write_script(&path, &format!("exec {gcc} --sysroot={root} {headers} {libraries} \"$@\""))
            .map(|()| path)
    }

    /// Runs a program inside this system, under qemu if need be, and returns its output. It sees `folder` as `/work`,
    /// which is its working folder. The mounts exist only in a namespace of the program's own.
    pub fn run(&self, folder: &Path, words: &[&str]) -> Result<String> {
        let emulation =
            self.architecture.is_foreign().then(|| emulator::register(&Toolchain::of(self.architecture)));
        let script = format!(
            r#"{emulation}
cd {root}
mkdir -p dev proc tmp work
mount --rbind /dev dev
mount --rbind /proc proc
mount -t tmpfs none tmp
mount --bind "$0" work
exec unshare --root=. --wd=/work "$@""#,
            emulation = emulation.unwrap_or_default(),
            root = quote(&self.root()),
        );
        let mut unshare = Command::new("unshare");
        unshare.args(["--map-root-user", "--mount", "sh", "-ec", &script]).arg(folder).args(words);
        unshare.env_clear().envs([
            ("PATH", "/usr/bin:/bin"),
            ("HOME", "/work"),
            ("LD_LIBRARY_PATH", "/work/lib"),
        ]);
        output(&mut unshare).with_context(|| {
            format!("`{}` failed on {} with glibc {GLIBC}", words.join(" "), self.architecture.name)
        })
    }
}
