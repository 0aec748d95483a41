//! The tables of C++ types and fields that HotSpot exports for debuggers, which it calls VMStructs.

use core::ffi::CStr;

use crate::Heap;

/// HotSpot's longest table has under a thousand entries.
const MAX_ENTRIES: usize = 10_000;

/// An array of entries that each begin with a type's name. A null name ends it.
struct Table {
    start: u64,
    stride: u64,
    type_name: u64,
}

pub struct Tables<'a, H> {
    pub(crate) heap: &'a H,
    fields: Table,
    types: Table,
    /// The rest are offsets into an entry.
    field_name: u64,
    field_offset: u64,
    field_address: u64,
    type_size: u64,
}

impl<'a, H: Heap> Tables<'a, H> {
    /// `symbol` returns the address of a symbol that the JVM exports.
    pub fn find(heap: &'a H, symbol: impl Fn(&CStr) -> Option<u64>) -> Option<Self> {
        let value = |name| heap.u64(symbol(name)?);
        Some(Tables {
            heap,
            fields: Table {
                start: value(c"gHotSpotVMStructs")?,
                stride: value(c"gHotSpotVMStructEntryArrayStride")?,
                type_name: value(c"gHotSpotVMStructEntryTypeNameOffset")?,
            },
            types: Table {
                start: value(c"gHotSpotVMTypes")?,
                stride: value(c"gHotSpotVMTypeEntryArrayStride")?,
                type_name: value(c"gHotSpotVMTypeEntryTypeNameOffset")?,
            },
            field_name: value(c"gHotSpotVMStructEntryFieldNameOffset")?,
            field_offset: value(c"gHotSpotVMStructEntryOffsetOffset")?,
            field_address: value(c"gHotSpotVMStructEntryAddressOffset")?,
            type_size: value(c"gHotSpotVMTypeEntrySizeOffset")?,
        })
    }

    /// Returns the JVM's release, such as `17.0.15+6`.
    pub fn release(&self) -> Option<&'a [u8]> {
        self.heap.string(self.address("Abstract_VM_Version", "_s_vm_release")?)
    }

    /// Returns the address of the value of one of the JVM's `-XX` flags.
    pub fn flag(&self, name: &str) -> Option<u64> {
        let first = self.heap.pointer(self.address("JVMFlag", "flags")?)?;
        let count = self.heap.u64(self.address("JVMFlag", "numFlags")?)?;
        let (size, name_field) = (self.size("JVMFlag")?, self.offset("JVMFlag", "_name")?);
        let mut flags = (0..count).map(|index| first + index * size);
        let flag = flags.find(|flag| self.is_named(flag + name_field, name))?;
        self.heap.pointer(flag + self.offset("JVMFlag", "_addr")?)
    }

    pub(crate) fn offset(&self, class: &str, field: &str) -> Option<u64> {
        self.heap.u64(self.field(class, field)? + self.field_offset)
    }

    /// Returns the address of a static field.
    pub(crate) fn address(&self, class: &str, field: &str) -> Option<u64> {
        self.heap.pointer(self.field(class, field)? + self.field_address)
    }

    pub(crate) fn size(&self, class: &str) -> Option<u64> {
        self.heap.u64(self.entries(&self.types, class).next()? + self.type_size)
    }

    fn field(&self, class: &str, field: &str) -> Option<u64> {
        self.entries(&self.fields, class).find(|entry| self.is_named(entry + self.field_name, field))
    }

    fn entries(&self, table: &Table, class: &str) -> impl Iterator<Item = u64> {
        (0..MAX_ENTRIES as u64)
            .map(|index| table.start + index * table.stride)
            .take_while(|entry| self.heap.pointer(entry + table.type_name).is_some())
            .filter(|entry| self.is_named(entry + table.type_name, class))
    }

    /// Whether the pointer at `address` leads to this C string. The comparison stops at the first difference.
    fn is_named(&self, address: u64, name: &str) -> bool {
        self.heap.pointer(address).is_some_and(|start| {
            (start..).zip(name.bytes().chain([0])).all(|(at, byte)| self.heap.u8(at) == Some(byte))
        })
    }
}
