//! The adapter for V8. It turns on V8's own code log, diverts it to the recorder, and tells the handler
//! how to read an interpreted frame.

mod api;
mod arguments;
mod collections;
mod feedback;
mod interpreter;
mod isolate;
mod log_file;
mod stream;
mod traces;

use core::ffi::{CStr, c_char};
use core::mem;
use core::ops::RangeInclusive;
use core::sync::atomic::Ordering;

use skink_wire::record::{Engine, EngineFound, Support};

pub use self::isolate::on_thread_creation;
use crate::event_loop::WATCHES_EPOLL;
use crate::next::symbol;

/// Node.js 20 to 26. Outside this range V8 is left alone: a flag that it does not know is an error.
const SUPPORTED: RangeInclusive<(u32, u32)> = (11, 3)..=(14, 6);

/// Node.js 20 and 21 refuse a start-up snapshot that was made with other flags.
const FIRST_TO_ALLOW_SNAPSHOTS: (u32, u32) = (12, 0);

/// Flags are part of the key of V8's code caches, so none of these varies from run to run.
const FLAGS: &CStr = c"--log-code";
/// Unless the program asks for the log itself, and expects to find sources in it.
const FLAGS_FOR_OWN_LOG: &CStr = c"--no-log-source-code --no-log-maps-details";
/// Unless the program redirects V8's traces itself.
const FLAGS_FOR_DEOPTS: &CStr =
    c"--log-deopt --redirect-code-traces --redirect-code-traces-to=skink-code-traces";
const FLAGS_FOR_FEEDBACK: &CStr = c"--log-ic --log-maps";
const FLAGS_AGAINST_FEEDBACK: &CStr = c"--no-log-ic --no-log-maps";

pub fn attach(arguments: &[&CStr]) -> Option<()> {
    // SAFETY: this is the type of `v8::V8::GetVersion`, which returns a constant.
    let version = unsafe {
        let get_version: extern "C" fn() -> *const c_char =
            mem::transmute(symbol(c"_ZN2v82V810GetVersionEv")?);
        CStr::from_ptr(get_version())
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
    let wanted = [
        (FLAGS, true),
        (FLAGS_FOR_OWN_LOG, !options.wants_log),
        (FLAGS_FOR_DEOPTS, !options.redirects_traces),
        (FLAGS_FOR_FEEDBACK, skink_runtime::process::wants_inline_caches()),
    ];
    wanted.into_iter().filter(|&(_, is_wanted)| is_wanted).for_each(|(flags, _)| api::set_flags(flags));
    WATCHES_EPOLL.store(true, Ordering::Relaxed);
    log_file::divert(options);
    Some(())
}

/// Spares the program the cost of a log that is no longer read. Only Node.js leaves V8's flags writable.
fn stop_logging_feedback() {
    if symbol(c"node_module_register").is_some() && !log_file::is_shared() {
        api::set_flags(FLAGS_AGAINST_FEEDBACK);
    }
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
