//! Says which module Node.js is loading. Until a module's own code runs, only an argument of the loader's names it.
//!
//! The frame of such a function of the loader is sent as that module, in place of the function.

use bytemuck::Zeroable;
use skink_unwind::Memory;
use skink_wire::{CodeId, CodeOffset};

use super::{Key, Reading, Sink, StackFrame, mix};
use crate::function::{Function, script};
use crate::heap::{Object, copy};
use crate::records::LoadingModule;

const LOADER_FOLDER: &str = "node:internal/modules/";
/// Each function, and which of its arguments is a module's path or URL. `wrapSafe` compiles for `Module.load`, which V8 may have
/// inlined.
const LOADING_FUNCTIONS: [(&str, u64); 6] = [
    ("Module.load", 0),
    ("wrapSafe", 0),
    ("moduleStrategy", 0),
    ("commonjsStrategy", 0),
    ("jsonStrategy", 0),
    ("stripTypeScriptModuleTypes", 1),
];
/// No text that is compared with a string is longer.
const MAX_UNITS: usize = 32;
/// Where `Module.load` has no name, it is the loader's only anonymous function that begins like this.
const SIGNATURE_OF_LOAD: &[u8; 12] = b"(filename) {";

/// The first argument follows the caller's frame pointer, the return address and the receiver.
const FIRST_ARGUMENT_SLOT: u64 = 24;

/// The ids of those functions' code in every tier, each with the index of that argument.
#[derive(Zeroable)]
pub struct Loaders {
    codes: [(CodeId, u64); 32],
    count: usize,
}

impl Loaders {
    #[inline]
    pub fn argument_of(&self, id: CodeId) -> Option<u64> {
        self.codes.iter().take(self.count).find(|(known, _)| *known == id).map(|&(_, argument)| argument)
    }

    fn add(&mut self, id: CodeId, argument: u64) {
        if self.argument_of(id).is_none()
            && let Some(slot) = self.codes.get_mut(self.count)
        {
            *slot = (id, argument);
            self.count += 1;
        }
    }

    pub fn on_compiled(&mut self, function: CodeId, code: CodeId) {
        if let Some(argument) = self.argument_of(function) {
            self.add(code, argument);
        }
    }
}

impl<M: Memory, S: Sink> Reading<'_, M, S> {
    /// `start` is the function's position in its script.
    pub(super) fn note_if_loader(
        &mut self,
        id: CodeId,
        function: &Function,
        name: Option<Object>,
        start: u32,
    ) -> Option<()> {
        let script = self.heap.string_field(function.script, script::NAME)?;
        self.starts_with(script, LOADER_FOLDER).then_some(())?;
        let length = name.and_then(|name| self.heap.string_length(name)).unwrap_or(0) as usize;
        let argument = if length > 0 {
            let name = name?;
            LOADING_FUNCTIONS
                .iter()
                .find(|(known, _)| known.len() == length && self.starts_with(name, known))?
                .1
        } else {
            let source = self.heap.string_field(function.script, script::SOURCE)?;
            let (piece, mut text) = (self.heap.piece(source, start)?, [0; SIGNATURE_OF_LOAD.len()]);
            (piece.unit_bytes == 1 && piece.units as usize >= text.len()).then_some(())?;
            copy(self.heap.memory, piece.address, &mut text)?;
            (text == *SIGNATURE_OF_LOAD).then_some(0)?
        };
        self.tables.loaders.add(id, argument);
        Some(())
    }

    /// Returns `None` if the frame's argument does not name a file.
    #[cold]
    pub(super) fn module_being_loaded(&mut self, frame: &StackFrame, argument: u64) -> Option<CodeOffset> {
        // The frame that was running may be in its prologue, where the frame pointer is still its caller's.
        let pointer = frame.frame_pointer.filter(|_| !frame.is_guess && frame.registers.is_none())?;
        let path = Object::from_tagged(
            self.heap.memory.word(pointer.checked_add(FIRST_ARGUMENT_SLOT + 8 * argument)?)?,
        )?;
        if !self.starts_with(path, "/") && !self.starts_with(path, "file:") {
            return None;
        }
        self.tables.trailer.clear().string(&mut self.heap, Some(path))?;
        let (words, rest) = self.tables.trailer.bytes().as_chunks();
        let words =
            words.iter().map(|&word| u64::from_le_bytes(word)).chain(rest.iter().map(|&byte| byte.into()));
        let id = self.id(Key::Module(words.fold(0, mix)));
        if !self.tables.known.touch(id) {
            self.announce(id, &LoadingModule { id })?;
        }
        Some(CodeOffset { id, offset: 0 })
    }

    /// `start` is ASCII.
    fn starts_with(&mut self, string: Object, start: &str) -> bool {
        let mut buffer = [0; 2 * MAX_UNITS];
        let Some(units) = buffer.get_mut(..2 * start.len()) else { return false };
        self.heap.copy_string(string, units) == Some(units.len())
            && units.iter().copied().eq(start.bytes().flat_map(|byte| [byte, 0]))
    }
}
