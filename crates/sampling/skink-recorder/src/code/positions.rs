//! The side table from an offset in code to an inline stack.

use std::rc::Rc;

use super::SourceFunction;

pub type LineAndColumn = (u32, u32);

/// A script offset, in the code's own function or in one that was inlined into it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Position {
    pub script_offset: Option<u32>,
    /// The index of the inlined call that contains the position, or `None` for the code's own function.
    pub inside: Option<u32>,
}

pub struct Inlined {
    pub function: Option<Rc<SourceFunction>>,
    pub called_at: Position,
}

pub struct Positions {
    /// Each entry applies from its code offset up to the next entry's.
    pub(super) entries: Vec<(u32, Position)>,
    pub(super) inlined: Vec<Inlined>,
    /// How many entries of `inlined` are real calls. [`undivided`](Self::undivided) adds one more that covers all the
    /// code.
    pub(super) call_count: usize,
}

impl Positions {
    /// Returns `None` if an index is out of range or the calls form a cycle.
    pub fn new(mut entries: Vec<(u32, Position)>, inlined: Vec<Inlined>) -> Option<Self> {
        let ends = |mut inside: Option<u32>| {
            for _ in 0..=inlined.len() {
                let Some(index) = inside else { return true };
                let Some(call) = inlined.get(index as usize) else { return false };
                inside = call.called_at.inside;
            }
            false
        };
        let mut positions =
            entries.iter().map(|(_, position)| position).chain(inlined.iter().map(|call| &call.called_at));
        if !positions.all(|position| ends(position.inside)) {
            return None;
        }
        entries.sort_by_key(|&(offset, _)| offset);
        entries.dedup_by_key(|&mut (_, position)| position);
        entries.shrink_to_fit();
        Some(Positions { entries, call_count: inlined.len(), inlined })
    }

    /// Builds a table for code whose engine does not say which instructions belong to which inlined function. Every
    /// offset gets the frame `covering`.
    pub fn undivided(covering: Rc<SourceFunction>, mut inlined: Vec<Inlined>) -> Option<Self> {
        let call_count = inlined.len();
        inlined.push(Inlined { function: Some(covering), called_at: Position::default() });
        let everywhere = Position { script_offset: None, inside: Some(call_count as u32) };
        Some(Positions { call_count, ..Self::new(vec![(0, everywhere)], inlined)? })
    }

    pub(super) fn at(&self, offset: u64) -> Option<Position> {
        let after = self.entries.partition_point(|&(start, _)| u64::from(start) <= offset);
        Some(self.entries[after.checked_sub(1)?].1)
    }
}
