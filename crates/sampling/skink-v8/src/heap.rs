//! Checked reads of tagged values, objects and arrays.

use skink_unwind::Memory;

use crate::Layout;

const HEAP_OBJECT_TAG: u64 = 1;
const WEAK_TAG: u64 = 2;
const SMI_SHIFT: u32 = 32;

const INSTANCE_TYPE: u64 = 12;
const ARRAY_LENGTH: u64 = 8;
const ARRAY_DATA: u64 = 16;

/// The untagged address of what may be an object. Nothing is known about it until its type has been checked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, bytemuck::Zeroable)]
pub struct Object(pub u64);

impl Object {
    /// Returns `None` unless the word is a strong, aligned pointer.
    pub fn from_tagged(word: u64) -> Option<Self> {
        // User space ends below 2^56 on every architecture, so no offset from an object can overflow.
        (word % 8 == HEAP_OBJECT_TAG && word >> 56 == 0).then(|| Object(word - HEAP_OBJECT_TAG))
    }

    pub fn tagged(self) -> u64 {
        self.0 + HEAP_OBJECT_TAG
    }
}

/// A small integer is the upper half of its word.
pub fn smi(word: u64) -> Option<i32> {
    (word as u32 == 0).then_some((word >> SMI_SHIFT) as i32)
}

/// Some bytes of the target's memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Bytes {
    pub address: u64,
    pub length: usize,
}

/// Fills `out` from `address` on. Returns `None` if any of that is not readable.
pub fn copy(memory: &mut impl Memory, mut address: u64, mut out: &mut [u8]) -> Option<()> {
    while !out.is_empty() {
        let readable = Some(memory.code(address)).filter(|bytes| !bytes.is_empty())?;
        let (now, later) = out.split_at_mut(readable.len().min(out.len()));
        now.copy_from_slice(readable.get(..now.len())?);
        (address, out) = (address.checked_add(now.len() as u64)?, later);
    }
    Some(())
}

/// `address` must be a multiple of 4. The whole word is read, so that the read cannot reach into the next page.
pub fn read_u32(memory: &mut impl Memory, address: u64) -> Option<u32> {
    Some((memory.word(address & !7)? >> (address % 8 * 8)) as u32)
}

pub struct Heap<'a, M> {
    pub memory: &'a mut M,
    pub layout: &'a Layout,
}

impl<M: Memory> Heap<'_, M> {
    pub fn word(&mut self, object: Object, offset: u64) -> Option<u64> {
        self.memory.word(object.0 + offset)
    }

    pub fn u32(&mut self, object: Object, offset: u64) -> Option<u32> {
        read_u32(self.memory, object.0 + offset)
    }

    pub fn smi(&mut self, object: Object, offset: u64) -> Option<i32> {
        smi(self.word(object, offset)?)
    }

    pub fn field(&mut self, object: Object, offset: u64) -> Option<Object> {
        Object::from_tagged(self.word(object, offset)?)
    }

    pub fn type_of(&mut self, object: Object) -> Option<u16> {
        let map = self.field(object, 0)?;
        self.type_for_map(map)
    }

    /// Returns the type of the objects that have this map.
    pub fn type_for_map(&mut self, map: Object) -> Option<u16> {
        self.u32(map, INSTANCE_TYPE).map(|word| word as u16)
    }

    pub fn is(&mut self, object: Object, instance_type: u16) -> bool {
        self.type_of(object) == Some(instance_type)
    }

    /// Returns `None` unless the field holds an object of that type.
    pub fn typed_field(&mut self, object: Object, offset: u64, instance_type: u16) -> Option<Object> {
        self.field(object, offset).filter(|&field| self.is(field, instance_type))
    }

    pub fn length(&mut self, array: Object) -> Option<u64> {
        self.smi(array, ARRAY_LENGTH)?.try_into().ok()
    }

    /// Reads one word of any kind of fixed array.
    pub fn element(&mut self, array: Object, index: u64) -> Option<u64> {
        (index < self.length(array)?).then(|| self.word(array, ARRAY_DATA + 8 * index))?
    }

    /// Returns the object that an element refers to, weakly or strongly.
    pub fn element_object(&mut self, array: Object, index: u64) -> Option<Object> {
        Self::referent(self.element(array, index)?)
    }

    pub fn referent(word: u64) -> Option<Object> {
        Object::from_tagged(word & !WEAK_TAG)
    }

    /// Returns the content of a byte array, or `None` for anything else, such as the `undefined` of a missing table.
    pub fn byte_array(&mut self, array: Object) -> Option<Bytes> {
        let is_bytes = self.layout.types.byte_arrays.contains(&self.type_of(array)?);
        is_bytes.then_some(Bytes { address: array.0 + ARRAY_DATA, length: self.length(array)? as usize })
    }

    /// Returns the byte array in a field, or no bytes if the field holds none.
    pub fn table(&mut self, object: Object, offset: u64) -> Bytes {
        self.field(object, offset).and_then(|array| self.byte_array(array)).unwrap_or_default()
    }
}
