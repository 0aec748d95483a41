//! A frame's colour: by its tier for guest code, and else by its category.

use serde::Serialize;
use skink_explain::tier_rank;
use skink_profile::TierRank;
use skink_profile::{Category, Frame, FunctionKind, Profile};

/// A colour, and its name in the legend.
#[derive(Serialize)]
pub struct Paint<'a> {
    pub name: &'a str,
    pub color: &'static str,
}

/// The colour of text, which is readable on every paint.
pub const INK: &str = "#111";

/// The colours are from Paul Tol's light scheme, which colour-blind readers can tell apart, or differ from it in lightness.
const FIXED: [(&str, &str); 12] = [
    ("Interpreter", "#ee8866"),
    ("Baseline", "#eedd88"),
    ("Optimized", "#44bb99"),
    ("Guest code", "#d4b95e"),
    ("Builtin", "#99ddff"),
    ("Native", "#77aadd"),
    ("System", "#6680b8"),
    ("GC", "#ffaabb"),
    ("Compilation", "#bbcc33"),
    ("Waiting", "#dddddd"),
    ("Profiler", "#b9bdc4"),
    ("Other", "#8f959e"),
];

/// A program's own categories take these colours in turn.
const SPARE: [&str; 5] = ["#cc79a7", "#e69f00", "#aaaa00", "#66ccee", "#c9b3e6"];

pub fn paints(profile: &Profile) -> Vec<Paint<'_>> {
    let own = profile.categories.all().filter(|(category, _)| matches!(category, Category::Own(_)));
    let own = own.zip(SPARE.iter().cycle()).map(|((_, name), color)| Paint { name, color });
    FIXED.iter().map(|&(name, color)| Paint { name, color }).chain(own).collect()
}

/// Returns an index into the result of [`paints`].
pub fn paint_of(profile: &Profile, frame: &Frame) -> usize {
    let name = match frame.category {
        Category::Own(index) => return FIXED.len() + usize::from(index),
        Category::JavaScript | Category::WebAssembly | Category::Jit => match tier_rank(profile, frame) {
            Some(TierRank::Interpreter) => "Interpreter",
            Some(TierRank::Baseline) => "Baseline",
            Some(TierRank::Optimized) => "Optimized",
            None if profile.functions[frame.function].kind == FunctionKind::Guest => "Guest code",
            None => "Builtin",
        },
        category => profile.categories.name(category),
    };
    paint_named(name)
}

/// Returns the index of one of the fixed paints, or else that of "Other".
pub fn paint_named(name: &str) -> usize {
    FIXED.iter().position(|(known, ..)| *known == name).unwrap_or(FIXED.len() - 1)
}
