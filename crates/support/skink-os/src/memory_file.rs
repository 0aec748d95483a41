//! Files that live in memory and have no path, so nothing is left behind however their owner ends.

use std::fs::File;
use std::io;

use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, memfd_create};

/// Creates an empty file. `name` shows only in the links under `/proc/PID/fd`.
pub fn memory_file(name: &str) -> io::Result<File> {
    Ok(memfd_create(name, MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?.into())
}

/// Creates a file of `bytes` zeros that no process can shrink, so a mapping of it never raises `SIGBUS`.
pub fn sealed_memory_file(name: &str, bytes: usize) -> io::Result<File> {
    let file = memory_file(name)?;
    size_and_seal(&file, bytes)?;
    Ok(file)
}

/// Does the same to a memory file that exists already.
pub fn size_and_seal(file: &File, bytes: usize) -> io::Result<()> {
    file.set_len(bytes as u64).map_err(|error| match error.kind() {
        io::ErrorKind::FileTooLarge => {
            io::Error::other(format!("`ulimit -f` must allow {} MiB", bytes.div_ceil(1 << 20)))
        }
        _ => error,
    })?;
    Ok(fcntl_add_seals(file, SealFlags::SHRINK)?)
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::Ordering::Relaxed;

    use super::*;
    use crate::SharedMapping;

    #[test]
    fn a_sealed_file_is_shared_by_its_mappings_and_cannot_shrink() {
        let file = sealed_memory_file("test", 8192).unwrap();
        let [writer, reader] = [(); 2].map(|()| SharedMapping::new(&file, 8192).unwrap());
        writer.words()[1023].store(7, Relaxed);
        assert_eq!(reader.words()[1023].load(Relaxed), 7);
        assert!(file.set_len(4096).is_err());
        assert!(SharedMapping::new(&file, 4096).is_err());
    }
}
