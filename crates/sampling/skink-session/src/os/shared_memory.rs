//! The recording's shared memory. It is a memory file that targets open through `/proc`, so nothing is left behind
//! however the recorder ends, and only the same user can reach it.

use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::fd::AsRawFd;

use skink_os::{SharedMapping, memory_file, size_and_seal};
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
        let name = Self::random_name(NAME_PREFIX);
        let file = memory_file(&name)?;
        let path = format!("/proc/{}/fd/{}", pid.display(), file.as_raw_fd());
        Self::of(file, name, &path)
    }

    /// The name is random so that no other process can bind the control socket of that name first.
    pub fn random_name(prefix: &str) -> String {
        format!("{prefix}{:016x}", RandomState::new().hash_one(()))
    }

    /// Takes an empty memory file, which targets can open at `path`.
    pub fn of(file: File, name: String, path: &str) -> io::Result<Self> {
        size_and_seal(&file, Channel::BYTES)?;
        let mapping = SharedMapping::new(&file, Channel::BYTES)?;
        let address = format!("{name}:{path}");
        Ok(SharedMemory { mapping, address, name, _file: file })
    }

    /// Has the kernel close the open channel if this process dies. Call it on the main thread, which must use no robust mutex.
    pub fn close_at_death(&self) -> io::Result<()> {
        let futex = self.channel().hold_open(std::process::id()).as_ptr().addr();
        // The kernel's `struct robust_list_head`, followed by the list's one entry.
        let list: &mut [usize; 4] = Box::leak(Box::default());
        let (head, entry) = (list.as_ptr().expose_provenance(), list[3..].as_ptr().expose_provenance());
        *list = [entry, futex.wrapping_sub(entry), 0, head];
        // SAFETY: the list is never freed. The kernel changes the futex only if that has this thread's id.
        let result =
            unsafe { libc::syscall(libc::SYS_set_robust_list, list.as_ptr(), 3 * size_of::<usize>()) };
        if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
    }

    pub fn address(&self) -> &str {
        &self.address
    }

    pub fn channel(&self) -> Channel<'_> {
        Channel::new(self.mapping.words()).expect("the memory has a channel's size")
    }
}
