//! How V8's CPU profiles and heap profiles name a function, as in the Chrome DevTools Protocol.

use serde::{Deserialize, Serialize};
use skink_profile::{Category, Frame, Function, Profile, Table};

use crate::functions::{frame, inferred_function, script_function};

pub const ROOT: &str = "(root)";
pub const IDLE: &str = "(idle)";
const NOTES: [(&str, Category); 4] = [
    (ROOT, Category::Other),
    ("(program)", Category::Native),
    (IDLE, Category::Waiting),
    ("(garbage collector)", Category::GarbageCollection),
];

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CallFrame {
    #[serde(default)]
    pub function_name: String,
    #[serde(skip_deserializing)]
    pub script_id: String,
    #[serde(default)]
    pub url: String,
    /// The line and the column count from 0, and are -1 if unknown.
    pub line_number: Option<i64>,
    pub column_number: Option<i64>,
}

impl CallFrame {
    /// `scripts` numbers the files.
    pub fn of(function: &Function, scripts: &mut Table<String>) -> Self {
        CallFrame {
            function_name: function.name.clone(),
            script_id: function.file.clone().map_or(0, |file| scripts.add(file).index() + 1).to_string(),
            url: function.file.clone().unwrap_or_default(),
            line_number: Some(function.line.map_or(-1, |line| i64::from(line) - 1)),
            column_number: Some(function.column.map_or(-1, |column| i64::from(column) - 1)),
        }
    }
}

pub fn frame_of(call: &CallFrame, profile: &mut Profile) -> Frame {
    let (name, url) = (&*call.function_name, &*call.url);
    if let Some(&(name, category)) = NOTES.iter().find(|(note, _)| *note == name && url.is_empty()) {
        return profile.note(name, category);
    }
    let [line, column] =
        [call.line_number, call.column_number].map(|number| u32::try_from(number?).ok()?.checked_add(1));
    // V8 gives every script function a column, and Skink exports native functions without one.
    let function = match column {
        None if !name.is_empty() => inferred_function(name, Some(url).filter(|url| !url.is_empty()), line),
        _ => script_function(name, url, line, column),
    };
    frame(function, profile)
}
