//! Exports pprof, with a sample type for each measure and a label for each tag.

use std::collections::BTreeMap;
use std::io::{self, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use indexmap::{IndexMap, IndexSet};
use prost::Message;
use rustc_hash::FxBuildHasher;
use skink_profile::{Frame, Id, Measure, Profile, Table, Thread};

use super::proto::{File, Function, Label, Line, Location, Mapping, Sample, ValueType};
use super::{labels, measures};
use crate::Excerpt;

/// A machine frame and what was inlined into it, the innermost first.
type Lines = Vec<(Id<skink_profile::Function>, Option<u32>)>;

/// Writes the profile gzipped, as the format requires. A thread's samples with the same stack, state and context are
/// summed.
pub fn write(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    let mut gzip = GzEncoder::new(out, Compression::fast());
    gzip.write_all(&build(profile, None).encode_to_vec())?;
    gzip.finish().map(drop)
}

/// Returns the message uncompressed, or `None` if the excerpt has no samples.
pub fn encode_excerpt(profile: &Profile, excerpt: &Excerpt) -> Option<Vec<u8>> {
    let file = build(profile, Some(excerpt));
    (!file.samples.is_empty()).then(|| file.encode_to_vec())
}

/// Without an excerpt, the message has the whole profile.
pub fn build(profile: &Profile, excerpt: Option<&Excerpt>) -> File {
    let mut strings = Table::default();
    let mut text = |text: &str| strings.add(text.to_owned()).index() as u64;
    text("");
    let nanoseconds = |us: u64| (us as i64).saturating_mul(1000);
    let mut file = File {
        time_nanos: nanoseconds(profile.run.started_unix_ms.saturating_mul(1000)),
        duration_nanos: nanoseconds(profile.run.duration_us),
        ..File::default()
    };

    // The main measure comes last, which is the default for tools that ignore `default_sample_type`.
    let others = profile.threads.iter().flat_map(|thread| thread.other_samples.keys());
    let columns = match excerpt {
        Some(excerpt) => IndexSet::<_>::from_iter(excerpt.measures),
        None => IndexSet::from_iter(others.chain([&profile.measure])),
    };
    let main = excerpt.and_then(|excerpt| excerpt.measures.last()).unwrap_or(&profile.measure);
    // By convention, a count of samples comes first beside a time.
    let has_count = main.is_thread_time();
    if has_count {
        file.sample_types.push(ValueType { name: text("samples"), unit: text("count") });
    }
    for &measure in &columns {
        let (name, unit, _) = measures::sample_type(measure);
        let value_type = ValueType { name: text(name), unit: text(unit) };
        file.sample_types.push(value_type);
        if let Some((name, period)) = measures::sampling_period(measure, &profile.run)
            && (measure.is_thread_time() || file.period_type.is_none())
        {
            file.period_type = Some(ValueType { name: text(name), unit: value_type.unit });
            file.period = period;
        }
        if measure == main && columns.len() > 1 {
            file.default_sample_type = value_type.name;
        }
    }

    let mut locations = Table::<Lines>::default();
    // Stacks that differ only in their tiers have the same locations, and an excerpt's threads have the same labels.
    let mut merged = IndexMap::<(Vec<u64>, Vec<Label>), Vec<i64>, FxBuildHasher>::default();
    for thread in &profile.threads {
        let mut sums = IndexMap::<_, Vec<i64>, FxBuildHasher>::default();
        for (&measure, column) in columns.iter().zip(usize::from(has_count)..) {
            let (_, _, factor) = measures::sample_type(measure);
            for sample in
                samples_of(profile, thread, measure).filter(|sample| excerpt.is_none() || sample.weight > 0)
            {
                let key = (sample.stack, sample.state, sample.context);
                let values = sums.entry(key).or_insert_with(|| vec![0; file.sample_types.len()]);
                values[column] = values[column].saturating_add((sample.weight as i64).saturating_mul(factor));
                if has_count && measure == main {
                    values[0] += 1;
                }
            }
        }
        let (pid, tid) = (thread.pid.to_string(), thread.tid.to_string());
        for ((stack, state, context), values) in sums {
            let frames = Vec::from_iter(profile.frames_of(stack));
            let location = |own: &[&Frame]| {
                locations.add(own.iter().map(|frame| (frame.function, frame.line)).collect()).index() as u64
                    + 1
            };
            let mut label =
                |key: &str, value: &str| Label { key: text(key), text: text(value), ..Label::default() };
            let mut sample_labels = Vec::new();
            if excerpt.is_none() {
                sample_labels.extend([
                    label(labels::THREAD, &thread.name),
                    label(labels::PID, &pid),
                    label(labels::TID, &tid),
                    label(labels::CATEGORY, profile.categories.name(frames[0].category)),
                ]);
            }
            if let Some(name) = labels::state_name(state) {
                sample_labels.push(label(labels::STATE, name));
            }
            let tags = context.into_iter().flat_map(|context| &profile.contexts[context].0);
            let renamed = |key: &String| excerpt.map_or(Some(key.clone()), |excerpt| (excerpt.tag_key)(key));
            for (key, value) in
                BTreeMap::from_iter(tags.filter_map(|(key, value)| Some((renamed(key)?, value))))
            {
                sample_labels.push(label(&labels::tag_key(&key), value));
            }
            let stack = frames.split_inclusive(|frame| frame.inlining.is_none()).map(location).collect();
            let totals = merged.entry((stack, sample_labels)).or_insert_with(|| vec![0; values.len()]);
            totals.iter_mut().zip(values).for_each(|(total, value)| *total = total.saturating_add(value));
        }
    }
    file.samples.extend(merged.into_iter().map(|((locations, labels), values)| Sample {
        locations,
        values,
        labels,
    }));

    let mut functions = Table::default();
    for (lines, id) in locations.values().zip(1..) {
        let library = lines.last().and_then(|&(host, _)| profile.functions[host].library);
        let line = |&(function, line): &(_, Option<u32>)| Line {
            function: functions.add(function).index() as u64 + 1,
            line: line.unwrap_or(0).into(),
        };
        let mapping = library.map_or(0, |library| library.index() as u64 + 1);
        file.locations.push(Location { id, mapping, address: 0, lines: lines.iter().map(line).collect() });
    }
    for (function, id) in functions.values().map(|&function| &profile.functions[function]).zip(1..) {
        let own_name = excerpt.map_or(&*function.name, |excerpt| (excerpt.function_name)(&function.name));
        // pprof merges functions by name, so `(anonymous)` and the like get their source locations appended.
        let location_text = profile
            .location(function)
            .filter(|_| function.marks_loading() || (own_name.starts_with('(') && own_name.ends_with(')')));
        let (name, system_name) = match location_text {
            Some(location_text) => (text(&format!("{own_name} {location_text}")), text(own_name)),
            None => (text(own_name), 0),
        };
        let (path, start_line) =
            (text(function.file.as_deref().unwrap_or_default()), function.line.unwrap_or(0).into());
        file.functions.push(Function { id, name, system_name, file: path, start_line });
    }
    for (library, id) in profile.libraries.values().zip(1..) {
        file.mappings.push(Mapping {
            id,
            file: text(&library.path),
            build_id: text(&library.build_id),
            has_functions: true,
        });
    }
    file.strings = strings.values().map(|text| text.as_bytes().to_vec()).collect();
    file
}

/// Where elapsed time was sampled, the samples of running threads give the CPU time.
fn samples_of<'a>(
    profile: &Profile,
    thread: &'a Thread,
    measure: &Measure,
) -> impl Iterator<Item = &'a skink_profile::Sample> + use<'a> {
    let stored = |measure: &Measure| {
        if *measure == profile.measure { Some(&thread.samples) } else { thread.other_samples.get(measure) }
    };
    let elapsed =
        stored(&Measure::ElapsedTime).filter(|_| *measure == Measure::CpuTime && stored(measure).is_none());
    stored(measure)
        .into_iter()
        .flatten()
        .chain(elapsed.into_iter().flatten().filter(|sample| sample.is_running()))
}
