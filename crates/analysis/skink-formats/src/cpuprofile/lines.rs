//! Gives samples their running lines, from their nodes' `positionTicks`.
//!
//! V8 counts each node's samples by line, but does not say which sample had which line. So a node's samples are dealt
//! out to its lines in turn, such that at every moment each line has about its share of the node's time so far.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use anyhow::Result;
use skink_profile::{Frame, Id, Stack};

use super::schema::Node;
use crate::draft::Draft;

/// A node's stack at one line, and how many of its samples V8 counted there.
pub struct Line {
    pub stack: Id<Stack>,
    pub ticks: f64,
}

/// Returns at least one line, and each has ticks. The ticks that have no credible line keep the node's own stack.
pub fn lines_of(node: &Node, stack: Id<Stack>, draft: &mut Draft) -> Result<Vec<Line>> {
    let (parent, frame) = (draft.profile.stacks[stack].parent, *draft.profile.leaf(stack));
    // V8 gives a builtin's node the lines of its caller's script.
    let function = &draft.profile.functions[frame.function];
    let first_line = function.file.as_ref().map(|_| function.line.unwrap_or(1));
    let (mut lines, mut counted) = (Vec::new(), 0.0);
    for position in node.position_ticks.iter().flatten().filter(|position| position.ticks > 0) {
        let line = u32::try_from(position.line).ok();
        let line = line.filter(|&line| first_line.is_some_and(|first| line >= first));
        let ticks = position.ticks as f64;
        lines.push(Line { stack: draft.push(parent, Frame { line, ..frame })?, ticks });
        counted += ticks;
    }
    let rest = node.hit_count as f64 - counted;
    if rest > 0.0 || lines.is_empty() {
        lines.push(Line { stack, ticks: rest.max(1.0) });
    }
    Ok(lines)
}

/// Deals one node's samples out to its lines, by the Sainte-Laguë method.
pub struct Dealer {
    lines: Vec<Line>,
    mean_weight: f64,
    dealt_weights: Vec<f64>,
    /// The index of each line, with the one that is furthest behind its share first.
    turns: BinaryHeap<Reverse<(u64, usize)>>,
}

impl Dealer {
    /// `lines` come from [`lines_of`], and `mean_weight` is that of the node's samples.
    pub fn new(lines: Vec<Line>, mean_weight: f64) -> Self {
        let dealt_weights = vec![0.0; lines.len()];
        let mut dealer = Dealer { lines, mean_weight, dealt_weights, turns: BinaryHeap::new() };
        (0..dealer.lines.len()).for_each(|index| dealer.queue(index));
        dealer
    }

    /// Returns the stack of the node's next sample.
    pub fn deal(&mut self, weight: f64) -> Id<Stack> {
        let index = self.turns.pop().map_or(0, |Reverse((_, index))| index);
        self.dealt_weights[index] += weight;
        self.queue(index);
        self.lines[index].stack
    }

    fn queue(&mut self, index: usize) {
        // Floats that are not negative have the order of their bits.
        let weight_per_tick = (self.dealt_weights[index] + self.mean_weight / 2.0) / self.lines[index].ticks;
        self.turns.push(Reverse((weight_per_tick.to_bits(), index)));
    }
}
