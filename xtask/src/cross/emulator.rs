//! A script that runs a command where the other architecture's programs run as if they were this machine's.
//!
//! It makes namespaces for users and mounts. In those alone, `binfmt_misc` hands such programs to qemu, which takes
//! Linux 6.7, and their libraries lie over `/usr`. So `exec` works, in any environment, and the system is not changed.

use std::path::{Path, PathBuf};

use anyhow::Result;
use xtask::platform;

use super::toolchain::{Toolchain, quote, write_script};

/// `engines` is where those are, if they are wanted. `rustc` is the command for that architecture.
pub fn write(toolchain: &Toolchain, engines: Option<&Path>, rustc: &str) -> Result<PathBuf> {
    let (architecture, folder) = (toolchain.architecture, toolchain.architecture.target_folder());
    write_script(&folder.join("bin/rustc"), &format!("exec {rustc} \"$@\""))?;
    let root = engines.map_or(toolchain.root(), |engines| engines.join("root"));
    let overlays = ["lib", "lib64", "share"].into_iter().filter(|name| root.join("usr").join(name).exists());
    let overlays =
        overlays.map(|name| format!("mount -t overlay -o lowerdir=/usr/{name}:{name} none /usr/{name}\n"));
    let programs =
        [folder.join("bin"), toolchain.programs()].into_iter().chain(engines.map(|it| it.join("bin")));
    let path = String::from_iter(programs.map(|folder| quote(&folder) + ":"));

    let script = format!(
        r#"set -e
[ "$1" = --inside ] || exec unshare --map-root-user --mount "$0" --inside "$@"
shift
{register}
(cd {usr}
{overlays})
{variable}={name} PATH={path}"$PATH" exec "$@""#,
        name = architecture.name,
        register = register(toolchain),
        usr = quote(&root.join("usr")),
        overlays = String::from_iter(overlays),
        variable = platform::VARIABLE,
    );
    let path = folder.join("run");
    write_script(&path, &script).map(|()| path)
}

/// Returns shell commands that hand the architecture's programs to qemu. They must run in new user and mount namespaces.
pub fn register(toolchain: &Toolchain) -> String {
    // A 64-bit ELF file's class, and from its offset 18 its machine.
    let [low, high] = toolchain.architecture.machine.to_le_bytes();
    let magic = format!(r"\x7fELF\x02{}\x{low:02x}\x{high:02x}", r"\x00".repeat(13));
    let mask = [r"\xff".repeat(5), r"\x00".repeat(13), r"\xff".repeat(2)].concat();
    format!(
        r#"mount -t binfmt_misc none /proc/sys/fs/binfmt_misc ||
    {{ echo "Running another architecture's programs needs Linux 6.7, and user namespaces" >&2; exit 1; }}
printf '%s' ':{name}:M::{magic}:{mask}:'{qemu}':OPF' >/proc/sys/fs/binfmt_misc/register"#,
        name = toolchain.architecture.name,
        qemu = quote(&toolchain.qemu()),
    )
}
