//! Turns other tools' function names and source locations into functions and frames.

use percent_encoding::percent_decode_str;
use skink_profile::{Category, Frame, Function, FunctionKind, Library, Profile, notes};

pub const ANONYMOUS: &str = "(anonymous)";
const JAVASCRIPT: [&str; 8] = ["js", "mjs", "cjs", "jsx", "ts", "mts", "cts", "tsx"];
const OTHER_GUESTS: [&str; 7] = ["py", "rb", "php", "lua", "java", "kt", "wasm"];

/// Makes a function for a format that gives only a name and a location. Its kind is inferred from the file's
/// extension.
pub fn inferred_function(name: &str, file: Option<&str>, line: Option<u32>) -> Function {
    let kind = match file.and_then(guest_category) {
        _ if notes::ALL.contains(&name) => FunctionKind::Note,
        Some(_) => FunctionKind::Guest,
        None => FunctionKind::Native,
    };
    Function {
        file: file.map(str::to_owned),
        line: line.filter(|&line| line > 0),
        ..Function::named(name, kind)
    }
}

pub fn script_function(name: &str, url: &str, line: Option<u32>, column: Option<u32>) -> Function {
    let file =
        url.strip_prefix("file://").map_or(url.into(), |path| percent_decode_str(path).decode_utf8_lossy());
    let name = if name.is_empty() { ANONYMOUS } else { name };
    let file = Some(file.into_owned()).filter(|file| !file.is_empty());
    Function { file, line, column, ..Function::named(name, FunctionKind::Guest) }
}

pub fn in_library(function: Function, path: &str, profile: &mut Profile) -> Function {
    let library = || Library { path: path.to_owned(), build_id: String::new() };
    Function { library: (!path.is_empty()).then(|| profile.libraries.add(library())), ..function }
}

/// Interns the function, and returns a frame whose category is inferred from it.
pub fn frame(function: Function, profile: &mut Profile) -> Frame {
    let category = match function.kind {
        FunctionKind::Guest => {
            function.file.as_deref().and_then(guest_category).unwrap_or(Category::JavaScript)
        }
        FunctionKind::Native => Category::Native,
        FunctionKind::Note => Category::Other,
    };
    Frame::new(profile.functions.add(function), category)
}

fn guest_category(file: &str) -> Option<Category> {
    let ending = file.rsplit_once('.').map_or("", |(_, ending)| ending);
    if JAVASCRIPT.contains(&ending) || file.starts_with("node:") {
        Some(Category::JavaScript)
    } else {
        OTHER_GUESTS.contains(&ending).then_some(Category::Jit)
    }
}

/// Parses `TEXT:NUMBER`.
pub fn split_number(text: &str) -> Option<(&str, u32)> {
    let (text, digits) = text.rsplit_once(':')?;
    Some((text, digits.parse().ok().filter(|_| !digits.starts_with('+'))?))
}

/// Parses `FILE:LINE` or `FILE:LINE:COLUMN`.
pub fn split_location(text: &str) -> Option<(&str, u32, Option<u32>)> {
    let (rest, last) = split_number(text)?;
    Some(split_number(rest).map_or((rest, last, None), |(file, line)| (file, line, Some(last))))
}

/// Parses `NAME (DETAIL)`, where either part may contain balanced parentheses.
pub fn split_parentheses(text: &str) -> Option<(&str, &str)> {
    let (inside, mut depth) = (text.strip_suffix(')')?, 1);
    let (start, _) = inside.rmatch_indices(['(', ')']).find(|(_, bracket)| {
        depth += if *bracket == ")" { 1 } else { -1 };
        depth == 0
    })?;
    Some((inside[..start].strip_suffix(' ')?, &inside[start + 1..]))
}
