//! Exports a `.cpuprofile`.

use std::cmp::Reverse;
use std::io::{self, Write};

use skink_profile::{Function, Profile, Table};

use super::schema::{CpuProfile, Node};
use crate::call_frame::{CallFrame, ROOT};
use crate::paths::Paths;
use crate::time_only::require_thread_time;

/// The format has one thread, so the threads' samples are concatenated without gaps. Fails unless the profile
/// measures thread time.
pub fn write(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    require_thread_time(profile, "cpuprofile")?;
    let (paths, mut scripts) = (Paths::of(profile), Table::default());
    let mut node = |id: usize, function: &Function| Node {
        id: id as i64,
        call_frame: CallFrame::of(function, &mut scripts),
        hit_count: 0,
        children: Vec::new(),
        parent: None,
        position_ticks: None,
    };
    // The root has the id 1, and path N the id N + 2.
    let mut file = CpuProfile::default();
    file.nodes.push(node(1, &Function::named(ROOT, skink_profile::FunctionKind::Note)));
    for (id, path) in paths.table.iter() {
        file.nodes.push(node(id.index() + 2, &profile.functions[path.function]));
        file.nodes[path.parent.map_or(0, |parent| parent.index() + 1)].children.push(id.index() as i64 + 2);
    }

    let mut threads = Vec::from_iter(&profile.threads);
    threads.sort_by_key(|thread| Reverse(thread.samples.len()));
    file.time_deltas.push(Some(0.0));
    for sample in threads.into_iter().flat_map(|thread| &thread.samples) {
        let node = &mut file.nodes[paths.of_stack(sample.stack).index() + 1];
        node.hit_count += 1;
        file.samples.push(Some(node.id));
        file.time_deltas.push(Some(sample.weight as f64));
    }
    // An extra sample ends the last one, for readers that use only the deltas.
    file.samples.push(file.samples.last().copied().unwrap_or(Some(1)));
    file.end_time = profile.total_weight() as f64;
    crate::json::write_json(out, &file)
}
