//! The output of each benchmark tool gives that tool's benchmarks, units and results.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde_json::json;
use skink_series::pair::Pair;
use skink_series::{History, Options, read};
use skink_stats::Better;

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/tools").join(name)
}

fn try_read(path: &Path) -> Result<History, String> {
    read(path, &Options { replicates: true, ..Options::default() }).map_err(|error| format!("{error:#}"))
}

fn try_text(text: impl AsRef<[u8]>) -> Result<History, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, text).unwrap();
    try_read(file.path())
}

/// Describes each series by its name, first value, unit, direction, and numbers of runs and of samples.
fn described(history: &History) -> Vec<String> {
    let lines = history.series.iter().map(|series| {
        let (unit, first) = (series.traits.unit.as_deref().unwrap_or("-"), series.points[0].value);
        let better = if series.traits.better == Some(Better::Higher) { " higher" } else { "" };
        format!(
            "{}: {first:.2e} {unit}{better}, {} {}",
            series.name,
            series.points.len(),
            series.samples.len()
        )
    });
    lines.collect()
}

const FIXTURES: [(&str, &[&str]); 17] = [
    (
        "vitest-3.json",
        &["a.bench.js > json > parse: 1.00e-2 ms, 1 0", "a.bench.js > json > stringify: 1.65e-3 ms, 1 0"],
    ),
    (
        "vitest-5.json",
        &[
            "a.bench.js > json > codec > parse: 1.16e-3 ms, 1 5",
            "a.bench.js > json > codec > stringify: 2.40e-3 ms, 1 5",
        ],
    ),
    ("tinybench-2.json", &["parse: 6.19e-3 ms, 1 5", "stringify: 2.37e-3 ms, 1 5"]),
    ("tinybench-2-tasks.json", &["parse: 6.19e-3 ms, 1 5", "stringify: 2.37e-3 ms, 1 5"]),
    ("tinybench-2-table.json", &["parse: 6.19e3 ns, 1 0", "stringify: 2.37e3 ns, 1 0"]),
    ("tinybench-6.json", &["parse: 2.18e-3 ms, 1 5", "stringify: 2.91e-3 ms, 1 5"]),
    ("tinybench-6-table.json", &["parse: 2.18e3 ns, 1 0", "stringify: 2.91e3 ns, 1 0"]),
    ("mitata.json", &["json/parse: 1.01e3 ns, 1 0", "fill 10: 3.23e2 ns, 1 0", "fill 100: 1.04e3 ns, 1 0"]),
    ("hyperfine.json", &["sleep 0.01: 3.38e-2 s, 3 0", "sleep 0.02: 2.86e-2 s, 3 0"]),
    ("hyperfine-parameters.json", &["sleep 0.01 rev=a: 2.73e-2 s, 3 0", "sleep 0.01 rev=b: 1.78e-2 s, 3 0"]),
    ("google.json", &["BM_Sum/1000: 3.32e1 us, 3 0"]),
    (
        "pytest.json",
        &["test_d.py::test_sum[100]: 1.11e-6 s, 1 5", "test_d.py::test_sum[1000]: 1.67e-5 s, 1 5"],
    ),
    ("criterion", &["parse: 8.70e1 ns, 1 10"]),
    (
        "criterion.txt",
        &["parse: 1.31e2 ns, 1 0", "sum of a range with a long name/fold/1000: 1.45e4 ns, 1 0"],
    ),
    (
        "criterion-bencher.txt",
        &["parse: 8.00e1 ns, 1 0", "sum of a range with a long name/fold/1000: 9.18e3 ns, 1 0"],
    ),
    ("go.jsonl", &["BenchmarkParse-2: 4.45e1 ns/op, 3 0"]),
    (
        "go.txt",
        &[
            "BenchmarkParse-2: 4.76e1 ns/op, 3 0",
            "BenchmarkParse-2 B/op: 0.00e0 B/op, 3 0",
            "BenchmarkParse-2 allocs/op: 0.00e0 allocs/op, 3 0",
            "BenchmarkRepeat/size=64-2: 6.38e2 ns/op, 3 0",
            "BenchmarkRepeat/size=64-2 MB/s: 1.00e2 MB/s higher, 3 0",
            "BenchmarkRepeat/size=64-2 B/op: 6.40e1 B/op, 3 0",
            "BenchmarkRepeat/size=64-2 allocs/op: 1.00e0 allocs/op, 3 0",
        ],
    ),
];

#[test]
fn each_tools_own_output_is_read() {
    for (name, expected) in FIXTURES {
        assert_eq!(described(&try_read(&fixture(name)).unwrap()), expected, "{name}");
    }
    for (name, failed) in [("mitata.json", "broken"), ("google.json", "BM_Broken/repeats:1")] {
        let notes = try_read(&fixture(name)).unwrap().notes;
        assert_eq!(notes, [format!("{failed} was left out, since it failed: no input.")]);
    }
}

#[test]
fn output_that_a_terminal_received_reads_the_same() {
    for name in ["criterion.txt", "criterion-bencher.txt", "go.txt"] {
        let text = fs::read_to_string(fixture(name)).unwrap();
        let coloured =
            String::from_iter(text.lines().map(|line| format!("\r\u{1b}[2K\u{1b}[32m{line}\u{1b}[0m\r\n")));
        assert_eq!(described(&try_text(coloured).unwrap()), described(&try_text(text).unwrap()), "{name}");
    }
}

#[test]
fn a_folder_with_a_file_for_each_revision_is_a_history() {
    for (name, _) in FIXTURES.iter().filter(|(name, _)| name.contains('.')) {
        let folder = tempfile::tempdir().unwrap();
        for revision in ["10-0abcdef", "9-fedcba0"] {
            fs::copy(fixture(name), folder.path().join(format!("{revision}.txt"))).unwrap();
        }
        let [one, both] = [&fixture(name), folder.path()].map(|path| try_read(path).unwrap().series);
        assert_eq!(one.len(), both.len(), "{name}");
        for (one, both) in one.iter().zip(&both) {
            assert_eq!((&both.name, both.values()), (&one.name, one.values().repeat(2)));
            let ends =
                [0, both.points.len() - 1].map(|index| both.points[index].revision.as_deref().unwrap());
            assert_eq!(ends, ["fedcba0", "0abcdef"]);
        }
    }
}

#[test]
fn a_folder_that_is_damaged_or_has_no_order_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let write = |seconds: fn(u64) -> u64| {
        for index in 0..8 {
            let path = folder.path().join(format!("abcdef{index}.json"));
            fs::write(&path, json!([{ "name": "a", "unit": "ms", "value": index }]).to_string()).unwrap();
            let time = SystemTime::UNIX_EPOCH + Duration::from_secs(1_700_000_000 + seconds(index));
            File::options().write(true).open(path).unwrap().set_modified(time).unwrap();
        }
        read(folder.path(), &Options::default()).map_err(|error| format!("{error:#}"))
    };
    assert_eq!(write(|index| index ^ 1).unwrap().series[0].values()[..3], [1.0, 0.0, 3.0]);
    for checkout in [write(|index| index), write(|index| index % 2)] {
        assert!(checkout.unwrap_err().contains("do not tell their order"));
    }
    fs::write(folder.path().join("abcdef3.json"), r#"[{"name": "a", "un"#).unwrap();
    assert!(try_read(folder.path()).unwrap_err().contains("abcdef3.json: it is cut short"));
}

#[test]
fn jmh_has_a_run_for_each_fork_and_a_series_for_each_mode_and_parameter() {
    let benchmark = |mode: &str, size: &str, metric, secondary| json!({ "benchmark": "a.B.sum", "mode": mode, "threads": 1, "params": { "size": size }, "primaryMetric": metric, "secondaryMetrics": secondary });
    let listed =
        |unit| json!({ "score": 3, "scoreError": "NaN", "scoreUnit": unit, "rawData": [[1, 3], [4, 4]] });
    let binned = json!({ "score": 2, "scoreUnit": "us/op", "rawDataHistogram": [[[[1, 3], [5, 1]]]] });
    let profiled = json!({ "gc.alloc.rate": listed("MB/sec"), "gc.alloc.rate.norm": listed("B/op") });
    let file = json!([
        benchmark("thrpt", "1", listed("ops/ms"), json!({})),
        benchmark("sample", "1", binned, json!({})),
        benchmark("avgt", "2", listed("us/op"), profiled),
    ]);
    let expected = [
        "a.B.sum size=1 mode=thrpt: 2.00e0 ops/ms higher, 2 4",
        "a.B.sum size=1 mode=sample: 2.00e0 us/op, 1 1",
        "a.B.sum size=2: 2.00e0 us/op, 2 4",
        "a.B.sum size=2 B/op: 2.00e0 B/op, 2 4",
    ];
    assert_eq!(described(&try_text(file.to_string()).unwrap()), expected);
}

#[test]
fn the_actions_history_has_revisions_suites_and_directions() {
    let entry = |id: &str, tool: &str, value: f64, unit: &str| json!({ "commit": { "id": id }, "date": 1_740_823_200_000u64, "tool": tool, "benches": [{ "name": "a", "value": value, "unit": unit }] });
    let entries = json!({
        "go": [entry("c1", "go", 900.0, "ns/op\t 0 B/op"), entry("c2", "go", 2.0, "us/op")],
        "java": [entry("c1", "jmh", 5.0, "ops/s")],
        "own": [entry("c1", "customBiggerIsBetter", 7.0, "Percent")],
    });
    let data = json!({ "lastUpdate": 1, "entries": entries });
    for text in [format!("window.BENCHMARK_DATA = {data:#}"), data.to_string()] {
        let history = try_text(text).unwrap();
        let expected = [
            "a suite=go: 9.00e2 ns/op, 2 0",
            "a suite=java: 5.00e0 ops/s higher, 1 0",
            "a suite=own: 7.00e0 Percent higher, 1 0",
        ];
        assert_eq!(described(&history), expected);
        let last = &history.series[0].points[1];
        assert_eq!((last.value, last.revision.as_deref()), (2000.0, Some("c2")));
        assert_eq!(last.time.unwrap().to_string(), "2025-03-01T10:00:00Z");
    }
    assert!(try_text("window.BENCHMARK_DATA = {\"entries\": {").unwrap_err().contains("cut short"));
}

#[test]
fn other_documented_forms_are_read() {
    let aggregate = |name: &str, time: &str| {
        format!(
            r#"{{"name": "a_{name}", "run_name": "a", "aggregate_name": "{name}", "real_time": {time}, "cpu_time": 1, "time_unit": "ms"}}"#
        )
    };
    let cases: [(&str, &[&str]); 7] = [
        (
            r#"[{"name": "a", "unit": "req/s", "value": "12.5", "range": "3", "extra": "x"}]"#,
            &["a: 1.25e1 req/s higher, 1 0"],
        ),
        (
            r#"{"a": {"latency": {"value": 88, "lower_value": 80}, "throughput": {"value": 5}, "own": {"value": 1}}}"#,
            &["a/latency: 8.80e1 ns, 1 0", "a/throughput: 5.00e0 ops/s higher, 1 0", "a/own: 1.00e0 -, 1 0"],
        ),
        (
            r#"{"a": [{"parameters": {"n": 2}, "measures": {"latency": {"p99": 9, "median": 4}}}]}"#,
            &["a/latency n=2: 4.00e0 ns, 1 0"],
        ),
        (
            r#"{"reason": "benchmark-complete", "id": "a", "unit": "ns", "iteration_count": [1, 2], "measured_values": [5, 10], "typical": {"estimate": 5}}
               {"reason": "group-complete", "group_name": "a", "benchmarks": ["a"]}"#,
            &["a: 5.00e0 ns, 1 2"],
        ),
        (
            &format!(r#"{{"benchmarks": [{}, {}]}}"#, aggregate("mean", "7"), aggregate("cv", "NaN")),
            &["a: 7.00e0 ms, 1 0"],
        ),
        (
            "pkg: x\nBenchmarkA-8 \tstarting\n 100\t 5 ns/op\npkg: y\nBenchmarkA-8 100 7 ns/op\n",
            &["BenchmarkA-8 pkg=x: 5.00e0 ns/op, 1 0", "BenchmarkA-8 pkg=y: 7.00e0 ns/op, 1 0"],
        ),
        (
            r#"{"results": [{"command": "a", "times": [1]}, {"command": "a", "times": [2]}]}"#,
            &["a: 1.00e0 s, 1 0", "a (2): 2.00e0 s, 1 0"],
        ),
    ];
    for (text, expected) in cases {
        assert_eq!(described(&try_text(text).unwrap()), expected, "{text}");
    }
}

#[test]
fn samples_stand_in_only_for_runs_that_are_missing() {
    let text = fs::read_to_string(fixture("tinybench-6.json")).unwrap();
    let pair = |runs: [usize; 2]| {
        let [base, new] = runs.map(|count| try_text(text.repeat(count)).unwrap().series.remove(0));
        let pair = Pair::of(base, new).unwrap();
        (pair.are_samples, pair.values.map(|values| (values.len(), values.is_sorted())))
    };
    assert_eq!(pair([1, 3]), (true, [(5, false), (15, false)]));
    assert_eq!(pair([3, 4]), (false, [(3, true), (4, true)]));
}

#[test]
fn damaged_output_never_panics_and_gives_only_finite_values() {
    let pieces = ["", "0", "-", "null", "1e308", "\"", "[]", "{}", "\n", " ", "é", "NaN"];
    let texts = Vec::from_iter(FIXTURES.iter().filter_map(|(name, _)| fs::read(fixture(name)).ok()));
    let mut read_count = 0;
    for seed in 0..2000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut bytes = texts[random.usize(..texts.len())].clone();
        let start = random.usize(..bytes.len());
        bytes.splice(
            start..bytes.len().min(start + random.usize(..20)),
            pieces[random.usize(..pieces.len())].bytes(),
        );
        for series in try_text(bytes).map_or(Vec::new(), |history| history.series) {
            assert!(series.values().iter().chain(&series.samples).all(|value| value.is_finite()), "{seed}");
            read_count += 1;
        }
    }
    assert!(read_count > 100);
}
