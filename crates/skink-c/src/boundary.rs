//! Converts C's pointers into values, and errors and panics into statuses.

use std::cell::RefCell;
use std::ffi::{CStr, CString, OsStr, c_char, c_int};
use std::os::unix::ffi::OsStrExt;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::{ptr, slice};

use skink::Error;

pub type Status = c_int;
pub type Result<T> = std::result::Result<T, Error>;

const OK: Status = 0;
const INTERNAL: Status = 7;

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

#[inline]
pub fn status(call: impl FnOnce() -> Result<()>) -> Status {
    match panic::catch_unwind(AssertUnwindSafe(call)) {
        Ok(Ok(())) => OK,
        Ok(Err(error)) => fail(status_of(&error), &error.to_string()),
        Err(_) => fail(INTERNAL, "Skink has panicked. This is a bug in Skink: please report it"),
    }
}

fn status_of(error: &Error) -> Status {
    match error {
        Error::Invalid(_) => 1,
        Error::AlreadyStarted => 2,
        Error::NotStarted => 3,
        Error::Overlap(_) => 4,
        Error::Write(..) => 5,
        Error::Unavailable(_) => 6,
        _ => INTERNAL,
    }
}

#[cold]
fn fail(status: Status, text: &str) -> Status {
    _ = LAST_ERROR.try_with(|last| last.replace(CString::new(text).unwrap_or_default()));
    status
}

#[unsafe(no_mangle)]
extern "C" fn skink_last_error() -> *const c_char {
    LAST_ERROR.try_with(|last| last.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

#[cold]
pub fn invalid(what: &str, flaw: &str) -> Error {
    Error::Invalid(format!("{what} {flaw}"))
}

#[inline]
pub fn given<T>(pointer: Option<T>, what: &str) -> Result<T> {
    pointer.ok_or_else(|| invalid(what, "is null"))
}

/// A C string that the caller vouches for, or null. Only C code creates one.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Text(*const c_char);

impl Text {
    #[inline]
    fn bytes(&self) -> Option<&[u8]> {
        // SAFETY: the header asks for a string that ends in a NUL.
        (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) }.to_bytes())
    }

    #[inline]
    pub fn optional(&self, what: &str) -> Result<Option<&str>> {
        self.bytes().map(|bytes| str::from_utf8(bytes).map_err(|_| invalid(what, "is not UTF-8"))).transpose()
    }

    #[inline]
    pub fn get(&self, what: &str) -> Result<&str> {
        given(self.optional(what)?, what)
    }

    /// A path need not be UTF-8.
    pub fn path(&self) -> Result<&Path> {
        Ok(Path::new(OsStr::from_bytes(given(self.bytes(), "the path")?)))
    }
}

/// A pointer and a count that its caller vouches for.
#[repr(C)]
pub struct List<T>(*const T, usize);

impl<T> List<T> {
    /// # Safety
    /// `first` must be null, or point to `count` values.
    pub unsafe fn new(first: *const T, count: usize) -> Self {
        List(first, count)
    }

    #[inline]
    pub fn get(&self, what: &str) -> Result<&[T]> {
        match *self {
            List(_, 0) => Ok(&[]),
            List(first, _) if first.is_null() => Err(invalid(what, "is null, but has a count")),
            List(_, count) if count > u32::MAX as usize => Err(invalid(what, "has an impossible count")),
            // SAFETY: the header asks for this many values there.
            List(first, count) => Ok(unsafe { slice::from_raw_parts(first, count) }),
        }
    }

    pub fn map<'a, U>(&'a self, what: &str, convert: impl FnMut(&'a T) -> Result<U>) -> Result<Vec<U>> {
        self.get(what)?.iter().map(convert).collect()
    }
}

/// A struct that begins with its own size, so that later releases can add to it. Those must go on taking the sizes
/// of this one.
#[repr(transparent)]
pub struct Versioned<T>(*const T);

impl<T> Versioned<T> {
    pub fn get(&self, what: &str) -> Result<Option<&T>> {
        // SAFETY: the header asks for such a struct, and no more of it is read than its size field says is there.
        unsafe {
            const MOST_BYTES: usize = 4096;
            let has_more = |size| (size_of::<T>()..size).any(|offset| *self.0.cast::<u8>().add(offset) != 0);
            match self.0.cast::<usize>().as_ref() {
                Some(&size) if size < size_of::<T>() => Err(invalid(what, "does not begin with its size")),
                Some(&size) if size > MOST_BYTES || has_more(size) => {
                    Err(invalid(what, "asks for what only a later Skink can do"))
                }
                _ => Ok(self.0.as_ref()),
            }
        }
    }
}

pub fn make<T>(made: Option<&mut *mut T>, create: impl FnOnce() -> Result<T>) -> Status {
    status(|| {
        let made = given(made, "the place for the result")?;
        *made = ptr::null_mut();
        *made = Box::into_raw(Box::new(create()?));
        Ok(())
    })
}

pub fn free<T>(made: Option<Box<T>>) {
    status(|| {
        drop(made);
        Ok(())
    });
}
