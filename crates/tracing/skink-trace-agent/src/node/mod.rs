//! The adapter for Node.js. It makes Node.js require `js/node.js`, which loads this same library as an addon.

mod addon;
mod fast_call;

use std::ffi::{CStr, CString};

use skink_os::Scope;
use skink_trace_memory::records::Topic;

use crate::session::{self, Session};

const OPTIONS: &CStr = c"NODE_OPTIONS";

/// With these options, requiring the loader would be an error, or the loader would be saved in a snapshot.
const OBSTACLES: [&str; 4] =
    ["--permission", "--experimental-permission", "--build-snapshot", "--experimental-sea-config"];

/// Adds the loader to `NODE_OPTIONS`. The loader removes the option again, so the program does not see it.
///
/// # Safety
/// No other thread may be using the environment.
pub unsafe fn ask_for_loader(session: &Session) -> Option<()> {
    Scope::GLOBAL.find(c"node_module_register")?;
    let (process, old) = (session.process()?, session::variable(OPTIONS));
    let arguments = session.arena.items(process.arguments.get());
    let old_text = String::from_utf8_lossy(old.unwrap_or_default());
    let mut words = arguments.iter().map(String::as_str).chain(old_text.split_whitespace());
    if let Some(obstacle) = words.find(|word| OBSTACLES.contains(&word.split('=').next().unwrap_or_default()))
    {
        session.note(
            Topic::Warning,
            &format!("Node.js cannot be traced with {obstacle}. Run it without that option."),
        );
        return None;
    }
    let path = session.arena.text(session.header.node_loader.get());
    let option = format!("--require \"{}\"", path.replace('\\', r"\\").replace('"', "\\\""));
    // The option is there already if the parent was a Node.js that ran no script, as for `node --run`.
    if !old_text.starts_with(&option) {
        let value =
            CString::new([option.as_bytes()].into_iter().chain(old).collect::<Vec<_>>().join(&b' ')).ok()?;
        // SAFETY: both are C strings, and the caller rules out other users.
        unsafe { libc::setenv(OPTIONS.as_ptr(), value.as_ptr(), 1) };
    }
    process.awaits_loader.set(1);
    Some(())
}
