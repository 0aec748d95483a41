use std::io::{self, Write};

use skink_profile::Profile;
use skink_profile::analysis::TreeNode;
use skink_profile::text::printable;

use super::layout::{Layout, time_and_share};

/// Beyond this, indentation starts again at the left, and the depth is written out.
const MAX_INDENT: usize = 40;

pub fn indentation(depth: usize) -> String {
    " ".repeat(depth % MAX_INDENT) + &if depth >= MAX_INDENT { format!("{depth}> ") } else { String::new() }
}

pub fn tree(out: &mut impl Write, profile: &Profile, nodes: &[TreeNode], layout: &Layout) -> io::Result<()> {
    let total_weight = profile.total_weight();
    writeln!(out, "{:>14}  {:>14}  Function", "Total", "Self")?;
    for node in nodes {
        let function = &profile.functions[node.function];
        let own =
            if node.self_weight > 0 { time_and_share(node.self_weight, total_weight) } else { String::new() };
        let line = format!(
            "{}  {own:>14}  {}{}{}  {}",
            time_and_share(node.total_weight, total_weight),
            indentation(node.depth),
            printable(&function.name),
            if node.inlined { " [inlined]" } else { "" },
            layout.location(profile, function),
        );
        writeln!(out, "{}", layout.fit(line.trim_end()))?;
    }
    Ok(())
}
