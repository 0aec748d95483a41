//! Native names, lines and inlined functions, looked up on a thread of their own.

mod debug_file;
mod demangle;
mod dwarf;
mod elf;
mod library;
mod plt;
mod table;

use std::fs::File;
use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};

use skink_profile::{Id, Library};

pub use self::elf::hexadecimal;
use self::library::LibrarySymbols;

/// An address in a library's own terms.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct NativeAddress {
    pub library: Id<Library>,
    pub address: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NativeFrame {
    pub name: String,
    /// Where the function is declared.
    pub file: Option<String>,
    pub declared_line: Option<u32>,
    /// The line that is running, if it is in that file.
    pub line: Option<u32>,
}

#[derive(Default)]
pub struct Symbols {
    /// For each address in the order asked: its frames, outermost first. There is at least one.
    pub frames: Vec<Vec<NativeFrame>>,
    pub warnings: Vec<String>,
}

enum Request {
    Add(Library, std::io::Result<File>),
    LookUp(NativeAddress),
}

pub struct Symbolizer {
    requests: Sender<Request>,
    worker: JoinHandle<Symbols>,
}

impl Symbolizer {
    pub fn start() -> Self {
        let (requests, received) = mpsc::channel();
        let worker = thread::spawn(move || {
            let (mut libraries, mut symbols) = (Vec::new(), Symbols::default());
            for request in received {
                match request {
                    Request::Add(library, file) => {
                        libraries.push(LibrarySymbols::load(library, file, &mut symbols.warnings))
                    }
                    Request::LookUp(at) => {
                        symbols.frames.push(libraries[at.library.index()].frames_at(at.address))
                    }
                }
            }
            // Freeing debug information takes longer than saving the profile, and the process is about to end.
            std::mem::forget(libraries);
            symbols
        });
        Symbolizer { requests, worker }
    }

    /// Libraries must be added in the order of their ids. The file is opened now, while it still exists.
    pub fn add(&self, library: &Library, pid: u32, start: u64) {
        let file = library::open(library, pid, start);
        self.ask(Request::Add(library.clone(), file));
    }

    pub fn look_up(&self, address: NativeAddress) {
        self.ask(Request::LookUp(address));
    }

    fn ask(&self, request: Request) {
        // If the worker has died, `finish` says so.
        _ = self.requests.send(request);
    }

    pub fn finish(self) -> Symbols {
        drop(self.requests);
        self.worker.join().unwrap_or_else(|_| Symbols {
            frames: Vec::new(),
            warnings: vec!["Native names are missing: reading a library's symbols failed.".to_owned()],
        })
    }
}
