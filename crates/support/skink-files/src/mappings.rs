//! The memory mappings of a process, as `/proc` lists them.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::{fs, io};

use procfs_core::FromBufRead;
use procfs_core::process::{MMPermissions, MMapPath, MemoryMaps};

pub struct Mapping {
    pub addresses: Range<u64>,
    /// It is false for address space that is only reserved.
    pub is_accessible: bool,
    pub is_executable: bool,
    /// Whether this is the stack of the process's first thread.
    pub is_main_stack: bool,
    /// Whether no file or kernel object is behind the memory.
    pub is_anonymous: bool,
    /// Where in its file the mapping begins.
    pub offset: u64,
    /// The kernel adds ` (deleted)` to the path of a file that is gone.
    pub file: Option<PathBuf>,
}

/// Returns the mappings, sorted by address. `process` is a process's folder, such as `/proc/self`.
pub fn mappings(process: &Path) -> io::Result<Vec<Mapping>> {
    let bytes = fs::read(process.join("maps"))?;
    let maps =
        MemoryMaps::from_buf_read(String::from_utf8_lossy(&bytes).as_bytes()).map_err(io::Error::other)?;
    let access = MMPermissions::READ | MMPermissions::WRITE | MMPermissions::EXECUTE;
    Ok(Vec::from_iter(maps.into_iter().map(|map| Mapping {
        addresses: map.address.0..map.address.1,
        is_accessible: map.perms.intersects(access),
        is_executable: map.perms.contains(MMPermissions::EXECUTE),
        is_main_stack: map.pathname == MMapPath::Stack,
        is_anonymous: match &map.pathname {
            MMapPath::Other(name) => name.starts_with("anon:"),
            name => *name == MMapPath::Anonymous,
        },
        offset: map.offset,
        file: if let MMapPath::Path(path) = map.pathname { Some(path) } else { None },
    })))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_with_spaces_or_in_another_encoding_does_not_hide_the_others() {
        let folder = tempfile::tempdir().unwrap();
        let text = b"1000-2000 r-xp 00000000 08:01 5    /my lib/a.so (deleted)\n\
                     2000-3000 r--p 00000000 08:01 6    /caf\xe9\n\
                     3000-9000 ---p 00000000 00:00 0 \n";
        fs::write(folder.path().join("maps"), text).unwrap();
        let found =
            mappings(folder.path()).unwrap().into_iter().map(|it| (it.addresses, it.is_accessible, it.file));
        assert_eq!(
            Vec::from_iter(found),
            [
                (0x1000..0x2000, true, Some("/my lib/a.so (deleted)".into())),
                (0x2000..0x3000, true, Some("/caf\u{fffd}".into())),
                (0x3000..0x9000, false, None),
            ]
        );
    }
}
