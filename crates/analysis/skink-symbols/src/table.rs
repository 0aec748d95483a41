//! Function names from `.symtab` and `.dynsym`, and function bounds from `.eh_frame` where those are gone.
//!
//! Only an index by address is in memory. A name is read from the file when a sample first lands in its function.

use std::io;
use std::rc::Rc;

use gimli::{BaseAddresses, EhFrame, EhFrameHdr, LittleEndian, UnwindSection};
use object::read::elf::Sym;
use object::{Endianness, Object, elf as format};
use rustc_hash::FxHashMap;

use crate::demangle::demangle;
use crate::elf::{self, Cache, Elf};
use crate::linkage;
use crate::section::{CheckedFile, Section};

type ElfSymbol = format::Sym64<Endianness>;
type ElfSymbols<'a> = object::read::elf::SymbolTable<'a, format::FileHeader64<Endianness>, &'a Cache>;

const SYMBOL_BYTES: u64 = size_of::<ElfSymbol>() as u64;
const SYMBOLS_PER_READ: u64 = 2048;

/// Nearly every name fits into the first read.
const NAME_READ_BYTES: u64 = 256;

#[derive(Clone)]
pub struct Symbol {
    pub name: String,
    pub is_exported: bool,
}

struct Entry {
    start: u64,
    /// The size in bytes, or 0 if the file does not say. The top bit is set if the symbol is exported.
    size_and_binding: u32,
    /// An offset into the names.
    name: u32,
}

impl Entry {
    const EXPORTED: u32 = 1 << 31;

    fn size(&self) -> u64 {
        (self.size_and_binding & !Self::EXPORTED).into()
    }

    fn is_exported(&self) -> bool {
        self.size_and_binding & Self::EXPORTED != 0
    }
}

#[derive(Default)]
pub struct SymbolTable {
    /// Sorted by start address, so aliases are adjacent.
    entries: Vec<Entry>,
    names: Section,
    /// Cached results, keyed by a function's start and by how many of its aliases cover the address.
    found: FxHashMap<(u64, usize), Symbol>,
    /// Sorted by start address.
    stubs: Vec<linkage::Stub>,
    stub_names: Section,
    /// The functions of a stripped program whose start addresses were inferred from its entry point.
    inferred: Vec<(u64, &'static str)>,
    /// `.eh_frame_hdr` and `.eh_frame`, each with its address, if the file is stripped.
    unwind_tables: Option<[(u64, Vec<u8>); 2]>,
}

impl SymbolTable {
    pub fn read(own: (&Rc<CheckedFile>, &Elf), debug: Option<(&Rc<CheckedFile>, &Elf)>) -> io::Result<Self> {
        let (file, elf) = own;
        let (dynamic, stub_names) = sections(file, elf, elf.elf_dynamic_symbol_table()).unwrap_or_default();
        let mut table = SymbolTable { stubs: linkage::stubs(elf), stub_names, ..Default::default() };
        table.stubs.sort_unstable_by_key(|stub| stub.range.start);
        let full = |(file, elf): (_, &Elf)| sections(file, elf, elf.elf_symbol_table());
        if let Some((symbols, names)) = full(own).or_else(|| full(debug?)) {
            return Ok(SymbolTable { entries: index(&symbols, elf.endian())?, names, ..table });
        }
        let owned = |name| elf::section(elf, name).map(|(address, bytes)| (address, bytes.to_vec()));
        table.unwind_tables = owned(".eh_frame_hdr").zip(owned(".eh_frame")).map(Into::into);
        // Only CFI shows where these end.
        if let Some(main) = linkage::main_address(elf).filter(|_| table.unwind_tables.is_some()) {
            table.inferred = vec![(elf.entry(), "_start"), (main, "main")];
        }
        Ok(SymbolTable { entries: index(&dynamic, elf.endian())?, names: table.stub_names.clone(), ..table })
    }

    /// Copies the names into memory, so that the file can be closed.
    pub fn detach(&mut self) -> io::Result<()> {
        self.names.detach().and_then(|()| self.stub_names.detach())
    }

    pub fn find(&mut self, address: u64) -> io::Result<Option<Symbol>> {
        let stub = self.stubs.get(self.stubs.partition_point(|stub| stub.range.end <= address));
        if let Some(stub) = stub.filter(|stub| stub.range.contains(&address)) {
            let target = demangle(&String::from_utf8_lossy(&name_at(&self.stub_names, stub.target)?));
            return Ok(Some(Symbol { name: format!("{target}@plt"), is_exported: true }));
        }
        let aliases = self.aliases_at(address);
        let Some(key) = aliases.first().map(|entry| (entry.start, aliases.len())) else {
            let start = self.cfi_start(address);
            let inferred = self.inferred.iter().find(|&&(known, _)| Some(known) == start);
            return Ok(inferred.map(|&(_, name)| Symbol { name: name.to_owned(), is_exported: false }));
        };
        if !self.found.contains_key(&key) {
            self.found.insert(key, self.best_of(&aliases)?);
        }
        Ok(Some(self.found[&key].clone()).filter(|symbol| !symbol.name.is_empty()))
    }

    /// The symbols that cover `address`. They all have the same start.
    fn aliases_at(&self, address: u64) -> Vec<&Entry> {
        let before = &self.entries[..self.entries.partition_point(|entry| entry.start <= address)];
        let Some(&Entry { start, .. }) = before.last() else { return Vec::new() };
        let covers = |entry: &&Entry| match entry.size() {
            // Assembly often gives no size. The symbol applies unless CFI shows that another function has begun.
            0 => self.cfi_start(address).is_none_or(|other| other <= start),
            size => address - start < size,
        };
        before.iter().rev().take_while(|entry| entry.start == start).filter(covers).collect()
    }

    /// Picks the alias that a caller would have written. The name is empty if no alias has one.
    fn best_of(&self, aliases: &[&Entry]) -> io::Result<Symbol> {
        let mut ranked = Vec::new();
        for entry in aliases {
            let name = name_at(&self.names, entry.name)?;
            let underscores = name.iter().take_while(|&&byte| byte == b'_').count();
            // A name with one `@` is kept only for old programs, as `cfree` is.
            let is_obsolete = name.iter().filter(|&&byte| byte == b'@').count() == 1;
            ranked.push((name.is_empty(), !entry.is_exported(), is_obsolete, underscores, name.len(), name));
        }
        let (_, is_local, .., name) = ranked.into_iter().min().unwrap_or_default();
        Ok(Symbol { name: demangle(&String::from_utf8_lossy(&name)), is_exported: !is_local })
    }

    /// Returns the start of the function that contains `address` if it has CFI, or else `address`. This groups the
    /// samples of a function without a name.
    pub fn function_start(&self, address: u64) -> u64 {
        self.cfi_start(address).unwrap_or(address)
    }

    fn cfi_start(&self, address: u64) -> Option<u64> {
        let [(header_address, header), (frames_address, frames)] = self.unwind_tables.as_ref()?;
        let bases = BaseAddresses::default().set_eh_frame_hdr(*header_address).set_eh_frame(*frames_address);
        let header = EhFrameHdr::new(header, LittleEndian).parse(&bases, 8).ok()?;
        let frames = EhFrame::new(frames, LittleEndian);
        Some(
            header
                .table()?
                .fde_for_address(&frames, &bases, address, EhFrame::cie_from_offset)
                .ok()?
                .initial_address(),
        )
    }
}

/// A symbol table and its names. Returns `None` if it is missing or empty.
fn sections(file: &Rc<CheckedFile>, elf: &Elf, table: &ElfSymbols) -> Option<(Section, Section)> {
    let section = |index| {
        let section = Section::new(file, &elf.section_by_index(index).ok()?)?;
        (section.bytes() > 0 && !section.is_compressed()).then_some(section)
    };
    section(table.section()).zip(section(table.string_section()))
}

/// Returns the table's functions, sorted by start address.
fn index(symbols: &Section, endian: Endianness) -> io::Result<Vec<Entry>> {
    const READ_BYTES: u64 = SYMBOLS_PER_READ * SYMBOL_BYTES;
    let is_code = |symbol: &&ElfSymbol| {
        [format::STT_FUNC, format::STT_GNU_IFUNC].contains(&symbol.st_type()) && !symbol.is_undefined(endian)
    };
    let entry = |symbol: &ElfSymbol| {
        let size = symbol.st_size(endian).min((!Entry::EXPORTED).into()) as u32;
        let binding = if symbol.st_bind() == format::STB_LOCAL { 0 } else { Entry::EXPORTED };
        Entry {
            start: symbol.st_value(endian),
            size_and_binding: size | binding,
            name: symbol.st_name(endian),
        }
    };
    let mut entries = Vec::with_capacity((symbols.bytes() / SYMBOL_BYTES) as usize);
    for offset in (0..symbols.bytes()).step_by(READ_BYTES as usize) {
        let bytes = symbols.read(offset, READ_BYTES)?;
        let (read, _) =
            object::slice_from_bytes(&bytes, bytes.len() / SYMBOL_BYTES as usize).unwrap_or_default();
        entries.extend(read.iter().filter(is_code).map(entry));
    }
    entries.shrink_to_fit();
    entries.sort_unstable_by_key(|entry| entry.start);
    Ok(entries)
}

/// Reads a name from the string table. It is empty if it does not end within the table.
fn name_at(names: &Section, offset: u32) -> io::Result<Vec<u8>> {
    let mut wanted = NAME_READ_BYTES;
    loop {
        let bytes = names.read(offset.into(), wanted)?;
        match memchr::memchr(0, &bytes) {
            Some(length) => return Ok(bytes[..length].to_vec()),
            None if (bytes.len() as u64) < wanted => return Ok(Vec::new()),
            None => wanted *= 8,
        }
    }
}
