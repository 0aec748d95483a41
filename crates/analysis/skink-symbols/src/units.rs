//! Parses only the DWARF compilation units that samples land in.
//!
//! An `addr2line` context parses the abbreviations and line header of every unit that it is given, which for glibc
//! takes tens of megabytes. So each sampled unit gets a context of its own, whose `.debug_info` is that unit alone.
//! This does not work for units that refer to others, as they do after LTO or `dwz`. Those share one whole context.

use std::borrow::Cow;
use std::io;
use std::ops::Range;
use std::rc::Rc;
use std::time::{Duration, Instant};

use addr2line::Context;
use gimli::{DebugAranges, Dwarf, EndianRcSlice, LittleEndian, Reader as _, SectionId};
use object::Object;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::decompress::{Prefix, content};
use crate::elf::Elf;
use crate::section::{CheckedFile, Section};

pub type Reader = EndianRcSlice<LittleEndian>;

/// The sections that all units use. Location lists and macros are large, and say nothing about code.
const SHARED: [SectionId; 8] = [
    SectionId::DebugAbbrev,
    SectionId::DebugAddr,
    SectionId::DebugLine,
    SectionId::DebugLineStr,
    SectionId::DebugRanges,
    SectionId::DebugRngLists,
    SectionId::DebugStr,
    SectionId::DebugStrOffsets,
];

/// A decompressed `.debug_info` is freed once no new unit has been sampled for this long.
pub const RETENTION: Duration = Duration::from_secs(2);

/// A unit's length field in 64-bit DWARF.
const MAX_LENGTH_BYTES: u64 = 12;

/// One file's DWARF, not yet read.
#[derive(Default)]
pub struct Sections {
    info: Section,
    aranges: Section,
    shared: [Section; SHARED.len()],
}

impl Sections {
    pub fn find(file: &Rc<CheckedFile>, elf: &Elf) -> Self {
        let section = |id: SectionId| Section::new(file, &elf.section_by_name(id.name())?);
        Sections {
            info: section(SectionId::DebugInfo).unwrap_or_default(),
            aranges: section(SectionId::DebugAranges).unwrap_or_default(),
            shared: SHARED.map(|id| section(id).unwrap_or_default()),
        }
    }

    /// Reads all but `.debug_info` and `.debug_aranges`.
    fn read_shared(&self) -> io::Result<Dwarf<Reader>> {
        Dwarf::load(|id| match SHARED.iter().position(|&shared| shared == id) {
            Some(index) => content(&self.shared[index]).map(reader),
            None => Ok(reader([])),
        })
    }

    fn detach(&mut self) -> io::Result<()> {
        [&mut self.info, &mut self.aranges].into_iter().chain(&mut self.shared).try_for_each(Section::detach)
    }
}

fn reader(bytes: impl Into<Rc<[u8]>>) -> Reader {
    Reader::new(bytes.into(), LittleEndian)
}

/// Finds a unit by address.
#[derive(Default)]
struct Index {
    /// Each range of code, by start, with its unit's offset in `.debug_info`.
    ranges: Vec<(Range<u64>, u64)>,
    /// For each index, the greatest end of the ranges up to it. Ranges overlap where the linker has merged functions.
    max_ends: Vec<u64>,
}

impl Index {
    fn extend(&mut self, ranges: Vec<(Range<u64>, u64)>) {
        self.ranges.extend(ranges);
        self.ranges.sort_by_key(|(range, _)| range.start);
        let mut max_end = 0;
        self.max_ends.clear();
        for (range, _) in &self.ranges {
            max_end = max_end.max(range.end);
            self.max_ends.push(max_end);
        }
    }

    /// Returns the offsets of the units that cover `address`, in file order.
    fn units_at(&self, address: u64) -> Vec<u64> {
        let first = self.max_ends.partition_point(|&end| end <= address);
        let candidates = self.ranges[first..].iter().take_while(|(range, _)| range.start <= address);
        let mut units: Vec<_> =
            candidates.filter(|(range, _)| address < range.end).map(|&(_, unit)| unit).collect();
        units.sort_unstable();
        units
    }
}

#[derive(Default)]
pub struct Units {
    sections: Sections,
    /// The file in which `dwz` has put what several debug files share.
    supplement: Option<Sections>,
    /// Everything but `.debug_info`, once it has been read.
    shared: Option<Dwarf<Reader>>,
    /// A compressed `.debug_info`, and when it was last needed.
    decompressed: Option<(Prefix, Instant)>,
    index: Option<Index>,
    /// Whether the units that `.debug_aranges` leaves out have been indexed.
    is_index_complete: bool,
    contexts: FxHashMap<u64, Option<Context<Reader>>>,
    /// The context for the whole file. Once it is set, it serves every address. The inner `None` is for DWARF that
    /// cannot be parsed.
    whole: Option<Option<Context<Reader>>>,
}

impl Units {
    pub fn new(sections: Sections, supplement: Option<Sections>) -> Self {
        Units { sections, supplement, ..Default::default() }
    }

    /// The contexts that may describe `address`. Only a failure to read the file is an error.
    pub fn contexts_at(&mut self, address: u64) -> io::Result<Vec<&Context<Reader>>> {
        if self.supplement.is_some() && self.whole.is_none() {
            self.parse_whole()?;
        }
        let units = if self.whole.is_some() { Vec::new() } else { self.units_at(address)? };
        for &unit in &units {
            if self.whole.is_none() && !self.contexts.contains_key(&unit) {
                self.parse_unit(unit)?;
            }
        }
        Ok(match &self.whole {
            Some(whole) => whole.iter().collect(),
            None => units.iter().filter_map(|unit| self.contexts[unit].as_ref()).collect(),
        })
    }

    /// Frees what only parsing a new unit needs, if that has not happened for [`RETENTION`].
    pub fn shrink(&mut self, now: Instant) {
        self.decompressed.take_if(|(_, used)| now.saturating_duration_since(*used) >= RETENTION);
    }

    /// Copies what may yet be needed into memory, so that the files can be closed.
    pub fn detach(&mut self) -> io::Result<()> {
        self.supplement.iter_mut().chain([&mut self.sections]).try_for_each(Sections::detach)
    }

    fn units_at(&mut self, address: u64) -> io::Result<Vec<u64>> {
        let mut index = match self.index.take() {
            Some(index) => index,
            None => self.read_aranges()?,
        };
        if !self.is_index_complete && index.units_at(address).is_empty() {
            index.extend(self.ranges_of_units_not_in(&index)?);
            self.is_index_complete = true;
        }
        Ok(self.index.insert(index).units_at(address))
    }

    fn read_aranges(&self) -> io::Result<Index> {
        let aranges = content(&self.sections.aranges)?;
        let (mut headers, mut ranges) = (DebugAranges::new(&aranges, LittleEndian).headers(), Vec::new());
        while let Ok(Some(header)) = headers.next() {
            let unit = header.debug_info_offset().0 as u64;
            // The iterator goes on after an entry that overflows, and ends after any other error.
            let entries = header.entries().flatten().map(|entry| entry.range());
            ranges.extend(entries.filter(is_linked).map(|range| (range.begin..range.end, unit)));
        }
        let mut index = Index::default();
        index.extend(ranges);
        Ok(index)
    }

    /// Scans the units that `.debug_aranges` does not list. Clang writes no such section by default.
    fn ranges_of_units_not_in(&mut self, index: &Index) -> io::Result<Vec<(Range<u64>, u64)>> {
        let listed: FxHashSet<_> = index.ranges.iter().map(|&(_, unit)| unit).collect();
        let (mut offset, mut found) = (0, Vec::new());
        while let Some(bytes) = self.unit_bytes(offset)? {
            if !listed.contains(&offset) {
                let ranges = code_ranges(&self.dwarf_of_unit(offset)?).unwrap_or_default();
                found.extend(ranges.into_iter().map(|range| (range, offset)));
            }
            offset += bytes;
        }
        Ok(found)
    }

    fn parse_unit(&mut self, offset: u64) -> io::Result<()> {
        let dwarf = self.dwarf_of_unit(offset)?;
        if refers_to_other_units(&dwarf).unwrap_or(false) {
            return self.parse_whole();
        }
        self.contexts.insert(offset, Context::from_dwarf(dwarf).ok());
        Ok(())
    }

    fn parse_whole(&mut self) -> io::Result<()> {
        self.decompressed = None;
        let mut dwarf = self.dwarf_with(reader(content(&self.sections.info)?))?;
        dwarf.debug_aranges = reader(content(&self.sections.aranges)?).into();
        if let Some(supplement) = self.supplement.take() {
            let debug_info = reader(content(&supplement.info)?).into();
            dwarf.set_sup(Dwarf { debug_info, ..supplement.read_shared()? });
        }
        *self = Units { whole: Some(Context::from_dwarf(dwarf).ok()), ..Units::default() };
        Ok(())
    }

    /// The size of the unit at `offset`. Returns `None` if no whole unit starts there.
    fn unit_bytes(&mut self, offset: u64) -> io::Result<Option<u64>> {
        let available = self.sections.info.bytes().saturating_sub(offset);
        let start = self.read_info(offset, MAX_LENGTH_BYTES)?;
        let length = gimli::EndianSlice::new(&start, LittleEndian).read_initial_length().ok();
        let bytes =
            length.and_then(|(rest, format)| (rest as u64).checked_add(format.initial_length_size().into()));
        Ok(bytes.filter(|&bytes| bytes <= available))
    }

    fn dwarf_of_unit(&mut self, offset: u64) -> io::Result<Dwarf<Reader>> {
        let bytes = self.unit_bytes(offset)?.unwrap_or(0);
        let unit = reader(self.read_info(offset, bytes)?);
        self.dwarf_with(unit)
    }

    /// The file's DWARF, with this as its `.debug_info`.
    fn dwarf_with(&mut self, info: Reader) -> io::Result<Dwarf<Reader>> {
        let shared = match &mut self.shared {
            Some(shared) => shared,
            unread => unread.insert(self.sections.read_shared()?),
        };
        let empty = reader([]);
        Ok(Dwarf {
            debug_info: info.into(),
            debug_abbrev: shared.debug_abbrev.clone(),
            debug_addr: shared.debug_addr.clone(),
            debug_line: shared.debug_line.clone(),
            debug_line_str: shared.debug_line_str.clone(),
            debug_str: shared.debug_str.clone(),
            debug_str_offsets: shared.debug_str_offsets.clone(),
            ranges: shared.ranges.clone(),
            ..Dwarf::load(|_| io::Result::Ok(empty.clone()))?
        })
    }

    /// Returns fewer bytes if the section ends first.
    fn read_info(&mut self, offset: u64, bytes: u64) -> io::Result<Cow<'_, [u8]>> {
        if !self.sections.info.is_compressed() {
            return self.sections.info.read(offset, bytes);
        }
        let prefix =
            self.decompressed.take().map_or_else(|| Prefix::new(&self.sections.info), |(prefix, _)| prefix);
        let (prefix, _) = self.decompressed.insert((prefix, Instant::now()));
        let start = prefix.up_to(&self.sections.info, offset.saturating_add(bytes))?;
        Ok(Cow::Borrowed(start.get(offset as usize..).unwrap_or_default()))
    }
}

/// Linkers move the ranges of code that they discard to address 0.
fn is_linked(range: &gimli::Range) -> bool {
    range.begin != 0 && range.begin < range.end
}

/// The ranges of the first unit's code.
fn code_ranges(dwarf: &Dwarf<Reader>) -> gimli::Result<Vec<Range<u64>>> {
    let Some(header) = dwarf.units().next()? else { return Ok(Vec::new()) };
    let (mut ranges, mut found) = (dwarf.unit_ranges(&dwarf.unit(header)?)?, Vec::new());
    while let Some(range) = ranges.next()? {
        if is_linked(&range) {
            found.push(range.begin..range.end);
        }
    }
    Ok(found)
}

/// Whether a function of the first unit takes its name from an offset that counts from the start of `.debug_info`.
fn refers_to_other_units(dwarf: &Dwarf<Reader>) -> gimli::Result<bool> {
    let Some(header) = dwarf.units().next()? else { return Ok(false) };
    let abbreviations = dwarf.abbreviations(&header)?;
    let mut entries = header.entries_raw(&abbreviations, None)?;
    while !entries.is_empty() {
        let Some(abbreviation) = entries.read_abbreviation()? else { continue };
        let is_followed = |name| [gimli::DW_AT_abstract_origin, gimli::DW_AT_specification].contains(&name);
        let is_global = |form| [gimli::DW_FORM_ref_addr, gimli::DW_FORM_indirect].contains(&form);
        if abbreviation.attributes().iter().any(|spec| is_followed(spec.name()) && is_global(spec.form())) {
            return Ok(true);
        }
        entries.skip_attributes(abbreviation.attributes())?;
    }
    Ok(false)
}
