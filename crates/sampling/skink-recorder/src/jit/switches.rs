//! What each runtime has to be told before it describes its code.

use skink_profile::{Category, Profile};

/// Part of a file name that gives the runtime away, and what to do.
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

/// For a profile with many frames in nameless code.
pub fn advice(profile: &Profile) -> String {
    let names: Vec<_> = profile.libraries.values().map(|library| library.name()).collect();
    let found = SWITCHES.iter().filter(|(part, _)| names.iter().any(|name| name.contains(part)));
    let advice: Vec<_> = found.map(|&(_, advice)| advice).collect();
    if advice.is_empty() { ANY_RUNTIME.to_owned() } else { advice.join(" ") }
}

/// Without frame pointers the JVM's callers are skipped, and nothing in a stack shows it.
pub fn missing_switch(profile: &Profile) -> Option<String> {
    const SWITCH: &str = "-XX:+PreserveFramePointer";
    let has_java_frames = profile.libraries.values().any(|library| library.name() == "libjvm.so")
        && profile.frames.values().any(|frame| frame.category == Category::Jit);
    let is_given = profile.threads.iter().any(|thread| thread.process.contains(SWITCH))
        || std::env::vars_os().any(|(_, value)| value.to_string_lossy().contains(SWITCH));
    (has_java_frames && !is_given).then(|| format!("Unless Java ran with {SWITCH}, callers may be missing."))
}
