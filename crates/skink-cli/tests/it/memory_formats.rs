//! Profiles of memory in other tools' formats, and in `diff`.

use serde_json::Value;
use xtask::tools::node;

use crate::firefox::ProfilerCli;
use crate::support::*;

/// `keeps` has 32 MB live at the end, and `churns` allocates 160 MB for each unit of the argument.
pub const PROGRAM: &str = "memory/keeps.js";

fn total_bytes(sandbox: &Sandbox, options: &str) -> f64 {
    number(&sandbox.report(options).0["total_bytes"])
}

#[test]
fn nodes_heap_profile_is_live_memory() {
    let sandbox = Sandbox::new();
    let options = ["--heap-prof", "--heap-prof-name=own", "--heap-prof-interval=65536"];
    succeed(sandbox.command(node(24)).args(options).arg(program(PROGRAM)));
    let report = sandbox.report("own");
    assert_eq!(report.0["measure"], "live");
    assert_near(number(&report.function("keeps")["total_bytes"]) / 32e6, 1.0, 0.2);
    assert_eq!(report.function("keeps")["file"], program(PROGRAM).to_str().unwrap());
    let file = std::fs::read_to_string(sandbox.path("own")).unwrap();
    let sizes = file.split("\"selfSize\":").skip(1).map(|rest| rest.split(',').next().unwrap());
    assert_eq!(total_bytes(&sandbox, "own"), sizes.map(|size| size.parse::<f64>().unwrap()).sum::<f64>());
}

#[test]
fn a_recordings_bytes_reach_every_export_and_diff() {
    let sandbox = Sandbox::new();
    let run = |line: &str| text(&succeed(&mut sandbox.skink(&Vec::from_iter(line.split(' ')))).stdout);
    succeed(
        &mut sandbox.recorder("--quiet --alloc -o more.json.gz", words![node(24), program(PROGRAM), "2"]),
    );
    succeed(&mut sandbox.recorder("--quiet --alloc", words![node(24), program(PROGRAM)]));

    run("export --to pprof -o all.pb.gz");
    for (measure, sample_type, top) in
        [("allocated", "alloc_space", "churns"), ("live", "inuse_space", "keeps")]
    {
        let bytes = total_bytes(&sandbox, &format!("--measure {measure}"));
        for format in ["heapprofile", "pprof", "firefox"] {
            run(&format!("export --measure {measure} --to {format} -o exported"));
            let back = sandbox.report("exported");
            let found = (back.0["measure"].as_str(), number(&back.0["total_bytes"]), back.names()[0]);
            assert_eq!(found, (Some(measure), bytes, top), "{format}");
        }
        assert_near(1000.0 * sandbox.stacks(&format!("--measure {measure}")).ms_through(&[]), bytes, 0.5);
        assert_contains(&run(&format!("export --measure {measure} --to svg")), " MiB");

        let mut go = sandbox.command("go");
        go.args([
            "tool",
            "pprof",
            "-symbolize=none",
            "-top",
            "-unit=B",
            "-sample_index",
            sample_type,
            "all.pb.gz",
        ]);
        assert_contains(
            &text(&succeed(go.env("HOME", sandbox.root())).stdout),
            &format!("of {bytes}B total"),
        );
    }
    let refused = sandbox.skink(&["export", "--to", "heapprofile"]).output().unwrap();
    assert_contains(&text(&refused.stderr), "--measure allocated or --measure live");

    let grown = |measure: &str| {
        let printed = run(&format!("diff profile.json.gz more.json.gz --json --measure {measure}"));
        serde_json::from_str::<Value>(&printed).unwrap()["grown_line"]["line"].as_u64()
    };
    assert_eq!([grown("allocated"), grown("live")], [Some(line_of(PROGRAM, "churns")), None]);

    let counters = ProfilerCli::open(&sandbox, "profile.json.gz").query("counter list").to_string();
    ["Resident memory", "Heap used", "Heap total"].iter().for_each(|name| assert_contains(&counters, name));
}
