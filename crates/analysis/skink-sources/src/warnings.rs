//! Tells the user about scripts whose lines are not the author's, if they took enough time to matter.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use skink_profile::analysis::self_weights;
use skink_profile::text::counted;
use skink_profile::{FunctionKind, Profile};

use crate::script::Script;

/// A script is notable from this share of the time in all scripts.
const NOTABLE_PERCENT: u64 = 2;

/// Returns one warning for each kind of problem, and not for each script, since many packages are published without
/// their maps. `profile` must not have been mapped yet.
pub fn about(profile: &Profile, scripts: &BTreeMap<String, Script>) -> Vec<String> {
    let has_problem =
        |script: &Script| script.mapping.is_none() && (script.map_error.is_some() || !script.has_lines());
    let mut troubled = Vec::from_iter(scripts.iter().filter(|(_, script)| has_problem(script)));
    if troubled.is_empty() {
        return Vec::new();
    }
    // A trace may have no samples, and every script in it was asked for.
    if profile.trace.is_none() {
        let times = script_times(profile);
        let (total_weight, time_of) =
            (times.values().sum::<u64>(), |key: &str| times.get(key).copied().unwrap_or(0));
        troubled.retain(|(key, _)| time_of(key) > 0 && 100 * time_of(key) >= NOTABLE_PERCENT * total_weight);
        troubled.sort_by_key(|(key, _)| std::cmp::Reverse(time_of(key)));
    }
    let warning = |has_lines: bool| {
        let alike = Vec::from_iter(
            troubled.iter().map(|&(_, script)| script).filter(|it| it.has_lines() == has_lines),
        );
        let Script { file, map_error, .. } =
            alike.iter().min_by_key(|script| script.file.contains("/node_modules/"))?;
        let mut warning = match map_error {
            Some(error) if has_lines => {
                format!("The source map of {file} {error}. Its positions are the generated ones.")
            }
            Some(error) => format!(
                "The source map of {file} {error}. The file was transformed before it ran, so its lines are not shown."
            ),
            None => format!(
                "{file} was transformed before it ran and has no source map, so its lines are not shown."
            ),
        };
        if alike.len() > 1 {
            warning += &format!(" The same goes for {}.", counted(alike.len() - 1, "other script"));
        }
        Some(warning)
    };
    [true, false].into_iter().filter_map(warning).collect()
}

/// Each sample counts for the innermost script on its stack.
fn script_times(profile: &Profile) -> FxHashMap<&str, u64> {
    let (mut innermost, mut times) = (Vec::with_capacity(profile.stacks.len()), FxHashMap::default());
    for ((id, stack), self_weight) in profile.stacks.iter().zip(self_weights(profile)) {
        let function = &profile.functions[profile.leaf(id).function];
        let own = function.file.as_deref().filter(|_| function.kind == FunctionKind::Guest);
        let file = own.or_else(|| innermost[stack.parent?.index()]);
        innermost.push(file);
        if let Some(file) = file.filter(|_| self_weight > 0) {
            *times.entry(file).or_default() += self_weight;
        }
    }
    times
}
