//! Events on a thread's timeline. A marker holds typed fields, and its text is made when it is shown.

use std::borrow::Cow;
use std::fmt;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::{Category, Function, Id, Table};

/// An event on a thread, such as a garbage collection. `F` is the type by which it refers to a function.
#[derive(Clone, Debug, PartialEq)]
pub struct Marker<F = Id<Function>> {
    /// Totals group markers by this name.
    pub name: String,
    pub kind: MarkerKind<F>,
    pub category: Category,
    pub start_us: u64,
    /// `None` for an instant.
    pub end_us: Option<u64>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum MarkerKind<F = Id<Function>> {
    /// Only the text and the fields that an engine, a program or another tool supplied. Both may be empty.
    Plain { text: String, fields: Fields },
    /// An optimizing compiler has finished a function.
    Optimized { function: F, tier: String },
    /// A function's optimized code was exited or invalidated. The kind and the reason are in the engine's own words.
    Deopt { function: F, kind: String, reason: String },
}

/// In the order in which the program gave them.
pub type Fields = IndexMap<String, FieldValue>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum FieldValue {
    Integer(i64),
    /// Always finite.
    Number(f64),
    Text(String),
}

impl<F> MarkerKind<F> {
    pub fn text(text: impl Into<String>) -> Self {
        MarkerKind::Plain { text: text.into(), fields: Fields::new() }
    }
}

impl<F> Marker<F> {
    /// A marker with no text and no fields.
    pub fn instant(name: impl Into<String>, category: Category, time_us: u64) -> Self {
        Marker { name: name.into(), kind: MarkerKind::text(""), category, start_us: time_us, end_us: None }
    }

    pub fn fields(&self) -> impl Iterator<Item = (&String, &FieldValue)> {
        let fields = if let MarkerKind::Plain { fields, .. } = &self.kind { Some(fields) } else { None };
        fields.into_iter().flatten()
    }

    pub fn function_mut(&mut self) -> Option<&mut F> {
        match &mut self.kind {
            MarkerKind::Plain { .. } => None,
            MarkerKind::Optimized { function, .. } | MarkerKind::Deopt { function, .. } => Some(function),
        }
    }

    pub fn map_function<G>(self, convert: impl FnOnce(F) -> G) -> Marker<G> {
        let Marker { name, kind, category, start_us, end_us } = self;
        let kind = match kind {
            MarkerKind::Plain { text, fields } => MarkerKind::Plain { text, fields },
            MarkerKind::Optimized { function, tier } => {
                MarkerKind::Optimized { function: convert(function), tier }
            }
            MarkerKind::Deopt { function, kind, reason } => {
                MarkerKind::Deopt { function: convert(function), kind, reason }
            }
        };
        Marker { name, kind, category, start_us, end_us }
    }

    /// Returns the text that is shown after the marker's name. `name_of` gives a function's name.
    pub fn detail_with<'a>(&'a self, name_of: impl FnOnce(&'a F) -> &'a str) -> Cow<'a, str> {
        Cow::Owned(match &self.kind {
            MarkerKind::Plain { text, fields } if text.is_empty() => list(fields),
            MarkerKind::Plain { text, .. } => return Cow::Borrowed(text),
            MarkerKind::Optimized { function, tier } => format!("{} in {tier}", name_of(function)),
            MarkerKind::Deopt { function, kind, reason } => {
                let function = name_of(function);
                if *kind == self.name {
                    format!("{function}: {reason}")
                } else if reason.is_empty() {
                    format!("{function}: {kind}")
                } else {
                    format!("{function}: {reason} ({kind})")
                }
            }
        })
    }
}

impl Marker {
    /// Returns the text that is shown after the marker's name.
    pub fn detail<'a>(&'a self, functions: &'a Table<Function>) -> Cow<'a, str> {
        self.detail_with(|&function| &functions[function].name)
    }
}

/// The text of a marker that has only fields.
pub(crate) fn list(fields: &Fields) -> String {
    Vec::from_iter(fields.iter().map(|(name, value)| format!("{name}: {value}"))).join(", ")
}

impl fmt::Display for FieldValue {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            FieldValue::Integer(value) => value.fmt(formatter),
            FieldValue::Number(value) => value.fmt(formatter),
            FieldValue::Text(value) => value.fmt(formatter),
        }
    }
}
