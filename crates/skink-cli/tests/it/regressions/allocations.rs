//! Regressions in memory, and the lines that they are traced to.

use serde_json::json;
use xtask::tools::node;

use super::{assert_refused, json, printed};
use crate::support::{Sandbox, assert_contains, assert_near, number};

const MB: f64 = 1e6;

/// The function has no name, and its first line allocates most in both versions. The later one has moved, and its `kept`
/// grows from 16 MB to 48 MB.
fn versions(sandbox: &Sandbox) -> [String; 2] {
    [("old", 0, 1), ("new", 30, 3)].map(|(name, shift, factor)| {
        let script = format!(
            "{}const kept = [];
            Array(500).fill().forEach(() => {{{}
              globalThis.sink = new Array(20000);
              kept.push(new Array({factor} * 4000));
            }});",
            "\n".repeat(shift),
            "\n".repeat(factor - 1)
        );
        std::fs::create_dir(sandbox.path(name)).unwrap();
        sandbox.write(&format!("{name}/app.js"), script);
        format!("{} --no-maglev --no-turbofan {name}/app.js", node(24).display())
    })
}

#[test]
fn the_line_that_allocates_more_is_followed_through_an_edit() {
    let sandbox = Sandbox::new();
    let [old, new] = versions(&sandbox);
    let found = json(&sandbox, 1, &["compare", "--metric=allocated", "--warmup=0", &old, &new]);
    assert_near(number(&found["base"]["median"]), 96.0 * MB, 8.0 * MB);
    assert_near(number(&found["new"]["median"]), 128.0 * MB, 8.0 * MB);
    let line = &found["cause"]["allocating_line"];
    assert_eq!(json!([line["line"], line["before_line"]]), json!([36, 4]), "{found:#}");
    assert_near(number(&line["before_bytes"]), 16.0 * MB, 3.0 * MB);
    assert_near(number(&line["after_bytes"]), 48.0 * MB, 3.0 * MB);
}

#[test]
fn a_higher_peak_has_a_line_as_its_cause() {
    let sandbox = Sandbox::new();
    let [old, new] = versions(&sandbox);
    let said = printed(&sandbox, 1, &["compare", "--metric=memory", "--warmup=0", &old, &new]);
    assert_contains(&said, "Cause: (anonymous) (new/app.js:36) allocates more: from 1");
}

#[test]
fn allocations_that_cannot_be_sampled_are_never_a_value() {
    let sandbox = Sandbox::new();
    assert_refused(
        &sandbox,
        &["compare", "--metric=allocated", "true", "true"],
        "`true` has no sampled allocations",
    );
    let own = format!("{} --heap-prof -e 'Buffer.alloc(1e7)'", node(24).display());
    assert_refused(&sandbox, &["compare", "--metric=allocated", &own, &own], "heap profiler itself");
}
