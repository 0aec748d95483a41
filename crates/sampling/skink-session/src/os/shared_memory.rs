//! The recording's shared memory. It is a memory file that targets open through `/proc`, so nothing is left behind
//! however the recorder ends, and only the same user can reach it.

use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::fd::AsRawFd;

use skink_os::{SharedMapping, sealed_memory_file};
use skink_recorder::control::NAME_PREFIX;
use skink_wire::Channel;

pub struct SharedMemory {
    mapping: SharedMapping,
    /// The value of `SKINK_SESSION` that leads a target to this memory.
    address: String,
    pub name: String,
    _file: File,
}

impl SharedMemory {
    pub fn new() -> io::Result<Self> {
        // `getpid` would be wrong if this `/proc` belongs to another PID namespace.
        let pid = std::fs::read_link("/proc/self")
            .map_err(|error| io::Error::other(format!("/proc/self: {error}")))?;
        // The name is random so that no other process can bind the control socket of that name first.
        let name = format!("{NAME_PREFIX}{:016x}", RandomState::new().hash_one(()));
        let file = sealed_memory_file(&name, Channel::BYTES)?;
        let mapping = SharedMapping::new(&file, Channel::BYTES)?;
        let address = format!("{name}:/proc/{}/fd/{}", pid.display(), file.as_raw_fd());
        Ok(SharedMemory { mapping, address, name, _file: file })
    }

    pub fn address(&self) -> &str {
        &self.address
    }

    pub fn channel(&self) -> Channel<'_> {
        Channel::new(self.mapping.words()).expect("the memory has a channel's size")
    }
}
