//! Exports collapsed stacks.

use std::io::{self, Write};

use skink_profile::analysis::self_weights;
use skink_profile::text::printable;
use skink_profile::{Id, Profile, Table};

use super::SEMICOLON;

#[derive(PartialEq, Eq, Hash)]
struct Path {
    parent: Option<Id<Path>>,
    label: Id<String>,
}

/// Writes one line for each distinct stack. A frame is its function's name, followed by a space and its location in
/// parentheses if it has one.
pub fn write(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    let mut labels = Table::default();
    let label_of: Vec<_> = (profile.functions.values())
        .map(|function| {
            let label = match profile.location(function) {
                Some(location) => format!("{} ({location})", function.name),
                None => function.name.clone(),
            };
            labels.add(printable(&label).replace(';', SEMICOLON))
        })
        .collect();

    // Stacks that differ only in tiers and lines are merged.
    let mut paths = Table::default();
    let mut path_of: Vec<Id<Path>> = Vec::with_capacity(profile.stacks.len());
    for (id, stack) in profile.stacks.iter() {
        let parent = stack.parent.map(|parent| path_of[parent.index()]);
        path_of.push(paths.add(Path { parent, label: label_of[profile.leaf(id).function.index()] }));
    }
    let mut weights = vec![0; paths.len()];
    for (path, weight) in path_of.iter().zip(self_weights(profile)) {
        weights[path.index()] += weight;
    }

    for ((path, _), weight) in paths.iter().zip(weights).filter(|&(_, weight)| weight > 0) {
        let ancestors = std::iter::successors(Some(path), |&path| paths[path].parent);
        let mut frames: Vec<&str> = ancestors.map(|path| labels[paths[path].label].as_str()).collect();
        frames.reverse();
        writeln!(out, "{} {weight}", frames.join(";"))?;
    }
    Ok(())
}
