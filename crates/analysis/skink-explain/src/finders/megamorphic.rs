//! Property accesses whose inline caches have given up, in hot code.

use skink_profile::analysis::ranked;
use skink_profile::decisions::{Optimization, Shape, Types, site, strategy};
use skink_profile::{Function, Id};

use crate::finding::{Finding, Kind, Related};
use crate::shapes::{describe_shapes, dictionary_step, redeclared};
use crate::work::{Work, grouped, total};

const NOTABLE_PERCENT: u64 = 3;

pub fn find(work: &Work) -> Vec<Finding> {
    let lookups = work.lookups().filter_map(|(function, record, us)| {
        let has = |wanted: &str| {
            record.attempts.iter().any(|attempt| attempt.strategy == wanted && attempt.outcome == "in use")
        };
        let is_by_key = has(strategy::MEGAMORPHIC_BY_KEY);
        // Dictionaries can have a shape each although their properties agree. They have a finding of their own.
        ((is_by_key || has(strategy::MEGAMORPHIC)) && dictionary_step(work.profile, record).is_none())
            .then_some(((function, is_by_key), (record, us)))
    });
    let hot =
        grouped(lookups).into_iter().filter(|(_, records)| work.is_notable(total(records), NOTABLE_PERCENT));
    hot.filter_map(|((function, is_by_key), records)| finding(work, function, is_by_key, &records)).collect()
}

fn finding(
    work: &Work,
    function: Id<Function>,
    is_by_key: bool,
    records: &[(&Optimization, u64)],
) -> Option<Finding> {
    // A site that only samples show has the position of the nearest code that has one, which may be a loop's
    // head. A site from the engine's log has its exact position.
    let is_logged =
        |record: &Optimization| record.types.iter().any(|types| types.site != site::SAMPLED_RECEIVER);
    let has_logged = records.iter().any(|(record, _)| is_logged(record));
    let placed = records.iter().filter(|(record, _)| is_logged(record) || !has_logged);
    let mut sites = ranked(placed.map(|&(record, us)| (record.locations[0], us)));
    let &(location, hottest_us) = sites.first()?;
    sites.retain(|&(_, us)| us >= hottest_us / 10);
    // A journal has a record for each checkpoint, and the later ones have more samples.
    let all_types =
        records.iter().filter(|(it, _)| it.locations[0] == location).filter_map(|(it, _)| it.types.first());
    let types =
        all_types.rev().max_by_key(|types| (types.samples.is_empty(), types.samples.iter().sum::<u64>()));
    let shapes: Vec<_> = types
        .iter()
        .flat_map(|types| &types.shapes)
        .map(|&index| &work.profile.decisions.shapes[index])
        .collect();
    let access = types
        .and_then(|types| types.property.as_ref())
        .map_or("This access".to_owned(), |name| format!("The access to .{name}"));
    let consequence = "so V8 has stopped caching it here, and looks it up in a shared table each time";
    let (explanation, fix, mut related) = match redeclared(&shapes) {
        _ if is_by_key => (
            format!("This access has met many different keys or shapes, {consequence}."),
            "If the keys are known, write each one out. If the object is a true dictionary, this is its normal cost.",
            Vec::new(),
        ),
        Some(Shape { constructor: Some(name), made_at: None, .. }) if name == "Object" => (
            format!(
                "{access} has met objects that have the same properties but different shapes, {consequence}. Objects differ so if their prototypes do, or if they were made in different ways, such as by a spread."
            ),
            "Make these objects in one way, with a class or a literal that names each property.",
            described(&shapes, types),
        ),
        Some(shape) => {
            let name = shape.constructor.as_deref().unwrap_or_default();
            (
                format!(
                    "{access} has met many classes that are all called {name}: each time that a class is declared, its objects get a new shape. V8 has stopped caching the access."
                ),
                "Declare the class once, outside the function or loop that declares it now.",
                vec![Related { text: format!("each {name} is made"), location: shape.made_at }],
            )
        }
        None if has_many_classes(&shapes) => (
            format!("{access} has met objects of more than four shapes, of several classes, {consequence}."),
            "Objects of different classes never share a shape. Use one class with a field for what differs, or keep each class in an array and a loop of its own.",
            described(&shapes, types),
        ),
        None => (
            format!("{access} has met objects of more than four shapes, {consequence}."),
            "Give these objects the same properties in the same order: set them all in one constructor or literal.",
            described(&shapes, types),
        ),
    };
    related.truncate(super::MAX_RELATED);
    if let [_, (next, _), rest @ ..] = &sites[..] {
        let text = if rest.is_empty() {
            "the same".to_owned()
        } else {
            format!("the same at {} more accesses, the hottest", rest.len() + 1)
        };
        related.push(Related { text, location: Some(*next) });
    }
    Some(Finding {
        kind: Kind::Megamorphic,
        title: format!("{} has a megamorphic property access", work.name(function)),
        location: if location.line.is_some() { location } else { work.profile.definition(function) },
        time_us: total(records),
        count: None,
        explanation,
        growth: None,
        engine_reason: Some(
            if is_by_key { "megamorphic keyed inline cache" } else { "megamorphic inline cache" }.to_owned(),
        ),
        related,
        fix,
    })
}

/// Returns whether the classes alone account for half of the shapes, so that equal properties would not help.
fn has_many_classes(shapes: &[&Shape]) -> bool {
    let classes =
        ranked(shapes.iter().filter_map(|shape| Some(((shape.constructor.as_deref()?, shape.made_at), 1))));
    classes.len() > 2 && (classes.len() > 4 || 2 * classes.len() > shapes.len())
}

/// Describes the shapes, each with its share of the samples if it was sampled.
fn described(shapes: &[&Shape], types: Option<&Types>) -> Vec<Related> {
    let (mut related, samples) = (describe_shapes(shapes), types.map_or(&[][..], |types| &types.samples));
    let all: u64 = samples.iter().sum();
    for (shape, count) in related.iter_mut().zip(samples) {
        shape.text = format!("{count} of {all} samples: {}", shape.text);
    }
    related
}
