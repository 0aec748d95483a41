//! Lines and inlined functions from DWARF.

use addr2line::Context;
use gimli::{AttributeValue, Dwarf, Reader as _, UnitOffset, UnitRef};

use crate::NativeFrame;
use crate::demangle::demangle;
use crate::units::Reader;

/// Enough to follow an inlined copy to its abstract origin and then to its declaration, with room to spare.
const MAX_REFERENCES: usize = 8;

/// Returns the frames at `address`, outermost first. A name is empty if DWARF has none.
pub fn frames_at(context: &Context<Reader>, address: u64) -> Vec<NativeFrame> {
    let Ok(mut found) = context.find_frames(address).skip_all_loads() else { return Vec::new() };
    let unit = context.find_dwarf_and_unit(address).skip_all_loads();
    let mut frames = Vec::new();
    while let Ok(Some(frame)) = found.next() {
        let name = frame.function.as_ref().and_then(|function| function.raw_name().ok());
        let (running_file, line) =
            frame.location.map_or((None, None), |location| (location.file, location.line));
        let (file, declared_line) = unit.zip(frame.dw_die_offset).map(declaration).unwrap_or_default();
        let file = file.or(running_file.map(str::to_owned));
        frames.push(NativeFrame {
            name: name.map(|name| demangle(&name)).unwrap_or_default(),
            line: line.filter(|_| file.as_deref() == running_file),
            file: file.as_deref().map(tidy),
            declared_line,
        });
    }
    frames.reverse();
    frames
}

/// Returns the file and line of a function's declaration. They are the same for all its inlined copies, which lets
/// those merge.
fn declaration((unit, mut offset): (UnitRef<Reader>, UnitOffset)) -> (Option<String>, Option<u32>) {
    let (mut file, mut line) = (None, None);
    let mut other_unit = None;
    for _ in 0..MAX_REFERENCES {
        let unit = other_unit.as_ref().map_or(unit, |other| UnitRef::new(unit.dwarf, other));
        let Ok(entry) = unit.entry(offset) else { break };
        if let (None, Some(AttributeValue::FileIndex(index))) =
            (&file, entry.attr_value(gimli::DW_AT_decl_file))
        {
            file = file_path(unit, index);
        }
        line = line.or_else(|| entry.attr_value(gimli::DW_AT_decl_line)?.udata_value()?.try_into().ok());
        match entry
            .attr_value(gimli::DW_AT_abstract_origin)
            .or_else(|| entry.attr_value(gimli::DW_AT_specification))
        {
            _ if file.is_some() && line.is_some() => break,
            Some(AttributeValue::UnitRef(next)) => offset = next,
            Some(AttributeValue::DebugInfoRef(next)) => {
                let Some((found, next)) = unit_containing(unit.dwarf, next) else { break };
                (other_unit, offset) = (Some(found), next);
            }
            _ => break,
        }
    }
    (file, line)
}

fn unit_containing(
    dwarf: &Dwarf<Reader>,
    offset: gimli::DebugInfoOffset,
) -> Option<(gimli::Unit<Reader>, UnitOffset)> {
    let mut headers = dwarf.units();
    while let Some(header) = headers.next().ok()? {
        if let Some(offset) = offset.to_unit_offset(&header) {
            return Some((dwarf.unit(header).ok()?, offset));
        }
    }
    None
}

/// Joins the path as `addr2line` does, so that the two can be compared.
fn file_path(unit: UnitRef<Reader>, index: u64) -> Option<String> {
    let header = unit.line_program.as_ref()?.header();
    let file = header.file(index)?;
    let folder = file.directory(header).filter(|_| file.directory_index() != 0);
    let parts = [
        unit.comp_dir.clone(),
        folder.and_then(|folder| unit.attr_string(folder).ok()),
        unit.attr_string(file.path_name()).ok(),
    ];
    let mut path = std::path::PathBuf::new();
    for part in parts.into_iter().flatten() {
        path.push(&*part.to_string_lossy().ok()?);
    }
    path.into_os_string().into_string().ok()
}

/// Removes `.` and `..`, so that a header has one name whichever folder it was included from.
fn tidy(path: &str) -> String {
    let mut parts: Vec<&str> = Vec::new();
    for (index, part) in path.split('/').enumerate() {
        match part {
            "" if index == 0 => parts.push(part),
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| !["", ".."].contains(last)) => _ = parts.pop(),
            _ => parts.push(part),
        }
    }
    parts.join("/")
}
