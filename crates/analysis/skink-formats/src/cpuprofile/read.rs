//! Imports a `.cpuprofile`, alone or from a Chrome trace.

use anyhow::Result;
use rustc_hash::FxHashMap;
use skink_profile::{Id, Profile, Stack};

use super::lines::{Dealer, Line, lines_of};
use super::schema::{CpuProfile, Node};
use crate::call_frame::{ROOT, frame_of};
use crate::damage::damaged;
use crate::draft::{Draft, DraftSample, DraftThread};
use crate::json::parse;
use crate::node_tree::{self, NodeTree, TreeNode, weigh_until_next};

pub fn read(json: &str) -> Result<Profile> {
    let mut draft = Draft::default();
    let samples = samples(&parse(json)?, &mut draft)?;
    *draft.thread(0, 0) = DraftThread { name: "main".to_owned(), samples, ..DraftThread::default() };
    draft.finish("a .cpuprofile")
}

/// Returns the profile's samples in order of time.
pub fn samples(file: &CpuProfile, draft: &mut Draft) -> Result<Vec<DraftSample>> {
    let stacks = stacks(&file.nodes, draft)?;
    let (mut points, mut time) = (Vec::with_capacity(file.samples.len()), file.start_time);
    if file.samples.is_empty() {
        // Old profiles have only each node's count of samples.
        let hits: f64 = file.nodes.iter().map(|node| node.hit_count as f64).sum();
        for node in file.nodes.iter().filter(|node| node.hit_count > 0) {
            let lines = lines_of(node, stacks[&node.id], draft)?;
            let share = node.hit_count as f64 / hits / lines.iter().map(|line| line.ticks).sum::<f64>();
            for Line { stack, ticks } in lines {
                points.push((time, Some(stack)));
                time += ticks * share * (file.end_time - file.start_time);
            }
        }
    }
    for (index, id) in file.samples.iter().enumerate() {
        let delta = file.time_deltas.get(index).copied().flatten();
        let stack = delta.and(*id).and_then(|id| stacks.get(&id).copied());
        let stack = draft.check.count(stack, || match (delta, id) {
            (None, _) => format!("sample {index} has no time delta"),
            (_, None) => format!("sample {index} has no node"),
            (_, Some(id)) => format!("a sample is of node {id}, which the file does not have"),
        });
        // V8 writes some samples late, with a negative delta.
        if let Some(delta) = delta {
            time += delta;
            points.push((time, stack));
        }
    }
    // The time up to the end also belongs to any samples whose deltas are missing.
    let has_end = file.end_time > file.start_time && file.time_deltas.len() == file.samples.len();
    let mut samples = weigh_until_next(points, has_end.then_some(file.end_time));
    if !file.samples.is_empty() {
        add_lines(&mut samples, &file.nodes, &stacks, draft)?;
    }
    Ok(samples)
}

/// Moves the samples of the nodes that have `positionTicks` to stacks with lines.
fn add_lines(
    samples: &mut [DraftSample],
    nodes: &[Node],
    stacks: &FxHashMap<i64, Id<Stack>>,
    draft: &mut Draft,
) -> Result<()> {
    // Several nodes may have one stack, as when V8 has seen a function in two scripts with the same address.
    let mut lines = FxHashMap::<Id<Stack>, Vec<Line>>::default();
    for node in nodes.iter().filter(|node| node.hit_count > 0 || node.position_ticks.is_some()) {
        let stack = stacks[&node.id];
        lines.entry(stack).or_default().extend(lines_of(node, stack, draft)?);
    }
    let mut sums = FxHashMap::<Id<Stack>, (f64, f64)>::default();
    for sample in &*samples {
        let (weight, count) = sums.entry(sample.stack).or_default();
        (*weight, *count) = (*weight + sample.weight, *count + 1.0);
    }
    let dealers = sums.into_iter().filter_map(|(stack, (weight, count))| {
        Some((stack, Dealer::new(lines.remove(&stack)?, weight / count)))
    });
    let mut dealers = FxHashMap::from_iter(dealers);
    for sample in samples {
        if let Some(dealer) = dealers.get_mut(&sample.stack) {
            sample.stack = dealer.deal(sample.weight);
        }
    }
    Ok(())
}

/// Returns each node's stack by its id.
fn stacks(nodes: &[Node], draft: &mut Draft) -> Result<FxHashMap<i64, Id<Stack>>> {
    let mut parents = FxHashMap::default();
    for node in nodes {
        let edges = node
            .children
            .iter()
            .map(|&child| (node.id, child))
            .chain(node.parent.map(|parent| (parent, node.id)));
        for (parent, child) in edges {
            if parents.insert(child, parent).is_some_and(|other| other != parent) {
                return Err(damaged(format!("node {child} has two parents, so its nodes are no tree")));
            }
        }
    }
    let tree = NodeTree::from_iter(nodes.iter().map(|Node { id, call_frame, .. }| {
        let (parent, frame) = (parents.get(id).copied(), frame_of(call_frame, &mut draft.profile));
        (*id, TreeNode { parent, frame, is_root: parent.is_none() && call_frame.function_name == ROOT })
    }));
    node_tree::stacks(&tree, draft)
}
