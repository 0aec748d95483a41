//! A flame graph as a picture with no script, which can go into an issue or a slide.

use std::collections::{BTreeSet, HashMap};
use std::io::{self, Write};

use skink_profile::analysis::{Direction, TreeNode, call_tree, ranked, self_weights};
use skink_profile::notes::CUT;
use skink_profile::{Category, Function, Id, Profile, Stack};

use crate::amount::standalone_amount;
use crate::document::escaped;
use crate::paints::{INK, paint_of, paints};

const WIDTH: f64 = 1200.0;
const MARGIN: f64 = 10.0;
const TOP: f64 = 58.0;
const ROW: f64 = 17.0;
const CHARACTER: f64 = 6.7;
/// A box that is narrower than this many pixels is left out.
const NARROWEST: f64 = 0.1;
/// A graph with more rows than this keeps only [`KEPT_AT_EACH_END`] frames at each end of a stack.
const DEEPEST: usize = 1000;
const KEPT_AT_EACH_END: usize = 100;

const STYLE: &str = "svg{font:11px monospace;background:#fff}.note{fill:#222}\
                     @media(prefers-color-scheme:dark){svg{background:#1b1b1f}.note{fill:#ddd}}";

/// The roots are at the top, and the heaviest callee is on the left.
pub fn flame_svg(out: &mut dyn Write, profile: &Profile, title: &str) -> io::Result<()> {
    let total_weight = profile.total_weight().max(1);
    let scale = (WIDTH - 2.0 * MARGIN) / total_weight as f64;
    let nodes = call_tree(profile, Direction::TopDown, (NARROWEST / scale).ceil() as u64);
    if nodes.iter().any(|node| node.depth >= DEEPEST) {
        return flame_svg(out, &without_middles(profile), title);
    }
    let (paints, node_paints) = (paints(profile), main_paints(profile, &nodes));
    let height = TOP + ROW * nodes.iter().map(|node| node.depth + 1).max().unwrap_or(0) as f64 + MARGIN;
    writeln!(
        out,
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}">"#
    )?;
    writeln!(out, "<style>{STYLE}</style>")?;
    let heading = escaped(&fitted(
        &format!("{}: {title}", standalone_amount(total_weight, &profile.measure)),
        (WIDTH - 2.0 * MARGIN) * 11.0 / 14.0,
    ));
    writeln!(
        out,
        r#"<text class="note" x="{MARGIN}" y="22" font-size="14" font-weight="bold">{heading}</text>"#
    )?;
    let mut x = MARGIN;
    for paint in BTreeSet::from_iter(&node_paints).into_iter().map(|&index| &paints[index]) {
        let (color, name) = (paint.color, escaped(paint.name));
        writeln!(
            out,
            r#"<path d="M{x:.0} 34h11v11h-11z" fill="{color}"/><text class="note" x="{:.0}" y="44">{name}</text>"#,
            x + 15.0
        )?;
        x += 32.0 + CHARACTER * paint.name.chars().count() as f64;
    }
    writeln!(out, r#"<text class="note" x="{x:.0}" y="44">» inlined</text>"#)?;

    // `lefts` has, for each depth, where the next box begins.
    let mut lefts = vec![MARGIN];
    for (node, paint) in nodes.iter().zip(node_paints) {
        let (function, paint, width) =
            (&profile.functions[node.function], &paints[paint], node.total_weight as f64 * scale);
        let (x, y) = (lefts[node.depth], TOP + ROW * node.depth as f64);
        lefts.truncate(node.depth);
        lefts.extend([x + width, x]);
        let place = profile.location(function).map_or(String::new(), |place| format!(" ({place})"));
        let amount = standalone_amount(node.total_weight, &profile.measure);
        let percent = 100.0 * node.total_weight as f64 / total_weight as f64;
        let inlined = if node.inlined { ", inlined" } else { "" };
        let about =
            escaped(&format!("{}{place}: {amount}, {percent:.2}%, {}{inlined}", function.name, paint.name));
        let (inner, color) = (width - (width / 4.0).min(0.6), paint.color);
        write!(
            out,
            r#"<g><title>{about}</title><rect x="{x:.2}" y="{y}" width="{inner:.2}" height="{}" fill="{color}"/>"#,
            ROW - 1.0
        )?;
        let label =
            fitted(&format!("{}{}", if node.inlined { "» " } else { "" }, function.name), width - 5.0);
        if !label.is_empty() {
            write!(
                out,
                r#"<text x="{:.1}" y="{}" fill="{INK}">{}</text>"#,
                x + 3.0,
                y + 12.0,
                escaped(&label)
            )?;
        }
        writeln!(out, "</g>")?;
    }
    writeln!(out, "</svg>")
}

/// Replaces the middle of each deep stack with one frame, so that its roots and its leaves both stay.
fn without_middles(profile: &Profile) -> Profile {
    // Each stack has its depth, and its part that is kept at the root.
    let mut roots = Vec::<(usize, Id<Stack>)>::with_capacity(profile.stacks.len());
    for (id, stack) in profile.stacks.iter() {
        let (depth, root) = stack.parent.map_or((0, id), |parent| roots[parent.index()]);
        roots.push((depth + 1, if depth < KEPT_AT_EACH_END { id } else { root }));
    }
    let (mut folded, mut shortened) = (profile.clone(), HashMap::new());
    let (cut, mut threads) = (folded.note(CUT, Category::Other), std::mem::take(&mut folded.threads));
    for sample in threads.iter_mut().flat_map(|thread| &mut thread.samples) {
        let (depth, root) = roots[sample.stack.index()];
        if depth > 2 * KEPT_AT_EACH_END + 1 {
            sample.stack = *shortened.entry(sample.stack).or_insert_with(|| {
                let leaves = Vec::from_iter(profile.frames_of(sample.stack).take(KEPT_AT_EACH_END).copied());
                let frames = [cut].into_iter().chain(leaves.into_iter().rev());
                frames.fold(root, |parent, frame| folded.push_frame(Some(parent), frame))
            });
        }
    }
    Profile { threads, ..folded }
}

fn fitted(text: &str, width: f64) -> String {
    let text = skink_profile::text::printable(text);
    match (width / CHARACTER) as usize {
        room if text.chars().count() <= room => text.into_owned(),
        ..3 => String::new(),
        room => text.chars().take(room - 1).chain(['…']).collect(),
    }
}

/// Returns, for each node, the index of the paint that has most of its weight.
fn main_paints(profile: &Profile, nodes: &[TreeNode]) -> Vec<usize> {
    let (mut children, mut line) = (HashMap::<(Option<usize>, Id<Function>), usize>::new(), Vec::new());
    for (index, node) in nodes.iter().enumerate() {
        line.truncate(node.depth);
        children.insert((line.last().copied(), node.function), index);
        line.push(index);
    }
    let mut totals = self_weights(profile);
    for (id, stack) in profile.stacks.iter().rev() {
        if let Some(parent) = stack.parent {
            totals[parent.index()] += totals[id.index()];
        }
    }
    let (mut node_of, mut weights) = (Vec::<Option<usize>>::new(), vec![Vec::new(); nodes.len()]);
    for (id, stack) in profile.stacks.iter() {
        let (frame, parent) = (profile.leaf(id), stack.parent.map(|parent| node_of[parent.index()]));
        let node = if parent == Some(None) {
            None
        } else {
            children.get(&(parent.flatten(), frame.function)).copied()
        };
        if let Some(node) = node {
            weights[node].push((paint_of(profile, frame), totals[id.index()]));
        }
        node_of.push(node);
    }
    weights.into_iter().map(|parts| ranked(parts).first().map_or(0, |&(paint, _)| paint)).collect()
}
