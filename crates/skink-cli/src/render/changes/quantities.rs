//! A benchmark's values before and after a change, and the direction in which they are better.

use skink_series::alerts::Checked;
use skink_series::unit;
use skink_stats::Better;

use super::words::Meaning;

/// Formats two values in one unit, which is scaled if they are very short or very long times.
pub fn before_and_after(values: [f64; 2], meaning: Meaning) -> [String; 2] {
    let scaled = meaning.unit.and_then(|own| unit::readable(values[0].abs().min(values[1].abs()), own));
    let (factor, unit) = scaled.map_or((1.0, meaning.unit), |(factor, unit)| (factor, Some(unit)));
    values.map(|value| Meaning { unit, ..meaning }.quantity(value * factor))
}

pub fn direction(better: Better) -> &'static str {
    if better == Better::Lower { "Lower is better" } else { "Higher is better" }
}

/// Says in which direction the searched benchmarks are better, and names those of the rarer direction. Returns `None`
/// if no benchmark was searched.
pub fn directions(checked: &[Checked]) -> Option<String> {
    const NAMED: usize = 5;
    let searched = checked.iter().filter(|series| series.skipped.is_none());
    let (higher, lower): (Vec<_>, Vec<_>) = searched.partition(|series| series.better == Better::Higher);
    let (rare, usual) = if higher.len() <= lower.len() { (higher, lower) } else { (lower, higher) };
    let usual = direction(usual.first()?.better);
    let Some(first) = rare.first() else { return Some(format!("{usual}.")) };
    let names = Vec::from_iter(rare.iter().take(NAMED).map(|series| &*series.series.name)).join(", ");
    let more = if rare.len() > NAMED { format!(", and {} more", rare.len() - NAMED) } else { String::new() };
    Some(format!("{} for {names}{more}. {usual} for the rest.", direction(first.better)))
}
