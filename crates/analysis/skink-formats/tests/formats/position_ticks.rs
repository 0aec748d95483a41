//! The running lines of a `.cpuprofile`.

use serde_json::{Value, json};
use skink_profile::Profile;
use skink_profile::analysis::{Filter, ranked};

use super::read_json;

/// One function, which begins on line 10, with 8 samples of 100 µs.
fn file(url: &str, position_ticks: Value) -> Value {
    let call_frame = json!({ "functionName": "work", "url": url, "lineNumber": 9, "columnNumber": 0 });
    json!({
        "nodes": [{ "id": 1, "callFrame": call_frame, "hitCount": 8, "positionTicks": position_ticks }],
        "startTime": 0, "endTime": 800, "samples": vec![1; 8], "timeDeltas": [0, 100, 100, 100, 100, 100, 100, 100],
    })
}

fn six_and_two() -> Value {
    file("a.js", json!([{ "line": 12, "ticks": 6 }, { "line": 11, "ticks": 2 }]))
}

fn lines(profile: &Profile) -> Vec<(Option<u32>, u64)> {
    ranked(profile.samples().map(|sample| (profile.leaf(sample.stack).line, sample.weight)))
}

#[test]
fn each_line_has_its_share_of_the_whole_and_of_a_range() {
    let mut profile = read_json(&six_and_two()).unwrap();
    assert_eq!(lines(&profile), [(Some(12), 600), (Some(11), 200)]);
    assert_eq!(profile.run.counts.cpu_samples, 8);
    Filter { time_us: Some(400..800), ..Filter::default() }.apply(&mut profile);
    assert_eq!(lines(&profile), [(Some(12), 300), (Some(11), 100)]);
}

#[test]
fn a_profile_with_only_hit_counts_has_lines_too() {
    let mut file = six_and_two();
    (file["samples"], file["timeDeltas"]) = (json!([]), json!([]));
    assert_eq!(lines(&read_json(&file).unwrap()), [(Some(12), 600), (Some(11), 200)]);
}

#[test]
fn ticks_without_a_credible_line_keep_their_time() {
    let lines_of = |url, position_ticks| lines(&read_json(&file(url, position_ticks)).unwrap());
    let mixed = json!([
        { "line": 12, "ticks": 3 }, { "line": 2, "ticks": 1 }, { "line": -1, "ticks": 1 }, { "line": 13, "ticks": -4 },
    ]);
    assert_eq!(lines_of("a.js", mixed), [(None, 500), (Some(12), 300)]);
    assert_eq!(lines_of("", json!([{ "line": 12, "ticks": 8 }])), [(None, 800)]);
    assert_eq!(lines_of("a.js", Value::Null), [(None, 800)]);
}
