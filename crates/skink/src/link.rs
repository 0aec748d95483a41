//! The tie to whoever samples this process: the agent of `skink record` if that is there, or else the runtime
//! that is linked in.

use std::ffi::c_void;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use skink_abi::{ATTACH_SYMBOL, Attach, Attached, Host, Urgency, VERSION};

use crate::fork::ON_LOAD;
use crate::handler::{self, LIBRARY};

/// False while nothing can be recorded. It starts true, so that the first label or marker finds out.
pub static ACTIVE: AtomicBool = AtomicBool::new(true);

pub static LINK: OnceLock<Link> = OnceLock::new();

pub enum Link {
    Own(&'static Host),
    Joined(&'static Host),
    /// With the reason.
    Refused(&'static str),
}

#[inline(always)]
pub fn is_active() -> bool {
    ACTIVE.load(Ordering::Relaxed)
}

#[inline]
pub fn get() -> &'static Link {
    LINK.get_or_init(attach)
}

/// If anything is being recorded, with the number of that recording.
#[inline]
pub fn recording() -> Option<Recording> {
    is_active().then(get)?.recording()
}

/// The same without attaching, for the signal handler.
pub fn recording_in_handler() -> Option<Recording> {
    LINK.get()?.recording()
}

impl Link {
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
    /// Returns whether it was taken.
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
    // This use also keeps a static link from leaving the constructor out.
    (std::hint::black_box(&ON_LOAD))();
    // SAFETY: the name is a C string, and a function of that name has this type. A failed look-up leaves an
    // error that the program must not find.
    let agent = unsafe {
        let address = libc::dlsym(libc::RTLD_DEFAULT, ATTACH_SYMBOL.as_ptr());
        libc::dlerror();
        std::mem::transmute::<*mut c_void, Option<Attach>>(address)
    };
    let mut host = None;
    let link =
        match (agent.map_or(Attached::NoRecording, |attach| attach(VERSION, &LIBRARY, &mut host)), host) {
            (Attached::Yes, Some(host)) => return Link::Joined(host),
            (Attached::NoRecording, _) => skink_sampler::host::attach(&LIBRARY).map(Link::Own),
            (Attached::UnknownVersion, _) => Some(Link::Refused("`skink record` is older than this library")),
            _ => None,
        };
    ACTIVE.store(false, Ordering::Relaxed);
    link.unwrap_or(Link::Refused("another copy of Skink's library is at work in it"))
}

/// Signal handlers, destructors and a thread will point into this file, so `dlclose` must leave it.
fn stay_loaded() {
    // SAFETY: zeros are a valid answer, and its name is read only once it is filled. Nothing new is loaded.
    unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        if libc::dladdr(attach as *const c_void, &mut found) != 0 {
            libc::dlopen(found.dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE);
        }
    }
}
