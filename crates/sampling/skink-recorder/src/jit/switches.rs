//! The options that make each runtime describe its code, as advice for the user.

use skink_profile::{Category, Profile};

/// Each entry is a part of a library's name that identifies the runtime, and the advice for it.
const SWITCHES: &[(&str, &str)] = &[
    (
        "libjvm.so",
        "Run Java with -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit -XX:+PreserveFramePointer.",
    ),
    (
        "wasmtime",
        "Run Wasmtime with --profile=perfmap, or set the profiler in its Config to perfmap or jitdump.",
    ),
    ("libcoreclr.so", "Run .NET with DOTNET_PerfMapEnabled=3."),
    ("beam.smp", "Run Erlang with +JPperf true."),
    ("libjulia", "Run Julia with ENABLE_JITPROFILING=1."),
    ("libruby", "Run Ruby with --yjit-perf."),
    ("luajit", "Build LuaJIT with -DLUAJIT_USE_PERFTOOLS."),
    ("mono-sgen", "Run Mono with --jitmap."),
    ("deno", "Run Deno with --v8-flags=--perf-basic-prof."),
];

const ANY_RUNTIME: &str = "If a JIT made that code, have it write a perf map or a jitdump.";

/// Returns advice for a profile with many frames in unknown code.
pub fn advice(profile: &Profile) -> String {
    let names: Vec<_> = profile.libraries.values().map(|library| library.name()).collect();
    let found = SWITCHES.iter().filter(|(part, _)| names.iter().any(|name| name.contains(part)));
    let advice: Vec<_> = found.map(|&(_, advice)| advice).collect();
    if advice.is_empty() { ANY_RUNTIME.to_owned() } else { advice.join(" ") }
}

/// Warns if Java may have run without frame pointers. The walk then skips callers, and nothing in a stack shows that.
pub fn missing_switch(profile: &Profile) -> Option<String> {
    const SWITCH: &str = "-XX:+PreserveFramePointer";
    let has_java_frames = profile.libraries.values().any(|library| library.name() == "libjvm.so")
        && profile.frames.values().any(|frame| frame.category == Category::Jit);
    let is_given = profile.threads.iter().any(|thread| thread.process.contains(SWITCH))
        || std::env::vars_os().any(|(_, value)| value.to_string_lossy().contains(SWITCH));
    (has_java_frames && !is_given).then(|| format!("Unless Java ran with {SWITCH}, callers may be missing."))
}
