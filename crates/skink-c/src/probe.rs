//! The C functions for probes and their listeners.

use std::ffi::{CString, c_char, c_int, c_void};
use std::sync::atomic::AtomicU32;

use skink::internal::{CEvent, PROBE_GATE};
use skink::probe::{self, ListenerId, Probe};

use crate::boundary::{Status, Text, free, given, invalid, make, status};

#[unsafe(no_mangle)]
#[allow(non_upper_case_globals)]
static skink_probe_gate: &AtomicU32 = &PROBE_GATE;

/// The pointer that C wants passed back to its callback.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Data(*mut c_void);

// SAFETY: the header says that a listener is called on every thread.
unsafe impl Send for Data {}
// SAFETY: as above.
unsafe impl Sync for Data {}

#[unsafe(no_mangle)]
extern "C" fn skink_probe_new(name: Text, script: Text, line: u32, made: Option<&mut *mut Probe>) -> Status {
    make(made, || Ok(Probe::new(name.get("the name")?, script.get("the script")?, line)))
}

#[unsafe(no_mangle)]
extern "C" fn skink_probe_free(probe: Option<Box<Probe>>) {
    free(probe);
}

#[unsafe(no_mangle)]
extern "C" fn skink_probe_enter_(probe: Option<&Probe>) {
    if let Some(probe) = probe {
        probe.enter();
    }
}

#[unsafe(no_mangle)]
extern "C" fn skink_probe_leave_(probe: Option<&Probe>) {
    if let Some(probe) = probe {
        probe.leave();
    }
}

#[unsafe(no_mangle)]
extern "C" fn skink_probes_enabled_() -> c_int {
    probe::is_enabled().into()
}

#[unsafe(no_mangle)]
extern "C" fn skink_listener_add(
    name: Text,
    callback: Option<extern "C" fn(&CEvent, Data)>,
    data: Data,
    id: Option<&mut u64>,
) -> Status {
    status(|| {
        let callback = given(callback, "the callback")?;
        let ListenerId(added) =
            probe::add_listener(name.get("the name")?, move |event| callback(&event.to_c(), data));
        if let Some(id) = id {
            *id = added;
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn skink_listener_remove(id: u64) -> Status {
    status(|| {
        probe::remove_listener(ListenerId(id))
            .then_some(())
            .ok_or_else(|| invalid("the id", "is no listener's"))
    })
}

#[unsafe(no_mangle)]
extern "C" fn skink_listeners_list(
    visit: Option<extern "C" fn(u64, *const c_char, Data)>,
    data: Data,
) -> Status {
    status(|| {
        let visit = given(visit, "the callback")?;
        for (ListenerId(id), name) in probe::listeners() {
            visit(id, CString::new(name).unwrap_or_default().as_ptr(), data);
        }
        Ok(())
    })
}
