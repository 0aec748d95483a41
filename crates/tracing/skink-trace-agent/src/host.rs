//! Takes the calls from a program's own copy of `skink-probe`, if that has the same interface version.

use std::ffi::{CStr, c_char};

use skink_probe::host::{CheckVersion, Host, VERSION};
use skink_trace_memory::records::{Language, Topic};

use crate::machine_code::cost;
use crate::{key, session, thread};

static HOST: Host = Host { define, enter, leave, suspend, resume };

const _: CheckVersion = skink_trace_check_version;

#[unsafe(no_mangle)]
extern "C" fn skink_trace_check_version(version: u32) -> bool {
    if version == VERSION {
        return true;
    }
    skink_os::keeping_errno(|| {
        let Some(session) = session::start() else { return };
        thread::untraced(|| {
            let warning = format!(
                "The program's own probes were not traced: they have interface version {version}, but this \
                 `skink trace` has version {VERSION}. Use the `skink` command of the probes' release, or rebuild \
                 the program with this release's probes."
            );
            session.note(Topic::Warning, &warning);
        });
    });
    false
}

#[unsafe(no_mangle)]
extern "C" fn skink_trace_host_v1() -> *const Host {
    skink_os::keeping_errno(session::start).map_or(std::ptr::null(), |_| &raw const HOST)
}

unsafe extern "C" fn define(name: *const c_char, script: *const c_char, line: u32) -> u64 {
    // SAFETY: the caller passes C strings.
    let [name, script] = [name, script].map(|text| unsafe { CStr::from_ptr(text) });
    thread::untraced(|| {
        let session = session::get()?;
        let file = session.selection.of_file(&script.to_string_lossy());
        session.selection.wants(file, &name.to_string_lossy()).then_some(())?;
        let [name, script] = [name, script].map(|text| session.arena.add_text(text.to_bytes()));
        Some(session.define(Language::Declared, name, script, u64::from(line) << 32).0.into())
    })
    .unwrap_or(0)
}

extern "C" fn enter(id: u64) {
    thread::enter(key::of_id(id as u32), cost());
}

extern "C" fn resume(id: u64, spent: i64) {
    thread::local().enter(key::of_id(id as u32), Some(spent), cost());
}

extern "C" fn leave(id: u64) {
    thread::leave(move |key| key == key::of_id(id as u32), cost());
}

extern "C" fn suspend(id: u64) -> i64 {
    thread::local().leave(|writer| writer.depth_of(|key| key == key::of_id(id as u32)), true, cost())
}
