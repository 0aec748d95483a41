//! Measures, thread states and contexts in imports and exports. The tests assemble pprof's bytes from `profile.proto`.

use serde_json::json;
use skink_formats::{chrome_trace, collapsed, cpuprofile, pprof};
use skink_profile::{Measure, Profile, ThreadState, Unit, Wait};

const MIB: i64 = 1 << 20;
const HEAP: [&str; 4] =
    ["alloc_objects/count", "alloc_space/bytes", "inuse_objects/count", "inuse_space/bytes"];

fn number(field: u64, value: i64) -> Vec<u8> {
    let mut bytes = Vec::new();
    prost::encoding::encode_varint(field << 3, &mut bytes);
    prost::encoding::encode_varint(value as u64, &mut bytes);
    bytes
}

fn message(field: u64, content: &[u8]) -> Vec<u8> {
    let mut bytes = number(field, content.len() as i64);
    bytes[0] |= 2;
    [bytes, content.to_vec()].concat()
}

#[derive(Default)]
struct Pprof {
    strings: Vec<String>,
    bytes: Vec<u8>,
    functions: i64,
}

impl Pprof {
    /// Each sample type is `NAME/UNIT`.
    fn new(sample_types: &[&str]) -> Self {
        let empty = Pprof { strings: vec![String::new()], ..Pprof::default() };
        sample_types.iter().fold(empty, |file, text| file.value_type(1, text))
    }

    fn string(&mut self, field: u64, text: &str) -> Vec<u8> {
        self.strings.push(text.to_owned());
        number(field, self.strings.len() as i64 - 1)
    }

    fn value_type(mut self, field: u64, text: &str) -> Self {
        let (name, unit) = text.split_once('/').unwrap();
        let content = [self.string(1, name), self.string(2, unit)].concat();
        self.bytes.extend(message(field, &content));
        self
    }

    fn period(mut self, value_type: &str, period: i64) -> Self {
        self.bytes.extend(number(12, period));
        self.value_type(11, value_type)
    }

    fn default_type(mut self, name: &str) -> Self {
        let field = self.string(14, name);
        self.bytes.extend(field);
        self
    }

    /// Adds a sample with one frame. A label whose value is a number becomes a numeric label.
    fn sample(mut self, function: &str, values: &[i64], labels: &[(&str, &str)]) -> Self {
        self.functions += 1;
        let id = number(1, self.functions);
        let function = [id.clone(), self.string(2, function)].concat();
        let location = [id.clone(), message(4, &id)].concat();
        let mut sample = id;
        sample.extend(values.iter().flat_map(|&value| number(2, value)));
        for (key, value) in labels {
            let value = value.parse().map_or_else(|_| self.string(2, value), |value| number(3, value));
            sample.extend(message(3, &[self.string(1, key), value].concat()));
        }
        self.bytes.extend([message(5, &function), message(4, &location), message(2, &sample)].concat());
        self
    }

    fn read(mut self) -> anyhow::Result<Profile> {
        self.bytes.extend(self.strings.iter().flat_map(|text| message(6, text.as_bytes())));
        skink_formats::read(&mut &self.bytes[..])
    }
}

fn heap() -> Pprof {
    Pprof::new(&HEAP)
        .sample("cache", &[3, 600 * MIB, 2, 512 * MIB], &[("route", "GET /a"), ("bytes", "4096")])
        .sample("parse", &[9, MIB, 0, 0], &[("tag.pid", "x"), ("user", "a"), ("user", "b")])
}

/// Lists every sample of every measure as `MEASURE: LEAF WEIGHT {TAGS}`, sorted.
fn listed(profile: &Profile) -> Vec<String> {
    let mut lines = Vec::new();
    for thread in &profile.threads {
        for (measure, samples) in
            [(&profile.measure, &thread.samples)].into_iter().chain(&thread.other_samples)
        {
            for sample in samples {
                let leaf = &profile.functions[profile.leaf(sample.stack).function].name;
                let tags = sample.context.map(|id| profile.contexts[id].0.clone()).unwrap_or_default();
                lines.push(format!("{}: {leaf} {} {tags:?}", measure.name(), sample.weight));
            }
        }
    }
    lines.sort();
    lines
}

fn through_pprof(profile: &Profile) -> Profile {
    let mut bytes = Vec::new();
    pprof::write(profile, &mut bytes).unwrap();
    skink_formats::read(&mut &bytes[..]).unwrap()
}

fn other(name: &str, unit: Unit) -> Measure {
    Measure::Other { name: name.to_owned(), unit }
}

#[test]
fn a_heap_profile_keeps_its_measures_and_contexts_and_gets_no_time() {
    let imported = heap().period("space/bytes", 524_288).read().unwrap();
    let mut saved = Vec::new();
    skink_profile::firefox::write(&imported, &mut saved).unwrap();
    let (cache, parse) = (r#"{"bytes": "4096", "route": "GET /a"}"#, r#"{"pid": "x", "user": "a, b"}"#);
    let expected = [
        format!("alloc_objects: cache 3 {cache}"),
        format!("alloc_objects: parse 9 {parse}"),
        format!("allocated memory: cache 629145600 {cache}"),
        format!("allocated memory: parse 1048576 {parse}"),
        format!("inuse_objects: cache 2 {cache}"),
        format!("live memory: cache 536870912 {cache}"),
    ];
    for profile in [through_pprof(&imported), skink_formats::read(&mut &saved[..]).unwrap(), imported] {
        assert_eq!(profile.measure, Measure::LiveBytes);
        assert_eq!(listed(&profile), expected);
        let run = &profile.run;
        assert_eq!((run.cpu_us, run.duration_us, run.rate_hz, run.counts.cpu_samples), (0, 0, 0, 0));
        assert!(profile.samples().all(|sample| sample.time_us == 0));
    }
}

#[test]
fn the_shown_measure_is_the_default_type_or_thread_time_or_the_last() {
    let file = |types: &[&str]| Pprof::new(types).sample("f", &[2000, 4000, 6000][..types.len()], &[]);
    let cpu = ["samples/count", "cpu/nanoseconds"];
    for (file, measure, weight, others) in [
        (heap().default_type("alloc_space"), Measure::AllocatedBytes, 601 << 20, 3),
        (file(&cpu), Measure::CpuTime, 4, 0),
        (file(&cpu).default_type("samples"), Measure::CpuTime, 4, 0),
        (file(&["cpu/microseconds", "wall/milliseconds", "space/bytes"]), Measure::ElapsedTime, 4_000_000, 2),
        (file(&["samples/count"]).period("cpu/milliseconds", 10), Measure::CpuTime, 20_000_000, 0),
        (file(&["samples/count"]), other("samples", Unit::Count), 2000, 0),
        (file(&["contentions/count", "delay/nanoseconds"]), other("delay", Unit::Microseconds), 4, 1),
        (file(&["cpu-time/nanoseconds", "alloc-space/bytes"]), Measure::CpuTime, 2, 1),
        (file(&["delay/nanoseconds", "space/bytes"]), other("delay", Unit::Microseconds), 2, 1),
        (file(&["space/KB", "objects/count"]), other("space", Unit::Bytes), 2_048_000, 1),
        (file(&["cpu/ms"]), Measure::CpuTime, 2_000_000, 0),
        (file(&["cpu/Nanosecond"]), Measure::CpuTime, 2, 0),
        (Pprof::new(&HEAP).sample("freed", &[1, 8, 0, 0], &[]), Measure::AllocatedBytes, 8, 1),
        (file(&["alloc_space/count"]), other("alloc_space", Unit::Count), 2000, 0),
    ] {
        let imported = file.read().unwrap();
        for profile in [through_pprof(&imported), imported] {
            let found = (&profile.measure, profile.total_weight(), profile.threads[0].other_samples.len());
            assert_eq!(found, (&measure, weight, others));
            assert_eq!(profile.run.cpu_us > 0, measure.is_thread_time());
        }
    }
}

#[test]
fn waits_keep_their_states_through_pprof() {
    let file = Pprof::new(&["wall/microseconds"])
        .sample("work", &[10], &[])
        .sample("lock", &[20], &[("thread_state", "blocked:lock")])
        .sample("work", &[30], &[("thread_state", "runnable")]);
    let profile = through_pprof(&file.read().unwrap());
    assert_eq!(
        Vec::from_iter(profile.samples().map(|sample| sample.state)),
        [ThreadState::Running, ThreadState::Blocked(Wait::Lock), ThreadState::Runnable]
    );
    assert_eq!(
        (&profile.measure, profile.run.cpu_us, profile.run.duration_us),
        (&Measure::ElapsedTime, 10, 60)
    );
}

#[test]
fn negative_values_are_refused_in_the_shown_measure_and_drop_any_other() {
    let interval = || Pprof::new(&HEAP).sample("f", &[1, 8, 0, -8], &[]);
    assert!(interval().read().unwrap_err().to_string().contains("negative weight"));
    let profile = interval().default_type("alloc_space").read().unwrap();
    assert_eq!(listed(&profile), ["alloc_objects: f 1 {}", "allocated memory: f 8 {}"]);
    assert!(profile.run.warnings.iter().any(|warning| warning.contains("\"live memory\" was left out")));
}

#[test]
fn a_sample_without_its_values_or_its_location_is_left_out() {
    let whole = || Pprof::new(&["cpu/microseconds"]).sample("a", &[1], &[]).sample("b", &[2], &[]);
    let mut without_location = whole();
    without_location.bytes.extend(message(2, &[number(1, 9), number(2, 4)].concat()));
    for (file, cause) in
        [(whole().sample("c", &[], &[]), "fewer values"), (without_location, "no location 9")]
    {
        let profile = file.read().unwrap();
        assert_eq!(listed(&profile), ["CPU time: a 1 {}", "CPU time: b 2 {}"]);
        let warning = profile.run.warnings.last().unwrap();
        assert!(warning.contains("left out 1 of 3 samples") && warning.contains(cause), "{warning}");
    }
}

#[test]
fn bytes_go_into_collapsed_stacks_and_not_into_formats_of_time() {
    let (profile, mut out) = (heap().read().unwrap(), Vec::new());
    for result in [cpuprofile::write(&profile, &mut out), chrome_trace::write(&profile, &mut out)] {
        assert!(result.unwrap_err().to_string().contains("measures live memory. Use --to pprof"));
    }
    collapsed::write(&profile, &mut out).unwrap();
    assert_eq!(out, b"cache 536870912\n");
}

#[test]
fn a_firefox_profile_of_bytes_is_not_time() {
    let thread = |weight_type: &str| {
        json!({
            "stringArray": ["f"], "funcTable": { "name": [0] }, "frameTable": { "func": [0] },
            "stackTable": { "frame": [0], "prefix": [null] },
            "samples": { "stack": [0, 0], "time": [1, 3], "weight": [100, 200], "weightType": weight_type },
        })
    };
    let read = |weight_types: &[&str]| {
        let threads = Vec::from_iter(weight_types.iter().map(|weight_type| thread(weight_type)));
        let file = json!({ "meta": { "preprocessedProfileVersion": 50, "interval": 1 }, "threads": threads });
        skink_formats::read(&mut file.to_string().as_bytes()).unwrap()
    };
    let bytes = read(&["bytes"]);
    assert_eq!((&bytes.measure, bytes.total_weight()), (&other("memory", Unit::Bytes), 300));
    assert_eq!((bytes.run.cpu_us, bytes.run.rate_hz, bytes.run.duration_us), (0, 0, 2000));
    let mixed = read(&["bytes", "samples"]);
    assert_eq!(mixed.measures(), [Measure::CpuTime, bytes.measure]);
    assert_eq!(mixed.total_weight(), 300_000);
}
