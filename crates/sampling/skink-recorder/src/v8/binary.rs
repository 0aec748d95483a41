//! Reads two of V8's constant tables from the binary that contains V8: the names of its builtins, and the sizes of
//! its bytecodes. Neither is exported, and the file may be stripped, so each is found by searching for its first
//! entries.

use std::cmp::Reverse;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use memchr::memmem::{self, Finder};
use object::elf::{ET_DYN, FileHeader64, PF_X, PT_LOAD};
use object::read::elf::{FileHeader, ProgramHeader};
use object::{Endianness, ReadCache};

const FIRST_BUILTINS: [&str; 2] = ["DeoptimizationEntry_Eager", "DeoptimizationEntry_Lazy"];
/// An entry of V8's `builtin_metadata` has a name's address and two more words. In a position-independent file the
/// addresses may be in the relocations alone, whose entries have the same size and order.
const ENTRY_BYTES: usize = 24;
/// A linker may fill in a few of the addresses as well as relocating them all.
const MIN_BUILTINS: usize = 1000;
const MAX_BUILTINS: usize = 4096;
const MAX_NAME_BYTES: usize = 128;

/// The sizes of the first bytecodes, with ordinary operands and then with wide ones.
const FIRST_SIZES: [[u8; 11]; 2] = [[1, 1, 1, 1, 1, 2, 3, 4, 5, 5, 6], [1, 1, 1, 1, 1, 3, 5, 7, 9, 7, 9]];
const OPERAND_SCALES: usize = 3;

const CHUNK_BYTES: usize = 256 << 10;

/// A table that could not be found is empty.
#[derive(Default)]
pub struct Binary {
    pub builtin_names: Vec<Box<str>>,
    /// For each builtin, whether deoptimized code may continue in it.
    pub is_continuation: Vec<bool>,
    /// By the scale of the operands, and then by opcode.
    pub bytecode_sizes: [Vec<u8>; OPERAND_SCALES],
}

struct Segment {
    offsets: Range<u64>,
    address: u64,
}

struct Reader<'a> {
    file: &'a File,
    /// The segments that most likely contain constants come first.
    segments: Vec<Segment>,
    is_relocated: bool,
}

impl Binary {
    pub fn read(file: &File) -> Option<Self> {
        let reader = Reader::new(file)?;
        let everywhere = || reader.segments.iter().map(|segment| segment.offsets.clone());
        let first_name = reader.find(format!("{}\0", FIRST_BUILTINS[0]).as_bytes(), everywhere(), Some)?;
        // The linker puts the tables a few megabytes after the strings, unless it has to relocate them.
        let segment = reader.segments.iter().find(|segment| segment.offsets.contains(&first_name))?;
        let nearby = || std::iter::once(first_name..segment.offsets.end).chain(everywhere());
        let mut for_names = Vec::from_iter(nearby());
        if reader.is_relocated {
            for_names.sort_by_key(|range| range.end - range.start);
        }
        let address = (first_name - segment.offsets.start).checked_add(segment.address)?;
        let names = reader.find(&address.to_le_bytes(), for_names, |offset| reader.names_at(offset));
        let sizes = reader.find(&FIRST_SIZES[0], nearby(), |offset| reader.sizes_at(offset));
        let builtin_names = names.unwrap_or_default();
        let is_continuation = builtin_names.iter().map(|name| name.contains("Continuation")).collect();
        Some(Binary { builtin_names, is_continuation, bytecode_sizes: sizes.unwrap_or_default() })
    }
}

impl<'a> Reader<'a> {
    fn new(file: &'a File) -> Option<Self> {
        let cache = ReadCache::new(file);
        let header = FileHeader64::<Endianness>::parse(&cache).ok()?;
        let endian = header.endian().ok()?;
        let mut loaded = Vec::from_iter(header.program_headers(endian, &cache).ok()?);
        loaded.retain(|segment| segment.p_type(endian) == PT_LOAD);
        loaded.sort_by_key(|segment| {
            (segment.p_flags(endian).contains(PF_X), Reverse(segment.p_filesz(endian)))
        });
        let segments = loaded.into_iter().map(|segment| {
            let (offset, bytes) = segment.file_range(endian);
            Segment { offsets: offset..offset.saturating_add(bytes), address: segment.p_vaddr(endian) }
        });
        Some(Reader { file, segments: segments.collect(), is_relocated: header.e_type(endian) == ET_DYN })
    }

    /// Reads up to the length of `buffer`, and returns the bytes that were read.
    fn read<'b>(&self, offset: u64, buffer: &'b mut [u8]) -> &'b [u8] {
        let length = self.file.read_at(buffer, offset).unwrap_or(0);
        &buffer[..length]
    }

    /// Calls `accept` with the offset of each occurrence of `needle`, until it returns a result.
    fn find<T>(
        &self,
        needle: &[u8],
        ranges: impl IntoIterator<Item = Range<u64>>,
        accept: impl Fn(u64) -> Option<T>,
    ) -> Option<T> {
        let (finder, mut buffer) = (Finder::new(needle), vec![0; CHUNK_BYTES + needle.len() - 1]);
        let length = self.file.metadata().ok()?.len();
        let mut starts =
            ranges.into_iter().flat_map(|range| (range.start..range.end.min(length)).step_by(CHUNK_BYTES));
        starts.find_map(|start| {
            finder.find_iter(self.read(start, &mut buffer)).find_map(|at| accept(start + at as u64))
        })
    }

    fn names_at(&self, offset: u64) -> Option<Vec<Box<str>>> {
        let mut buffer = vec![0; ENTRY_BYTES * MAX_BUILTINS];
        let words = self.read(offset, &mut buffer).as_chunks().0.iter().copied().map(u64::from_le_bytes);
        let words = Vec::from_iter(words);
        let entries = words.as_chunks::<3>().0;
        // In a relocation entry, the second word is the address at which the next entry applies. A gap there reveals
        // names that are relocated in another way, and those builtins are named by their index.
        let second_target = entries.first()?[1];
        let are_relocations =
            self.is_relocated && entries.get(1)?[1].wrapping_sub(second_target) == ENTRY_BYTES as u64;
        let mut names = Vec::<Box<str>>::new();
        for &[address, next_target, _] in entries {
            let Some(name) = self.name_at(address) else { break };
            names.push(name);
            if are_relocations {
                let distance = next_target.wrapping_sub(second_target) as usize;
                if !distance.is_multiple_of(ENTRY_BYTES)
                    || !(names.len() - 1..MAX_BUILTINS).contains(&(distance / ENTRY_BYTES))
                {
                    break;
                }
                names.extend((names.len()..=distance / ENTRY_BYTES).map(|index| index.to_string().into()));
            }
        }
        (names.len() >= MIN_BUILTINS && *names[1] == *FIRST_BUILTINS[1]).then_some(names)
    }

    fn name_at(&self, address: u64) -> Option<Box<str>> {
        let offset = self.segments.iter().find_map(|segment| {
            let offset = address.checked_sub(segment.address)?.checked_add(segment.offsets.start)?;
            segment.offsets.contains(&offset).then_some(offset)
        })?;
        let mut buffer = [0; MAX_NAME_BYTES];
        let name =
            std::ffi::CStr::from_bytes_until_nul(self.read(offset, &mut buffer)).ok()?.to_str().ok()?;
        (!name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_'))
            .then(|| name.into())
    }

    fn sizes_at(&self, offset: u64) -> Option<[Vec<u8>; OPERAND_SCALES]> {
        let mut buffer = [0; OPERAND_SCALES << u8::BITS];
        let table = self.read(offset, &mut buffer);
        let rows = table.chunks_exact(memmem::find(table, &FIRST_SIZES[1])?).take(OPERAND_SCALES);
        Vec::from_iter(rows.map(<[u8]>::to_vec)).try_into().ok()
    }
}
