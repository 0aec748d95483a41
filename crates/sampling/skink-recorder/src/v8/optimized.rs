//! Tracks a piece of optimized code for as long as the adapter may refer to it: its exits, its deopts and its
//! invalidation.

use std::cell::LazyCell;
use std::rc::Rc;

use indexmap::IndexSet;
use skink_profile::decisions::Attempt;
use skink_profile::notes::DEOPT;
use skink_v8::records::{self, InlinedCall};
use skink_v8::{Sections, Version};

use super::binary::Binary;
use super::exits::{self, Exit};
use super::kinds::{MAGLEV, TURBOFAN};
use super::{positions, reasons};
use crate::code::{Code, Considered, Descriptions, Inlined, Position, Positions, Role};
use crate::decoder::Context;

pub struct Optimized {
    pub code: Rc<Code>,
    /// The bytecode of the function itself, and of each inlined call.
    own: Rc<Code>,
    inlined: Vec<Option<Rc<Code>>>,
    exits: Vec<Exit>,
    /// Whether V8 recorded source positions. Maglev records none in Node.js 22 and 23, and in early releases of 24.
    has_positions: bool,
    /// Whether a deopt or an invalidation has been reported that marks the code.
    is_marked: bool,
}

impl Optimized {
    /// `known` is the existing code, if it was described before and is still retained.
    pub fn new(
        record: records::OptimizedCode,
        mut sections: Sections,
        known: Option<Rc<Code>>,
        descriptions: &Descriptions,
        version: Version,
    ) -> Option<Self> {
        let bytecode =
            |id| descriptions.get(&id).map(|it| it.code.clone()).filter(|code| code.role == Role::Bytecode);
        let (table, calls) =
            (Box::<[u8]>::from(sections.bytes()), Vec::from_iter(sections.items::<InlinedCall>()));
        let (own, inlined) =
            (bytecode(record.function)?, Vec::from_iter(calls.iter().map(|call| bytecode(call.function))));
        let has_positions = !table.is_empty();
        let code = known.unwrap_or_else(|| {
            let calls = Vec::from_iter(calls.iter().zip(&inlined).map(|(call, callee)| Inlined {
                function: callee.as_ref().map(|callee| callee.function.clone()),
                called_at: positions::position(call.position),
            }));
            let retained_bytes = (512 * (1 + calls.len()) + 8 * table.len()) as u32;
            let host = own.function.clone();
            let decode = move || {
                if has_positions || calls.is_empty() {
                    return Positions::new(positions::source_positions(&table, version, 0), calls);
                }
                let callees =
                    calls.iter().filter_map(|call| Some(call.function.as_ref()?.function.name.clone()));
                Positions::undivided(host.or_inlined(&callees.collect()), calls)
            };
            let tier = if record.is_maglev == 0 { TURBOFAN } else { MAGLEV };
            let code = Code {
                is_optimized: true,
                retained_bytes,
                ..Code::new(own.function.clone(), Role::Compiled, tier)
            };
            _ = code.positions.set(LazyCell::new(Box::new(decode)));
            Rc::new(code)
        });
        Some(Optimized { code, own, inlined, exits: Vec::new(), has_positions, is_marked: false })
    }

    pub fn on_exits(
        &mut self,
        record: records::Exits,
        mut sections: Sections,
        binary: Option<&Binary>,
        version: Version,
    ) {
        self.exits = exits::read(sections.bytes(), record.first_offset, version);
        let (metadata, bytecode_offsets) = (sections.bytes(), Vec::from_iter(sections.items::<i32>()));
        let misplaced =
            binary.map(|binary| self.correct_exits(&bytecode_offsets, binary)).unwrap_or_default();

        let is_wrong = |offset: u32| {
            !self.has_positions
                || self.code.position_at(offset.into()).is_some_and(|it| misplaced.contains(&it))
        };
        let mut corrections = Vec::new();
        if !self.has_positions || !misplaced.is_empty() {
            let calls = exits::calls(metadata, &self.exits, version).unwrap_or_default().into_iter();
            let calls = calls.filter_map(|(end, exit)| Some((end.checked_sub(1)?..end, exit.position)));
            corrections.extend(calls.filter(|(call, _)| is_wrong(call.start)));
        }
        corrections.extend(exits::positions(&self.exits, record.eager_count));
        corrections.sort_by_key(|(range, _)| range.start);
        _ = self.code.corrections.set(corrections.into());
        if self.has_positions {
            _ = self.code.considered.set(misplaced.into_iter().map(peeled_loop).collect());
        }
    }

    /// Gives each exit the position of its bytecode. Returns the wrong positions that V8 had given them.
    fn correct_exits(&mut self, bytecode_offsets: &[i32], binary: &Binary) -> IndexSet<Position> {
        // An exit that continues in a builtin has that builtin's index, plus one, in place of an offset.
        let may_be_a_builtin = |offset: usize| {
            let is_continuation = offset.checked_sub(1).and_then(|index| binary.is_continuation.get(index));
            binary.builtin_names.is_empty() || is_continuation == Some(&true)
        };
        let true_offset = |exit: &Exit| {
            let offset = usize::try_from(*bytecode_offsets.get(exit.index as usize)?).ok()?;
            let bytecode = match exit.position.inside {
                Some(index) => self.inlined.get(index as usize)?.as_ref()?,
                None => &self.own,
            };
            bytecode.position_at(offset as u64 + 1).filter(|_| !may_be_a_builtin(offset))?.script_offset
        };
        let mut misplaced = IndexSet::new();
        for exit in &mut self.exits {
            if let Some(offset) =
                true_offset(exit).filter(|&offset| exit.position.script_offset != Some(offset))
            {
                misplaced.insert(exit.position);
                exit.position.script_offset = Some(offset);
            }
        }
        misplaced
    }

    pub fn on_deopt(&mut self, record: records::Deopt, version: Version, context: &mut Context) {
        let exit = exits::returning_to(&self.exits, record.return_offset);
        let reason = exit.map_or(reasons::UNKNOWN_DEOPT, |exit| reasons::deopt(version, exit.reason));
        let position = exit.map(|exit| exit.position).unwrap_or_default();
        // A lazy deopt follows an invalidation. One that only moves between versions of a loop keeps the code.
        self.is_marked |= record.is_lazy == 0 && !reason.contains("OSR");
        self.report(
            if record.is_lazy == 0 { "deopt-eager" } else { "deopt-lazy" },
            reason,
            position,
            context,
        );
    }

    /// The heap does not say which of the code's dependencies has changed.
    pub fn on_invalidated(&mut self, record: records::Invalidated, context: &mut Context) {
        if !std::mem::replace(&mut self.is_marked, true) {
            let reason = if record.lost_an_object == 0 { "" } else { "weak objects" };
            self.report("dependency-change", reason, Position::default(), context);
        }
    }

    fn report(&self, kind: &str, reason: &str, position: Position, context: &mut Context) {
        let (words, time_us) = ([kind, reason].map(str::to_owned), context.time_us());
        context.decisions.on_deopt(self.code.compilation.get(), position, words, context.from.tid, time_us);
        context.add_deopt_marker(DEOPT, self.code.function.clone(), [kind, reason]);
    }
}

fn peeled_loop(position: Position) -> Considered {
    let attempt = Attempt {
        strategy: "peel the loop".to_owned(),
        outcome: "the time on this line covers the loop's whole body, apart from its calls".to_owned(),
    };
    Considered { position, types: Vec::new(), attempts: vec![attempt] }
}
