//! Reads from Node's command line how the program uses V8's log.

use core::ffi::CStr;

const SNAPSHOT_OPTIONS: [&str; 3] = ["--snapshot-blob", "--build-snapshot", "--experimental-sea-config"];

#[derive(Default)]
pub struct Options {
    /// Whether the program asks for the log itself, as `node --prof` does.
    pub wants_log: bool,
    pub uses_snapshot: bool,
}

/// Node's options end at the script. A word right after an option may be that option's value, so the search continues
/// past it.
pub fn parse(arguments: &[&CStr]) -> Options {
    let (mut options, mut may_be_a_value) = (Options::default(), false);
    for argument in arguments.iter().skip(1).map(|argument| argument.to_string_lossy()) {
        let is_option = argument.starts_with('-') && argument != "--";
        if !is_option && (!may_be_a_value || argument == "--") {
            break;
        }
        may_be_a_value = is_option && !argument.contains('=');
        // V8 takes either separator.
        let name = argument.split('=').next().unwrap_or_default().replace('_', "-");
        options.wants_log |= name == "--prof" || name.starts_with("--prof-cpp") || name.starts_with("--log");
        options.uses_snapshot |= SNAPSHOT_OPTIONS.iter().any(|option| name.starts_with(option));
    }
    options
}
