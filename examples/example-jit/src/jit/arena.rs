//! Executable memory. New code goes into the first gap that it fits, so addresses are reused all the time.

#![allow(unsafe_code)]

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::rc::Rc;
use std::{io, ptr};

use libc::{MAP_ANONYMOUS, MAP_FAILED, MAP_PRIVATE, PROT_EXEC, PROT_NONE, PROT_READ, PROT_WRITE};

const CAPACITY: usize = 16 << 20;
/// Enough for the constants that Cranelift puts behind a function.
const ALIGNMENT: usize = 64;

pub struct Arena {
    base: *mut u8,
    /// The offset and length of each block that is in use.
    blocks: RefCell<BTreeMap<usize, usize>>,
    /// No block has ever extended beyond this offset.
    high_water: Cell<usize>,
    reuses: Cell<u64>,
    bytes_in_use: skink::Counter,
}

/// Code that is executable and registered with Skink.
pub struct Placed {
    /// Fields are dropped in order, so Skink discards the code before its memory can be used again.
    pub code: skink::Code,
    block: Block,
}

struct Block {
    arena: Rc<Arena>,
    offset: usize,
}

impl Arena {
    pub fn new() -> io::Result<Rc<Self>> {
        // SAFETY: A new anonymous mapping, at an address that the kernel picks, touches no other memory.
        let base =
            unsafe { libc::mmap(ptr::null_mut(), CAPACITY, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) };
        if base == MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        Ok(Rc::new(Arena {
            base: base.cast(),
            blocks: RefCell::default(),
            high_water: Cell::new(0),
            reuses: Cell::new(0),
            bytes_in_use: skink::Counter::new("Bytes of code"),
        }))
    }

    pub fn reuses(&self) -> u64 {
        self.reuses.get()
    }

    /// `register` gets the code's start and length.
    pub fn place(
        self: &Rc<Self>,
        bytes: &[u8],
        register: impl FnOnce(*const u8, usize) -> Result<skink::Code, skink::Error>,
    ) -> io::Result<Placed> {
        let block = self.allocate(bytes.len().next_multiple_of(ALIGNMENT))?;
        let start = self.base.wrapping_add(block.offset);
        self.protect(block.offset, bytes.len(), PROT_READ | PROT_WRITE)?;
        // SAFETY: The block lies in the mapping, is long enough, is writable now, and is nobody else's.
        unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), start, bytes.len()) };
        // Frames may be about to return into code on these pages, so the program cannot continue if this fails.
        self.protect(block.offset, bytes.len(), PROT_READ | PROT_EXEC).expect("code can be made executable");
        flush_instruction_cache(start.cast(), start.wrapping_add(bytes.len()).cast());
        Ok(Placed { code: register(start, bytes.len()).map_err(io::Error::other)?, block })
    }

    fn allocate(self: &Rc<Self>, length: usize) -> io::Result<Block> {
        let mut blocks = self.blocks.borrow_mut();
        let mut offset = 0;
        for (&start, &taken) in blocks.iter() {
            if offset + length <= start {
                break;
            }
            offset = start + taken;
        }
        if offset + length > CAPACITY {
            return Err(io::Error::other("the memory for code is full"));
        }
        blocks.insert(offset, length);
        self.reuses.update(|count| count + u64::from(offset < self.high_water.get()));
        self.high_water.update(|mark| mark.max(offset + length));
        self.bytes_in_use.add(length as i64);
        Ok(Block { arena: self.clone(), offset })
    }

    fn protect(&self, offset: usize, length: usize, protection: c_int) -> io::Result<()> {
        // SAFETY: `sysconf` has no preconditions.
        let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let before = offset % page;
        // SAFETY: These pages are the arena's. Only this thread runs their code, and it is here.
        match unsafe { libc::mprotect(self.base.add(offset - before).cast(), before + length, protection) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }
}

impl Placed {
    pub fn address(&self) -> usize {
        self.block.arena.base.expose_provenance() + self.block.offset
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        let length = self.arena.blocks.borrow_mut().remove(&self.offset).unwrap_or(0);
        self.arena.bytes_in_use.add(-(length as i64));
    }
}

impl Drop for Arena {
    fn drop(&mut self) {
        // SAFETY: Each block keeps the arena alive, so there is no code left in it.
        unsafe { libc::munmap(self.base.cast(), CAPACITY) };
    }
}

#[cfg(not(target_arch = "riscv64"))]
fn flush_instruction_cache(start: *mut c_void, end: *mut c_void) {
    unsafe extern "C" {
        fn __clear_cache(start: *mut c_void, end: *mut c_void);
    }
    // SAFETY: The range is mapped and readable.
    unsafe { __clear_cache(start, end) };
}

/// The thread may migrate to another core, so the kernel must flush the caches.
#[cfg(target_arch = "riscv64")]
fn flush_instruction_cache(start: *mut c_void, end: *mut c_void) {
    unsafe extern "C" {
        fn __riscv_flush_icache(start: *mut c_void, end: *mut c_void, flags: usize) -> c_int;
    }
    // SAFETY: The range is mapped and readable.
    unsafe { __riscv_flush_icache(start, end, 0) };
}
