//! Generated code does what the interpreter does.

mod programs;

use std::sync::Arc;

use example_jit::tracking::{ShadowStack, Tracking};
use example_jit::{JitSettings, MAX_CALL_DEPTH, Settings, Statistics, Vm};

fn eager() -> JitSettings {
    JitSettings { hot_after: 20, in_background: false, ..JitSettings::default() }
}

/// Returns what the program prints and how it ends. Values are compared as text, since NaN equals nothing.
fn run(source: &str, jit: Option<JitSettings>) -> (Vec<String>, Statistics) {
    let (program, mut output) = (example_jit::parse("test.toy", source).unwrap(), Vec::new());
    let settings = Settings { jit, tracking: Tracking::Off };
    let mut vm = Vm::new(program, settings, |value| output.push(value.to_string())).unwrap();
    let (outcome, statistics) = (vm.run(), vm.statistics());
    drop(vm);
    output.extend(outcome.err().map(|exception| exception.to_string()));
    (output, statistics)
}

/// Runs `print EXPRESSION` often enough to compile the functions, and gives the last result.
fn in_both_tiers(functions: &str, expression: &str) -> String {
    let source = format!("{functions}\nlet n = 0; while n < 60 {{ print {expression}; n = n + 1; }}");
    let (mut output, statistics) = run(&source, Some(eager()));
    assert_eq!(output, run(&source, None).0, "{source}");
    assert!(statistics.compilations > 0, "{source}");
    output.pop().unwrap()
}

#[test]
fn random_programs_give_equal_results() {
    let check = |seed| {
        let source = programs::generate(seed, 8);
        let (output, statistics) = run(&source, Some(eager()));
        assert_eq!(output, run(&source, None).0, "seed {seed}");
        statistics
    };
    programs::assert_exercised(&(0..30).map(check).collect::<Vec<_>>());
}

#[test]
fn compiling_in_the_background_changes_no_result() {
    let mut compilations = 0;
    // On a busy machine a program may end before the compiler's thread has had a turn.
    for seed in 100..1100 {
        let source = programs::generate(seed, 8);
        let (output, statistics) = run(&source, Some(JitSettings { in_background: true, ..eager() }));
        assert_eq!(output, run(&source, None).0, "seed {seed}");
        compilations += statistics.compilations;
        if compilations >= 50 {
            return;
        }
    }
    panic!("only {compilations} functions were compiled");
}

#[test]
fn operators_agree_at_their_edges() {
    for (left, operator, right, expected) in [
        ("9223372036854775807", "+", "1", "-9223372036854775808"),
        ("-7", "%", "3", "-1"),
        ("7", "%", "0", "NaN"),
        ("-9223372036854775807 - 1", "%", "-1", "0"),
        ("7.5", "%", "2", "1.5"),
        ("7", "/", "2", "3.5"),
        ("1", "/", "0", "inf"),
        ("9007199254740993", ">", "9007199254740992", "1"),
        ("2", "==", "2.0", "1"),
        ("0 / 0", "!=", "0 / 0", "1"),
        ("0 / 0", ">=", "1", "0"),
    ] {
        let functions = format!("fn f(x) {{ return x {operator} ({right}); }}");
        assert_eq!(in_both_tiers(&functions, &format!("f({left})")), expected);
    }
}

#[test]
fn pop_gives_the_newest_value_and_then_zero() {
    let functions = "fn f(x) { push x; push 0.5; return pop * 10 + pop + pop; }";
    assert_eq!(in_both_tiers(functions, "f(2)"), "7.0");
}

#[test]
fn only_zeros_are_false() {
    let cases = [("0", "0"), ("0.0", "0"), ("-0.0", "0"), ("0 / 0", "1"), ("-9223372036854775807 - 1", "1")];
    for (value, expected) in cases {
        assert_eq!(
            in_both_tiers("fn f(x) { if x { return 1; } }", &format!("f({value})")),
            expected,
            "{value}"
        );
    }
}

#[test]
fn a_running_frame_sees_a_redefinition_of_what_it_inlined() {
    let functions = "fn rate() { return 1; }
        fn raise(n) { if n == 59 { fn rate() { return 100; } } }
        fn sum(n) { let before = rate(); raise(n); return before + rate(); }";
    assert_eq!(in_both_tiers(functions, "sum(n)"), "101");
}

#[test]
fn the_depth_of_calls_has_one_limit() {
    let functions = "fn a(depth) { try { return b(depth + 1); } catch thrown { return depth * thrown; } }
        fn b(depth) { try { return a(depth + 1); } catch thrown { return depth * thrown; } }";
    assert_eq!(in_both_tiers(functions, "a(1)"), format!("-{MAX_CALL_DEPTH}"));
    let (output, _) = run("fn f() {\n  f();\n}\nf();", Some(eager()));
    assert_eq!(output, [format!("2:3: calls are nested more than {MAX_CALL_DEPTH} deep")]);
}

#[test]
fn an_uncaught_exception_says_where_it_was_thrown() {
    let functions = "fn inner(n) {\n  if n == 50 { throw 2.5; }\n}\nfn outer(n) { return inner(n); }";
    assert_eq!(in_both_tiers(functions, "outer(n)"), "2:16: 2.5 was thrown, and not caught");
}

#[test]
fn a_huge_function_stays_in_the_interpreter() {
    let body = "x = x + 1;".repeat(600);
    let source =
        format!("fn f(x) {{ {body} return x; }} let n = 0; while n < 60000 {{ n = f(n); }} print n;");
    assert_eq!(run(&source, Some(eager())), (vec!["60000".into()], Statistics::default()));
}

#[test]
fn generated_code_keeps_the_same_shadow_stack() {
    let stacks_at_prints = |jit| {
        let source = "fn leaf(x) { print x * 2; if x % 5 == 0 { throw x; } }
            fn middle(x, levels) {
                if levels > 0 { middle(x, levels - 1); }
                leaf(x);
            }
            let n = 0;
            while n < 90 { try { middle(n, 2); middle(n / 2, 0); } catch thrown {} n = n + 1; }";
        let (stack, mut seen) = (Arc::new(ShadowStack::default()), Vec::new());
        let settings = Settings { jit, tracking: Tracking::ShadowStack(stack.clone()) };
        let program = example_jit::parse("test.toy", source).unwrap();
        let mut vm = Vm::new(program, settings, |_| seen.push(stack.frames())).unwrap();
        vm.run().unwrap();
        assert_eq!(vm.statistics().deepest_inlining > 0, jit.is_some());
        drop(vm);
        assert_eq!(stack.frames(), []);
        seen
    };
    let interpreted = stacks_at_prints(None);
    assert_eq!(interpreted[0], [(2, 7), (1, 3), (1, 3), (1, 4), (0, 0)]);
    assert_eq!(stacks_at_prints(Some(eager())), interpreted);
}
