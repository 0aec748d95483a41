//! The `example-jit` command, as its user runs it.

use std::fs::{self, File};
use std::process::Command;

use skink_explain::Kind;
use skink_profile::{Frame, Measure, Profile, firefox};

struct Run {
    succeeded: bool,
    stdout: String,
    stderr: String,
    profile: Option<Profile>,
}

fn run(script: &str, arguments: &[&str]) -> Run {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("mine.toy"), script).unwrap();
    let output = Command::new(env!("CARGO_BIN_EXE_example-jit"))
        .args(arguments)
        .current_dir(&folder)
        .output()
        .unwrap();
    let profile =
        File::open(folder.path().join("profile.json.gz")).ok().map(|file| firefox::read(file).unwrap());
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Run { succeeded: output.status.success(), stdout, stderr, profile }
}

#[test]
fn with_no_arguments_it_profiles_the_demonstration() {
    let Run { succeeded, stderr, profile, .. } = run("", &[]);
    assert!(succeeded, "{stderr}");
    let profile = profile.unwrap();
    let name = |function| profile.functions[function].name.as_str();
    let sampled: Vec<&Frame> = profile.samples().flat_map(|sample| profile.frames_of(sample.stack)).collect();

    for wanted in ["(script)", "mandelbrot_row", "steps_to_escape", "bill", "with_tax", "climb"] {
        let frame = sampled.iter().find(|frame| name(frame.function) == wanted).expect(wanted);
        assert!(profile.functions[frame.function].file.as_ref().unwrap().ends_with("/demo.toy"));
    }
    let is_inlined =
        |frame: &&Frame| name(frame.function) == "square" && frame.inlining.is_some_and(|at| at.depth >= 2);
    assert!(sampled.iter().any(is_inlined));

    let mut attempts = profile.decisions.optimizations.iter().flat_map(|record| &record.attempts);
    assert!(
        attempts.any(|attempt| attempt.strategy == "inline climb" && attempt.outcome == "it is recursive")
    );
    let Some(compiler) = profile.threads.iter().find(|thread| thread.name == "Compiler") else {
        let threads = profile.threads.iter().map(|it| (&it.name, it.tid, it.samples.len(), it.markers.len()));
        panic!("no Compiler among {:?} of {:#?}", Vec::from_iter(threads), profile.run);
    };
    assert!(compiler.markers.iter().any(|marker| marker.name == "Compile" && marker.end_us.is_some()));
    assert!(
        profile.counters.iter().any(|counter| counter.name == "Bytes of code" && counter.points.len() > 1)
    );
}

#[test]
fn the_demonstrations_deopt_loop_is_explained() {
    let profile = run("", &["--no-compiler-thread"]).profile.unwrap();
    let findings = skink_explain::findings(&profile);
    let is_the_loop = |finding: &skink_explain::Finding| {
        finding.kind == Kind::DeoptLoop && profile.functions[finding.location.function].name == "with_tax"
    };
    assert!(findings.iter().any(is_the_loop), "{findings:#?}");
}

#[test]
fn compiled_code_has_its_inlined_frames_and_whole_stacks() {
    let script = "fn step(x) { if x * x / 3 > 2 { return 0.5; } return (x * x + 1) / 3; }
        fn row(n) { let x = 0.5; let i = 0; while i < n { x = step(x); i = i + 1; } return x; }
        let n = 0; while n < 100000 { row(500); n = n + 1; }";
    let profile = run(script, &["mine.toy"]).profile.unwrap();
    let is_inlined =
        |frame: &Frame| profile.functions[frame.function].name == "step" && frame.inlining.is_some();
    assert!(profile.samples().filter(|sample| profile.frames_of(sample.stack).any(is_inlined)).count() > 10);
    let incomplete = profile.run.counts.incomplete_stacks as usize;
    assert!(incomplete * 100 <= profile.samples().count(), "{incomplete} stacks are incomplete");
}

#[test]
fn allocations_have_their_lines_in_both_tiers() {
    let script = include_str!("../scripts/memory.toy");
    let Run { stdout, profile, .. } = run(script, &["--alloc", "--no-compiler-thread", "mine.toy"]);
    let profile = profile.unwrap();
    assert_eq!(stdout, "3\n");
    // `remember` allocates 2 million cells of 24 bytes. That is 183 samples, with a standard error of 7%.
    let lines = |measure| {
        let lines = skink_explain::allocating_lines(&profile, &measure).into_iter();
        Vec::from_iter(lines.map(|(at, bytes)| (at.line.unwrap(), (bytes as f64 / 48e6).round() as u32)))
    };
    assert_eq!(lines(Measure::AllocatedBytes), [(6, 3), (18, 1)]);
    assert_eq!(lines(Measure::LiveBytes), [(18, 1)]);

    let interpreted =
        run(&script.replace("2000", "200"), &["--alloc", "--no-jit", "mine.toy"]).profile.unwrap();
    assert_eq!(skink_explain::allocating_lines(&interpreted, &Measure::LiveBytes)[0].0.line, Some(18));
}

#[test]
fn it_runs_a_script_with_or_without_a_profile() {
    let script = "fn half(x) { return x / 2; }\nprint half(5);";
    for (options, is_profiled) in [(&[][..], true), (&["--no-profile", "--no-jit"], false)] {
        let run = run(script, &[options, &["mine.toy"]].concat());
        assert_eq!((run.succeeded, &*run.stdout, run.profile.is_some()), (true, "2.5\n", is_profiled));
    }
}

#[test]
fn failures_name_the_file() {
    for (script, file, message) in [
        ("print 1;\nprint +;", "mine.toy", "mine.toy:2:7: expected an expression, found `+`"),
        ("throw 3;", "mine.toy", "mine.toy:1:1: 3 was thrown, and not caught"),
        ("", "absent.toy", "cannot read absent.toy"),
    ] {
        let run = run(script, &[file]);
        assert!(!run.succeeded && run.stderr.contains(message), "{}", run.stderr);
    }
}
