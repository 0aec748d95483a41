//! The ELF files that the dynamic loader has mapped into this process.

use std::ffi::{CStr, c_int, c_void};
use std::ops::Range;
use std::ptr::{self, NonNull};
use std::slice;
use std::sync::atomic::{AtomicPtr, Ordering};

use crate::{Scope, find_build_id};

/// Returns the address of this process's vDSO. Its content is the same in every process on the machine.
pub fn vdso_address() -> u64 {
    // SAFETY: the call takes no pointers.
    unsafe { libc::getauxval(libc::AT_SYSINFO_EHDR) }
}

pub fn page_bytes() -> u64 {
    // SAFETY: the call takes no pointers.
    unsafe { libc::getauxval(libc::AT_PAGESZ) }
}

/// One entry of the loader's list.
pub struct LoadedFile<'a> {
    /// The path as it was given to the loader. It is empty for the main program.
    pub path: &'a CStr,
    /// What the loader has added to the file's own addresses.
    pub bias: u64,
    /// How many files the process has unloaded so far.
    pub unloads: u64,
    segments: &'a [libc::Elf64_Phdr],
}

impl LoadedFile<'_> {
    pub fn contains(&self, address: u64) -> bool {
        self.segments(libc::PT_LOAD).any(|(addresses, _)| addresses.contains(&address))
    }

    pub fn build_id(&self) -> Option<&[u8]> {
        self.segments(libc::PT_NOTE).find_map(|(notes, segment)| {
            let start = ptr::with_exposed_provenance(notes.start as usize);
            // SAFETY: a loaded file's notes are mapped, and the file stays loaded while it is borrowed.
            let bytes: &[u8] = unsafe { slice::from_raw_parts(start, segment.p_memsz as usize) };
            let read = |offset| bytes.get(offset as usize..)?.first_chunk().copied().map(u32::from_ne_bytes);
            let found = find_build_id(0..segment.p_memsz, segment.p_align, read)?;
            bytes.get(found.start as usize..found.end as usize)
        })
    }

    /// Returns the addresses of the file's code.
    pub fn code(&self) -> impl Iterator<Item = Range<u64>> {
        self.loaded_with(libc::PF_X)
    }

    /// Returns the addresses of the file's static variables.
    pub fn data(&self) -> impl Iterator<Item = Range<u64>> {
        self.loaded_with(libc::PF_W)
    }

    fn loaded_with(&self, flag: u32) -> impl Iterator<Item = Range<u64>> {
        let all = self.segments(libc::PT_LOAD);
        all.filter(move |(_, segment)| segment.p_flags & flag != 0).map(|(addresses, _)| addresses)
    }

    /// Returns whether the loader has bound one of this file's imports to `address`.
    pub fn imports(&self, address: u64) -> bool {
        let slots = self.import_slots().map(|(slot, _)| slot);
        slots.flat_map(|slot| self.read::<1>(slot..slot.wrapping_add(8))).any(|[bound]| bound == address)
    }

    /// Makes this file's calls of an imported function go to `replacement`. Unlike an interposer, that leaves all other
    /// files alone, and works after the file has been loaded. Returns `None` if no call was redirected.
    ///
    /// # Safety
    /// `replacement` must have the function's type, and stay loaded for as long as this file does.
    pub unsafe fn redirect(&self, name: &CStr, replacement: *const ()) -> Option<()> {
        const DT_STRTAB: u64 = 5;
        const DT_SYMTAB: u64 = 6;
        let (symbols, strings) = (self.table(DT_SYMTAB)?, self.table(DT_STRTAB)?);
        let has_name = |&(_, symbol): &(u64, u64)| {
            let entry = symbols + symbol * size_of::<libc::Elf64_Sym>() as u64;
            self.read::<1>(entry..entry + 8).any(|[word]| {
                let own = ptr::with_exposed_provenance((strings + u64::from(word as u32)) as usize);
                // SAFETY: a symbol begins with the offset of its name, which the loader has read in the same way.
                unsafe { CStr::from_ptr(own) == name }
            })
        };
        let page_bytes = page_bytes();
        let mut result = None;
        for (slot, _) in self.import_slots().filter(has_name) {
            // The loader has protected only the whole pages of this segment.
            let is_protected = self
                .segments(libc::PT_GNU_RELRO)
                .any(|(range, _)| (range.start..range.end / page_bytes * page_bytes).contains(&slot));
            let page = ptr::with_exposed_provenance_mut((slot / page_bytes * page_bytes) as usize);
            // SAFETY: the page holds only data, and the slot is an aligned word of it. Other threads may be calling through
            // the slot, so it is stored atomically.
            unsafe {
                let protect =
                    |access| !is_protected || libc::mprotect(page, page_bytes as usize, access) == 0;
                if protect(libc::PROT_READ | libc::PROT_WRITE) {
                    let slot = AtomicPtr::from_ptr(ptr::with_exposed_provenance_mut(slot as usize));
                    slot.store(replacement.cast_mut(), Ordering::Release);
                    protect(libc::PROT_READ);
                    result = Some(());
                }
            }
        }
        result
    }

    /// Returns the address of each word that the loader fills with a symbol's address, and that symbol's index.
    fn import_slots(&self) -> impl Iterator<Item = (u64, u64)> {
        const DT_PLTRELSZ: u64 = 2;
        const DT_RELA: u64 = 7;
        const DT_RELASZ: u64 = 8;
        const DT_JMPREL: u64 = 23;
        const DT_RELACOUNT: u64 = 0x6fff_fff9;
        // A table may begin with a great many relocations that have no symbol.
        let tables = [(DT_JMPREL, DT_PLTRELSZ, None), (DT_RELA, DT_RELASZ, self.tag(DT_RELACOUNT))];
        let tables = tables.into_iter().filter_map(|(start, size, skipped)| {
            let start = self.table(start)?;
            Some(
                start.checked_add(skipped.unwrap_or(0).checked_mul(24)?)?
                    ..start.checked_add(self.tag(size)?)?,
            )
        });
        // A relocation is an offset, a word with a symbol's index in its high half, and an addend.
        let imports = tables.flat_map(|table| self.read::<3>(table)).filter(|entry| entry[1] >> 32 != 0);
        imports.map(|entry| (entry[0].wrapping_add(self.bias), entry[1] >> 32))
    }

    /// Returns the value of an entry of the dynamic section.
    fn tag(&self, tag: u64) -> Option<u64> {
        let (dynamic, _) = self.segments(libc::PT_DYNAMIC).next()?;
        self.read::<2>(dynamic).find(|entry| entry[0] == tag).map(|entry| entry[1])
    }

    /// Returns the address in an entry of the dynamic section. On some architectures, the loader has added the bias already.
    fn table(&self, tag: u64) -> Option<u64> {
        self.tag(tag).map(|at| if self.contains(at) { at } else { at.wrapping_add(self.bias) })
    }

    /// Reads `addresses` as entries of `N` words. It gives none unless they lie in a readable segment.
    fn read<const N: usize>(&self, addresses: Range<u64>) -> impl Iterator<Item = [u64; N]> {
        let is_readable = self.segments(libc::PT_LOAD).any(|(loaded, segment)| {
            segment.p_flags & libc::PF_R != 0
                && loaded.start <= addresses.start
                && addresses.end <= loaded.end
        });
        let count =
            if is_readable { addresses.end.saturating_sub(addresses.start) as usize / (8 * N) } else { 0 };
        let first: *const [u64; N] = ptr::with_exposed_provenance(addresses.start as usize);
        // SAFETY: the entry lies in a readable segment, and the file stays loaded while it is borrowed.
        (0..count).map(move |index| unsafe { first.add(index).read_unaligned() })
    }

    fn segments(&self, kind: u32) -> impl Iterator<Item = (Range<u64>, &libc::Elf64_Phdr)> {
        self.segments.iter().filter(move |segment| segment.p_type == kind).map(|segment| {
            let start = self.bias.wrapping_add(segment.p_vaddr);
            (start..start.wrapping_add(segment.p_memsz), segment)
        })
    }
}

/// Calls `look` for each loaded file until it returns a result. This allocates nothing.
///
/// The loader's lock is held meanwhile, so `look` must not load or unload a library.
pub fn find_loaded_file<T>(mut look: impl FnMut(&LoadedFile) -> Option<T>) -> Option<T> {
    type Visitor<'a> = &'a mut dyn FnMut(&LoadedFile) -> bool;

    unsafe extern "C" fn visit(info: *mut libc::dl_phdr_info, _: usize, visitor: *mut c_void) -> c_int {
        // SAFETY: the loader passes one file's name and program headers, and the pointer that it was given below.
        unsafe {
            let info = &*info;
            let file = LoadedFile {
                path: CStr::from_ptr(info.dlpi_name),
                bias: info.dlpi_addr,
                unloads: info.dlpi_subs,
                segments: slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()),
            };
            (*visitor.cast::<Visitor>())(&file).into()
        }
    }

    let mut result = None;
    let mut visitor: Visitor = &mut |file| {
        result = look(file);
        result.is_some()
    };
    // SAFETY: `visit` expects a pointer to a `Visitor`.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut visitor).cast()) };
    result
}

/// A library that stays loaded for the rest of the process's life.
pub struct Library {
    pub scope: Scope,
    /// The executable segment with the function that the library was found by.
    pub code: Range<u64>,
}

impl Library {
    /// Finds the library that defines `function`. Unlike a global look-up, this also finds one that was loaded with
    /// `RTLD_LOCAL`, as libmozjs is if a plugin links it.
    ///
    /// An interposer must not be mistaken for the real function. So the search skips the calling library, and each file
    /// whose path `is_interposer` accepts.
    pub fn defining(function: &CStr, is_interposer: fn(&[u8]) -> bool) -> Option<Self> {
        let own_code = Self::defining as *const () as u64;
        let mut candidates = Vec::new();
        find_loaded_file(|file| {
            if !file.contains(own_code) && !is_interposer(file.path.to_bytes()) {
                candidates.extend(file.code().map(|code| (file.path.to_owned(), code)));
            }
            None::<()>
        });
        candidates.into_iter().find_map(|(path, code)| {
            // SAFETY: the path is a C string, and `RTLD_NOLOAD` loads nothing new. The handle is closed only if the
            // scope is not returned.
            unsafe {
                let handle = NonNull::new(libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD))?;
                let scope = Scope::of_handle(handle);
                if scope.find(function).is_some_and(|address| code.contains(&(address.addr().get() as u64))) {
                    return Some(Library { scope, code });
                }
                libc::dlclose(handle.as_ptr());
                None
            }
        })
    }
}

/// Returns the function that an interposer of `name` must call: the next in the global search order, or else the one in
/// the library that [`Library::defining`] finds.
pub fn next_definition(name: &CStr, is_interposer: fn(&[u8]) -> bool) -> Option<NonNull<c_void>> {
    Scope::NEXT.find(name).or_else(|| Library::defining(name, is_interposer)?.scope.find(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_library_is_found_by_its_function_unless_it_is_skipped() {
        let libc = Library::defining(c"getpid", |_| false).unwrap();
        assert!(libc.code.contains(&(Scope::NEXT.find(c"getpid").unwrap().addr().get() as u64)));
        assert!(Library::defining(c"getpid", |path| path.ends_with(b"/libc.so.6")).is_none());
    }

    #[test]
    fn libc_has_a_build_id() {
        let address = Scope::NEXT.find(c"getpid").unwrap().addr().get() as u64;
        let bytes = find_loaded_file(|file| file.contains(address).then(|| file.build_id().map(<[u8]>::len)));
        assert_eq!(bytes, Some(Some(20)));
    }
}
