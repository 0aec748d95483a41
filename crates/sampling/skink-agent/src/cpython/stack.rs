//! Converts CPython's frames to the sampler's [`EngineStack`]. This runs guarded, in the signal handler.

#![warn(clippy::indexing_slicing, clippy::unwrap_used, clippy::expect_used, clippy::panic)]

use skink_cpython::{Frames, Function, Layout, lines};
use skink_sampler::Names;
use skink_sampler::engine::{EngineStack, Pushed};
use skink_wire::NamedFrame;

use crate::heap::Heap;

/// A line table of this size is decoded about as fast as its line is found in the cache.
const SHORT_TABLE_BYTES: usize = 32;

pub struct Stack<'a>(Frames<'a, Heap>);

impl<'a> Stack<'a> {
    pub fn new(layout: &'a Layout, heap: Heap, thread: u64) -> Self {
        Stack(Frames::new(layout, heap, thread))
    }
}

impl EngineStack for Stack<'_> {
    fn next_pushed(&mut self, names: &mut Names) -> Option<Pushed> {
        let frame = self.0.next_frame()?;
        let (name, file, table, first_line) = (frame.name, frame.file, frame.line_table, frame.first_line);
        let id = names.id(&[name.bytes, file.bytes], |id| Function {
            id,
            first_line,
            name_bytes: name.bytes.len() as u16,
            name_width: name.width,
            file_width: file.width,
        });
        let line = frame.offset.map_or(first_line, |offset| {
            let decode = || lines::line_at(table, first_line, offset).unwrap_or(0);
            // Code from `exec` has one name whatever its text, and a freed table's address is soon used again.
            if table.len() <= SHORT_TABLE_BYTES || file.bytes.starts_with(b"<") {
                return decode();
            }
            let position = (table.len() as u64) << 32 | u64::from(offset);
            names.line(id, [table.as_ptr().addr() as u64, position], decode)
        });
        Some(Pushed { stack_address: frame.stack_address, frame: NamedFrame { id, line, is_inlined: false } })
    }
}
