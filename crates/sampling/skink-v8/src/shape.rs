//! Reads an object's `Map`, which is V8's word for its shape: its constructor, and the names of its properties.

use skink_unwind::Memory;

use crate::heap::{Heap, Object};
use crate::layout::ShapeLayout;

/// The bits of a string's type that say whether it is a string at all, and whether it is not internalized.
const NOT_AN_INTERNALIZED_STRING: u16 = 0xffa0;

const INSTANCE_WORDS: u64 = 8;
const OBJECT_PROPERTIES: u64 = 8;
const OBJECT_FIELDS: u64 = 24;
const ARRAY_DATA: u64 = 16;
/// An array of properties keeps a hash above these bits of its length.
const PROPERTY_ARRAY_LENGTH_MASK: u64 = 1023;
/// A function's initial map is in one of these fields, depending on the version.
const INITIAL_MAP_FIELDS: [u64; 2] = [56, 64];

/// A map has an ancestor for each property, and V8 turns an object with many more into a dictionary.
const MAX_ANCESTORS: usize = 256;
/// A prototype's constructor is looked for in this many words of each place that may hold it.
const MAX_SCANNED_WORDS: u64 = 200;

/// The map of an ordinary object. A proxy, a global object or a primitive value has none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Map(pub Object);

impl<M: Memory> Heap<'_, M> {
    /// Returns `None` unless the word points to a string that can be a property's name.
    pub fn property_name(&mut self, word: u64) -> Option<Object> {
        let name = Object::from_tagged(word)?;
        let map = self.typed_field(name, 0, self.layout.types.map)?;
        (self.type_for_map(map)? & NOT_AN_INTERNALIZED_STRING == 0).then_some(name)
    }

    pub fn map_of_receiver(&mut self, word: u64) -> Option<Map> {
        let map = self.typed_field(Object::from_tagged(word)?, 0, self.layout.types.map)?;
        (self.type_for_map(map)? > self.layout.shape.as_ref()?.last_special_type).then_some(Map(map))
    }

    /// Returns whether objects with this map keep their properties in a hash table.
    pub fn is_dictionary(&mut self, Map(map): Map) -> Option<bool> {
        let layout = self.layout.shape.as_ref()?;
        Some(self.u32(map, layout.bits)? >> layout.dictionary_shift & 1 == 1)
    }

    /// Returns `None` if the prototype is `null`.
    pub fn prototype(&mut self, Map(map): Map) -> Option<Map> {
        let prototype = self.word(map, self.layout.shape.as_ref()?.prototype)?;
        self.map_of_receiver(prototype)
    }

    pub fn property_count(&mut self, Map(map): Map) -> Option<u64> {
        let layout = self.layout.shape.as_ref()?;
        Some(((self.u32(map, layout.bits)? & layout.count_mask) >> layout.count_shift).into())
    }

    /// Returns the name of the property at `index`, or `None` if that is a symbol.
    pub fn property(&mut self, Map(map): Map, index: u64) -> Option<Object> {
        let layout = self.layout.shape.as_ref()?;
        let descriptors = self.field(map, layout.descriptors)?;
        self.string_field(descriptors, layout.descriptor(index))
    }

    /// Returns the first map of the transitions that led to this one, and the constructor that it points to.
    pub fn root(&mut self, Map(mut map): Map) -> Option<(Map, Object)> {
        let back_pointer = self.layout.shape.as_ref()?.back_pointer;
        for _ in 0..MAX_ANCESTORS {
            let next = self.field(map, back_pointer)?;
            if !self.is(next, self.layout.types.map) {
                return Some((Map(map), next));
            }
            map = next;
        }
        None
    }

    /// Returns the function that `new` was called on, if `root` is its initial map.
    ///
    /// A derived class's map points to the base class, so the class itself is looked for in the prototype.
    pub fn class_of(&mut self, root: Map, constructor: Object) -> Option<Object> {
        if self.has_initial_map(constructor, root) {
            return Some(constructor);
        }
        let layout = self.layout.shape.as_ref()?;
        let (prototype, map) = (self.field(root.0, layout.prototype)?, self.prototype(root)?);
        let fields = u64::from(self.u32(map.0, INSTANCE_WORDS)? as u8).saturating_sub(OBJECT_FIELDS / 8);
        let is_dictionary = self.is_dictionary(map)?;
        let outside = self.field(prototype, OBJECT_PROPERTIES).and_then(|array| {
            let length = self.length(array)?;
            Some((
                array,
                ARRAY_DATA,
                if is_dictionary { length } else { length & PROPERTY_ARRAY_LENGTH_MASK },
            ))
        });
        let descriptors = (
            self.field(map.0, layout.descriptors)?,
            layout.descriptor(0),
            ShapeLayout::DESCRIPTOR_WORDS * self.property_count(map)?,
        );
        [Some((prototype, OBJECT_FIELDS, fields)), outside, Some(descriptors)].into_iter().flatten().find_map(
            |(holder, start, words)| {
                (0..words.min(MAX_SCANNED_WORDS)).find_map(|index| {
                    self.field(holder, start + 8 * index).filter(|&value| self.has_initial_map(value, root))
                })
            },
        )
    }

    fn has_initial_map(&mut self, function: Object, Map(map): Map) -> bool {
        self.type_of(function).is_some_and(|found| self.layout.types.functions.contains(&found))
            && INITIAL_MAP_FIELDS.into_iter().any(|offset| self.field(function, offset) == Some(map))
    }

    /// Returns the name of a function that has no script, such as `Object` or `Array`.
    pub fn builtin_name(&mut self, function: Object) -> Option<Object> {
        let layout = self.layout;
        layout.types.functions.contains(&self.type_of(function)?).then_some(())?;
        let shared = self.typed_field(function, layout.function_shared, layout.types.shared)?;
        self.string_field(shared, layout.shared.name_or_scope_info)
    }
}
