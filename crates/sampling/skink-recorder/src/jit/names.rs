//! Parses the names that runtimes give their code in perf maps and jitdumps.

use std::cell::{LazyCell, OnceCell};
use std::rc::Rc;

use rustc_hash::FxHashMap;
use skink_profile::{Category, Function, FunctionKind};

use super::javascript_core;
use crate::code::{Code, LazyPositions, Position, Positions, Role, SourceFunction, Tier};
use crate::v8;

/// V8 and LLVM count their line tables from the ELF header that `perf inject` puts before the code.
const ELF_HEADER_BYTES: u32 = 0x40;

/// V8 counts lines in the text that it ran, which a compiler made from such a file.
const COMPILED_EXTENSIONS: [&str; 5] = [".ts", ".mts", ".cts", ".tsx", ".jsx"];

/// Keeps functions apart that have the same name and file, and no line. Each has some mark that means little to a reader, such
/// as a hash. The first of a name goes without it.
#[derive(Default)]
pub struct Namesakes {
    first_marks: FxHashMap<Function, String>,
}

impl Namesakes {
    fn tell_apart(&mut self, function: &mut Function, mark: &str) {
        if self.first_marks.entry(function.clone()).or_insert_with(|| mark.to_owned()) != mark {
            function.name = format!("{}#{mark}", function.name);
        }
    }
}

pub struct LineEntry {
    pub offset: u32,
    pub line: u32,
    pub file: Rc<str>,
}

/// `lines` is the code's line table and its size in bytes.
pub fn code(name: &str, lines: Option<(&[LineEntry], u64)>, namesakes: &mut Namesakes) -> Code {
    if let Some(stub) = v8::perf_stub(name).or_else(|| javascript_core::stub(name)) {
        return stub;
    }
    let guest = |name: &str| Function::named(name, FunctionKind::Guest);
    let javascript = v8::perf_name(name);
    let is_v8 = javascript.is_some();
    let javascript = javascript.or_else(|| javascript_core::function(name));
    let (mut function, category, tier) = javascript.unwrap_or_else(|| {
        let (function, tier) = match (python(name), dotnet(name)) {
            (Some((name, file)), _) => (Function { file: Some(file.to_owned()), ..guest(name) }, ""),
            (_, Some((name, tier))) => (guest(name), tier),
            _ => (guest(java(name).unwrap_or(name)), ""),
        };
        (function, Category::Jit, Tier::unranked(tier))
    });
    let is_compiled = |file: &String| COMPILED_EXTENSIONS.iter().any(|extension| file.ends_with(extension));
    let mut lines = lines;
    if is_v8 && function.file.as_ref().is_some_and(is_compiled) {
        let position =
            format!("{}:{}", function.line.take().unwrap_or(0), function.column.take().unwrap_or(0));
        namesakes.tell_apart(&mut function, &position);
        lines = None;
    } else if category == Category::JavaScript
        && !is_v8
        && tier.rank.is_some()
        && let Some((name, hash)) = function.name.clone().rsplit_once('#')
    {
        function.name = name.to_owned();
        namesakes.tell_apart(&mut function, hash);
    }
    let positions = lines.and_then(|(entries, size)| {
        let file = &entries.first().filter(|first| !first.file.is_empty())?.file;
        function.file.get_or_insert_with(|| file.to_string());
        let offsets = || entries.iter().map(|entry| entry.offset);
        let is_shifted = offsets().min()? >= ELF_HEADER_BYTES
            && (is_v8 || u64::from(offsets().max()?) > size || offsets().min()? == ELF_HEADER_BYTES);
        Some(positions(entries, file, if is_shifted { ELF_HEADER_BYTES } else { 0 }))
    });
    Code {
        category,
        positions: positions.map_or_else(OnceCell::new, OnceCell::from),
        ..Code::new(SourceFunction::with_lines(function), Role::Compiled, tier)
    }
}

/// An entry in a file other than `file` belongs to an inlined function. That function has no name here, so the entry
/// gets no line.
fn positions(entries: &[LineEntry], file: &str, shift: u32) -> LazyPositions {
    let position = |entry: &LineEntry| {
        let script_offset = Some(entry.line).filter(|&line| line > 0 && *entry.file == *file);
        (entry.offset - shift, Position { script_offset, inside: None })
    };
    let entries: Vec<_> = entries.iter().map(position).collect();
    LazyCell::new(Box::new(|| Positions::new(entries, Vec::new())))
}

/// Parses `py::NAME:FILE`.
fn python(name: &str) -> Option<(&str, &str)> {
    name.strip_prefix("py::")?.split_once(':')
}

/// Parses `TYPE [ASSEMBLY] CLASS::METHOD(TYPES)[TIER]`.
fn dotnet(name: &str) -> Option<(&str, &'static str)> {
    const TIERS: [&str; 8] = [
        "PreJIT",
        "MinOptJitted",
        "QuickJitted",
        "InstrumentedTier",
        "InstrumentedTierOptimized",
        "Optimized",
        "OptimizedTier1",
        "OptimizedTier1OSR",
    ];
    let (signature, tier) = name.strip_suffix(']')?.rsplit_once('[')?;
    Some((signature.split_once(" [")?.1.split_once("] ")?.1, TIERS.into_iter().find(|&known| known == tier)?))
}

/// Parses `TYPE CLASS.METHOD(TYPES)`, and returns it without the result type.
pub fn java(name: &str) -> Option<&str> {
    let (result, method) = name.split_once(' ')?;
    let path = method.strip_suffix(')')?.split_once('(')?.0;
    let is_part = |text: &str| !text.contains([' ', ':', '(']);
    (is_part(result) && is_part(path) && path.contains('.')).then_some(method)
}
