//! Separates a module's own text from the wrapper that a loader put before it.
//!
//! Files and source maps know nothing of the wrapper. Some loaders hide it from the engine's positions with a negative
//! offset, and others leave the first line's columns shifted.

use std::rc::Rc;

use crate::script_text::{ScriptText, Tool};
use crate::text::Text;

/// How the wrappers of Node.js, Jest and Vite's module runner begin and end.
const WRAPPERS: [(&str, &str); 3] = [
    ("(function (exports, require, module, __filename, __dirname", ") { "),
    ("({\"Object.<anonymous>\":function(", "){"),
    ("'use strict';async (", ")=>{{"),
];

pub struct Body<'a> {
    pub text: Rc<Text<'a>>,
    /// How many lines the engine counts before the text's first line.
    pub line_offset: u32,
    /// How many columns the engine counts before the text's first column. `wrapper_columns` of them are the
    /// wrapper's.
    column_offset: u32,
    wrapper_columns: u32,
    /// Whether the engine gives the wrapper the position of the text's start.
    has_hidden_wrapper: bool,
}

impl<'a> Body<'a> {
    pub fn of_file(contents: String) -> Self {
        let text = Rc::new(Text::of_file(contents));
        Body { text, line_offset: 0, column_offset: 0, wrapper_columns: 0, has_hidden_wrapper: false }
    }

    pub fn of(script: &'a ScriptText) -> Self {
        let [hidden_lines, hidden_columns] =
            [script.line_offset, script.column_offset].map(|offset| offset.min(0).unsigned_abs());
        let has_hidden_wrapper = hidden_lines > 0 || hidden_columns > 0;
        let whole = Text::indexed(&script.text, script.line_starts().clone());
        let (start, wrapper_columns) = if has_hidden_wrapper {
            let column = if hidden_lines > 0 { 0 } else { hidden_columns };
            (whole.offset(hidden_lines, column).unwrap_or(0), 0)
        } else {
            let start = wrapper_length(script);
            (start, script.text[..start].encode_utf16().count() as u32)
        };
        let own_columns = if hidden_lines > 0 { 0 } else { script.column_offset.max(0) as u32 };
        Body {
            text: Rc::new(if start == 0 { whole } else { Text::new(&script.text[start..]) }),
            line_offset: script.line_offset.max(0) as u32,
            column_offset: own_columns + wrapper_columns,
            wrapper_columns,
            has_hidden_wrapper,
        }
    }

    /// Converts the engine's line and column to the text's, which count from 0. Returns `None` inside the wrapper.
    pub fn position(&self, line: u32, column: Option<u32>) -> Option<(u32, Option<u32>)> {
        let line = line.checked_sub(self.line_offset + 1)?;
        let Some(column) = column.filter(|&column| column > 0) else { return Some((line, None)) };
        Some((line, Some(column.checked_sub(if line == 0 { self.column_offset + 1 } else { 1 })?)))
    }

    /// The engine's line and column for an offset in the text.
    pub fn engine_position(&self, offset: usize) -> (u32, u32) {
        let (line, column) = self.text.position(offset);
        (line + self.line_offset + 1, column + if line == 0 { self.column_offset + 1 } else { 1 })
    }

    /// Returns the engine's column, less the wrapper's width.
    pub fn unshifted(&self, line: Option<u32>, column: Option<u32>) -> Option<u32> {
        let shift = if line == Some(self.line_offset + 1) { self.wrapper_columns } else { 0 };
        column.map(|column| if column > shift { column - shift } else { column.min(1) })
    }

    pub fn is_shifted(&self) -> bool {
        self.wrapper_columns > 0
    }

    /// Whether the function that the engine locates here is the wrapper.
    pub fn is_wrapper(&self, line: u32, column: u32) -> bool {
        if self.has_hidden_wrapper {
            return (line, column) <= (1, 1);
        }
        self.is_shifted() && self.position(line, Some(column)).is_none()
    }
}

/// Returns the wrapper's length in bytes. A byte order mark counts as a wrapper too.
fn wrapper_length(script: &ScriptText) -> usize {
    let text = &*script.text;
    let length = |&(start, end): &(&str, &str)| {
        let parameters = text.strip_prefix(start)?;
        let closing = parameters.find([')', '\n'])?;
        parameters[closing..].starts_with(end).then_some(start.len() + closing + end.len())
    };
    let is_in_block = script.tool() == Some(Tool::Webpack) && text.starts_with('{') && text.ends_with("\n}");
    let length = WRAPPERS.iter().find_map(length).unwrap_or(is_in_block.into());
    text.len() - text[length..].trim_start_matches('\u{feff}').len()
}
