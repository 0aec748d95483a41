//! Names for PLT stubs, which have no symbols: each jumps through a slot that a relocation names.

use std::ops::Range;

use object::read::elf::SectionHeader;
use object::{Architecture, Object, ObjectSection, ObjectSymbol, ObjectSymbolTable, RelocationTarget};
use rustc_hash::FxHashMap;

use super::elf::Elf;

/// x86_64's `jmp [rip + offset]`.
const INDIRECT_JUMP: [u8; 2] = [0xff, 0x25];

pub struct Stub {
    pub range: Range<u64>,
    pub target: String,
}

pub fn stubs(elf: &Elf) -> Vec<Stub> {
    if elf.architecture() != Architecture::X86_64 {
        return Vec::new();
    }
    let slots: FxHashMap<_, _> = (elf.dynamic_relocations().into_iter().flatten())
        .filter_map(|(slot, relocation)| match relocation.target() {
            RelocationTarget::Symbol(index) => Some((slot, index)),
            _ => None,
        })
        .collect();
    let stub = |address: u64, code: &[u8]| {
        let jump = code.windows(2).position(|bytes| bytes == INDIRECT_JUMP)?;
        let offset = i32::from_le_bytes(*code[jump + 2..].first_chunk()?);
        let slot = address.wrapping_add(jump as u64 + 6).wrapping_add_signed(offset.into());
        let symbol = elf.dynamic_symbol_table()?.symbol_by_index(*slots.get(&slot)?).ok()?;
        Some(Stub {
            range: address..address.saturating_add(code.len() as u64),
            target: symbol.name().ok()?.to_owned(),
        })
    };
    let mut stubs = Vec::new();
    for section in [".plt", ".plt.sec", ".plt.got"].into_iter().filter_map(|name| elf.section_by_name(name)) {
        let size = if section.elf_section_header().sh_entsize(elf.endian()) == 8 { 8 } else { 16 };
        let entries = section.data().unwrap_or_default().chunks(size).enumerate();
        stubs.extend(
            entries.filter_map(|(index, code)| {
                stub(section.address().wrapping_add((index * size) as u64), code)
            }),
        );
    }
    stubs
}
