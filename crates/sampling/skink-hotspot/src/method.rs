//! The names and lines of a Java method.

use core::ops::Range;

use crate::stream::Stream;
use crate::{Heap, Layout};

/// A bit of a `ConstMethod`'s flags.
const HAS_LINE_TABLE: u8 = 1;
/// In a line table, this byte is followed by two differences that do not fit in one byte.
const LONG_ENTRY: u8 = 0xff;
/// A class file's line table has no more entries.
const MAX_LINE_ENTRIES: usize = u16::MAX as usize;

pub struct Method<'a, H> {
    layout: &'a Layout,
    heap: &'a H,
    const_method: u64,
    /// The addresses of the bytecode, which are none for a native method.
    pub(crate) bytecode: Range<u64>,
}

/// Each is in the JVM's modified UTF-8.
#[derive(Debug, PartialEq, Eq)]
pub struct MethodNames<'a> {
    /// Such as `java/lang/String`.
    pub class: &'a [u8],
    pub name: &'a [u8],
    /// Such as `String.java`. It is empty if the class does not say.
    pub file: &'a [u8],
    /// Such as `(II)Ljava/lang/String;`.
    pub descriptor: &'a [u8],
}

impl<'a, H: Heap> Method<'a, H> {
    pub(crate) fn at(address: u64, layout: &'a Layout, heap: &'a H) -> Option<Self> {
        let const_method = heap.pointer(address + layout.method.const_method)?;
        let start = const_method + layout.method.bytecode;
        let bytecode = start..start + u64::from(heap.u16(const_method + layout.method.code_size)?);
        Some(Method { layout, heap, const_method, bytecode })
    }

    pub fn is_native(&self) -> bool {
        self.bytecode.is_empty()
    }

    pub fn names(&self) -> Option<MethodNames<'a>> {
        let (heap, fields) = (self.heap, &self.layout.method);
        let pool = heap.pointer(self.const_method + fields.constant_pool)?;
        let symbol = |address| {
            let symbol = heap.pointer(address)?;
            heap.bytes(symbol + fields.symbol_text, heap.u16(symbol + fields.symbol_length)?.into())
        };
        let constant = |index_address| {
            let index = heap.u16(index_address).filter(|&index| index != 0)?;
            symbol(pool + fields.pool_entries + 8 * u64::from(index))
        };
        Some(MethodNames {
            class: symbol(heap.pointer(pool + fields.holder)? + fields.class_name)?,
            name: constant(self.const_method + fields.name_index)?,
            file: constant(pool + fields.file_index).unwrap_or_default(),
            descriptor: constant(self.const_method + fields.descriptor_index)?,
        })
    }

    /// Returns the line of the method's first statement, and that of the instruction at `bytecode_index`. Either is 0
    /// if it is not known.
    pub fn lines(&self, bytecode_index: Option<u32>) -> (u16, u16) {
        // The entries are in the class file's order, which need not be that of the bytecode.
        let (mut first, mut best) = (None, None);
        for (start, line) in self.line_table().take(MAX_LINE_ENTRIES) {
            first.get_or_insert(line);
            if bytecode_index.is_some_and(|index| start <= index)
                && best.is_none_or(|(known, _)| start >= known)
            {
                best = Some((start, line));
            }
        }
        (first.unwrap_or(0), best.map_or(0, |(_, line)| line))
    }

    /// Each entry is the index of an instruction, and the line that begins there.
    fn line_table(&self) -> impl Iterator<Item = (u32, u16)> {
        let flags = self.heap.u8(self.const_method + self.layout.method.flags);
        let has_table = flags.is_some_and(|flags| flags & HAS_LINE_TABLE != 0);
        let excluded_bytes = self.layout.excluded_bytes;
        let mut stream = Stream { heap: self.heap, address: self.bytecode.end, excluded_bytes };
        let (mut index, mut line) = (0_u32, 0_u16);
        core::iter::from_fn(move || {
            let (index_step, line_step) = match has_table.then(|| stream.byte())?? {
                0 => return None,
                LONG_ENTRY => (stream.signed()?, stream.signed()?),
                byte => ((byte >> 3).into(), (byte & 7).into()),
            };
            (index, line) = (index.wrapping_add_signed(index_step), line.wrapping_add(line_step as u16));
            Some((index, line))
        })
    }
}
