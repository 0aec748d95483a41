//! Reads a loaded file's program headers from memory, to find its CFI and its build id. Every read is checked.

use bytemuck::Zeroable;
use skink_unwind::{Memory, Module, Section};
use skink_wire::record;

use super::memory::LiveMemory;

#[derive(Clone, Copy, Default, Zeroable)]
struct Span {
    address: u64,
    bytes: u64,
}

impl Span {
    fn end(self) -> u64 {
        self.address.saturating_add(self.bytes)
    }

    /// # Safety
    /// The memory must stay mapped and unchanged while the result is in use.
    unsafe fn section(self) -> Section<'static> {
        if self.bytes == 0 {
            return Section::default();
        }
        let start = core::ptr::with_exposed_provenance(self.address as usize);
        // SAFETY: the caller vouches for the memory.
        let bytes = unsafe { core::slice::from_raw_parts(start, self.bytes as usize) };
        Section { address: self.address, bytes }
    }
}

#[derive(Clone, Copy, Zeroable)]
pub struct Layout {
    pub start: u64,
    pub end: u64,
    eh_frame_hdr: Span,
    eh_frame: Span,
}

#[derive(Clone, Copy)]
struct Segment {
    kind: u32,
    is_readable: bool,
    span: Span,
    alignment: u64,
}

impl Layout {
    /// Reads the layout of the file at `elf_header`, and fills in the range and the build id of `record`.
    pub fn read(
        elf_header: u64,
        bias: u64,
        memory: &mut LiveMemory,
        record: &mut record::Module,
    ) -> Option<Self> {
        if !memory.word(elf_header)?.to_ne_bytes().starts_with(b"\x7fELF") {
            return None;
        }
        let table = elf_header.wrapping_add(memory.word(elf_header.wrapping_add(32))?);
        let count = memory.word(elf_header.wrapping_add(56))? as u16;
        let segment = |index: u16, memory: &mut LiveMemory| {
            let entry = table.wrapping_add(u64::from(index) * size_of::<libc::Elf64_Phdr>() as u64);
            let mut field = |offset| memory.word(entry.wrapping_add(offset));
            let kind_and_flags = field(0)?;
            Some(Segment {
                kind: kind_and_flags as u32,
                is_readable: (kind_and_flags >> 32) as u32 & libc::PF_R != 0,
                span: Span { address: field(16)?.wrapping_add(bias), bytes: field(40)? },
                alignment: field(48)?,
            })
        };

        let mut layout = Layout { start: elf_header, end: elf_header, ..Zeroable::zeroed() };
        let mut eh_frame_hdr = Span::default();
        for index in 0..count {
            let segment = segment(index, memory)?;
            match segment.kind {
                libc::PT_LOAD => layout.end = layout.end.max(segment.span.end()),
                libc::PT_GNU_EH_FRAME => eh_frame_hdr = segment.span,
                libc::PT_NOTE => _ = copy_build_id(segment, memory, record),
                _ => {}
            }
        }
        (record.start, record.end) = (layout.start, layout.end);

        // A CFI table is trusted only up to the end of the loaded segment that it starts in.
        let mut rest_of_segment = |address: u64| {
            (0..count)
                .filter_map(|index| segment(index, memory))
                .filter(|segment| segment.kind == libc::PT_LOAD && segment.is_readable)
                .find(|segment| (segment.span.address..segment.span.end()).contains(&address))
                .map(|segment| Span { address, bytes: segment.span.end() - address })
        };
        if let Some(span) = rest_of_segment(eh_frame_hdr.address).filter(|_| eh_frame_hdr.bytes > 0) {
            layout.eh_frame_hdr = span;
            // SAFETY: the span lies in a readable segment of a loaded file.
            let address = Module::eh_frame_address(unsafe { span.section() });
            layout.eh_frame = address.and_then(rest_of_segment).unwrap_or_default();
        }
        Some(layout)
    }

    /// # Safety
    /// The file must stay loaded while the result is in use.
    pub unsafe fn module(&self, id: u32) -> Module<'static> {
        // SAFETY: both spans lie in readable segments of the file.
        unsafe { Module { id, eh_frame_hdr: self.eh_frame_hdr.section(), eh_frame: self.eh_frame.section() } }
    }
}

fn copy_build_id(notes: Segment, memory: &mut LiveMemory, record: &mut record::Module) -> Option<()> {
    let read = |address| Some(memory.word(address)? as u32);
    let found = skink_os::find_build_id(notes.span.address..notes.span.end(), notes.alignment, read)?;
    let bytes = found.end - found.start;
    for (byte, address) in record.build_id.get_mut(..bytes as usize)?.iter_mut().zip(found) {
        *byte = *memory.code(address).first()?;
    }
    record.build_id_bytes = bytes;
    Some(())
}
