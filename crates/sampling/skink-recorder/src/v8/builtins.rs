//! V8's builtins in one process. They are the same code for all of its isolates, each of which may run a copy.

use std::cell::OnceCell;
use std::rc::Rc;

use skink_v8::records::Builtin;

use super::binary::Binary;
use super::kinds;
use crate::code::Code;

/// A builtin, its index in V8's order, and its description once it has been sampled.
type Entry = (Builtin, usize, OnceCell<Rc<Code>>);

#[derive(Clone, Default)]
pub struct Builtins {
    /// Sorted by offset.
    all: Rc<[Entry]>,
    original: u64,
    copies: Vec<u64>,
}

impl Builtins {
    pub fn on_isolate_start(&mut self, original: u64, copy: u64, builtins: impl Iterator<Item = Builtin>) {
        if self.all.is_empty() {
            let mut all = Vec::from_iter(
                builtins.enumerate().map(|(index, builtin)| (builtin, index, OnceCell::new())),
            );
            all.retain(|(builtin, ..)| builtin.bytes > 0);
            all.sort_by_key(|(builtin, ..)| builtin.offset);
            (self.all, self.original) = (all.into(), original);
        }
        // The end of an earlier isolate in the same memory may have been lost.
        let bytes = self.bytes();
        self.copies.retain(|other| other.abs_diff(copy) >= bytes);
        self.copies.push(copy);
    }

    pub fn on_isolate_end(&mut self, copy: u64) {
        self.copies.retain(|&other| other != copy);
    }

    fn bytes(&self) -> u64 {
        self.all.last().map_or(0, |(last, ..)| u64::from(last.offset) + u64::from(last.bytes))
    }

    /// The builtin at an address, and the offset into it.
    pub fn find(&self, address: u64, binary: Option<&Binary>) -> Option<(Rc<Code>, u64)> {
        let mut offsets =
            self.copies.iter().chain([&self.original]).filter_map(|&start| address.checked_sub(start));
        let offset = offsets.find(|&offset| offset < self.bytes())?;
        let after = self.all.partition_point(|(builtin, ..)| u64::from(builtin.offset) <= offset);
        let (builtin, index, code) = &self.all[after.checked_sub(1)?];
        let offset =
            Some(offset - u64::from(builtin.offset)).filter(|&offset| offset < builtin.bytes.into())?;
        let describe = || {
            let name = binary.and_then(|binary| binary.builtin_names.get(*index)).map(|name| &**name);
            Rc::new(kinds::builtin(name, *index, builtin.is_bytecode_handler != 0, builtin.bytes.into()))
        };
        // If V8's binary has not been announced yet, the result is not cached, so that a later sample gets the name.
        Some((if binary.is_some() { code.get_or_init(describe).clone() } else { describe() }, offset))
    }
}
