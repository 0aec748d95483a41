//! The side table from an offset in code to an inline stack.

use std::rc::Rc;

use super::SourceFunction;

/// A place in a script, in the code's own function or in one inlined into it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub script_offset: Option<u32>,
    /// An index into the inlined calls.
    pub inside: Option<u32>,
}

pub struct Inlined {
    pub function: Option<Rc<SourceFunction>>,
    pub called_at: Position,
}

pub struct Positions {
    /// Each holds from its offset until the next one's.
    entries: Vec<(u32, Position)>,
    inlined: Vec<Inlined>,
}

impl Positions {
    /// Nothing, if an index is out of range or the calls form a cycle.
    pub fn new(mut entries: Vec<(u32, Position)>, inlined: Vec<Inlined>) -> Option<Self> {
        let ends = |mut inside: Option<u32>| {
            for _ in 0..=inlined.len() {
                let Some(index) = inside else { return true };
                let Some(call) = inlined.get(index as usize) else { return false };
                inside = call.called_at.inside;
            }
            false
        };
        if !entries.iter().all(|(_, position)| ends(position.inside)) {
            return None;
        }
        entries.sort_by_key(|&(offset, _)| offset);
        entries.dedup_by_key(|&mut (_, position)| position);
        entries.shrink_to_fit();
        Some(Positions { entries, inlined })
    }

    /// Adds the inlined frames at `offset`, innermost first, and returns the place in the outer function.
    pub(super) fn inlined_at<'a>(
        &'a self,
        offset: u64,
        frames: &mut Vec<(Option<&'a SourceFunction>, Option<u32>)>,
    ) -> Option<u32> {
        let after = self.entries.partition_point(|&(start, _)| u64::from(start) <= offset);
        let (_, mut position) = self.entries[after.checked_sub(1)?];
        while let Some(index) = position.inside {
            let call = &self.inlined[index as usize];
            frames.push((call.function.as_deref(), position.script_offset));
            position = call.called_at;
        }
        position.script_offset
    }
}
