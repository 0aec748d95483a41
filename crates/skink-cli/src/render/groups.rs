//! `report --by`.

use std::io::{self, Write};

use skink_profile::Profile;

use super::layout::{Layout, amount_and_share, short_name};

/// `groups` are names and weights, largest first. A `limit` of 0 shows all.
pub fn groups(
    out: &mut impl Write,
    profile: &Profile,
    groups: &[(String, u64)],
    limit: usize,
    layout: &Layout,
) -> io::Result<()> {
    let (total, shown) =
        (profile.total_weight(), if limit == 0 { groups.len() } else { groups.len().min(limit) });
    writeln!(out, "{:>14}  Value", "Total")?;
    for (name, weight) in &groups[..shown] {
        let line =
            format!("{}  {}", amount_and_share(*weight, total, profile.measure.unit()), short_name(name));
        writeln!(out, "{}", layout.fit(&line))?;
    }
    if shown < groups.len() {
        writeln!(out, "  ... and {} more (--limit 0 shows all)", groups.len() - shown)?;
    }
    Ok(())
}
