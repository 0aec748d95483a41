//! A JSON tree that keeps keys in order, and whose size is limited.

use std::cell::Cell;
use std::fmt;

use anyhow::Result;
use indexmap::IndexMap;
use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};

use crate::limits;

/// How many items of each list an outline keeps. The first may be a benchmark that failed.
const OUTLINED_ITEMS: usize = 8;

pub enum Node {
    /// A scalar as the text of a table cell. `null` is empty.
    Cell(String),
    List(Vec<Node>),
    Map(Box<IndexMap<String, Node>>),
}

impl Node {
    /// Parses a file's first document with only the first items of each list, which is enough to recognize a format.
    pub fn outline(text: &str) -> Result<Node> {
        let builder = Builder { count: &Cell::new(0), most_items: OUTLINED_ITEMS };
        let outline = builder.deserialize(&mut serde_json::Deserializer::from_str(text));
        outline.map_err(|error| super::explained(error, text))
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        if let Node::Map(map) = self { map.get(key) } else { None }
    }

    pub fn has(&self, keys: &[&str]) -> bool {
        keys.iter().all(|key| self.get(key).is_some())
    }

    /// Returns no items unless the node is a list.
    pub fn items(&self) -> &[Node] {
        if let Node::List(items) = self { items } else { &[] }
    }

    /// Returns no fields unless the node is an object.
    pub fn fields(&self) -> impl Iterator<Item = (&String, &Node)> {
        let map = if let Node::Map(map) = self { Some(&**map) } else { None };
        map.into_iter().flatten()
    }

    /// Whether the list under `key` has an object with all of `keys`.
    pub fn lists(&self, key: &str, keys: &[&str]) -> bool {
        self.get(key).is_some_and(|list| list.items().iter().any(|item| item.has(keys)))
    }

    pub fn cell(&self) -> Option<&str> {
        if let Node::Cell(text) = self { Some(text) } else { None }
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Builder { count: &Cell::new(0), most_items: usize::MAX }.deserialize(deserializer)
    }
}

#[derive(Clone, Copy)]
struct Builder<'a> {
    count: &'a Cell<usize>,
    most_items: usize,
}

impl<'de> DeserializeSeed<'de> for Builder<'_> {
    type Value = Node;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Node, D::Error> {
        self.count.set(self.count.get() + 1);
        limits::JSON_NODES.check(self.count.get()).map_err(D::Error::custom)?;
        deserializer.deserialize_any(self)
    }
}

macro_rules! as_cells {
    ($($method:ident: $type:ty),*) => {$(
        fn $method<E>(self, value: $type) -> Result<Node, E> {
            Ok(Node::Cell(value.to_string()))
        }
    )*};
}

impl<'de> Visitor<'de> for Builder<'_> {
    type Value = Node;

    as_cells!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Node, E> {
        Ok(Node::Cell(String::new()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Node, A::Error> {
        let kept = std::iter::from_fn(|| items.next_element_seed(self).transpose()).take(self.most_items);
        let kept = kept.collect::<Result<Vec<_>, _>>()?;
        while kept.len() == self.most_items && items.next_element::<IgnoredAny>()?.is_some() {}
        Ok(Node::List(kept))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Node, A::Error> {
        let mut map = IndexMap::new();
        while let Some(key) = entries.next_key()? {
            map.insert(key, entries.next_value_seed(self)?);
        }
        Ok(Node::Map(Box::new(map)))
    }
}
