//! Finds the blob of generated code at an address.
//!
//! The code cache is a few heaps, each divided into segments of one size. A heap's segment map has a byte for each
//! segment, which says how many segments to go back. A 0 marks the first segment of a block, which holds one blob.

use core::ops::Range;

use crate::{Heap, Layout};

/// HotSpot has up to four heaps.
const MAX_HEAPS: usize = 4;
const FREE_SEGMENT: u8 = 0xff;
/// HotSpot renumbers a block's segments before their chain grows this long.
const MAX_HOPS: usize = 20_000;

#[derive(Clone, Default)]
struct CodeHeap {
    committed: Range<u64>,
    segment_map: u64,
    segment_shift: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BlobKind {
    /// A compiled method, or the wrapper of a native one.
    Method,
    Interpreter,
    /// Code that moves arguments between the interpreter's and the compilers' conventions, and then jumps.
    Adapter,
    /// Code that shuffles a method handle's arguments for the interpreter, and then jumps.
    Handles,
    /// Code that native code calls, and that has no frame.
    Helper,
    /// Code that chooses the target of a call, and jumps there without a frame.
    Dispatch,
    /// Code through which a native function pointer calls Java.
    Upcall,
    /// Code that a safepoint poll is diverted to. It returns to the poll, which follows no call.
    Safepoint,
    Other,
}

#[derive(Clone, Copy)]
pub struct Blob<'a> {
    pub address: u64,
    pub end: u64,
    pub name: &'a [u8],
    pub kind: BlobKind,
    /// The size of the blob's frame with its return address, or 0 if it has no fixed one.
    pub frame_bytes: u64,
}

pub struct CodeCache<'a, H> {
    layout: &'a Layout,
    heap: &'a H,
    heaps: [CodeHeap; MAX_HEAPS],
}

impl<'a, H: Heap> CodeCache<'a, H> {
    pub fn read(layout: &'a Layout, heap: &'a H) -> Option<Self> {
        let fields = &layout.cache;
        let list = heap.pointer(fields.heaps)?;
        let (count, data) = (heap.size(list + fields.array_length)?, heap.pointer(list + fields.array_data)?);
        let mut heaps = <[CodeHeap; MAX_HEAPS]>::default();
        for (slot, index) in heaps.iter_mut().zip(0..count) {
            let address = heap.pointer(data + 8 * index)?;
            *slot = CodeHeap {
                committed: heap.pointer(address + fields.heap_start)?
                    ..heap.pointer(address + fields.heap_end)?,
                segment_map: heap.pointer(address + fields.segment_map)?,
                segment_shift: heap.size(address + fields.segment_shift).filter(|&shift| shift < 16)? as u32,
            };
        }
        Some(CodeCache { layout, heap, heaps })
    }

    pub fn blob_at(&self, address: u64) -> Option<Blob<'a>> {
        let (heap, fields) = (self.heap, &self.layout.blob);
        let block = self.block_at(address)?;
        let start = block + self.layout.cache.block_bytes;
        let end = start + heap.size(start + fields.size)?;
        if heap.u8(block + self.layout.cache.block_is_used)? == 0 || !(start..end).contains(&address) {
            return None;
        }
        let name = heap.string(start + fields.name)?;
        let frame_bytes = 8 * heap.size(start + fields.frame_words).unwrap_or(0);
        Some(Blob { address: start, end, name, kind: kind_of(name), frame_bytes })
    }

    fn block_at(&self, address: u64) -> Option<u64> {
        let CodeHeap { committed, segment_map, segment_shift } =
            self.heaps.iter().find(|heap| heap.committed.contains(&address))?;
        let mut segment = (address - committed.start) >> segment_shift;
        for _ in 0..MAX_HOPS {
            match self.heap.u8(segment_map + segment)? {
                0 => return Some(committed.start + (segment << segment_shift)),
                FREE_SEGMENT => break,
                back => segment = segment.checked_sub(back.into())?,
            }
        }
        None
    }
}

fn kind_of(name: &[u8]) -> BlobKind {
    match name {
        b"nmethod" | b"native nmethod" => BlobKind::Method,
        b"Interpreter" => BlobKind::Interpreter,
        b"I2C/C2I adapters" => BlobKind::Adapter,
        b"MethodHandles adapters" => BlobKind::Handles,
        b"vtable chunks" | b"InlineCacheBuffer" => BlobKind::Dispatch,
        b"SafepointBlob" => BlobKind::Safepoint,
        _ if name.starts_with(b"upcall_stub") || name.starts_with(b"UpcallStub") => BlobKind::Upcall,
        _ if name.starts_with(b"flush_icache") || name.starts_with(b"jni_fast_") => BlobKind::Helper,
        _ => BlobKind::Other,
    }
}
