//! The findings about needless work, on fixed profiles: what each one needs, and what looks like it but is not it.

use skink_profile::decisions::{Attempt, Optimization, Shape, ShapeStep, Types, site, step, strategy};

use crate::findings::{Fixed, NONE};

impl Fixed {
    /// Runs the stacks in turn, each for its milliseconds, ten times over.
    fn cycle(&mut self, stacks: &[(&str, usize)]) -> &mut Self {
        for &(stack, ms) in stacks.iter().cycle().take(10 * stacks.len()) {
            self.run(stack, ms);
        }
        self
    }

    /// Makes line 99 a megamorphic access to `.price`. Each shape is its constructor, its one step and its samples.
    fn access(&mut self, shapes: &[(&str, &str, u64)]) -> &mut Self {
        let locations = vec![self.at("sum", 99)];
        self.0.decisions.shapes.extend(shapes.iter().map(|&(constructor, change, _)| Shape {
            constructor: Some(constructor.to_owned()),
            made_at: None,
            steps: vec![ShapeStep { change: change.to_owned(), at: None }],
        }));
        let types = vec![Types {
            site: site::SAMPLED_RECEIVER.to_owned(),
            property: Some("price".to_owned()),
            machine_type: None,
            shapes: (0..shapes.len()).collect(),
            samples: shapes.iter().map(|&(.., samples)| samples).collect(),
        }];
        let attempts =
            vec![Attempt { strategy: strategy::MEGAMORPHIC.to_owned(), outcome: "in use".to_owned() }];
        self.0.decisions.optimizations.push(Optimization { locations, compilation: None, types, attempts });
        self
    }

    fn assert_advice(&self, part: &str) {
        let advice = self.explained().rows("findings")[0]["cure"].to_string();
        assert!(advice.contains(part), "{advice}");
    }
}

#[test]
fn a_search_must_take_far_longer_than_the_loop_that_repeats_it() {
    let searching = |loop_ms| {
        let mut fixed = Fixed::new();
        fixed.run("unique:5@TurboFan > Builtins_ArrayIncludesSmi", 400).run("unique:4@TurboFan", loop_ms);
        fixed.fill().findings()
    };
    assert_eq!(searching(50), ["linear-search unique:5 400"]);
    assert_eq!(searching(51), NONE);
}

#[test]
fn the_readmes_example_is_a_search_at_its_comparison() {
    let source = std::fs::read_to_string(crate::support::example("access-log.js")).unwrap();
    let searching = |caller_ms| {
        let mut fixed = Fixed::new();
        fixed.source(&source).run("group:39@TurboFan", caller_ms);
        fixed.cycle(&[
            ("group:39@TurboFan > find:27@TurboFan", 30),
            ("group:39@TurboFan > find:29@TurboFan", 20),
        ]);
        fixed.fill().findings()
    };
    assert_eq!(searching(10), ["linear-search find:29 500"]);
    assert_eq!(searching(100), NONE);
}

#[test]
fn backtracking_takes_an_ambiguous_pattern_and_long_matches() {
    let matching = |pattern: &str, starting_ms| {
        let start = "check:3@TurboFan > Builtins_RegExpPrototypeTest";
        Fixed::new()
            .run(start, starting_ms)
            .run(&format!("{start} > RegExp /{pattern}/"), 500)
            .fill()
            .findings()
    };
    assert_eq!(matching("^(a+)+$", 5), ["backtracking check:3 500"]);
    assert_eq!([matching("^(a+)+$", 6), matching("^(a+b)+$", 0)], [NONE; 2]);
}

#[test]
fn the_advice_on_rebuilt_expressions_depends_on_whether_their_patterns_change() {
    let building = ("make:2@TurboFan > Builtins_RegExpConstructor", 6);
    let mut fixed = Fixed::new();
    fixed.cycle(&[building, ("other:2@TurboFan", 1)]).assert_advice("Build each expression once");
    fixed
        .run("make:3@TurboFan > v8::internal::RegExpImpl::CompileIrregexp", 100)
        .assert_advice("one fixed pattern");
    assert_eq!(fixed.fill().findings(), ["rebuilt-regexp make:2 160"]);

    let copying = ("all:2@TurboFan > Builtins_RegExpPrototypeMatchAll > Builtins_RegExpConstructor", 20);
    assert_eq!(Fixed::new().cycle(&[copying, ("other:2@TurboFan", 1)]).findings(), NONE);
}

#[test]
fn a_formatter_that_is_built_once_is_no_finding_and_its_garbage_is_not_a_second_one() {
    let [pattern, clone, collect] = ["pattern", "clone", "GC"].map(|phase| {
        format!("label:3@TurboFan > Builtin_DatePrototypeToLocaleDateString > v8::internal::JSDateTimeFormat::New > {phase}")
    });
    assert_eq!(Fixed::new().run(&pattern, 200).run(&clone, 200).fill().findings(), NONE);
    let mut fixed = Fixed::new();
    fixed.cycle(&[(&pattern, 20), (&clone, 20), (&collect, 20)]).fill().assert_advice("call its `format`");
    assert_eq!(fixed.findings(), ["rebuilt-formatter label:3 600"]);
}

#[test]
fn garbage_that_a_builtin_makes_gets_no_advice_about_the_users_objects() {
    let collecting = |callee: &str| {
        let mut fixed = Fixed::new();
        fixed.run(&format!("label:3@TurboFan > {callee} > GC"), 300).fill();
        fixed
    };
    collecting("v8::internal::Builtin_DatePrototypeToLocaleDateString").assert_advice("inside the built-in");
    collecting("v8::internal::Runtime_AllocateInYoungGeneration").assert_advice("typed arrays");
}

#[test]
fn synchronous_io_takes_many_calls_by_the_users_own_code() {
    let reading = |caller: &str, requests: [&str; 2]| {
        let [one, other] = requests.map(|request| format!("{caller} > readFileSync:1@TurboFan > {request}"));
        Fixed::new().cycle(&[(&one, 10), (&other, 10)]).fill().findings()
    };
    assert_eq!(reading("page:4@TurboFan", ["uv_fs_open", "uv_fs_read"]), ["sync-io page:4 200"]);
    assert_eq!(reading("page:4@TurboFan", ["memcpy", "uv_fs_read"]), NONE);
    assert_eq!(reading("page:4@TurboFan > internal:1@TurboFan", ["uv_fs_open", "uv_fs_read"]), NONE);
}

#[test]
fn json_is_a_clone_only_if_the_text_goes_straight_back() {
    let converting = |source| {
        let stacks = [("f:1@TurboFan > Builtin_JsonStringify", 10), ("f:1@TurboFan > Builtin_JsonParse", 20)];
        Fixed::new().source(source).cycle(&stacks).fill().findings()
    };
    assert_eq!(converting("return JSON.parse(JSON.stringify(state));"), ["json-clone f:1 300"]);
    assert_eq!(converting("return JSON.stringify(answer(JSON.parse(body)));"), NONE);
}

#[test]
fn a_shift_is_a_finding_only_if_it_moves_the_elements() {
    let shifting = |leaf: &str| {
        Fixed::new().run(&format!("drain:5@TurboFan > Builtin_ArrayShift > {leaf}"), 300).fill().findings()
    };
    assert_eq!(shifting("Heap::MoveRange"), ["array-shift drain:5 300"]);
    assert_eq!(shifting("Heap::LeftTrimFixedArray"), NONE);
}

#[test]
fn a_copy_needs_an_accumulator_or_a_quarter_of_the_time_in_moving_memory() {
    let copying = |source, builtin: &str, ms| {
        let call = format!("main:2@TurboFan > add:1@TurboFan > {builtin}");
        Fixed::new().source(source).cycle(&[(&format!("{call} > memcpy"), ms), (&call, 1)]).fill().findings()
    };
    let (concat, found) = ("Builtin_ArrayConcat", ["repeated-copy add:1 100"]);
    assert_eq!(copying("all = all.concat(x);", concat, 9), found);
    assert_eq!(copying("const add = (a, x) => a.concat(x);\nall = add(all, x);", concat, 9), found);
    assert_eq!(copying("use(all.concat(x));", concat, 23), NONE);
    assert_eq!(copying("use(all.concat(x));", concat, 24), ["repeated-copy add:1 250"]);
    assert_eq!(copying("all.push(x);", "Builtins_GrowFastSmiOrObjectElements", 50), NONE);
}

#[test]
fn the_advice_on_an_access_follows_from_the_shapes_that_samples_found() {
    let accessing = |shapes: &[(&str, &str, u64)], kind: &str, advice| {
        let mut fixed = Fixed::new();
        fixed.access(shapes).run("sum:99@TurboFan > Builtins_LoadIC_Megamorphic", 100);
        fixed
            .run("sum:99@TurboFan > Builtins_CEntry > Runtime_LoadIC_Miss", 200)
            .fill()
            .assert_advice(advice);
        assert_eq!(fixed.findings(), [format!("{kind} sum:99 300")]);
    };
    accessing(
        &[("Object", step::BARE_DICTIONARY, 9), ("Object", "a", 3)],
        "dictionary-mode",
        "copy each one once",
    );
    accessing(&[("Object", step::DICTIONARY, 9)], "dictionary-mode", "delete nothing");
    accessing(&[("Object", step::DICTIONARY, 8), ("Object", "a", 3)], "megamorphic", "the same order");
    accessing(&[("A", "a", 3), ("B", "a", 3), ("C", "a", 3)], "megamorphic", "Use one class");
    accessing(&[("A", "a", 3); 3], "megamorphic", "Declare the class once");
    accessing(&[("Object", "a", 3); 3], "megamorphic", "in one way");
}
