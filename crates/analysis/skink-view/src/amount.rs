//! Formats a weight by its unit. All text and SVG goes through here, and `page/format.js` does the same for the page.

use skink_profile::text::printable;
use skink_profile::{Measure, Unit};

/// Rounds a weight to about three digits, as in `1.25 s` or `512 MiB`. A count stays exact.
pub fn amount(weight: u64, unit: Unit) -> String {
    match unit {
        Unit::Microseconds => duration(weight),
        Unit::Bytes => size(weight),
        Unit::Count => grouped(weight),
    }
}

/// Formats a weight with what it measures, as in `512 MiB of live memory` or `12 contentions`. The result is printable.
pub fn amount_of(weight: u64, measure: &Measure) -> String {
    let joint = if measure.unit() == Unit::Count { "" } else { " of" };
    format!("{}{joint} {}", amount(weight, measure.unit()), printable(measure.name()))
}

/// Formats a weight for a picture that may stand alone: time to the microsecond, and other measures with their names.
pub(crate) fn standalone_amount(weight: u64, measure: &Measure) -> String {
    if measure.is_thread_time() {
        format!("{:.3} ms", weight as f64 / 1e3)
    } else {
        amount_of(weight, measure)
    }
}

pub fn duration(microseconds: u64) -> String {
    match microseconds as f64 / 1000.0 {
        0.0005..0.05 => format!("{microseconds} µs"),
        milliseconds @ ..9.95 => format!("{milliseconds:.1} ms"),
        milliseconds @ ..999.5 => format!("{milliseconds:.0} ms"),
        milliseconds @ ..99_995.0 => format!("{:.2} s", milliseconds / 1000.0),
        milliseconds => format!("{:.0} s", milliseconds / 1000.0),
    }
}

/// Separates the thousands, as in `1,234,567`.
pub fn grouped(count: u64) -> String {
    let digits = count.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// The result is at most 7 columns wide, like a duration.
fn size(bytes: u64) -> String {
    const UNITS: [&str; 7] = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
    let (mut value, mut power) = (bytes as f64, 0);
    while value >= 999.5 {
        (value, power) = (value / 1024.0, power + 1);
    }
    let decimals = usize::from(power > 0 && value < 9.95);
    format!("{value:.decimals$} {}", UNITS[power])
}
