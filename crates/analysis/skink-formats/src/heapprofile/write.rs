//! Exports a `.heapprofile`.

use std::io::{self, Write};

use skink_profile::{Function, FunctionKind, Profile, Table, Unit};

use super::MEASURE_KEY;
use crate::call_frame::{CallFrame, ROOT};
use crate::paths::Paths;

/// The format has one tree, so the threads are added up. Fails unless the profile measures bytes.
pub fn write(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    require_bytes(profile)?;
    // The root has the index 0, and path N the index N + 1. A node's id is its index plus 1.
    let (paths, root) = (Paths::of(profile), Function::named(ROOT, FunctionKind::Note));
    let mut nodes = vec![(&root, 0, Vec::new())];
    for (id, path) in paths.table.iter() {
        nodes.push((&profile.functions[path.function], 0, Vec::new()));
        nodes[path.parent.map_or(0, |parent| parent.index() + 1)].2.push(id.index() + 1);
    }
    let samples = || profile.samples().map(|it| (paths.of_stack(it.stack).index() + 1, it.weight));
    samples().for_each(|(index, bytes)| nodes[index].1 += bytes);

    write!(out, r#"{{"head":"#)?;
    // Each entry is a node that is still to be written, or `None` for the end of an open one.
    let (mut pending, mut is_first_child, mut scripts) = (vec![Some(0)], true, Table::default());
    while let Some(entry) = pending.pop() {
        if let Some(index) = entry {
            let (function, bytes, children) = &nodes[index];
            write!(out, r#"{}{{"callFrame":"#, if is_first_child { "" } else { "," })?;
            serde_json::to_writer(&mut *out, &CallFrame::of(function, &mut scripts))?;
            write!(out, r#","selfSize":{bytes},"id":{},"children":["#, index + 1)?;
            pending.push(None);
            pending.extend(children.iter().rev().copied().map(Some));
        } else {
            write!(out, "]}}")?;
        }
        is_first_child = entry.is_some();
    }
    write!(out, r#","samples":["#)?;
    for ((index, bytes), ordinal) in samples().zip(1u64..) {
        let comma = if ordinal > 1 { "," } else { "" };
        write!(out, r#"{comma}{{"size":{bytes},"nodeId":{},"ordinal":{ordinal}}}"#, index + 1)?;
    }
    writeln!(out, r#"],"{MEASURE_KEY}":{}}}"#, serde_json::to_string(&profile.measure)?)
}

fn require_bytes(profile: &Profile) -> io::Result<()> {
    if profile.measure.unit() == Unit::Bytes {
        return Ok(());
    }
    let advice = if profile.measures().iter().any(|measure| measure.unit() == Unit::Bytes) {
        "Choose a measure of bytes, as with --measure allocated or --measure live"
    } else {
        "Record the program with --alloc"
    };
    let message = format!(
        "the heapprofile format holds only bytes, and this profile measures {}. {advice}",
        profile.measure.name()
    );
    Err(io::Error::new(io::ErrorKind::InvalidInput, message))
}
