//! The lines of V8's log about inline caches and maps, which `--ics` turns on.
//!
//! ```text
//! <kind>IC,PC,TIME,LINE,COLUMN,OLD STATE,NEW STATE,MAP,KEY,MODIFIER,SLOW REASON
//! map,KIND,TIME,FROM,TO,PC,LINE,COLUMN,REASON,NAME
//! map-create,TIME,MAP
//! map-move,TIME,FROM,TO
//! ```
//!
//! Their own lines and columns are not used, since in optimized code those can refer to the wrong script.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use crate::code::CacheState;
use crate::decisions::{Feedback, RawLocation, ShapeChange};

/// `at` is where the thread was when V8 wrote the line.
pub fn parse(line: &str, at: Option<RawLocation>) -> Option<Feedback> {
    let (kind, fields) = line.trim_end_matches('\n').split_once(',')?;
    Some(match kind {
        "map" => Feedback::Shape(shape(fields, at)?),
        "map-create" => {
            Feedback::Shape(ShapeChange::Allocated { address: parse_address(split::<2>(fields)?[1])? })
        }
        "map-move" => {
            let [_time, from, to] = split(fields)?;
            Feedback::Shape(ShapeChange::Moved { from: parse_address(from)?, to: parse_address(to)? })
        }
        _ if kind.ends_with("IC") && !kind.contains("Global") => cache(kind, fields, at)?,
        _ => return None,
    })
}

fn cache(kind: &str, fields: &str, at: Option<RawLocation>) -> Option<Feedback> {
    let [_pc, _time, _line, _column, _old, new, map, key, _rest] = split(fields)?;
    let state = match new {
        "1" => CacheState::Monomorphic,
        "P" => CacheState::Polymorphic,
        "N" | "D" | "G" => CacheState::Megamorphic,
        _ => return None,
    };
    let is_keyed = kind.starts_with("Keyed") || kind.contains("Array");
    // V8 gives some accesses no position, such as the one that stores a literal's field. They have the previous one's.
    let access = FxBuildHasher.hash_one((kind, if is_keyed { "" } else { key }));
    Some(Feedback::Cache { at, access, is_keyed, state, shape: parse_address(map)?, key: unescape(key) })
}

fn shape(fields: &str, at: Option<RawLocation>) -> Option<ShapeChange> {
    let [kind, _time, from, to, _pc, _line, _column, reason, name] = split(fields)?;
    let (from, to) = (parse_address(from)?, parse_address(to)?);
    let change = match (kind, reason, unescape(name)) {
        ("InitialMap", _, constructor) => {
            return Some(ShapeChange::Initial { address: to, constructor, at });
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
    Some(ShapeChange::Derived { from, to, change, at })
}

/// Splits off the first `N - 1` fields. The last element is the rest.
fn split<const N: usize>(fields: &str) -> Option<[&str; N]> {
    Vec::from_iter(fields.splitn(N, ',')).try_into().ok()
}

fn parse_address(text: &str) -> Option<u64> {
    u64::from_str_radix(text.strip_prefix("0x")?, 16).ok()
}

/// Undoes `\\`, `\n`, `\xNN` and `\uNNNN`, which stand for UTF-16 units.
fn unescape(text: &str) -> String {
    if !text.contains('\\') {
        return text.to_owned();
    }
    let mut units = Vec::new();
    let mut rest = text;
    while let Some((plain, escape)) = rest.split_once('\\') {
        units.extend(plain.encode_utf16());
        let hex = |digits: usize| Some((u16::from_str_radix(escape.get(1..=digits)?, 16).ok()?, digits + 1));
        let (unit, length) = match escape.bytes().next() {
            Some(b'\\') => Some((b'\\'.into(), 1)),
            Some(b'n') => Some((b'\n'.into(), 1)),
            Some(b'x') => hex(2),
            Some(b'u') => hex(4),
            _ => None,
        }
        .unwrap_or((b'\\'.into(), 0));
        units.push(unit);
        rest = &escape[length..];
    }
    units.extend(rest.encode_utf16());
    String::from_utf16_lossy(&units)
}
