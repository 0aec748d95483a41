//! Writes registered code for `perf`, in the format of Linux's `tools/perf/Documentation/jitdump-specification.txt`.

use std::fs::{self, File};
use std::io::{self, Write};
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{process, ptr};

use skink_abi::message::{self, Message};
use skink_sampler::caller::uncancelled;
use skink_sampler::{now_ns, thread_id};

use crate::error::ensure;
use crate::registry::{CODE, Description};
use crate::{Error, link};

const MAGIC: u32 = 0x4a69_5444;
const VERSION: u32 = 1;
const HEADER_BYTES: u32 = 40;
const CODE_LOAD: u32 = 0;
const CODE_DEBUG_INFO: u32 = 2;

static DUMP: Mutex<Option<Dump>> = Mutex::new(None);

pub type Guard = MutexGuard<'static, Option<Dump>>;

/// The dump holds no descriptor, since the program might close that and reuse its number for a file of its own.
pub struct Dump {
    path: PathBuf,
    loads: u64,
}

pub fn lock() -> Guard {
    DUMP.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Writes all code, from now on and what is registered already, to `jit-PID.dump` in `folder`, and returns that
/// path. `perf record -k 1` and `perf inject --jit` then name its functions and lines.
///
/// The file stops growing if a write fails, and in the child of a `fork` until this is called there.
pub fn write_jitdump(folder: impl AsRef<Path>) -> Result<PathBuf, Error> {
    link::get();
    let (path, mut current) = (folder.as_ref().join(format!("jit-{}.dump", process::id())), lock());
    ensure(current.is_none(), || "a jitdump is being written already".to_owned())?;
    let create = || {
        let (mut dump, mut result) = (Dump::create(&path)?, Ok(()));
        CODE.for_each(|range, code| {
            if result.is_ok() {
                result = dump.add(range, &code.description);
            }
        });
        result.map(|()| dump)
    };
    *current = Some(uncancelled(create).map_err(|error| Error::Write(path.clone(), error))?);
    Ok(path)
}

/// Code that has moved is written again, since `perf` keeps no lines over a move.
pub fn on_load(range: &Range<u64>, description: &Description) {
    lock().take_if(|dump| uncancelled(|| dump.add(range, description)).is_err());
}

impl Dump {
    fn create(path: &Path) -> io::Result<Self> {
        // An earlier process with this id may have left one. A link in its place must not be followed.
        _ = fs::remove_file(path);
        let mut file = File::options().read(true).write(true).create_new(true).mode(0o600).open(path)?;
        let words = [MAGIC, VERSION, HEADER_BYTES, skink_sampler::ELF_MACHINE.into(), 0, process::id()];
        file.write_all(
            &[words.map(u32::to_ne_bytes).as_flattened(), [now_ns(), 0].map(u64::to_ne_bytes).as_flattened()]
                .concat(),
        )?;
        // `perf` finds the file by this mapping, and only notices one that is executable.
        // SAFETY: the mapping is new, and is never touched.
        let mapping = unsafe {
            libc::mmap(
                ptr::null_mut(),
                1,
                libc::PROT_READ | libc::PROT_EXEC,
                libc::MAP_PRIVATE,
                file.as_raw_fd(),
                0,
            )
        };
        if mapping == libc::MAP_FAILED {
            return Err(io::Error::other(format!(
                "it cannot be mapped for perf: {}",
                io::Error::last_os_error()
            )));
        }
        Ok(Dump { path: std::path::absolute(path)?, loads: 0 })
    }

    fn add(&mut self, range: &Range<u64>, description: &Description) -> io::Result<()> {
        let (name, lines) = match Message::decode(&description.message) {
            Some((Message::Code(code), _)) => (code.function.name, debug_info(range.start, &code)),
            Some((Message::Stub { name, .. }, _)) => (name, None),
            _ => return Ok(()),
        };
        let mut machine_code = vec![0; (range.end - range.start) as usize];
        // Reading through `/proc` turns an unreadable address into an error instead of a fault. Code without its
        // instructions still has its name.
        _ = File::open("/proc/thread-self/mem")
            .and_then(|memory| memory.read_exact_at(&mut machine_code, range.start));
        self.loads += 1;
        let ids = [process::id(), thread_id()].map(u32::to_ne_bytes);
        let numbers = [range.start, range.start, range.end - range.start, self.loads].map(u64::to_ne_bytes);
        let load = record(
            CODE_LOAD,
            &[ids.as_flattened(), numbers.as_flattened(), &c_string(name), &machine_code].concat(),
        );
        let mut file = File::options().append(true).custom_flags(libc::O_NOFOLLOW).open(&self.path)?;
        file.write_all(&[lines.unwrap_or_default(), load].concat())
    }
}

fn debug_info(start: u64, code: &message::Code) -> Option<Vec<u8>> {
    let entries = code.positions.iter().filter_map(|&(offset, site)| {
        let site = site.filter(|site| site.line > 0)?;
        let function = site.inside.map_or(code.function, |index| code.inlined[index as usize].0);
        let place = [site.line, 0].map(u32::to_ne_bytes);
        Some(
            [&(start + u64::from(offset)).to_ne_bytes()[..], place.as_flattened(), &c_string(function.file)]
                .concat(),
        )
    });
    let entries: Vec<_> = entries.collect();
    let head = [start, entries.len() as u64].map(u64::to_ne_bytes);
    (!entries.is_empty()).then(|| record(CODE_DEBUG_INFO, &[head.as_flattened(), &entries.concat()].concat()))
}

fn record(kind: u32, body: &[u8]) -> Vec<u8> {
    let head = [kind, 16 + body.len() as u32].map(u32::to_ne_bytes);
    [head.as_flattened(), &now_ns().to_ne_bytes(), body].concat()
}

fn c_string(text: &str) -> Vec<u8> {
    text.bytes().filter(|&byte| byte != 0).chain([0]).collect()
}
