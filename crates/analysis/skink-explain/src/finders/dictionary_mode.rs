//! Properties that are read or written by name on objects which the engine keeps as hash tables.

use skink_profile::analysis::ranked;
use skink_profile::decisions::{Optimization, step};

use crate::finding::{Finding, Kind, Related};
use crate::shapes::{dictionary_step, sampled_types};
use crate::work::{Work, grouped, total};

const NOTABLE_PERCENT: u64 = 5;

pub fn find(work: &Work) -> Vec<Finding> {
    let lookups = work.lookups().filter(|(_, record, _)| dictionary_step(work.profile, record).is_some());
    let by_function = grouped(lookups.map(|(function, record, us)| (function, (record, us))));
    by_function.iter().filter_map(|(_, records)| finding(work, records)).collect()
}

fn finding(work: &Work, records: &[(&Optimization, u64)]) -> Option<Finding> {
    let us = Some(total(records)).filter(|&us| work.is_notable(us, NOTABLE_PERCENT))?;
    let sites = ranked(records.iter().map(|&(record, us)| (record.locations[0], us)));
    let &(at, _) = sites.first()?;
    let record_at = |at| records.iter().map(|&(record, _)| record).find(|record| record.locations[0] == at);
    let property = |at| sampled_types(record_at(at)?)?.property.as_deref();
    let (cause, fix) = if dictionary_step(work.profile, record_at(at)?)? == step::BARE_DICTIONARY {
        (
            "These have no prototype. `Object.create(null)` and `__proto__: null` make such objects, and so does `node:sqlite` for its rows.",
            "If your code makes them, use an object literal that names the fields instead. Otherwise copy each one once into such a literal, and let the hot code use the copies.",
        )
    } else {
        (
            "An object becomes one when a property is deleted from it or redefined, or when many are added to it one by one.",
            "Build these objects with one literal or constructor, and delete nothing from them. If they come from elsewhere, copy the fields that the hot code needs into a literal once.",
        )
    };
    let explanation = format!(
        "The objects whose .{} is accessed here are in dictionary mode, so each access searches a hash table. {cause}",
        property(at)?
    );
    let others = sites[1..].iter().take(super::MAX_RELATED).filter_map(|&(other, _)| {
        Some(Related { text: format!("the same for .{}", property(other)?), location: Some(other) })
    });
    let title = format!("{} works on objects that are hash tables", work.name(at.function));
    Some(Finding {
        engine_reason: Some("dictionary-mode receiver".to_owned()),
        related: others.collect(),
        ..Finding::new(Kind::DictionaryMode, title, at, us, explanation, fix)
    })
}
