//! Looks functions up at run time. A preloaded library is loaded into every program, so it cannot link against an
//! engine that only some of them have.

use std::ffi::{CStr, c_void};
use std::ptr::NonNull;

/// The set of loaded files that a look-up searches.
#[derive(Clone, Copy)]
pub struct Scope(*mut c_void);

impl Scope {
    /// The program, the libraries that it started with, and those loaded with `RTLD_GLOBAL`.
    pub const GLOBAL: Scope = Scope(libc::RTLD_DEFAULT);

    /// The files that come after the calling library. An interposer finds its original there.
    pub const NEXT: Scope = Scope(libc::RTLD_NEXT);

    /// One library and its dependencies.
    ///
    /// # Safety
    /// `handle` must come from `dlopen`, and stay open while the scope is in use.
    pub unsafe fn of_handle(handle: NonNull<c_void>) -> Self {
        Scope(handle.as_ptr())
    }

    /// Returns the address of a symbol. A failed look-up leaves no error for the program's next `dlerror` to find.
    pub fn find(self, name: &CStr) -> Option<NonNull<c_void>> {
        // SAFETY: the scope is a valid handle, and the name is a C string.
        let address = NonNull::new(unsafe { libc::dlsym(self.0, name.as_ptr()) });
        if address.is_none() {
            // SAFETY: the call takes no arguments, and its result is not read.
            unsafe { libc::dlerror() };
        }
        address
    }
}

/// Declares a struct of C function pointers, and `find(scope)`, which returns `None` unless the scope has all of them.
///
/// Each field is `name: fn(..) -> .. = symbol;`. Its type must be that of the symbol, since nothing can check this.
/// If the symbols depend on a value, write `Table(name: Type) { .. }`, and `find` takes that value too.
#[macro_export]
macro_rules! functions {
    (
        $(#[$doc:meta])* $visibility:vis $table:ident $(($parameter:ident: $kind:ty))? {
            $($field:ident: fn($($argument:ty),*) $(-> $result:ty)? = $symbol:expr;)*
        }
    ) => {
        $(#[$doc])*
        $visibility struct $table {
            $(pub $field: unsafe extern "C" fn($($argument),*) $(-> $result)?,)*
        }

        impl $table {
            fn find(scope: $crate::Scope $(, $parameter: $kind)?) -> Option<Self> {
                Some($table {
                    $($field: {
                        type Function = unsafe extern "C" fn($($argument),*) $(-> $result)?;
                        let address = scope.find($symbol)?.as_ptr();
                        // SAFETY: the table declares each field with the type of its symbol.
                        unsafe { ::core::mem::transmute::<*mut ::core::ffi::c_void, Function>(address) }
                    },)*
                })
            }
        }
    };
}

#[cfg(test)]
mod tests {
    use super::*;

    functions!(Table(name: &CStr) { process_id: fn() -> u32 = name; });

    #[test]
    fn a_missing_function_leaves_no_error_behind() {
        assert!(Table::find(Scope::GLOBAL, c"skink_has_no_such_function").is_none());
        // SAFETY: the call takes no arguments.
        assert!(unsafe { libc::dlerror() }.is_null());
        let table = Table::find(Scope::GLOBAL, c"getpid").unwrap();
        // SAFETY: `getpid` takes no arguments.
        assert_eq!(unsafe { (table.process_id)() }, std::process::id());
    }
}
