use serde_json::{Value, json};
use skink_profile::{Category, Frame, Function, FunctionKind, Profile, Sample, Thread, firefox};

use super::{assert_refused, json, printed};
use crate::support::{Sandbox, assert_contains, succeed};

/// Each function by its file, name and line, with its milliseconds.
fn save(sandbox: &Sandbox, name: &str, functions: &[(&str, &str, u32, u64)]) {
    let mut profile = Profile::default();
    profile.run.rate_hz = 1000;
    let mut samples = Vec::new();
    for &(file, name, line, ms) in functions {
        let function = Function {
            file: Some(file.to_owned()),
            line: Some(line),
            ..Function::named(name, FunctionKind::Guest)
        };
        let frame = Frame::new(profile.functions.add(function), Category::JavaScript);
        let (stack, start) = (profile.push_frame(None, frame), samples.len() as u64);
        samples.extend((start..start + ms).map(|ms| Sample::new(1000 * ms, 1000, stack)));
    }
    profile.threads.push(Thread { samples, ..Thread::default() });
    firefox::write(&profile, std::fs::File::create(sandbox.path(name)).unwrap()).unwrap();
}

fn changed(difference: &Value) -> Vec<&Value> {
    difference["functions"].as_array().unwrap().iter().filter(|function| function["clear"] == true).collect()
}

#[test]
fn functions_are_matched_across_folders_files_and_lines() {
    let (sandbox, anonymous) = (Sandbox::new(), "(anonymous)");
    let before = [
        ("/v1/src/a.js", "parse", 10, 300),
        ("/v1/src/a.js", anonymous, 20, 200),
        ("/v1/src/a.js", anonymous, 30, 600),
        ("/v1/src/index.js", "run", 1, 100),
        ("/v1/lib/index.js", "run", 1, 900),
        ("/v1/old.js", "moved", 5, 400),
    ];
    let after = [
        ("/v2/src/a.js", anonymous, 2, 1),
        ("/v2/src/a.js", "parse", 20, 310),
        ("/v2/src/a.js", anonymous, 30, 700),
        ("/v2/src/a.js", anonymous, 40, 590),
        ("/v2/lib/index.js", "run", 4, 880),
        ("/v2/src/index.js", "run", 1, 108),
        ("/v2/src/a.js", "moved", 90, 400),
    ];
    save(&sandbox, "before.json", &before);
    save(&sandbox, "after.json", &after);
    let found = json(&sandbox, 0, &["diff", "before.json", "after.json"]);
    let [function] = changed(&found)[..] else { panic!("{found}") };
    assert_eq!(
        json!([function["before"]["line"], function["after"]["line"], function["change_ms"]]),
        json!([20, 30, 500.0])
    );
    assert_eq!(found["functions"].as_array().unwrap().len(), after.len());
}

#[test]
fn sampling_noise_is_no_change_and_a_slower_machine_is_told() {
    let sandbox = Sandbox::new();
    let names = Vec::from_iter((0..60).map(|index| format!("f{index}")));
    for (seed, (file, samples)) in
        [("a.json", 4000), ("b.json", 4000), ("slow.json", 8000)].into_iter().enumerate()
    {
        let (mut random, mut functions) = (
            fastrand::Rng::with_seed(seed as u64),
            Vec::from_iter(names.iter().map(|name| ("a.js", &**name, 1, 0))),
        );
        (0..samples).for_each(|_| functions[random.usize(..60).min(random.usize(..60))].3 += 1);
        save(&sandbox, file, &functions);
    }
    assert_contains(
        &printed(&sandbox, 0, &["diff", "a.json", "b.json"]),
        "No function changed by more than noise",
    );
    assert_contains(&printed(&sandbox, 0, &["diff", "a.json", "slow.json"]), "changed in proportion");
    save(&sandbox, "empty.json", &[]);
    assert_refused(&sandbox, &["diff", "a.json", "empty.json"], "empty.json has no samples");
}

#[test]
fn time_without_a_sample_or_a_cpu_is_never_the_cause() {
    let sandbox = Sandbox::new();
    sandbox.write("before", "work (a.js:1) 500000\n");
    for (stack, category) in [
        ("[not sampled]", "Not sampled"),
        ("[not sampled];[virtual machine stalled]", "Not sampled"),
        ("work (a.js:1);[waiting for a CPU]", "Waiting for a CPU"),
    ] {
        sandbox.write("after", format!("work (a.js:1) 510000\n{stack} 900000\n"));
        let found = json(&sandbox, 0, &["diff", "before", "after"]);
        assert_eq!(json!([found["cause"], found["categories"][0]["name"]]), json!([null, category]));
        assert_eq!(changed(&found), [&Value::Null; 0]);
        assert_contains(&printed(&sandbox, 0, &["diff", "before", "after"]), "grew by 900 ms.");

        sandbox.write("after", format!("work (a.js:1) 800000\n{stack} 900000\n"));
        let found = json(&sandbox, 0, &["diff", "before", "after"]);
        let (cause, function) = (&found["cause"]["function"]["name"], &found["functions"][0]);
        assert_eq!(json!([cause, function["change_ms"]]), json!(["work", 300.0]));
    }
}

#[test]
fn one_stray_run_does_not_hide_a_change_that_every_run_has() {
    let sandbox = Sandbox::new();
    for (folder, times) in [("old", [10, 12, 9, 11, 10, 10]), ("new", [100, 110, 900, 95, 105, 100])] {
        std::fs::create_dir(sandbox.path(folder)).unwrap();
        for (run, ms) in times.into_iter().enumerate() {
            save(
                &sandbox,
                &format!("{folder}/{run}.json"),
                &[("a.js", "steady", 1, 200), ("a.js", "grown", 5, ms)],
            );
        }
    }
    let found = json(&sandbox, 0, &["diff", "old", "new"]);
    assert_eq!(Vec::from_iter(changed(&found).iter().map(|function| &function["name"])), ["grown"]);
}

#[test]
fn on_node_inlining_and_shifted_lines_do_not_hide_the_function_that_grew() {
    let sandbox = Sandbox::new();
    // It spins by the clock, so that a busy machine changes nothing.
    let program = |extra_ms: u32| {
        format!(
            "function mix(hash) {{ for (let index = 0; index < 2000; index++) hash = (Math.imul(hash, 31) + index) | 0; return hash; }}
            function used() {{ const {{ user, system }} = process.cpuUsage(); return (user + system) / 1000; }}
            function steady(ms) {{ let hash = 0; for (const end = used() + ms; used() < end; ) for (let i = 0; i < 200; i++) hash = mix(hash); }}
            function grown(ms) {{ let hash = 0; for (const end = used() + ms; used() < end; ) for (let i = 0; i < 4e5; i++) hash = (Math.imul(hash, 33) + i) | 0; return hash; }}
            steady(400); grown({extra_ms});"
        )
    };
    for (name, source, flag) in [
        ("before", program(50), "--turbo-inlining"),
        ("after", format!("\n\n\n{}", program(450)), "--no-turbo-inlining"),
    ] {
        let script = sandbox.write(&format!("{name}.js"), source);
        succeed(
            &mut sandbox
                .recorder(&format!("--quiet -o {name}.json"), &[xtask::tools::node(24), flag.into(), script]),
        );
    }
    let found = json(&sandbox, 0, &["diff", "before.json", "after.json"]);
    assert_eq!(
        json!([found["cause"]["category"], found["cause"]["function"]["name"]]),
        json!(["JIT", "grown"]),
        "{found}"
    );
    let mix = Vec::from_iter(
        found["functions"].as_array().unwrap().iter().filter(|function| function["name"] == "mix"),
    );
    assert_eq!(json!([mix.len(), mix[0]["before"]["line"], mix[0]["after"]["line"]]), json!([1, 1, 4]));
    assert!(
        mix[0]["before_ms"].as_f64() > Some(0.0) && mix[0]["after_ms"].as_f64() > Some(0.0),
        "{}",
        mix[0]
    );
}

#[test]
fn a_new_deopt_is_named() {
    let sandbox = Sandbox::new();
    for (name, last) in [("before", "1"), ("after", "'text'")] {
        let source = format!(
            "function add(a, b) {{ return a + b; }}\n%PrepareFunctionForOptimization(add); add(1, 2); %OptimizeFunctionOnNextCall(add); add(1, 2); add({last}, 2);"
        );
        let command =
            [xtask::tools::node(24), "--allow-natives-syntax".into(), sandbox.write("app.js", source)];
        let quiet = succeed(&mut sandbox.recorder(&format!("--quiet -o {name}.json"), &command));
        assert!(quiet.stderr.is_empty());
    }
    assert_contains(
        &printed(&sandbox, 0, &["diff", "before.json", "after.json"]),
        "New deopt: add (app.js:1), 1 time",
    );
    assert!(!printed(&sandbox, 0, &["diff", "after.json", "before.json"]).contains("New deopt"));
}
