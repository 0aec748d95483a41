//! Reads a frame record on an architecture that has more than one layout.
//!
//! On riscv64 and loongarch64, compilers keep the record below the frame pointer, and most JITs keep it at the frame
//! pointer. So the first choice depends on whether the code is in a file. That can be wrong, since V8's builtins are
//! JIT code in a file, and HotSpot's code uses a compiler's layout. The other layout is taken if only it yields a
//! return address.

use super::{InstructionSet, follows_call};
use crate::Memory;
use crate::arch::{Caller, FrameRecord, Reading, Source};

const JIT: FrameRecord = FrameRecord::AT_FRAME_POINTER;

/// The largest plausible distance between one frame pointer and the next.
const MAX_DISTANCE: u64 = 1 << 20;

fn reading((layout, caller): (FrameRecord, Caller)) -> Reading {
    if layout == JIT { Reading::Low(caller) } else { Reading::Exact(caller) }
}

/// Reads the record that a prologue is building. The link register still has the return address, which shows the
/// layout.
pub fn being_built<I: InstructionSet>(
    frame_pointer: u64,
    link: u64,
    memory: &mut impl Memory,
) -> Option<Reading> {
    let mut records = [I::FRAME_RECORD, JIT]
        .into_iter()
        .filter_map(|layout| Some((layout, layout.read(frame_pointer, memory)?)));
    records.find(|(_, caller)| caller.return_address == link).map(reading)
}

/// Reads the record of a built frame. `link` is the link register, if the function is the one that was running. Memory
/// below `stack_pointer` is stale, and is ignored.
pub fn read<I: InstructionSet>(
    [stack_pointer, frame_pointer]: [u64; 2],
    link: Option<u64>,
    source: Source,
    memory: &mut impl Memory,
) -> Reading {
    if I::FRAME_RECORD == JIT {
        return JIT.read(frame_pointer, memory).map_or(Reading::Doubtful(None), Reading::Low);
    }
    let leads_up =
        |next: u64| (1..MAX_DISTANCE).contains(&next.wrapping_sub(frame_pointer)) && next.is_multiple_of(8);
    let [jits, compilers] = [JIT, I::FRAME_RECORD].map(|layout| {
        let is_in_frame = frame_pointer.wrapping_add_signed(layout.frame_pointer) >= stack_pointer;
        Some((layout, is_in_frame.then(|| layout.read(frame_pointer, memory))??))
    });
    // A JIT's frame that consists only of its record has the same frame pointer as a compiled function that it calls.
    let shares_pointer = compilers.is_some_and(|(_, caller)| caller.frame_pointer == frame_pointer);
    let is_chained = |(layout, caller): &(FrameRecord, Caller)| {
        leads_up(caller.frame_pointer) || (shares_pointer && *layout != JIT)
    };

    let regexps = JIT.read(frame_pointer.wrapping_add(I::REGEXP_RECORD), memory);
    let regexps = regexps.filter(|caller| source == Source::Generated && leads_up(caller.frame_pointer));

    // Checking a return address costs a system call, which an unambiguous chain of a JIT's frames does not need.
    if let (Some(record), None, None) = (jits.filter(is_chained), compilers.filter(is_chained), regexps)
        && source == Source::Generated
    {
        return reading(record);
    }
    let records =
        if source == Source::Generated && !shares_pointer { [jits, compilers] } else { [compilers, jits] };
    let returning =
        records.map(|record| record.filter(|(_, it)| follows_call::<I>(it.return_address, memory)));
    let mut returning = returning.into_iter().flatten();
    if let Some(record) = returning.clone().find(is_chained).or(returning.next()) {
        return reading(record);
    }

    if let Some(caller) = regexps.filter(|caller| follows_call::<I>(caller.return_address, memory)) {
        return Reading::Low(caller);
    }

    // GCC's leaf functions save the frame pointer alone, where the return address would be.
    let in_leaf = memory.word(frame_pointer.wrapping_sub(8)).filter(|&next| leads_up(next));
    let leafs_caller = link.zip(in_leaf).filter(|_| source == Source::File).map(|(return_address, next)| {
        Caller { return_address, stack_pointer: frame_pointer, frame_pointer: next }
    });
    // An engine may make a frame return to an address that follows no call.
    let chained = records.into_iter().flatten().find(is_chained).map(|(_, caller)| caller);
    Reading::Doubtful(chained.or(leafs_caller))
}
