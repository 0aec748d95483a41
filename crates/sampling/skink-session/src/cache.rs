//! Installs the preloaded libraries in a private cache folder. They must stay there after Skink exits, because the
//! loader of every later child of a target will look for them.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use crate::{Error, os};

const STICKY: u32 = 0o1000;

/// The folder, name and content of each file that this process has installed.
static INSTALLED: Mutex<Vec<(PathBuf, String, &'static [u8])>> = Mutex::new(Vec::new());

/// Installs a file in the first usable cache folder, and returns its path.
pub fn install(name: &str, content: &'static [u8]) -> Result<PathBuf, Error> {
    let path = in_cache(|folder| install_in(folder, name, content))?;
    let mut installed = INSTALLED.lock().unwrap_or_else(PoisonError::into_inner);
    installed.push((path.with_file_name(""), name.to_owned(), content));
    Ok(path)
}

/// Installs the same files again, after something has deleted them. The agent comes last, since targets wait for it.
pub fn restore() {
    for (folder, name, content) in INSTALLED.lock().unwrap_or_else(PoisonError::into_inner).iter() {
        // If this fails, each program that runs without the agent is named in a warning.
        _ = install_in(folder, name, content);
    }
}

/// Returns a cache folder that no other user can change.
pub fn cache() -> Result<PathBuf, Error> {
    in_cache(private_folder)
}

fn in_cache(attempt: impl Fn(&Path) -> io::Result<PathBuf>) -> Result<PathBuf, Error> {
    let under = |variable, rest| std::env::var_os(variable).map(|folder| Path::new(&folder).join(rest));
    let private_name = format!("skink-{}", os::user_id());
    let folders =
        [under("XDG_CACHE_HOME", "skink"), under("HOME", ".cache/skink"), under("XDG_RUNTIME_DIR", "skink")]
            .into_iter()
            .flatten()
            .chain([std::env::temp_dir(), "/var/tmp".into()].map(|shared| shared.join(&private_name)));
    let mut failures = Vec::new();
    for folder in folders.filter(|folder| folder.is_absolute()) {
        match attempt(&folder) {
            Ok(path) => return Ok(path),
            // No other folder would do better.
            Err(error) if error.kind() == io::ErrorKind::FileTooLarge => {
                let cause = io::Error::other("`ulimit -f` is too low");
                return Err(Error::System { action: "unpack Skink's library", cause });
            }
            Err(error) => failures.push(format!("{}: {error}", folder.display())),
        }
    }
    Err(Error::NoCache(failures.join("; ")))
}

fn install_in(folder: &Path, name: &str, content: &[u8]) -> io::Result<PathBuf> {
    let folder = private_folder(folder)?;
    let path = folder.join(name);
    if !has_content(&path, content).unwrap_or(false) {
        let mut file =
            tempfile::Builder::new().permissions(Permissions::from_mode(0o500)).tempfile_in(&folder)?;
        file.write_all(content)?;
        file.persist(&path)?;
    }
    Ok(path)
}

/// Compares through a small buffer, since faulting in one as large as a library would delay the target's start.
fn has_content(path: &Path, content: &[u8]) -> io::Result<bool> {
    let (mut file, mut buffer) = (File::open(path)?, [0; 32 << 10]);
    for expected in content.chunks(buffer.len()) {
        let found = &mut buffer[..expected.len()];
        file.read_exact(found)?;
        if found != expected {
            return Ok(false);
        }
    }
    Ok(file.read(&mut buffer)? == 0)
}

/// Creates the folder if necessary, and checks that no other user can substitute a library in it.
fn private_folder(folder: &Path) -> io::Result<PathBuf> {
    let check = |folder: &Path| {
        if folder.as_os_str().as_bytes().iter().any(|byte| b" :$".contains(byte)) {
            return Err(io::Error::other("LD_PRELOAD cannot hold a space, a colon or a dollar sign"));
        }
        for (ancestor, status) in folder.ancestors().filter_map(|path| Some((path, fs::metadata(path).ok()?)))
        {
            let is_trusted = [0, os::user_id()].contains(&status.uid());
            if !is_trusted || (status.mode() & 0o022 != 0 && status.mode() & STICKY == 0) {
                return Err(io::Error::other(format!("another user can change {}", ancestor.display())));
            }
        }
        Ok(())
    };
    // The check runs before anything is created, so that `sudo` leaves nothing of root's in a user's home, and again
    // once links are resolved.
    check(folder)?;
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let folder = folder.canonicalize()?;
    check(&folder)?;

    let status = fs::metadata(&folder)?;
    if status.uid() != os::user_id() || status.mode() & 0o022 != 0 {
        return Err(io::Error::other("it is not this user's alone"));
    }
    if os::forbids_execution(&folder) {
        return Err(io::Error::other("it is mounted noexec"));
    }
    Ok(folder)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_installed_file_is_replaced_only_if_it_differs() {
        let (folder, content) = (tempfile::tempdir().unwrap(), vec![7; 100_000]);
        let folder = folder.path().join("cache");
        let install = |content: &[u8]| install_in(&folder, "library", content).unwrap();
        let inode = |path| fs::metadata(path).unwrap().ino();
        assert_eq!(inode(install(&content)), inode(install(&content)));
        for damaged in [&content[1..], &[&content[..], &[7]].concat(), &[&content[1..], &[8]].concat()] {
            install(damaged);
            assert_eq!(fs::read(install(&content)).unwrap(), content);
        }
    }
}
