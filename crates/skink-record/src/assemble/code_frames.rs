//! The profile's frames for an engine's code.

use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use skink_profile::notes::UNKNOWN;
use skink_profile::{Frame, Function, Id, Inlining, Profile, Tier, TierRank};

use crate::code::{self, Code, Position, SourceFunction};
use crate::decisions::Spot;

#[derive(Default)]
pub struct CodeFrames {
    /// The profile's tiers, found without making a string.
    tiers: Vec<(&'static str, Id<Tier>)>,
    pub ranks: BTreeMap<String, TierRank>,
    /// Every function that has been in a sample.
    pub sampled: Vec<Rc<SourceFunction>>,
    ids: FxHashMap<*const SourceFunction, Id<Function>>,
}

impl CodeFrames {
    /// The code's own function, at no particular line.
    pub fn own(&mut self, code: &Code, profile: &mut Profile) -> Frame {
        let tier = (!code.tier.name.is_empty()).then(|| self.tier(code.tier, profile));
        Frame { tier, ..Frame::new(self.function(&code.function, profile), code.category) }
    }

    /// That function and those inlined at `offset`, outermost first, each with its spot if that is known.
    pub fn at(&mut self, code: &Code, offset: u64, profile: &mut Profile) -> Vec<(Frame, Option<Spot>)> {
        let own = self.own(code, profile);
        let frame = |(depth, (source, position)): (usize, (Option<&Rc<SourceFunction>>, Position))| {
            let frame = match source {
                Some(source) => Frame {
                    function: self.function(source, profile),
                    line: source.line_at(position.script_offset),
                    column: source.column_to_map(position.script_offset),
                    ..own
                },
                None => profile.note(UNKNOWN, code.category),
            };
            let spot = Spot { function: frame.function, compilation: code.compilation.get(), position };
            (
                Frame { inlining: Inlining::at(depth, own.function), ..frame },
                source.and(position.script_offset).map(|_| spot),
            )
        };
        code.frames_at(offset).into_iter().rev().enumerate().map(frame).collect()
    }

    fn function(&mut self, source: &Rc<SourceFunction>, profile: &mut Profile) -> Id<Function> {
        *self.ids.entry(Rc::as_ptr(source)).or_insert_with(|| {
            self.sampled.push(source.clone());
            source.id_in(profile)
        })
    }

    fn tier(&mut self, code::Tier { name, rank }: code::Tier, profile: &mut Profile) -> Id<Tier> {
        self.tiers.iter().find(|(known, _)| *known == name).map(|&(_, id)| id).unwrap_or_else(|| {
            let id = profile.tiers.add(Tier(name.to_owned()));
            self.ranks.extend(rank.map(|rank| (name.to_owned(), rank)));
            self.tiers.push((name, id));
            id
        })
    }
}
