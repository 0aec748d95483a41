//! Performs lookups, either on a background thread while the target runs, or deferred until the results are needed.

use std::cell::LazyCell;
use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use rustc_hash::FxHashSet;
use skink_profile::Library;

use crate::library::{LibrarySymbols, Source};
use crate::units::RETENTION;
use crate::{NativeAddress, NativeFrame};

/// How many libraries may keep their files open, at up to three descriptors each. The least recently used ones have
/// their tables copied instead.
pub const MAX_OPEN_LIBRARIES: usize = 32;

/// After a first lookup request, the thread waits this long for the rest of the batch, so that each request need not
/// wake it.
const GATHERING: Duration = Duration::from_micros(500);

#[derive(Default)]
pub struct Answers {
    /// For each address in the order asked: its frames, outermost first. There is at least one.
    pub frames: Vec<Arc<[NativeFrame]>>,
    pub warnings: Vec<String>,
}

pub enum Request {
    Add(Library, io::Result<Source>),
    LookUp(NativeAddress),
    Report,
}

#[derive(Default)]
pub struct Reader {
    libraries: Vec<LibrarySymbols>,
    /// Indexes of the libraries whose files are open, the most recently used last.
    open: VecDeque<usize>,
    /// Interned results. Without line numbers, all of a function's addresses have the same frames.
    distinct: FxHashSet<Arc<[NativeFrame]>>,
    unreported: Answers,
}

impl Reader {
    fn serve(&mut self, request: Request) -> Option<Answers> {
        let index = match request {
            Request::Add(library, source) => {
                self.libraries.push(LibrarySymbols::new(library, source));
                self.libraries.len() - 1
            }
            Request::LookUp(NativeAddress { library, address }) => {
                let frames =
                    self.libraries[library.index()].frames_at(address, &mut self.unreported.warnings);
                let shared = self.distinct.get(&frames[..]).cloned().unwrap_or_else(|| frames.into());
                self.distinct.insert(Arc::clone(&shared));
                self.unreported.frames.push(shared);
                library.index()
            }
            Request::Report => return Some(std::mem::take(&mut self.unreported)),
        };
        self.open.retain(|&other| other != index);
        if self.libraries[index].has_open_files() {
            self.open.push_back(index);
        }
        self.close_all_but(MAX_OPEN_LIBRARIES);
        None
    }

    fn close_all_but(&mut self, count: usize) {
        for index in self.open.drain(..self.open.len().saturating_sub(count)) {
            self.libraries[index].detach();
        }
    }

    fn shrink(&mut self, now: Instant) {
        self.libraries.iter_mut().for_each(|library| library.shrink(now));
    }

    fn serve_until_disconnected(mut self, requests: &Receiver<Request>, answers: &Sender<Answers>) {
        let mut shrunk = Instant::now();
        loop {
            match requests.recv_timeout(RETENTION) {
                Ok(first) => {
                    if let Request::LookUp(_) = first {
                        thread::park_timeout(GATHERING);
                    }
                    let all = [first].into_iter().chain(requests.try_iter());
                    all.filter_map(|request| self.serve(request)).for_each(|found| _ = answers.send(found));
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
            if shrunk.elapsed() >= RETENTION {
                shrunk = Instant::now();
                self.shrink(shrunk);
            }
        }
    }
}

pub struct Background {
    requests: Sender<Request>,
    answers: Receiver<Answers>,
    thread: Thread,
}

impl Background {
    fn spawn() -> Self {
        let ((requests, asked), (answer, answers)) = (mpsc::channel(), mpsc::channel());
        let handle = thread::spawn(move || Reader::default().serve_until_disconnected(&asked, &answer));
        Background { requests, answers, thread: handle.thread().clone() }
    }
}

pub enum Worker {
    /// The thread starts lazily, after the target, because a process's first new thread changes signal state that its
    /// children inherit.
    Thread(LazyCell<Background>),
    Deferred(Vec<Request>, Reader),
}

impl Worker {
    pub fn new(defers: bool) -> Self {
        if defers {
            Worker::Deferred(Vec::new(), Reader::default())
        } else {
            Worker::Thread(LazyCell::new(Background::spawn))
        }
    }

    pub fn ask(&mut self, request: Request) {
        match self {
            // If the thread has died, `answers` says so.
            Worker::Thread(background) => _ = background.requests.send(request),
            Worker::Deferred(requests, _) => requests.push(request),
        }
    }

    /// Waits for the answers that have not been returned before. Returns `None` if the thread has died.
    pub fn answers(&mut self) -> Option<Answers> {
        self.ask(Request::Report);
        match self {
            Worker::Thread(background) => {
                background.thread.unpark();
                background.answers.recv().ok()
            }
            Worker::Deferred(requests, reader) => {
                let answers = requests.drain(..).find_map(|request| reader.serve(request));
                // This runs in the target's process, which must not find a descriptor that it did not open.
                reader.close_all_but(0);
                answers
            }
        }
    }
}
