//! Asks the dynamic loader which file contains an address. This takes no lock and does not wrap `dlopen`, which would
//! break the caller's `RUNPATH`.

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
pub struct Loader {
    /// `_dl_find_object`, which glibc has from 2.35.
    pub find_object: Option<FindObject>,
    /// The address of the list that the loader keeps for debuggers. It is the fallback on older versions.
    pub r_debug: u64,
    /// The address of the main program's ELF header. Unlike a library's, it may differ from the bias.
    pub program_header: u64,
    /// The address of the program's path, if the loader was run as a command. `/proc` then shows only the loader's
    /// path.
    pub program_path: Option<u64>,
}

/// A loaded file, or one segment of a file that has gaps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, bytemuck::Zeroable)]
pub struct Object {
    pub link_map: u64,
    pub start: u64,
    /// 0 if the loader does not give the end. Then this is only the nearest file, and it may end before the address.
    pub end: u64,
}

impl Object {
    pub fn bias(&self, memory: &mut LiveMemory) -> Option<u64> {
        memory.word(self.link_map.wrapping_add(L_ADDR))
    }

    /// Returns the address of the file's path, which is empty for the main program.
    pub fn name(&self, memory: &mut LiveMemory) -> Option<u64> {
        memory.word(self.link_map.wrapping_add(L_NAME))
    }
}

impl Loader {
    #[inline]
    pub fn find(&self, address: u64, memory: &mut LiveMemory) -> Option<Object> {
        let Some(find_object) = self.find_object else { return self.nearest(address, memory) };
        let mut found = MaybeUninit::<FoundObject>::zeroed();
        // SAFETY: the function is async-signal-safe and accepts any address, and `found` has room for its result.
        let found = unsafe {
            let status = find_object(core::ptr::without_provenance(address as usize), found.as_mut_ptr());
            (status == 0).then(|| found.assume_init_ref())?
        };
        Some(Object { link_map: found.link_map, start: found.map_start, end: found.map_end })
    }

    #[cold]
    fn nearest(&self, address: u64, memory: &mut LiveMemory) -> Option<Object> {
        if memory.word(self.r_debug.wrapping_add(R_STATE))? as u32 != RT_CONSISTENT {
            return None;
        }
        let mut best: Option<Object> = None;
        let mut link_map = memory.word(self.r_debug.wrapping_add(R_MAP))?;
        for index in 0..MAX_LISTED_OBJECTS {
            let start =
                if index == 0 { self.program_header } else { memory.word(link_map.wrapping_add(L_ADDR))? };
            if start <= address && best.is_none_or(|best| start > best.start) {
                best = Some(Object { link_map, start, end: 0 });
            }
            link_map = memory.word(link_map.wrapping_add(L_NEXT))?;
            if link_map == 0 {
                break;
            }
        }
        best
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_debuggers_list_finds_what_find_object_finds() {
        let loader = crate::lifecycle::find_loader();
        assert!(loader.find_object.is_some(), "this comparison needs glibc 2.35");
        let listed = Loader { find_object: None, ..loader };
        // SAFETY: no pointers.
        let [vdso, ld_so] =
            [libc::AT_SYSINFO_EHDR, libc::AT_BASE].map(|kind| unsafe { libc::getauxval(kind) });
        let mut memory = LiveMemory::checked();
        for address in
            [Loader::nearest as *const () as u64, libc::getpid as *const () as u64, vdso + 64, ld_so + 64]
        {
            let expected = loader.find(address, &mut memory).unwrap().link_map;
            assert_eq!(listed.find(address, &mut memory).unwrap().link_map, expected);
        }
    }
}
