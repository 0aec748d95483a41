//! Modules that webpack and Vite run without a source map.

use super::Project;

const VITE_WRAPPER: &str = "'use strict';async (__vite_ssr_exports__,__vite_ssr_import__)=>{{";
const WEBPACK_NAME: &str = "webpack://@acme/app/./src/a.js?";

const MODULE: &str = "import {\n  step,\n} from './step.js';\n\nexport function busy(n) {\n  if (process.env.DEBUG) {\n    \
                      n = step(n, 'debug');\n  }\n  return step(n);\n}\n\nexport default (list) => {\n  return list.sort();\n};\n";
const EVALUATED: &str = "{__webpack_require__.d(__webpack_exports__, {\n  busy: () => (/* binding */ busy)\n});\n\
                         var _step__WEBPACK_IMPORTED_MODULE_0__ = __webpack_require__(\"./src/step.js\");\n\n\n\
                         function busy(n) {\n  if (false) // removed\n{}\n  \
                         return (0,_step__WEBPACK_IMPORTED_MODULE_0__.step)(n);\n}\n\n\
                         const __WEBPACK_DEFAULT_EXPORT__ = ((list) => {\n  return list.sort();\n});\n\n}";

fn with_webpack_module() -> Project {
    let mut project = Project::new();
    project.script(WEBPACK_NAME, EVALUATED);
    project.sample(WEBPACK_NAME, "busy", "busy|(n", "return |(0,");
    project
}

fn with_vite_module(original: &str, generated: &str) -> Project {
    let mut project = Project::new();
    project.write("a.ts", original);
    let text = format!("{VITE_WRAPPER}{generated}\n}}}}");
    project.script("/top/a.ts", &text).column_offset = -(VITE_WRAPPER.len() as i32);
    project
}

#[test]
fn a_webpack_module_gets_the_lines_of_its_file() {
    let mut project = with_webpack_module();
    project.write("src/a.js", MODULE);
    project.sample(WEBPACK_NAME, "__WEBPACK_DEFAULT_EXPORT__", "(list)", "sort");
    project.sample(WEBPACK_NAME, "busy", "busy: |()", "*/ |busy)");
    assert_eq!(
        project.rows(),
        [
            "busy /top/src/a.js:5 @9 return step(n);",
            "default /top/src/a.js:12 @13 return list.sort();",
            "busy #2 /top/src/a.js"
        ]
    );
}

#[test]
fn a_webpack_module_is_looked_for_above_its_bundle_first() {
    let mut project = with_webpack_module();
    project.write("src/a.js", &format!("\n{MODULE}"));
    project.write("app/src/a.js", MODULE);
    project.script(
        "/top/app/dist/main.js",
        &format!("/*\n * ATTENTION: eval */ eval('//# sourceURL={WEBPACK_NAME}')"),
    );
    assert_eq!(project.rows(), ["busy /top/app/src/a.js:5 @9 return step(n);"]);
}

#[test]
fn a_file_that_a_webpack_module_does_not_resemble_is_not_taken_for_its_source() {
    let project = with_webpack_module();
    project.write("src/a.js", "busy = (n) ->\n  for item in items\n    yield other item unless done");
    let own_text =
        "busy webpack://@acme/app/./src/a.js?:7 @10 return (0,_step__WEBPACK_IMPORTED_MODULE_0__.step)(n);";
    assert_eq!(project.rows(), [own_text]);
}

#[test]
fn types_that_look_like_the_code_do_not_attract_it() {
    let original = "interface Shop {\n  total(n: number): number\n}\nfunction pick(a: string): void\nfunction pick(a: any) {\n  \
                    use('a', 1_000)\n}\nclass Till implements Shop {\n  total(n: number): number {\n    return n\n  }\n}\n";
    let generated =
        "function pick(a) {\n\tuse(\"a\", 1e3);\n};\nclass Till {\n\ttotal(n) {\n\t\treturn n;\n\t}\n};";
    let mut project = with_vite_module(original, generated);
    project.sample("/top/a.ts", "pick", "pick|(", "use(");
    project.sample("/top/a.ts", "total", "total|(", "return");
    project.sample("/top/a.ts", "(anonymous)", "async |(", "class");
    assert_eq!(
        project.rows(),
        [
            "pick /top/a.ts:5 @6 use('a', 1_000)",
            "total /top/a.ts:9 @10 return n",
            "(top level) /top/a.ts:1 @8 class Till implements Shop {"
        ]
    );
}

#[test]
fn lines_that_were_joined_are_told_apart_by_column_or_not_at_all() {
    let original = "function busy() {\n  return list\n    .map(one)\n    .filter(two)\n}";
    let mut project = with_vite_module(original, "function busy() {\n\treturn list.map(one).filter(two);\n}");
    project.sample("/top/a.ts", "busy", "busy|(", "filter");
    assert_eq!(project.rows(), ["busy /top/a.ts:1 @4 .filter(two)"]);

    let mut frame = *project.profile.frames.values().next().unwrap();
    frame.column = None;
    project.profile.threads[0].samples[0].stack = project.profile.push_frame(None, frame);
    assert_eq!(project.rows(), ["busy /top/a.ts:1"]);
}

#[test]
fn code_that_was_moved_or_is_ambiguous_has_no_line() {
    let kept = String::from_iter(
        (0..40).map(|index| format!("function f{index}(a) {{\n  return a + {index};\n}}\n")),
    );
    let original =
        format!("{kept}mock(function hoisted() {{ return fake(); }});\nrepeated(only);\nrepeated(only);\n");
    let generated = format!("mock(function hoisted() {{ return fake(); }});\n{kept}repeated(only);");
    let mut project = with_vite_module(&original, &generated);
    project.sample("/top/a.ts", "hoisted", "hoisted|(", "fake");
    project.sample("/top/a.ts", "f20", "f20|(", "a + 20");
    project.sample("/top/a.ts", "(anonymous)", "async |(", "repeated");
    assert_eq!(
        project.rows(),
        ["hoisted /top/a.ts", "f20 /top/a.ts:61 @62 return a + 20;", "(top level) /top/a.ts:1"]
    );
}

#[test]
fn an_edited_file_is_not_aligned_with() {
    let mut project = with_vite_module("", "function busy() {\n\twork();\n}");
    project.edit("a.ts", "\nfunction busy() {\n  work();\n}");
    project.sample("/top/a.ts", "busy", "busy|(", "work");
    assert_eq!(project.rows()[0], "busy /top/a.ts");
}
