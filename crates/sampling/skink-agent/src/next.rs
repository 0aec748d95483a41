//! Finds the original of each function that the agent interposes.

use core::ffi::{CStr, c_void};
use core::ptr::{self, NonNull};
use core::sync::atomic::{AtomicPtr, Ordering};

use skink_os::Scope;

/// Declares every function that is looked up, so that all can be found at start-up: the first use may
/// come in a signal handler or after `vfork`, where `dlsym` is not safe.
macro_rules! originals {
    ($($name:ident)*) => {
        #[allow(non_upper_case_globals)]
        pub mod original {
            $(pub static $name: super::Original = super::Original::new(concat!(stringify!($name), "\0"));)*
        }

        pub fn find_all() {
            $(original::$name.address();)*
        }
    };
}

originals! {
    dlclose epoll_pwait epoll_wait execve execvpe fexecve fopen fopen64 fstat fstat64 getenv listen poll popen posix_spawn posix_spawnp
    ppoll pthread_condattr_init pthread_create pthread_sigmask raise readlink sigaction sigaltstack signal sigprocmask
    system thrd_create __fxstat __fxstat64 __sysv_signal
}

/// Returns the original of an interposed function, with the given type.
macro_rules! next {
    ($name:ident: fn($($argument:ty),*) -> $result:ty) => {{
        let address = $crate::next::original::$name.address();
        // SAFETY: the type is the one that glibc declares. An interposer is only called by code that
        // was linked against its original, so that exists.
        unsafe { core::mem::transmute::<*mut core::ffi::c_void, unsafe extern "C" fn($($argument),*) -> $result>(address) }
    }};
}
pub(crate) use next;

pub struct Original {
    name: &'static str,
    address: AtomicPtr<c_void>,
}

impl Original {
    const fn new(name: &'static str) -> Self {
        Original { name, address: AtomicPtr::new(ptr::null_mut()) }
    }

    pub fn is_found(&self) -> bool {
        !self.address.load(Ordering::Relaxed).is_null()
    }

    pub fn address(&self) -> *mut c_void {
        if !self.is_found() {
            let name = CStr::from_bytes_until_nul(self.name.as_bytes()).unwrap_or_default();
            let found = Scope::NEXT.find(name).map_or(ptr::null_mut(), NonNull::as_ptr);
            self.address.store(current_version(name, found), Ordering::Relaxed);
        }
        self.address.load(Ordering::Relaxed)
    }
}

/// Before glibc 2.36, a look-up with `RTLD_NEXT` finds a function's oldest version. On x86_64, that of `posix_spawn` and
/// `posix_spawnp` hands a file that is no program to the shell.
fn current_version(name: &CStr, found: *mut c_void) -> *mut c_void {
    // SAFETY: both are C strings. Every glibc for x86_64 has these versions, so no error is left for `dlerror`.
    let version = |version: &CStr| unsafe { libc::dlvsym(libc::RTLD_NEXT, name.as_ptr(), version.as_ptr()) };
    let has_two = cfg!(target_arch = "x86_64") && name.to_bytes().starts_with(b"posix_spawn");
    if has_two && found == version(c"GLIBC_2.2.5") { version(c"GLIBC_2.15") } else { found }
}

/// Looks a symbol up in the target and in the libraries that it started with.
pub fn symbol(name: &CStr) -> Option<NonNull<c_void>> {
    Scope::GLOBAL.find(name)
}
