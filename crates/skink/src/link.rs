//! Connects the library to a sampler: the one in the agent of `skink record` if that is recording, or else the one that
//! is linked in.

use std::ffi::c_void;
use std::mem::transmute;
use std::ptr::NonNull;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use skink_abi::{
    ALLOCATIONS_SYMBOL, ATTACH_SYMBOL, Allocations, Attach, Attached, GetAllocations, GetVersion, Host,
    Urgency, VERSION, VERSION_SYMBOL,
};
use skink_os::Scope;

use crate::fork::ON_LOAD;
use crate::handler::{self, LIBRARY};

/// False while nothing can be recorded. It starts as true, so that the first label or marker connects to a sampler.
pub static ACTIVE: AtomicBool = AtomicBool::new(true);

pub static LINK: OnceLock<Link> = OnceLock::new();

/// It is set as the library connects, unless the sampler is that of an agent which takes no allocations.
pub static ALLOCATIONS: OnceLock<&'static Allocations> = OnceLock::new();

pub enum Link {
    Own(&'static Host),
    Joined(&'static Host),
    /// No sampler can serve this library, for the given reason.
    Unavailable(String),
}

#[inline(always)]
pub fn is_active() -> bool {
    ACTIVE.load(Ordering::Relaxed)
}

#[inline]
pub fn get() -> &'static Link {
    LINK.get_or_init(attach)
}

/// Returns the current recording, or `None` if nothing is being recorded.
#[inline]
pub fn recording() -> Option<Recording> {
    is_active().then(get)?.recording()
}

/// Like [`recording`], but async-signal-safe, since it never connects.
pub fn recording_in_handler() -> Option<Recording> {
    LINK.get()?.recording()
}

impl Link {
    fn allocations(&self, of_agent: Option<GetAllocations>) -> Option<&'static Allocations> {
        match self {
            Link::Own(_) => Some(&skink_sampler::host::ALLOCATIONS),
            Link::Joined(_) => of_agent.map(|get| get()),
            Link::Unavailable(_) => None,
        }
    }

    #[inline]
    fn recording(&self) -> Option<Recording> {
        let (Link::Own(host) | Link::Joined(host)) = *self else { return None };
        Some(Recording { host, epoch: (host.epoch)() }).filter(|recording| recording.epoch != 0)
    }
}

#[derive(Clone, Copy)]
pub struct Recording {
    host: &'static Host,
    pub epoch: u64,
}

impl Recording {
    /// Sends a message. Returns `false` if it was dropped.
    #[inline]
    pub fn send(self, urgency: Urgency, tid: u32, time_ns: u64, message: &[u8]) -> bool {
        // SAFETY: these are the parts of a slice.
        unsafe { (self.host.send)(urgency, tid, time_ns, message.as_ptr(), message.len()) }
    }

    #[inline]
    pub fn is_sampling(self) -> bool {
        (self.host.is_sampling)()
    }
}

#[cold]
fn attach() -> Link {
    skink_sampler::find_real_clock();
    handler::thread::prepare();
    stay_loaded();
    // This use also keeps the linker from dropping the constructor in a static link.
    (std::hint::black_box(&ON_LOAD))();
    let [attach, get_version] = [ATTACH_SYMBOL, VERSION_SYMBOL].map(|name| Scope::GLOBAL.find(name));
    type Symbol = Option<NonNull<c_void>>;
    // SAFETY: functions of these names have these types in every release.
    let link = unsafe {
        connect(
            transmute::<Symbol, Option<Attach>>(attach),
            transmute::<Symbol, Option<GetVersion>>(get_version),
        )
    };
    // SAFETY: a function of this name has this type in every release that has it.
    let get_allocations =
        unsafe { transmute::<Symbol, Option<GetAllocations>>(Scope::GLOBAL.find(ALLOCATIONS_SYMBOL)) };
    if let Some(allocations) = link.allocations(get_allocations) {
        _ = ALLOCATIONS.set(allocations);
    }
    if !matches!(link, Link::Joined(_)) {
        ACTIVE.store(false, Ordering::Relaxed);
    }
    link
}

/// Connects to the agent that exports these functions, or to the linked-in sampler if no agent is recording.
fn connect(attach: Option<Attach>, get_version: Option<GetVersion>) -> Link {
    let mut host = None;
    let taken =
        || Link::Unavailable("it already uses another copy of Skink's library. Link only one".to_owned());
    match attach.map_or(Attached::NoRecording, |attach| attach(VERSION, &LIBRARY, &mut host)) {
        Attached::Yes | Attached::Taken => host.map_or_else(taken, Link::Joined),
        Attached::NoRecording => {
            skink_sampler::host::attach(VERSION, &LIBRARY).map_or_else(|_| taken(), Link::Own)
        }
        Attached::VersionMismatch => {
            let theirs = get_version.map_or("another".to_owned(), |get| format!("version {}", get()));
            Link::Unavailable(format!(
                "its Skink library has interface version {VERSION}, but this `skink record` has {theirs}. \
                 Use the `skink` command of the library's release, or rebuild the program with this release's library"
            ))
        }
    }
}

/// Keeps `dlclose` from unloading this file, since signal handlers, destructors and a thread will point into it.
fn stay_loaded() {
    // SAFETY: zeros are a valid `Dl_info`, and its name is read only once it is filled. Nothing new is loaded.
    unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        if libc::dladdr(attach as *const c_void, &mut found) != 0 {
            libc::dlopen(found.dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE);
        }
    }
}

#[cfg(test)]
mod tests {
    use skink_abi::Library;

    use super::*;

    extern "C" fn next_version() -> u32 {
        VERSION + 1
    }

    /// Runs the sampler's own check, with the two sides one version apart.
    extern "C" fn attach_mismatched(
        version: u32,
        library: &'static Library,
        _: &mut Option<&'static Host>,
    ) -> Attached {
        skink_sampler::host::attach(version + 1, library).err().unwrap_or(Attached::Yes)
    }

    #[test]
    fn a_version_mismatch_names_both_versions_and_the_fix() {
        let Link::Unavailable(cause) = connect(Some(attach_mismatched), Some(next_version)) else {
            panic!("the library was accepted")
        };
        let versions = format!("version {VERSION}, but this `skink record` has version {}.", VERSION + 1);
        assert!(cause.contains(&versions) && cause.contains("rebuild the program"), "{cause}");
    }
}
