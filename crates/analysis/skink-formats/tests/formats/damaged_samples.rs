//! In every format, a few damaged samples cost a warning and their own weight, and many are refused.

use serde_json::json;

use super::chrome_traces::{chunk, head, hermes};
use super::{
    PERF_SCRIPT, assert_refused, assert_warned, assert_weights, gecko, processed, read, read_json, v8_profile,
};

#[test]
fn a_sample_of_a_missing_node_gives_its_time_to_no_other() {
    let trace =
        |samples: &[u32]| read_json(&json!([head(1, "0x1", 0), chunk(7, "0x1", 900, "work", samples)]));
    let profile = trace(&[2, 2, 2, 9, 2, 2]).unwrap();
    assert_weights(&profile, &[("work", 500)]);
    assert_warned(&profile, "left out 1 of 6 samples as damaged. The first: a sample is of node 9");
    assert_refused(trace(&[2, 9, 9, 2]), "2 of 4 samples cannot be read");

    let mut file = v8_profile(&[2, 3, 3], &[0, 10, 20]);
    file["samples"][1] = json!(null);
    assert_weights(&read_json(&file).unwrap(), &[("a", 10), ("b", 70)]);
}

#[test]
fn a_chunk_that_lacks_a_delta_does_not_shift_the_next() {
    let mut short = chunk(7, "0x1", 900, "work", &[2; 3]);
    short["args"]["data"]["timeDeltas"] = json!([100, 100]);
    let profile =
        read_json(&json!([head(1, "0x1", 0), short, chunk(7, "0x1", 1900, "work", &[2; 2])])).unwrap();
    assert_weights(&profile, &[("work", 400)]);
    assert_warned(&profile, "sample 2 has no time delta");
}

#[test]
fn a_missing_child_is_harmless_and_a_missing_parent_is_marked() {
    let mut file = v8_profile(&[2, 3], &[0, 40]);
    file["nodes"][0]["children"] = json!([2, 8]);
    file["nodes"][2]["parent"] = json!(9);
    assert_weights(&read_json(&file).unwrap(), &[("a", 40), ("[incomplete stack] > b", 60)]);
}

#[test]
fn a_trace_loses_only_its_damaged_slices_and_samples() {
    let slice = |name: &str, time| json!({ "name": name, "ph": "X", "ts": time, "dur": 5, "cat": null });
    let profile =
        read_json(&json!([slice("a", json!(0)), slice("b", json!("soon")), slice("c", json!(9))])).unwrap();
    assert_weights(&profile, &[("a", 5), ("c", 5)]);
    assert_warned(&profile, "the time of a slice of \"b\" is not a number");

    let mut file = hermes();
    file["samples"][2]["sf"] = json!(99);
    let profile = read_json(&file).unwrap();
    assert_eq!(profile.total_weight(), 4000);
    assert_warned(&profile, "stack frame \"99\"");
}

#[test]
fn a_firefox_profile_loses_only_its_damaged_samples() {
    let (mut without_stack, mut without_time) = (processed(24), gecko(36));
    without_stack["threads"][0]["samples"]["stack"][1] = json!(9);
    without_time["threads"][0]["samples"]["data"][0][0] = json!(null);
    for (file, weight, cause) in [(without_stack, 3000, "no row 9"), (without_time, 10_000, "has no time")] {
        let profile = read_json(&file).unwrap();
        assert_eq!(profile.total_weight(), weight);
        assert_warned(&profile, cause);
    }
}

#[test]
fn text_formats_lose_only_their_damaged_lines() {
    let profile = read("// made by hand\na 1\nb 2\na 4\n").unwrap();
    assert_weights(&profile, &[("a", 5), ("b", 2)]);
    assert_warned(&profile, "line 1 does not end in a weight");

    for (text, weight, cause) in [
        (
            format!("Warning:\nProcessed 9 events and lost 1 chunks!\n\n{PERF_SCRIPT}"),
            6000,
            "line 2 is neither",
        ),
        (PERF_SCRIPT.replace("\t7f00 ns::", "ns::"), 3000, "line 4 is neither"),
        (PERF_SCRIPT.replace("5.002:", "5.0"), 3000, "line 2 is not a sample's heading"),
    ] {
        let profile = read(text).unwrap();
        assert_eq!(profile.total_weight(), weight);
        assert_warned(&profile, cause);
    }
}
