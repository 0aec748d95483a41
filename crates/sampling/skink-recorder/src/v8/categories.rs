//! The native functions of V8 that begin a garbage collection or a compilation. Their callees inherit the category,
//! so only the entry points are listed.

use skink_profile::Category::{self, Compilation, GarbageCollection, Profiler};

/// Prefixes of names in `v8::internal::`.
const ENTRY_POINTS: &[(&str, Category)] = &[
    ("Heap::CollectGarbage", GarbageCollection),
    ("Heap::CollectAllAvailableGarbage", GarbageCollection),
    ("Heap::PerformGarbageCollection", GarbageCollection),
    ("IncrementalMarking", GarbageCollection),
    ("ConcurrentMarking", GarbageCollection),
    ("MarkCompactCollector", GarbageCollection),
    ("MinorMark", GarbageCollection),
    ("MinorGCJob", GarbageCollection),
    ("Scavenge", GarbageCollection),
    ("Sweeper", GarbageCollection),
    ("ArrayBufferSweeper", GarbageCollection),
    ("PageEvacuationJob", GarbageCollection),
    ("PointersUpdatingJob", GarbageCollection),
    ("ParallelClearingJob", GarbageCollection),
    ("MemoryAllocator::Unmapper", GarbageCollection),
    ("MemoryReducer", GarbageCollection),
    ("Compiler::", Compilation),
    ("compiler::", Compilation),
    ("maglev::", Compilation),
    ("baseline::", Compilation),
    ("parsing::", Compilation),
    ("interpreter::InterpreterCompilationJob", Compilation),
    ("BackgroundCompileTask", Compilation),
    ("OptimizedCompilationJob", Compilation),
    ("OptimizingCompile", Compilation),
    ("CodeSerializer", Compilation),
    ("Deoptimizer", Compilation),
    ("RegExpImpl::Compile", Compilation),
    ("RegExp::Compile", Compilation),
    ("wasm::CompileLazy", Compilation),
    ("wasm::CompileToNativeModule", Compilation),
    ("wasm::AsyncCompileJob", Compilation),
    ("wasm::WasmCompilationUnit", Compilation),
    ("wasm::WasmEngine::SyncCompile", Compilation),
    ("wasm::(anonymous namespace)::BackgroundCompileJob", Compilation),
    ("wasm::(anonymous namespace)::ExecuteCompilationUnits", Compilation),
    // Skink turns these loggers on, for `--ics` and for the names of WebAssembly functions.
    ("JitLogger::", Profiler),
    ("V8FileLogger::", Profiler),
    ("LogFile::", Profiler),
];

pub fn category_of(native_function: &str) -> Option<Category> {
    if native_function.starts_with("cppgc::internal::") {
        return Some(GarbageCollection);
    }
    let name = native_function.strip_prefix("v8::internal::")?;
    ENTRY_POINTS.iter().find(|(prefix, _)| name.starts_with(prefix)).map(|&(_, category)| category)
}
