//! Scripts without a source map.

use skink_profile::decisions::{Deopt, DisabledOptimization, SourceLocation};

use super::Project;

const BUSY: &str = "'a';\nfunction busy() {\n  work();\n}\n";
const TRANSFORMED: &str = "was transformed before it ran and has no source map, so its lines are not shown.";

fn rows(file: &str, key: &str, ran: &str) -> Vec<String> {
    let mut project = Project::new();
    project.write("a.js", file);
    project.script(key, ran);
    project.sample(key, "busy", "busy|(", "work");
    project.rows()
}

#[test]
fn a_text_that_agrees_with_its_file_is_that_file() {
    let shebang = BUSY.replace("'a';", "#!/bin/node");
    for (file, ran) in [
        (BUSY, BUSY),
        (&format!("\u{feff}{BUSY}"), BUSY),
        (&format!("\u{feff}{BUSY}"), &format!("\u{feff}{BUSY}")),
        (&BUSY.replace('\n', "\r\n"), BUSY),
        (&shebang, &BUSY.replace("'a';", "")),
        (&shebang, &shebang.replace("#!", "//")),
        (BUSY, &format!("(function (exports, require, module, __filename, __dirname) {{ {BUSY}\n}});")),
        (BUSY.trim_end(), &format!("(function (own) {{{}}})", BUSY.trim_end())),
        (BUSY, &format!("{BUSY}\n//# sourceURL=a.js")),
    ] {
        for key in ["/top/a.js", "/top/a.js#1a2b3c4d", "/top/a.js?v=2", "a.js"] {
            assert_eq!(rows(file, key, ran), ["busy /top/a.js:2 @3 work();"], "{key}: {ran}");
        }
    }
}

#[test]
fn stripped_types_move_no_line_and_are_shown() {
    let file = "type É = 1\nfunction busy(): void {\n  work(1 as É);\n}";
    let ran = ";    \u{a0}    \nfunction busy()       {\n  work(1    \u{a0});\n}\n\n//# sourceURL=a.js";
    assert_eq!(rows(file, "/top/a.js", ran), ["busy /top/a.js:2 @3 work(1 as É);"]);
}

#[test]
fn a_text_that_differs_in_any_line_is_not_the_file() {
    for ran in [
        format!("\n{BUSY}"),
        BUSY.replace("work()", "work(1)"),
        format!("{BUSY}more();"),
        format!("b();{BUSY}"),
    ] {
        assert_eq!(
            rows(BUSY, "/top/a.js", &ran),
            ["busy /top/a.js".to_owned(), format!("/top/a.js {TRANSFORMED}")]
        );
    }
}

#[test]
fn a_script_that_is_no_file_shows_its_own_text() {
    for key in [
        "[eval 1a2b3c4d]",
        "evalmachine.<anonymous>",
        "user.js",
        "/top/deleted.js",
        "webpack://app/./gone.js?",
    ] {
        assert_eq!(rows("", key, BUSY), [format!("busy {key}:2 @3 work();")]);
    }
}

#[test]
fn each_version_of_an_edited_file_shows_the_text_that_ran() {
    let mut project = Project::new();
    let versions =
        [("/top/a.js", "work(1)"), ("/top/a.js#00000002", "work(2)"), ("/top/a.js#00000003", "work(3)")];
    for (key, call) in versions {
        project.edit("a.js", &BUSY.replace("work()", call));
        project.script(key, &BUSY.replace("work()", call));
        project.sample(key, "busy", "busy|(", "work");
    }
    assert_eq!(project.rows(), versions.map(|(key, call)| format!("busy {key}:2 @3 {call};")));
}

#[test]
fn a_transformed_script_has_no_line_anywhere_and_its_namesakes_stay_apart() {
    let mut project = Project::new();
    project.write("a.js", BUSY);
    project.script("/top/a.js", "[(a) => one(),\n(b) => two()];\nfunction busy() { work(); }");
    project.sample("/top/a.js", "(anonymous)", "(b)", "two");
    project.sample("/top/a.js", "(anonymous)", "(a)", "one");
    project.sample("/top/a.js", "busy", "busy|(", "work");
    let (function, file) =
        project.profile.functions.iter().map(|(id, it)| (id, it.file.clone())).next().unwrap();
    let decisions = &mut project.profile.decisions;
    decisions.deopts.push(Deopt {
        locations: vec![SourceLocation { function, line: Some(2), column: Some(8) }],
        compilation: None,
        kind: String::new(),
        reason: String::new(),
        tid: 1,
        count: 1,
        first_us: 0,
        last_us: 0,
    });
    for name in ["busy", "neverSampled"] {
        let (name, file) = (name.to_owned(), file.clone());
        decisions.disabled_optimizations.push(DisabledOptimization {
            name,
            file,
            line: Some(3),
            reason: String::new(),
            time_us: 0,
        });
    }

    let profile = project.applied(true);
    let warning = format!("/top/a.js {TRANSFORMED}");
    assert_eq!(
        project.rows_of(&profile),
        ["(anonymous) /top/a.js", "(anonymous) #2 /top/a.js", "busy /top/a.js", &warning]
    );
    assert_eq!(
        profile.decisions.deopts[0].locations,
        [SourceLocation { function, line: None, column: None }]
    );
    assert_eq!(
        Vec::from_iter(profile.decisions.disabled_optimizations.iter().map(|disabled| disabled.line)),
        [None, None]
    );
    assert!(profile.sources.is_empty());
}

#[test]
fn only_scripts_with_notable_time_are_warned_about() {
    let mut project = Project::new();
    for name in ["node_modules/a.js", "b.js", "c.js"] {
        project.write(name, "other();");
        project.script(&format!("/top/{name}"), BUSY);
        project.sample(&format!("/top/{name}"), "busy", "busy|(", "work");
    }
    project.profile.threads[0].samples[2].weight = 1000;
    assert_eq!(project.rows()[3..], [format!("/top/b.js {TRANSFORMED} The same goes for 1 other script.")]);
}

#[test]
fn offsets_place_a_script_in_its_file() {
    let mut project = Project::new();
    project.write("page.html", &format!("<p>\n<script>{BUSY}</script>"));
    let script = project.script("/top/page.html", BUSY);
    (script.line_offset, script.column_offset) = (1, 8);
    project.sample("/top/page.html", "busy", "busy|(", "work");

    project.write("a.js", BUSY);
    project.script("/top/a.js", &format!("(function () {{\n{BUSY}}})")).line_offset = -1;
    project.sample("/top/a.js", "busy", "busy|(", "work");
    assert_eq!(project.rows(), ["busy /top/page.html:3 @4 work();", "busy /top/a.js:2 @3 work();"]);
}

#[test]
fn a_built_in_module_keeps_only_lines_with_time() {
    let mut project = Project::new();
    for key in ["node:fs", "own"] {
        project.script(key, BUSY);
        project.sample(key, "busy", "busy|(", "work");
    }
    let sources = project.applied(true).sources;
    assert_eq!(
        ["node:fs", "own"].map(|key| Vec::from_iter(sources[key].keys().copied())),
        [vec![3], vec![2, 3, 4]]
    );
}

#[test]
fn generated_functions_get_the_authors_name_without_a_map() {
    let mut project = Project::new();
    let text = "A.prototype.load = function (a) {\n  return __awaiter(this, void 0, void 0, function* () {\n    work();\n  });\n};\n\
                const second = __name((n) => more(), 'second');";
    project.script("a", text);
    project.sample("a", "(anonymous)", "function* |(", "work");
    project.sample("a", "(anonymous)", "(n)", "more");
    let second = "second a:6 @6 const second = __name((n) => more(), 'second');";
    assert_eq!(project.rows(), ["A.load a:1 @3 work();", second]);

    project.sample("a", "A.load", "(a)", "return");
    assert_eq!(
        project.rows(),
        ["A.load a:1 @3 work(); @2 return __awaiter(this, void 0, void 0, function* () {", second]
    );
}

#[test]
fn a_recording_for_a_trace_keeps_its_functions_and_drops_lines_of_instrumented_text() {
    let mut project = Project::new();
    for (name, ran) in [("a.js", BUSY.to_owned()), ("b.js", BUSY.replace('{', "{probe();"))] {
        project.write(name, BUSY);
        project.script(&format!("/top/{name}"), &ran);
        project.sample(&format!("/top/{name}"), "busy", "busy|(", "work");
    }
    let profile = project.applied(false);
    assert_eq!(project.rows_of(&profile), ["busy /top/a.js:2 @3 work();", "busy /top/b.js:2"]);
    assert_eq!(profile.sources.len(), 1);
}

#[test]
fn a_file_without_a_text_is_read_unless_it_was_modified() {
    let mut project = Project::new();
    project.write("a.js", BUSY);
    project.edit("b.js", BUSY);
    for key in ["/top/a.js", "/top/b.js"] {
        project.script(key, BUSY);
        project.sample(key, "busy", "busy|(", "work");
    }
    project.scripts.clear();
    assert_eq!(project.rows(), ["busy /top/a.js:2 @3 work();", "busy /top/b.js:2 @3 ?"]);
}
