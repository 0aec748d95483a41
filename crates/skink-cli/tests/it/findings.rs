//! `skink explain` on fixed profiles, with exact results. The gallery shows that real engines give such profiles.

use std::fs::File;

use skink_profile::decisions::{Attempt, Compilation, Deopt, Optimization, SourceLocation, strategy};
use skink_profile::{
    Category, EventLoop, Frame, Function, FunctionKind, Id, Profile, Sample, SourceLine, Thread, ThreadState,
    Tier, Wait, firefox,
};

use crate::support::*;

pub const NONE: [&str; 0] = [];

/// A profile of one thread. Every JavaScript function is defined on line 1 of `/app.js`.
pub struct Fixed(pub Profile);

impl Fixed {
    pub fn new() -> Self {
        Fixed(Profile { threads: vec![Thread::default()], ..Profile::default() })
    }

    fn function(&mut self, name: &str) -> Id<Function> {
        let file =
            Some(if name == "internal" || name.ends_with("Sync") { "node:fs" } else { "/app.js" }.to_owned());
        self.0.functions.add(Function { file, line: Some(1), ..Function::named(name, FunctionKind::Guest) })
    }

    pub fn at(&mut self, name: &str, line: u32) -> SourceLocation {
        SourceLocation { function: self.function(name), line: Some(line), column: None }
    }

    /// `NAME:LINE@TIER` is JavaScript, `GC` is the collector, `RegExp /A/` is an expression's code, and anything else
    /// is a native function. The first optimization record belongs to line 99.
    fn frame(&mut self, text: &str) -> Frame {
        let Some((name, (line, tier))) =
            text.split_once(':').and_then(|(name, rest)| Some((name, rest.split_once('@')?)))
        else {
            let category = if text == "GC" { Category::GarbageCollection } else { Category::Native };
            let kind = if text.starts_with("RegExp /") { FunctionKind::Guest } else { FunctionKind::Native };
            return Frame::new(self.0.functions.add(Function::named(text, kind)), category);
        };
        Frame {
            line: line.parse().ok(),
            tier: Some(self.0.tiers.add(Tier(tier.to_owned()))),
            optimization: (line == "99").then_some(0),
            ..Frame::new(self.function(name), Category::JavaScript)
        }
    }

    /// Adds a sample for each millisecond. The stack's frames are separated by ` > `, and begin at the root.
    pub fn run(&mut self, stack: &str, ms: usize) -> &mut Self {
        let stack = stack.split(" > ").fold(None, |parent, text| {
            let frame = self.frame(text);
            Some(self.0.push_frame(parent, frame))
        });
        let samples = &mut self.0.threads[0].samples;
        (0..ms).for_each(|_| samples.push(Sample::new(1000 * samples.len() as u64, 1000, stack.unwrap())));
        self
    }

    /// Fills the profile up to a second, with optimized code that has nothing to find.
    pub fn fill(&mut self) -> &mut Self {
        self.run("other:2@TurboFan", 1000 - self.0.threads[0].samples.len())
    }

    fn compiled(&mut self, name: &str, tier: &str, bytes: u64) -> &mut Self {
        let function = self.function(name);
        self.0.decisions.compilations.push(Compilation {
            function,
            tier: tier.to_owned(),
            time_us: 0,
            bytes,
            inlined: vec![],
        });
        self
    }

    fn deoptimized(&mut self, name: &str, reason: &str, count: u64) -> &mut Self {
        let (locations, kind, reason) = (vec![self.at(name, 4)], "deopt-eager".to_owned(), reason.to_owned());
        let deopt =
            Deopt { locations, compilation: None, kind, reason, tid: 0, count, first_us: 0, last_us: 0 };
        self.0.decisions.deopts.push(deopt);
        self
    }

    pub fn source(&mut self, text: &str) -> &mut Self {
        let lines = (1..).zip(text.lines().map(|line| SourceLine(0, line.to_owned())));
        self.0.sources.insert("/app.js".to_owned(), lines.collect());
        self
    }

    pub fn explained(&self) -> Report {
        let sandbox = Sandbox::new();
        firefox::write_gzip(&self.0, File::create(sandbox.path("profile.json.gz")).unwrap()).unwrap();
        sandbox.explain_json(&[])
    }

    /// Each as `KIND FUNCTION:LINE MS`.
    pub fn findings(&self) -> Vec<String> {
        let row = |row: &serde_json::Value| {
            let [kind, function] = ["kind", "function"].map(|key| row[key].as_str().unwrap());
            format!("{kind} {function}:{} {}", row["line"], number(&row["time_ms"]))
        };
        self.explained().rows("findings").iter().map(row).collect()
    }
}

#[test]
fn a_slow_path_needs_a_twentieth_of_the_time_and_the_users_own_code() {
    let deleting = |name: &str, ms| {
        Fixed::new().run(&format!("{name}:7@TurboFan > Builtins_DeleteProperty"), ms).fill().findings()
    };
    assert_eq!(deleting("publish", 50), ["delete publish:7 50"]);
    assert_eq!(deleting("publish", 49), NONE);
    assert_eq!(deleting("internal", 500), NONE);
}

#[test]
fn findings_come_in_the_order_of_their_time() {
    let mut fixed = Fixed::new();
    fixed
        .run("publish:7@TurboFan > Builtins_DeleteProperty", 60)
        .run("parse:3@TurboFan > Runtime_Throw > malloc", 200);
    assert_eq!(fixed.fill().findings(), ["exceptions parse:3 200", "delete publish:7 60"]);
}

#[test]
fn compiling_once_is_no_finding_however_long_it_takes() {
    let compiling = |episodes: usize| {
        let mut fixed = Fixed::new();
        for _ in 0..episodes {
            fixed
                .run("other:2@TurboFan", 1)
                .run("evaluate:5@TurboFan > CreateDynamicFunction", 280 / episodes);
        }
        fixed.fill().findings()
    };
    assert_eq!([compiling(1), compiling(7)], [NONE; 2]);
    assert_eq!(compiling(8), ["recompilation evaluate:5 280"]);
}

#[test]
fn a_deopt_loop_takes_eight_deopts_that_are_not_warm_up() {
    let deoptimized = |reason, count| {
        let mut fixed = Fixed::new();
        fixed.compiled("step", "TurboFan", 100).deoptimized("step", reason, count);
        fixed.run("step:4@Ignition", 120).run("step:4@TurboFan", 30).fill().findings()
    };
    assert_eq!(deoptimized("wrong map", 8), ["deopt-loop step:4 120"]);
    assert_eq!(deoptimized("wrong map", 7), NONE);
    assert_eq!(deoptimized("Insufficient type feedback for call", 50), NONE);
}

#[test]
fn deopts_at_many_places_are_warm_up_unless_there_are_very_many() {
    let deoptimized = |places| {
        let mut fixed = Fixed::new();
        for line in 0..places {
            fixed.deoptimized("step", "wrong map", 1).0.decisions.deopts[line].locations[0].line =
                Some(4 + line as u32);
        }
        fixed.run("step:4@Ignition", 50).fill().findings()
    };
    assert_eq!(deoptimized(23), NONE);
    assert_eq!(deoptimized(24), ["deopt-loop step:4 50"]);
}

#[test]
fn a_hot_function_is_never_optimized_only_if_no_optimizer_compiled_it() {
    let mut fixed = Fixed::new();
    fixed.run("applyRules:9@Sparkplug", 60).run("brief:3@Ignition", 59).fill();
    assert_eq!(fixed.findings(), ["never-optimized applyRules:1 60"]);
    assert_eq!(fixed.compiled("applyRules", "Maglev", 100).findings(), NONE);
}

#[test]
fn a_megamorphic_access_has_the_time_of_its_look_ups_and_not_of_its_callees() {
    let mut fixed = Fixed::new();
    let attempts = vec![Attempt { strategy: strategy::MEGAMORPHIC.to_owned(), outcome: "in use".to_owned() }];
    let locations = vec![fixed.at("revenue", 99)];
    fixed.0.decisions.optimizations.push(Optimization {
        locations,
        compilation: None,
        types: vec![],
        attempts,
    });
    fixed.run("revenue:99@TurboFan > Builtins_LoadIC_Megamorphic", 70).run("revenue:99@TurboFan", 10);
    fixed.run("revenue:99@TurboFan > Builtins_ArrayPrototypePush", 300);
    assert_eq!(fixed.fill().findings(), ["megamorphic revenue:99 80"]);
}

#[test]
fn a_large_callee_is_a_finding_only_if_entering_it_is_a_good_part_of_its_time() {
    let called = |bytes, entering_ms: usize| {
        let mut fixed = Fixed::new();
        fixed.compiled("decode", "Ignition", bytes).run("scan:3@TurboFan > decode:1@TurboFan", entering_ms);
        fixed.run("scan:3@TurboFan > decode:8@TurboFan", 160 - entering_ms).fill().findings()
    };
    assert_eq!(called(461, 10), ["not-inlined decode:1 160"]);
    assert_eq!([called(461, 9), called(460, 80)], [NONE; 2]);
}

#[test]
fn the_collectors_time_is_shared_among_the_functions_that_set_it_off() {
    let mut fixed = Fixed::new();
    fixed.run("tick:6@TurboFan > GC", 150).run("log:2@TurboFan > GC", 50).run("GC", 200);
    assert_eq!(fixed.fill().findings(), ["gc-pressure tick:6 300"]);
}

#[test]
fn long_turns_block_only_a_service() {
    let mut fixed = Fixed::new();
    fixed.run("route:2@TurboFan > login:5@TurboFan", 120).fill();
    let long_turns = vec![[0, 69_999], [70_000, 119_000]];
    fixed.0.event_loops.push(EventLoop { end_us: 1_000_000, turns: 9, long_turns, ..EventLoop::default() });
    assert_eq!(fixed.findings(), NONE);
    fixed.0.event_loops[0].is_service = true;
    assert_eq!(fixed.findings(), ["blocked-loop login:5 120"]);
}

#[test]
fn time_in_which_a_thread_waits_makes_no_finding() {
    let mut fixed = Fixed::new();
    fixed.run("publish:7@TurboFan > Builtins_DeleteProperty", 500).fill();
    fixed.0.threads[0].samples[..500]
        .iter_mut()
        .for_each(|sample| sample.state = ThreadState::Blocked(Wait::File));
    assert_eq!(fixed.findings(), NONE);
}
