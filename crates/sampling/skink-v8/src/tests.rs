//! Tests the reader on heaps that are assembled here, laid out as in V8 13.6. The tests of `skink-cli` read real ones.

use std::ffi::CStr;

use fastrand::Rng;
use skink_unwind::Memory;

use crate::code::CodeKind;
use crate::function::script;
use crate::heap::{Heap, Object};
use crate::isolate::Owner;
use crate::trailer::Trailer;
use crate::{Layout, Sections, Version};

const BASE: u64 = 0x10_0000;

const ONE_BYTE_STRING: u16 = 8;
const TWO_BYTE_STRING: u16 = 0;
const CONS_STRING: u16 = 1;
const SLICED_STRING: u16 = 3;
const THIN_STRING: u16 = 5;
const ARRAY: u16 = 0x200;

fn constant(name: &CStr) -> Option<i32> {
    let name = name.to_str().unwrap().strip_prefix("v8dbg_").unwrap();
    Some(match name {
        "TaggedSize" => 8,
        "SmiShiftSize" => 31,
        "CodeKindBaseline" => 10,
        "scopeinfo_idx_first_vars" => 5,
        "class_SharedFunctionInfo__flags__int" | "class_Code__instruction_size__int" => 56,
        "class_Code__flags__uint32_t" => 52,
        "LastJSFunctionType" => return None,
        // Any distinct numbers will do.
        _ if name.starts_with("type_") => 0x1000 + 16 * name.bytes().map(i32::from).sum::<i32>() % 0x8000,
        _ => 32,
    })
}

fn smi(value: usize) -> u64 {
    (value as u64) << 32
}

struct TestHeap {
    bytes: Vec<u8>,
    layout: Layout,
}

/// The bytes from [`BASE`] on.
struct Mapped<'a>(&'a [u8]);

impl Memory for Mapped<'_> {
    fn word(&mut self, address: u64) -> Option<u64> {
        self.code(address).first_chunk().copied().map(u64::from_le_bytes)
    }

    fn code(&mut self, address: u64) -> &[u8] {
        let rest =
            address.checked_sub(BASE).and_then(|start| self.0.get(start as usize..)).unwrap_or_default();
        // The slice sometimes ends early, as it would at the end of a page.
        &rest[..rest.len().min(64 - address as usize % 64)]
    }
}

impl TestHeap {
    fn new() -> Self {
        TestHeap {
            bytes: Vec::new(),
            layout: Layout::new(Version::find(b"13.6.1").unwrap(), constant).unwrap(),
        }
    }

    fn read<T>(&self, read: impl FnOnce(&mut Heap<Mapped>) -> T) -> T {
        read(&mut Heap { memory: &mut Mapped(&self.bytes), layout: &self.layout })
    }

    fn allocate(&mut self, bytes: usize) -> Object {
        let start = self.bytes.len();
        self.bytes.resize((start + bytes).next_multiple_of(32), 0);
        Object(BASE + start as u64)
    }

    fn write(&mut self, object: Object, offset: u64, bytes: &[u8]) {
        self.bytes[(object.0 - BASE + offset) as usize..][..bytes.len()].copy_from_slice(bytes);
    }

    fn set(&mut self, object: Object, fields: &[(u64, u64)]) {
        fields.iter().for_each(|&(offset, word)| self.write(object, offset, &word.to_le_bytes()));
    }

    fn map(&mut self, instance_type: u16) -> Object {
        let map = self.allocate(16);
        self.write(map, 12, &instance_type.to_le_bytes());
        map
    }

    fn object(&mut self, instance_type: u16, bytes: usize, fields: &[(u64, u64)]) -> Object {
        let (map, object) = (self.map(instance_type), self.allocate(bytes));
        self.set(object, &[&[(0, map.tagged())], fields].concat());
        object
    }

    fn flat_string(&mut self, units: &[u16]) -> Object {
        let (kind, bytes) = match units.iter().map(|&unit| u8::try_from(unit)).collect::<Result<Vec<_>, _>>()
        {
            Ok(narrow) => (ONE_BYTE_STRING, narrow),
            Err(_) => (TWO_BYTE_STRING, bytemuck::cast_slice(units).to_vec()),
        };
        let string = self.object(kind, 16 + bytes.len(), &[(8, smi(units.len()))]);
        self.write(string, 16, &bytes);
        string
    }

    fn string_tree(&mut self, units: &[u16], random: &mut Rng) -> Object {
        let (kind, first, second) = match random.u8(..5) {
            0 | 1 if units.len() > 1 => {
                let (left, right) = units.split_at(random.usize(1..units.len()));
                (CONS_STRING, self.string_tree(left, random), self.string_tree(right, random).tagged())
            }
            2 => (SLICED_STRING, self.flat_string(&[&[1, 2, 3], units, &[4]].concat()), smi(3)),
            3 => (THIN_STRING, self.flat_string(units), 0),
            _ => return self.flat_string(units),
        };
        self.object(kind, 32, &[(8, smi(units.len())), (16, first.tagged()), (24, second)])
    }

    /// A script with one function, and a closure of it. Returns the closure and the script's list of functions.
    fn closure(&mut self, name: &str, locals: usize) -> (Object, Object) {
        let name = self.flat_string(&Vec::from_iter(name.encode_utf16()));
        let types = &self.layout.types;
        let [scope, script, shared, closure] =
            [types.scope_info, types.script, types.shared, *types.functions.start()];
        let name_offset = 48 + 8 * (locals + if locals < 75 { locals } else { 1 });
        let fields = [(8, 1 << 12), (24, smi(locals)), (32, smi(17)), (name_offset as u64, name.tagged())];
        let scope = self.object(scope, name_offset + 16, &fields);
        let list = self.object(ARRAY, 32, &[(8, smi(2))]);
        let script = self.object(script, 128, &[(script::ID, smi(7)), (script::FUNCTIONS, list.tagged())]);
        let shared = self.object(shared, 64, &[(24, scope.tagged()), (40, script.tagged()), (56, smi(1))]);
        self.set(list, &[(24, shared.tagged() | 2)]);
        (self.object(closure, 48, &[(32, shared.tagged())]), list)
    }

    /// Returns the `Code`, and the address of its instructions.
    fn maglev_code(&mut self, stream_map: Object, bytes: u64) -> (Object, u64) {
        let code = self.object(self.layout.types.code, 64, &[(48, 11 << 32), (56, bytes)]);
        let stream = self.allocate(32 + bytes as usize);
        self.set(stream, &[(0, stream_map.tagged()), (8, code.tagged())]);
        self.set(code, &[(40, stream.0 + 32)]);
        (code, stream.0 + 32)
    }

    fn text_of(&self, string: Object, room: usize) -> Option<Vec<u16>> {
        let mut units = vec![0u16; room];
        let bytes = self.read(|heap| heap.copy_string(string, bytemuck::cast_slice_mut(&mut units)))?;
        Some(units[..bytes / 2].to_vec())
    }

    fn name_of(&self, closure: Object) -> Option<String> {
        let name =
            self.read(|heap| heap.function_of_closure(closure).and_then(|it| heap.definition(&it)))?.name?;
        String::from_utf16(&self.text_of(name, 64)?).ok()
    }
}

#[test]
fn any_tree_of_strings_reads_as_its_text_and_is_cut_to_fit() {
    for seed in 0..300 {
        let (mut heap, mut random) = (TestHeap::new(), Rng::with_seed(seed));
        let unit = |_| if random.u8(..20) == 0 { random.u16(..) } else { random.u16(..256) };
        let units = Vec::from_iter((0..1 + seed as usize).map(unit));
        let (string, room) = (heap.string_tree(&units, &mut random), random.usize(..2 * units.len()));
        assert_eq!(heap.text_of(string, room).unwrap(), units[..room.min(units.len())], "seed {seed}");
    }
}

#[test]
fn a_string_that_contains_itself_is_refused() {
    let mut heap = TestHeap::new();
    let string = heap.object(THIN_STRING, 32, &[(8, smi(5))]);
    heap.set(string, &[(16, string.tagged())]);
    assert_eq!(heap.text_of(string, 10), None);
}

#[test]
fn a_name_is_found_behind_any_number_of_locals() {
    for locals in [0, 1, 74, 75, 300] {
        let mut heap = TestHeap::new();
        let (closure, _) = heap.closure("größe€", locals);
        assert_eq!(heap.name_of(closure).as_deref(), Some("größe€"), "{locals} locals");
    }
}

#[test]
fn a_function_that_its_script_does_not_list_is_refused() {
    let mut heap = TestHeap::new();
    let ((first, list), (second, _)) = (heap.closure("first", 0), heap.closure("second", 0));
    let other = heap.read(|heap| heap.word(second, 32)).unwrap();
    heap.set(list, &[(24, other | 2)]);
    assert_eq!([heap.name_of(first), heap.name_of(second)], [None, Some("second".to_owned())]);
}

#[test]
fn an_address_leads_to_the_code_around_it_and_to_no_other() {
    let mut heap = TestHeap::new();
    let stream_map = heap.map(heap.layout.types.instruction_stream);
    let pieces = [40, 4, 1000, 64].map(|bytes| (heap.maglev_code(stream_map, bytes), bytes));
    // A constant in the instructions can look like the start of other code.
    let ((first, _), (_, inside)) = (pieces[0].0, pieces[2].0);
    heap.set(Object(inside + 64), &[(0, stream_map.tagged()), (8, first.tagged())]);
    for address in BASE..BASE + heap.bytes.len() as u64 {
        let expected = pieces.iter().find(|((_, start), bytes)| (*start..start + bytes).contains(&address));
        let found = heap.read(|heap| heap.code_containing(address, stream_map, BASE));
        let expected = expected.map(|((code, _), _)| (*code, CodeKind::Maglev));
        assert_eq!(found.map(|code| (code.object, code.kind)), expected, "{address:#x}");
    }
}

#[test]
fn a_chunks_metadata_just_after_the_isolate_is_not_taken_for_its_heap() {
    let mut heap = TestHeap::new();
    let [chunk, isolate, own_heap, metadata] = [64, 64, 64, 128].map(|bytes| heap.allocate(bytes));
    heap.set(chunk, &[(8, metadata.0)]);
    heap.set(metadata, &[(64, own_heap.0)]);
    heap.set(own_heap, &[(24, isolate.0)]);
    let found = heap.read(|heap| Owner::find(chunk, isolate.0, heap.memory)?.read(chunk, heap.memory));
    assert_eq!(found, Some(own_heap.0));
}

#[test]
fn a_damaged_heap_never_makes_the_reader_panic_or_loop() {
    let mut refused = 0;
    for seed in 0..2000 {
        let (mut heap, mut random) = (TestHeap::new(), Rng::with_seed(seed));
        let (closure, _) = heap.closure("name", 2);
        let string = heap.string_tree(&[65; 40], &mut random);
        let stream_map = heap.map(heap.layout.types.instruction_stream);
        let (_, start) = heap.maglev_code(stream_map, 100);
        let words = heap.bytes.len() as u64 / 8;
        for _ in 0..random.usize(1..12) {
            let pointer = BASE + 32 * random.u64(..words / 4) + 1;
            let word =
                [pointer, random.u64(..), u64::MAX, smi(random.usize(..1 << 32)), 0][random.usize(..5)];
            heap.set(Object(BASE), &[(8 * random.u64(..words), word)]);
        }
        refused += usize::from(heap.name_of(closure).is_none());
        heap.text_of(string, 100);
        heap.read(|heap| {
            let code = heap.code_containing(start + 50, stream_map, BASE)?;
            let data = (heap.code_positions(&code), heap.relocation(&code), heap.deopt_data(&code)?).2;
            heap.inlined_call(data, 3).and(heap.optimized_function(data))
        });
    }
    assert!((100..1900).contains(&refused), "{refused}");
}

#[test]
fn sections_come_back_as_they_went_in_and_a_cut_one_is_empty() {
    let mut trailer = bytemuck::zeroed_box::<Trailer>();
    trailer.items([1u32, 2]).and(trailer.items([0u8; 0])).and(trailer.items([3u64])).unwrap();
    let read = |bytes| {
        let mut sections = Sections(bytes);
        (
            Vec::<u32>::from_iter(sections.items()),
            sections.bytes().len(),
            Vec::<u64>::from_iter(sections.items()),
        )
    };
    assert_eq!(read(trailer.bytes()), (vec![1, 2], 0, vec![3]));
    assert_eq!(read(&trailer.bytes()[..trailer.bytes().len() - 1]), (vec![1, 2], 0, vec![]));
    assert_eq!(trailer.items(std::iter::repeat(0u64)), None);
}

#[test]
fn a_pointer_in_the_heap_of_node_20_is_not_taken_for_a_path_to_it() {
    let mut heap = TestHeap::new();
    let [chunk, isolate, own_heap] = [64, 64, 192].map(|bytes| heap.allocate(bytes));
    // The heap begins with a hash table, which points at its own bucket until it grows.
    heap.set(chunk, &[(16, own_heap.0)]);
    heap.set(own_heap, &[(0, own_heap.0 + 48), (80, isolate.0)]);
    let found = heap.read(|heap| Owner::find(chunk, isolate.0, heap.memory)?.read(chunk, heap.memory));
    assert_eq!(found, Some(own_heap.0));
}
