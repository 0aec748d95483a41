//! Rewrites every function, frame, decision and marker of a profile to its original location and name.

use rustc_hash::{FxHashMap, FxHashSet};
use skink_profile::analysis::function_weights;
use skink_profile::decisions::SourceLocation;
use skink_profile::notes::TOP_LEVEL;
use skink_profile::{Frame, Function, Id, Inlining, Profile, Table};

use crate::placement::{Placed, Placement};

struct Moves {
    old: Table<Function>,
    /// The new id of each old function.
    new: Vec<Id<Function>>,
}

impl Moves {
    fn function(&self, old: Id<Function>) -> Id<Function> {
        self.new[old.index()]
    }
}

pub fn rewrite(profile: &mut Profile, placement: &mut Placement) {
    let functions = &profile.functions;
    let mut placed =
        Vec::from_iter(functions.values().map(|function| placement.function(function, functions)));
    if placed.iter().all(Option::is_none) && profile.frames.values().all(|frame| frame.column.is_none()) {
        return;
    }
    number_namesakes(profile, &mut placed);
    let old = std::mem::take(&mut profile.functions);
    let shown = old.values().zip(&placed).map(|(old, placed)| placed.as_ref().map_or(old, |it| &it.function));
    let moves = Moves { new: shown.map(|function| profile.functions.add(function.clone())).collect(), old };
    move_disabled_optimizations(profile, &moves, &placed);

    let mut map_location = |old: SourceLocation, functions: &mut Table<Function>| {
        let location = SourceLocation { function: moves.function(old.function), ..old };
        let placed = placed[old.function.index()].as_ref();
        placed.map_or(location, |placed| {
            placement.map_location(location, &moves.old[old.function], placed, functions)
        })
    };
    let locations = Vec::from_iter(
        profile.decisions.locations_mut().map(|location| map_location(*location, &mut profile.functions)),
    );
    profile.functions_outside_frames_mut().for_each(|function| *function = moves.function(*function));
    profile.decisions.locations_mut().zip(locations).for_each(|(old, new)| *old = new);
    replace_frames(profile, |frame, functions| {
        let SourceLocation { function, line, .. } = map_location(
            SourceLocation { function: frame.function, line: frame.line, column: frame.column },
            functions,
        );
        let inlining =
            frame.inlining.map(|inlining| Inlining { host: moves.function(inlining.host), ..inlining });
        Frame { function, line, column: None, inlining, ..frame }
    });
}

/// Drops the running lines and the decisions' positions in these files.
pub fn drop_positions(profile: &mut Profile, files: &FxHashSet<&str>) {
    let is_in_files = |function: &Function| function.file.as_deref().is_some_and(|file| files.contains(file));
    for location in profile
        .decisions
        .locations_mut()
        .filter(|location| is_in_files(&profile.functions[location.function]))
    {
        (location.line, location.column) = (None, None);
    }
    replace_frames(profile, |frame, functions| {
        if is_in_files(&functions[frame.function]) {
            Frame { line: None, column: None, ..frame }
        } else {
            frame
        }
    });
}

/// Numbers functions that share a name and a file and have lost their lines, since they would otherwise merge. The
/// plain name goes to a function that has a line, or else to the one with the most time.
fn number_namesakes(profile: &Profile, placed: &mut [Option<Placed>]) {
    let has_lost_line = |placed: &Placed| {
        placed.function.line.is_none() && placed.start.0.is_some() && placed.function.name != TOP_LEVEL
    };
    if !placed.iter().flatten().any(has_lost_line) {
        return;
    }
    let with_lines =
        placed.iter().flatten().map(|placed| &placed.function).filter(|function| function.line.is_some());
    let taken = FxHashSet::from_iter(with_lines.map(|function| Function {
        line: None,
        column: None,
        ..function.clone()
    }));
    let by_time = function_weights(profile).into_iter().map(|time| time.function);
    let (mut namesakes, mut seen) = (FxHashMap::<_, FxHashMap<_, usize>>::default(), FxHashSet::default());
    for id in by_time.chain(profile.functions.iter().map(|(id, _)| id)).filter(|&id| seen.insert(id)) {
        let Some(placed) = placed[id.index()].as_mut().filter(|placed| has_lost_line(placed)) else {
            continue;
        };
        let numbers = namesakes.entry(placed.function.clone()).or_default();
        let (next, script) =
            (numbers.len() + 1 + usize::from(taken.contains(&placed.function)), &profile.functions[id].file);
        let number = *numbers.entry((script, placed.start)).or_insert(next);
        if number > 1 {
            placed.function.name += &format!(" #{number}");
        }
    }
}

/// The engine identifies a function whose optimization it disabled only by name and line, which may match several
/// functions or none.
fn move_disabled_optimizations(profile: &mut Profile, moves: &Moves, placed: &[Option<Placed>]) {
    let is_moved = |(old, placed): &(&Function, &Option<Placed>)| {
        placed.as_ref().is_some_and(|it| (&it.function.file, it.function.line) != (&old.file, old.line))
    };
    let moved_files =
        FxHashSet::from_iter(moves.old.values().zip(placed).filter(is_moved).map(|(old, _)| &old.file));
    for disabled in &mut profile.decisions.disabled_optimizations {
        let mut fitting = moves.old.iter().filter(|(_, function)| disabled.may_be_of(function));
        if let (Some((id, _)), None) = (fitting.next(), fitting.next()) {
            let Function { name, file, line, .. } = profile.functions[moves.function(id)].clone();
            (disabled.name, disabled.file, disabled.line) =
                (name, disabled.file.take().and(file), disabled.line.and(line));
        } else if moved_files.contains(&disabled.file) {
            disabled.line = None;
        }
    }
}

fn replace_frames(profile: &mut Profile, mut replace: impl FnMut(Frame, &mut Table<Function>) -> Frame) {
    let old = std::mem::take(&mut profile.frames);
    let frames =
        Vec::from_iter(old.values().map(|&frame| profile.frames.add(replace(frame, &mut profile.functions))));
    // Unless frames have merged, each has kept its id.
    if profile.frames.len() < old.len() {
        profile.replace_frames_in_stacks(|frame| frames[frame.index()]);
    }
}
