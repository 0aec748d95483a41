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
/// Their sizes are in bytes. `Kb`, `Mb` and `Gb` are bits too, in just that case.
const BITS: &Units = &[
    (0.125, &["bit", "bits"]),
    (125.0, &["kbit", "kbits"]),
    (125e3, &["mbit", "mbits"]),
    (125e6, &["gbit", "gbits"]),
];
const REQUESTS: &Units = &[(1.0, &["req", "reqs", "request", "requests"])];
const OPERATIONS: &Units = &[
    (1.0, &["op", "ops", "it", "iter", "iters", "iteration", "iterations", "operation", "operations"]),
    (1e3, &["kops"]),
    (1e6, &["mops"]),
];
const RATES: [&str; 5] = ["tps", "iops", "flops", "mflops", "gflops"];
const SCORES: [&str; 4] = ["score", "points", "throughput", "speedup"];
/// A higher rate of these is worse.
const MISHAPS: &str =
    "error fail fault miss drop alloc timeout retry retries pause collision crash exception";
/// These words only contain the letters of a mishap.
const NO_MISHAPS: [&str; 6] = ["mission", "missile", "dismiss", "default", "backdrop", "dropdown"];
/// These words turn the rate that follows them into a mishap's, as in `failed_requests/s`.
const FAILED: [&str; 6] = ["failed", "dropped", "missed", "lost", "rejected", "error"];
/// Things that are counted per second. `rows_s` is their rate, but `insert_rows_s` may also be a time.
const COUNTED: &str = "rows items records events msg msgs messages tokens tok frames queries tx txn txns \
    transactions lines calls packets docs elements samples images reads writes inserts requests iterations operations";
const SEPARATORS: [char; 4] = [' ', '_', '.', '-'];

fn size_in(units: &Units, name: &str) -> Option<f64> {
    let name = match name.trim() {
        bits @ ("Kb" | "Mb" | "Gb") => bits.to_lowercase() + "it",
        name => name.to_lowercase(),
    };
    units.iter().find(|(_, spellings)| spellings.contains(&&*name)).map(|&(size, _)| size)
}

fn last_word(text: &str) -> &str {
    text.rsplit(SEPARATORS).next().unwrap_or(text)
}

/// Returns the text before its last word, without the separator.
fn before_last_word(text: &str) -> &str {
    text.rsplit_once(SEPARATORS).map_or("", |(before, _)| before)
}

fn is_second(word: &str) -> bool {
    size_in(TIMES, word) == size_in(TIMES, "s")
}

fn is_counted(word: &str) -> bool {
    COUNTED.split(' ').any(|known| known.eq_ignore_ascii_case(word))
}

/// Whether a unit is `ops` or a multiple of it, which may be a count or a rate.
pub(crate) fn is_operations(word: &str) -> bool {
    ["ops", "kops", "mops"].contains(&&*word.to_lowercase())
}

fn is_mishap(text: &str) -> bool {
    let text = NO_MISHAPS.iter().fold(text.to_lowercase(), |text, word| text.replace(word, " "));
    MISHAPS.split(' ').any(|word| text.contains(word))
}

/// Splits `ops/s`, `ops per second`, `ops_per_sec` or `ops_sec`.
fn fraction(unit: &str) -> Option<(&str, &str)> {
    let is_rate = |&(amount, period): &(&str, &str)| {
        let word = last_word(amount);
        let is_size = word.len() > 1 && size_in(SIZES, word).or(size_in(BITS, word)).is_some();
        let is_abbreviated = is_operations(word) || ["req", "reqs", "iters"].contains(&&*word.to_lowercase());
        is_second(period) && (is_size || is_abbreviated || is_counted(amount))
    };
    let marked = ["/", " per ", "_per_", "-per-", "Per"].into_iter().find_map(|bar| unit.rsplit_once(bar));
    marked.or_else(|| unit.rsplit_once(SEPARATORS).filter(is_rate))
}

/// Also splits the rates that have a name of their own, such as `Hz` and `Mbps`.
fn amount_and_period(unit: &str) -> Option<(&str, &str)> {
    let amount = match &*unit.trim().to_lowercase() {
        "hz" => "ops",
        "khz" => "kops",
        "mhz" => "mops",
        "rps" => "req",
        "fps" => "frames",
        "qps" => "queries",
        "bps" | "kbps" | "mbps" | "gbps" if unit.ends_with("Bps") => unit.trim_end_matches("ps"),
        "bps" => "bit",
        "kbps" => "kbit",
        "mbps" => "mbit",
        "gbps" => "gbit",
        _ => return fraction(unit),
    };
    Some((amount, "s"))
}

/// Returns the factor that converts a value between two units, or `None` if they measure different things.
pub fn factor(from: &str, to: &str) -> Option<f64> {
    let simple = |from: &str, to: &str| {
        let within = |units| Some(size_in(units, from)? / size_in(units, to)?);
        let is_same = from.trim().eq_ignore_ascii_case(to.trim()) && size_in(BITS, from) == size_in(BITS, to);
        [TIMES, SIZES, BITS, OPERATIONS, REQUESTS].into_iter().find_map(within).or(is_same.then_some(1.0))
    };
    // Bits and bytes convert only in rates, since `Mb` of memory usually means megabytes. `mb` may mean either.
    let bytes =
        |name: &str| size_in(BITS, name).or(size_in(SIZES, name).filter(|_| !name.trim().ends_with('b')));
    match (amount_and_period(from), amount_and_period(to)) {
        _ if from == to => Some(1.0),
        (Some(from), Some(to)) => {
            let transferred = || size_in(TIMES, to.1).and(Some(bytes(from.0)? / bytes(to.0)?));
            Some(simple(from.0, to.0).or_else(transferred)? / simple(from.1, to.1)?)
        }
        _ => simple(from, to),
    }
}

/// Returns [`Better::Higher`] for a rate or a score, and `None` for any other unit.
pub fn direction(unit: &str) -> Option<Better> {
    let lower = unit.trim().to_lowercase();
    let is_higher = match amount_and_period(unit) {
        Some((amount, period)) => {
            size_in(TIMES, period).is_some() && size_in(TIMES, amount).is_none() && !is_mishap(amount)
        }
        None => RATES.contains(&&*lower) || SCORES.contains(&&*lower),
    };
    is_higher.then_some(Better::Higher)
}

/// Finds the unit at the end of a column's heading: `load (ms)`, `load [ms]`, `load_ms`, `parse ops/s` or
/// `parse_ops_per_sec`.
pub fn in_heading(heading: &str) -> Option<&str> {
    let is_unit = |text: &&str| {
        // `min` usually stands for the minimum, and a single letter for a variant.
        let is_ambiguous = ["min", "h", "b"].contains(&&*text.to_lowercase());
        let is_amount = |text| [TIMES, SIZES, BITS].into_iter().any(|units| size_in(units, text).is_some());
        !is_ambiguous && is_amount(fraction(text).map_or(*text, |(amount, _)| amount))
            || direction(text).is_some() && !SCORES.contains(&&*text.to_lowercase())
    };
    if let Some(inner) = heading.strip_suffix([')', ']']) {
        return inner.rsplit_once(['(', '[']).map(|(_, unit)| unit.trim()).filter(is_unit);
    }
    let amount = fraction(heading).map_or(heading, |(amount, _)| amount);
    let start = amount.rfind([' ', '_', '.']).map_or(0, |index| index + 1);
    Some(&heading[start..]).filter(|unit| is_unit(unit) && !is_unclear(heading))
}

/// Whether a heading may name a rate or a cost: `insert_rows_s` may be a time, and `disk_ops` a count.
pub fn is_unclear(heading: &str) -> bool {
    let (before, last) = (before_last_word(heading), last_word(heading));
    let may_be_rate = if is_second(last) {
        is_counted(last_word(before)) || ["op", "iter"].contains(&&*last_word(before).to_lowercase())
    } else {
        is_operations(last.trim_matches(['(', ')', '[', ']'])) && !before.is_empty()
    };
    may_be_rate && fraction(heading).is_none() && !is_mishap(heading)
}

/// Returns the direction that the words of a column's heading give, where its unit does not, or gives the wrong one.
pub fn direction_in_heading(heading: &str) -> Option<Better> {
    let lower = heading.to_lowercase();
    let has_word = |words: &[&str]| lower.split(SEPARATORS).any(|word| words.contains(&word));
    let unit = in_heading(heading);
    if let Some(unit) = unit.filter(|unit| direction(unit).is_some()) {
        let before = heading.rsplit_once(unit).map_or("", |(before, _)| before.trim_end_matches(SEPARATORS));
        return FAILED.contains(&&*last_word(before).to_lowercase()).then_some(Better::Lower);
    }
    let is_throughput = has_word(&["throughput"])
        && !has_word(&["time", "latency", "duration", "memory"])
        && !is_mishap(heading)
        && unit.is_none();
    if is_throughput || is_operations(heading) {
        return Some(Better::Higher);
    }
    direction(last_word(heading)).filter(|_| unit.is_none())
}

/// Returns the factor and the unit in which a very small or very large time is easy to read.
pub fn readable(value: f64, unit: &str) -> Option<(f64, &'static str)> {
    let own = size_in(TIMES, unit).filter(|_| value != 0.0 && !(0.1..1e5).contains(&value.abs()))?;
    let (size, spellings) = TIMES[..5].iter().rfind(|(size, _)| *size <= value.abs() * own)?;
    Some((own / size, spellings[0]))
}
