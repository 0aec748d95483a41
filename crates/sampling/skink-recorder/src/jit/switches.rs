//! The options that make each runtime describe its code, as advice for the user.

use skink_profile::{Category, Profile};

/// With this flag a JVM never frees compiled code, so the map that it writes as it exits is right for the whole run.
pub const JVM_KEEPS_CODE: &str = "-XX:-MethodFlushing";
const JVM_KEEPS_FRAME_POINTERS: &str = "-XX:+PreserveFramePointer";

/// Each entry is a part of a library's name that identifies the runtime, the runtime's name, and its switches.
const SWITCHES: &[(&str, &str, &[&str])] = &[
    (
        "libjvm.so",
        "Java",
        &[
            "-XX:+UnlockDiagnosticVMOptions",
            "-XX:+DumpPerfMapAtExit",
            JVM_KEEPS_FRAME_POINTERS,
            JVM_KEEPS_CODE,
        ],
    ),
    ("wasmtime", "Wasmtime", &["--profile=perfmap"]),
    ("libcoreclr.so", ".NET", &["DOTNET_PerfMapEnabled=3"]),
    ("beam.smp", "Erlang", &["+JPperf true"]),
    ("libjulia", "Julia", &["ENABLE_JITPROFILING=1"]),
    ("libruby", "Ruby", &["--yjit-perf"]),
    ("luajit", "a LuaJIT that was built", &["-DLUAJIT_USE_PERFTOOLS"]),
    ("mono-sgen", "Mono", &["--jitmap"]),
    ("deno", "Deno", &["--v8-flags=--perf-basic-prof"]),
];

const ANY_RUNTIME: &str = "If a JIT made that code, have it write a perf map or a jitdump.";

/// Returns advice for a profile with many frames in unknown code. It asks for no switch that was given, and for none
/// that only makes a file if one `was_read`.
pub fn advice(profile: &Profile, was_read: bool) -> String {
    let names: Vec<_> = profile.libraries.values().map(|library| library.name()).collect();
    let found =
        Vec::from_iter(SWITCHES.iter().filter(|(part, ..)| names.iter().any(|name| name.contains(part))));
    let advice = found.iter().filter_map(|(_, runtime, switches)| {
        let is_missing =
            |switch: &&&str| (!was_read || **switch == JVM_KEEPS_CODE) && !is_given(switch, profile);
        let missing = Vec::from_iter(switches.iter().filter(is_missing).copied());
        (!missing.is_empty()).then(|| format!("Run {runtime} with {}.", missing.join(" ")))
    });
    match Vec::from_iter(advice).join(" ") {
        advice if !advice.is_empty() => advice,
        _ if was_read => {
            "The runtime's perf map or jitdump does not say what was there at the time.".to_owned()
        }
        _ if found.is_empty() => ANY_RUNTIME.to_owned(),
        _ => "The runtime had its switch, but Skink found no perf map or jitdump.".to_owned(),
    }
}

/// Warns if a JVM that was named from its map may have run without frame pointers. The walk then skips callers, and
/// nothing in a stack shows that.
pub fn missing_switch(profile: &Profile) -> Option<String> {
    let has_java_frames = profile.libraries.values().any(|library| library.name() == "libjvm.so")
        && profile.frames.values().any(|frame| frame.category == Category::Jit);
    (has_java_frames && !is_given(JVM_KEEPS_FRAME_POINTERS, profile))
        .then(|| format!("Unless Java ran with {JVM_KEEPS_FRAME_POINTERS}, callers may be missing."))
}

fn is_given(switch: &str, profile: &Profile) -> bool {
    profile.threads.iter().any(|thread| thread.process.contains(switch)) || is_in_environment(switch)
}

/// Looks at the recorder's own environment, which the target has inherited.
pub fn is_in_environment(switch: &str) -> bool {
    std::env::vars_os()
        .any(|(name, value)| format!("{}={}", name.display(), value.display()).contains(switch))
}
