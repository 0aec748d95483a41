//! The decoder for CPython. It turns the adapter's functions into code, and categorizes the interpreter's native symbols.

use std::collections::BTreeMap;

use skink_cpython::{Body, SUPPORTED};
use skink_profile::{Category, Function, FunctionKind, Profile};
use skink_wire::record::Message;

use crate::code::{Code, Role, SourceFunction, Tier};
use crate::decoder::{Context, Decoder, category_by_prefix};

const COLLECTOR: [&str; 4] =
    ["gc_collect_main", "gc_collect_with_callback", "gc_collect_region", "_PyGC_Collect"];
const COMPILER: [&str; 3] = ["_PyPegen_run_parser", "_PyAST_Compile", "_PyOptimizer_Optimize"];

#[derive(Default)]
pub struct CPython {
    /// Whether each version that was seen is supported, by its name.
    found: BTreeMap<String, bool>,
}

impl Decoder for CPython {
    fn on_message(&mut self, message: &Message, context: &mut Context) {
        match Body::decode(message.raw) {
            Some((Body::Found(found), version)) => {
                let name = format!("CPython {}", String::from_utf8_lossy(version));
                *self.found.entry(name).or_insert(true) &= found.is_supported != 0;
            }
            Some((Body::Function(function), texts)) => {
                context.process.on_name(function.id, context.from.time_ns, |_| code(function, texts));
            }
            None => {}
        }
    }

    fn category_of(&self, native_function: &str) -> Option<Category> {
        category_by_prefix(native_function, &COLLECTOR, &COMPILER).filter(|_| !self.found.is_empty())
    }

    /// An interpreter that is built with tail calls has a function for each instruction.
    fn is_interpreters_loop(&self, native_function: &str) -> bool {
        self.found.values().any(|&is_supported| is_supported) && native_function.starts_with("_TAIL_CALL_")
    }

    fn engines(&self) -> Vec<String> {
        self.found.keys().cloned().collect()
    }

    fn warnings(&self, _: &Profile) -> Vec<String> {
        let (oldest, newest) = SUPPORTED.into_inner();
        let unsupported = self.found.iter().filter(|(_, is_supported)| !**is_supported);
        Vec::from_iter(unsupported.map(|(name, _)| {
            format!("Skink cannot read the Python frames of this {name}. It reads ordinary builds of 3.{oldest} to 3.{newest}, unless the process has started a JVM first.")
        }))
    }
}

fn code(record: skink_cpython::Function, texts: &[u8]) -> Code {
    let (name, file) = texts.split_at(texts.len().min(record.name_bytes.into()));
    let name = if name.is_empty() { "(name not known)".to_owned() } else { text(name, record.name_width) };
    let function = Function {
        file: (!file.is_empty()).then(|| text(file, record.file_width)),
        line: Some(record.first_line),
        ..Function::named(&name, FunctionKind::Guest)
    };
    let code = Code::new(SourceFunction::with_lines(function), Role::Interpreted, Tier::unranked(""));
    Code { category: Category::Jit, ..code }
}

/// Decodes a string that has one code point in each `width` bytes.
fn text(bytes: &[u8], width: u8) -> String {
    let code_point = |bytes: &[u8]| bytes.iter().rev().fold(0, |point, &byte| point << 8 | u32::from(byte));
    let points = bytes.chunks_exact(width.clamp(1, 4).into()).map(code_point);
    points.map(|point| char::from_u32(point).unwrap_or(char::REPLACEMENT_CHARACTER)).collect()
}
