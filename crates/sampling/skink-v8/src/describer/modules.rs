//! Says which module Node.js is loading. Until a module's own code runs, only an argument of the loader's names it.
//!
//! The frame of such a function of the loader is sent as that module, in place of the function.

use bytemuck::Zeroable;
use skink_unwind::Memory;
use skink_wire::{CodeId, CodeOffset};

use super::{Key, Reading, Sink, StackFrame, mix};
use crate::function::{Function, script};
use crate::heap::Object;
use crate::records::LoadingModule;

const LOADER_FOLDER: &str = "node:internal/modules/";
/// The first argument of each is a module's path or URL. `wrapSafe` compiles for `Module.load`, which V8 may have inlined.
const LOADING_FUNCTIONS: [&str; 5] =
    ["Module.load", "wrapSafe", "moduleStrategy", "commonjsStrategy", "jsonStrategy"];

/// The first argument follows the caller's frame pointer, the return address and the receiver.
const FIRST_ARGUMENT_SLOT: u64 = 24;

/// The ids of those functions' code, in every tier.
#[derive(Zeroable)]
pub struct Loaders {
    ids: [CodeId; 32],
    count: usize,
}

impl Loaders {
    #[inline]
    pub fn contains(&self, id: CodeId) -> bool {
        self.ids.iter().take(self.count).any(|&known| known == id)
    }

    fn add(&mut self, id: CodeId) {
        if !self.contains(id)
            && let Some(slot) = self.ids.get_mut(self.count)
        {
            *slot = id;
            self.count += 1;
        }
    }

    pub fn on_compiled(&mut self, function: CodeId, code: CodeId) {
        if self.contains(function) {
            self.add(code);
        }
    }
}

impl<M: Memory, S: Sink> Reading<'_, M, S> {
    pub(super) fn note_if_loader(
        &mut self,
        id: CodeId,
        function: &Function,
        name: Option<Object>,
    ) -> Option<()> {
        let (name, script) = (name?, self.heap.string_field(function.script, script::NAME)?);
        let length = self.heap.string_length(name)? as usize;
        let is_loader =
            LOADING_FUNCTIONS.iter().any(|known| known.len() == length && self.starts_with(name, known));
        (is_loader && self.starts_with(script, LOADER_FOLDER)).then(|| self.tables.loaders.add(id))
    }

    /// Returns `None` if the frame's first argument does not name a file.
    #[cold]
    pub(super) fn module_being_loaded(&mut self, frame: &StackFrame) -> Option<CodeOffset> {
        // The frame that was running may be in its prologue, where the frame pointer is still its caller's.
        let pointer = frame.frame_pointer.filter(|_| !frame.is_guess && frame.registers.is_none())?;
        let path = Object::from_tagged(self.heap.memory.word(pointer.checked_add(FIRST_ARGUMENT_SLOT)?)?)?;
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

    /// `start` is ASCII, and no longer than the loader's folder.
    fn starts_with(&mut self, string: Object, start: &str) -> bool {
        let mut buffer = [0; 2 * LOADER_FOLDER.len()];
        let Some(units) = buffer.get_mut(..2 * start.len()) else { return false };
        self.heap.copy_string(string, units) == Some(units.len())
            && units.iter().copied().eq(start.bytes().flat_map(|byte| [byte, 0]))
    }
}
