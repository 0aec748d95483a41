//! Distinguishes the interpreter's bytecode handlers from the other builtins, among which they are scattered.

use bytemuck::Zeroable;

use crate::code::ALIGNMENT;
use crate::records::Builtin;

/// This is more than twice the size of the builtins on any architecture.
const MAX_BYTES: u64 = 8 << 20;

/// One bit for each aligned piece of the builtins.
#[derive(Zeroable)]
pub struct Handlers([u64; (MAX_BYTES / ALIGNMENT / 64) as usize]);

impl Handlers {
    /// Adds the builtin if it is a handler, and returns it.
    pub fn note(&mut self, builtin: Builtin) -> Builtin {
        let (start, bytes) = (u64::from(builtin.offset), u64::from(builtin.bytes));
        if builtin.is_bytecode_handler != 0 {
            for piece in start / ALIGNMENT..(start + bytes).div_ceil(ALIGNMENT) {
                let Some(word) = self.0.get_mut(piece as usize / 64) else { break };
                *word |= 1 << (piece % 64);
            }
        }
        builtin
    }

    pub fn contains(&self, offset: u64) -> bool {
        let piece = offset / ALIGNMENT;
        self.0.get(piece as usize / 64).is_some_and(|word| word >> (piece % 64) & 1 == 1)
    }
}
