//! Turns the frames that `perf script` prints into stacks.

use anyhow::Result;
use rustc_hash::FxHashMap;
use skink_profile::{Category, Frame, Id, Profile, Stack, Tier};

use crate::draft::Draft;
use crate::functions::{
    frame, in_library, inferred_function, script_function, split_location, split_parentheses,
};

const V8_PREFIXES: [&str; 5] = ["JS:", "LazyCompile:", "Function:", "Eval:", "Script:"];
/// From Node.js 26 on, code for on-stack replacement has an `o` before its mark.
const V8_TIERS: [(&str, &str); 6] = [
    ("~", "Ignition"),
    ("^", "Sparkplug"),
    ("+", "Maglev"),
    ("o+", "Maglev"),
    ("*", "TurboFan"),
    ("o*", "TurboFan"),
];
const MODULES: [&str; 4] = [".ko", ".ko.xz", ".ko.zst", ".ko.gz"];
const INLINED: &str = "inlined";

/// Takes the text after each frame's address, the leaf first. `known` caches the frames by that text.
pub fn stack<'a>(
    lines: Vec<&'a str>,
    known: &mut FxHashMap<&'a str, Frame>,
    draft: &mut Draft,
) -> Result<Id<Stack>> {
    let mut frames: Vec<Frame> = Vec::with_capacity(lines.len());
    for line in lines.into_iter().rev() {
        let (symbol, library) = split_parentheses(line).unwrap_or((line, ""));
        let own = *known.entry(line).or_insert_with(|| parse_frame(symbol, library, &mut draft.profile));
        frames.push(if library == INLINED { draft.inlined(own, frames.last()) } else { own });
    }
    draft.stack(frames)
}

fn parse_frame(symbol: &str, library: &str, profile: &mut Profile) -> Frame {
    let has_offset = |(_, offset): &(&str, &str)| u64::from_str_radix(offset, 16).is_ok();
    let name = symbol.rsplit_once("+0x").filter(has_offset).map_or(symbol, |(name, _)| name);
    if let Some(rest) = V8_PREFIXES.iter().find_map(|prefix| name.strip_prefix(prefix))
        && let Some((text, line, column)) = split_location(rest)
    {
        let tier = V8_TIERS.iter().find(|(mark, _)| text.starts_with(*mark));
        // An apostrophe after the mark means that the code is specialized to its context.
        let text = text[tier.map_or(0, |(mark, _)| mark.len())..].trim_start_matches('\'');
        let space = [" /", " file://"].iter().find_map(|start| text.find(start)).or(text.rfind(' '));
        let (name, file) = space.map_or(("", text), |space| (&text[..space], &text[space + 1..]));
        let tier = tier.map(|(_, tier)| profile.tiers.add(Tier((*tier).to_owned())));
        return Frame { tier, ..frame(script_function(name, file, Some(line), column), profile) };
    }
    let path = if ["[unknown]", INLINED].contains(&library) { "" } else { library };
    let own = frame(in_library(inferred_function(name, None, None), path, profile), profile);
    match library {
        _ if library.starts_with("[kernel") || MODULES.iter().any(|ending| library.ends_with(ending)) => {
            Frame { category: Category::System, ..own }
        }
        _ if library.ends_with(".map") => Frame { category: Category::Jit, ..own },
        _ => own,
    }
}
