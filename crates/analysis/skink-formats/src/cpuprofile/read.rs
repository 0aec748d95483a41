//! Imports a `.cpuprofile`, alone or from a Chrome trace.

use anyhow::Result;
use rustc_hash::FxHashMap;
use skink_profile::{Category, Frame, Id, Profile, Stack};

use super::schema::{CallFrame, CpuProfile, Node, ROOT};
use crate::damage::damaged;
use crate::draft::{Draft, DraftSample};
use crate::functions::{frame, inferred_function, script_function};
use crate::json::parse;

const NOTES: [(&str, Category); 4] = [
    (ROOT, Category::Other),
    ("(program)", Category::Native),
    ("(idle)", Category::Waiting),
    ("(garbage collector)", Category::GarbageCollection),
];

pub fn read(json: &str) -> Result<Profile> {
    let mut draft = Draft::default();
    draft.thread(0, 0).name = "main".to_owned();
    add(&parse(json)?, (0, 0), &mut draft)?;
    draft.finish("a .cpuprofile")
}

pub fn add(file: &CpuProfile, (pid, tid): (u32, u32), draft: &mut Draft) -> Result<()> {
    let stacks = stacks(&file.nodes, draft)?;
    let thread = draft.thread(pid, tid);
    if file.samples.is_empty() {
        let hits: f64 = file.nodes.iter().map(|node| node.hit_count as f64).sum();
        for node in file.nodes.iter().filter(|node| node.hit_count > 0) {
            thread.append(node.hit_count as f64 / hits * (file.end_time - file.start_time), stacks[&node.id]);
        }
        return Ok(());
    }
    if file.time_deltas.len() != file.samples.len() {
        return Err(damaged(format!(
            "it has {} samples and {} time deltas",
            file.samples.len(),
            file.time_deltas.len()
        )));
    }
    let (mut samples, mut time) = (Vec::with_capacity(file.samples.len()), file.start_time);
    for (id, delta) in file.samples.iter().zip(&file.time_deltas) {
        time += delta;
        let stack = *stacks
            .get(id)
            .ok_or_else(|| damaged(format!("a sample is of node {id}, which it does not have")))?;
        samples.push(DraftSample::new(time, 0.0, stack));
    }
    // V8 writes some samples late, with a negative delta.
    samples.sort_by(|one, other| one.time.total_cmp(&other.time));
    let mut next = file.end_time;
    for sample in samples.iter_mut().rev() {
        sample.weight = (std::mem::replace(&mut next, sample.time) - sample.time).max(0.0);
    }
    thread.samples.append(&mut samples);
    Ok(())
}

/// Returns each node's stack by its id. V8's `(root)` node is left out of its descendants' stacks.
fn stacks(nodes: &[Node], draft: &mut Draft) -> Result<FxHashMap<u64, Id<Stack>>> {
    let by_id = FxHashMap::from_iter(nodes.iter().map(|node| (node.id, node)));
    let mut parents = FxHashMap::default();
    for node in nodes {
        let edges = node
            .children
            .iter()
            .map(|&child| (node.id, child))
            .chain(node.parent.map(|parent| (parent, node.id)));
        for (parent, child) in edges {
            if let Some(missing) = [parent, child].iter().find(|id| !by_id.contains_key(id)) {
                return Err(damaged(format!("it refers to node {missing}, which it does not have")));
            }
            if parents.insert(child, parent).is_some_and(|other| other != parent) {
                return Err(damaged(format!("node {child} has two parents, so its nodes are no tree")));
            }
        }
    }
    let mut stacks = FxHashMap::default();
    for node in nodes {
        let ancestors = std::iter::successors(Some(node.id), |id| parents.get(id).copied());
        let pending =
            Vec::from_iter(ancestors.take_while(|id| !stacks.contains_key(id)).take(nodes.len() + 1));
        if pending.len() > nodes.len() {
            return Err(damaged(format!("the parents of node {} form a cycle", node.id)));
        }
        for id in pending.into_iter().rev() {
            let is_root = |id: &&u64| !parents.contains_key(id) && by_id[id].call_frame.function_name == ROOT;
            let parent = parents.get(&id).filter(|parent| !is_root(parent)).map(|parent| stacks[parent]);
            let own = frame_of(&by_id[&id].call_frame, &mut draft.profile);
            stacks.insert(id, draft.push(parent, own)?);
        }
    }
    Ok(stacks)
}

fn frame_of(call: &CallFrame, profile: &mut Profile) -> Frame {
    let (name, url) = (&*call.function_name, &*call.url);
    if let Some(&(name, category)) = NOTES.iter().find(|(note, _)| *note == name && url.is_empty()) {
        return profile.note(name, category);
    }
    let [line, column] =
        [call.line_number, call.column_number].map(|number| u32::try_from(number?).ok()?.checked_add(1));
    // V8 gives every script function a column, and Skink exports native functions without one.
    let function = match column {
        None if !name.is_empty() => inferred_function(name, Some(url).filter(|url| !url.is_empty()), line),
        _ => script_function(name, url, line, column),
    };
    frame(function, profile)
}
