//! Exports, judged by the tools that they are for, and imports of what real tools wrote.

use std::collections::BTreeMap;
use std::fs;

use serde_json::Value;
use xtask::tools;

use crate::firefox::ProfilerCli;
use crate::support::{
    Sandbox, assert_contains, assert_near, example, is_left_out_without_perf, number, succeed, text,
};

fn recorded() -> Sandbox {
    let sandbox = Sandbox::new();
    succeed(&mut sandbox.recorder("--quiet", &[tools::node(24), example("access-log.js")]));
    sandbox
}

fn export(sandbox: &Sandbox, format: &str, output: &str) {
    succeed(&mut sandbox.skink(&["export", "--to", format, "-o", output]));
}

/// Self time in microseconds, by name.
fn self_weights(sandbox: &Sandbox, file: &str) -> BTreeMap<String, u64> {
    let mut times = BTreeMap::new();
    for row in sandbox.report(file).rows("functions").iter().filter(|row| row["self_ms"] != 0.0) {
        *times.entry(row["name"].as_str().unwrap().to_owned()).or_default() +=
            (number(&row["self_ms"]) * 1e3).round() as u64;
    }
    times
}

#[test]
fn go_reads_pprof_with_equal_times_and_skink_reads_what_go_writes() {
    let sandbox = recorded();
    export(&sandbox, "pprof", "cpu.pb.gz");
    let pprof = |options: &str| {
        let mut go = sandbox.command("go");
        go.args(["tool", "pprof", "-symbolize=none"]).args(options.split(' ')).arg("cpu.pb.gz");
        text(&succeed(go.env("HOME", sandbox.root())).stdout)
    };
    let (top, mut theirs) = (pprof("-top -unit=us -nodefraction=0 -nodecount=100000"), BTreeMap::new());
    for line in top
        .lines()
        .skip_while(|line| !line.contains("flat%"))
        .skip(1)
        .filter(|line| !line.trim().starts_with("0 "))
    {
        let name = line
            .rsplit_once("%  ")
            .unwrap()
            .1
            .trim_end_matches(" (inline)")
            .trim_end_matches(" (partial-inline)");
        let name =
            name.split_inclusive(") ").next().filter(|_| name.starts_with('(')).unwrap_or(name).trim_end();
        *theirs.entry(name.to_owned()).or_default() +=
            line.trim().split_once("us").unwrap().0.parse::<u64>().unwrap();
    }
    let ours = self_weights(&sandbox, "");
    assert!(ours.len() > 30 && top.contains("inline)"), "{top}");
    assert_eq!(theirs, ours);
    pprof("-proto -output=gos.pb.gz");
    assert_eq!(self_weights(&sandbox, "gos.pb.gz"), ours);
}

#[test]
fn profiler_cli_reads_a_cpuprofile_a_trace_and_collapsed_stacks_with_equal_totals() {
    let sandbox = recorded();
    let profile = sandbox.profile();
    let main = profile.threads.iter().find(|thread| thread.pid == thread.tid).unwrap();
    let (tid, main_ms) =
        (main.tid.to_string(), main.samples.iter().map(|it| it.weight as f64 / 1e3).sum::<f64>());
    let open = |format: &str, file: &str, filter: &[&str]| {
        succeed(sandbox.skink(&["export", "--to", format, "-o", file]).args(filter));
        ProfilerCli::open(&sandbox, file)
    };
    let own_sum = |found: Value| {
        found["functions"].as_array().unwrap().iter().map(|row| number(&row["selfSamples"])).sum::<f64>()
    };
    let functions = "thread functions --thread t-0 --limit 0 --include-idle";

    // It counts a .cpuprofile's samples, and drops one that comes within half a millisecond of the last.
    let samples = own_sum(open("cpuprofile", "a.cpuprofile", &["--thread", &tid]).query(functions));
    assert_near(samples, main.samples.len() as f64, 0.1 * samples);
    let file: Value = serde_json::from_slice(&fs::read(sandbox.path("a.cpuprofile")).unwrap()).unwrap();
    assert_near(file["timeDeltas"].as_array().unwrap().iter().map(number).sum::<f64>() / 1e3, main_ms, 1e-6);

    let filter = ["--thread", &tid, "--js-only", "--function", "executeUserEntryPoint"];
    let ours = sandbox.report(&filter.join(" ")).total_ms("executeUserEntryPoint");
    let slices = open("chrome-trace", "trace.json", &filter)
        .query("thread markers --thread t-0 --search executeUserEntryPoint");
    let theirs = &slices["byType"][0];
    assert_near(number(&theirs["count"]) * number(&theirs["durationStats"]["avg"]), ours, 0.01);

    // It makes a sample of each microsecond, so it gets only a few milliseconds.
    let until = format!("{}us", main.samples[5].time_us);
    let stacks = open("collapsed", "stacks.txt", &["--thread", &tid, "--until", &until]).query(functions);
    assert_eq!(own_sum(stacks), main.samples[..5].iter().map(|it| it.weight as f64).sum::<f64>());
}

#[test]
fn every_command_reads_an_export_as_it_reads_the_profile() {
    let sandbox = recorded();
    let ours = self_weights(&sandbox, "");
    for format in ["collapsed", "pprof", "cpuprofile", "firefox", "chrome-trace"] {
        export(&sandbox, format, "exported");
        assert_eq!(self_weights(&sandbox, "exported"), ours, "{format}");
    }
    assert_contains(&sandbox.explain(&["exported"]), "Another tool made this profile");
    assert_contains(
        &text(&succeed(&mut sandbox.skink(&["diff", "exported", "exported"])).stdout),
        "No function changed",
    );
    succeed(&mut sandbox.skink(&["view", "exported", "--html", "page.html"]));
    let refusal = sandbox.skink(&["export", "exported", "--to", "svg", "-o", "./exported"]).output().unwrap();
    assert_contains(&text(&refusal.stderr), "would replace the input");

    export(&sandbox, "svg", "flame.svg");
    let script = "import xml.etree.ElementTree as tree\n\
                  print(sum(float(it.get('width')) for it in tree.parse('flame.svg').findall('.//{*}rect') if it.get('y') == '58'))";
    let roots = text(&succeed(sandbox.command(tools::python("3.12")).args(["-c", script])).stdout);
    assert_near(roots.trim().parse().unwrap(), 1180.0, 10.0);
}

#[test]
fn nodes_own_cpuprofile_is_read() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "app.js",
        "\nfunction busy() { for (const end = Date.now() + 400; Date.now() < end; ); }\nbusy();",
    );
    succeed(sandbox.command(tools::node(24)).args(["--cpu-prof", "--cpu-prof-name=a.cpuprofile", "app.js"]));
    let report = sandbox.report("a.cpuprofile");
    let busy = report.function("busy");
    assert!(busy["file"] == sandbox.path("app.js").to_str().unwrap() && busy["line"] == 2, "{busy}");
    let file: serde_json::Value =
        serde_json::from_slice(&std::fs::read(sandbox.path("a.cpuprofile")).unwrap()).unwrap();
    let elapsed_ms = (number(&file["endTime"]) - number(&file["startTime"])) / 1000.0;
    assert!(report.names()[0] == "busy" && number(&busy["total_ms"]) <= elapsed_ms, "{busy}");
}

#[test]
fn nodes_trace_counts_each_thread_once_though_it_has_two_profiles_of_each() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "app.js",
        "const { Worker, isMainThread } = require('worker_threads');
        if (isMainThread) new Worker(__filename);
        for (const end = Date.now() + 200; Date.now() < end; );",
    );
    let flags = ["--cpu-prof", "--trace-event-categories", "disabled-by-default-v8.cpu_profiler", "app.js"];
    succeed(sandbox.command(tools::node(24)).args(flags));
    let trace = fs::read_to_string(sandbox.path("node_trace.1.log")).unwrap();
    let profile = skink_formats::read(&mut trace.as_bytes()).unwrap();
    assert_eq!((trace.matches(r#""name":"Profile""#).count(), profile.threads.len()), (4, 2));
    for thread in &profile.threads {
        let weight: u64 = thread.samples.iter().map(|sample| sample.weight).sum();
        assert!((150_000..=thread.end_us - thread.start_us).contains(&weight), "{weight}");
    }
}

#[test]
fn imported_threads_that_share_an_id_are_all_counted() {
    let sandbox = Sandbox::new();
    let idle = |cpu| format!("swapper 0 [00{cpu}] 1.0: 1000000 cpu-clock: 12 idle ([kernel.kallsyms])\n");
    let file = sandbox.write("perf.txt", String::from_iter((0..4).map(idle)));
    let report = text(&succeed(sandbox.skink(&["report"]).arg(file)).stdout);
    assert!(report.contains("4.0 ms of CPU time in 4 threads of 1 process"), "{report}");
}

#[test]
fn what_perf_script_prints_is_read() {
    if is_left_out_without_perf() {
        return;
    }
    let sandbox = Sandbox::new();
    let perf = |arguments: &str| text(&succeed(sandbox.command("perf").args(arguments.split(' '))).stdout);
    sandbox.gcc("burn", "-fno-omit-frame-pointer");
    for call_graphs in [" -g", ""] {
        perf(&format!(
            "record -o perf.data --no-buildid-cache -e cpu-clock:u -c 1000000{call_graphs} ./burn"
        ));
        sandbox.write("perf.txt", perf("script --header"));
        let (theirs, ours) = (perf("script -G -F ip,sym"), self_weights(&sandbox, "perf.txt"));
        let (hottest, us) = ours.iter().max_by_key(|&(_, us)| us).unwrap();
        assert_eq!(
            *us,
            1000 * theirs.lines().filter(|line| line.split_whitespace().nth(1) == Some(hottest)).count()
                as u64
        );
        assert_eq!(ours.values().sum::<u64>(), 1000 * theirs.lines().count() as u64);
    }
}
