//! Builds frames and stacks from the tables of either format, after their functions have been read.

use anyhow::Result;
use serde::Deserialize;
use skink_profile::{Category, Frame, FunctionKind, Id, Stack, Tier};

use super::cell::Column;
use super::meta::Meta;
use crate::damage::damaged;
use crate::draft::Draft;

/// Firefox's and samply's names for Skink's categories. Others become the profile's own.
const CATEGORIES: [(&str, Category); 4] = [
    ("Idle", Category::Waiting),
    ("GC / CC", Category::GarbageCollection),
    ("Kernel", Category::System),
    ("User", Category::Native),
];

/// From version 71 on, a frame's cell is valid only if its bit in `flags` is set.
const IS_INLINED: usize = 1;
pub const HAS_LIBRARY: usize = 2;
const HAS_CATEGORY: usize = 4;
const HAS_LINE: usize = 16;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct FrameTable {
    pub func: Column,
    pub category: Column,
    pub subcategory: Column,
    pub line: Column,
    pub implementation: Column,
    pub inline_depth: Column,
    pub lib: Column,
    pub flags: Column,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct StackTable {
    pub frame: Column,
    pub prefix: Column,
    pub prefix_offset: Column,
}

/// Returns `true` if the row has this flag, or has no flags at all.
pub fn may_have(flags: &Column, row: usize, flag: usize) -> bool {
    flags.at(row).index().is_none_or(|flags| flags & flag != 0)
}

pub fn category(index: Option<usize>, meta: &Meta, draft: &mut Draft) -> Option<Category> {
    let name = &meta.categories.as_ref()?.get(index?)?.name;
    let known = CATEGORIES.iter().find(|(known, _)| known == name).map(|&(_, category)| category);
    known.or_else(|| draft.profile.categories.add(name))
}

/// Returns the stack for each row of the stack table. `plain` has a frame for each row of the frame table, with only
/// its function set.
pub fn stacks(
    plain: Vec<Frame>,
    (frames, table): (&FrameTable, &StackTable),
    strings: &[String],
    meta: &Meta,
    draft: &mut Draft,
) -> Result<Vec<Id<Stack>>> {
    let mut rows = Vec::with_capacity(plain.len());
    for (row, frame) in plain.into_iter().enumerate() {
        let index = frames.category.at(row).index().filter(|_| may_have(&frames.flags, row, HAS_CATEGORY));
        let own = category(index, meta, draft);
        let subcategory = frames.subcategory.at(row).index().filter(|&index| index > 0);
        let subcategory = || meta.categories.as_ref()?.get(index?)?.subcategories.get(subcategory?);
        let is_guest = draft.profile.functions[frame.function].kind == FunctionKind::Guest;
        let tier = frames
            .implementation
            .find(row, strings, "the strings")?
            .or_else(subcategory)
            .filter(|_| is_guest);
        let line = frames.line.at(row).index().filter(|_| may_have(&frames.flags, row, HAS_LINE));
        let frame = Frame {
            category: own.filter(|&own| own != Category::Other).unwrap_or(frame.category),
            tier: tier.map(|name| draft.profile.tiers.add(Tier(tier_name(name)))),
            line: line.and_then(|line| line.try_into().ok()).filter(|&line| line > 0),
            ..frame
        };
        let has_flag = frames.flags.at(row).index().is_some_and(|flags| flags & IS_INLINED != 0);
        rows.push((frame, own.is_none() && !is_guest, has_flag || frames.inline_depth.at(row).is_true()));
    }

    let mut stacks: Vec<Id<Stack>> = Vec::with_capacity(table.frame.len());
    for row in 0..table.frame.len() {
        let offset = table.prefix_offset.at(row).index().filter(|&offset| offset > 0);
        let parent = match table.prefix.at(row).index().or(offset.map(|offset| row.wrapping_sub(offset))) {
            Some(parent) if parent >= row => {
                return Err(damaged(format!(
                    "the parent of stack {row} is not an earlier one: it is missing, or in a cycle"
                )));
            }
            parent => parent.map(|parent| stacks[parent]),
        };
        let &(mut frame, inherits, is_inlined) = table.frame.require(row, &rows, "the frame table")?;
        let caller = parent.map(|parent| draft.profile.leaf(parent));
        frame.category = caller.filter(|_| inherits).map_or(frame.category, |caller| caller.category);
        stacks.push(draft.push(parent, if is_inlined { draft.inlined(frame, caller) } else { frame })?);
    }
    Ok(stacks)
}

fn tier_name(name: &str) -> String {
    match name.trim_start_matches("JIT (").trim_end_matches(')') {
        "ion" => "Ion",
        "baseline" => "Baseline",
        "interpreter" => "Interpreter",
        "blinterp" | "baseline-interpreter" => "Baseline interpreter",
        _ => name,
    }
    .to_owned()
}
