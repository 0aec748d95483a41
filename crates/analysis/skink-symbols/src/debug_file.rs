//! Finds debug information that is kept in a separate file, in the places where GDB looks.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use object::Object;
use skink_files::{Owners, open_regular};

use crate::elf::{self, Elf};
use crate::section::CheckedFile;

/// Folders to search before the system's, separated by colons.
const FOLDERS_VARIABLE: &str = "SKINK_DEBUG_DIRS";
const SYSTEM_FOLDER: &str = "/usr/lib/debug";

fn roots() -> Vec<PathBuf> {
    let chosen = std::env::var_os(FOLDERS_VARIABLE);
    chosen.iter().flat_map(std::env::split_paths).chain([SYSTEM_FOLDER.into()]).collect()
}

pub fn find(elf: &Elf, path: &Path) -> Option<CheckedFile> {
    if elf.section_by_name(".debug_info").is_some() {
        return None;
    }
    by_build_id(&elf::build_id(elf)).or_else(|| by_link(elf, path))
}

/// Finds the supplementary file in which `dwz` has put what several debug files share.
pub fn find_supplement(elf: &Elf) -> Option<CheckedFile> {
    let (path, id) = elf.gnu_debugaltlink().ok()??;
    let id = elf::hexadecimal(id);
    Owners::default()
        .open(Path::new(std::ffi::OsStr::from_bytes(path)))
        .ok()
        .and_then(|file| with_build_id(file, &id))
        .or_else(|| by_build_id(&id))
}

fn by_build_id(id: &str) -> Option<CheckedFile> {
    let (first, rest) = id.split_at_checked(2)?;
    roots().iter().find_map(|root| {
        with_build_id(open_regular(&root.join(format!(".build-id/{first}/{rest}.debug"))).ok()?, id)
    })
}

fn with_build_id(file: File, id: &str) -> Option<CheckedFile> {
    let file = CheckedFile::new(file, id).ok()?;
    let matches = elf::build_id(&Elf::parse(&file.cache()).ok()?) == id;
    matches.then_some(file)
}

fn by_link(elf: &Elf, path: &Path) -> Option<CheckedFile> {
    let (name, checksum) = elf.gnu_debuglink().ok()??;
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let folder = path.parent()?;
    let mirrored =
        roots().into_iter().flat_map(|root| [root.join(folder.strip_prefix("/").unwrap_or(folder)), root]);
    let id = elf::build_id(elf);
    [folder.to_owned(), folder.join(".debug")].into_iter().chain(mirrored).find_map(|folder| {
        let candidate = folder.join(std::ffi::OsStr::from_bytes(name));
        let file = Owners::beside(&path).open(&candidate).ok().filter(|_| candidate != path)?;
        if id.is_empty() {
            (checksum_of(&file).ok()? == checksum).then(|| CheckedFile::new(file, "").ok())?
        } else {
            // Comparing build ids is as good as the checksum, and does not read the whole file.
            with_build_id(file, &id)
        }
    })
}

fn checksum_of(mut file: &File) -> io::Result<u32> {
    let (mut hasher, mut buffer) = (crc32fast::Hasher::new(), vec![0; 1 << 16]);
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hasher.finalize()),
            length => hasher.update(&buffer[..length]),
        }
    }
}
