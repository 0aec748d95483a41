//! Maps pprof's sample types to measures, and back.

use anyhow::{Context, Result, ensure};
use skink_profile::{Measure, Run, Unit};

use super::proto::{File, ValueType};

/// Real profiles have about a dozen sample types at most.
const MAX_SAMPLE_TYPES: usize = 256;
/// pprof's units by their names in the singular, each with its size in Skink's unit. Any other unit is a count.
const UNITS: [(&[&str], Unit, f64); 8] = [
    (&["nanosecond", "ns"], Unit::Microseconds, 1e-3),
    (&["microsecond", "us"], Unit::Microseconds, 1.0),
    (&["millisecond", "ms"], Unit::Microseconds, 1e3),
    (&["second", "sec", "s"], Unit::Microseconds, 1e6),
    (&["byte", "b"], Unit::Bytes, 1.0),
    (&["kilobyte", "kbyte", "kb"], Unit::Bytes, 1024.0),
    (&["megabyte", "mbyte", "mb"], Unit::Bytes, 1024.0 * 1024.0),
    (&["gigabyte", "gbyte", "gb"], Unit::Bytes, 1024.0 * 1024.0 * 1024.0),
];

/// Other profilers' names for the sample types that Go calls `cpu` and `wall`.
const TIME_ALIASES: [(&str, &str); 6] = [
    ("cpu-time", "cpu"),
    ("cpu_time", "cpu"),
    ("wall-time", "wall"),
    ("wall_time", "wall"),
    ("wallclock", "wall"),
    ("time", "wall"),
];

/// One of the values that each sample has.
pub struct Column {
    pub index: usize,
    pub measure: Measure,
    /// Multiplying a value by this gives the measure's unit.
    pub scale: f64,
}

/// Returns the name and the unit of a measure's sample type, and the factor from a weight to a value.
pub fn sample_type(measure: &Measure) -> (&str, &'static str, i64) {
    let name = match measure {
        Measure::CpuTime => "cpu",
        Measure::ElapsedTime => "wall",
        Measure::AllocatedBytes => "alloc_space",
        Measure::LiveBytes => "inuse_space",
        Measure::PromotedBytes => "promoted_space",
        Measure::FreedBytes => "freed_space",
        Measure::QueuedTime => "queued",
        Measure::PoolTime => "pool",
        Measure::AwaitedTime => "awaited",
        Measure::Other { name, .. } => name,
    };
    match measure.unit() {
        Unit::Microseconds => (name, "nanoseconds", 1000),
        Unit::Bytes => (name, "bytes", 1),
        Unit::Count => (name, "count", 1),
    }
}

/// Returns the name of a measure's period type, and the distance between its samples in the unit of its sample type.
/// Returns `None` if the measure was not sampled at a known distance.
pub fn sampling_period<'a>(measure: &'a Measure, run: &Run) -> Option<(&'a str, i64)> {
    if measure.is_thread_time() {
        Some((sample_type(measure).0, 1_000_000_000 / i64::from(run.rate_hz.max(1))))
    } else if measure.unit() == Unit::Bytes && run.allocation_interval > 0 {
        Some(("space", run.allocation_interval as i64))
    } else {
        None
    }
}

/// Returns a sample type's measure and scale. A well-known name counts only with its proper unit.
fn measure_of(file: &File, value_type: &ValueType) -> Result<(Measure, f64)> {
    let (name, unit) = (file.text(value_type.name)?, file.text(value_type.unit)?);
    let unit = unit.to_lowercase();
    let singular = unit.strip_suffix('s').filter(|stem| stem.len() > 1).unwrap_or(&unit);
    let known_unit = UNITS.iter().find(|(names, ..)| names.contains(&singular));
    let (unit, scale) = known_unit.map_or((Unit::Count, 1.0), |&(_, unit, scale)| (unit, scale));
    let usual_name = TIME_ALIASES.iter().find(|(alias, _)| *alias == name).map_or(&*name, |(_, usual)| usual);
    let known = [
        Measure::CpuTime,
        Measure::ElapsedTime,
        Measure::AllocatedBytes,
        Measure::LiveBytes,
        Measure::PromotedBytes,
        Measure::FreedBytes,
        Measure::QueuedTime,
        Measure::PoolTime,
        Measure::AwaitedTime,
    ]
    .into_iter()
    .find(|known| sample_type(known).0 == usual_name && known.unit() == unit);
    Ok((known.unwrap_or_else(|| Measure::Other { name: name.into_owned(), unit }), scale))
}

/// Returns what the sampling period measures, and its length in microseconds. Returns `None` if it is not a time.
pub fn period(file: &File) -> Option<(Measure, f64)> {
    let (measure, scale) = measure_of(file, file.period_type.as_ref()?).ok()?;
    (measure.unit() == Unit::Microseconds && file.period > 0).then_some((measure, scale * file.period as f64))
}

/// Returns a column for each distinct measure. The first is the one to show by default.
pub fn columns(file: &File) -> Result<Vec<Column>> {
    ensure!(
        file.sample_types.len() <= MAX_SAMPLE_TYPES,
        "it has more than {MAX_SAMPLE_TYPES} sample types, which is the limit"
    );
    let mut columns = Vec::new();
    for (index, value_type) in file.sample_types.iter().enumerate() {
        let (measure, scale) = measure_of(file, value_type)?;
        columns.push(Column { index, measure, scale });
    }

    // A count of samples adds nothing beside a time. Alone, it gives the time if the period is known.
    let counts_samples = |column: &Column| {
        matches!(&column.measure, Measure::Other { name, unit: Unit::Count }
            if ["samples", "sample", "cpu", "wall"].contains(&name.as_str()))
    };
    if columns.iter().any(|column| column.measure.unit() == Unit::Microseconds) {
        columns.retain(|column| !counts_samples(column));
    } else if let Some(period) = period(file)
        && let Some(column) = columns.iter_mut().rfind(|column| counts_samples(column))
    {
        (column.measure, column.scale) = period;
    }

    // A measure that is zero throughout has nothing to show, as live memory has after all was freed.
    let has_values = |column: &Column| {
        file.samples.iter().any(|sample| sample.values.get(column.index).is_some_and(|&value| value != 0))
    };
    if columns.iter().any(has_values) {
        columns.retain(has_values);
    }

    let is_default = |column: &Column| {
        file.default_sample_type != 0
            && file.text(file.sample_types[column.index].name).ok()
                == file.text(file.default_sample_type).ok()
    };
    let shown = (columns.iter().position(is_default))
        .or_else(|| columns.iter().rposition(|column| column.measure.is_thread_time()))
        .or_else(|| columns.iter().rposition(|column| column.measure.unit() == Unit::Microseconds))
        .or_else(|| columns.iter().rposition(|column| column.measure.unit() == Unit::Bytes))
        .or(columns.len().checked_sub(1))
        .context("it is pprof without sample types")?;
    let mut distinct = vec![columns.remove(shown)];
    for column in columns {
        if distinct.iter().all(|earlier| earlier.measure != column.measure) {
            distinct.push(column);
        }
    }
    Ok(distinct)
}
