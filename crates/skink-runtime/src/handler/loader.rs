//! Asks the dynamic loader which file an address is in, without its lock and without wrapping `dlopen`,
//! which would break the caller's `RUNPATH`.

use core::ffi::{c_int, c_void};
use core::mem::MaybeUninit;

use skink_unwind::Memory;

use super::memory::LiveMemory;

/// glibc's `struct dl_find_object`, which is smaller than this on every architecture.
#[repr(C)]
pub struct FoundObject {
    flags: u64,
    map_start: u64,
    map_end: u64,
    link_map: u64,
    rest: [u64; 12],
}

pub type FindObject = unsafe extern "C" fn(*const c_void, *mut FoundObject) -> c_int;

// Offsets in the public parts of `struct link_map` and `struct r_debug`.
const L_ADDR: u64 = 0;
const L_NAME: u64 = 8;
const L_NEXT: u64 = 24;
const R_MAP: u64 = 8;
const R_STATE: u64 = 24;
const RT_CONSISTENT: u32 = 0;

const MAX_LISTED_OBJECTS: usize = 4096;

#[derive(Clone, Copy)]
pub enum Loader {
    /// `_dl_find_object`, from glibc 2.35.
    FindObject(FindObject),
    /// Before that, the list that the loader keeps for debuggers.
    DebugList {
        r_debug: u64,
        /// The main program's ELF header: unlike a library's, it may not be at its bias.
        program_header: u64,
    },
}

/// A loaded file. With [`Loader::DebugList`], only the nearest one: the address may lie past its end.
#[derive(Clone, Copy, PartialEq, Eq, bytemuck::Zeroable)]
pub struct Object {
    pub link_map: u64,
    pub elf_header: u64,
    /// 0 if the loader does not say.
    pub end: u64,
}

impl Object {
    pub fn bias(&self, memory: &mut LiveMemory) -> Option<u64> {
        memory.word(self.link_map.wrapping_add(L_ADDR))
    }

    /// The address of its path, which is empty for the main program.
    pub fn name(&self, memory: &mut LiveMemory) -> Option<u64> {
        memory.word(self.link_map.wrapping_add(L_NAME))
    }
}

impl Loader {
    #[inline]
    pub fn find(&self, address: u64, memory: &mut LiveMemory) -> Option<Object> {
        match *self {
            Loader::FindObject(find_object) => {
                let mut found = MaybeUninit::<FoundObject>::zeroed();
                // SAFETY: it is documented as safe in a handler, takes any address, and has room here.
                let found = unsafe {
                    let status =
                        find_object(core::ptr::without_provenance(address as usize), found.as_mut_ptr());
                    (status == 0).then(|| found.assume_init_ref())?
                };
                Some(Object { link_map: found.link_map, elf_header: found.map_start, end: found.map_end })
            }
            Loader::DebugList { r_debug, program_header } => {
                nearest(address, r_debug, program_header, memory)
            }
        }
    }
}

#[cold]
fn nearest(address: u64, r_debug: u64, program_header: u64, memory: &mut LiveMemory) -> Option<Object> {
    if memory.word(r_debug.wrapping_add(R_STATE))? as u32 != RT_CONSISTENT {
        return None;
    }
    let mut best: Option<Object> = None;
    let mut link_map = memory.word(r_debug.wrapping_add(R_MAP))?;
    for index in 0..MAX_LISTED_OBJECTS {
        let elf_header =
            if index == 0 { program_header } else { memory.word(link_map.wrapping_add(L_ADDR))? };
        if elf_header <= address && best.is_none_or(|best| elf_header > best.elf_header) {
            best = Some(Object { link_map, elf_header, end: 0 });
        }
        link_map = memory.word(link_map.wrapping_add(L_NEXT))?;
        if link_map == 0 {
            break;
        }
    }
    best
}
