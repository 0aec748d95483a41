//! Reads the texts that the targets compiled from memory, and gives each a file name of its own in the profile.

use std::rc::Rc;
use std::time::{Duration, SystemTime};

use rustc_hash::{FxHashMap, FxHashSet};
use skink_sources::{ScriptText, Scripts, reference_in_wrapper};
use skink_trace_memory::records::Script;
use skink_trace_memory::{Arena, MAX_SCRIPT_BYTES, Ref};

use crate::time::Timescale;

pub struct ScriptReader {
    arena: Arena,
    scale: Timescale,
    recording_started: SystemTime,
    /// The files that an engine's own loader has read. No text from memory may take their names.
    loaded_files: FxHashSet<String>,
    /// Keyed by the record's offset in the arena.
    files: FxHashMap<u32, String>,
    pub scripts: Scripts,
}

impl ScriptReader {
    pub fn new(
        arena: Arena,
        scale: Timescale,
        started_unix_ms: u64,
        loaded_files: FxHashSet<String>,
    ) -> Self {
        let recording_started = SystemTime::UNIX_EPOCH + Duration::from_millis(started_unix_ms);
        let (files, scripts) = Default::default();
        ScriptReader { arena, scale, recording_started, loaded_files, files, scripts }
    }

    /// Returns the file that the script's functions have until source maps are applied, and its text.
    pub fn get(&mut self, script: Ref<Script>) -> Option<(&str, &ScriptText)> {
        let record = self.arena.get(script)?;
        if !self.files.contains_key(&script.0) {
            let text = self.read(record);
            let is_taken = self.loaded_files.contains(&text.name) || self.scripts.contains_key(&text.name);
            let hash = text.content_hash() as u32;
            let file = if is_taken { format!("{}#{hash:08x}", text.name) } else { text.name.clone() };
            self.scripts.insert(file.clone(), Rc::new(text));
            self.files.insert(script.0, file);
        }
        let file = &self.files[&script.0];
        Some((file, &self.scripts[file]))
    }

    fn read(&self, record: &Script) -> ScriptText {
        let arena = self.arena;
        let text =
            String::from_utf8_lossy(&arena.bytes_up_to(record.text.get(), MAX_SCRIPT_BYTES)).into_owned();
        let started =
            arena.get(record.process.get()).map_or(0, |process| self.scale.time_ns(process.start.get()));
        let name = arena.text(record.name.get());
        ScriptText {
            origin: name.clone(),
            name,
            map_url: reference_in_wrapper(&text).map(str::to_owned),
            text,
            line_starts: Default::default(),
            line_offset: record.line_offset.get() as i32,
            column_offset: record.column_offset.get() as i32,
            process_started: self.recording_started + Duration::from_nanos(started),
            folder: Some(arena.text(record.folder.get())).filter(|folder| !folder.is_empty()).map(Into::into),
        }
    }
}

/// Converts a line and a column in a script's text to those that the engine reports.
pub fn engine_position(script: &ScriptText, (line, column): (u32, u32)) -> (u32, u32) {
    let column_offset = if line == 1 { script.column_offset } else { 0 };
    (
        line.saturating_add_signed(script.line_offset).max(1),
        column.saturating_add_signed(column_offset).max(1),
    )
}
