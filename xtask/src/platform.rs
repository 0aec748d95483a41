//! The architecture under test. Under `cargo xtask cross` it differs from the one that the test itself runs on, and
//! the compilers on `PATH` target it.

use std::env;
use std::path::PathBuf;

use crate::workspace;

/// Set to an [`Architecture::name`]. It also chooses Debian's own engines.
pub const VARIABLE: &str = "SKINK_TEST_ARCH";

#[derive(Debug, PartialEq, Eq)]
pub struct Architecture {
    pub name: &'static str,
    pub debian_name: &'static str,
    /// Its name in Node's `process.arch`.
    pub node_name: &'static str,
    pub rust_target: &'static str,
    pub loader: &'static str,
    /// The ELF header's `e_machine`.
    pub machine: u16,
    /// The oldest Debian release that has Node.js and gjs for it.
    pub engines_release: &'static str,
    /// The architecture's folder in libffi's source, and the macro that selects it.
    pub libffi: [&'static str; 2],
}

pub static ARCHITECTURES: [Architecture; 4] = [
    Architecture {
        name: "x86_64",
        debian_name: "amd64",
        node_name: "x64",
        rust_target: "x86_64-unknown-linux-gnu",
        loader: "/lib64/ld-linux-x86-64.so.2",
        machine: 62,
        engines_release: "trixie",
        libffi: ["x86", "X86_64"],
    },
    Architecture {
        name: "aarch64",
        debian_name: "arm64",
        node_name: "arm64",
        rust_target: "aarch64-unknown-linux-gnu",
        loader: "/lib/ld-linux-aarch64.so.1",
        machine: 183,
        engines_release: "trixie",
        libffi: ["aarch64", "AARCH64"],
    },
    Architecture {
        name: "riscv64",
        debian_name: "riscv64",
        node_name: "riscv64",
        rust_target: "riscv64gc-unknown-linux-gnu",
        loader: "/lib/ld-linux-riscv64-lp64d.so.1",
        machine: 243,
        engines_release: "trixie",
        libffi: ["riscv", "RISCV"],
    },
    Architecture {
        name: "loongarch64",
        debian_name: "loong64",
        node_name: "loong64",
        rust_target: "loongarch64-unknown-linux-gnu",
        loader: "/lib64/ld-linux-loongarch-lp64d.so.1",
        machine: 258,
        engines_release: "sid",
        libffi: ["loongarch64", "LOONGARCH64"],
    },
];

impl Architecture {
    pub fn named(name: &str) -> Option<&'static Self> {
        ARCHITECTURES.iter().find(|known| [known.name, known.debian_name].contains(&name))
    }

    /// # Panics
    ///
    /// Panics if the variable names no supported architecture.
    pub fn tested() -> &'static Self {
        let name = env::var(VARIABLE).unwrap_or(env::consts::ARCH.to_owned());
        Self::named(&name).unwrap_or_else(|| panic!("Skink does not run on {name}"))
    }

    pub fn is_foreign(&self) -> bool {
        self.name != env::consts::ARCH
    }

    pub fn triple(&self) -> String {
        format!("{}-linux-gnu", self.name)
    }

    pub fn libraries(&self) -> PathBuf {
        PathBuf::from("/usr/lib").join(self.triple())
    }

    /// Returns the folder for this architecture's build output.
    pub fn target_folder(&self) -> PathBuf {
        workspace().join("target").join(if self.is_foreign() { self.rust_target } else { "" })
    }
}

/// Whether the tested programs run under qemu. It has no perf events, and is 5 to 50 times slower.
pub fn is_emulated() -> bool {
    Architecture::tested().is_foreign()
}

/// Where Debian's Node.js and gjs are, if those stand in for the versions that a test names.
pub fn engines_root() -> Option<PathBuf> {
    env::var_os(VARIABLE)?;
    let tested = Architecture::tested();
    Some(if tested.is_foreign() {
        crate::tools::installed(&format!("engines-{}/root", tested.name))
    } else {
        "/".into()
    })
}
