//! Seeded random programs that always end, and that give the JIT all its work: small functions in deep chains,
//! types that change, exceptions, recursion, and redefinitions under running frames.

use std::fmt::Write;

use example_jit::Statistics;
use fastrand::Rng;

const FUNCTIONS: usize = 10;
/// Costs are upper bounds, in operators.
const MAX_FUNCTION_COST: usize = 400;
const ROUNDS: usize = 120;

struct Signature {
    arity: usize,
    cost: usize,
}

struct Generator {
    random: Rng,
    text: String,
    /// A function calls only those before it.
    functions: Vec<Signature>,
    variables: Vec<String>,
    cost: usize,
    /// How often the statement that is being written may run, in one call.
    repeats: usize,
}

/// Generates a program that prints a few times in each round, from inside a hot function, and works for
/// `calls_per_print` in between.
pub fn generate(seed: u64, calls_per_print: usize) -> String {
    let (random, text) = (Rng::with_seed(seed), String::new());
    let mut generator = Generator { random, text, functions: vec![], variables: vec![], cost: 0, repeats: 1 };
    (0..FUNCTIONS).for_each(|index| generator.function_with_two_definitions(index));
    generator.driver(calls_per_print);
    generator.text
}

impl Generator {
    fn line(&mut self, line: impl AsRef<str>) {
        writeln!(self.text, "{}", line.as_ref()).unwrap();
    }

    fn function_with_two_definitions(&mut self, index: usize) {
        let arity = self.random.usize(1..=4);
        self.line(format!("fn choose_f{index}(which) {{\nif which {{"));
        let first_cost = self.definition(index, arity);
        self.line("} else {");
        let cost = first_cost.max(self.definition(index, arity));
        self.line("}\n}");
        self.functions.push(Signature { arity, cost });
    }

    fn definition(&mut self, index: usize, arity: usize) -> usize {
        (self.variables, self.cost) = ((0..arity).map(|number| format!("p{number}")).collect(), 1);
        self.line(format!("fn f{index}({}) {{", self.variables.join(", ")));
        for _ in 0..self.random.usize(..3) {
            self.statement(2);
        }
        let (call, rest) = (self.call(1), self.expression(1));
        self.line(format!("return {call} + {rest};\n}}"));
        self.cost
    }

    fn block(&mut self, depth: usize) {
        let outer_variables = self.variables.len();
        for _ in 0..self.random.usize(1..=2) {
            self.statement(depth);
        }
        self.variables.truncate(outer_variables);
    }

    fn statement(&mut self, depth: usize) {
        let (value, fresh) = (self.expression(2), format!("v{}", self.variables.len()));
        match self.random.usize(..if depth == 0 { 4 } else { 7 }) {
            0 => {
                self.line(format!("let {fresh} = {value};"));
                self.variables.push(fresh);
            }
            1 => {
                let variable = self.variable();
                self.line(format!("{variable} = {value} % 1009;"));
            }
            kind @ (2 | 3) => {
                let (keyword, variable) = (if kind == 2 { "throw" } else { "return" }, self.variable());
                self.line(format!("if {variable} % 7 == {kind} {{\n{keyword} {value};\n}}"));
            }
            4 => {
                self.line(format!("if {value} {{"));
                self.block(depth - 1);
                self.line("} else {");
                self.block(depth - 1);
                self.line("}");
            }
            5 => {
                self.line("try {");
                self.block(depth - 1);
                let variable = self.variable();
                self.line(format!("{value};\n}} catch thrown {{\n{variable} = thrown;\n}}"));
            }
            _ => {
                let (laps, counter) = (self.random.usize(2..6), format!("lap{depth}"));
                self.line(format!("let {counter} = 0;\nwhile {counter} < {laps} {{"));
                self.repeats *= laps;
                self.block(depth - 1);
                self.repeats /= laps;
                self.line(format!("{counter} = {counter} + 1;\n}}"));
            }
        }
    }

    fn expression(&mut self, depth: usize) -> String {
        const OPERATORS: [&str; 16] =
            ["+", "+", "+", "-", "-", "*", "*", "*", "/", "%", "<", "<=", ">", ">=", "==", "!="];
        self.cost += self.repeats;
        match self.random.usize(if depth == 0 { 0..24 } else { 0..80 }) {
            0 => format!("{}.5", self.random.i32(-3..9)),
            1..8 => self.random.i32(-2..20).to_string(),
            8..24 => self.variable(),
            24..36 => self.call(depth - 1),
            _ => {
                let (left, right) = (self.expression(depth - 1), self.expression(depth - 1));
                format!("({left} {} {right})", OPERATORS[self.random.usize(..OPERATORS.len())])
            }
        }
    }

    /// Generates a call, mostly to one of the latest functions, which makes deep chains. If that would cost too much,
    /// it generates a variable.
    fn call(&mut self, depth: usize) -> String {
        let reach = if self.random.bool() { 1 } else { self.random.usize(1..=FUNCTIONS) };
        let affordable = (self.functions.iter().enumerate().rev().skip(reach - 1))
            .find(|(_, callee)| self.cost + self.repeats * callee.cost <= MAX_FUNCTION_COST);
        let Some((index, &Signature { arity, cost })) = affordable else { return self.variable() };
        self.cost += self.repeats * cost;
        let arguments: Vec<_> = (0..arity).map(|_| self.expression(depth)).collect();
        format!("f{index}({})", arguments.join(", "))
    }

    fn variable(&mut self) -> String {
        self.variables[self.random.usize(..self.variables.len())].clone()
    }

    fn driver(&mut self, calls_per_print: usize) {
        let [last, other] = [FUNCTIONS - 1, self.random.usize(FUNCTIONS / 2..FUNCTIONS - 1)].map(|index| {
            format!("f{index}({})", ["x", "x + 1", "3", "x * 2"][..self.functions[index].arity].join(", "))
        });
        let [inside, outside] = [(); 2].map(|()| self.random.usize(..FUNCTIONS));
        let (phase, period) = (self.random.usize(25..50), self.random.usize(25..50));
        self.line(format!(
            "fn descend(levels, x) {{
                if levels == 0 {{
                    return {last};
                }}
                return descend(levels - 1, x) + 1;
            }}
            fn drive(round, x) {{
                let call = 0;
                while call < 5 * {calls_per_print} {{
                    let result = 0;
                    try {{
                        result = descend(call % 3, x + call);
                    }} catch thrown {{
                        result = thrown;
                    }}
                    if call % {calls_per_print} == 0 {{
                        print result;
                    }}
                    if (call == 20) * (round % {period} == 9) {{
                        choose_f{inside}(round / {period} % 2 > 1);
                    }}
                    call = call + 1;
                }}
                if round % 10 == 0 {{
                    throw round;
                }}
                return {other};
            }}
            let round = 0;
            while round < {ROUNDS} {{
                let x = round;
                if round / {phase} % 2 >= 1 {{
                    x = round + 0.5;
                }}
                if round % {period} == 20 {{
                    choose_f{outside}(round / {period} % 2 > 1);
                }}
                try {{
                    print drive(round, x);
                }} catch thrown {{
                    print thrown;
                }}
                round = round + 1;
            }}"
        ));
    }
}

/// Fails unless over a third of these runs took each path of the JIT that the programs are meant for.
pub fn assert_exercised(runs: &[Statistics]) {
    let assert_many = |what: &str, did: fn(&Statistics) -> bool| {
        let count = runs.iter().filter(|run| did(run)).count();
        assert!(count > runs.len() / 3, "only {count} of {} programs {what}", runs.len());
    };
    assert_many("inlined three levels", |run| run.deepest_inlining >= 3);
    assert_many("bailed out of an inlined call", |run| run.bailouts_from_inlined_calls > 0);
    assert_many("bailed out elsewhere", |run| run.bailouts > run.bailouts_from_inlined_calls);
    assert_many("threw out of compiled code", |run| run.unwindings > 0);
    assert_many("invalidated code", |run| run.invalidations > 0);
    assert_many("reused memory", |run| run.reuses_of_memory > 0);
}
