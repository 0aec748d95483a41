//! Functions of the target's, which this library cannot link against: it is loaded into every program.

use std::ffi::{CStr, c_void};
use std::ptr::NonNull;

/// `scope` is a handle for `dlsym`.
pub fn find(scope: *mut c_void, name: &CStr) -> Option<NonNull<c_void>> {
    // SAFETY: the scope is a valid handle, and the name is a C string. An error must not be left for the target to find.
    unsafe {
        let address = libc::dlsym(scope, name.as_ptr());
        libc::dlerror();
        NonNull::new(address)
    }
}

/// The path of the loaded file that an address lies in.
pub fn file_of(address: *const c_void) -> Option<&'static CStr> {
    // SAFETY: zeros are a valid `Dl_info`. The name lasts as long as the file is loaded, which our callers' are.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(address, &mut info) != 0 && !info.dli_fname.is_null())
            .then(|| CStr::from_ptr(info.dli_fname))
    }
}

pub fn keeping_errno<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: the location is this thread's.
    let errno = unsafe { *libc::__errno_location() };
    let result = work();
    // SAFETY: as above.
    unsafe { *libc::__errno_location() = errno };
    result
}

/// Declares a table of functions, and a `find` that looks all of them up.
macro_rules! functions {
    ($(#[$doc:meta])* $table:ident { $($field:ident: fn($($argument:ty),*) $(-> $result:ty)? = $symbol:expr;)* }) => {
        $(#[$doc])*
        struct $table {
            $($field: unsafe extern "C" fn($($argument),*) $(-> $result)?,)*
        }

        impl $table {
            fn find(scope: *mut std::ffi::c_void) -> Option<Self> {
                Some($table {
                    // SAFETY: each type is the one that the symbol is declared with.
                    $($field: unsafe {
                        std::mem::transmute::<*mut std::ffi::c_void, unsafe extern "C" fn($($argument),*) $(-> $result)?>(
                            $crate::symbols::find(scope, $symbol)?.as_ptr(),
                        )
                    },)*
                })
            }
        }
    };
}
pub(crate) use functions;
