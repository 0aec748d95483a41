//! Exports pprof, with a sample type for each measure and a label for each tag.

use std::io::{self, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use indexmap::{IndexMap, IndexSet};
use prost::Message;
use rustc_hash::FxBuildHasher;
use skink_profile::{Frame, Id, Profile, Table};

use super::proto::{File, Function, Label, Line, Location, Mapping, Sample, ValueType};
use super::{labels, measures};

/// A machine frame and what was inlined into it, the innermost first.
type Lines = Vec<(Id<skink_profile::Function>, Option<u32>)>;

/// Writes the profile gzipped, as the format requires. A thread's samples with the same stack, state and context are
/// summed.
pub fn write(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    let mut strings = Table::default();
    let mut text = |text: &str| strings.add(text.to_owned()).index() as u64;
    text("");
    let nanoseconds = |us: u64| (us as i64).saturating_mul(1000);
    let mut file = File {
        time_nanos: nanoseconds(profile.run.started_unix_ms.saturating_mul(1000)),
        duration_nanos: nanoseconds(profile.run.duration_us),
        ..File::default()
    };

    // The profile's own measure comes last, which is the default for tools that ignore `default_sample_type`.
    let others = profile.threads.iter().flat_map(|thread| thread.other_samples.keys());
    let columns = IndexSet::<_>::from_iter(others.chain([&profile.measure]));
    // By convention, a count of samples comes first beside a time.
    let has_count = profile.measure.is_thread_time();
    if has_count {
        file.sample_types.push(ValueType { name: text("samples"), unit: text("count") });
    }
    for &measure in &columns {
        let (name, unit, _) = measures::sample_type(measure);
        let value_type = ValueType { name: text(name), unit: text(unit) };
        file.sample_types.push(value_type);
        if measure.is_thread_time() {
            file.period_type = Some(value_type);
            file.period = 1_000_000_000 / i64::from(profile.run.rate_hz.max(1));
        }
        if *measure == profile.measure && columns.len() > 1 {
            file.default_sample_type = value_type.name;
        }
    }

    let mut locations = Table::<Lines>::default();
    for thread in &profile.threads {
        let mut sums = IndexMap::<_, Vec<i64>, FxBuildHasher>::default();
        for (&measure, column) in columns.iter().zip(usize::from(has_count)..) {
            let is_own = *measure == profile.measure;
            let samples = if is_own { Some(&thread.samples) } else { thread.other_samples.get(measure) };
            let (_, _, factor) = measures::sample_type(measure);
            for sample in samples.into_iter().flatten() {
                let key = (sample.stack, sample.state, sample.context);
                let values = sums.entry(key).or_insert_with(|| vec![0; file.sample_types.len()]);
                values[column] = values[column].saturating_add((sample.weight as i64).saturating_mul(factor));
                if has_count && is_own {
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
            let mut sample_labels = vec![
                label(labels::THREAD, &thread.name),
                label(labels::PID, &pid),
                label(labels::TID, &tid),
                label(labels::CATEGORY, profile.categories.name(frames[0].category)),
            ];
            if let Some(name) = labels::state_name(state) {
                sample_labels.push(label(labels::STATE, name));
            }
            for (key, value) in context.into_iter().flat_map(|context| &profile.contexts[context].0) {
                sample_labels.push(label(&labels::tag_key(key), value));
            }
            file.samples.push(Sample {
                locations: frames.split_inclusive(|frame| frame.inlining.is_none()).map(location).collect(),
                values,
                labels: sample_labels,
            });
        }
    }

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
        // pprof merges functions by name, so `(anonymous)` and the like get their source locations appended.
        let location_text = profile
            .location(function)
            .filter(|_| function.name.starts_with('(') && function.name.ends_with(')'));
        let (name, system_name) = match location_text {
            Some(location_text) => {
                (text(&format!("{} {location_text}", function.name)), text(&function.name))
            }
            None => (text(&function.name), 0),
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

    let mut gzip = GzEncoder::new(out, Compression::fast());
    gzip.write_all(&file.encode_to_vec())?;
    gzip.finish().map(drop)
}
