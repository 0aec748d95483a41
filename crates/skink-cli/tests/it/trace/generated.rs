//! Random programs that count their own calls, and know their own callers.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::*;

const FUNCTIONS: usize = 400;
/// Each calls only the next few, and the chain breaks off, so that the calls do not multiply for long.
const GROUP: usize = 8;

#[derive(Clone, Copy, PartialEq)]
struct Kind {
    is_async: bool,
    is_generator: bool,
}

struct Writer {
    random: Rng,
    kinds: Vec<Kind>,
}

impl Writer {
    /// An expression in function `own`. Each call passes the caller's number on.
    fn expression(&mut self, own: usize, depth: u32) -> String {
        let (kind, callee) = (self.kinds[own], own + self.random.usize(1..4));
        let inner =
            |this: &mut Self| if depth == 0 { "1".to_owned() } else { this.expression(own, depth - 1) };
        match self.random.u32(..8) {
            0..3 if callee / GROUP == own / GROUP => match self.kinds[callee] {
                Kind { is_async: false, is_generator: false } => format!("f{callee}({own})"),
                Kind { is_async: false, is_generator: true } if kind.is_generator && self.random.bool() => {
                    format!("(yield* f{callee}({own}))")
                }
                Kind { is_async: false, is_generator: true } => format!("[...f{callee}({own})].length"),
                Kind { is_async: true, is_generator: false } if kind.is_async => {
                    format!("await f{callee}({own})")
                }
                Kind { is_async: true, is_generator: false } => format!("void f{callee}({own}).catch(say)"),
                Kind { is_async: true, is_generator: true } => {
                    format!("void f{callee}({own}).next().catch(say)")
                }
            },
            3 if kind.is_async => format!("await ({})", inner(self)),
            4 if kind.is_generator => format!("(yield {})", inner(self)),
            5 => format!("({}, {})", inner(self), inner(self)),
            6 => format!("`${{{}}}`", inner(self)),
            _ => self.random.u32(..9).to_string(),
        }
    }

    fn block(&mut self, own: usize, depth: u32) -> String {
        let statements: Vec<_> = (0..self.random.usize(..4)).map(|_| self.statement(own, depth)).collect();
        statements.join(["\n", " /* } */ ", " // {\n"][self.random.usize(..3)])
    }

    fn statement(&mut self, own: usize, depth: u32) -> String {
        let (kind, value) = (self.kinds[own], self.expression(own, 2));
        let end = [";", "\n"][self.random.usize(..2)];
        let mut block = || if depth == 0 { String::new() } else { self.block(own, depth - 1) };
        let (first, second) = (block(), block());
        let streams = (own + 1..(own / GROUP + 1) * GROUP).find(|&other| self.kinds[other].is_generator);
        match (self.random.u32(..12), streams) {
            (0, _) => format!("if ({value}) return {}{end}", self.expression(own, 1)),
            (1, _) => format!("if ({value} > 4) throw {own}{end}"),
            (2 | 3, _) => format!("try {{{first}}} catch (error) {{say(error);{second}}}"),
            (4, _) => format!("try {{{first}}} finally {{{second}}}"),
            (5, _) => format!("for (const each of [1, 2]) {{{first}}}"),
            (6, Some(other)) if kind.is_async => {
                let leave = ["", "break;", "continue;"][self.random.usize(..3)];
                format!("for await (const each of f{other}({own})) {{{first};{leave}}}")
            }
            (7, _) if kind.is_generator => format!("yield{end}"),
            (8, _) => format!("var twice = {value}{end}"),
            _ => format!("say({value}){end}"),
        }
    }

    fn function(&mut self, own: usize) -> String {
        let Kind { is_async, is_generator } = self.kinds[own];
        let (prefix, star) = (if is_async { "async " } else { "" }, if is_generator { "*" } else { "" });
        let directive = ["", "'use strict';"][self.random.usize(..2)];
        // A function of the name of a variable keeps the body from being one block.
        let extra = ["", "", ";function twice() {}"][self.random.usize(..3)];
        // A generator with a directive is counted when it starts, which these all do.
        let body = format!("{{{directive}note(caller, {own});{}{extra}}}", self.block(own, 2));
        match self.random.u32(..3) {
            0 if !is_generator => format!("const f{own} = {prefix}(caller) => {body};"),
            1 => format!("const {{ f{own} }} = {{ {prefix}{star}f{own}(caller) {body} }};"),
            _ => format!("{prefix}function{star} f{own}(caller) {body}"),
        }
    }
}

fn random_program(seed: u64) -> String {
    let mut random = Rng::with_seed(seed);
    let kinds = (0..FUNCTIONS)
        .map(|_| Kind { is_async: random.u32(..3) == 0, is_generator: random.u32(..3) == 0 })
        .collect();
    let mut writer = Writer { random, kinds };
    let functions: Vec<_> = (0..FUNCTIONS).map(|own| writer.function(own)).collect();
    let starts = (0..FUNCTIONS).map(|own| format!("f{own}")).collect::<Vec<_>>().join(",");
    format!(
        "const say = globalThis.print ?? console.log;
        const note = (caller, callee) => say(`call ${{caller}} ${{callee}}`);
        {}
        async function drive(all) {{
          for (const one of all) try {{
            const made = await one('drive');
            if (made?.next) for await (const each of made);
          }} catch (error) {{ say(error); }}
        }}
        drive([{starts}]);",
        functions.join("\n")
    )
}

#[test]
fn random_programs_behave_the_same_and_agree_on_every_edge() {
    for (seed, engine) in [node(20), node(26), gjs()].into_iter().cycle().take(6).enumerate() {
        let sandbox = Sandbox::new();
        let target = with(&engine, &[sandbox.write("random.js", random_program(seed as u64))]);
        let traced = sandbox.trace_unnoticed(MODES[seed % 2], &target);
        let mut expected = BTreeMap::<_, u64>::new();
        for (caller, callee) in
            traced.stdout.lines().filter_map(|line| line.strip_prefix("call ")?.split_once(' '))
        {
            *expected.entry((caller.to_owned(), callee.to_owned())).or_default() += 1;
        }
        let mut found = BTreeMap::new();
        for row in traced.report.traced() {
            let Some(callee) = row["name"].as_str().unwrap().strip_prefix('f') else { continue };
            let edges = callers(row)
                .into_iter()
                .map(|(caller, calls)| ((caller.replace('f', ""), callee.to_owned()), calls));
            found.extend(edges);
        }
        assert!(expected.len() > FUNCTIONS + 50, "{}", expected.len());
        let differences: Vec<_> =
            expected.iter().filter(|&(edge, calls)| found.get(edge) != Some(calls)).collect();
        assert!(differences.is_empty() && found.len() == expected.len(), "seed {seed}: {differences:?}");
    }
}
