//! A compiled method, which HotSpot calls an nmethod, and the methods that are active at each of its instructions.
//!
//! A sorted array of descriptors maps offsets in the code to scopes. A scope has a method, a bytecode index, and the
//! scope that it was inlined into.

use crate::code_cache::Blob;
use crate::layout::Entry;
use crate::stream::Stream;
use crate::{Heap, Layout, Method};

pub struct CompiledMethod<'a, H> {
    layout: &'a Layout,
    heap: &'a H,
    blob: u64,
    pub(crate) code_start: u64,
    /// From here on the code has only stubs, such as the handlers of exceptions and deoptimization.
    pub(crate) stubs_start: u64,
}

pub struct Scope<'a, H> {
    pub method: Method<'a, H>,
    /// `None` as the method is entered.
    pub bytecode_index: Option<u32>,
    /// The number of the scope that this one was inlined into, or 0 for the outermost.
    pub caller: u32,
}

impl<'a, H: Heap> CompiledMethod<'a, H> {
    pub(crate) fn of(blob: &Blob, layout: &'a Layout, heap: &'a H) -> Option<Self> {
        let blob = blob.address;
        let code_start = layout.blob.code.in_blob(blob, heap)?;
        let stubs_start = blob + heap.size(blob + layout.compiled.stubs)?;
        Some(CompiledMethod { layout, heap, blob, code_start, stubs_start })
    }

    /// Returns a number that no other compilation in this process has, even at the same address.
    pub fn identity(&self) -> Option<u64> {
        Some(self.heap.size(self.blob + self.layout.compiled.compile_id)? << 32 | self.blob & 0xffff_ffff)
    }

    /// The field is an `int` in some versions and a byte in others, and its value fits the first byte.
    pub fn level(&self) -> Option<u8> {
        self.heap.u8(self.blob + self.layout.compiled.level)
    }

    /// Returns the method that was compiled, as the scope of code that has no other.
    pub fn outermost_scope(&self) -> Option<Scope<'a, H>> {
        let method = self.heap.pointer(self.blob + self.layout.compiled.method)?;
        Some(Scope { method: Method::at(method, self.layout, self.heap)?, bytecode_index: None, caller: 0 })
    }

    /// Returns the number of the innermost scope of the instruction that ends at `offset`, or 0 if it has none.
    ///
    /// A descriptor marks the end of a run of instructions. That suits a return address. It also suits an interrupted
    /// thread, which has just finished the instruction that took the time.
    pub fn scope_number(&self, offset: u32) -> Option<u32> {
        let (heap, fields) = (self.heap, &self.layout.compiled);
        let start = fields.descriptors.in_blob(self.blob, heap)?;
        let count =
            fields.descriptors_end.in_blob(self.blob, heap)?.checked_sub(start)? / fields.descriptor_bytes;
        let (mut low, mut high) = (0, count);
        while low < high {
            let middle = low.midpoint(high);
            if i64::from(heap.i32(start + middle * fields.descriptor_bytes)?) < offset.into() {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        if low == count {
            Some(0)
        } else {
            heap.i32(start + low * fields.descriptor_bytes + 4)?.try_into().ok()
        }
    }

    /// `number` must not be 0.
    pub fn scope(&self, number: u32) -> Option<Scope<'a, H>> {
        let (heap, fields) = (self.heap, &self.layout.compiled);
        let address = fields.scopes.in_blob(self.blob, heap)? + u64::from(number);
        let mut stream = Stream { heap, address, excluded_bytes: self.layout.excluded_bytes };
        // A caller is written before its callees, so this check also rules out a cycle.
        let caller = stream.unsigned().filter(|&caller| caller < number)?;
        let index = u64::from(stream.unsigned()?.checked_sub(1)?);
        let method = heap.pointer(fields.metadata.in_blob(self.blob, heap)? + 8 * index)?;
        let bytecode_index = stream.unsigned()?.checked_sub(1);
        Some(Scope { method: Method::at(method, self.layout, heap)?, bytecode_index, caller })
    }

    /// Returns the code from the method's entry up to `address`, if that is in the prologue. Before the entry is a check
    /// of the receiver's class, for which the slice is empty.
    pub(crate) fn prologue_before(&self, address: u64) -> Option<&'a [u8]> {
        /// C1 gives a method that is entered from a loop a second prologue, which is no longer than this.
        const OSR_PROLOGUE_BYTES: u64 = 32;
        let (heap, fields) = (self.heap, &self.layout.compiled);
        // The field has 16 bits in some versions and 32 in others. It is negative if the frame is never complete.
        let complete = heap.u16(self.blob + self.layout.blob.frame_complete)? as i16;
        let complete = self.code_start.saturating_add_signed(complete.into());
        let entry = if address < complete {
            match fields.verified_entry {
                Entry::Pointer(field) => heap.pointer(self.blob + field)?,
                Entry::ShortOffset(field) => self.code_start + u64::from(heap.u16(self.blob + field)?),
            }
        } else {
            let is_near =
                |&entry: &u64| entry >= complete && (entry..entry + OSR_PROLOGUE_BYTES).contains(&address);
            heap.pointer(self.blob + fields.osr_entry).filter(is_near)?
        };
        heap.bytes(entry, address.saturating_sub(entry) as usize)
    }

    /// Returns where a frame keeps its true return address once it has been marked for deoptimization, as a distance
    /// from its stack pointer.
    pub(crate) fn original_address_slot(&self) -> Option<u64> {
        self.heap.size(self.blob + self.layout.compiled.original_pc)
    }
}
