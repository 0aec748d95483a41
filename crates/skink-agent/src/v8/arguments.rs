//! Notices when a program asks for V8's log itself, as `node --prof` does.

use core::ffi::CStr;

/// Node.js options whose value may be the next argument, which would otherwise pass for the script.
const TAKES_A_VALUE: &[&str] = &[
    "-r",
    "--require",
    "--import",
    "--loader",
    "--experimental-loader",
    "-C",
    "--conditions",
    "-e",
    "--eval",
    "-p",
    "--print",
    "--env-file",
    "--input-type",
    "--title",
    "--logfile",
];

pub struct OwnLog {
    /// The value of `--logfile`.
    pub file: Option<Vec<u8>>,
}

pub fn own_log(arguments: &[&CStr]) -> Option<OwnLog> {
    let mut own_log = None;
    let mut arguments = arguments.iter().skip(1).map(|argument| argument.to_bytes());
    while let Some(argument) =
        arguments.next().filter(|argument| argument.starts_with(b"-") && argument != b"--")
    {
        let mut halves = argument.splitn(2, |&byte| byte == b'=');
        let name = str::from_utf8(halves.next()?).unwrap_or_default();
        let value = halves.next().or_else(|| TAKES_A_VALUE.contains(&name).then(|| arguments.next())?);
        if name == "--prof" || name.starts_with("--log") {
            let log = own_log.get_or_insert(OwnLog { file: None });
            if name == "--logfile" {
                log.file = value.map(<[u8]>::to_vec);
            }
        }
    }
    own_log
}
