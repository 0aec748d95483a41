//! Chrome traces with V8's profiles, with Hermes's samples, and with slices beside them.

use serde_json::{Value, json};
use skink_profile::{Category, Profile};

use super::{assert_warned, assert_weights, read_json};

pub fn head(tid: u32, id: &str, start: u32) -> Value {
    json!({ "name": "Profile", "ph": "P", "pid": 1, "tid": tid, "id": id, "ts": start, "args": { "data": { "startTime": start } } })
}

/// A profile's first chunk, whose samples are 100 µs apart. Node 2 is the function.
pub fn chunk(writer: u32, id: &str, time: u32, function: &str, samples: &[u32]) -> Value {
    let nodes = json!([
        { "id": 1, "callFrame": { "functionName": "(root)" } },
        { "id": 2, "parent": 1, "callFrame": { "functionName": function } },
    ]);
    let data = json!({ "cpuProfile": { "nodes": nodes, "samples": samples }, "timeDeltas": vec![100; samples.len()] });
    json!({ "name": "ProfileChunk", "ph": "P", "pid": 1, "tid": writer, "id": id, "ts": time, "args": { "data": data } })
}

pub fn hermes() -> Value {
    let sample = |time: u32, tid: &str, frame: u32| json!({ "ts": time.to_string(), "pid": 1, "tid": tid, "weight": "1", "sf": frame });
    // The two ids are equal in their low 32 bits.
    let (main, other) = ("4294967297", "8589934593");
    json!({
        "traceEvents": [
            { "name": "process_name", "ph": "M", "pid": 1, "tid": "-1", "ts": "0", "args": { "name": "hermes" } },
            { "name": "thread_name", "ph": "M", "pid": 1, "tid": main, "ts": "0", "args": { "name": "js" } },
            { "name": "js", "ph": "X", "pid": 1, "tid": main, "ts": "0", "dur": 0 },
        ],
        "samples": [
            sample(1000, main, 2), sample(1000, other, 10), sample(2000, main, 3), sample(3000, main, 4),
            sample(1500, other, 10), sample(4000, main, 1),
        ],
        "stackFrames": {
            "1": { "name": "[root]", "category": "root" },
            "2": { "name": "work(http://host:8081/a(1).js:7:2)", "category": "JavaScript", "funcLine": "5", "funcColumn": "1", "parent": 1 },
            "3": { "name": "work(http://host:8081/a(1).js:9:2)", "category": "JavaScript", "funcLine": "5", "funcColumn": "1", "parent": 1 },
            "4": { "name": "[GC Young Gen]", "category": "Metadata", "parent": 3 },
            "10": { "name": "bare", "category": "JavaScript", "funcVirtAddr": "12", "parent": 1 },
        },
    })
}

/// Returns each thread's id, with the leaf of its first sample and its weight.
fn threads(profile: &Profile) -> Vec<(u32, &str, u64)> {
    let mut threads = Vec::from_iter(profile.threads.iter().map(|thread| {
        let leaf = &profile.functions[profile.leaf(thread.samples[0].stack).function];
        (thread.tid, &*leaf.name, thread.samples.iter().map(|sample| sample.weight).sum())
    }));
    threads.sort();
    threads
}

#[test]
fn overlapping_profiles_of_a_thread_count_once_and_consecutive_ones_add_up() {
    let profile = read_json(&json!([
        chunk(8, "0x2", 2000, "second", &[2; 6]),
        chunk(7, "0x1", 2000, "first", &[2; 4]),
        chunk(9, "0x3", 6000, "third", &[2; 2]),
        head(1, "0x2", 50),
        head(1, "0x1", 0),
        head(1, "0x3", 5000),
    ]))
    .unwrap();
    assert_weights(&profile, &[("first", 400), ("second", 250), ("third", 200)]);
    assert_warned(&profile, "counted once");
}

#[test]
fn profiles_with_equal_ids_keep_their_threads() {
    let chunked = json!([
        head(1, "0x1", 0),
        head(2, "0x1", 10),
        chunk(7, "0x1", 1000, "main", &[2; 3]),
        chunk(8, "0x1", 1010, "worker", &[2; 2]),
        chunk(7, "0x1", 2000, "main", &[2; 3]),
        head(1, "0x1", 3000),
        chunk(9, "0x1", 4000, "again", &[2; 2]),
    ]);
    assert_eq!(threads(&read_json(&chunked).unwrap()), [(1, "main", 800), (2, "worker", 200)]);

    let whole = |tid: u32, node: u32| json!({ "name": "CpuProfile", "ph": "I", "pid": 1, "tid": tid, "args": { "data": { "cpuProfile": super::v8_profile(&[node], &[0]) } } });
    assert_eq!(
        threads(&read_json(&json!([whole(1, 2), whole(2, 3)])).unwrap()),
        [(1, "a", 100), (2, "b", 100)]
    );
}

#[test]
fn chunks_without_their_profile_event_are_read_or_reported() {
    let mut rootless = chunk(8, "0x2", 1000, "lost", &[2; 5]);
    rootless["args"]["data"]["cpuProfile"]["nodes"] = json!([]);
    let profile = read_json(&json!([chunk(7, "0x1", 1000, "kept", &[2; 3]), rootless])).unwrap();
    assert_weights(&profile, &[("kept", 300)]);
    assert_warned(&profile, "left out 5 samples of profiles whose start is not in the trace");
}

#[test]
fn slices_count_only_on_threads_without_samples() {
    let slice = |tid: u32, name: &str| json!({ "name": name, "ph": "X", "pid": 1, "tid": tid, "ts": "100", "dur": 70 });
    let events = json!([
        head(1, "0x1", 0),
        chunk(7, "0x1", 900, "script", &[2; 3]),
        slice(1, "Task"),
        slice(2, "Raster")
    ]);
    let profile = read_json(&events).unwrap();
    assert_eq!(threads(&profile), [(1, "script", 300), (2, "Raster", 70)]);
    assert_eq!(profile.run.rate_hz, 10_000);
    assert_warned(&profile, "For 1 thread without samples");
}

#[test]
fn a_slice_may_lack_its_name_or_its_end() {
    let events = json!([{ "name": "task", "ph": "B", "ts": 0 }, { "ph": "X", "ts": 10, "dur": 5 }]);
    let profile = read_json(&events).unwrap();
    assert_weights(&profile, &[("task", 10), ("task > (anonymous)", 5)]);
    assert_warned(&profile, "1 slice without an end");
}

#[test]
fn thread_ids_beyond_32_bits_stay_apart() {
    let slice = |tid: u64| json!({ "name": "work", "ph": "X", "tid": tid, "ts": 0, "dur": 10 });
    let profile = read_json(&json!([slice(1), slice(1 << 32 | 1), slice(2 << 32 | 1)])).unwrap();
    assert_weights(&profile, &[("work", 30)]);
}

#[test]
fn a_hermes_trace_has_threads_lines_collections_and_idle_time() {
    let (profile, work) = (read_json(&hermes()).unwrap(), "work (http://host:8081/a(1).js:5)");
    assert_weights(
        &profile,
        &[(work, 2000), (&format!("{work} > [GC Young Gen]"), 1000), ("(idle)", 1000), ("bare", 1000)],
    );
    let names = Vec::from_iter(profile.threads.iter().map(|thread| (&*thread.process, &*thread.name)));
    assert_eq!(names, [("hermes", "js"), ("hermes", "")]);
    let leaves = profile.threads[0].samples.iter().map(|sample| profile.leaf(sample.stack));
    assert_eq!(
        Vec::from_iter(leaves.map(|leaf| (leaf.category, leaf.line))),
        [
            (Category::JavaScript, Some(7)),
            (Category::JavaScript, Some(9)),
            (Category::GarbageCollection, None),
            (Category::Waiting, None)
        ]
    );
}
