//! The exits of optimized code: the calls into the deoptimizer that follow the function's own instructions.
//!
//! Each exit's source position and reason are in the code's relocation table. They also correct two faults of the source
//! position table:
//!
//! - A frame that awaits a lazy deopt returns to an exit, where that table has no position of its own.
//! - Some versions of Maglev record no positions, and others give a loop's whole body the position of the loop's head. Each
//!   exit still has its true bytecode offset, and each call leads to its exit by way of the safepoint table.

use std::ops::Range;

use skink_v8::Version;

use super::positions::varint;
use crate::code::Position;

/// An exit has at most three instructions.
const MAX_EXIT_BYTES: u32 = 16;

/// A byte with another tag is a whole record, with the distance from the last record in its other bits.
const LONG_RECORD_TAG: u8 = 3;
const SMALL_DISTANCE_BITS: u32 = 6;

const SAFEPOINT_HEADER_BYTES: usize = 16;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Exit {
    pub offsets: Range<u32>,
    pub position: Position,
    pub reason: u8,
    /// The exit's index in the code's deoptimization data.
    pub index: u32,
}

/// The numbers of the relocation modes for a deopt's script offset, and for a long jump between records.
fn modes(version: Version) -> (u8, u8) {
    match version.node {
        20 => (14, 20),
        21 | 22 => (15, 20),
        23 => (16, 21),
        _ => (17, 22),
    }
}

/// Reads a relocation table, as far as it is well formed. V8 writes it backwards.
pub fn read(relocation: &[u8], first_offset: u32, version: Version) -> Vec<Exit> {
    let (mut exits, mut bytes) = (Vec::<Exit>::new(), relocation.iter().rev().copied());
    let ((script_offset_mode, jump_mode), mut offset) = (modes(version), 0u32);
    let (mut position, mut reason) = (Position::default(), 0);
    let mut read_record = || {
        let first = bytes.next()?;
        let mode = Some(first >> 2).filter(|_| first & 3 == LONG_RECORD_TAG);
        let distance = match mode {
            None => (first >> 2).into(),
            Some(mode) if mode == jump_mode => {
                u32::try_from(varint(&mut bytes)?).ok()? << SMALL_DISTANCE_BITS
            }
            Some(_) => bytes.next()?.into(),
        };
        offset = offset.checked_add(distance)?;
        let mut number =
            || Some(i32::from_le_bytes([bytes.next()?, bytes.next()?, bytes.next()?, bytes.next()?]));
        // The modes of the two kinds of constant pool come just before those of a deopt, and -1 means none.
        match mode
            .filter(|&mode| mode != jump_mode)
            .map(|mode| i16::from(mode) - i16::from(script_offset_mode))
        {
            Some(-2 | -1 | 4) => _ = number()?,
            Some(0) => position.script_offset = number()?.try_into().ok(),
            Some(1) => position.inside = number()?.try_into().ok(),
            Some(2) => reason = bytes.next()?,
            Some(3) => {
                let index = number()?.try_into().ok()?;
                // From V8 14.6 the records are at the exit's end, and before that at its start.
                let offsets = match (version.node >= 26, exits.last_mut()) {
                    (true, last) => last.map_or(first_offset, |last| last.offsets.end).min(offset)..offset,
                    (false, last) => {
                        last.into_iter().for_each(|last| last.offsets.end = last.offsets.end.min(offset));
                        offset..offset.saturating_add(MAX_EXIT_BYTES)
                    }
                };
                exits.push(Exit { offsets, position, reason, index });
            }
            _ => {}
        }
        Some(())
    };
    while read_record().is_some() {}
    exits
}

/// The exit whose call returns to this offset.
pub fn returning_to(exits: &[Exit], return_offset: u32) -> Option<&Exit> {
    let after = exits.partition_point(|exit| exit.offsets.start < return_offset);
    exits[..after].last().filter(|exit| return_offset <= exit.offsets.end)
}

/// Returns the position for a frame at each exit. A frame's offset is that of the byte before its return address, and
/// a frame that awaits a lazy deopt returns to the start of its exit.
pub fn positions(exits: &[Exit], eager_count: u32) -> Vec<(Range<u32>, Position)> {
    let mut ranges = Vec::<(Range<u32>, Position)>::new();
    for exit in exits {
        let start = exit.offsets.start.saturating_sub((exit.index >= eager_count).into());
        match ranges.last_mut() {
            Some((last, position)) if *position == exit.position && last.end >= start => {
                last.end = exit.offsets.end
            }
            last => {
                last.into_iter().for_each(|(last, _)| last.end = last.end.min(start));
                ranges.push((start..exit.offsets.end, exit.position));
            }
        }
    }
    ranges
}

/// Reads Maglev's safepoint table, and returns the return offset of each call with that call's exit.
pub fn calls<'a>(metadata: &[u8], exits: &'a [Exit], version: Version) -> Option<Vec<(u32, &'a Exit)>> {
    let (header, entries) = metadata.split_at_checked(SAFEPOINT_HEADER_BYTES)?;
    let number = |bytes: &[u8]| bytes.iter().rev().fold(0u32, |number, &byte| number << 8 | u32::from(byte));
    let header = &header[if version.node >= 24 { 4 } else { 0 }..];
    let (count, sizes) = (number(&header[..4]), Some(number(&header[4..8])).filter(|sizes| sizes & 1 == 1)?);
    let [register_bytes, offset_bytes, index_bytes] = [1, 4, 7].map(|shift| (sizes >> shift & 7) as usize);
    let entries =
        entries.chunks_exact(2 * offset_bytes + index_bytes + 1 + register_bytes).take(count as usize);
    let call = |entry: &[u8]| {
        let (return_offset, rest) = entry.split_at(offset_bytes);
        let (index, rest) = rest.split_at(index_bytes);
        // The index and the exit's offset are stored plus one. Comparing the offset checks that the table was decoded
        // correctly.
        let exit = exits.get(number(index).checked_sub(1)? as usize)?;
        (number(&rest[..offset_bytes]).checked_sub(1)? == exit.offsets.start)
            .then(|| (number(return_offset), exit))
    };
    Some(entries.filter_map(call).collect())
}
