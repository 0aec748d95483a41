//! Native names, lines and inlined functions, looked up on a thread of their own.

mod debug_file;
mod demangle;
mod dwarf;
mod elf;
mod entry;
mod library;
mod plt;
mod table;

use std::fs::File;
use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};

use skink_profile::{Id, Library};

pub use self::elf::hexadecimal;
use self::library::LibrarySymbols;
pub use self::library::open_regular;

/// Enough for the worker to warm its caches, and few enough to finish quickly at the end.
const BATCH_ADDRESSES: usize = 512;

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
    LookUp(Vec<NativeAddress>),
}

pub struct Symbolizer {
    requests: Sender<Request>,
    batch: Vec<NativeAddress>,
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
                    Request::LookUp(batch) => {
                        let frames =
                            batch.iter().map(|at| libraries[at.library.index()].frames_at(at.address));
                        symbols.frames.extend(frames);
                    }
                }
            }
            // Freeing debug information takes longer than saving the profile, and the process is about to end.
            std::mem::forget(libraries);
            symbols
        });
        Symbolizer { requests, batch: Vec::new(), worker }
    }

    /// Libraries must be added in the order of their ids. The file is opened now, while it still exists.
    pub fn add(&self, library: &Library, pid: u32, start: u64) {
        let file = library::open(library, pid, start);
        self.ask(Request::Add(library.clone(), file));
    }

    pub fn look_up(&mut self, address: NativeAddress) {
        self.batch.push(address);
        if self.batch.len() == BATCH_ADDRESSES {
            self.send_batch();
        }
    }

    fn send_batch(&mut self) {
        let batch = std::mem::take(&mut self.batch);
        self.ask(Request::LookUp(batch));
    }

    fn ask(&self, request: Request) {
        // If the worker has died, `finish` says so.
        _ = self.requests.send(request);
    }

    pub fn finish(mut self) -> Symbols {
        self.send_batch();
        drop(self.requests);
        self.worker.join().unwrap_or_else(|_| Symbols {
            frames: Vec::new(),
            warnings: vec!["Native names are missing: reading a library's symbols failed.".to_owned()],
        })
    }
}
