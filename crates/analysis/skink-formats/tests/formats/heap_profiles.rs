//! V8's `.heapprofile`.

use serde_json::{Value, json};
use skink_formats::{collapsed, heapprofile};
use skink_profile::{Measure, Profile};

use super::{assert_refused, random_profile, read, read_json, written};

/// The keys are in alphabetical order, unlike V8's.
fn file(ordinals: &[u32]) -> Value {
    let node = |name: &str, bytes: u32, children: Value| {
        let call = json!({ "functionName": name, "url": "file:///a.js", "lineNumber": 4, "columnNumber": 0 });
        json!({ "callFrame": call, "children": children, "id": 1, "selfSize": bytes })
    };
    let callees = json!([node("f", 100, json!([])), node("g", 20, json!([]))]);
    let samples = Value::from_iter(ordinals.iter().map(|ordinal| json!({ "ordinal": ordinal })));
    json!({ "head": node("(root)", 0, json!([node("main", 3, callees)])), "samples": samples })
}

fn stacks(profile: &Profile) -> Vec<String> {
    let text = String::from_utf8(written(collapsed::write, profile)).unwrap();
    let mut lines = Vec::from_iter(text.lines().map(str::to_owned));
    lines.sort();
    lines
}

#[test]
fn gaps_in_the_samples_numbers_mean_live_memory() {
    for ordinals in [&[7, 2][..], &[]] {
        let profile = read(format!("{:#}", file(ordinals))).unwrap();
        assert_eq!((profile.measures(), profile.run.warnings.len()), (vec![Measure::LiveBytes], 0));
        let expected =
            ["main (/a.js:5) 3", "main (/a.js:5);f (/a.js:5) 100", "main (/a.js:5);g (/a.js:5) 20"];
        assert_eq!(stacks(&profile), expected);
    }
    let whole = read_json(&file(&[3, 1, 2])).unwrap();
    assert_eq!(whole.measures(), [Measure::AllocatedBytes, Measure::LiveBytes]);
    assert!(whole.run.warnings[0].contains("removed no sample"));
}

#[test]
fn an_export_keeps_its_measure_and_its_stacks_at_any_depth() {
    let deep = read("f (a.js:1);".repeat(50_000) + "g (a.js:2) 8").unwrap();
    for (profile, measure) in [(deep, Measure::LiveBytes), (random_profile(1), Measure::PromotedBytes)] {
        let profile = Profile { measure, ..profile };
        let back = read(written(heapprofile::write, &profile)).unwrap();
        let shape = |profile: &Profile| {
            let mut weights = std::collections::BTreeMap::<_, u64>::new();
            for sample in profile.samples().filter(|sample| sample.weight > 0) {
                let names =
                    profile.frames_of(sample.stack).map(|it| profile.functions[it.function].name.clone());
                *weights.entry(Vec::from_iter(names)).or_default() += sample.weight;
            }
            (profile.measures(), weights)
        };
        assert!(shape(&back) == shape(&profile));
    }
}

#[test]
fn time_is_not_exported_and_damage_is_refused() {
    let error = heapprofile::write(&random_profile(1), &mut Vec::new()).unwrap_err();
    assert!(error.to_string().contains("measures CPU time. Record the program with --alloc"));
    for (pointer, value, complaint) in [
        ("/head/children", json!([]), "without samples"),
        ("/head/children", json!(7), "`children` has the wrong type"),
        ("/head/children/0", json!([]), "`children` has the wrong type"),
        ("/head/children/0", json!({}), "no `callFrame`"),
        ("/head/children/0/selfSize", json!("9"), "`selfSize` has the wrong type"),
        ("/head/children/0/selfSize", json!(-9), "negative weight"),
    ] {
        let mut file = file(&[]);
        *file.pointer_mut(pointer).unwrap() = value;
        assert_refused(read_json(&file), complaint);
    }
    assert_refused(read(&file(&[]).to_string()[..150]), "cut short");
}
