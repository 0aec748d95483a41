//! Every command on profiles that measure bytes or counts, with exact output.

use std::fs::{self, File};

use serde_json::{Value, json};
use skink_profile::{
    Category, Context, Frame, Function, FunctionKind, Measure, Profile, Sample, Thread, Unit, firefox,
};

use crate::support::{Sandbox, assert_contains, succeed, text};

const MIB: u64 = 1 << 20;

/// `main` calls `load` and `parse`, which have these weights.
fn profile(measure: Measure, [load, parse]: [u64; 2]) -> Profile {
    let mut profile = Profile { measure, ..Profile::default() };
    profile.run.imported_from = Some("pprof".to_owned());
    let mut call = |parent, name: &str| {
        let function = profile.functions.add(Function::named(name, FunctionKind::Guest));
        profile.push_frame(parent, Frame::new(function, Category::JavaScript))
    };
    let main = Some(call(None, "main"));
    let samples = vec![Sample::new(0, load, call(main, "load")), Sample::new(0, parse, call(main, "parse"))];
    profile.threads.push(Thread { samples, ..Thread::default() });
    profile
}

fn save(sandbox: &Sandbox, name: &str, profile: &Profile) {
    firefox::write_gzip(profile, File::create(sandbox.path(name)).unwrap()).unwrap();
}

/// It has 512 MiB of live memory, and allocated four times as much.
pub fn with_heap_profile() -> Sandbox {
    let (sandbox, mut heap) = (Sandbox::new(), profile(Measure::LiveBytes, [384 * MIB, 128 * MIB]));
    let allocated = heap.samples().map(|&sample| Sample { weight: 4 * sample.weight, ..sample }).collect();
    heap.threads[0].other_samples.insert(Measure::AllocatedBytes, allocated);
    let route = heap.contexts.add(Context([("route".to_owned(), "GET /".to_owned())].into()));
    heap.threads[0].samples[0].context = Some(route);
    save(&sandbox, "profile.json.gz", &heap);
    sandbox
}

fn printed(sandbox: &Sandbox, line: &str) -> String {
    text(&succeed(&mut sandbox.skink(&Vec::from_iter(line.split(' ')))).stdout)
}

fn parsed(sandbox: &Sandbox, line: &str) -> Value {
    serde_json::from_str(&printed(sandbox, line)).unwrap()
}

fn error(sandbox: &Sandbox, line: &str) -> String {
    let output = sandbox.skink(&Vec::from_iter(line.split(' '))).output().unwrap();
    assert_eq!(output.status.code(), Some(2), "{line}");
    text(&output.stderr)
}

#[test]
fn a_heap_profile_is_reported_in_bytes() {
    let sandbox = with_heap_profile();
    let heading = "Imported from pprof\n512 MiB of live memory\nAlso measured: allocated. Choose one with --measure.\n\n";
    let table = [
        "          Self           Total  Function  Tier  Where",
        "384 MiB  75.0%  384 MiB  75.0%  load",
        "128 MiB  25.0%  128 MiB  25.0%  parse",
        "    0 B   0.0%  512 MiB 100.0%  main",
    ];
    let tree = [
        "         Total            Self  Function",
        "512 MiB 100.0%                  main",
        "384 MiB  75.0%  384 MiB  75.0%   load",
        "128 MiB  25.0%  128 MiB  25.0%   parse",
    ];
    for (line, rows) in [("report", table), ("report --tree", tree)] {
        assert_eq!(printed(&sandbox, line), format!("{heading}{}\n\nJavaScript 100%\n", rows.join("\n")));
    }
}

#[test]
fn json_keys_end_in_the_unit() {
    let sandbox = with_heap_profile();
    let report = parsed(&sandbox, "report --json --tree");
    assert_eq!([&report["measure"], &report["unit"]], ["live", "bytes"]);
    assert_eq!(report["total_bytes"], 512 * MIB);
    assert!(report["cpu_ms"].is_null() && report["sampling"].is_null() && report.get("total_ms").is_none());
    assert_eq!(report["categories"], json!([{ "name": "JavaScript", "bytes": 512 * MIB }]));
    assert_eq!(report["tree"][1]["self_bytes"], 384 * MIB);
    let load = json!({
        "name": "load", "file": null, "line": null, "column": null, "library": null, "kind": "guest",
        "self_bytes": 384 * MIB, "total_bytes": 384 * MIB, "inlined_bytes": 0, "tiers": [], "lines": [],
    });
    assert_eq!(report["functions"][0], load);

    save(&sandbox, "cpu.json.gz", &profile(Measure::CpuTime, [1500, 500]));
    let report = parsed(&sandbox, "report cpu.json.gz --json");
    assert_eq!([&report["measure"], &report["unit"]], ["cpu", "ms"]);
    assert_eq!([&report["total_ms"], &report["functions"][0]["self_ms"]], [2.0, 1.5]);
}

#[test]
fn a_measure_is_chosen_by_name() {
    let sandbox = with_heap_profile();
    for line in ["report --measure allocated", "report --measure alloc_space"] {
        assert_contains(&printed(&sandbox, line), "\n2.0 GiB of allocated memory\n");
    }
    assert_contains(
        &printed(&sandbox, "export --to collapsed --measure allocated"),
        "main;parse 536870912\n",
    );
    assert_eq!(
        error(&sandbox, "report --measure cpu"),
        "skink: the profile does not measure cpu. Give --measure one of: live, allocated\n"
    );
    assert_eq!(
        error(&sandbox, "report --from 1s"),
        "skink: this profile of live memory has no timeline. Leave out the time range\n"
    );
}

#[test]
fn pictures_show_bytes_and_no_timeline() {
    let sandbox = with_heap_profile();
    let svg = printed(&sandbox, "export --to svg");
    assert_contains(&svg, ">512 MiB of live memory: profile.json.gz</text>");
    assert_contains(&svg, "<title>load: 384 MiB of live memory, 75.00%, Guest code</title>");
    printed(&sandbox, "view --html page.html");
    let page = fs::read_to_string(sandbox.path("page.html")).unwrap();
    assert_contains(&page, r#"<p class="faint">512 MiB of live memory</p>"#);
    assert_contains(&page, r#"{"unit":"bytes","hasTimeline":false,"#);
}

#[test]
fn bytes_have_nothing_to_explain() {
    let sandbox = with_heap_profile();
    for line in ["explain", "explain load"] {
        assert_contains(&printed(&sandbox, line), "--measure.\n\nnote: There is nothing to explain: ");
    }
    let explained = parsed(&sandbox, "explain --json");
    assert_eq!([&explained["findings"], &explained["cpu_ms"]], [&json!([]), &Value::Null]);
}

#[test]
fn a_difference_needs_one_measure() {
    let sandbox = with_heap_profile();
    save(&sandbox, "grown.json.gz", &profile(Measure::LiveBytes, [640 * MIB, 128 * MIB]));
    let difference = printed(&sandbox, "diff profile.json.gz grown.json.gz");
    assert_eq!(difference.lines().next(), Some("Live memory went from 512 MiB to 768 MiB: +50.0%."));
    assert_contains(&difference, "  +256 MiB  ±38 MiB  384 MiB  640 MiB  load ");
    let difference = parsed(&sandbox, "diff profile.json.gz grown.json.gz --json");
    assert_eq!([&difference["measure"], &difference["functions"][0]["name"]], ["live", "load"]);
    assert_eq!(difference["total"]["change_bytes"], 256 * MIB);

    save(&sandbox, "cpu.json.gz", &profile(Measure::CpuTime, [1500, 500]));
    assert_eq!(
        error(&sandbox, "diff profile.json.gz cpu.json.gz"),
        "skink: cannot compare live memory in profile.json.gz with CPU time in cpu.json.gz. \
         Choose a measure that both have with --measure\n"
    );
}

#[test]
fn an_imported_count_keeps_its_name_as_text() {
    let (sandbox, name) = (Sandbox::new(), "<b>locks\u{1b}[2J".to_owned());
    save(&sandbox, "profile.json.gz", &profile(Measure::Other { name, unit: Unit::Count }, [1200, 34]));
    assert_contains(&printed(&sandbox, "report"), "\n1,234 <b>locks\\u{1b}[2J\n");
    assert_eq!(parsed(&sandbox, "report --json")["functions"][0]["self_count"], 1200);
    printed(&sandbox, "view --html page.html");
    for markup in
        [printed(&sandbox, "export --to svg"), fs::read_to_string(sandbox.path("page.html")).unwrap()]
    {
        assert_contains(&markup, r"1,234 &lt;b&gt;locks\u{1b}[2J");
        assert!(!markup.contains("<b>locks") && !markup.contains('\u{1b}'));
    }
}

#[test]
fn times_on_the_command_line_may_have_fractions_and_several_units() {
    let sandbox = with_heap_profile();
    for (time, shown) in [
        ("2.5s", "2.50 s"),
        (".5", "500 ms"),
        ("12.000000000000002ms", "12 ms"),
        ("1m30s", "90.00 s"),
        ("0.001h", "3.60 s"),
        ("20us", "20 µs"),
    ] {
        let expected = format!("skink: the time range is empty: it must end after {shown}\n");
        assert_eq!(error(&sandbox, &format!("report --from {time} --to 0")), expected);
    }
}

#[test]
fn the_firefox_profiler_opens_bytes_with_contexts() {
    assert_eq!(crate::firefox::self_ms(&with_heap_profile(), "load"), (384 * MIB) as f64);
}

#[test]
fn a_function_that_only_another_measure_has_is_no_match() {
    let (sandbox, mut heap) = (Sandbox::new(), profile(Measure::LiveBytes, [MIB, MIB]));
    let freed = heap.threads[0].samples.split_off(1);
    heap.threads[0].other_samples.insert(Measure::AllocatedBytes, freed);
    save(&sandbox, "profile.json.gz", &heap);
    assert_eq!(
        error(&sandbox, "report --function parse"),
        "skink: no sample has a function that matches --function\n"
    );
}

#[test]
fn an_imports_own_cpu_time_is_used_instead_of_its_elapsed_time() {
    let (sandbox, mut both) = (Sandbox::new(), profile(Measure::ElapsedTime, [9000, 1000]));
    let cpu = profile(Measure::CpuTime, [500, 500]);
    both.threads[0].other_samples.insert(Measure::CpuTime, cpu.threads[0].samples.clone());
    save(&sandbox, "profile.json.gz", &both);
    save(&sandbox, "cpu.json.gz", &cpu);
    assert_contains(&printed(&sandbox, "report"), "Also measured: cpu.");
    assert_eq!(parsed(&sandbox, "report --json")["measures"], json!(["elapsed", "cpu"]));
    assert_eq!(parsed(&sandbox, "explain --json")["cpu_ms"], 1.0);
    assert_eq!(parsed(&sandbox, "diff profile.json.gz cpu.json.gz --json")["total"]["change_ms"], 0.0);
}
