//! Keeps apart the results of a folder that has a file or a subfolder for each platform or configuration.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, bail};
use indexmap::{IndexMap, IndexSet};

use super::{Revision, names};
use crate::measurement::{FILE, Results};
use crate::{Measurement, Options};

type Benchmark<'a> = (&'a str, &'a [(String, String)]);

fn benchmark(found: &Measurement) -> Benchmark<'_> {
    (&found.name, &found.variant)
}

/// Gives a benchmark a series for each label, if revisions have it under several, as with `42/linux.txt` and
/// `42/mac.txt`, or `42-linux.txt` and `42-mac.txt`. A label that only one revision has describes a run.
pub fn split(revisions: &mut [Revision], results: &mut Results) {
    let mut ids = HashMap::<&str, HashSet<&str>>::new();
    let mut labels = HashMap::<_, &str>::new();
    for revision in revisions.iter() {
        for found in &revision.measurements {
            ids.entry(&found.file_label).or_default().insert(&revision.name.id);
        }
    }
    if ids.len() == 1 {
        return;
    }
    let is_alone = revisions.len() == 1;
    let count = HashSet::<_>::from_iter(revisions.iter().map(|revision| &revision.name.id)).len();
    let recurs = |label: &str| ids[label].len() > 1 || is_alone && names::names_a_platform(label);
    // With more labels than numbers, as in `nightly7-1` and `nightly7-2`, the labels are the revisions.
    let outer = HashSet::<&str>::from_iter(revisions.iter().map(|revision| &*revision.name.label));
    if outer.len() > count.max(names::MAX_FEW_LABELS)
        && !outer.iter().any(|label| names::names_a_platform(label))
    {
        return;
    }
    let mut split = HashSet::new();
    for revision in revisions.iter() {
        for found in revision.measurements.iter().filter(|found| recurs(&found.file_label)) {
            let first = labels.entry((benchmark(found), &*revision.name.id)).or_insert(&found.file_label);
            if *first != &*found.file_label {
                split.insert(found.name.clone());
            }
        }
    }
    for revision in revisions {
        for found in revision.measurements.iter_mut().filter(|found| split.contains(&found.name)) {
            found.variant.push((FILE.to_owned(), found.file_label.to_string()));
            revision.is_split = true;
        }
    }
    if !split.is_empty() {
        results.notes.insert(
            "A revision has the same benchmark in files with different names, so each name has its own series. If the files are replicates, name them by numbers.".to_owned(),
        );
    }
}

/// Refuses a benchmark that is in entries such as `linux` and `mac`, whose order by name means nothing.
pub fn check_prefixes(revisions: &[Revision], options: &Options) -> Result<()> {
    let mut prefixes = IndexMap::<_, IndexMap<&str, IndexSet<&str>>>::new();
    // The runs of a comparison need no order, so their files may have any names.
    let is_run =
        |it: &Revision| options.replicates && !it.is_folder && !names::names_a_platform(&it.name.text);
    // A numbered prefix, as in `nightly7`, is in order, unless it is a platform's version.
    let unnumbered = |prefix: &'_ str| {
        let letters = prefix.trim_end_matches(|character: char| character.is_ascii_digit());
        if names::names_a_platform(prefix) { prefix.len() } else { letters.len() }
    };
    for revision in revisions.iter().filter(|it| it.name.hash.is_none() && !is_run(it)) {
        let name = &revision.name;
        for found in revision.measurements.iter().filter(|_| !name.prefix.is_empty()) {
            let own = prefixes.entry(benchmark(found)).or_default();
            own.entry(&name.prefix[..unnumbered(&name.prefix)]).or_default().insert(&name.text);
        }
    }
    for ((name, _), entries) in &prefixes {
        // A single `baseline` or `latest` may stand beside the numbered entries.
        let has_sequence =
            entries.values().any(|names| names.len() > 2) || revisions.len() > 4 * entries.len();
        let mut rivals = entries.values().filter(|names| !has_sequence || names.len() > 1);
        if let (Some(one), Some(other)) = (rivals.next(), rivals.next()) {
            bail!(
                "{} and {} both have {name}, and their names are not those of revisions or runs. If they are platforms, give one at a time. Otherwise, begin each name with a date or a number",
                one[0],
                other[0]
            );
        }
    }
    Ok(())
}
