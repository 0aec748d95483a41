//! Understands units of measurement: which convert into each other, and which are rates or scores.

use skink_stats::Better;

/// Each entry has a unit's size in the smallest usual unit of its kind, and its spellings. The first spelling is the
/// one that is shown.
type Units = [(f64, &'static [&'static str])];

const TIMES: &Units = &[
    (1e-3, &["ps"]),
    (1.0, &["ns", "nsec", "nanos", "nanosecond", "nanoseconds"]),
    (1e3, &["µs", "μs", "us", "usec", "micros", "microsecond", "microseconds"]),
    (1e6, &["ms", "msec", "millis", "millisecond", "milliseconds"]),
    (1e9, &["s", "sec", "secs", "second", "seconds"]),
    (6e10, &["min", "minute", "minutes"]),
    (3.6e12, &["h", "hr", "hour", "hours"]),
];
const SIZES: &Units = &[
    (1.0, &["bytes", "byte", "b"]),
    (1e3, &["kb", "kilobytes"]),
    (1e6, &["mb", "megabytes"]),
    (1e9, &["gb", "gigabytes"]),
    (1024.0, &["kib"]),
    (1_048_576.0, &["mib"]),
    (1_073_741_824.0, &["gib"]),
];
const OPERATIONS: &Units = &[
    (1.0, &["op", "ops", "iter", "iters", "iteration", "iterations", "operation", "operations"]),
    (1e3, &["kops"]),
    (1e6, &["mops"]),
];
const FREQUENCIES: &Units = &[(1.0, &["hz"]), (1e3, &["khz"]), (1e6, &["mhz"])];
const RATES: [&str; 12] =
    ["fps", "rps", "qps", "tps", "iops", "flops", "mflops", "gflops", "bps", "kbps", "mbps", "gbps"];
const SCORES: [&str; 4] = ["score", "points", "throughput", "speedup"];
/// A higher rate of these is worse.
const MISHAPS: [&str; 7] = ["error", "fail", "fault", "miss", "drop", "alloc", "timeout"];

fn size_in(units: &Units, name: &str) -> Option<f64> {
    let name = name.trim().to_lowercase();
    units.iter().find(|(_, spellings)| spellings.contains(&&*name)).map(|&(size, _)| size)
}

/// Splits `ops/s`, `ops per second` or `ops_per_sec`.
fn fraction(unit: &str) -> Option<(&str, &str)> {
    ["/", " per ", "_per_", "-per-", "Per"].into_iter().find_map(|bar| unit.rsplit_once(bar))
}

/// Returns the factor that converts a value between two units, or `None` if they measure different things.
pub fn factor(from: &str, to: &str) -> Option<f64> {
    let simple = |from: &str, to: &str| {
        let within = |units| Some(size_in(units, from)? / size_in(units, to)?);
        let is_same = from.trim().eq_ignore_ascii_case(to.trim());
        [TIMES, SIZES, OPERATIONS, FREQUENCIES].into_iter().find_map(within).or(is_same.then_some(1.0))
    };
    match (fraction(from), fraction(to)) {
        _ if from == to => Some(1.0),
        (Some(from), Some(to)) => Some(simple(from.0, to.0)? / simple(from.1, to.1)?),
        _ => simple(from, to),
    }
}

/// Returns [`Better::Higher`] for a rate or a score, and `None` for any other unit.
pub fn direction(unit: &str) -> Option<Better> {
    let lower = unit.trim().to_lowercase();
    let is_higher = match fraction(unit) {
        Some((amount, period)) => {
            size_in(TIMES, period).is_some()
                && size_in(TIMES, amount).is_none()
                && !MISHAPS.iter().any(|word| lower.contains(word))
        }
        None => size_in(FREQUENCIES, unit).is_some() || RATES.contains(&&*lower) || SCORES.contains(&&*lower),
    };
    is_higher.then_some(Better::Higher)
}

/// Finds the unit at the end of a column's heading: `load (ms)`, `load [ms]`, `load_ms`, `parse ops/s` or
/// `parse_ops_per_sec`.
pub fn in_heading(heading: &str) -> Option<&str> {
    let is_unit = |text: &&str| {
        // `min` usually stands for the minimum, and a single letter for a variant.
        let is_ambiguous = ["min", "h", "b"].contains(&&*text.to_lowercase());
        let is_amount = |text| [TIMES, SIZES].into_iter().any(|units| size_in(units, text).is_some());
        !is_ambiguous && is_amount(fraction(text).map_or(*text, |(amount, _)| amount))
            || direction(text).is_some() && !SCORES.contains(&&*text.to_lowercase())
    };
    if let Some(inner) = heading.strip_suffix([')', ']']) {
        return inner.rsplit_once(['(', '[']).map(|(_, unit)| unit.trim()).filter(is_unit);
    }
    let amount = fraction(heading).map_or(heading, |(amount, _)| amount);
    let start = amount.rfind([' ', '_', '.']).map_or(0, |index| index + 1);
    Some(&heading[start..]).filter(is_unit)
}

/// Returns [`Better::Higher`] if the last word of a column's heading names a rate or a score.
pub fn direction_in_heading(heading: &str) -> Option<Better> {
    heading.rsplit([' ', '_', '.', '-']).next().and_then(direction)
}

/// Returns the factor and the unit in which a very small or very large time is easy to read.
pub fn readable(value: f64, unit: &str) -> Option<(f64, &'static str)> {
    let own = size_in(TIMES, unit).filter(|_| value != 0.0 && !(0.1..1e5).contains(&value.abs()))?;
    let (size, spellings) = TIMES[..5].iter().rfind(|(size, _)| *size <= value.abs() * own)?;
    Some((own / size, spellings[0]))
}
