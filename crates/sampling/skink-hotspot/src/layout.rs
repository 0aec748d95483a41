//! Where one JVM keeps what the walk needs. Each number is a field's offset unless its comment says otherwise.

use crate::{Heap, SUPPORTED, Tables};

/// Java 20 changed how integers are compressed, so that the byte 0 never occurs in one.
const FIRST_TO_EXCLUDE_ZERO: u32 = 20;

#[derive(Clone, Debug)]
pub struct Layout {
    pub(crate) cache: CacheFields,
    pub(crate) blob: BlobFields,
    pub(crate) compiled: CompiledFields,
    pub(crate) method: MethodFields,
    /// The address of the variable that holds the address at which Java code returns to native code.
    pub(crate) call_stub_return: u64,
    /// How many of the lowest byte values a compressed integer leaves out.
    pub(crate) excluded_bytes: u8,
}

#[derive(Clone, Debug)]
pub(crate) struct CacheFields {
    /// These three are addresses of variables.
    pub low_bound: u64,
    pub high_bound: u64,
    pub heaps: u64,
    pub array_length: u64,
    pub array_data: u64,
    pub heap_start: u64,
    pub heap_end: u64,
    pub segment_map: u64,
    pub segment_shift: u64,
    pub block_is_used: u64,
    /// The size of the header before each blob.
    pub block_bytes: u64,
}

#[derive(Clone, Debug)]
pub(crate) struct BlobFields {
    pub name: u64,
    pub size: u64,
    pub frame_words: u64,
    pub frame_complete: u64,
    pub code: Location,
}

#[derive(Clone, Debug)]
pub(crate) struct CompiledFields {
    pub method: u64,
    pub compile_id: u64,
    pub level: u64,
    pub osr_entry: u64,
    pub verified_entry: Entry,
    pub stubs: u64,
    pub original_pc: u64,
    pub descriptors: Location,
    pub descriptors_end: Location,
    pub scopes: Location,
    pub metadata: Location,
    /// The size of one `PcDesc`, whose first two fields are its offset in the code and that of its scope.
    pub descriptor_bytes: u64,
}

#[derive(Clone, Debug)]
pub(crate) struct MethodFields {
    pub const_method: u64,
    pub constant_pool: u64,
    pub flags: u64,
    pub code_size: u64,
    pub name_index: u64,
    pub descriptor_index: u64,
    /// The size of a `ConstMethod`, which its bytecode follows.
    pub bytecode: u64,
    pub holder: u64,
    pub file_index: u64,
    /// The size of a `ConstantPool`, which its entries follow.
    pub pool_entries: u64,
    pub class_name: u64,
    pub symbol_length: u64,
    pub symbol_text: u64,
}

/// How the fields of a blob lead to one of its parts. Java 23 and 25 moved parts out of the blob.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Location {
    Pointer(u64),
    /// A field with a distance from the blob's start.
    Offset(u64),
    /// A pointer field, and a field with a distance from where that points.
    PointerPlus(u64, u64),
    /// A field with a distance from the blob's start, and a 16-bit field with a further one.
    OffsetPlusShort(u64, u64),
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Entry {
    Pointer(u64),
    /// A 16-bit field with a distance from the start of the code.
    ShortOffset(u64),
}

impl Location {
    pub fn in_blob(self, blob: u64, heap: &impl Heap) -> Option<u64> {
        Some(match self {
            Location::Pointer(field) => heap.pointer(blob + field)?,
            Location::Offset(field) => blob + heap.size(blob + field)?,
            Location::PointerPlus(base, field) => heap.pointer(blob + base)? + heap.size(blob + field)?,
            Location::OffsetPlusShort(base, field) => {
                blob + heap.size(blob + base)? + u64::from(heap.u16(blob + field)?)
            }
        })
    }
}

impl Layout {
    /// Returns `None` if the JVM's version is not supported, or its tables lack a field.
    pub fn of<H: Heap>(tables: &Tables<H>) -> Option<Self> {
        let major = tables.heap.i32(tables.address("Abstract_VM_Version", "_vm_major_version")?)?;
        let major = u32::try_from(major).ok().filter(|major| SUPPORTED.contains(major))?;
        Some(Layout {
            cache: cache_fields(tables)?,
            blob: blob_fields(tables)?,
            compiled: compiled_fields(tables)?,
            method: method_fields(tables)?,
            call_stub_return: tables.address("StubRoutines", "_call_stub_return_address")?,
            excluded_bytes: (major >= FIRST_TO_EXCLUDE_ZERO).into(),
        })
    }

    /// Returns the addresses that the JVM has reserved for generated code. The range is empty until it has.
    pub fn generated_code(&self, heap: &impl Heap) -> core::ops::Range<u64> {
        let bound = |address| heap.pointer(address).unwrap_or(0);
        match bound(self.cache.low_bound) {
            0 => 0..0,
            low => low..bound(self.cache.high_bound),
        }
    }
}

fn cache_fields<H: Heap>(tables: &Tables<H>) -> Option<CacheFields> {
    let (memory, low) = (tables.offset("CodeHeap", "_memory")?, tables.offset("VirtualSpace", "_low")?);
    Some(CacheFields {
        low_bound: tables.address("CodeCache", "_low_bound")?,
        high_bound: tables.address("CodeCache", "_high_bound")?,
        heaps: tables.address("CodeCache", "_heaps")?,
        array_length: tables.offset("GrowableArrayBase", "_len")?,
        array_data: tables.offset("GrowableArray<int>", "_data")?,
        heap_start: memory + low,
        heap_end: memory + tables.offset("VirtualSpace", "_high")?,
        segment_map: tables.offset("CodeHeap", "_segmap")? + low,
        segment_shift: tables.offset("CodeHeap", "_log2_segment_size")?,
        block_is_used: tables.offset("HeapBlock::Header", "_used")?,
        block_bytes: tables.size("HeapBlock")?,
    })
}

fn blob_fields<H: Heap>(tables: &Tables<H>) -> Option<BlobFields> {
    let field = |name| tables.offset("CodeBlob", name);
    Some(BlobFields {
        name: field("_name")?,
        size: field("_size")?,
        frame_words: field("_frame_size")?,
        frame_complete: field("_frame_complete_offset")?,
        code: field("_code_begin").map(Location::Pointer).or(field("_code_offset").map(Location::Offset))?,
    })
}

fn compiled_fields<H: Heap>(tables: &Tables<H>) -> Option<CompiledFields> {
    let field = |name| tables.offset("nmethod", name).or_else(|| tables.offset("CompiledMethod", name));
    let blob = |name| tables.offset("CodeBlob", name);
    let (descriptors, descriptors_end, scopes, metadata);
    if let Some(data) = field("_immutable_data") {
        descriptors = Location::PointerPlus(data, field("_scopes_pcs_offset")?);
        scopes = Location::PointerPlus(data, field("_scopes_data_offset")?);
        descriptors_end = scopes;
        metadata = match blob("_mutable_data") {
            Some(data) => Location::PointerPlus(data, blob("_relocation_size")?),
            None => Location::OffsetPlusShort(blob("_data_offset")?, field("_metadata_offset")?),
        };
    } else {
        descriptors = Location::Offset(field("_scopes_pcs_offset")?);
        descriptors_end = Location::Offset(field("_dependencies_offset")?);
        scopes = Location::Pointer(field("_scopes_data_begin")?);
        metadata = Location::Offset(field("_metadata_offset")?);
    }
    let descriptor = ["_pc_offset", "_scope_decode_offset"].map(|name| tables.offset("PcDesc", name));
    let by_pointer = field("_verified_entry_point").map(Entry::Pointer);
    Some(CompiledFields {
        method: field("_method")?,
        compile_id: field("_compile_id")?,
        level: field("_comp_level")?,
        osr_entry: field("_osr_entry_point")?,
        verified_entry: by_pointer.or(field("_verified_entry_offset").map(Entry::ShortOffset))?,
        stubs: field("_stub_offset")?,
        original_pc: field("_orig_pc_offset")?,
        descriptors,
        descriptors_end,
        scopes,
        metadata,
        descriptor_bytes: tables
            .size("PcDesc")
            .filter(|&size| size >= 8 && descriptor == [Some(0), Some(4)])?,
    })
}

fn method_fields<H: Heap>(tables: &Tables<H>) -> Option<MethodFields> {
    let field = |name| tables.offset("ConstMethod", name);
    Some(MethodFields {
        const_method: tables.offset("Method", "_constMethod")?,
        constant_pool: field("_constants")?,
        flags: field("_flags").or(field("_flags._flags"))?,
        code_size: field("_code_size")?,
        name_index: field("_name_index")?,
        descriptor_index: field("_signature_index")?,
        bytecode: tables.size("ConstMethod")?,
        holder: tables.offset("ConstantPool", "_pool_holder")?,
        file_index: tables.offset("ConstantPool", "_source_file_name_index")?,
        pool_entries: tables.size("ConstantPool")?,
        class_name: tables.offset("Klass", "_name")?,
        symbol_length: tables.offset("Symbol", "_length")?,
        symbol_text: tables.offset("Symbol", "_body")?,
    })
}
