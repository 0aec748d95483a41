//! The profile's frames for an engine's code.

use skink_profile::{Frame, Function, Id, Inlining, Profile, Tier};

use super::native::UNKNOWN;
use crate::code::{Code, SourceFunction};

#[derive(Default)]
pub struct CodeFrames {
    /// The profile's tiers, found without making a string.
    tiers: Vec<(&'static str, Id<Tier>)>,
}

impl CodeFrames {
    /// The code's own function, at no particular line.
    pub fn own(&mut self, code: &Code, profile: &mut Profile) -> Frame {
        let tier = (!code.tier.is_empty()).then(|| self.tier(code.tier, profile));
        Frame { tier, ..Frame::new(function(&code.function, profile), code.category) }
    }

    /// That function and those inlined at `offset`, outermost first.
    pub fn at(&mut self, code: &Code, offset: Option<u64>, profile: &mut Profile) -> Vec<Frame> {
        let own = self.own(code, profile);
        let frame = |(depth, (source, script_offset)): (usize, (Option<&SourceFunction>, _))| {
            let frame = match source {
                Some(source) => {
                    Frame { function: function(source, profile), line: source.line_at(script_offset), ..own }
                }
                None => profile.note(UNKNOWN, code.category),
            };
            Frame { inlining: Inlining::at(depth, own.function), ..frame }
        };
        code.frames_at(offset).into_iter().rev().enumerate().map(frame).collect()
    }

    fn tier(&mut self, name: &'static str, profile: &mut Profile) -> Id<Tier> {
        self.tiers.iter().find(|(known, _)| *known == name).map(|&(_, id)| id).unwrap_or_else(|| {
            let id = profile.tiers.add(Tier(name.to_owned()));
            self.tiers.push((name, id));
            id
        })
    }
}

fn function(source: &SourceFunction, profile: &mut Profile) -> Id<Function> {
    *source.id.get_or_init(|| profile.functions.add(source.function.clone()))
}
