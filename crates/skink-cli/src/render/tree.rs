//! `report --tree` and `report --bottom-up`.

use std::io::{self, Write};

use skink_profile::Profile;
use skink_profile::analysis::TreeNode;

use super::layout::{Layout, amount_and_share, short_name};

/// Beyond this depth, indentation starts again at the left, and the depth is written out.
const MAX_INDENT: usize = 40;
const LEAST_WIDTH: usize = 14;

pub fn indentation(depth: usize) -> String {
    " ".repeat(depth % MAX_INDENT) + &if depth >= MAX_INDENT { format!("{depth}> ") } else { String::new() }
}

pub fn tree(out: &mut impl Write, profile: &Profile, nodes: &[TreeNode], layout: &Layout) -> io::Result<()> {
    let total_weight = profile.total_weight();
    let cell = |weight| amount_and_share(weight, total_weight, profile.measure.unit());
    let width =
        nodes.iter().map(|node| cell(node.total_weight).chars().count()).fold(LEAST_WIDTH, usize::max);
    writeln!(out, "{:>width$}  {:>width$}  Function", "Total", "Self")?;
    for node in nodes {
        let function = &profile.functions[node.function];
        let self_amount = if node.self_weight > 0 { cell(node.self_weight) } else { String::new() };
        let line = format!(
            "{:>width$}  {self_amount:>width$}  {}{}{}  {}",
            cell(node.total_weight),
            indentation(node.depth),
            short_name(&function.name),
            if node.inlined { " [inlined]" } else { "" },
            layout.definition(profile, function),
        );
        writeln!(out, "{}", layout.fit(line.trim_end()))?;
    }
    Ok(())
}
