//! Self and total weights by file, package, module, process, thread or tag.

use std::cmp::Reverse;
use std::path::Path;

use indexmap::{IndexMap, IndexSet};

use super::{ranked, self_weights};
use crate::notes::NO_CPU;
use crate::{Function, FunctionKind, Profile, Sample, Thread};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group {
    pub name: String,
    /// 0 except in the tree of modules. A module was loaded by the last one before it with a smaller depth.
    pub depth: usize,
    pub self_weight: u64,
    /// A group counts once in each sample.
    pub total_weight: u64,
}

/// Groups native code by its library. The result is sorted by self weight, as are those of the next two.
pub fn by_file(profile: &Profile) -> Vec<Group> {
    by_function(profile, |function| {
        let library = function.library.map(|library| profile.libraries[library].path.as_str());
        let file = function.file.as_deref().filter(|_| function.kind != FunctionKind::Native);
        file.or(library).unwrap_or_else(|| package_or_note(profile, function))
    })
}

pub fn by_package(profile: &Profile) -> Vec<Group> {
    by_function(profile, |function| package_or_note(profile, function))
}

/// A note such as `[GC]` is a group of its own.
fn package_or_note<'a>(profile: &'a Profile, function: &'a Function) -> &'a str {
    if function.kind == FunctionKind::Note && function.file.is_none() {
        &function.name
    } else {
        profile.package_of(function)
    }
}

/// For groups in which a sample lies either wholly or not at all.
pub fn by_sample<'a>(profile: &'a Profile, name: impl Fn(usize, &'a Sample) -> &'a str) -> Vec<Group> {
    let samples =
        |(index, thread): (usize, &'a Thread)| thread.samples.iter().map(move |sample| (index, sample));
    let weights = profile
        .threads
        .iter()
        .enumerate()
        .flat_map(samples)
        .map(|(thread, sample)| (name(thread, sample), sample.weight));
    let group = |(name, weight): (&str, u64)| Group {
        name: name.to_owned(),
        depth: 0,
        self_weight: weight,
        total_weight: weight,
    };
    ranked(weights).into_iter().map(group).collect()
}

fn by_function<'a>(profile: &'a Profile, name: impl Fn(&'a Function) -> &'a str) -> Vec<Group> {
    let mut names = IndexSet::new();
    let group_of =
        Vec::from_iter(profile.functions.values().map(|function| names.insert_full(name(function)).0));
    let mut groups = Vec::from_iter(names.iter().map(|&name| Group {
        name: name.to_owned(),
        depth: 0,
        self_weight: 0,
        total_weight: 0,
    }));
    // For each stack, the last link of a list of its distinct groups. A link is a group and the link before it.
    let (mut links, mut last_links) = (Vec::<(usize, Option<usize>)>::new(), Vec::<usize>::new());
    for ((id, stack), weight) in profile.stacks.iter().zip(self_weights(profile)) {
        let (group, before) = (
            group_of[profile.leaf(id).function.index()],
            stack.parent.map(|parent| last_links[parent.index()]),
        );
        // Time without a CPU belongs to the code that was held up.
        let caller = stack.parent.filter(|_| profile.functions[profile.leaf(id).function].name == NO_CPU);
        let group = caller.map_or(group, |caller| group_of[profile.leaf(caller).function.index()]);
        let known = before.filter(|&last| members(&links, last).any(|member| member == group));
        let last = known.unwrap_or(links.len());
        if known.is_none() {
            links.push((group, before));
        }
        last_links.push(last);
        groups[group].self_weight += weight;
        members(&links, last)
            .take_while(|_| weight > 0)
            .for_each(|member| groups[member].total_weight += weight);
    }
    groups.retain(|group| group.total_weight > 0);
    groups.sort_by_key(|group| Reverse((group.self_weight, group.total_weight)));
    groups
}

fn members(links: &[(usize, Option<usize>)], last: usize) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(links[last]), |(_, before)| Some(links[(*before)?])).map(|(group, _)| group)
}

/// Returns the tree of who loaded each module, parents before children and the heaviest sibling first. A module's self weight
/// is that of reading it, compiling it and running its top level.
pub fn by_module(profile: &Profile) -> Vec<Group> {
    // Each module's parent and file, with its self weight.
    let mut modules = IndexMap::<(Option<usize>, &str), u64>::new();
    // Each stack's module, and whether its top level has yet to begin.
    let mut states: Vec<(Option<usize>, bool)> = Vec::with_capacity(profile.stacks.len());
    for ((id, stack), weight) in profile.stacks.iter().zip(self_weights(profile)) {
        let (module, is_pending) = stack.parent.map_or((None, false), |parent| states[parent.index()]);
        let (function, current) =
            (&profile.functions[profile.leaf(id).function], module.map(|index| modules.get_index(index)));
        let mut state = (module, is_pending);
        if let Some(file) = function.file.as_deref().filter(|_| !function.is_internal()) {
            let is_current = current.flatten().is_some_and(|(&(_, own), _)| own == file);
            // A source map may have given the top level the TypeScript file from which the loaded one was compiled.
            let is_source = |own: &str| {
                Path::new(own).file_stem() == Path::new(file).file_stem()
                    && Path::new(own).extension() != Path::new(file).extension()
            };
            if function.is_top_level()
                && (is_current
                    || (is_pending && current.flatten().is_some_and(|(&(_, own), _)| is_source(own))))
            {
                state.1 = false;
            } else if (function.is_top_level() || function.marks_loading()) && !is_current {
                let entry = modules.entry((module, file));
                state = (Some(entry.index()), function.marks_loading());
                entry.or_default();
            }
        }
        if let Some(index) = state.0 {
            modules[index] += weight;
        }
        states.push(state);
    }

    let (mut totals, mut children) =
        (Vec::from_iter(modules.values().copied()), vec![Vec::new(); modules.len()]);
    let mut roots = Vec::new();
    for (index, &(parent, _)) in modules.keys().enumerate().rev() {
        if let Some(parent) = parent {
            totals[parent] += totals[index];
        }
        parent.map_or(&mut roots, |parent| &mut children[parent]).push(index);
    }
    let (mut groups, mut pending) = (Vec::new(), Vec::new());
    let queue = |pending: &mut Vec<_>, mut siblings: Vec<usize>, depth: usize| {
        siblings.sort_by_key(|&index| totals[index]);
        pending.extend(siblings.into_iter().filter(|&index| totals[index] > 0).map(|index| (index, depth)));
    };
    queue(&mut pending, roots, 0);
    while let Some((index, depth)) = pending.pop() {
        let (&(_, file), &self_weight) = modules.get_index(index).expect("the index is a module's");
        groups.push(Group { name: file.to_owned(), depth, self_weight, total_weight: totals[index] });
        queue(&mut pending, std::mem::take(&mut children[index]), depth + 1);
    }
    groups
}
