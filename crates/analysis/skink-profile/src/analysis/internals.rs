//! Folds the frames of Node.js itself, which a program's author cannot change.
//!
//! Of each run of such frames only the first stays, which is the function that the program called. The module loader's frames
//! go altogether, and so do the native frames that merely lead to the next function.

use super::filter::with_category;
use crate::notes::MODULE_LOADER;
use crate::{Category, Function, FunctionKind, Id, Profile, Stack, Thread};

const LOADER_FILES: [&str; 4] =
    ["node:internal/modules/", "node:internal/main/", "node:internal/bootstrap/", "node:skink/"];

/// What becomes of a stack's frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fold {
    Kept,
    /// It goes, and the stack's samples belong to its new parent.
    Merged,
    /// The module loader's note takes its place.
    Loader,
}

/// The stacks that a stack's descendants build on. None of them is merged.
#[derive(Clone, Copy, Default)]
struct Folded {
    /// The stack of the samples that ended here.
    own: Option<Id<Stack>>,
    /// The stack under which a function of the program's goes.
    base: Option<Id<Stack>>,
    /// That stack up to its last frame that is not native.
    anchor: Option<Id<Stack>>,
    /// Inside a run of internal frames, the stack that stands for it.
    run: Option<Id<Stack>>,
}

/// Returns each stack's new parent, which is one of its ancestors, and what becomes of its frame. The result is empty
/// if the profile has no internal frames.
pub fn folds(profile: &Profile) -> Vec<(Option<Id<Stack>>, Fold)> {
    if !profile.functions.values().any(Function::is_internal) {
        return Vec::new();
    }
    let is_loader = Vec::from_iter(profile.functions.values().map(|function| {
        function.file.as_ref().is_some_and(|file| LOADER_FILES.iter().any(|start| file.starts_with(start)))
    }));
    let (mut folds, mut folded) = (Vec::new(), Vec::<Folded>::new());
    for (id, stack) in profile.stacks.iter() {
        let parent = stack.parent.map_or_else(Folded::default, |parent| folded[parent.index()]);
        let (own, function_id) = (Some(id), profile.frames[stack.frame].function);
        let function = &profile.functions[function_id];
        let anchor = parent.anchor.map(|anchor| profile.leaf(anchor).function);
        let is_in_loading = || anchor.is_some_and(|anchor| profile.functions[anchor].marks_loading());
        // Node.js parses TypeScript and HTTP in WebAssembly of its own.
        let is_wasm = || function.file.as_ref().is_some_and(|file| file.starts_with("wasm://"));
        let is_hidden = || {
            function.is_internal() || (parent.run.is_some() && (function.marks_async_caller() || is_wasm()))
        };
        let head = |own| Folded { own, base: own, anchor: own, run: None };
        let (new_parent, fold, state) = if function.kind == FunctionKind::Native {
            let base = if parent.run.is_some() { parent.base } else { own };
            (parent.own, Fold::Kept, Folded { own, base, ..parent })
        } else if function.marks_loading() && anchor == Some(function_id) {
            (parent.anchor, Fold::Merged, head(parent.anchor))
        } else if !is_hidden() {
            (parent.base, Fold::Kept, head(own))
        } else if parent.run.is_some() {
            (parent.run, Fold::Merged, Folded { own: parent.run, ..parent })
        } else if is_in_loading() {
            (parent.anchor, Fold::Merged, Folded { run: parent.anchor, ..head(parent.anchor) })
        } else if is_loader[function_id.index()] {
            (parent.anchor, Fold::Loader, Folded { own, run: own, ..head(parent.anchor) })
        } else {
            (parent.anchor, Fold::Kept, Folded { run: own, ..head(own) })
        };
        folds.push((new_parent, fold));
        folded.push(state);
    }
    folds
}

pub(super) fn fold(profile: &mut Profile) {
    let folds = folds(profile);
    if folds.is_empty() {
        return;
    }
    let loader = profile.note(MODULE_LOADER, Category::JavaScript);
    let (old, mut moved) = (std::mem::take(&mut profile.stacks), Vec::<Option<Id<Stack>>>::new());
    for (stack, (parent, fold)) in old.values().zip(folds) {
        let parent = parent.and_then(|parent| moved[parent.index()]);
        moved.push(match fold {
            Fold::Kept => Some(profile.stacks.add(Stack { parent, frame: stack.frame })),
            Fold::Merged => parent,
            Fold::Loader => Some(profile.push_frame(parent, loader)),
        });
    }
    let mut threads = std::mem::take(&mut profile.threads);
    for sample in threads.iter_mut().flat_map(Thread::all_samples_mut) {
        let category = profile.frames[old[sample.stack].frame].category;
        sample.stack = with_category(profile, moved[sample.stack.index()], category);
    }
    profile.threads = threads;
}
