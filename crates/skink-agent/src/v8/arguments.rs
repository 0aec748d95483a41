//! What Node's own options say about V8's log.

use core::ffi::CStr;

/// Options whose value may be the next argument, which would otherwise pass for the script.
#[rustfmt::skip]
const TAKES_A_VALUE: &[&str] = &[
    "-r", "--require", "--import", "--loader", "--experimental-loader", "-C", "--conditions", "-e", "--eval",
    "-p", "--print", "--env-file", "--input-type", "--title", "--logfile", "--snapshot-blob",
];

const SNAPSHOT_OPTIONS: &[&str] = &["--snapshot-blob", "--build-snapshot", "--experimental-sea-config"];

#[derive(Default)]
pub struct Options {
    /// The program asks for the log itself, as `node --prof` does.
    pub wants_log: bool,
    pub log_file: Option<Vec<u8>>,
    pub uses_snapshot: bool,
    pub traces_deopts: bool,
    pub redirects_traces: bool,
}

pub fn parse(arguments: &[&CStr]) -> Options {
    let mut options = Options::default();
    let mut arguments = arguments.iter().skip(1).map(|argument| argument.to_bytes());
    while let Some(argument) =
        arguments.next().filter(|argument| argument.starts_with(b"-") && argument != b"--")
    {
        let mut halves = argument.splitn(2, |&byte| byte == b'=');
        let name = halves.next().and_then(|name| str::from_utf8(name).ok()).unwrap_or_default();
        let value = halves.next().or_else(|| TAKES_A_VALUE.contains(&name).then(|| arguments.next())?);
        // V8 takes either separator.
        let name = &*name.replace('_', "-");
        options.traces_deopts |= name.starts_with("--trace-deopt") || name == "--log-deopt";
        options.redirects_traces |= name.starts_with("--redirect-code-traces");
        options.wants_log |= name == "--prof" || name.starts_with("--log");
        options.uses_snapshot |= SNAPSHOT_OPTIONS.iter().any(|option| name.starts_with(option));
        if name == "--logfile" {
            options.log_file = value.map(<[u8]>::to_vec);
        }
    }
    options
}
