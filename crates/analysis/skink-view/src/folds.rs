//! How Node's internal frames fold, as one more column of the stacks, so that the page can show them either way.
//!
//! A stack's number is three times the distance back to its new parent, which is 0 for a root. To that it adds 0 if the
//! stack keeps its frame, 1 if it merges into that parent, and 2 if its frame becomes the module loader's note. That
//! note is the page's last frame.

use skink_profile::analysis::{Fold, folds};
use skink_profile::{Id, Profile, Stack};

use crate::packed::Packed;

/// The column is empty if the profile has no internal frames.
pub fn fold_column(profile: &Profile) -> Packed {
    let number = |(index, (parent, fold)): (usize, (Option<Id<Stack>>, Fold))| {
        let distance = parent.map_or(0, |parent| index - parent.index());
        let kind = match fold {
            Fold::Kept => 0,
            Fold::Merged => 1,
            Fold::Loader => 2,
        };
        3 * distance as u64 + kind
    };
    folds(profile).into_iter().enumerate().map(number).collect()
}
