//! The options that make each runtime describe its code, as advice for the user.

use skink_profile::Profile;

/// With this flag a JVM never frees compiled code, so the map that it writes as it exits is right for the whole run.
pub const JVM_KEEPS_CODE: &str = "-XX:-MethodFlushing";

/// Each entry is a part of a library's name that identifies the runtime, the runtime's name, and its switch.
const SWITCHES: &[(&str, &str, &str)] = &[
    ("wasmtime", "Wasmtime", "--profile=perfmap"),
    ("libcoreclr.so", ".NET", "DOTNET_PerfMapEnabled=3"),
    ("beam.smp", "Erlang", "+JPperf true"),
    ("libjulia", "Julia", "ENABLE_JITPROFILING=1"),
    ("libruby", "Ruby", "--yjit-perf"),
    ("luajit", "a LuaJIT that was built", "-DLUAJIT_USE_PERFTOOLS"),
    ("mono-sgen", "Mono", "--jitmap"),
    ("deno", "Deno", "--v8-flags=--perf-basic-prof"),
];

const ANY_RUNTIME: &str = "If a JIT made that code, have it write a perf map or a jitdump.";

/// Returns advice for a profile with many frames in unknown code. It asks for no switch that was given. `was_read` says
/// that every process with such frames had a perf map or a jitdump.
pub fn advice(profile: &Profile, was_read: bool) -> String {
    let names: Vec<_> = profile.libraries.values().map(|library| library.name()).collect();
    let found =
        Vec::from_iter(SWITCHES.iter().filter(|(part, ..)| names.iter().any(|name| name.contains(part))));
    let missing = found.iter().filter(|(.., switch)| !was_read && !is_given(switch, profile));
    let advice = missing.map(|(_, runtime, switch)| format!("Run {runtime} with {switch}."));
    match Vec::from_iter(advice).join(" ") {
        advice if !advice.is_empty() => advice,
        _ if was_read => {
            "The runtime's perf map or jitdump does not say what was there at the time.".to_owned()
        }
        _ if found.is_empty() => ANY_RUNTIME.to_owned(),
        _ => "The runtime had its switch, but Skink found no perf map or jitdump.".to_owned(),
    }
}

pub fn is_given(switch: &str, profile: &Profile) -> bool {
    profile.threads.iter().any(|thread| thread.process.contains(switch)) || is_in_environment(switch)
}

/// Looks at the recorder's own environment, which the target has inherited.
pub fn is_in_environment(switch: &str) -> bool {
    std::env::vars_os()
        .any(|(name, value)| format!("{}={}", name.display(), value.display()).contains(switch))
}
