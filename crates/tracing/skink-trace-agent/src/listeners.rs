//! Relays calls to the libraries that `--listener` names, and to this library's USDT probes.

use std::ffi::{CStr, CString};
use std::ptr::NonNull;
use std::sync::{PoisonError, RwLock};

use rustc_hash::{FxBuildHasher, FxHashMap};
use skink_os::{Scope, functions};
use skink_probe::{CEvent, Probe};
use skink_trace_memory::records::Topic;

use crate::key::{self, Key};
use crate::session::{self, Session};

functions!(Listener { on_event: fn(*const CEvent) = c"skink_listener"; });

/// Each function's probe, by key. It is `None` for a function that is not traced.
static PROBES: RwLock<FxHashMap<u64, Option<&'static Probe>>> =
    RwLock::new(FxHashMap::with_hasher(FxBuildHasher));

pub fn load(session: &Session) {
    for path in session.arena.items(session.header.listeners.get()) {
        match open(&path) {
            Ok(listener) => {
                // SAFETY: the function takes an event, and the probes that its pointers lead to are never freed.
                skink_probe::add_listener(&path, move |event| unsafe { (listener.on_event)(&event.to_c()) });
            }
            Err(reason) => {
                session.note(Topic::Warning, &format!("The listener {path} heard nothing: {reason}."))
            }
        }
    }
}

fn open(path: &str) -> Result<Listener, String> {
    let path = CString::new(path).map_err(|error| error.to_string())?;
    // SAFETY: the user asked for this library. After a failure there is an error, which is a C string.
    unsafe {
        let Some(handle) = NonNull::new(libc::dlopen(path.as_ptr(), libc::RTLD_NOW | libc::RTLD_LOCAL))
        else {
            return Err(CStr::from_ptr(libc::dlerror()).to_string_lossy().into_owned());
        };
        Listener::find(Scope::of_handle(handle))
            .ok_or_else(|| "it exports no function skink_listener".to_owned())
    }
}

pub fn relay(key: u64, is_entry: bool, is_suspension: bool) {
    let known = PROBES.read().unwrap_or_else(PoisonError::into_inner).get(&key).copied();
    let probe = known.unwrap_or_else(|| {
        let probe = describe(key).map(|probe| &*Box::leak(Box::new(probe)));
        *PROBES.write().unwrap_or_else(PoisonError::into_inner).entry(key).or_insert(probe)
    });
    if let Some(probe) = probe {
        probe.relay(is_entry, is_suspension);
    }
}

fn describe(key: u64) -> Option<Probe> {
    let Session { arena, selection, .. } = session::get()?;
    let address = match key::meaning(key) {
        Key::Address(address) => address,
        Key::Id(id) => {
            let function = arena.get(id)?;
            let [name, file] = [&function.name, &function.file].map(|text| arena.text(text.get()));
            return Some(Probe::new(&name, &file, (function.position.get() >> 32) as u32));
        }
    };
    let (mut name, mut file, mut line) = (format!("{address:#x}"), String::new(), 0);
    // `resolve` expects a return address, and so looks at the byte before. It reports the outermost function last.
    backtrace::resolve((address + 1) as *mut _, |symbol| {
        // The demangler would take a C function `f` for the type `float`.
        let unmangled =
            symbol.name().and_then(|found| found.as_str()).filter(|found| !found.starts_with('_'));
        if let Some(found) = symbol.name() {
            name = unmangled.map_or_else(|| format!("{found:#}"), str::to_owned);
        }
        file = symbol.filename().map(|path| path.to_string_lossy().into_owned()).unwrap_or_default();
        line = symbol.lineno().unwrap_or(0);
    });
    selection.wants(selection.of_file(&file), &name).then(|| Probe::new(&name, &file, line))
}
