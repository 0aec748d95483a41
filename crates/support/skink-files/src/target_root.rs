//! Finds the files of a target that has a file system of its own, as in a container.

use std::borrow::Cow;
use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

/// The target's root, and its mount namespace. While that is open, its mounts outlive the target.
static ROOT: OnceLock<(File, File)> = OnceLock::new();

/// Makes [`in_target_root`] follow the process's view of the file system from now on. `process` is its folder in `/proc`.
pub fn use_root_of(process: &Path) -> io::Result<()> {
    let identity = |path: &Path| fs::metadata(path).map(|status| (status.dev(), status.ino()));
    let namespace = process.join("ns/mnt");
    if identity(&namespace)? != identity(Path::new("/proc/self/ns/mnt"))?
        || identity(&process.join("root"))? != identity(Path::new("/"))?
    {
        _ = ROOT.set((File::open(process.join("root"))?, File::open(namespace)?));
    }
    Ok(())
}

/// Returns a path that leads this process to the file which the target knows as `path`. It is empty if there is none.
pub fn in_target_root(path: &Path) -> Cow<'_, Path> {
    ROOT.get().map_or(Cow::Borrowed(path), |(root, _)| Cow::Owned(resolve(root, path).unwrap_or_default()))
}

/// A symbolic link is followed as the target would follow it, so none leads out of the root.
fn resolve(root: &File, path: &Path) -> Option<PathBuf> {
    let link_of = |file: &File| PathBuf::from(format!("/proc/self/fd/{}", file.as_raw_fd()));
    let found = fs::read_link(link_of(&skink_os::find_in_root(root, path).ok()?)).ok()?;
    Some(link_of(root).join(found.strip_prefix(fs::read_link(link_of(root)).ok()?).ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_absolute_link_stays_in_the_root() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("app.js"), "inside").unwrap();
        std::os::unix::fs::symlink("/app.js", folder.path().join("current")).unwrap();
        std::os::unix::fs::symlink("/proc/version", folder.path().join("out")).unwrap();
        let root = File::open(folder.path()).unwrap();
        assert_eq!(fs::read_to_string(resolve(&root, Path::new("/current")).unwrap()).unwrap(), "inside");
        assert_eq!(resolve(&root, Path::new("/out")), None);
    }
}
