//! The summary's lines about memory.

use std::io::{self, Write};

use skink_explain::allocating_lines;
use skink_profile::memory::{EXTERNAL, HEAP_USED, RESIDENT};
use skink_profile::{Counter, Measure, Profile, Unit};
use skink_view::amount;

use super::layout::{Layout, amount_and_share, short_name};

const TOP_LINES: usize = 3;
/// Node.js itself has a few megabytes of buffers.
const NOTABLE_EXTERNAL_BYTES: i64 = 8 << 20;

/// Gives the start, peak and end of the curves of the process that grew largest.
pub fn curves(out: &mut impl Write, profile: &Profile, layout: &Layout) -> io::Result<()> {
    let peak = |counter: &Counter| counter.extremes_and_last().map_or(0, |[_, most, _]| most);
    let all = || profile.counters.iter().filter(|counter| counter.is_memory);
    let Some(largest) = all().filter(|counter| counter.name == RESIDENT).max_by_key(|counter| peak(counter))
    else {
        return Ok(());
    };
    let curve = |(name, label): (&str, &str)| {
        let counter = all()
            .filter(|it| it.pid == largest.pid && it.name == name)
            .max_by_key(|counter| peak(counter))?;
        (name != EXTERNAL || peak(counter) >= NOTABLE_EXTERNAL_BYTES).then_some(())?;
        let values = [counter.points.first()?.1, peak(counter), counter.points.last()?.1];
        Some(format!(
            "{label} {}",
            values.map(|bytes| format!("{:.0}", bytes as f64 / f64::from(1 << 20))).join(", ")
        ))
    };
    let curves = Vec::from_iter(
        [(RESIDENT, "resident"), (HEAP_USED, "heap"), (EXTERNAL, "external")].into_iter().filter_map(curve),
    );
    let whose = if all().any(|counter| counter.pid != largest.pid) {
        format!(" of process {}", largest.pid)
    } else {
        String::new()
    };
    writeln!(
        out,
        "{}",
        layout.fit(&format!("Memory{whose} in MiB at start, peak and end: {}", curves.join("; ")))
    )
}

/// Lists the lines that have allocated most, and those that have the most live.
pub fn allocations(out: &mut impl Write, profile: &Profile, layout: &Layout) -> io::Result<()> {
    for (measure, title) in [(Measure::AllocatedBytes, "Allocated"), (Measure::LiveBytes, "Still live")] {
        let total: u64 = profile.other_samples(&measure).map(|sample| sample.weight).sum();
        writeln!(out, "{title}: {}", amount(total, Unit::Bytes))?;
        for (line, bytes) in allocating_lines(profile, &measure).into_iter().take(TOP_LINES) {
            let (share, name) = (
                amount_and_share(bytes, total, Unit::Bytes),
                short_name(&profile.functions[line.function].name),
            );
            writeln!(
                out,
                "{}",
                layout.fit(&format!("  {share}  {name}  {}", layout.location(profile, line)))
            )?;
        }
    }
    writeln!(out)
}
