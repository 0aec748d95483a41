//! Folds the frames of Node.js itself, which a program's author cannot change.
//!
//! Of each run of such frames only the first stays, which is the function that the program called. The module loader's frames
//! go altogether, and so do the native frames that merely lead to the next function.

use super::filter::with_category;
use crate::notes::MODULE_LOADER;
use crate::{Category, Function, FunctionKind, Id, Profile, Stack, Thread};

const LOADER_FILES: [&str; 4] =
    ["node:internal/modules/", "node:internal/main/", "node:internal/bootstrap/", "node:skink/"];

/// What has become of an old stack.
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

pub(super) fn fold(profile: &mut Profile) {
    if !profile.functions.values().any(Function::is_internal) {
        return;
    }
    let loader = profile.note(MODULE_LOADER, Category::JavaScript);
    let (old, mut folded) = (std::mem::take(&mut profile.stacks), Vec::<Folded>::new());
    for stack in old.values() {
        let parent = stack.parent.map_or_else(Folded::default, |parent| folded[parent.index()]);
        let id = profile.frames[stack.frame].function;
        let function = &profile.functions[id];
        let anchor = parent.anchor.map(|anchor| profile.leaf(anchor).function);
        let is_in_loading = anchor.is_some_and(|anchor| profile.functions[anchor].marks_loading());
        let is_loader = function
            .file
            .as_ref()
            .is_some_and(|file| LOADER_FILES.iter().any(|start| file.starts_with(start)));
        let is_hidden = function.is_internal() || (function.marks_async_caller() && parent.run.is_some());
        let (is_native, is_repeated) =
            (function.kind == FunctionKind::Native, function.marks_loading() && anchor == Some(id));
        let mut push = |parent| Some(profile.stacks.add(Stack { parent, frame: stack.frame }));
        let head = |own| Folded { own, base: own, anchor: own, run: None };
        folded.push(if is_native {
            let own = push(parent.own);
            Folded { own, base: if parent.run.is_some() { parent.base } else { own }, ..parent }
        } else if is_repeated {
            head(parent.anchor)
        } else if !is_hidden {
            head(push(parent.base))
        } else if parent.run.is_some() {
            Folded { own: parent.run, ..parent }
        } else if is_loader || is_in_loading {
            let own =
                if is_in_loading { parent.anchor } else { Some(profile.push_frame(parent.anchor, loader)) };
            Folded { own, run: own, ..head(parent.anchor) }
        } else {
            let own = push(parent.anchor);
            Folded { run: own, ..head(own) }
        });
    }
    let mut threads = std::mem::take(&mut profile.threads);
    for sample in threads.iter_mut().flat_map(Thread::all_samples_mut) {
        let category = profile.frames[old[sample.stack].frame].category;
        sample.stack = with_category(profile, folded[sample.stack.index()].own, category);
    }
    profile.threads = threads;
}
