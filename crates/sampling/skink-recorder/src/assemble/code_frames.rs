//! Builds the profile's frames for code that an engine generated.

use std::collections::BTreeMap;
use std::rc::Rc;

use skink_profile::notes::UNKNOWN;
use skink_profile::{Frame, Function, Id, Inlining, Profile, Tier, TierRank};

use crate::code::{self, ActiveFunction, Code, FunctionIds, SourceFunction};
use crate::decisions::CompiledLocation;

#[derive(Default)]
pub struct CodeFrames {
    /// Maps tier names to the profile's ids, so that a lookup allocates no string.
    tiers: Vec<(&'static str, Id<Tier>)>,
    pub ranks: BTreeMap<String, TierRank>,
    /// Every function that has been in a sample.
    pub sampled: Vec<Rc<SourceFunction>>,
    pub ids: FunctionIds,
}

impl CodeFrames {
    /// Returns the frame for the code's outermost function, without a line.
    pub fn own(&mut self, code: &Code, profile: &mut Profile) -> Frame {
        let tier = (!code.tier.name.is_empty()).then(|| self.tier(code.tier, profile));
        Frame { tier, ..Frame::new(self.function(&code.function, profile), code.category) }
    }

    /// Returns a frame for each function in `active`, with its [`CompiledLocation`] if the script offset is known.
    pub fn of_active(
        &mut self,
        code: &Code,
        active: &[ActiveFunction],
        profile: &mut Profile,
    ) -> impl Iterator<Item = (Frame, Option<CompiledLocation>)> {
        let own = self.own(code, profile);
        active.iter().enumerate().map(move |(depth, active)| {
            let inlining = Inlining::at(depth, own.function);
            let Some(source) = &active.function else {
                return (Frame { inlining, ..profile.note(UNKNOWN, code.category) }, None);
            };
            let function = if depth == 0 { own.function } else { self.function(source, profile) };
            let ((line, column), position) = (active.line_and_column(), active.position);
            let location = position.script_offset.map(|_| CompiledLocation {
                function,
                compilation: code.compilation.get(),
                position,
            });
            (Frame { function, line, column, inlining, ..own }, location)
        })
    }

    fn function(&mut self, source: &Rc<SourceFunction>, profile: &mut Profile) -> Id<Function> {
        self.ids.get(source).unwrap_or_else(|| {
            self.sampled.push(source.clone());
            self.ids.add(source, profile)
        })
    }

    fn tier(&mut self, code::Tier { name, rank }: code::Tier, profile: &mut Profile) -> Id<Tier> {
        self.tiers.iter().find(|(known, _)| *known == name).map(|&(_, id)| id).unwrap_or_else(|| {
            let id = profile.tiers.add(Tier(name.to_owned()));
            if let Some(rank) = rank {
                self.ranks.insert(name.to_owned(), rank);
            }
            self.tiers.push((name, id));
            id
        })
    }
}
