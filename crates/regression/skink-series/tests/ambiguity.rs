//! Input that has more than one reading gives the right series, or an error that says how to settle it.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use serde_json::json;
use skink_series::pair::Pair;
use skink_series::time::DateOrder;
use skink_series::{History, Options, read, read_sides, unit};
use skink_stats::Better;
use tempfile::TempDir;

const COUNT: usize = 24;

fn hash(index: usize) -> String {
    format!("{:06x}a", fastrand::Rng::with_seed(index as u64).u32(..1 << 24))
}

fn go(value: usize) -> String {
    format!("BenchmarkA 1 {value} ns/op\n")
}

/// Writes files whose modification times are `step` seconds apart.
fn written(files: impl IntoIterator<Item = (String, String)>, step: u64) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (index, (name, text)) in (0..).zip(files) {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        let time = SystemTime::UNIX_EPOCH + Duration::from_secs(1_700_000_000 + step * index);
        File::options().write(true).open(path).unwrap().set_modified(time).unwrap();
    }
    folder
}

/// Reads a folder in which each file's result is its index.
fn folder(name: impl Fn(usize) -> String, step: u64, options: &Options) -> Result<History, String> {
    let folder = written((0..COUNT).map(|index| (name(index) + ".txt", go(index))), step);
    read(folder.path(), options).map_err(|error| format!("{error:#}"))
}

fn file(text: &str, options: &Options) -> Result<History, String> {
    let folder = written([("a".to_owned(), text.to_owned())], 0);
    read(&folder.path().join("a"), options).map_err(|error| format!("{error:#}"))
}

fn rows(headings: &str, row: impl Fn(usize) -> String) -> String {
    format!("{headings}\n") + &String::from_iter((0..COUNT).map(|index| row(index) + "\n"))
}

fn names(history: &History) -> Vec<&str> {
    history.series.iter().map(|series| &*series.name).collect()
}

fn comparing() -> Options {
    Options { replicates: true, ..Options::default() }
}

/// Returns the pairs that have values on both sides.
fn matched(base: &str, new: &str) -> Vec<Pair> {
    let folder = written([("base", base), ("new", new)].map(|(name, text)| (name.into(), text.into())), 0);
    let paths = ["base", "new"].map(|name| folder.path().join(name));
    let [base, new] = read_sides([&paths[0], &paths[1]], &comparing()).unwrap();
    let mut pairs = Pair::all(base.series, new.series).unwrap();
    pairs.retain(|pair| pair.values.iter().all(|values| !values.is_empty()));
    pairs
}

#[track_caller]
fn assert_in_order(history: Result<History, String>, case: &str) {
    let values = Vec::from_iter(history.expect(case).series.iter().map(|series| series.values()));
    assert_eq!(values, [Vec::from_iter((0..COUNT).map(|index| index as f64))], "{case}");
}

#[test]
fn a_hash_never_decides_the_order() {
    let cases: [fn(usize) -> String; 5] = [
        |index| format!("bench-{}", hash(index)),
        |index| format!("{}-bench", hash(index)),
        |index| format!("x86_64-{}/out", hash(index)),
        |index| format!("{}-{}", ["main", "fix-it", "topic"][index % 3], hash(index)),
        |index| format!("2024-01-{:02}-{}", 1 + index / 4, hash(index)),
    ];
    for name in cases {
        assert_in_order(folder(name, 60, &Options::default()), &name(0));
        assert!(folder(name, 0, &Options::default()).unwrap_err().contains("do not tell their order"));
        assert!(folder(name, 0, &comparing()).is_ok());
    }
    let one_tie = folder(|index| format!("{}-{}", index.max(1), hash(index)), 0, &Options::default());
    assert!(one_tie.unwrap().notes[0].contains("The order of 2 revisions"));
}

#[test]
fn numbers_and_dates_in_names_give_the_order() {
    fn day(index: usize) -> (usize, usize) {
        ((19 + index) % 31 + 1, 1 + (19 + index) / 31)
    }
    let cases: [fn(usize) -> String; 15] = [
        |it| format!("{:02}-{:02}-2024", day(it).0, day(it).1),
        |it| format!("bench_{}.{}.2024_{}", day(it).0, day(it).1, hash(it)),
        |it| format!("{:02}-{:02}-24", day(it).0, day(it).1),
        |it| format!("24-{:02}-{:02}", day(it).1, day(it).0),
        |it| format!("{:02}{:02}2024", day(it).0, day(it).1),
        |it| format!("{}-{}-2024", ["Jan", "Feb"][day(it).1 - 1], day(it).0),
        |it| format!("12-{}-{}", 20 + it % 12, 2023 + it / 12),
        |it| format!("{:02}-{}", 1 + it % 12, 2023 + it / 12),
        |it| format!("01-{:02}-{}", 1 + it % 12, 2023 + it / 12),
        |it| format!("2024-01-{:02}-20{:02}", 1 + it / 2, it),
        |it| format!("v{}.{}.0", 1 + it / 12, it % 12),
        |it| format!("nightly{}-{}", 7 + it / 2, it % 2),
        |it| format!("{it}-{}", ["fix-parser", "update", "revert"][it % 3]),
        |it| if it + 1 < COUNT { format!("bench-{it}") } else { "latest".to_owned() },
        |it| format!("{it}/{}", ["out", "bench"][it / 12]),
    ];
    for name in cases {
        assert_in_order(folder(name, 0, &Options::default()), &name(0));
    }
    let either = |index: usize| format!("{:02}-{:02}-2024", 1 + index % 12, 1 + index / 12);
    assert!(folder(either, 0, &Options::default()).unwrap_err().contains("--dates dmy"));
    assert_in_order(
        folder(either, 0, &Options { dates: Some(DateOrder::DayFirst), ..Options::default() }),
        "",
    );
}

#[test]
fn the_revision_has_one_position_in_all_names() {
    let commit = |index| if index == 16 { "1234567".to_owned() } else { hash(index) };
    for pattern in ["N-H", "N-H-deadbeefcafe", "deadbeefcafe-N-H", "N_H_20240101_120000", "1700000N-H"] {
        let name = |index| pattern.replace('N', &format!("{index:03}")).replace('H', &commit(index));
        let history = folder(name, 0, &Options::default()).unwrap();
        let revisions = history.series[0].points.iter().map(|point| point.revision.clone().unwrap());
        assert!(revisions.eq((0..COUNT).map(commit)), "{pattern}");
    }
}

#[test]
fn platforms_in_a_folder_are_never_pooled() {
    let read = |pattern: &str, labels: [&str; 2], options: &Options| {
        let name = |index: usize| {
            let name = pattern.replace('N', &(index / 2).to_string()).replace('H', &hash(index / 2));
            name.replace('P', labels[index % 2])
        };
        folder(name, 60, options)
    };
    for pattern in ["N/P", "N/P/1", "N/P-1", "N-P", "P-N", "H-P", "P-H", "N-H-P", "N/P-H", "N/P-10N"] {
        for labels in [["linux", "mac"], ["node20", "node22"], ["arm64", "x86-64"]] {
            let history = read(pattern, labels, &Options::default()).unwrap();
            assert_eq!(names(&history), labels.map(|label| format!("BenchmarkA file={label}")), "{pattern}");
            let [one, other] = [0, 1].map(|index| &history.series[index].points[5]);
            assert_eq!((one.value, other.value, &one.revision), (10.0, 11.0, &other.revision), "{pattern}");
        }
    }
    let versions = read("N-P", ["macos-14", "ubuntu-22.04"], &Options::default()).unwrap();
    assert_eq!(names(&versions), ["BenchmarkA file=macos-14", "BenchmarkA file=ubuntu-22-04"]);
    for labels in [["1", "2"], ["a", "b"], ["run1", "run2"], ["out-0", "out-1"], ["first", "second"]] {
        assert_eq!(names(&read("N/P", labels, &Options::default()).unwrap()), ["BenchmarkA"], "{labels:?}");
    }
    for labels in [["linux", "mac"], ["node20", "node22"], ["macos-14", "ubuntu-22.04"]] {
        for options in [Options::default(), comparing()] {
            assert!(read("P/N", labels, &options).unwrap_err().contains("give one at a time"), "{labels:?}");
        }
    }
    assert!(read("P", ["linux", "mac"], &comparing()).is_err());
    assert!(read("P", ["tmp.Xq", "tmp.Zr"], &comparing()).is_ok());
}

#[test]
fn an_added_benchmark_does_not_rename_the_others() {
    let package = |name: &str, value| format!("pkg: {name}\n{}", go(value));
    let jmh = |modes: &[&str]| {
        let metric = json!({ "score": 1, "scoreUnit": "ns/op", "rawData": [[1]] });
        let benchmark = |mode| json!({ "benchmark": "f", "mode": mode, "primaryMetric": metric });
        json!(Vec::from_iter(modes.iter().map(benchmark))).to_string()
    };
    let table = |text: &str| text.to_owned();
    for (base, new, name) in [
        (package("a", 1), package("a", 3) + &package("b", 2), "BenchmarkA pkg=a"),
        (package("a", 1), package("a/v2", 3), "BenchmarkA"),
        (jmh(&["avgt"]), jmh(&["avgt", "sample"]), "f mode=avgt"),
        (table("name,threads,ms\na,1,5\n"), table("name,threads,ms\na,1,5\na,2,6\n"), "a threads=1"),
        (table("name,ms\na,5\n"), table("name,ms,kb\na,5,6\n"), "a/ms"),
    ] {
        for pairs in [matched(&base, &new), matched(&new, &base)] {
            assert_eq!(Vec::from_iter(pairs.iter().map(|pair| &pair.name)), [name]);
        }
    }
}

#[test]
fn a_heading_gives_a_rate_a_cost_or_an_error() {
    let series = |heading: &str| {
        file(&format!("commit,{heading}\na,1\nb,2\n"), &Options::default()).unwrap().series.remove(0)
    };
    for heading in "ops_sec ops_s req_s rows_s mb_s submissions/s ops-sec Mbps hz".split(' ') {
        let traits = series(heading).traits;
        assert_eq!((traits.unit.as_deref(), traits.better), (Some(heading), Some(Better::Higher)));
    }
    for heading in ["ops", "throughput_ops", "parse_ops_s", "read_mb_s"] {
        assert_eq!(series(heading).traits.better, Some(Better::Higher), "{heading}");
    }
    let costs =
        "load_s tests_sec req_ms cache_misses/s pagefaults/s retries/s failed_requests/s throughput_test_ms";
    for heading in costs.split(' ') {
        let series = series(heading);
        assert!(
            series.traits.better != Some(Better::Higher) && series.check_direction().is_ok(),
            "{heading}"
        );
    }
    for heading in ["insert_rows_s", "disk_ops", "disk (ops)"] {
        let series = series(heading);
        assert!(series.check_direction().unwrap_err().to_string().contains("--higher-is-better"));
        assert_eq!(series.traits.unit, None);
    }
    assert!(
        file("name,value,unit\na,1,ops\n", &Options::default()).unwrap().series[0].check_direction().is_err()
    );
}

#[test]
fn bits_are_not_bytes_and_hertz_are_operations_per_second() {
    for (from, to, factor) in [
        ("MB/s", "Mb/s", Some(8.0)),
        ("Gbps", "MB/s", Some(125.0)),
        ("MBps", "Mbps", Some(8.0)),
        ("Mbit/s", "Mb/s", Some(1.0)),
        ("mb", "MB", Some(1.0)),
        ("Mb", "MB", None),
        ("mb/s", "Mb/s", None),
        ("Hz", "ops/s", Some(1.0)),
        ("kHz", "ops/ms", Some(1.0)),
        ("MHz", "Hz", Some(1e6)),
        ("rps", "requests/sec", Some(1.0)),
        ("Hz", "MB/s", None),
    ] {
        assert_eq!(unit::factor(from, to), factor, "{from} {to}");
    }
}

#[test]
fn google_benchmarks_csv_has_a_unit_for_its_times() {
    let csv = |time: &str| {
        let rows = ["a", "a", "a_mean", "a_stddev"].map(|name| format!("{name},9,{time},5,7\n"));
        "name,iterations,real_time,cpu_time,time_unit,bytes_per_second,swaps\n".to_owned() + &rows.concat()
    };
    let pairs = matched(&csv("500,500,ns"), &csv("2,2,us"));
    let found =
        Vec::from_iter(pairs.iter().map(|it| (&*it.name, it.traits.unit.as_deref(), it.values[0][0])));
    let expected = [
        ("a/real_time", Some("us"), 0.5),
        ("a/cpu_time", Some("us"), 0.5),
        ("a/bytes_per_second", Some("bytes_per_second"), 5.0),
        ("a/swaps", None, 7.0),
    ];
    assert_eq!(found, expected);
}

#[test]
fn the_actions_entries_with_one_name_are_different_benchmarks() {
    let custom = |values: &[Option<u32>]| {
        json!(Vec::from_iter(values.iter().map(|it| json!({ "name": "a", "unit": "ms", "value": it }))))
            .to_string()
    };
    let text = custom(&[Some(1), None, Some(50)]);
    let history = file(&text, &Options::default()).unwrap();
    assert_eq!(names(&history), ["a", "a (3)"]);
    assert!(history.notes[0].contains("--name-column name"));
    let as_table = Options { name_column: Some("name".to_owned()), ..Options::default() };
    assert_eq!(file(&text, &as_table).unwrap().series[0].values(), [1.0, 50.0]);
    assert_eq!(names(&file(&custom(&[Some(1); COUNT]), &Options::default()).unwrap()), ["a"]);
}

#[test]
fn a_setting_splits_only_if_its_values_coexist_or_interleave() {
    type Case = (&'static str, usize, fn(usize) -> String, &'static [&'static str]);
    let cases: [Case; 13] = [
        ("branch", 1, |it| format!("feat-{it}"), &[]),
        ("ref", 2, |it| format!("v1.{}", it / 2), &[]),
        ("branch", 1, |it| ["main", "master"][it / 20].into(), &[]),
        ("threads", 1, |it| (8 + it / 20).to_string(), &[]),
        ("threads", 2, |it| (8 + it * it % 7 / 2).to_string(), &[]),
        ("node_version", 1, |it| ["20", "22"][it / 12].into(), &[]),
        ("trial", 3, |it| (1 + it % 3).to_string(), &[]),
        ("branch", 1, |it| ["main", "try", "main"][it / 8].into(), &["main", "try"]),
        ("browser", 2, |it| ["a", "b"][it % 2].into(), &["a", "b"]),
        ("version", 2, |it| ["node20", "node22"][it % 2].into(), &["node20", "node22"]),
        ("threads", 2, |it| ["1", "2"][it % 2].into(), &["1", "2"]),
        ("threads", 1, |it| ["1", "8"][it % 2].into(), &["1", "8"]),
        ("depth", 2, |it| ["1000", "2000"][it % 2].into(), &["1000", "2000"]),
    ];
    for (heading, rows_per_commit, cell, values) in cases {
        let row = |it: usize| format!("c{},{},{}.5", it / rows_per_commit, cell(it), 900 + it);
        let history = file(&rows(&format!("commit,{heading},ms"), row), &Options::default()).unwrap();
        if values.is_empty() {
            assert_eq!(names(&history), ["ms"], "{heading}");
        } else {
            assert_eq!(names(&history), Vec::from_iter(values.iter().map(|it| format!("ms {heading}={it}"))));
            assert!(history.notes[0].contains(&format!("--ignore-column '{heading}'")));
        }
    }
    let grouped =
        rows("date,branch,ms", |it| format!("2024-01-{:02},b{},1", 1 + it % 12 * 2 + it / 12, it / 12));
    assert_eq!(names(&file(&grouped, &Options::default()).unwrap()), ["ms branch=b0", "ms branch=b1"]);
}

#[test]
fn the_parameters_of_one_revision_are_no_results() {
    let jmh = rows("Benchmark,Mode,Threads,Samples,Score,Score Error (99.9%),Unit,Param: size", |it| {
        format!("f,avgt,1,5,{it}.5,1.2,ns/op,{}", 10 + it % 2 * 10)
    });
    assert_eq!(names(&file(&jmh, &comparing()).unwrap()), ["f Param: size=10", "f Param: size=20"]);
    let looped = rows("name,depth,ms", |it| format!("a,{},{it}.5", 10 + it / 12 * 10));
    assert_eq!(names(&file(&looped, &comparing()).unwrap()), ["a depth=10", "a depth=20"]);
    assert_eq!(names(&file(&looped, &Options::default()).unwrap()), ["a/depth", "a/ms"]);
}

#[test]
fn a_change_with_too_few_values_is_known() {
    let is_unjudged = |base: String, new: String| matched(&base, &new)[0].has_unjudged_change(2.0);
    assert!(is_unjudged(go(100), go(800)) && is_unjudged(go(0), go(1)));
    assert!(!is_unjudged(go(100), go(101)) && !is_unjudged(go(100).repeat(3), go(800).repeat(3)));
}
