//! Imports a `.heapprofile`.

use anyhow::Result;
use serde::Deserialize;
use serde::de::IgnoredAny;
use skink_profile::{Frame, Measure, Profile, Unit};

use super::MEASURE_KEY;
use super::cursor::Cursor;
use crate::call_frame::{CallFrame, ROOT, frame_of};
use crate::damage::damaged;
use crate::draft::{Draft, DraftSample};

const NOTHING_REMOVED: &str = "V8 has removed no sample from this heap profile. Either nothing was collected, or it was \
                               asked to keep collected objects, and then the live memory is too high.";

/// A node comes after its parent in the list.
#[derive(Default)]
struct Node {
    parent: Option<usize>,
    frame: Option<Frame>,
    is_root: bool,
    bytes: f64,
}

#[derive(Deserialize)]
struct Sample {
    /// V8 numbers its samples from 1, as it takes them.
    ordinal: Option<f64>,
}

/// The JSON must be well-formed.
pub fn read(json: &str) -> Result<Profile> {
    let (mut draft, mut cursor) = (Draft::default(), Cursor(json));
    let (mut nodes, mut samples, mut stated) = (Vec::new(), Vec::new(), None);
    cursor.open('{', "head")?;
    while let Some(key) = cursor.key()? {
        match &*key {
            "head" => nodes = read_tree(&mut cursor, &mut draft.profile)?,
            "samples" => samples = cursor.value(&key)?,
            MEASURE_KEY => stated = Some(cursor.value::<Measure>(&key)?),
            _ => _ = cursor.value::<IgnoredAny>(&key)?,
        }
    }
    let measures = match stated {
        Some(measure) if measure.unit() == Unit::Bytes => vec![measure],
        Some(measure) => return Err(damaged(format!("it claims to measure {}", measure.name()))),
        None if has_every_sample(&samples) => {
            draft.warn(NOTHING_REMOVED);
            vec![Measure::AllocatedBytes, Measure::LiveBytes]
        }
        None => vec![Measure::LiveBytes],
    };

    let mut stacks = Vec::with_capacity(nodes.len());
    for node in &nodes {
        let frame = node.frame.ok_or_else(|| damaged("a node has no `callFrame`"))?;
        let caller = node.parent.filter(|&parent| !nodes[parent].is_root).map(|parent| stacks[parent]);
        let stack = draft.push(caller, frame)?;
        stacks.push(stack);
        for measure in measures.iter().filter(|_| node.bytes != 0.0) {
            draft.thread(0, 0).append_measured(measure, DraftSample::new(0.0, node.bytes, stack));
        }
    }
    draft.thread(0, 0).name = "main".to_owned();
    draft.finish("a .heapprofile")
}

/// Unless it is asked not to, V8 removes a sample when its object is collected, which leaves a gap in the numbers.
fn has_every_sample(samples: &[Sample]) -> bool {
    let last = samples.iter().filter_map(|sample| sample.ordinal).reduce(f64::max);
    last == Some(samples.len() as f64)
}

fn read_tree(cursor: &mut Cursor, profile: &mut Profile) -> Result<Vec<Node>> {
    cursor.open('{', "head")?;
    let (mut nodes, mut current) = (vec![Node::default()], 0);
    loop {
        let Some(key) = cursor.key()? else {
            let Some(parent) = nodes[current].parent else { return Ok(nodes) };
            current = next_child(cursor, &mut nodes, parent)?;
            continue;
        };
        match &*key {
            "callFrame" => {
                let (call, node) = (cursor.value::<CallFrame>(&key)?, &mut nodes[current]);
                node.frame = Some(frame_of(&call, profile));
                node.is_root = node.parent.is_none() && call.function_name == ROOT;
            }
            "selfSize" => nodes[current].bytes = cursor.value(&key)?,
            "children" => {
                cursor.open('[', &key)?;
                current = next_child(cursor, &mut nodes, current)?;
            }
            _ => _ = cursor.value::<IgnoredAny>(&key)?,
        }
    }
}

/// Opens the next node in a list of children, or closes the list. Returns the node whose keys follow.
fn next_child(cursor: &mut Cursor, nodes: &mut Vec<Node>, parent: usize) -> Result<usize> {
    if cursor.take(']') {
        return Ok(parent);
    }
    cursor.open('{', "children")?;
    nodes.push(Node { parent: Some(parent), ..Node::default() });
    Ok(nodes.len() - 1)
}
