//! The names in the perf map or jitdump that a V8 without an adapter writes: `TAG:MARKNAME SCRIPT:LINE:COLUMN`.

use skink_os::script_path;
use skink_profile::notes::{ANONYMOUS, TOP_LEVEL};
use skink_profile::{Category, Function, FunctionKind};

use super::kinds::{self, IGNITION, MAGLEV, SPARKPLUG, TURBOFAN};
use crate::code::{Code, Role, Tier};

const TAGS: [&str; 5] = ["JS", "LazyCompile", "Function", "Script", "Eval"];

/// The usual beginnings of a script's name. They help to split the text, since both the script's and the function's
/// name can contain spaces.
const SCRIPT_BEGINNINGS: [&str; 6] = [" /", " file://", " node:", " ext:", " https://", " http://"];

/// Returns `None` if the name is not that of one of V8's builtins, bytecode handlers or regular expressions.
pub fn perf_stub(text: &str) -> Option<Code> {
    match text.split_once(':')? {
        ("Builtin", name) => Some(kinds::stub(&format!("Builtins_{name}"))),
        ("BytecodeHandler", name) => {
            Some(Code { role: Role::BytecodeHandler, ..kinds::stub(&format!("Builtins_{name}Handler")) })
        }
        (tag, source) if tag.starts_with("RegExp") => Some(kinds::regular_expression(source)),
        _ => None,
    }
}

/// Returns `None` if the name is not that of one of V8's functions.
pub fn perf_name(text: &str) -> Option<(Function, Category, Tier)> {
    let marked = text.split_once(':').filter(|(tag, _)| TAGS.contains(tag))?.1;
    // Code that is entered from a loop has an `o` before its mark.
    let (mark, rest) = marked.strip_prefix('o').unwrap_or(marked).split_at_checked(1)?;
    let tier = match mark {
        "~" => IGNITION,
        "^" => SPARKPLUG,
        "+" => MAGLEV,
        "*" => TURBOFAN,
        _ => return None,
    };
    // Code that is specialized to its context has a second mark.
    let rest = rest.trim_start_matches('\'');
    let (rest, line, column) = match split_number(rest) {
        Some((before, last)) => match split_number(before) {
            Some((before, line)) => (before, line, Some(last)),
            // Older versions leave the column out.
            None => (before, last, None),
        },
        None => (rest, 1, None),
    };
    let space = (rest.starts_with(' ').then_some(0))
        .or_else(|| SCRIPT_BEGINNINGS.iter().filter_map(|beginning| rest.rfind(beginning)).max())
        .or_else(|| rest.rfind(' '));
    let (name, script) = space.map_or(("", rest), |index| (&rest[..index], &rest[index + 1..]));
    let name = match name {
        "" if (line, column.unwrap_or(1)) == (1, 1) => TOP_LEVEL,
        "" => ANONYMOUS,
        name => name,
    };
    let file = Some(script_path(script)).filter(|file| !file.is_empty());
    let function = Function { file, line: Some(line), column, ..Function::named(name, FunctionKind::Guest) };
    Some((function, Category::JavaScript, tier))
}

fn split_number(text: &str) -> Option<(&str, u32)> {
    let (text, number) = text.rsplit_once(':')?;
    // `vm` lets a program give its scripts negative offsets.
    Some((text, number.parse::<i32>().ok()?.max(0) as u32))
}
