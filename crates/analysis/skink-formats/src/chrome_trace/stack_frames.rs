//! Reads a trace's own samples, which refer to its `stackFrames`. Hermes writes its profiles in this form.

use std::collections::BTreeMap;

use anyhow::Result;
use indexmap::IndexMap;
use serde_json::Value;
use skink_profile::{Category, Frame, Profile};

use super::event::{Event, ThreadId, number, text};
use crate::call_frame::IDLE;
use crate::draft::{Draft, DraftSample};
use crate::functions::{frame, inferred_function, script_function, split_location};
use crate::node_tree::{self, NodeTree, TreeNode, weigh_until_next};

pub type StackFrames = BTreeMap<String, Value>;

/// Returns each thread's samples. A sample lasts until its thread's next one.
pub fn samples<'a>(
    events: impl Iterator<Item = &'a Event>,
    frames: &StackFrames,
    draft: &mut Draft,
) -> Result<IndexMap<ThreadId, Vec<DraftSample>>> {
    let parents = Vec::from_iter(frames.values().map(|entry| text(&entry["parent"])));
    let tree = NodeTree::from_iter(frames.iter().zip(&parents).map(|((key, entry), parent)| {
        let parent = Some(&**parent).filter(|parent| !parent.is_empty());
        let is_root = parent.is_none() && entry["category"] == "root";
        // Hermes samples by the wall clock, and finds an empty stack while no JavaScript runs.
        let frame = if is_root {
            draft.profile.note(IDLE, Category::Waiting)
        } else {
            frame_of(entry, &mut draft.profile)
        };
        (key.as_str(), TreeNode { parent, frame, is_root })
    }));
    let (stacks, mut threads) = (node_tree::stacks(&tree, draft)?, IndexMap::<_, Vec<_>>::new());
    for event in events {
        let (key, has_time) = (text(&event.sf), event.ts.is_finite());
        let stack = draft.check.count(stacks.get(&*key).copied().filter(|_| has_time), || {
            if has_time {
                format!("a sample is of stack frame {key:?}, which the file does not have")
            } else {
                "a sample has no time".to_owned()
            }
        });
        if has_time {
            threads.entry(event.thread()).or_default().push((event.ts, stack));
        }
    }
    Ok(threads.into_iter().map(|(thread, points)| (thread, weigh_until_next(points, None))).collect())
}

fn frame_of(entry: &Value, profile: &mut Profile) -> Frame {
    let (label, category) = (text(&entry["name"]), text(&entry["category"]));
    match &*category {
        "JavaScript" => {
            // With debug information, the name is `NAME(URL:LINE:COLUMN)`, with the position that is running.
            let located = label.strip_suffix(')').and_then(|label| label.split_once('(')).and_then(
                |(name, location)| split_location(location).map(|(url, line, _)| (name, url, Some(line))),
            );
            let (name, url, line) = located.unwrap_or((&label, "", None));
            let [first_line, column] =
                ["funcLine", "funcColumn"].map(|key| Some(number(&entry[key])? as u32));
            Frame { line, ..frame(script_function(name, url, first_line, column), profile) }
        }
        "Metadata" if label.starts_with("[GC") => profile.note(&label, Category::GarbageCollection),
        "Metadata" => profile.note(&label, Category::Other),
        _ => frame(inferred_function(&label, None, None), profile),
    }
}
