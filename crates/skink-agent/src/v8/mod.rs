//! The adapter for V8. It turns on V8's own code log, diverts it to the recorder, and tells the handler
//! how to read an interpreted frame.

mod api;
mod arguments;
mod interpreter;
mod isolate;
mod log_file;

use core::ffi::{CStr, c_char};
use core::mem;
use core::ops::RangeInclusive;

use skink_wire::record::{Engine, EngineFound, Support};

pub use self::isolate::on_thread_creation;
use crate::next::symbol;

/// Node.js 20 to 26. Outside this range V8 is left alone: a flag that it does not know is an error.
const SUPPORTED: RangeInclusive<(u32, u32)> = (11, 3)..=(14, 6);

/// Node.js 20 and 21 refuse a start-up snapshot that was made with other flags.
const FIRST_TO_ALLOW_SNAPSHOTS: (u32, u32) = (12, 0);

/// Flags are part of the key of V8's code caches, so these never vary from run to run.
const FLAGS: &CStr = c"--log-code --no-log-source-code";
/// For a program that asks for the log itself, and expects to find sources in it.
const FLAGS_FOR_SHARED_LOG: &CStr = c"--log-code";

pub fn attach(arguments: &[&CStr]) -> Option<()> {
    // SAFETY: these are the types of `v8::V8::GetVersion` and `v8::V8::SetFlagsFromString`, and both
    // may be called before V8 is initialized.
    let (version, set_flags) = unsafe {
        let get_version: extern "C" fn() -> *const c_char =
            mem::transmute(symbol(c"_ZN2v82V810GetVersionEv")?);
        let set_flags: extern "C" fn(*const c_char) =
            mem::transmute(symbol(c"_ZN2v82V818SetFlagsFromStringEPKc")?);
        (CStr::from_ptr(get_version()), set_flags)
    };
    let (options, number) = (arguments::parse(arguments), parse_version(version).unwrap_or_default());
    let layout = SUPPORTED.contains(&number).then(|| api::find().and(interpreter::Layout::find())).flatten();
    let support = match layout {
        None => Support::UnknownVersion,
        Some(_) if number < FIRST_TO_ALLOW_SNAPSHOTS && (options.uses_snapshot || is_single_executable()) => {
            Support::OwnSnapshot
        }
        Some(_) => Support::Full,
    };
    skink_runtime::send(
        &EngineFound { engine: Engine::V8 as u32, support: support as u32 },
        version.to_bytes(),
    );

    layout.filter(|_| support == Support::Full)?.install();
    set_flags(if options.wants_log { FLAGS_FOR_SHARED_LOG } else { FLAGS }.as_ptr());
    log_file::divert(options);
    Some(())
}

/// Whether an application, and perhaps its snapshot, is embedded in this copy of Node.
fn is_single_executable() -> bool {
    symbol(c"_ZN4node3sea18IsSingleExecutableEv").is_some_and(|address| {
        // SAFETY: this is the function's type, and it only reads a constant.
        let ask: extern "C" fn() -> bool = unsafe { mem::transmute(address) };
        ask()
    })
}

fn parse_version(version: &CStr) -> Option<(u32, u32)> {
    let mut numbers = version.to_str().ok()?.split('.').map(|number| number.parse().ok());
    numbers.next()?.zip(numbers.next()?)
}
