//! Reads and rebuilds environments without libc. Shells replace `getenv` and `setenv`, and a child of `vfork` must not
//! allocate.

use core::ffi::{CStr, c_char};
use core::{ptr, slice};

use skink_preload::{
    GLIBC_ONLY_PREFIX, PRELOAD_VARIABLE, SESSION_VARIABLE, is_agent, preloaded, without_prefix,
};

use crate::recording::Recording;

pub type Strings = *const *const c_char;

/// Marks the agent's variables as additions to an environment that a parent chose for its child. The
/// child's agent removes them again, so that the child sees exactly what it was given.
pub const ADDED_VARIABLE: &CStr = c"SKINK_ADDED";

/// This is enough for ordinary environments. A larger one is built in a temporary mapping.
const STACK_WORDS: usize = 256;

unsafe extern "C" {
    static mut environ: *mut *const c_char;
}

/// # Safety
/// `list` must be null or a null-terminated array of C strings, which outlive the iterator's items.
pub unsafe fn c_strings<'a>(list: Strings) -> impl Iterator<Item = &'a CStr> {
    // SAFETY: the caller vouches for every element up to the first null.
    (0..).map_while(move |index| unsafe {
        let string = if list.is_null() { ptr::null() } else { *list.add(index) };
        (!string.is_null()).then(|| CStr::from_ptr(string))
    })
}

fn value_of<'a>(entry: &'a CStr, name: &CStr) -> Option<&'a [u8]> {
    entry.to_bytes().strip_prefix(name.to_bytes())?.strip_prefix(b"=")
}

fn is_ours(entry: &CStr) -> bool {
    [PRELOAD_VARIABLE, SESSION_VARIABLE, ADDED_VARIABLE].iter().any(|name| value_of(entry, name).is_some())
}

#[derive(Clone, Copy)]
pub struct Environment(Strings);

impl Environment {
    /// # Safety
    /// As for [`c_strings`].
    pub unsafe fn new(list: Strings) -> Self {
        Environment(list)
    }

    pub fn current() -> Self {
        // SAFETY: a plain read; libc keeps the array in the right form.
        Environment(unsafe { environ })
    }

    pub fn as_ptr(self) -> Strings {
        self.0
    }

    fn entries<'a>(self) -> impl Iterator<Item = &'a CStr> {
        // SAFETY: the caller of `new` has vouched for the list.
        unsafe { c_strings(self.0) }
    }

    /// Returns every value of a variable. Each is followed in memory by its NUL.
    pub fn values<'a>(self, name: &CStr) -> impl Iterator<Item = &'a [u8]> {
        self.entries().filter_map(|entry| value_of(entry, name))
    }

    /// Returns the last value of a variable, which is the one that the loader uses.
    pub fn get<'a>(self, name: &CStr) -> Option<&'a [u8]> {
        self.values(name).last()
    }

    fn preloads<'a>(self) -> impl Iterator<Item = &'a [u8]> {
        preloaded(self.get(PRELOAD_VARIABLE).unwrap_or_default())
    }

    pub fn has_agent(self) -> bool {
        self.get(SESSION_VARIABLE).is_some() && self.preloads().any(is_agent)
    }

    /// Calls `run` with a copy of the environment that preloads the agent for `recording`, or with `None` preloads no
    /// agent. If there is no memory for a copy, `run` gets `self` unchanged.
    pub fn with_agent<T>(self, recording: Option<&Recording>, run: impl FnOnce(Strings) -> T) -> T {
        let pointers = self.entries().count() + 4;
        let our_bytes = recording
            .map_or(0, |recording| recording.preload.count_bytes() + recording.session.count_bytes());
        let words = pointers + (self.get(PRELOAD_VARIABLE).map_or(0, <[u8]>::len) + our_bytes + 64) / 8 + 1;
        with_scratch(words, |scratch| {
            let Some((list, text)) = scratch.split_at_mut_checked(pointers) else { return run(self.0) };
            // SAFETY: any word is valid as bytes, and the length is the same memory's.
            let text =
                unsafe { slice::from_raw_parts_mut(text.as_mut_ptr().cast::<u8>(), size_of_val(text)) };
            let mut text = Text(text);
            let agent = recording.map(|recording| recording.preload.to_bytes());
            let additions = [
                text.entry(PRELOAD_VARIABLE, self.preloads().filter(|entry| !is_agent(entry)).chain(agent)),
                text.entry(SESSION_VARIABLE, recording.map(|recording| recording.session.to_bytes())),
                text.entry(ADDED_VARIABLE, recording.map(|_| &b"1"[..])),
            ];
            let kept = self.entries().filter(|entry| !is_ours(entry)).map(CStr::as_ptr);
            for (slot, entry) in list.iter_mut().zip(kept.chain(additions.into_iter().flatten())) {
                *slot = entry;
            }
            run(list.as_ptr())
        })
    }

    /// Returns the pieces of the `LD_PRELOAD` entry, with its NUL, in which Skink's libraries have this prefix.
    fn preload_entry(self, prefix: &str) -> impl Iterator<Item = &[u8]> {
        let pieces = self.preloads().enumerate().flat_map(move |(index, entry)| {
            let separator: &[u8] = if index == 0 { b"=" } else { b":" };
            if is_agent(entry) {
                [separator, prefix.as_bytes(), without_prefix(entry)]
            } else {
                [separator, b"", entry]
            }
        });
        [PRELOAD_VARIABLE.to_bytes()].into_iter().chain(pieces).chain([&b"\0"[..]])
    }

    /// Calls `run` with a copy of the environment in which only glibc can find the agent.
    pub fn for_glibc_only<T>(self, run: impl FnOnce(Strings) -> T) -> T {
        let pointers = self.entries().count() + 1;
        let bytes = || self.preload_entry(GLIBC_ONLY_PREFIX).flatten();
        with_scratch(pointers + bytes().count().div_ceil(8), |scratch| {
            let Some((list, text)) = scratch.split_at_mut_checked(pointers) else { return run(self.0) };
            // SAFETY: any word is valid as bytes, and the length is the same memory's.
            let text =
                unsafe { slice::from_raw_parts_mut(text.as_mut_ptr().cast::<u8>(), size_of_val(text)) };
            text.iter_mut().zip(bytes()).for_each(|(to, from)| *to = *from);
            for (slot, entry) in list.iter_mut().zip(self.entries()) {
                *slot = if value_of(entry, PRELOAD_VARIABLE).is_some() {
                    text.as_ptr().cast()
                } else {
                    entry.as_ptr()
                };
            }
            run(list.as_ptr())
        })
    }

    /// Gives the agent this prefix, which may be empty, in this process's `LD_PRELOAD`.
    ///
    /// # Safety
    /// No other thread may be using the environment.
    pub unsafe fn set_prefix(prefix: &str) {
        let environment = Self::current();
        let is_right = |entry: &[u8]| {
            !is_agent(entry) || entry.strip_suffix(without_prefix(entry)) == Some(prefix.as_bytes())
        };
        if environment.preloads().all(is_right) {
            return;
        }
        let text = Vec::from_iter(environment.preload_entry(prefix).flatten().copied()).leak();
        for (index, _) in
            environment.entries().enumerate().filter(|(_, entry)| value_of(entry, PRELOAD_VARIABLE).is_some())
        {
            // SAFETY: the index is below the array's length, and the caller rules out other users.
            unsafe { environ.add(index).write(text.as_ptr().cast()) };
        }
    }

    /// Removes what [`with_agent`](Self::with_agent) added to this process's environment.
    ///
    /// # Safety
    /// No other thread may be using the environment.
    pub unsafe fn hide_additions() {
        let environment = Self::current();
        if environment.get(ADDED_VARIABLE).is_none() {
            return;
        }
        let room =
            PRELOAD_VARIABLE.count_bytes() + environment.get(PRELOAD_VARIABLE).map_or(0, <[u8]>::len) + 2;
        let others = environment.preloads().filter(|entry| !is_agent(entry));
        let preload = Text(vec![0; room].leak()).entry(PRELOAD_VARIABLE, others);
        let kept: Vec<_> = environment.entries().filter(|entry| !is_ours(entry)).map(CStr::as_ptr).collect();
        let rewritten = kept.into_iter().chain(preload).chain(core::iter::repeat(ptr::null()));
        // The array is changed in place, because `main` is passed this same array.
        for (index, entry) in (0..environment.entries().count()).zip(rewritten) {
            // SAFETY: the index is below the array's length, and the caller rules out other users.
            unsafe { environ.add(index).write(entry) };
        }
    }
}

/// Two entries of this process's environment, whose places others have taken for a moment. The array has no room to grow.
pub struct Displaced([(usize, &'static CStr, &'static CStr); 2]);

impl Displaced {
    /// Puts the entries that `make` returns in the places of two others, which are the agent's own where it can.
    ///
    /// # Safety
    /// No other thread may change the environment until [`restore`](Self::restore).
    pub unsafe fn by(make: impl FnOnce() -> Option<[&'static CStr; 2]>) -> Option<Self> {
        let mut places = Vec::from_iter(Environment::current().entries().enumerate());
        places.retain(|(_, entry)| !entry.to_bytes().starts_with(b"BUN_"));
        places.sort_by_key(|(_, entry)| !is_ours(entry));
        let (&[first, second], new) = (places.first_chunk()?, make()?);
        let displaced = [(first.0, first.1, new[0]), (second.0, second.1, new[1])];
        for (index, _, entry) in displaced {
            // SAFETY: the index is below the array's length, and the caller rules out other writers.
            unsafe { environ.add(index).write(entry.as_ptr()) };
        }
        Some(Displaced(displaced))
    }

    pub fn restore(self) {
        for (index, old, new) in self.0 {
            if Environment::current().entries().nth(index).is_some_and(|entry| ptr::eq(entry, new)) {
                // SAFETY: the index is below the array's length, and the caller of `by` has ruled out other writers.
                unsafe { environ.add(index).write(old.as_ptr()) };
            }
        }
    }
}

/// A zeroed buffer for new entries.
struct Text<'a>(&'a mut [u8]);

impl Text<'_> {
    /// Writes `NAME=first:second`. Returns `None` if there are no values.
    fn entry<'v>(
        &mut self,
        name: &'v CStr,
        values: impl IntoIterator<Item = &'v [u8]>,
    ) -> Option<*const c_char> {
        let mut values = values.into_iter();
        let head = [name.to_bytes(), b"=", values.next()?];
        let bytes = head.into_iter().chain(values.flat_map(|value| [b":", value])).flatten();
        let length = self.0.iter_mut().zip(bytes).map(|(to, from)| *to = *from).count();
        Some(self.0.split_off_mut(..=length)?.as_ptr().cast())
    }
}

/// Calls `run` with zeroed words, or with an empty slice if there is no memory. The stack is preferred, because a
/// mapping made after `vfork` leaks in the parent when `exec` succeeds.
#[inline(never)]
fn with_scratch<T>(words: usize, run: impl FnOnce(&mut [*const c_char]) -> T) -> T {
    if words <= STACK_WORDS {
        return run(&mut [ptr::null(); STACK_WORDS]);
    }
    let (bytes, access) = (words * size_of::<usize>(), libc::PROT_READ | libc::PROT_WRITE);
    // SAFETY: the mapping is new, zeroed and large enough, and is not used after it is unmapped.
    unsafe {
        let memory =
            libc::mmap(ptr::null_mut(), bytes, access, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1, 0);
        if memory == libc::MAP_FAILED {
            return run(&mut []);
        }
        let result = run(slice::from_raw_parts_mut(memory.cast(), words));
        libc::munmap(memory, bytes);
        result
    }
}
