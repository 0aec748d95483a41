//! Reports the object that a sampled property access was looking at.
//!
//! V8 passes the receiver and the property's name to an inline cache's builtin in two fixed registers, and the builtin
//! leaves them there on its usual paths. Builtins have no names here, so any builtin with an object and a name in those
//! registers is reported, and the recorder keeps the reports of inline caches.

use skink_unwind::Memory;
use skink_wire::ring::Priority;
use skink_wire::{CodeId, CodeOffset};

use super::{Key, Reading, Sink, StackFrame, mix};
use crate::records::{self, MAX_SHAPE_PROPERTIES};
use crate::shape::Map;

/// A name in a shape is cut after this many UTF-16 units.
const MAX_NAME_UNITS: usize = 64;

/// The state of a sample that interrupted a builtin.
#[derive(Clone, Copy)]
pub struct Access {
    address: u64,
    receiver: u64,
    name: u64,
}

impl Access {
    /// Returns `None` unless the frame is the one that was running.
    pub fn in_frame(frame: &StackFrame) -> Option<Self> {
        let [receiver, name] = frame.registers?.access?;
        Some(Access { address: frame.address, receiver, name })
    }
}

impl<M: Memory, S: Sink> Reading<'_, M, S> {
    /// `era` must change whenever maps may have moved.
    pub(super) fn report_receiver(&mut self, access: Access, caller: CodeOffset, era: u32) -> Option<()> {
        let (name, map) =
            (self.heap.property_name(access.name)?, self.heap.map_of_receiver(access.receiver)?);
        let shape = self.shape(map, era)?;
        self.tables.trailer.clear().string(&mut self.heap, Some(name))?;
        let record = records::Receiver {
            address: access.address,
            code: caller.id,
            offset: caller.offset.into(),
            shape,
        };
        // A report that finds no room is not worth a warning: the next sample brings another.
        self.sink.offer(Priority::Spare, &record, self.tables.trailer.bytes()).then_some(())
    }

    fn shape(&mut self, map: Map, era: u32) -> Option<CodeId> {
        let id = self.id(Key::Shape { map: map.0.0, era });
        if self.tables.known.touch(id) {
            return Some(id);
        }
        let (root, constructor) = self.heap.root(map)?;
        let is_dictionary = self.heap.is_dictionary(map)?;
        // A dictionary's map has lost its ancestors, so nothing shows whether its class is a derived one.
        let class = if is_dictionary { None } else { self.heap.class_of(root, constructor) };
        let function = class.and_then(|class| self.heap.function_of_closure(class));
        let record = records::Shape {
            id,
            class: function.and_then(|function| self.function(&function)).unwrap_or_default(),
            root: mix(self.seed, root.0.0),
            era: mix(self.seed, era.into()),
            is_dictionary: is_dictionary.into(),
            has_prototype: self.heap.prototype(map).is_some().into(),
        };
        let name = self.heap.builtin_name(class.unwrap_or(constructor));
        let trailer = self.tables.trailer.clear();
        trailer.short_string(&mut self.heap, name, MAX_NAME_UNITS)?;
        for index in 0..self.heap.property_count(map)?.min(MAX_SHAPE_PROPERTIES) {
            let name = self.heap.property(map, index);
            trailer.short_string(&mut self.heap, name, MAX_NAME_UNITS)?;
        }
        let is_sent = self.sink.offer(Priority::Spare, &record, trailer.bytes());
        is_sent.then(|| self.remember(id))
    }
}
