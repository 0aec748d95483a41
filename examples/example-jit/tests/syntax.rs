//! What the parser accepts, and what it says of the rest.

use example_jit::{MAX_NESTING, MAX_SLOTS, Settings, Value, Vm};

fn error(source: &str) -> String {
    example_jit::parse("test.toy", source).err().expect("it is refused").to_string()
}

fn result(source: &str) -> Value {
    let program = example_jit::parse("test.toy", source).unwrap();
    Vm::new(program, Settings::default(), drop).unwrap().run().unwrap()
}

#[test]
fn programs_mean_what_they_seem_to() {
    for (source, expected) in [
        ("", 0),
        ("return 1 + 2 * 3 - 4 - -5; # naïve", 8),
        ("return 1 + 1 == 2;", 1),
        ("let x = 1; if 1 { let x = x + 1; x = 9; } return x;", 1),
        ("if 0 { return 1; } else if 0 { return 2; } else { return 3; }", 3),
        ("try { try { throw 1; } catch x { throw x + 1; } } catch x { return x * 10; }", 20),
        ("let a = f(); fn f() { return 1; } fn f() { return 2; } return a * 10 + f();", 12),
        ("fn f() { fn f() { return 2; } return 1; } return f() * 10 + f();", 12),
    ] {
        assert_eq!(result(source), Value::Integer(expected), "{source}");
    }
}

#[test]
fn errors_have_a_line_and_a_column() {
    for (source, expected) in [
        ("let x = 1;\nlet y = x +;", "2:12: expected an expression, found `;`"),
        ("print 1", "1:8: expected `;`, but the file ends"),
        ("fn f() {", "1:9: expected `}`, but the file ends"),
        ("let if = 1;", "1:5: expected a name, found `if`"),
        ("print é;", "1:7: unexpected character 'é'"),
        ("print 1.2.3;", "1:7: `1.2.3` is not a float"),
        ("print 99999999999999999999;", "1:7: `99999999999999999999` is not a 64-bit integer"),
        ("let x = 1;\nfn f() { return x; }", "2:17: this function has no variable `x`"),
        ("f(1 2);", "1:5: expected `,` or `)`, found `2`"),
        ("\n  g();", "2:3: there is no function `g`"),
        ("fn f(a) {}\nf();", "2:1: the number of arguments to `f` is 0 here, but 1 on line 1"),
        ("fn f(a, b, c, d, e, f, g) {}", "1:4: a function can take only 6 arguments"),
    ] {
        assert_eq!(error(source), expected);
    }
}

#[test]
fn limits_are_errors_and_not_crashes() {
    for opening in ["(", "-", "f(", "if 1 {", "fn f() {", "try {", "if 0 {} else "] {
        let message = error(&opening.repeat(100_000));
        assert!(message.ends_with(&format!("nested more than {MAX_NESTING} deep")), "{opening}: {message}");
    }
    let variables = |count| "let x = 7;".repeat(count) + "return x;";
    assert_eq!(result(&variables(MAX_SLOTS - 1)), Value::Integer(7));
    assert!(error(&variables(MAX_SLOTS)).ends_with(&format!("only {MAX_SLOTS} values at once")));
}
