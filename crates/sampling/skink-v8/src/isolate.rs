//! Surveys an isolate before anything else in it is trusted.
//!
//! An isolate begins with tables whose offsets differ between versions: the builtins' entry points, their `Code` objects,
//! and the roots of the heap. Each is recognized by its content. The survey is also the self-check of the [`Layout`],
//! since it succeeds only if the builtins and some real functions read as they must.

use core::ops::Range;

use skink_unwind::Memory;

use crate::Layout;
use crate::code::CodeKind;
use crate::function::script;
use crate::heap::{Heap, Object, copy};
use crate::records::Builtin;

/// The short table of entry points, through which deoptimizing code calls, begins within this many words.
const HEAD_WORDS: u64 = 128;
/// The full tables end within this many.
const TABLE_WORDS: u64 = 16 << 10;
/// An isolate's `Heap` is a part of it, within this many bytes.
const ISOLATE_BYTES: u64 = 256 << 10;
/// The `Heap` points back at its isolate within this many words.
const HEAP_HEAD_WORDS: u64 = 6;
/// In Node.js 20 that comes later. A chunk there has its `Heap` in this word of its header.
const OLD_HEAP_HEAD_WORDS: u64 = 12;
const OLD_HEADER_WORD: u64 = 2;
/// The heap is made of aligned chunks of this size, each with a header.
const CHUNK_BYTES: u64 = 256 << 10;

const MIN_BUILTINS: u64 = 1000;
const CHECKED_SCRIPTS: u64 = 16;
const CHECKED_FUNCTIONS: u64 = 8;

/// An isolate has about twenty.
const MAX_UNSET_ROOTS: usize = 64;

const LIST_LENGTH: u64 = 16;
const LIST_DATA: u64 = 24;

/// What V8's API says about an isolate.
#[derive(Clone, Debug)]
pub struct Addresses {
    pub isolate: u64,
    /// The range in which the isolate generates code. It is empty with `--jitless`.
    pub code_range: Range<u64>,
    /// The builtins in V8's own file.
    pub builtins: Range<u64>,
}

#[derive(Clone, Debug)]
pub struct Survey {
    pub addresses: Addresses,
    /// The builtins that the isolate's code calls. They are often a copy, placed within reach of short calls.
    pub called_builtins: Range<u64>,
    /// The address of the entry points through which code calls the deoptimizer: the eager one, then the lazy ones.
    pub deopt_entries: u64,
    entry_table: u64,
    builtin_count: u64,
    pub(crate) stream_map: Object,
    owner: Owner,
    pub(crate) unset_roots: UnsetRoots,
}

/// The roots of the heap that held `undefined`, or a task, at the time of the survey.
#[derive(Clone, Debug)]
pub(crate) struct UnsetRoots {
    pub undefined: Object,
    addresses: [u64; MAX_UNSET_ROOTS],
}

impl UnsetRoots {
    fn find<M: Memory>(roots: Range<u64>, undefined: Object, heap: &mut Heap<M>) -> Self {
        let mut addresses = [0; MAX_UNSET_ROOTS];
        let unset = roots.step_by(8).filter(|&root| {
            heap.field(Object(root), 0)
                .is_some_and(|value| value == undefined || heap.is_reaction_task(value))
        });
        addresses.iter_mut().zip(unset).for_each(|(slot, root)| *slot = root);
        UnsetRoots { undefined, addresses }
    }

    pub fn addresses(&self) -> impl Iterator<Item = u64> {
        self.addresses.iter().copied().take_while(|&address| address != 0)
    }
}

/// How a chunk's header leads to its isolate's `Heap`: directly, or through the chunk's metadata.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Owner {
    header_word: u64,
    metadata_word: Option<u64>,
    heap: u64,
}

impl Owner {
    pub(crate) fn read(self, object: Object, memory: &mut impl Memory) -> Option<u64> {
        let word = memory.word(object.0 - object.0 % CHUNK_BYTES + 8 * self.header_word)?;
        self.metadata_word.map_or(Some(word), |index| memory.word(word.checked_add(8 * index)?))
    }

    pub(crate) fn find(object: Object, isolate: u64, memory: &mut impl Memory) -> Option<Owner> {
        let direct = (0..4).map(|header_word| (header_word, None));
        let indirect = (1..3).flat_map(|header_word| (0..32).map(move |index| (header_word, Some(index))));
        direct.chain(indirect).find_map(|(header_word, metadata_word)| {
            let path = Owner { header_word, metadata_word, heap: 0 };
            let heap = path.read(object, memory)?;
            // Anything that was allocated just after the isolate lies in that range too, such as a chunk's metadata.
            let is_old = (header_word, metadata_word) == (OLD_HEADER_WORD, None);
            let head_words = if is_old { OLD_HEAP_HEAD_WORDS } else { HEAP_HEAD_WORDS };
            let is_heap = heap.checked_sub(isolate)? < ISOLATE_BYTES
                && (0..head_words).any(|index| memory.word(heap + 8 * index) == Some(isolate));
            is_heap.then_some(Owner { heap, ..path })
        })
    }
}

impl Survey {
    /// Call this on the isolate's thread, outside any collection. An error says which check failed.
    pub fn new(
        addresses: Addresses,
        layout: &Layout,
        memory: &mut impl Memory,
    ) -> Result<Self, &'static str> {
        let heap = &mut Heap { memory, layout };
        let (deopt_entries, entry_table, builtin_count) =
            find_entry_tables(&addresses, heap.memory).ok_or("the table of builtins was not found")?;
        let called_builtins = find_called_builtins(&addresses, entry_table, builtin_count, heap.memory)
            .ok_or("the isolate's copy of the builtins differs from the original")?;
        let roots = || (deopt_entries..entry_table).step_by(8);
        let stream_map = roots()
            .find_map(|root| {
                let map = heap.typed_field(Object(root), 0, layout.types.map)?;
                (heap.type_for_map(map)? == layout.types.instruction_stream).then_some(map)
            })
            .ok_or("the map of generated code was not found")?;
        let scripts = roots()
            .find_map(|root| {
                let list = heap.typed_field(Object(root), 0, layout.types.weak_array_list)?;
                let first = listed_script(heap, list, 0)?;
                Some((list, first))
            })
            .ok_or("the list of scripts was not found")?;
        check_functions(heap, scripts.0)?;
        let owner = Owner::find(scripts.1, addresses.isolate, heap.memory)
            .ok_or("a page of the heap has no owner")?;

        // Node.js's own scripts have no source map.
        let undefined =
            heap.typed_field(scripts.1, script::MAP_URL, layout.types.oddball).unwrap_or_default();
        let unset_roots = UnsetRoots::find(deopt_entries..entry_table, undefined, heap);

        let survey = Survey {
            addresses,
            called_builtins,
            deopt_entries,
            entry_table,
            builtin_count,
            stream_map,
            owner,
            unset_roots,
        };
        let has_kind = |index, kind, heap: &mut Heap<_>| {
            survey.builtin(index, heap).is_some_and(|found| found.1 == kind)
        };
        if !has_kind(0, CodeKind::Builtin, heap)
            || !has_kind(builtin_count - 1, CodeKind::BytecodeHandler, heap)
        {
            return Err("a builtin does not match its entry point");
        }
        Ok(survey)
    }

    /// Returns where a builtin begins in V8's own file, given its entry point in the isolate.
    pub fn original_of(&self, entry_point: u64) -> u64 {
        entry_point.wrapping_sub(self.called_builtins.start).wrapping_add(self.addresses.builtins.start)
    }

    #[inline]
    pub(crate) fn offset_in_builtins(&self, address: u64) -> Option<u64> {
        let copies = [&self.called_builtins, &self.addresses.builtins];
        copies.into_iter().find(|copy| copy.contains(&address)).map(|copy| address - copy.start)
    }

    /// Returns whether an object belongs to this isolate. An addon may run another on the same thread, with its own ids
    /// and collections.
    pub(crate) fn owns(&self, object: Object, memory: &mut impl Memory) -> bool {
        self.owner.read(object, memory) == Some(self.owner.heap)
    }

    /// Returns the builtins in V8's order. One that cannot be read is empty.
    pub(crate) fn builtins<M: Memory>(&self, heap: &mut Heap<M>) -> impl Iterator<Item = Builtin> {
        (0..self.builtin_count).map(|index| match self.builtin(index, heap) {
            Some((offsets, kind)) => Builtin {
                offset: offsets.start as u32,
                bytes: (offsets.end - offsets.start) as u32,
                is_bytecode_handler: (kind == CodeKind::BytecodeHandler).into(),
            },
            None => Builtin { offset: 0, bytes: 0, is_bytecode_handler: 0 },
        })
    }

    /// The table of `Code` objects follows that of the entry points.
    fn builtin<M: Memory>(&self, index: u64, heap: &mut Heap<M>) -> Option<(Range<u64>, CodeKind)> {
        let entry_point = heap.word(Object(self.entry_table), 8 * index)?;
        let object = heap.field(Object(self.entry_table), 8 * (self.builtin_count + index))?;
        let (code, offset) = (heap.code(object)?, entry_point.checked_sub(self.called_builtins.start)?);
        let agrees = [entry_point, self.original_of(entry_point)].contains(&code.instructions.start);
        agrees.then(|| (offset..offset + u64::from(code.bytes()), code.kind))
    }
}

/// Returns the addresses of the short and the full table, and the number of builtins. The full table begins with the
/// same entries as the short one.
fn find_entry_tables(addresses: &Addresses, memory: &mut impl Memory) -> Option<(u64, u64, u64)> {
    let is_entry = |word: u64| {
        word.is_multiple_of(4) && (addresses.builtins.contains(&word) || addresses.code_range.contains(&word))
    };
    let mut word = |index: u64| memory.word(addresses.isolate + 8 * index);
    let mut pair = |index: u64| word(index).zip(word(index + 1));
    let short = (0..HEAD_WORDS)
        .find(|&index| pair(index).is_some_and(|(a, b)| is_entry(a) && is_entry(b) && a != b))?;
    let first_entries = pair(short);
    let full = (short + 2..TABLE_WORDS).find(|&index| pair(index) == first_entries)?;
    let count = (full..TABLE_WORDS).take_while(|&index| word(index).is_some_and(is_entry)).count() as u64;
    (count >= MIN_BUILTINS).then_some((addresses.isolate + 8 * short, addresses.isolate + 8 * full, count))
}

fn find_called_builtins(
    addresses: &Addresses,
    table: u64,
    count: u64,
    memory: &mut impl Memory,
) -> Option<Range<u64>> {
    let start = (0..count).filter_map(|index| memory.word(table + 8 * index)).min()?;
    let (mut called, mut original) = ([0; 64], [0; 64]);
    copy(memory, start, &mut called)?;
    copy(memory, addresses.builtins.start, &mut original)?;
    (called == original).then(|| start..start + (addresses.builtins.end - addresses.builtins.start))
}

fn listed_script<M: Memory>(heap: &mut Heap<M>, list: Object, index: u64) -> Option<Object> {
    let length = u64::try_from(heap.smi(list, LIST_LENGTH)?).ok()?;
    let script = Heap::<M>::referent((index < length).then(|| heap.word(list, LIST_DATA + 8 * index))??)?;
    heap.script_id(script).map(|_| script)
}

/// The first few compiled functions must agree with their scripts. Without a start-up snapshot there may be none
/// yet, and then only the check that each function gets when it is sampled applies.
fn check_functions<M: Memory>(heap: &mut Heap<M>, scripts: Object) -> Result<(), &'static str> {
    for index in 0..CHECKED_SCRIPTS {
        let Some(script) = listed_script(heap, scripts, index) else { continue };
        let functions = heap.field(script, script::FUNCTIONS).ok_or("a script has no list of functions")?;
        for literal_id in 0..CHECKED_FUNCTIONS {
            let listed = heap.element_object(functions, literal_id);
            let Some(shared) = listed.filter(|&shared| heap.is(shared, heap.layout.types.shared)) else {
                continue;
            };
            // V8's own empty function is listed under another id than its own, and is a builtin.
            if heap.bytecode_of(shared).is_none() {
                continue;
            }
            let function = heap.function(shared).filter(|function| function.script == script);
            let function = function.ok_or("a function does not match its script")?;
            let start = heap.definition(&function).ok_or("a function has no scope")?.start;
            let length = heap.field(script, script::SOURCE).and_then(|source| heap.string_length(source));
            length.filter(|&length| start <= length).ok_or("a function lies outside its script's text")?;
        }
    }
    Ok(())
}
