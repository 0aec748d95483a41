//! The pages of `alerts`, `compare` and `diff` at three widths, and the SVG pictures.

use std::fs;

use serde_json::json;

use super::{drive, skink};
use crate::support::{Sandbox, assert_contains};

/// Noise of up to 1%, without any pattern that could pass for a change.
fn noisy(levels: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut random = fastrand::Rng::with_seed(7);
    levels.into_iter().map(|level| level * (0.99 + 0.02 * random.f64())).collect()
}

fn write_history(sandbox: &Sandbox) {
    let steps = |steps: &[(f64, usize)]| noisy(steps.iter().flat_map(|&(level, count)| vec![level; count]));
    let series = [
        ("tripled", "ms", steps(&[(100.0, 40), (120.0, 39), (360.0, 1)])),
        ("blurred", "ms", steps(&[(100.0, 39), (102.0, 2), (104.0, 39)])),
        ("spike", "ms", steps(&[(100.0, 30), (9000.0, 1), (100.0, 49)])),
        ("huge", "instructions retired", steps(&[(123_456_789_012.0, 40), (150_000_000_000.0, 40)])),
        (
            &"packages/a_long_name_without_spaces".repeat(4),
            "ms",
            noisy((0..400).map(|index| 1.3f64.powi(index / 30))),
        ),
    ];
    let rows = series.iter().flat_map(|(name, unit, values)| {
        let row = move |(index, value)| json!({ "name": name, "unit": unit, "revision": format!("release-2026-nightly-{index:04}"), "value": value });
        values.iter().enumerate().map(row)
    });
    sandbox.write("history.json", json!(Vec::from_iter(rows)).to_string());
}

#[test]
fn charts_and_tables_tell_the_truth_at_every_width() {
    let sandbox = Sandbox::new();
    write_history(&sandbox);
    skink(&sandbox, "alerts history.json --html alerts.html --chart chart.svg");

    let results = [("old", noisy([0.1; 20])), ("young", noisy([0.11; 19].into_iter().chain([9.0])))];
    let results = results.map(|(command, times)| json!({ "command": command, "times": times }));
    sandbox.write("results.json", json!({ "results": results }).to_string());
    skink(&sandbox, "compare results.json --html compare.html");

    // 8% of a long run is far beyond sampling error, and within the spread between runs.
    let stacks = |steady: u32, grew: u32, unsampled: u32| {
        format!(
            "main (a.js:1);steady (a.js:5) {steady}000\nmain (a.js:1);grew (a/long/path/to/the/file/b.js:9) {grew}000\n\
             [not sampled] {unsampled}000\n"
        )
    };
    sandbox.write("before", stacks(40_000, 2000, 1000));
    sandbox.write("after", stacks(43_200, 6000, 9000));
    skink(&sandbox, "diff before after --html diff.html");
    drive(&sandbox, "regressions.mjs", &[]);
}

#[test]
fn a_flame_graph_that_is_too_deep_keeps_its_roots_and_its_leaves() {
    let sandbox = Sandbox::new();
    let stacks = (1200..1210).map(|depth| format!("main;{}hot_leaf 1000\n", "recurse;".repeat(depth)));
    sandbox.write("deep", String::from_iter(stacks));
    skink(&sandbox, "export deep --to svg -o deep.svg");
    let picture = fs::read_to_string(sandbox.path("deep.svg")).unwrap();
    for name in ["main", "[frames left out]", "hot_leaf"] {
        assert_contains(&picture, &format!("<title>{name}: 10.000 ms, 100.00%"));
    }
    assert_eq!(picture.matches("<rect").count(), 201);
}
