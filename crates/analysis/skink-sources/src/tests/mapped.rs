//! Scripts with a source map.

use oxc_sourcemap::SourceMap;

use super::{Project, map};

const ORIGINAL: &str = "type A = 1;\n\nconst busy = (n: A) => {\n  work();\n  rest();\n};\n";
const GENERATED: &str = "var h=(x)=>x;const busy=__name(n=>{work();rest()},'busy');";
const BUSY: &str = "busy /top/a.ts:3 @4 work();";

fn busy_map(source: &str, original: &str, has_content: bool) -> SourceMap<'static> {
    let pairs = [("const", "const"), ("busy=", "busy"), ("__name", "(n"), ("work", "work"), ("rest", "rest")];
    map(GENERATED, (source, original), has_content, &pairs)
}

fn run(project: &mut Project, key: &str, text: &str, url: &str) {
    project.script(key, text).map_url = Some(url.to_owned());
    project.sample(key, "(anonymous)", "n=>", "work");
}

#[test]
fn a_loaders_map_gives_the_files_lines_and_its_helpers_get_none() {
    let mut project = Project::new();
    project.write("a.ts", ORIGINAL);
    run(&mut project, "/top/a.ts", GENERATED, &busy_map("a.ts", ORIGINAL, false).to_data_url());
    project.sample("/top/a.ts", "h", "(x)", "x;");
    assert_eq!(project.rows(), [BUSY, "h /top/a.ts"]);
}

#[test]
fn a_bundles_helpers_keep_the_bundles_lines() {
    let mut project = Project::new();
    project.write("out/a.js", GENERATED);
    project.write("out/my maps/a.map", &busy_map("../../a.ts", ORIGINAL, true).to_json_string());
    run(&mut project, "/top/out/a.js", GENERATED, "my%20maps/a.map");
    project.sample("/top/out/a.js", "h", "(x)", "x;");
    assert_eq!(project.rows(), [BUSY.to_owned(), format!("h /top/out/a.js:1 @1 {GENERATED}")]);
}

#[test]
fn a_cached_map_serves_later_profiles_without_its_file() {
    let (mut project, mut cache) = (Project::new(), crate::MapCache::default());
    project.write("a.js", GENERATED);
    project.write("a.map", &busy_map("a.ts", ORIGINAL, true).to_json_string());
    run(&mut project, "/top/a.js", GENERATED, "a.map");
    assert_eq!(project.rows_of(&project.applied_with(true, &mut cache)), [BUSY]);
    project.edit("a.map", "");
    // The script is dropped, and later arrives again.
    project.scripts.clear();
    cache.tidy();
    project.script("/top/a.js", GENERATED).map_url = Some("a.map".to_owned());
    assert_eq!(project.rows_of(&project.applied_with(true, &mut cache)), [BUSY]);
    assert_ne!(project.rows()[0], BUSY);
}

#[test]
fn a_wrapper_does_not_shift_the_first_lines_columns() {
    let hidden = "(own) => {";
    for (key, wrapper, column_offset) in [
        ("/top/a.ts", "(function (exports, require, module, __filename, __dirname) { ", 0),
        (
            "/top/a.ts",
            "({\"Object.<anonymous>\":function(module,exports,require,__dirname,__filename,jest){",
            0,
        ),
        ("/top/a.ts", "'use strict';async (__vite_ssr_import__,é)=>{{", 0),
        ("/top/a.ts", hidden, -(hidden.len() as i32)),
        ("webpack-internal:///./a.ts", "{", 0),
    ] {
        let mut project = Project::new();
        project.write("a.ts", ORIGINAL);
        let script = project.script(key, &format!("{wrapper}{GENERATED}\n}}"));
        (script.map_url, script.column_offset) =
            (Some(busy_map("a.ts", ORIGINAL, true).to_data_url()), column_offset);
        project.sample(key, "(anonymous)", "n=>", "work()|;");
        project.sample(key, "(anonymous)", &format!("{wrapper}var"), "const");
        assert_eq!(
            project.rows(),
            [BUSY, "(top level) /top/a.ts:1 @3 const busy = (n: A) => {"],
            "{wrapper}"
        );
    }
}

#[test]
fn a_downlevelled_body_joins_the_function_that_the_author_wrote() {
    let original =
        "class A {\n  @logged\n  async load(n: N) {\n    work();\n  }\n}\nexport default async () => rest();";
    let generated = "A.prototype.load = function (n) {\n  return __awaiter(this, void 0, void 0, function () {\n    \
                     return __generator(this, function (_a) {\n      work();\n    });\n  });\n};\n\
                     var a_default = () => __async(null, null, function* () { rest(); });";
    let pairs = [
        ("A.proto", "load"),
        ("function (n)", "load"),
        ("work", "work"),
        ("() =>", "async ()"),
        ("rest", "rest"),
    ];
    let mut project = Project::new();
    project.script("/top/a.js", generated).map_url =
        Some(map(generated, ("a.ts", original), true, &pairs).to_data_url());
    project.sample("/top/a.js", "(anonymous)", "(_a)", "work");
    project.sample("/top/a.js", "(anonymous)", "0, function |()", "return __generator");
    project.sample("/top/a.js", "(anonymous)", "function* |(", "rest");
    assert_eq!(
        project.rows(),
        ["A.load /top/a.ts:3 @4 work();", "default /top/a.ts:7 @7 export default async () => rest();"]
    );
}

#[test]
fn a_map_of_lines_alone_does_not_name_a_function_after_its_neighbor() {
    let text = "function outer() { return list.map((v) => v); }";
    let mut project = Project::new();
    project.script("/top/a.js", text).map_url =
        Some(map(text, ("a.ts", text), true, &[("function", "function")]).to_data_url());
    project.sample("/top/a.js", "(anonymous)", "(v)", "v);");
    assert_eq!(project.rows(), [format!("(anonymous) /top/a.ts:1 @1 {text}")]);
}

#[test]
fn an_edited_original_is_shown_from_the_map_or_not_at_all() {
    for (has_content, row) in [(true, BUSY), (false, "busy /top/a.ts:3 @4 ?")] {
        let mut project = Project::new();
        project.edit("a.ts", &format!("\n\n{ORIGINAL}"));
        run(&mut project, "/top/a.ts", GENERATED, &busy_map("a.ts", ORIGINAL, has_content).to_data_url());
        project.sample("/top/a.ts", "h", "(x)", "x;");
        assert_eq!(project.rows(), [row, "h /top/a.ts"]);
    }
}

#[test]
fn scripts_share_a_source_only_if_its_text_is_the_same() {
    let mut project = Project::new();
    for (key, original) in
        [("/top/1.js", ORIGINAL), ("/top/2.js", ORIGINAL), ("/top/3.js", &ORIGINAL.replace("k()", "k(3)"))]
    {
        run(&mut project, key, GENERATED, &busy_map("a.ts", original, true).to_data_url());
    }
    let hash = crc32fast::hash(ORIGINAL.replace("k()", "k(3)").as_bytes());
    assert_eq!(project.rows(), [BUSY.to_owned(), format!("busy /top/a.ts#{hash:08x}:3 @4 work(3);")]);
}

#[test]
fn a_transformed_script_with_a_broken_map_has_no_lines() {
    let mut project = Project::new();
    project.write("a.ts", ORIGINAL);
    run(&mut project, "/top/a.ts", GENERATED, "data:application/json;base64,!");
    let warning = "The source map of /top/a.ts is broken: it is not Base64. \
                   The file was transformed before it ran, so its lines are not shown.";
    assert_eq!(project.rows(), ["busy /top/a.ts", warning]);
}

#[test]
fn a_map_for_another_text_is_not_used() {
    let (file, json) = (
        format!("{GENERATED}\n//# sourceMappingURL=a.map"),
        busy_map("a.ts", ORIGINAL, true).to_json_string(),
    );
    let complaint = "The source map of /top/a.js is not for what ran";

    let mut rewritten = Project::new();
    rewritten.write("a.js", &file);
    rewritten.write("a.map", &json);
    run(&mut rewritten, "/top/a.js", &format!("count();{file}"), "a.map");
    assert!(
        matches!(&rewritten.rows()[..], [row, warning] if row == "busy /top/a.js" && warning.starts_with(complaint))
    );

    let mut rebuilt = Project::new();
    rebuilt.edit("a.js", &format!("added();{file}"));
    rebuilt.edit("a.map", &json);
    run(&mut rebuilt, "/top/a.js", &file, "a.map");
    let generated = format!("busy /top/a.js:1 @1 {GENERATED}");
    assert!(
        matches!(&rebuilt.rows()[..], [row, warning] if *row == generated && warning.starts_with(complaint))
    );

    rebuilt.edit("a.js", &file);
    assert_eq!(rebuilt.rows(), [BUSY]);
}

#[test]
fn the_map_of_a_script_without_samples_is_not_read() {
    let mut project = Project::new();
    project.script("/top/idle.js", GENERATED).map_url = Some("missing.map".to_owned());
    run(&mut project, "/top/a.js", GENERATED, &busy_map("a.ts", ORIGINAL, true).to_data_url());
    assert_eq!(project.rows(), [BUSY]);
}
