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
    let (place, line, column, reason) = match name {
        "Bailout" => {
            let (reason, rest) = detail.split_once(" on line ")?;
            let (line, place) = rest.split_once(" of ")?;
            (place, line.parse().ok(), None, reason)
        }
        "Invalidate" => {
            let (place, column) = split_number(detail)?;
            (place, None, Some(column.saturating_add(1).saturating_sub(first_column)), "")
        }
        _ => return None,
    };
    let (file, defined) = split_number(place)?;
    let function = defined_at("", file, defined, column, folder);
    Some(Bailout { function, line, kind: name.to_owned(), reason: reason.to_owned() })
}
