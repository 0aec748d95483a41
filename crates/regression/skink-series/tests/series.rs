//! Files as people and tools save them give the clean file's series, or an error that names the cause.

use std::fs;
use std::path::Path;

use skink_series::time::{DateOrder, Time};
use skink_series::{Appender, Entry, History, Options, Series, read};
use skink_stats::Better;

const ROWS: usize = 20;

fn read_bytes(bytes: impl AsRef<[u8]>, options: &Options) -> Result<History, String> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("history.csv"), bytes).unwrap();
    read(&folder.path().join("history.csv"), options).map_err(|error| format!("{error:#}"))
}

#[track_caller]
fn series(text: impl AsRef<[u8]>) -> Vec<Series> {
    read_bytes(text, &Options::default()).unwrap().series
}

fn value(row: usize) -> f64 {
    1200.25 + row as f64
}

fn lines(line: impl Fn(usize) -> String) -> String {
    (0..ROWS).map(|row| line(row) + "\n").collect()
}

fn with_dates(date: impl Fn(usize) -> String) -> String {
    "revision,date,load\n".to_owned() + &lines(|row| format!("r{row},{},{}", date(row + 1), value(row)))
}

fn clean() -> String {
    with_dates(|day| format!("2024-03-{day:02}T14:30:00Z"))
}

#[test]
fn a_table_reads_the_same_however_it_was_saved() {
    let (clean, expected) = (clean(), series(clean()));
    assert_eq!((&*expected[0].name, expected[0].values()), ("load", Vec::from_iter((0..ROWS).map(value))));
    assert_eq!(expected[0].points[2].time.unwrap().to_string(), "2024-03-03T14:30:00Z");
    let (heading, rows) = clean.split_once('\n').unwrap();
    let german = clean.replace(',', ";").replace('.', ",");
    let forms = [
        german.clone(),
        german.replace(";1", ";1."),
        german.replace(";1", ";1\u{202f}"),
        clean.replace(",12", ",\"1,2").replace(".25", ".25\""),
        clean.replace(',', "\t").replace('\n', "\r\n"),
        clean.replace(',', "   "),
        format!("\u{feff}sep=,\nNightly results, all of them\nExported,2024-04-01,\n\n{clean}"),
        format!(
            "[nightly] results\n{}\nAverage,,1209.75\nMade by a script\n",
            clean.replace('\n', ",,\n,,\n")
        ),
        format!("{heading}\n{}\n", Vec::from_iter(rows.lines().rev()).join("\n")),
        clean.replace("r9,", &format!("{heading}\nr9,")),
        format!(",{heading},author\n")
            + &lines(|row| format!("{row},{},Ada", rows.lines().nth(row).unwrap())),
        "Commit,When,Benchmark,Value,stddev\n".to_owned()
            + &rows.replace("Z,", "Z,load,").replace('\n', ",0.1\n"),
        lines(|row| {
            format!(
                r#"{{"revision":"r{row}","time":{},"load":{}}}"#,
                1_709_303_400 + row * 86_400,
                value(row)
            )
        }),
        with_dates(|day| format!("{day:02}.03.2024 14:30")),
        with_dates(|day| format!("{day}/3/24 14:30:00")),
        with_dates(|day| format!("3/{day}/2024 2:30 PM")),
        with_dates(|day| format!("\"March {day}, 2024 14:30\"")),
        with_dates(|day| format!("Fri Mar {day} 16:00:00 2024 +0130")),
        with_dates(|day| format!("2024-03-{day:02} 09:30:00.000-05:00")),
        with_dates(|day| format!("202403{day:02}143000")),
        with_dates(|day| format!("{}000", 1_709_217_000 + day * 86_400)),
        with_dates(|day| format!("2024/3/{day},14:30")).replace("date", "date,time"),
    ];
    for form in forms {
        assert_eq!(series(&form), expected, "{form}");
    }
    let utf16 = Vec::from_iter(format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes));
    assert_eq!(series(utf16), expected);
}

#[test]
fn bare_numbers_read_in_any_form() {
    let column = lines(|row| value(row).to_string());
    let list = column.trim().replace('\n', ", ");
    let forms = [
        column.clone(),
        format!("time\n{}", column.replace('.', ",")),
        column.replace('\n', " ms\n"),
        list.clone(),
        format!("[{list}, null]"),
        format!(r#"{{"title": "x", "load": [{list}]}}"#),
        format!(r#"[{{"name": "load", "values": [{list}]}}]"#),
        format!(r#"{{"results": [{{"command": "x", "mean": 1, "times": [{list}], "exit_codes": [0]}}]}}"#),
        "build,time\n".to_owned() + &lines(|row| format!("{},{}", ROWS - row, value(ROWS - 1 - row))),
    ];
    for form in forms {
        assert_eq!(
            Vec::from_iter(series(&form).iter().map(Series::values)),
            [Vec::from_iter((0..ROWS).map(value))],
            "{form}"
        );
    }
}

#[test]
fn what_cannot_be_read_is_named() {
    let clean = clean();
    let hyperfine = r#"{"results": [{"command": "make", "times": [1, 0.1], "exit_codes": [0, 2]}]}"#;
    for (text, complaint) in [
        (
            clean.replace("1202.25", "NaN").replace('\n', "\r\n\r\n"),
            "line 7, under load: NaN is not a result",
        ),
        (clean.replace("1202.25", "failed"), "line 4, under load: failed is not a number"),
        (clean.replace("1202.25", "1e999"), "1e999 is not a number"),
        (clean.replace("1202.25", "1202,25"), "line 4 has 4 cells, and there are 3 headings"),
        (clean.replace("1202.25", "\"1202,25\""), "1200.25 has a decimal point, and 1202,25 a decimal comma"),
        (clean.replace(".25", " ms").replace("1202 ms", "1.2 MB"), "the unit is MB, where it was ms"),
        ("value,better\n1,faster\n".to_owned(), "line 2, under better: faster is not a direction"),
        (r#"{"runs": [{"name": "a", "stats": {"p50": 1}}]}"#.to_owned(), "nested data in stats. Skink reads"),
        (r#"{"a": {"b": [1, 2]}}"#.to_owned(), "vitest bench, tinybench, mitata"),
        ("[[1, 2], [3, 4]]".to_owned(), "unknown shape"),
        (
            (0..=200_000).map(|it| format!("Benchmark{it} 1 1 ns/op\n")).collect(),
            "more than 200,000 benchmarks",
        ),
        ("1\n".repeat(2_000_002), "more than 2 million rows"),
        (clean.replace("2024-03-03", "2024-02-30"), "line 4, under date: 2024-02-30T14:30:00Z is not a date"),
        (with_dates(|day| format!("{}/3/2024", day % 12 + 1)), "--dates dmy"),
        ("revision\tload\na\t987\nb\t1.012\n".to_owned(), "--decimal point"),
        ("1,2\n3,4\n5,6\n".to_owned(), "no headings"),
        ("revision,load\n".to_owned(), "no results"),
        ("revision,load\na,slow\n".to_owned(), "no column of numbers"),
        ("[1, 2,\n NaN]".to_owned(), "line 2 has NaN"),
        ("[1, 2".to_owned(), "cut short"),
        ("// results\n[1, 2]".to_owned(), "first line is not JSON"),
        ("[".repeat(100_000), "recursion limit"),
        (hyperfine.to_owned(), "1 of the 2 runs of make failed"),
        ("PERFHERDER_DATA: {\"suites\": [{}]}".to_owned(), "PERFHERDER_DATA in line 1"),
        (" \n".to_owned(), "it is empty"),
    ] {
        let error = read_bytes(&text, &Options::default()).expect_err(&text);
        assert!(error.contains(complaint), "{error:?} lacks {complaint:?}");
    }
    let options = Options { dates: Some(DateOrder::MonthFirst), ..Options::default() };
    let history = read_bytes("date,load\n2/3/2024,1\n", &options).unwrap();
    assert_eq!(history.series[0].points[0].time.unwrap().to_string(), "2024-02-03T00:00:00Z");
}

#[test]
fn a_retrigger_joins_its_revision_and_an_empty_cell_is_told() {
    let text = "revision,time,load,paint\na,1700000001,1,\nb,1700000002,2,20\na,1700000003,3,30\n";
    let history = read_bytes(text, &Options::default()).unwrap();
    assert_eq!(history.series[0].values(), [1.0, 3.0, 2.0]);
    assert_eq!([1, 2].map(|index| history.series[0].is_replicate(index)), [true, false]);
    assert_eq!(history.series[1].values(), [30.0, 20.0]);
    assert_eq!(history.notes, ["Empty results were left out: 1."]);
}

fn names(all: &[Series]) -> Vec<&str> {
    all.iter().map(|series| &*series.name).collect()
}

#[test]
fn units_are_converted_and_give_the_direction() {
    let (lower, higher) = (None, Some(Better::Higher));
    for (text, unit, values, better) in [
        ("name,value,unit\na,900,us\na,1.5,ms\n", Some("us"), [900.0, 1500.0], lower),
        ("name,value,unit\na,1000,ops/s\na,2,ops/ms\n", Some("ops/s"), [1000.0, 2000.0], higher),
        ("name,value,unit\na,1,MiB/s\na,512,KiB/sec\n", Some("MiB/s"), [1.0, 0.5], higher),
        ("name,score,unit\na,5,ns/op\na,1,µs/op\n", Some("ns/op"), [5.0, 1000.0], lower),
        ("name,value,unit\na,5,errors/s\na,6,errors/s\n", Some("errors/s"), [5.0, 6.0], lower),
        (
            "name,value,unit,better\na,5,MB/s,lower\na,6,MB/s,lower\n",
            Some("MB/s"),
            [5.0, 6.0],
            Some(Better::Lower),
        ),
        ("name,value,higher_is_better\na,5,true\na,6,true\n", None, [5.0, 6.0], higher),
        ("commit,load (ms)\na,1.5 s\nb,900\n", Some("ms"), [1500.0, 900.0], lower),
        ("commit,load_ms\na,1\nb,2\n", Some("ms"), [1.0, 2.0], lower),
        ("commit,parse_ops_per_sec\na,1\nb,2\n", Some("ops_per_sec"), [1.0, 2.0], higher),
        ("commit,Octane score\na,1\nb,2\n", None, [1.0, 2.0], higher),
        ("commit,load\n,[ops/s]\na,1\nb,2\n", Some("ops/s"), [1.0, 2.0], higher),
        ("commit,load_min\na,1\nb,2\n", None, [1.0, 2.0], lower),
    ] {
        let [found] = &series(text)[..] else { panic!("{text}") };
        let traits = &found.traits;
        assert_eq!(
            (traits.unit.as_deref(), found.values(), traits.better),
            (unit, values.into(), better),
            "{text}"
        );
    }
}

#[test]
fn a_scalar_beside_a_list_is_one_result() {
    let history =
        read_bytes(r#"[{"name": "a", "build": 7, "mean": 2, "samples": [1, 2, 3]}]"#, &Options::default())
            .unwrap();
    assert_eq!(names(&history.series), ["a/mean", "a/samples"]);
    assert_eq!([0, 1].map(|index| history.series[index].values()), [vec![2.0], vec![1.0, 2.0, 3.0]]);
    assert!(history.series[1].is_replicate(2) && history.notes.is_empty(), "{history:?}");
}

#[test]
fn settings_split_a_series_and_bookkeeping_is_no_result() {
    let table = |heading: &str, cell: fn(usize) -> String| {
        format!("commit,{heading},load\n")
            + &lines(|row| format!("c{},{},{}", row / 2, cell(row), value(row)))
    };
    let branches =
        series(table("branch", |row| ["main", "try"][usize::from((8..14).contains(&row))].to_owned()));
    assert_eq!(
        (names(&branches), branches[1].points.len()),
        (vec!["load branch=main", "load branch=try"], 6)
    );
    assert_eq!(names(&series(table("branch", |_| "main".to_owned()))), ["load"]);
    assert_eq!(
        names(&series(table("size", |row| (10 + row % 2).to_string()))),
        ["load size=10", "load size=11"]
    );
    assert_eq!(names(&series(table("size", |row| (500 + row / 8).to_string()))), ["size", "load"]);
    assert_eq!(names(&series("command,mean,stddev\nls,1,0.1\ncat,2,0.1\n")), ["ls", "cat"]);
    for heading in ["app", "loops"] {
        assert_eq!(names(&series(table(heading, |row| value(row).to_string()))), [heading, "load"]);
    }
    for heading in ["iterations", "load_stddev", "Std Dev (ms)", "exit_code"] {
        let text = table(heading, |row| (row % 7).to_string());
        assert_eq!(names(&series(&text)), ["load"], "{heading}");
        let options = Options { value_columns: vec![heading.to_owned()], ..Options::default() };
        assert_eq!(names(&read_bytes(text, &options).unwrap().series), [heading]);
    }
}

#[test]
fn an_unused_column_that_changes_the_results_needs_an_option() {
    let table = |heading: &str, factor: f64| {
        let row = |row: usize| {
            format!("c{row},{},{}", ["x", "y"][row / 10], [1.0, factor][row / 10] * value(row % 10))
        };
        format!("commit,{heading},load\n") + &lines(row)
    };
    let error = read_bytes(table("host", 1.5), &Options::default()).unwrap_err();
    assert!(error.contains("--split-by 'host'") && error.contains("--ignore-column 'host'"), "{error}");
    let host = vec!["host".to_owned()];
    for (options, expected) in [
        (Options { split_columns: host.clone(), ..Options::default() }, &["load host=x", "load host=y"][..]),
        (Options { ignored_columns: host, ..Options::default() }, &["load"]),
    ] {
        assert_eq!(names(&read_bytes(table("host", 1.5), &options).unwrap().series), expected);
    }
    assert_eq!(names(&series(table("host", 1.0))), ["load"]);
    assert_eq!(names(&series(table("author", 1.5))), ["load"]);
}

#[test]
fn perfherder_data_follows_treeherders_rules() {
    let report = |application: &str| {
        let subtests = r#"[{"name": "a", "value": 1}, {"name": "b", "value": 2, "shouldAlert": true}, {"name": "b", "value": 9}]"#;
        let suites = format!(
            r#"{{"name": "js", "value": 5, "unit": "score", "lowerIsBetter": false, "subtests": {subtests}}},
               {{"name": "bare", "shouldAlert": false, "subtests": [{{"name": "c", "value": 3, "unit": "score"}}]}}"#
        );
        format!(r#"{{"application": {{"name": "{application}"}}, "suites": [{suites}]}}"#)
    };
    let all = series(report("firefox"));
    let found = Vec::from_iter(all.iter().map(|it| {
        (&*it.name, it.values(), it.traits.unit.as_deref(), it.traits.better.unwrap(), it.traits.is_muted)
    }));
    let expected = [
        ("js", vec![5.0], Some("score"), Better::Higher, false),
        ("js/a", vec![1.0], None, Better::Lower, true),
        ("js/b", vec![2.0], None, Better::Lower, false),
        ("bare/c", vec![3.0], Some("score"), Better::Lower, false),
    ];
    assert_eq!(found, expected);
    let both = series(report("firefox") + &report("chrome"));
    assert_eq!([&both[0].name, &both[4].name], ["js application=firefox", "js application=chrome"]);
}

#[test]
fn a_folder_of_logs_is_read_in_order() {
    let log = |value: usize, prefix: &str| {
        let suite = r#""name": "js", "lowerIsBetter": false, "unit": "score", "extraOptions": ["pgo"], "alertThreshold": 5"#;
        let data = format!(
            r#"{{"suites": [{{{suite}, "value": {value}, "subtests": [{{"name": "a", "value": 1}}]}}]}}"#
        );
        format!("starting\n{prefix}PERFHERDER_DATA: {data}\r\ndone\n")
    };
    let folder_of = |files: &[(&str, String)]| {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in files {
            fs::create_dir_all(folder.path().join(name).parent().unwrap()).unwrap();
            fs::write(folder.path().join(name), text).unwrap();
        }
        read(folder.path(), &Options::default()).unwrap()
    };
    let numbered = folder_of(&[
        ("run-10/x.log", log(2, "")),
        ("run-9.log", log(1, "")),
        ("run-10/y.log", log(3, "")),
        ("README", String::new()),
    ]);
    let [suite, subtest] = &numbered.series[..] else { panic!("{numbered:?}") };
    assert_eq!((&*suite.name, &*subtest.name, suite.values()), ("js pgo", "js/a pgo", vec![1.0, 2.0, 3.0]));
    assert_eq!((suite.traits.better, suite.traits.threshold_percent), (Some(Better::Higher), Some(5.0)));
    assert!(suite.is_replicate(2) && numbered.notes.iter().any(|note| note.contains("README")));

    let stamped = |day: usize| log(day, &format!("[task 2024-03-0{day}T10:00:00.123Z] 10:00:00 INFO - "));
    assert_eq!(
        folder_of(&[("0abcdef.log", stamped(2)), ("fedcba0.log", stamped(1))]).series[0].values(),
        [1.0, 2.0]
    );
}

#[test]
fn what_is_appended_reads_back_in_the_files_own_form() {
    let append = |path: &Path, name: &str| {
        let time = Time::parse("2024-04-01", DateOrder::DayFirst).unwrap();
        let entry =
            Entry { revision: "r99", time, name, unit: "s", better: Better::Higher, values: &[1.5, 2.25] };
        Appender::new(path, name, &Options::default())?.append(&entry)
    };
    let (folder, name) = (tempfile::tempdir().unwrap(), "=cmd|' /C calc'!A0, \"x\"");
    for file in ["new.csv", "new.jsonl"].map(|file| folder.path().join(file)) {
        (0..2).for_each(|_| append(&file, name).unwrap());
        let [series] = &read(&file, &Options::default()).unwrap().series[..] else { panic!("{file:?}") };
        assert_eq!(
            (&*series.name, series.values(), series.traits.better),
            (name, vec![1.5, 2.25, 1.5, 2.25], Some(Better::Higher))
        );
    }
    assert!(fs::read_to_string(folder.path().join("new.csv")).unwrap().contains(",\"'=cmd"));

    let (old, german) = (folder.path().join("old.csv"), clean().trim().replace(',', ";").replace('.', ","));
    fs::write(&old, &german).unwrap();
    assert!(format!("{:#}", append(&old, "paint").unwrap_err()).contains("--name one of: load"));
    append(&old, "load").unwrap();
    assert_eq!(
        fs::read_to_string(&old).unwrap(),
        german + "\nr99;2024-04-01T00:00:00Z;1,5\nr99;2024-04-01T00:00:00Z;2,25\n"
    );
}

#[test]
fn damaged_files_never_panic_and_give_only_finite_values() {
    let json = r#"{"results": [{"rev": "a", "date": "1 Mar 2024 1:02 pm +01", "x": {"y": [1.5, 2]}}, {"rev": "b", "x": 1e9}]}"#;
    let pieces = [
        "\"",
        ",",
        ";",
        "\n",
        "\r",
        ":",
        "-",
        ".",
        "9999999999",
        "e",
        " ",
        "é",
        "[",
        "{",
        "\t",
        "NaN",
        "#",
        "\u{feff}",
    ];
    for seed in 0..1500 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut bytes =
            if seed % 3 == 0 { json.into() } else { clean().into_bytes()[..random.usize(30..200)].to_vec() };
        for _ in 0..random.usize(1..6) {
            let start = random.usize(..bytes.len());
            let end = bytes.len().min(start + random.usize(..4));
            bytes.splice(start..end, pieces[random.usize(..pieces.len())].bytes());
        }
        for series in read_bytes(&bytes, &Options::default()).map_or(Vec::new(), |history| history.series) {
            assert!(
                !series.points.is_empty() && series.values().iter().all(|value| value.is_finite()),
                "{seed}"
            );
        }
    }
}
