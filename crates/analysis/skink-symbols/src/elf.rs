//! An ELF file, parsed from pieces that are read into memory.

use std::fs::File;
use std::ops::Range;
use std::sync::Arc;

use object::elf::{FileHeader64, SHT_DYNSYM, SHT_SYMTAB, Sym64};
use object::read::elf::{ElfFile64, FileHeader, SectionHeader};
use object::{Endianness, Object, ObjectSection, ReadCache, ReadRef, SymbolIndex};

/// A parsed ELF file. Its symbol tables appear to be empty: see [`Cache`].
pub type Elf<'a> = ElfFile64<'a, Endianness, &'a Cache>;

/// The pieces of a file that have been read.
///
/// Parsing an [`Elf`] would read both symbol tables and their names whole, which for Node.js is 18 MiB. So a read of
/// exactly such a section returns nothing. Their users read them in smaller pieces.
pub struct Cache {
    pieces: ReadCache<Arc<File>>,
    /// The offset and size of each table, and of its names.
    symbol_tables: Vec<(u64, u64)>,
}

impl Cache {
    pub fn new(file: Arc<File>) -> Self {
        let pieces = ReadCache::new(file);
        Cache { symbol_tables: find_symbol_tables(&pieces).unwrap_or_default(), pieces }
    }
}

fn find_symbol_tables(pieces: &ReadCache<Arc<File>>) -> object::Result<Vec<(u64, u64)>> {
    let header = FileHeader64::<Endianness>::parse(pieces)?;
    let endian = header.endian()?;
    let sections = header.section_headers(endian, pieces)?;
    let section_names = header.shstrndx(endian, pieces)?;
    let mut ranges = Vec::new();
    for table in sections.iter().filter(|section| [SHT_SYMTAB, SHT_DYNSYM].contains(&section.sh_type(endian)))
    {
        let link = table.sh_link(endian);
        let names = sections.get(link as usize).filter(|_| link != section_names);
        ranges.extend([table].into_iter().chain(names).filter_map(|section| section.file_range(endian)));
    }
    Ok(ranges)
}

impl<'a> ReadRef<'a> for &'a Cache {
    fn len(self) -> Result<u64, ()> {
        self.pieces.len()
    }

    fn read_bytes_at(self, offset: u64, size: u64) -> Result<&'a [u8], ()> {
        if self.symbol_tables.contains(&(offset, size)) {
            return Ok(object::bytes_of_slice::<Sym64<Endianness>>(&[]));
        }
        self.pieces.read_bytes_at(offset, size)
    }

    fn read_bytes_at_until(self, range: Range<u64>, delimiter: u8) -> Result<&'a [u8], ()> {
        self.pieces.read_bytes_at_until(range, delimiter)
    }
}

pub fn dynamic_symbol<'a>(elf: &Elf<'a>, index: SymbolIndex) -> Option<&'a Sym64<Endianness>> {
    let (start, bytes) = elf.section_by_index(elf.elf_dynamic_symbol_table().section()).ok()?.file_range()?;
    let offset = Some((index.0 * size_of::<Sym64<Endianness>>()) as u64).filter(|&offset| offset < bytes)?;
    elf.data().pieces.read_at(start.checked_add(offset)?).ok()
}

/// In hexadecimal; empty if there is none.
pub fn build_id(elf: &Elf) -> String {
    hexadecimal(elf.build_id().ok().flatten().unwrap_or_default())
}

pub fn hexadecimal(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// A section's address and bytes.
pub fn section<'a>(elf: &Elf<'a>, name: &str) -> Option<(u64, &'a [u8])> {
    let section = elf.section_by_name(name)?;
    Some((section.address(), section.data().ok()?))
}
