use std::io::{self, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use indexmap::IndexMap;
use prost::Message;
use rustc_hash::FxBuildHasher;
use skink_profile::{Frame, Id, Profile, Table};

use super::{
    CATEGORY_LABEL, File, Function, Label, Line, Location, Mapping, PID_LABEL, Sample, THREAD_LABEL,
    TID_LABEL, ValueType,
};

/// A machine frame and what was inlined into it, the innermost first.
type Lines = Vec<(Id<skink_profile::Function>, Option<u32>)>;

/// Gzipped, as the format asks. A sample for each stack of each thread.
pub fn write(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    let mut strings = Table::default();
    let mut text = |text: &str| strings.add(text.to_owned()).index() as u64;
    text("");
    let time =
        ValueType { name: text(if profile.run.wall { "wall" } else { "cpu" }), unit: text("nanoseconds") };
    let nanoseconds = |us: u64| (us as i64).saturating_mul(1000);
    let mut file = File {
        sample_types: vec![ValueType { name: text("samples"), unit: text("count") }, time],
        time_nanos: nanoseconds(profile.run.started_unix_ms.saturating_mul(1000)),
        duration_nanos: nanoseconds(profile.run.duration_us),
        period_type: Some(time),
        period: 1_000_000_000 / i64::from(profile.run.rate_hz.max(1)),
        ..File::default()
    };

    let mut locations = Table::<Lines>::default();
    for thread in &profile.threads {
        let mut sums = IndexMap::<_, [u64; 2], FxBuildHasher>::default();
        for sample in &thread.samples {
            let [count, us] = sums.entry(sample.stack).or_default();
            (*count, *us) = (*count + 1, *us + sample.weight);
        }
        let about = [
            (THREAD_LABEL, &thread.name),
            (PID_LABEL, &thread.pid.to_string()),
            (TID_LABEL, &thread.tid.to_string()),
        ];
        let about = about.map(|(key, value)| (text(key), text(value)));
        for (stack, [count, us]) in sums {
            let frames = Vec::from_iter(profile.frames_of(stack));
            let location = |own: &[&Frame]| {
                locations.add(own.iter().map(|frame| (frame.function, frame.line)).collect()).index() as u64
                    + 1
            };
            let category = (text(CATEGORY_LABEL), text(profile.categories.name(frames[0].category)));
            file.samples.push(Sample {
                locations: frames.split_inclusive(|frame| frame.inlining.is_none()).map(location).collect(),
                values: vec![count as i64, nanoseconds(us)],
                labels: about.into_iter().chain([category]).map(|(key, text)| Label { key, text }).collect(),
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
        // pprof merges functions by name, so `(anonymous)` and the like get their places.
        let place = profile
            .location(function)
            .filter(|_| function.name.starts_with('(') && function.name.ends_with(')'));
        let (name, system_name) = match place {
            Some(place) => (text(&format!("{} {place}", function.name)), text(&function.name)),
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
