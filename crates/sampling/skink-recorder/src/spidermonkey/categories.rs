//! Which of SpiderMonkey's native functions begin garbage collection or compilation on a helper thread. On a
//! context's own thread the engine's labels say so, which works without symbols.

use skink_profile::Category::{self, Compilation, GarbageCollection};

/// Prefixes of names in `js::`.
const ENTRY_POINTS: &[(&str, Category)] = &[
    ("GCParallelTask::", GarbageCollection),
    ("jit::IonCompileTask::", Compilation),
    ("jit::IonFreeTask::", Compilation),
    ("jit::BaselineCompileTask::", Compilation),
    ("wasm::CompileTask::", Compilation),
    ("wasm::CompileBuffer", Compilation),
    ("DelazifyTask::", Compilation),
    ("irregexp::CompilePattern", Compilation),
];

pub fn category_of(native_function: &str) -> Option<Category> {
    let name = native_function.strip_prefix("js::")?;
    ENTRY_POINTS.iter().find(|(prefix, _)| name.starts_with(prefix)).map(|&(_, category)| category)
}
