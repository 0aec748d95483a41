//! Seeded profiles through each format and back, and files that are odd or damaged. The command's tests have real ones.

mod chrome_traces;
mod damaged_samples;
mod heap_profiles;
mod perf_scripts;
mod position_ticks;

use std::collections::BTreeMap;
use std::io::{self, Read, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};
use skink_formats::{chrome_trace, collapsed, cpuprofile, pprof};
use skink_profile::text::printable;
use skink_profile::*;

type Writer = fn(&Profile, &mut dyn Write) -> io::Result<()>;
const WRITERS: [(&str, Writer); 5] = [
    ("collapsed", collapsed::write),
    ("pprof", pprof::write),
    ("cpuprofile", cpuprofile::write),
    ("trace", chrome_trace::write),
    ("processed", as_another_tools),
];

const NAMES: [&str; 8] = [
    "main",
    "a;b \"c\" 'd'",
    "</script><img onerror=x>",
    "two\nlines\u{1b}[2J",
    "f(int) (x)",
    "é 12",
    "#private",
    "[unknown]",
];

const PERF_SCRIPT: &str = "# captured on: a day
V8 Worker 10/11 [001] 5.002: 3000000 cpu-clock:u:
\t7f00 inner+0x10 (inlined)
\t7f00 ns::outer(int) const+0x10 (/lib/a (deleted))
\t1000 JS:*main /my app/a.js:3:9+0x4 (/tmp/perf-10.map)

V8 Worker 10/11 [001] 5.001: 1000000 cpu-clock:u:
\tffff schedule ([kernel.kallsyms])
  sched.c:12

      short 12 5.003: 2000000 cpu-clock:u:  4005 leaf (/bin/short)
";

fn as_another_tools(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    let mut file: Value =
        serde_json::from_slice(&written(|profile, out| firefox::write(profile, out), profile))?;
    file.as_object_mut().unwrap().remove("skink");
    write!(out, "{file}")
}

fn random_profile(seed: u64) -> Profile {
    let (mut random, mut profile) = (fastrand::Rng::with_seed(seed), Profile::default());
    profile.run.rate_hz = 1000;
    for tid in [7, 8, 8] {
        let mut time_us = 0;
        let sample = |_| {
            let mut stack = None;
            for depth in 0..random.usize(1..7) {
                let index = random.usize(..NAMES.len());
                let (file, line) = (index % 2 == 1).then(|| ("/a (1).js".to_owned(), index as u32)).unzip();
                let function = profile.functions.add(Function {
                    file,
                    line,
                    ..Function::named(NAMES[index], FunctionKind::Guest)
                });
                let inlining = Inlining::at(depth * random.usize(..2), function);
                let frame = Frame {
                    inlining,
                    line: Some(random.u32(1..3)),
                    ..Frame::new(function, Category::JavaScript)
                };
                stack = Some(profile.push_frame(stack, frame));
            }
            time_us += random.u64(..9000);
            Sample::new(time_us, random.u64(1..5000), stack.unwrap())
        };
        let samples = (0..12).map(sample).collect();
        let markers = vec![Marker {
            end_us: Some(9000),
            ..Marker::instant("Minor GC", Category::GarbageCollection, 8000)
        }];
        profile.threads.push(Thread { pid: 7, tid, name: "t".into(), samples, markers, ..Thread::default() });
    }
    profile
}

fn written(write: Writer, profile: &Profile) -> Vec<u8> {
    let mut bytes = Vec::new();
    write(profile, &mut bytes).unwrap();
    bytes
}

fn read(bytes: impl AsRef<[u8]>) -> Result<Profile, String> {
    skink_formats::read(&mut bytes.as_ref()).map_err(|error| error.to_string())
}

fn read_json(json: &Value) -> Result<Profile, String> {
    read(json.to_string())
}

fn gzipped(bytes: &[u8]) -> Vec<u8> {
    let mut gzip = GzEncoder::new(Vec::new(), Compression::default());
    gzip.write_all(bytes).unwrap();
    gzip.finish().unwrap()
}

/// By each stack's names and places, the root first.
fn weights(profile: &Profile) -> BTreeMap<String, u64> {
    let mut weights = BTreeMap::new();
    for sample in profile.samples().filter(|sample| sample.weight > 0) {
        let mut labels = Vec::from_iter(profile.frames_of(sample.stack).map(|frame| {
            let function = &profile.functions[frame.function];
            format!(
                "{}{}",
                printable(&function.name),
                profile.location(function).map_or(String::new(), |at| format!(" ({at})"))
            )
        }));
        labels.reverse();
        *weights.entry(labels.join(" > ")).or_default() += sample.weight;
    }
    weights
}

#[track_caller]
fn assert_weights(profile: &Profile, expected: &[(&str, u64)]) {
    assert_eq!(weights(profile), expected.iter().map(|&(stack, us)| (stack.to_owned(), us)).collect());
}

#[track_caller]
fn assert_refused(result: Result<Profile, String>, complaint: &str) {
    assert!(
        result.as_ref().is_err_and(|error| error.contains(complaint)),
        "{:?} lacks {complaint}",
        result.err()
    );
}

#[track_caller]
fn assert_warned(profile: &Profile, part: &str) {
    let warnings = &profile.run.warnings;
    assert!(warnings.iter().any(|warning| warning.contains(part)), "{warnings:?} lacks {part}");
}

fn v8_profile(samples: &[u32], deltas: &[i32]) -> Value {
    let node = |id: u32, name: &str, children: &[u32]| json!({ "id": id, "callFrame": { "functionName": name }, "children": children });
    let nodes = [node(1, "(root)", &[2, 3]), node(2, "a", &[]), node(3, "b", &[])];
    json!({ "nodes": nodes, "startTime": 1000, "endTime": 1100, "samples": samples, "timeDeltas": deltas })
}

fn gecko(version: u32) -> Value {
    let thread = json!({
        "name": "GeckoMain",
        "stringTable": ["0x1010", "Run (in XUL) + 12", "draw (https://a.test/x.js:3:4)[0]", "ion", "GCMinor"],
        "frameTable": { "schema": { "location": 0, "implementation": 1 }, "data": [[0], [1], [2, 3]] },
        "stackTable": { "schema": { "prefix": 0, "frame": 1 }, "data": [[null, 0], [0, 1], [1, 2]] },
        "samples": { "schema": { "time": 0, "stack": 1 }, "data": [[4, 2], [0, 1], [2, 2], [6, null]] },
        "markers": {
            "schema": { "name": 0, "time": 1, "data": 2 },
            "data": [[4, 1, { "interval": "start" }], [4, 3, { "interval": "end" }]],
        },
    });
    let libs = json!([{ "start": 0x1000, "end": 0x2000, "name": "firefox" }]);
    let process = |start: u32| json!({ "meta": { "version": version, "interval": 2, "startTime": start }, "libs": libs, "threads": [thread] });
    let (mut parent, mut child) = (process(1000), process(1500));
    if version < 5 {
        (parent["libs"], child["libs"]) = (libs.to_string().into(), libs.to_string().into());
        parent["threads"] = json!([thread, child.to_string()]);
    } else {
        parent["processes"] = json!([child]);
    }
    parent
}

fn processed(version: u32) -> Value {
    let mut tables = json!({
        "stringArray": ["main", "work", "a.js"],
        "funcTable": { "name": [0, 1], "isJS": [false, true], "resource": [0, -1], "fileName": [null, 2], "lineNumber": [null, 5] },
        "resourceTable": { "lib": [0] },
        "frameTable": { "func": [0, 1], "inlineDepth": [0, 1] },
        "stackTable": { "frame": [0, 1], "prefix": [null, 0] },
        "samples": { "stack": [1, 0, 1], "time": [3, 1, 2], "weight": [2, 1, 4] },
    });
    let mut file = json!({ "meta": { "preprocessedProfileVersion": version, "interval": 0.5 }, "libs": [{ "name": "app" }] });
    if version < 75 {
        file["threads"] = json!([tables]);
    } else {
        tables["sources"] = json!({ "filename": [2] });
        tables["funcTable"] = json!({ "name": [0, 1], "flags": [0, 25], "resource": [0, 0], "source": [0, 0], "lineNumber": [0, 5] });
        tables["frameTable"] = json!({ "func": [0, 1], "flags": [2, 1], "lib": [0, 0], "line": [0, 0] });
        tables["stackTable"] = json!({ "frame": [0, 1], "prefixOffset": [0, 1] });
        file["threads"] =
            json!([{ "samples": { "stack": [1, 0, 1], "timeDeltas": [3, -2, 1], "weight": [2, 1, 4] } }]);
        file["shared"] = tables;
    }
    file
}

/// One of each kind, with pprof unpacked.
fn files() -> Vec<Vec<u8>> {
    let mut files = Vec::from_iter(WRITERS.map(|(_, write)| written(write, &random_profile(0))));
    let packed = std::mem::take(&mut files[1]);
    flate2::read::GzDecoder::new(&packed[..]).read_to_end(&mut files[1]).unwrap();
    files.extend(
        [gecko(3), gecko(36), processed(24), processed(75)].map(|json| format!("{json:#}").into_bytes()),
    );
    files.extend([PERF_SCRIPT.into(), format!("{:#}", chrome_traces::hermes()).into()]);
    files
}

#[test]
fn export_and_import_keep_stacks_and_weights() {
    for (seed, profile) in (0..20).map(random_profile).enumerate() {
        for (format, write) in WRITERS {
            let again =
                read(written(write, &profile)).unwrap_or_else(|error| panic!("{format}, {seed}: {error}"));
            assert_eq!(weights(&again), weights(&profile), "{format}, {seed}");
            let markers = again
                .threads
                .iter()
                .flat_map(|thread| &thread.markers)
                .filter(|it| it.name == "Minor GC" && it.end_us.is_some());
            assert_eq!(markers.count(), if ["trace", "processed"].contains(&format) { 3 } else { 0 });
        }
    }
}

#[test]
fn collapsed_stacks_are_distinct_lines_of_plain_text() {
    let profile = random_profile(0);
    let text = String::from_utf8(written(collapsed::write, &profile)).unwrap();
    assert_eq!(text.lines().count(), weights(&profile).len());
    assert!(!text.contains('\u{1b}') && !text.contains("a;b"), "{text}");
    assert_weights(
        &read("[unknown];a 2\n\n{x};a\t3  \n[unknown];a 1").unwrap(),
        &[("[unknown] > a", 3), ("{x} > a", 3)],
    );
    assert_weights(&read("a 0.25\nb 2\n").unwrap(), &[("a", 250), ("b", 2000)]);
}

#[test]
fn what_other_tools_mean_by_a_line_an_event_or_a_thread_is_kept() {
    assert_weights(&read("work (a.py:3) 1\nwork (a.py:4) 2\n").unwrap(), &[("work (a.py)", 3)]);
    assert_weights(&read("a 100.5\nb 99.5\n").unwrap(), &[("a", 101), ("b", 99)]);
    let hybrid =
        "a 1 1.0: 5 cpu_core/cycles/P: 10 f (/.konan/a.so)\na 1 1.1: 5 cpu_atom/cycles/P: 20 g (/b.ko)\n";
    let profile = read(hybrid).unwrap();
    assert_eq!(
        Vec::from_iter(profile.samples().map(|it| profile.leaf(it.stack).category)),
        [Category::Native, Category::System]
    );
    let open_trace = r#"[{"ph": "B", "name": "main", "tid": "one", "ts": 0}, {"ph": "X", "name": "a", "tid": "one", "ts": 5, "dur": 10},
        {"ph": "X", "name": "b", "tid": "two", "ts": 6, "dur": 14},"#;
    assert_weights(&read(open_trace).unwrap(), &[("main", 10), ("main > a", 10), ("b", 14)]);
}

#[test]
fn unordered_samples_and_negative_deltas_do_not_shift_the_totals() {
    for (samples, deltas) in [
        ([2, 3, 2, 3], [0, 10, 20, 30]),
        ([2, 2, 3, 3], [0, 30, -20, 50]),
        ([3, 2, 3, 2], [60, -30, -20, -10]),
    ] {
        assert_weights(&read_json(&v8_profile(&samples, &deltas)).unwrap(), &[("a", 40), ("b", 60)]);
    }
}

#[test]
fn old_and_new_firefox_profiles_read_alike() {
    for profile in [3, 36].map(|version| read_json(&gecko(version)).unwrap()) {
        let native = "0x10 (firefox) > Run (XUL)";
        assert_weights(
            &profile,
            &[(native, 4000), (&format!("{native} > draw (https://a.test/x.js:3)"), 8000)],
        );
        let marker = &profile.threads[1].markers[0];
        assert_eq!(
            (marker.category, marker.start_us, marker.end_us),
            (Category::GarbageCollection, 501_000, Some(503_000))
        );
        assert_eq!(Vec::from_iter(profile.tiers.values()), [&Tier("Ion".into())]);
    }
    for profile in [24, 75].map(|version| read_json(&processed(version)).unwrap()) {
        assert_weights(&profile, &[("main (app)", 500), ("main (app) > work (a.js:5)", 3000)]);
        assert!(profile.leaf(profile.threads[0].samples[2].stack).inlining.is_some());
    }
}

#[test]
fn perf_script_has_threads_tiers_and_inlined_frames() {
    let profile = read(PERF_SCRIPT).unwrap();
    let deep = "main (/my app/a.js:3) > ns::outer(int) const (a (deleted)) > inner";
    assert_weights(&profile, &[(deep, 3000), ("schedule ([kernel.kallsyms])", 1000), ("leaf (short)", 2000)]);
    let Thread { pid: 10, tid: 11, name, samples, .. } = &profile.threads[0] else { panic!() };
    assert!(name == "V8 Worker" && profile.leaf(samples[0].stack).category == Category::System);
    assert!(
        profile.leaf(samples[1].stack).inlining.is_some()
            && profile.tiers.find(&Tier("TurboFan".into())).is_some()
    );
}

#[test]
fn gzip_line_endings_and_byte_order_marks_change_nothing() {
    for file in files() {
        let mut variants = vec![gzipped(&file)];
        if let Some(text) = str::from_utf8(&file).ok().filter(|text| !text.contains('\0')) {
            let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
            variants.extend([
                windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
                gzipped(windows.as_bytes()),
                windows.into(),
                text.replace('\n', "\r").into(),
            ]);
        }
        let clean = read(&file).unwrap();
        assert!(
            variants.iter().all(|variant| read(variant).as_ref() == Ok(&clean)),
            "{:?}",
            clean.run.imported_from
        );
    }
}

#[test]
fn a_file_that_is_cut_short_is_refused() {
    for file in files() {
        let packed = gzipped(&file);
        (2..packed.len()).step_by(97).for_each(|length| assert_refused(read(&packed[..length]), "cut short"));
        if file.starts_with(b"{") {
            (1..file.len() - 2)
                .step_by(97)
                .for_each(|length| assert_refused(read(&file[..length]), "cut short"));
        }
    }
    assert_refused(read(&files()[1][..500]), "cut short");
    assert_refused(read("a;b 1\na;c"), "cut short, in line 2");
    assert_refused(read(&PERF_SCRIPT[..80]), "cut short, in line 3");
}

#[test]
fn indexes_cycles_and_versions_are_checked() {
    let with = |mut json: Value, pointer: &str, value: Value| {
        *json.pointer_mut(pointer).unwrap() = value;
        read_json(&json)
    };
    let v8 = || v8_profile(&[2], &[0]);
    for (result, complaint) in [
        (with(v8(), "/samples/0", json!(9)), "node 9"),
        (with(v8(), "/nodes/1/children", json!([1])), "cycle"),
        (with(v8(), "/nodes/1/children", json!([3])), "two parents"),
        (with(v8(), "/timeDeltas", json!([])), "sample 0 has no time delta"),
        (with(gecko(36), "/threads/0/stackTable/data/0/0", json!(2)), "cycle"),
        (with(gecko(36), "/threads/0/frameTable/data/0/0", json!(9)), "no row 9"),
        (with(processed(24), "/threads/0/stackTable/prefix/1", json!(1)), "cycle"),
        (with(processed(24), "/threads/0/samples/stack", json!([9, 0, 9])), "no row 9"),
        (with(processed(24), "/threads/0/samples/weight/1", json!(-9)), "negative weight"),
        (with(processed(75), "/shared/stackTable/prefixOffset/1", json!(5)), "not an earlier one"),
        (read_json(&gecko(37)), "version 37 of the Gecko format"),
        (read_json(&processed(76)), "version 76 of the processed format"),
        (read("f;".repeat(100_001) + " 1"), "more than 100000 frames"),
        (read("a 1\nb one\n"), "line 2 does not end in a weight"),
        (read("a 1 2\nb 3 4\n"), "two weights"),
        (read(r#"{"snapshot": {}, "nodes": [1, 2]}"#), "it is a heap snapshot"),
        (read(r#"{"head": {}}"#), "old form"),
        (read("PERFILE2"), "perf script"),
    ] {
        assert_refused(result, complaint);
    }
}

#[test]
fn a_gzip_bomb_and_an_endless_file_are_refused() {
    let spaces = gzipped(&vec![b' '; 4 << 20]);
    assert_refused(read([gzipped(br#"{"a":"#), spaces.repeat(2000)].concat()), "300 times its size");
    assert!(
        skink_formats::read(&mut io::repeat(0))
            .is_err_and(|error| error.to_string().contains("not a profile"))
    );
}

#[test]
fn a_damaged_file_is_refused_or_can_be_exported() {
    let (files, mut refused) = (files(), 0);
    for seed in 0..1500 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut bytes = files[seed as usize % files.len()].clone();
        let start = random.usize(..bytes.len());
        let index = (start..bytes.len())
            .find(|&index| bytes[index].is_ascii_digit())
            .filter(|_| random.bool())
            .unwrap_or(start);
        let damage = ["0", "1", "7", "-1", "4294967296", "1e308", "null", "\n", "\u{7f}"];
        bytes.splice(index..=index, damage[random.usize(..damage.len())].bytes());
        match read(&bytes) {
            Ok(profile) if !profile.measure.is_thread_time() => {
                assert!(!written(pprof::write, &profile).is_empty())
            }
            Ok(profile) => assert!(!written(WRITERS[random.usize(..4)].1, &profile).is_empty()),
            Err(_) => refused += 1,
        }
    }
    assert!((300..1400).contains(&refused), "{refused}");
}

#[test]
fn json_that_is_not_unicode_is_refused() {
    assert_refused(read(b"{\"a\": \"\xff\"}"), "byte 7 is not UTF-8");
    assert_refused(read(b"{\"a\": \"\xc3"), "cut short");
    let utf16 = |units: &[u16]| {
        Vec::from_iter("\u{feff}{\"".encode_utf16().chain(units.iter().copied()).flat_map(u16::to_be_bytes))
    };
    assert_refused(read(utf16(&[0xd800, 0x22])), "not valid UTF-16");
    assert_refused(read(utf16(&[0xd800])), "cut short");
    assert_weights(&read(b"caf\xe9 1\n").unwrap(), &[("caf\u{fffd}", 1)]);
}
