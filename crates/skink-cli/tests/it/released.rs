//! Profiles and histories that a released Skink saved give the figures that it reported for them.
//!
//! `tests/released` has a folder for each format version. In it, `NAME.json.gz` is a profile, and `NAME.report.json.gz` is
//! what `skink report --json` printed for it in that release. `histories` has what `compare --append` wrote, and what
//! `alerts --json` printed for each.

use std::fs::File;
use std::path::{Path, PathBuf};

use serde_json::Value;
use skink_profile::input::Input;

use crate::support::*;

const PROFILES: [&str; 6] = ["record", "wall-ics", "trace", "trace-counts", "gjs", "library"];

fn released(folder: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released").join(folder)
}

/// A later release may add keys to an object, but must keep every value.
#[track_caller]
fn assert_keeps(released: &Value, now: &Value, path: &str) {
    match (released, now) {
        (Value::Object(released), Value::Object(now)) => {
            for (key, value) in released {
                let now = now.get(key).unwrap_or_else(|| panic!("{path}.{key} is missing"));
                assert_keeps(value, now, &format!("{path}.{key}"));
            }
        }
        (Value::Array(released), Value::Array(now)) if released.len() == now.len() => {
            for (index, (released, now)) in released.iter().zip(now).enumerate() {
                assert_keeps(released, now, &format!("{path}[{index}]"));
            }
        }
        _ => assert_eq!(released, now, "{path}"),
    }
}

#[test]
fn version_1_profiles_report_the_same_figures_as_they_are_and_saved_again() {
    let (sandbox, folder) = (Sandbox::new(), released("version-1"));
    for name in PROFILES {
        let mut file = File::open(folder.join(format!("{name}.report.json.gz"))).unwrap();
        let released: Value = serde_json::from_str(&Input::open(&mut file).unwrap().text().unwrap()).unwrap();
        assert!(!released["functions"].as_array().unwrap().is_empty());

        std::fs::copy(folder.join(format!("{name}.json.gz")), sandbox.path("profile.json.gz")).unwrap();
        let report = sandbox.report("").0;
        assert_keeps(&released, &report, name);
        assert_eq!(report["measure"], if ["wall-ics", "trace"].contains(&name) { "elapsed" } else { "cpu" });
        skink_profile::firefox::write(&sandbox.profile(), File::create(sandbox.path("again.json")).unwrap())
            .unwrap();
        assert_keeps(&released, &sandbox.report("again.json").0, name);
    }
}

#[test]
fn released_histories_open_whole() {
    let (sandbox, folder) = (Sandbox::new(), released("histories"));
    for name in ["history.csv", "history.jsonl"] {
        let released =
            serde_json::from_reader(File::open(folder.join(format!("{name}.alerts.json"))).unwrap()).unwrap();
        let output = succeed(sandbox.skink(&["alerts", "--json"]).arg(folder.join(name)));
        assert_keeps(&released, &serde_json::from_slice(&output.stdout).unwrap(), name);

        let content = std::fs::read_to_string(folder.join(name)).unwrap();
        let stored = |line: &str| match serde_json::from_str::<Value>(line) {
            Ok(row) => (row["revision"].as_str().unwrap().to_owned(), number(&row["value"])),
            Err(_) => (
                line.split(',').next().unwrap().to_owned(),
                line.rsplit(',').nth(2).unwrap().parse().unwrap(),
            ),
        };
        let expected =
            Vec::from_iter(content.lines().filter(|line| !line.starts_with("revision")).map(stored));
        let history = skink_series::read(&folder.join(name), &Default::default()).unwrap();
        let points = &history.series[0].points;
        assert_eq!(
            Vec::from_iter(points.iter().map(|point| (point.revision.clone().unwrap(), point.value))),
            expected
        );
        assert!(points.iter().all(|point| point.time.is_some()));
    }
}
