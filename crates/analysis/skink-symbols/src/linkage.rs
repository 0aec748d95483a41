//! Recovers names from a file's instructions: those of its PLT stubs, and `main` in a stripped program.

use std::ops::Range;

use object::read::elf::{FileHeader, Sym};
use object::{Object, ObjectSection, ReadRef, RelocationTarget};
use rustc_hash::FxHashMap;
use skink_unwind::Memory;
use skink_unwind::arch::{Arch, Host};

use crate::elf::{Elf, dynamic_symbol};

pub struct Stub {
    pub range: Range<u64>,
    /// The offset of its target's name in `.dynstr`.
    pub target: u32,
}

/// The file as it would be loaded at address 0.
struct Loaded<'a, 'e>(&'a Elf<'e>);

impl<'a, 'e> Loaded<'a, 'e> {
    fn new(elf: &'a Elf<'e>) -> Option<Self> {
        (elf.elf_header().e_machine(elf.endian()).0 == Host::MACHINE).then_some(Loaded(elf))
    }
}

impl Memory for Loaded<'_, '_> {
    fn word(&mut self, address: u64) -> Option<u64> {
        let mut relocations = self.0.dynamic_relocations().into_iter().flatten();
        let Some((_, relocation)) = relocations.find(|&(slot, _)| slot == address) else {
            return self.code(address).first_chunk().copied().map(u64::from_le_bytes);
        };
        let base = match relocation.target() {
            RelocationTarget::Symbol(index) => dynamic_symbol(self.0, index)?.st_value(self.0.endian()),
            _ => 0,
        };
        Some(base.wrapping_add_signed(relocation.addend()))
    }

    fn code(&mut self, address: u64) -> &[u8] {
        const ENOUGH_BYTES: u64 = 64;
        let found = self.0.sections().filter(|section| section.address() != 0).find_map(|section| {
            let (start, bytes) = section.file_range()?;
            let offset = address.checked_sub(section.address()).filter(|&offset| offset < bytes)?;
            self.0.data().read_bytes_at(start.checked_add(offset)?, ENOUGH_BYTES.min(bytes - offset)).ok()
        });
        found.unwrap_or_default()
    }
}

/// One section, read whole.
struct Table<'a> {
    address: u64,
    bytes: &'a [u8],
}

impl Memory for Table<'_> {
    fn word(&mut self, _: u64) -> Option<u64> {
        None
    }

    fn code(&mut self, address: u64) -> &[u8] {
        self.bytes.get(address.wrapping_sub(self.address) as usize..).unwrap_or_default()
    }
}

/// Finds `main` in the program's entry point, which passes its address to libc.
pub fn main_address(elf: &Elf) -> Option<u64> {
    elf.section_by_name(".interp")?;
    Host::main_address(elf.entry(), &mut Loaded::new(elf)?)
}

/// Finds the PLT stubs. They have no symbols, but each jumps through a GOT slot that a relocation names.
pub fn stubs(elf: &Elf) -> Vec<Stub> {
    let slots: FxHashMap<_, _> = (Loaded::new(elf).and(elf.dynamic_relocations()).into_iter().flatten())
        .filter_map(|(slot, relocation)| match relocation.target() {
            RelocationTarget::Symbol(index) => Some((slot, index)),
            _ => None,
        })
        .collect();
    let mut stubs = Vec::new();
    for section in [".plt", ".plt.sec", ".plt.got"].into_iter().filter_map(|name| elf.section_by_name(name)) {
        let mut table = Table { address: section.address(), bytes: section.data().unwrap_or_default() };
        let end = table.address.saturating_add(table.bytes.len() as u64);
        // A stub has 8, 16 or 24 bytes, and ends where the next one with a different slot begins.
        let mut found: Vec<_> = (table.address..end)
            .step_by(8)
            .filter_map(|start| Some((start, Host::linkage_slot(start, &mut table)?)))
            .collect();
        found.dedup_by_key(|&mut (_, slot)| slot);
        let ends = found.iter().skip(1).map(|&(start, _)| start).chain([end]);
        stubs.extend(found.iter().zip(ends).filter_map(|(&(start, slot), end)| {
            let symbol = dynamic_symbol(elf, *slots.get(&slot)?)?;
            Some(Stub { range: start..end, target: symbol.st_name(elf.endian()) })
        }));
    }
    stubs
}
