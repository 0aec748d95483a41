//! An ELF file, read in pieces and never mapped: a rebuild that truncated a mapped file would kill the
//! recorder.

use std::fs::File;

use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection, ReadCache};

pub type Cache = ReadCache<File>;
pub type Elf<'a> = ElfFile64<'a, Endianness, &'a Cache>;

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
