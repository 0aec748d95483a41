//! The log's records of what V8 decided. Kinds and reasons are passed on in its own words.
//!
//! ```text
//! code-deopt,TIME,SIZE,CODE,INLINED CALL,SCRIPT OFFSET,KIND,<FILE:LINE:COLUMN>[ inlined at <...>]...,REASON
//! code-disable-optimization,NAME,REASON
//! <kind>IC,PC,TIME,LINE,COLUMN,OLD STATE,NEW STATE,MAP,KEY,MODIFIER,SLOW REASON
//! map,KIND,TIME,FROM,TO,PC,LINE,COLUMN,REASON,NAME
//! map-create,TIME,MAP
//! map-move,TIME,FROM,TO
//! ```
//!
//! The agent adds `feedback-cut,`.

use super::log::split;
use super::names::unescape;
use super::positions::parse_address;
use crate::code::Position;
use crate::decisions::{CacheState, Decision, LineAndColumn, Origin, ShapeChange, Site};

pub fn parse(kind: &str, fields: &str) -> Option<Decision> {
    Some(match kind {
        "code-deopt" => deopt(fields)?,
        "code-disable-optimization" => {
            let (name, reason) = fields.split_once(',')?;
            Decision::Refusal { name: unescape(name), reason: unescape(reason) }
        }
        "map" => Decision::Shape(shape(fields)?),
        "map-create" => {
            Decision::Shape(ShapeChange::Allocated { address: parse_address(split::<2>(fields)?[1])? })
        }
        "map-move" => {
            let [_time, from, to] = split(fields)?;
            Decision::Shape(ShapeChange::Moved { from: parse_address(from)?, to: parse_address(to)? })
        }
        "feedback-cut" => Decision::FeedbackCut,
        _ if kind.ends_with("IC") && !kind.contains("Global") => cache(kind, fields)?,
        _ => return None,
    })
}

fn deopt(fields: &str) -> Option<Decision> {
    let [_time, _size, code, inside, script_offset, kind, places, reason] = split(fields)?;
    let logged = |place: &str| {
        let mut numbers = place.strip_suffix('>')?.rsplit(':');
        let (column, line) = numbers.next().zip(numbers.next())?;
        line_and_column(line, column)
    };
    Some(Decision::Deopt {
        code: parse_address(code)?,
        // -1 is "none".
        position: Position { script_offset: script_offset.parse().ok(), inside: inside.parse().ok() },
        logged: places.split(" inlined at ").map(logged).collect(),
        kind: kind.to_owned(),
        reason: unescape(reason),
    })
}

fn cache(kind: &str, fields: &str) -> Option<Decision> {
    let [pc, _time, line, column, _old, new, map, key, _rest] = split(fields)?;
    let state = match new {
        "1" => CacheState::Monomorphic,
        "P" => CacheState::Polymorphic,
        "N" | "D" | "G" => CacheState::Megamorphic,
        _ => return None,
    };
    let (origin, is_keyed) = (origin(pc, line, column)?, kind.starts_with("Keyed") || kind.contains("Array"));
    Some(Decision::Cache { origin, is_keyed, state, shape: parse_address(map)?, key: unescape(key) })
}

fn shape(fields: &str) -> Option<ShapeChange> {
    let [kind, _time, from, to, pc, line, column, reason, name] = split(fields)?;
    let (from, to, origin) = (parse_address(from)?, parse_address(to)?, origin(pc, line, column)?);
    let change = match (kind, reason, unescape(name)) {
        ("InitialMap", _, constructor) => {
            return Some(ShapeChange::Initial { address: to, constructor, origin });
        }
        ("Deprecate", ..) => return None,
        (_, "MapCreate", _) => String::new(),
        ("Transition" | "ReplaceDescriptors", _, name)
            if !name.is_empty() && !name.starts_with("symbol(") =>
        {
            name
        }
        ("Normalize" | "NormalizeCached", ..) => format!("[dictionary: {reason}]"),
        (_, "", name) if name.contains("elements_transition") => "[another kind of elements]".to_owned(),
        (_, "", name) if !name.is_empty() => format!("[{}]", name.split('"').nth(1).unwrap_or(&name)),
        (_, "", _) => format!("[{kind}]"),
        _ => format!("[{reason}]"),
    };
    Some(ShapeChange::Derived { from, to, change, origin })
}

fn origin(pc: &str, line: &str, column: &str) -> Option<Origin> {
    Some(Origin { address: parse_address(pc)?, logged: line_and_column(line, column) })
}

fn line_and_column(line: &str, column: &str) -> Option<LineAndColumn> {
    line.parse().ok().zip(column.parse().ok()).filter(|&(line, column)| line > 0 && column > 0)
}

/// What a call to this builtin shows of the caller's inline cache, even without the log of those. From the
/// interpreter it shows nothing, since a function that has no caches yet calls the same builtins.
pub fn site_that_calls(builtin: &str, callers_tier: &str) -> Option<Site> {
    let name = builtin.strip_prefix("Builtins_")?.strip_suffix("_Megamorphic")?;
    (callers_tier != "Ignition").then(|| Site::megamorphic(name.contains("Keyed")))
}
