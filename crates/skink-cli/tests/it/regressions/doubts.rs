//! What `alerts` says where it is unsure, and of a change from zero.

use serde_json::json;
use skink_stats::simulate::{Benchmark, Machine};

use super::{json, printed};
use crate::support::{Sandbox, assert_contains};

const ONE: Benchmark = Benchmark::ONE_MODE;
const ALERTS: [&str; 2] = ["alerts", "history.csv"];

fn with_history(columns: &[(&str, &[f64])]) -> Sandbox {
    let names = String::from_iter(columns.iter().map(|(name, _)| format!(",{name}")));
    let row = |row: usize| {
        format!(
            "\nr{row}{}",
            String::from_iter(columns.iter().map(|(_, values)| format!(",{:.3}", values[row])))
        )
    };
    let sandbox = Sandbox::new();
    sandbox.write(
        "history.csv",
        format!("revision{names}{}", String::from_iter((0..columns[0].1.len()).map(row))),
    );
    sandbox
}

/// Returns the text without its line breaks.
fn said(sandbox: &Sandbox, status: i32) -> String {
    Vec::from_iter(printed(sandbox, status, &ALERTS).split_whitespace()).join(" ")
}

#[test]
fn a_regression_that_is_three_points_old_blames_its_own_revision() {
    let sandbox = with_history(&[("load", &Machine::new(1).series(&[(ONE, 197), (ONE.times(1.2), 3)]))]);
    assert_contains(&said(&sandbox, 1), "r196..r197: 1 regression");
    assert_eq!(
        json(&sandbox, 1, &ALERTS)["series"][0]["alerts"][0]["range"],
        json!({ "previous_revision": "r196", "revision": "r197", "first_index": 197, "last_index": 197 })
    );
}

#[test]
fn a_point_between_the_levels_widens_the_range() {
    let machine = &mut Machine::new(1);
    let clear = machine.series(&[(ONE, 60), (ONE.times(1.3), 60)]);
    let mut blurred = machine.series(&[(ONE, 60), (ONE.times(1.15), 60)]);
    blurred[60] = 107.5;
    let sandbox = with_history(&[("blurred", &blurred)]);
    assert_contains(&said(&sandbox, 1), "r59..r61: 1 regression");
    assert_contains(&said(&sandbox, 1), "most likely at r60");

    let both = said(&with_history(&[("blurred", &blurred), ("clear", &clear)]), 1);
    for part in ["Around r60: 2 regressions", "in r59..r60", "in r59..r61; most likely at r60"] {
        assert_contains(&both, part);
    }
}

#[test]
fn a_second_regression_soon_after_the_first_is_new() {
    let values = Machine::new(1).series(&[(ONE, 100), (ONE.times(1.3), 10), (ONE.times(1.7), 3)]);
    let found = json(&with_history(&[("load", &values)]), 1, &["alerts", "history.csv", "--since=r111"]);
    let alerts = found["series"][0]["alerts"].as_array().unwrap();
    let news = Vec::from_iter(alerts.iter().map(|alert| [&alert["index"], &alert["new"]]));
    assert_eq!(json!(news), json!([[100, false], [110, true]]));
}

#[test]
fn a_short_history_says_what_it_cannot_tell() {
    let values = Machine::new(1).series(&[(ONE, 30), (ONE.times(1.3), 30), (ONE, 30)]);
    let sandbox = with_history(&[("load", &values)]);
    assert_contains(&said(&sandbox, 0), "too short to tell whether these steps are changes");
    assert_contains(&said(&sandbox, 0), "load (-23.2% in r59..r60).");
    let series = &json(&sandbox, 0, &ALERTS)["series"][0];
    assert_eq!(json!([series["undecided"][0]["revision"], series["short"]]), json!(["r30", true]));
    assert_contains(&said(&with_history(&[("load", &values[..60])]), 1), "fewer than 100 points cannot tell");
}

#[test]
fn a_history_that_wanders_is_named() {
    let machine = &mut Machine::new(1);
    let values = machine.series(&[(Benchmark { noise: 0.01, ..ONE }, 300)]);
    let sandbox = with_history(&[("load", &machine.wandering(values, 0.01))]);
    assert_contains(&said(&sandbox, 0), "no one revision is to blame: load.");
    assert_eq!(json(&sandbox, 0, &ALERTS)["series"][0]["wanders"], true);
}

#[test]
fn a_rise_from_zero_has_no_percentage() {
    let sandbox = with_history(&[("allocs", &[[0.0; 12], [3.0; 12]].concat())]);
    assert_contains(&said(&sandbox, 1), "from zero regression allocs 0 to 3.000");
    let alert = &json(&sandbox, 1, &ALERTS)["series"][0]["alerts"][0];
    assert_eq!(json!([alert["percent"], alert["before"], alert["after"]]), json!([null, 0.0, 3.0]));
    let compared = printed(&sandbox, 1, &["compare", "--no-cause", "--pattern=(.+)", "echo 0", "echo 3"]);
    assert_contains(&compared, "changed from zero, so the change has no percentage");
}
