//! The symbols and debug information of one library.

use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Instant;

use object::{Object, ObjectSegment};
use skink_files::open_regular;
use skink_profile::Library;

use crate::elf::Elf;
use crate::section::{self, CheckedFile};
use crate::table::SymbolTable;
use crate::units::{Sections, Units};
use crate::{NativeFrame, debug_file, dwarf};

/// The vDSO is two pages on most machines.
const MAX_VDSO_BYTES: usize = 128 << 10;

/// The tables of a file up to this size are copied immediately. That is cheap, and they stay valid if the file is
/// overwritten.
pub const MAX_COPIED_FILE_BYTES: u64 = 256 << 10;

/// The vDSO's addresses count from its start, because qemu rewrites the addresses in its ELF image for each process.
pub fn is_vdso(library: &Library) -> bool {
    !library.path.contains('/')
}

pub fn open(library: &Library, pid: u32, start: u64) -> io::Result<File> {
    if is_vdso(library) {
        return copy_of_vdso();
    }
    let (folder, path) = (PathBuf::from(format!("/proc/{pid}")), Path::new(&library.path));
    let mapped_path =
        || skink_files::mappings(&folder).ok()?.into_iter().find(|it| it.addresses.start == start)?.file;
    let in_its_root =
        |path: &Path| open_regular(&folder.join("root").join(path.strip_prefix("/").unwrap_or(path)));
    let differs = |name: &str| {
        let [theirs, ours] = [&folder, Path::new("/proc/self")]
            .map(|folder| fs::metadata(folder.join(name)).ok().map(|it| (it.dev(), it.ino())));
        theirs.is_some() && theirs != ours
    };
    // The kernel gives a mapped file's path without links. It begins at this process's root if the file lies below that.
    if differs("ns/mnt") {
        mapped_path().and_then(|mapped| in_its_root(&mapped).ok()).map_or_else(|| in_its_root(path), Ok)
    } else if differs("root") {
        mapped_path().map_or_else(|| in_its_root(path), |mapped| open_regular(&mapped))
    } else {
        // The target may have changed its directory since it loaded the file by a relative path.
        open_regular(path).or_else(|error| open_regular(&mapped_path().ok_or(error)?))
    }
}

fn copy_of_vdso() -> io::Result<File> {
    let mut image = vec![0; MAX_VDSO_BYTES];
    let length = File::open("/proc/self/mem")?.read_at(&mut image, skink_os::vdso_address())?;
    let mut copy = skink_os::memory_file("vdso")?;
    copy.write_all(&image[..length])?;
    copy.rewind()?;
    Ok(copy)
}

/// Where a library's symbols will be read from.
pub enum Source {
    Open(CheckedFile),
    /// The file is opened when it is first needed. Process `pid` has it loaded at `start`.
    Loaded {
        pid: u32,
        start: u64,
    },
}

impl Source {
    pub fn open_now(library: &Library, pid: u32, start: u64) -> io::Result<CheckedFile> {
        CheckedFile::new(open(library, pid, start)?, &library.build_id)
    }
}

struct Tables {
    /// The ELF address that corresponds to address 0 in a lookup. It is non-zero only for the vDSO.
    origin: u64,
    symbols: SymbolTable,
    units: Units,
    is_detached: bool,
}

enum State {
    Unread(Source),
    Read(Box<Tables>),
    /// The cause is kept until a warning has reported it.
    Failed(Option<io::Error>),
}

/// One library's symbols. Nothing is read from a large file until a sample lands in it.
pub struct LibrarySymbols {
    library: Library,
    state: State,
    has_given_names: bool,
}

impl LibrarySymbols {
    pub fn new(library: Library, source: io::Result<Source>) -> Self {
        let is_small = matches!(&source, Ok(Source::Open(file)) if file.bytes() <= MAX_COPIED_FILE_BYTES);
        let state = source.map_or_else(|error| State::Failed(Some(error)), State::Unread);
        let mut symbols = LibrarySymbols { library, state, has_given_names: false };
        if is_small {
            symbols.detach();
        }
        symbols
    }

    pub fn has_open_files(&self) -> bool {
        match &self.state {
            State::Unread(source) => matches!(source, Source::Open(_)),
            State::Read(tables) => !tables.is_detached,
            State::Failed(_) => false,
        }
    }

    /// Copies what may yet be needed into memory, and closes its files.
    pub fn detach(&mut self) {
        self.with_tables(|tables, _| {
            tables.is_detached = true;
            tables.symbols.detach().and_then(|()| tables.units.detach())
        });
    }

    /// Frees what has not been needed recently and can be read again.
    pub fn shrink(&mut self, now: Instant) {
        if let State::Read(tables) = &mut self.state {
            tables.units.shrink(now);
        }
    }

    /// Outermost first.
    pub fn frames_at(&mut self, address: u64, warnings: &mut Vec<String>) -> Vec<NativeFrame> {
        if let Some(frames) = self.with_tables(|tables, library| tables.frames_at(address, library)) {
            self.has_given_names = true;
            return frames;
        }
        if let State::Failed(cause) = &mut self.state
            && let Some(cause) = cause.take()
        {
            let subject = if self.has_given_names { "Some functions" } else { "Functions" };
            warnings.push(format!("{subject} in {} have no names: {cause}.", self.library.path));
        }
        vec![NativeFrame { name: name_by_offset(&self.library, address), ..Default::default() }]
    }

    /// Reads the tables if necessary, and runs `action` on them. After any error, the library has no tables for good.
    fn with_tables<T>(&mut self, action: impl FnOnce(&mut Tables, &Library) -> io::Result<T>) -> Option<T> {
        let tables = match std::mem::replace(&mut self.state, State::Failed(None)) {
            State::Unread(source) => Tables::read(&self.library, source).map(Box::new),
            State::Read(tables) => Ok(tables),
            failed @ State::Failed(_) => {
                self.state = failed;
                return None;
            }
        };
        match tables.and_then(|mut tables| Ok((action(&mut tables, &self.library)?, tables))) {
            Ok((result, tables)) => {
                self.state = State::Read(tables);
                Some(result)
            }
            Err(error) => {
                self.state = State::Failed(Some(error));
                None
            }
        }
    }
}

fn name_by_offset(library: &Library, offset: u64) -> String {
    format!("{}+{offset:#x}", library.name())
}

impl Tables {
    fn read(library: &Library, source: Source) -> io::Result<Self> {
        let file = Rc::new(match source {
            Source::Open(file) => file,
            Source::Loaded { pid, start } => Source::open_now(library, pid, start)?,
        });
        let cache = file.cache();
        let elf =
            Elf::parse(&cache).map_err(|error| file.check().err().unwrap_or(io::Error::other(error)))?;
        if !file.has_expected_build_id(&elf) {
            return Err(section::changed());
        }
        let debug_file = debug_file::find(&elf, Path::new(&library.path)).map(Rc::new);
        let debug_cache = debug_file.as_ref().map(|file| file.cache());
        let debug_elf = debug_cache.as_ref().and_then(|cache| Elf::parse(cache).ok());
        let debug = debug_file.as_ref().zip(debug_elf.as_ref());
        let (dwarf_file, dwarf_elf) = debug.unwrap_or((&file, &elf));
        let supplement = debug_file::find_supplement(dwarf_elf).map(Rc::new);
        let supplement =
            supplement.and_then(|file| Some(Sections::find(&file, &Elf::parse(&file.cache()).ok()?)));
        let tables = Tables {
            origin: elf.segments().next().filter(|_| is_vdso(library)).map_or(0, |first| first.address()),
            symbols: SymbolTable::read((&file, &elf), debug)?,
            units: Units::new(Sections::find(dwarf_file, dwarf_elf), supplement),
            is_detached: false,
        };
        file.check().and(dwarf_file.check()).map(|()| tables)
    }

    fn frames_at(&mut self, address: u64, library: &Library) -> io::Result<Vec<NativeFrame>> {
        let address = address.wrapping_add(self.origin);
        let contexts = self.units.contexts_at(address)?;
        let mut candidates = contexts.into_iter().map(|context| dwarf::frames_at(context, address));
        let mut frames =
            candidates.find(|frames| !frames.is_empty()).unwrap_or_else(|| vec![NativeFrame::default()]);
        // An exported name is the one that callers wrote: `read`, where DWARF has `__libc_read`.
        let symbol =
            self.symbols.find(address)?.filter(|symbol| symbol.is_exported || frames[0].name.is_empty());
        if let Some(symbol) = symbol {
            frames[0].name = symbol.name;
        }
        for frame in frames.iter_mut().filter(|frame| frame.name.is_empty()) {
            frame.name =
                name_by_offset(library, self.symbols.function_start(address).wrapping_sub(self.origin));
        }
        Ok(frames)
    }
}
