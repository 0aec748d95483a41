//! V8's tiers and kinds of code.

use skink_profile::{Function, FunctionKind};
use skink_v8::records::StubKind;

use crate::code::{Code, InlineCache, Role, SourceFunction, Tier};

pub const IGNITION: Tier = Tier::interpreter("Ignition");
pub const SPARKPLUG: Tier = Tier::baseline("Sparkplug");
pub const MAGLEV: Tier = Tier::optimized("Maglev");
pub const TURBOFAN: Tier = Tier::optimized("TurboFan");
pub const LIFTOFF: Tier = Tier::baseline("Liftoff");

/// The builtins that call bytecode handlers, and so hold an interpreted frame's return address.
const INTERPRETER_PREFIXES: [&str; 2] = ["InterpreterEntryTrampoline", "InterpreterEnterAt"];

/// The source is empty if the adapter could not find it.
pub fn regular_expression(source: &str) -> Code {
    let name = if source.is_empty() { "RegExp".to_owned() } else { format!("RegExp /{source}/") };
    let function = SourceFunction::with_lines(Function::named(name, FunctionKind::Guest));
    Code::new(function, Role::Compiled, Tier::unranked("RegExp"))
}

pub fn loading_module(url: &str) -> Code {
    Code::new(
        SourceFunction::with_lines(Function::loading(&skink_os::script_path(url))),
        Role::Compiled,
        Tier::unranked("Loader"),
    )
}

pub fn stub(name: &str) -> Code {
    let function = SourceFunction::with_lines(Function::named(name, FunctionKind::Native));
    Code::new(function, Role::Stub, Tier::unranked("Builtin"))
}

pub fn generated_stub(kind: StubKind) -> Code {
    stub(match kind {
        StubKind::JsToWasm => "js-to-wasm",
        StubKind::WasmToJs => "wasm-to-js",
        StubKind::Other => "(generated stub)",
    })
}

/// Describes a builtin. It is named as in V8's symbol table, or by its index if V8's binary could not be read.
pub fn builtin(name: Option<&str>, index: usize, is_bytecode_handler: bool, bytes: u64) -> Code {
    let role = match name {
        _ if is_bytecode_handler => Role::BytecodeHandler,
        Some(name) if !INTERPRETER_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) => Role::Stub,
        // A frame in this role stands for a function only if its slots hold that function's bytecode.
        _ => Role::Interpreter,
    };
    let name = name.map_or_else(|| index.to_string(), str::to_owned);
    Code {
        role,
        // `CEntry` ends with the path that passes an exception to its handler. That path jumps like a frameless stub,
        // but runs on the handler's stack, whose top may be any stale return address.
        leaves_its_stack_at: name.starts_with("CEntry").then_some(bytes / 3 * 2 + 1),
        runs_tasks: name == "RunMicrotasks",
        callers_cache: name
            .ends_with("_Megamorphic")
            .then(|| Box::new(InlineCache::megamorphic(name.contains("Keyed")))),
        ..stub(&format!("Builtins_{name}"))
    }
}
