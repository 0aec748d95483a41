//! Reads a library's exported symbols from the memory of a process. Its file may have been replaced since it was loaded.

use std::fs::File;
use std::os::unix::fs::FileExt;

use object::elf::{self, Dyn64, FileHeader64, Sym64};
use object::read::elf::{FileHeader, Sym};
use object::{LittleEndian as LE, pod};

const PAGE_BYTES: u64 = 4096;
/// The largest programs have tables of a few MiB.
const MAX_TABLE_BYTES: u64 = 64 << 20;

pub struct Exports {
    bias: u64,
    symbols: Vec<u8>,
    names: Vec<u8>,
}

impl Exports {
    /// `start` is where the file's first page is mapped. Returns `None` if no dynamic ELF file for x86_64 is loaded there.
    pub fn read(memory: &File, start: u64) -> Option<Self> {
        let read = |address: u64, length: u64| {
            let mut bytes = vec![0; Some(length).filter(|&length| length <= MAX_TABLE_BYTES)? as usize];
            memory.read_exact_at(&mut bytes, address).ok().map(|()| bytes)
        };
        let page = read(start, PAGE_BYTES)?;
        let header = FileHeader64::<LE>::parse(&*page)
            .ok()
            .filter(|header| header.e_machine.get(LE) == elf::EM_X86_64)?;
        let segments = header.program_headers(LE, &*page).ok()?;
        let first = |kind| segments.iter().find(|segment| segment.p_type.get(LE) == kind);
        let bias = start.wrapping_sub(first(elf::PT_LOAD)?.p_vaddr.get(LE) & !(PAGE_BYTES - 1));
        let dynamic = first(elf::PT_DYNAMIC)?;
        let dynamic = read(bias.wrapping_add(dynamic.p_vaddr.get(LE)), dynamic.p_memsz.get(LE))?;
        let entries: &[Dyn64<LE>] = pod::slice_from_all_bytes(&dynamic).ok()?;
        let value =
            |tag| entries.iter().find(|entry| entry.d_tag.get(LE) == tag).map(|entry| entry.d_val.get(LE));
        // The loader adds the bias to these entries, where it can write to them.
        let address =
            |tag| value(tag).map(|value| if value < bias { bias.wrapping_add(value) } else { value });
        // Nothing gives the number of symbols, but every linker puts their names after them.
        let (symbols, names) = (address(elf::DT_SYMTAB)?, address(elf::DT_STRTAB)?);
        Some(Exports {
            bias,
            symbols: read(symbols, names.checked_sub(symbols)?)?,
            names: read(names, value(elf::DT_STRSZ)?)?,
        })
    }

    /// Returns the address of a function or variable that the library defines.
    pub fn find(&self, name: &str) -> Option<u64> {
        let (symbols, _) =
            pod::slice_from_bytes::<Sym64<LE>>(&self.symbols, self.symbols.len() / size_of::<Sym64<LE>>())
                .ok()?;
        let is_it = |symbol: &&Sym64<LE>| {
            let rest = self
                .names
                .get(symbol.st_name(LE) as usize..)
                .and_then(|names| names.strip_prefix(name.as_bytes()));
            rest.is_some_and(|rest| rest.starts_with(&[0]))
                && !symbol.is_undefined(LE)
                && [elf::STT_FUNC, elf::STT_OBJECT].contains(&symbol.st_type())
        };
        symbols.iter().find(is_it).map(|symbol| self.bias.wrapping_add(symbol.st_value(LE)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_functions_that_this_process_has_from_libc() {
        let mappings = skink_files::mappings("/proc/self".as_ref()).unwrap();
        let (memory, start) = (
            File::open("/proc/self/mem").unwrap(),
            super::super::start_of(&mappings, &["libc.so.6", "libc-2."]).unwrap(),
        );
        let exports = Exports::read(&memory, start).unwrap();
        assert_eq!(exports.find("close"), Some(libc::close as *const () as u64));
        assert_eq!([exports.find("clos"), exports.find("__tls_get_addr")], [None, None]);
        assert!(Exports::read(&memory, start + PAGE_BYTES).is_none());
    }
}
