//! Keeps the texts that a program compiles from memory. No file may have them, and the recorder needs them to find
//! their source maps and their lines.

#![forbid(unsafe_code)]

use std::hash::BuildHasher;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustc_hash::FxBuildHasher;
use skink_trace_memory::records::Script;
use skink_trace_memory::{MAX_SCRIPT_BYTES, Ref};

use crate::session::Session;

/// What the engine adds to every line of a text, and to the columns of its first line.
#[derive(Clone, Copy, Hash)]
pub struct Offsets {
    pub line: i32,
    pub column: i32,
}

/// Whether a script's name stands for a file, unlike `evalmachine.<anonymous>`, `REPL1` or `virtual:setup.js`.
pub fn names_a_file(name: &str) -> bool {
    let path = Path::new(name.split('?').next().unwrap_or(name));
    let has_scheme = name.split('/').next().is_some_and(|first| first.contains(':'));
    let has_extension =
        path.extension().is_some_and(|extension| extension.as_bytes().iter().all(u8::is_ascii_alphanumeric));
    !has_scheme && (has_extension || (path.is_absolute() && path.is_file()))
}

/// Returns the text's record. A test runner compiles the same text in many processes, which all get the same record.
pub fn keep(
    session: &Session,
    name: &str,
    text: &str,
    offsets: Offsets,
) -> Result<Ref<Script>, &'static str> {
    const NO_ROOM: &str = "the trace has no room for its text";
    let (arena, scripts) = (session.arena, &session.header.scripts);
    let folder = if name.starts_with('/') { None } else { std::env::current_dir().ok() };
    let hash = FxBuildHasher.hash_one((name, &folder, text, offsets));
    if let Some(known) = arena.find(scripts, |script| script.hash.get() == hash) {
        return Ok(arena.offset_of(known));
    }
    // The other half is left for calls.
    if text.len() > MAX_SCRIPT_BYTES || arena.is_half_full() {
        return Err(NO_ROOM);
    }
    let process = arena.offset_of(session.process().ok_or(NO_ROOM)?);
    let script = arena.push(scripts, |script| {
        script.hash.set(hash);
        script.name.set(arena.add_text(name.as_bytes()));
        script.folder.set(folder.map_or(Ref::NONE, |folder| arena.add_text(folder.as_os_str().as_bytes())));
        script.text.set(arena.add_text(text.as_bytes()));
        script.line_offset.set(offsets.line.into());
        script.column_offset.set(offsets.column.into());
        script.process.set(process);
    });
    script.map(|script| arena.offset_of(script)).ok_or(NO_ROOM)
}
