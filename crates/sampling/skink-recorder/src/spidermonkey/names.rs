//! SpiderMonkey's names for its frames:
//!
//! | Code | Name |
//! |---|---|
//! | A function | `NAME (FILE:LINE:COLUMN)` |
//! | A nameless function, or `eval` | `FILE:LINE:COLUMN` |
//! | A script's top level | `FILE` |
//! | WebAssembly | `NAME (FILE:OFFSET)` |
//! | One of WebAssembly's stubs | `WHAT (in wasm)` |

use std::path::Path;

use skink_os::script_path;
use skink_profile::notes::{ANONYMOUS, TOP_LEVEL};
use skink_profile::{Category, Function, FunctionKind};
use skink_spidermonkey::NameKind;

use crate::code::{Code, Role, SourceFunction, Tier};

/// The file of the builtins that are written in JavaScript.
const SELF_HOSTED: &str = "self-hosted";
const RESUMED: &str = "[resumed function]";

/// Relative file names are resolved against `folder`.
pub fn code(kind: NameKind, text: &str, first_column: u32, folder: Option<&Path>) -> Code {
    let native = || Function::named(text, FunctionKind::Native);
    let script = || javascript(text, first_column, folder);
    let (function, category, tier) = match kind {
        NameKind::Label => (native(), Category::Native, Tier::unranked("Label")),
        NameKind::CollectorLabel => (native(), Category::GarbageCollection, Tier::unranked("Label")),
        NameKind::CompilerLabel => (native(), Category::Compilation, Tier::unranked("Label")),
        NameKind::Stub => (native(), Category::JavaScript, Tier::unranked("Stub")),
        NameKind::Interpreter => (script(), Category::JavaScript, Tier::interpreter("Interpreter")),
        NameKind::Resumed => (
            Function::named(RESUMED, FunctionKind::Note),
            Category::JavaScript,
            Tier::interpreter("Interpreter"),
        ),
        NameKind::BaselineInterpreter => {
            (script(), Category::JavaScript, Tier::interpreter("Baseline interpreter"))
        }
        NameKind::Baseline => (script(), Category::JavaScript, Tier::baseline("Baseline")),
        NameKind::Ion => (script(), Category::JavaScript, Tier::optimized("Ion")),
        NameKind::Wasm | NameKind::WasmBaseline | NameKind::WasmIon => match (webassembly(text), kind) {
            (None, _) => (native(), Category::WebAssembly, Tier::unranked("Stub")),
            (Some(function), NameKind::WasmBaseline) => {
                (function, Category::WebAssembly, Tier::baseline("Baseline"))
            }
            (Some(function), NameKind::WasmIon) => (function, Category::WebAssembly, Tier::optimized("Ion")),
            (Some(function), _) => (function, Category::WebAssembly, Tier::unranked("Wasm")),
        },
    };
    let role = if matches!(kind, NameKind::Interpreter | NameKind::Resumed) {
        Role::Bytecode
    } else {
        Role::Compiled
    };
    Code { category, ..Code::new(SourceFunction::with_lines(function), role, tier) }
}

fn javascript(text: &str, first_column: u32, folder: Option<&Path>) -> Function {
    let location = |text| {
        let (text, column) = split_number(text)?;
        let (file, line) = split_number(text)?;
        Some((file, line, column.saturating_add(1).saturating_sub(first_column)))
    };
    let named = split_name(text).and_then(|(name, rest)| Some((name, location(rest)?)));
    let (name, (file, line, column)) = named.unwrap_or_else(|| match location(text) {
        Some(location @ (file, 1, 1)) if file.ends_with("> eval") => (TOP_LEVEL, location),
        Some(location) => (ANONYMOUS, location),
        None => (TOP_LEVEL, (text, 1, 1)),
    });
    if file == SELF_HOSTED {
        return Function { file: Some(file.to_owned()), ..Function::named(name, FunctionKind::Native) };
    }
    defined_at(name, file, line, Some(column), folder)
}

pub(super) fn defined_at(
    name: &str,
    file: &str,
    line: u32,
    column: Option<u32>,
    folder: Option<&Path>,
) -> Function {
    let file = script_path(file);
    let found =
        folder.and_then(|folder| std::path::absolute(folder.join(&file)).ok()).filter(|path| path.is_file());
    Function {
        file: Some(found.map_or(file, |path| path.to_string_lossy().into_owned())),
        line: Some(line),
        column,
        ..Function::named(name, FunctionKind::Guest)
    }
}

fn webassembly(text: &str) -> Option<Function> {
    let (name, location) = split_name(text)?;
    Some(Function {
        file: Some(script_path(split_number(location)?.0)),
        ..Function::named(name, FunctionKind::Guest)
    })
}

/// Splits `NAME (LOCATION)`. Both parts may contain parentheses, which is more common in a file name.
fn split_name(text: &str) -> Option<(&str, &str)> {
    let text = text.strip_suffix(')')?;
    let beginnings =
        [" (/", " (file://", " (resource://"].into_iter().filter_map(|beginning| text.find(beginning));
    let end = beginnings.min().or_else(|| text.find(" ("))?;
    Some((&text[..end], &text[end + 2..]))
}

pub(super) fn split_number(text: &str) -> Option<(&str, u32)> {
    let (text, number) = text.rsplit_once(':')?;
    Some((text, number.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(kind: NameKind, text: &str, first_column: u32) -> String {
        let Function { name, file, line, column, .. } =
            &code(kind, text, first_column, None).function.function.clone();
        format!("{name}|{}|{}|{}", file.as_deref().unwrap_or("-"), line.unwrap_or(0), column.unwrap_or(0))
    }

    #[test]
    fn every_form_of_name_is_read() {
        for (text, expected) in [
            ("f (a.js:3:4)", "f|a.js|3|4"),
            ("f (Copy (2)/a.js:3:4)", "f|Copy (2)/a.js|3|4"),
            ("g (x) (/a (1).js:3:4)", "g (x)|/a (1).js|3|4"),
            ("f (file:///a%20b.js:3:4)", "f|/a b.js|3|4"),
            ("/a (1).js:3:4", "(anonymous)|/a (1).js|3|4"),
            ("a.js line 2 > eval:1:1", "(top level)|a.js line 2 > eval|1|1"),
            ("notes (old)", "(top level)|notes (old)|1|1"),
            ("sort (self-hosted:10:2)", "sort|self-hosted|0|0"),
        ] {
            assert_eq!(read(NameKind::Ion, text, 1), expected);
        }
        assert_eq!(read(NameKind::Ion, "f (a.js:3:4)", 0), "f|a.js|3|5");
        assert_eq!(
            read(NameKind::WasmIon, "spin (a.js line 1 > Module:35)", 1),
            "spin|a.js line 1 > Module|0|0"
        );
        assert_eq!(read(NameKind::Wasm, "trap handling (in wasm)", 1), "trap handling (in wasm)|-|0|0");
    }

    #[test]
    fn no_text_makes_it_panic() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let pieces = [" (", ")", ":", "4294967295", "0", "é", "/", "%", "file://"];
            let text: String = (0..random.usize(..9)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            for kind in [NameKind::Ion, NameKind::Wasm] {
                assert!(read(kind, &text, random.u32(..2)).contains('|'));
            }
        }
    }
}
