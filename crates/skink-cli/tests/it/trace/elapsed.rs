//! The time of an async function from its first entry to its final exit.

use super::*;

#[test]
fn an_async_functions_elapsed_time_stands_beside_its_running_time() {
    // The probes take their fast paths once the log is full.
    for (engine, limit) in [(node(24), 1000), (node(20), 0), (with(&gjs(), &["-m"]), 1000)] {
        let sandbox = Sandbox::new();
        let target = with(&engine, &[sandbox.copy("elapsed.js", "elapsed.mjs")]);
        let Traced { report, stdout, summary, .. } = sandbox.trace(
            &format!("--exclude untraced* --exclude (anonymous) --exclude now --log-limit {limit}"),
            &target,
        );
        let took: Value = serde_json::from_str(&stdout).expect(&summary);
        for (name, calls) in [("waits", 3), ("rejects", 1), ("streams", 1)] {
            let elapsed = &report.function(name)["elapsed"];
            assert_eq!((report.calls(name), &elapsed["calls"]), (calls, &calls.into()), "{name}");
            // The program's own measurements enclose the probes', however busy the machine is.
            let assert_enclosed = |field: &str, combine: fn(f64, f64) -> f64| {
                let [least, most] = ["inside", "around"]
                    .map(|side| took[side][name].as_array().unwrap().iter().map(number).fold(0.0, combine));
                let found = number(&elapsed[field]);
                assert!((0.99 * least..1.01 * most).contains(&found), "{name}: {elapsed} for {took}");
            };
            assert_enclosed("total_ms", |sum, ms| sum + ms);
            assert_enclosed("worst_ms", f64::max);
            assert_near(number(&elapsed["mean_ms"]), number(&elapsed["total_ms"]) / calls as f64, 0.001);
        }
        let waits = report.function("waits");
        assert!(number(&waits["worst_ms"]) + 90.0 < number(&waits["elapsed"]["worst_ms"]), "{waits}");
        for name in ["hangs", "counts", "(top level)"] {
            assert_eq!((report.calls(name), &report.function(name)["elapsed"]), (1, &Value::Null), "{name}");
        }

        assert_contains(&summary, "Worst  Elapsed  Longest  Function");
        let table = text(&succeed(&mut sandbox.skink(&["report", "--sort", "longest"])).stdout);
        let row = |name| table.lines().find(|line| line.contains(name)).unwrap();
        let first = table.lines().skip_while(|line| !line.contains("Longest")).nth(1).unwrap();
        let longest = ["waits", "rejects", "streams"]
            .into_iter()
            .max_by_key(|name| (1000.0 * number(&report.function(name)["elapsed"]["worst_ms"])) as u64);
        assert_eq!(first, row(longest.unwrap()));
        assert_contains(row("counts"), "-        -  counts");
    }
}
