//! JavaScript is parsed, and then text is only inserted, never a line break. So every line keeps its number.
//!
//! ```js
//! function f() { const T = typeof __skink == "object" && __skink.enter(7); try { … } finally { T && __skink.exit(T) } }
//! ```
//!
//! A probe needs nothing from outside its function but `__skink`, and does without that. So a function still
//! runs when its source is shipped elsewhere.

mod edits;
mod generated;
mod names;
mod probes;
mod rewriter;
mod survey;

use oxc_allocator::Allocator;
use oxc_parser::{ParseOptions, Parser};
use oxc_span::SourceType;

use self::edits::positions;
use self::rewriter::Rewriter;

/// What kind of program a file is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goal {
    Script,
    /// A script that may run several times in one scope, as with Node's `vm`. Nothing is added to its top level, which
    /// the host must enter and leave.
    HostedScript,
    CommonJs,
    Module,
}

/// The line and the column count from 1. Columns count UTF-16 units, as engines do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Position {
    pub line: u32,
    pub column: u32,
}

/// A function that has probes.
pub struct Probed {
    pub id: u32,
    pub is_top_level: bool,
    /// The position that V8 reports for the original function.
    pub position: Position,
    /// The positions that an engine may report for the rewritten function.
    pub rewritten_positions: [Position; 2],
}

pub struct Rewritten {
    pub text: String,
    pub functions: Vec<Probed>,
    /// How many asm.js modules and `for (await using …)` loops kept functions from getting probes.
    pub unsupported: u32,
}

/// Adds probes to a program. `number` returns the id of each function, given its name, or `None` to leave it without
/// probes.
///
/// This recurses as deeply as the source nests. The error is the first syntax error, with its position.
pub fn instrument(
    source: &str,
    goal: Goal,
    is_typescript: bool,
    number: &mut dyn FnMut(&str) -> Option<u32>,
) -> Result<Rewritten, String> {
    let source_type = match goal {
        Goal::Script | Goal::HostedScript => SourceType::script(),
        Goal::CommonJs => SourceType::cjs(),
        Goal::Module => SourceType::mjs(),
    };
    let options = ParseOptions { allow_v8_intrinsics: true, ..ParseOptions::default() };
    let allocator = Allocator::default();
    let parsed = Parser::new(&allocator, source, source_type.with_typescript(is_typescript))
        .with_options(options)
        .parse();
    if let Some(error) = parsed.diagnostics.errors().next() {
        let offset = error.labels.first().map_or(0, |label| label.offset());
        let Position { line, column } = positions(source, &[offset])[0];
        return Err(format!("{} at {line}:{column}", error.message));
    }

    let Rewriter { edits, functions, unsupported, .. } = Rewriter::run(&parsed.program, goal, number);
    let edits = edits.sorted();
    let text = edits.apply(source);
    let original: Vec<_> = functions.iter().map(|function| function.anchors[0]).collect();
    let anchors = functions.iter().flat_map(|function| function.anchors);
    // A top level stays at the start, whatever is inserted there.
    let moved: Vec<_> = (functions.iter().flat_map(|function| [function.is_top_level; 2]).zip(anchors))
        .map(|(is_top_level, offset)| if is_top_level { 0 } else { edits.moved(offset) })
        .collect();
    let (original, moved) = (positions(source, &original), positions(&text, &moved));
    let functions = (functions.iter().zip(original).zip(moved.as_chunks().0))
        .map(|((function, position), &rewritten_positions)| Probed {
            id: function.id,
            is_top_level: function.is_top_level,
            position,
            rewritten_positions,
        })
        .collect();
    Ok(Rewritten { text, functions, unsupported })
}
