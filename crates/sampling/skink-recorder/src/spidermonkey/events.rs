//! The engine's markers that say where optimized code was left:
//!
//! ```text
//! Bailout      KIND at|after OPCODE on line LINE of FILE:FUNCTION'S LINE
//! Invalidate   FILE:LINE:COLUMN
//! ```

use std::path::Path;

use super::names::{defined_at, split_number};
use crate::decisions::Bailout;

pub fn bailout(name: &str, detail: &str, first_column: u32, folder: Option<&Path>) -> Option<Bailout> {
    let (location, line, column, reason) = match name {
        "Bailout" => {
            let (reason, rest) = detail.split_once(" on line ")?;
            let (line, location) = rest.split_once(" of ")?;
            (location, line.parse().ok(), None, reason)
        }
        "Invalidate" => {
            let (location, column) = split_number(detail)?;
            (location, None, Some(column.saturating_add(1).saturating_sub(first_column)), "")
        }
        _ => return None,
    };
    let (file, defined) = split_number(location)?;
    let function = defined_at("", file, defined, column, folder);
    Some(Bailout { function, line, kind: name.to_owned(), reason: reason.to_owned() })
}
