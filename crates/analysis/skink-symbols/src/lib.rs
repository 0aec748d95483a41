//! Symbolizes native addresses: finds their function names, source lines and inlined functions in ELF and DWARF.
//!
//! A [`Symbolizer`] works on a background thread while the target runs, so that little is left to do when it exits.
//! Inside a profiled process it defers the work until a profile is built. It reads only the parts of a file that
//! samples need, and gives a warning instead of a wrong name if the file has changed.
//!
//! Register each library with [`Symbolizer::add`], request addresses with [`Symbolizer::look_up`], and call
//! [`Symbolizer::wait`] before reading results with [`Symbolizer::frames_at`].

#![cfg(target_os = "linux")]
#![forbid(unsafe_code)]

mod debug_file;
mod decompress;
mod demangle;
mod dwarf;
mod elf;
mod frame;
mod library;
mod linkage;
mod section;
mod table;
#[cfg(test)]
mod tests;
mod units;
mod worker;

use skink_profile::{Function, FunctionKind, Id, Library, Profile, Table};

pub use self::elf::hexadecimal;
pub use self::frame::{NativeAddress, NativeFrame};
use self::library::Source;
pub use self::library::{is_vdso, open};
use self::worker::{Answers, Request, Worker};

/// Resolves native addresses. It caches every result, so it grows with the distinct libraries and addresses that have
/// been sampled.
pub struct Symbolizer {
    pub libraries: Table<Library>,
    addresses: Table<NativeAddress>,
    known: Answers,
    worker: Worker,
}

impl Symbolizer {
    /// With `defers`, the symbolizer starts no thread and opens no file until [`wait`](Self::wait) is called.
    pub fn new(defers: bool) -> Self {
        let (libraries, addresses, known) = Default::default();
        Symbolizer { libraries, addresses, known, worker: Worker::new(defers) }
    }

    pub fn add(&mut self, library: Library, pid: u32, start: u64) -> Id<Library> {
        self.libraries.find(&library).unwrap_or_else(|| {
            let source = match self.worker {
                // The file is opened while it still exists.
                Worker::Thread(_) => Source::open_now(&library, pid, start).map(Source::Open),
                Worker::Deferred(..) => Ok(Source::Loaded { pid, start }),
            };
            self.worker.ask(Request::Add(library.clone(), source));
            self.libraries.add(library)
        })
    }

    pub fn look_up(&mut self, address: NativeAddress) {
        let known = self.addresses.len();
        if self.addresses.add(address).index() == known {
            self.worker.ask(Request::LookUp(address));
        }
    }

    /// Waits for all requested lookups, and returns all warnings so far.
    pub fn wait(&mut self) -> Vec<String> {
        let Some(Answers { frames, warnings }) = self.worker.answers() else {
            return vec!["Native names are missing: reading a library's symbols failed.".to_owned()];
        };
        self.known.frames.extend(frames);
        self.known.warnings.extend(warnings);
        self.known.warnings.clone()
    }

    /// Returns the frames at `address`, outermost first, or `None` if its lookup has not been waited for.
    pub fn frames_at(&self, address: NativeAddress) -> Option<&[NativeFrame]> {
        self.known.frames.get(self.addresses.find(&address)?.index()).map(|frames| &frames[..])
    }
}

/// Returns the function at each library address, named as samples would name it, and any warnings.
pub fn functions_at<'a>(
    addresses: impl Iterator<Item = &'a (Library, u64)>,
    profile: &mut Profile,
) -> (Vec<Function>, Vec<String>) {
    let mut symbolizer = Symbolizer::new(true);
    let mut ask = |(library, address): &(Library, u64)| {
        // The process is gone, so the path is all that leads to the file.
        let address = NativeAddress { library: symbolizer.add(library.clone(), 0, 0), address: *address };
        symbolizer.look_up(address);
        (profile.libraries.add(library.clone()), address)
    };
    let asked: Vec<_> = addresses.map(&mut ask).collect();
    let warnings = symbolizer.wait();
    let function = |(library, address): (Id<Library>, NativeAddress)| match symbolizer.frames_at(address) {
        Some([outermost, ..]) => outermost.function(library),
        _ => Function::named(format!("{:#x}", address.address), FunctionKind::Native),
    };
    (asked.into_iter().map(function).collect(), warnings)
}
