//! Tells the shapes of one site apart.

use skink_profile::Profile;
use skink_profile::analysis::ranked;
use skink_profile::decisions::{Optimization, Shape, ShapeStep, Types, site, step};

use crate::finding::Related;

const SHOWN_PROPERTIES: usize = 6;

/// Describes each shape in a few words, with the location that made it differ from its nearest relative.
pub fn describe_shapes(shapes: &[&Shape]) -> Vec<Related> {
    let describe = |(index, shape): (usize, &&Shape)| {
        let relatives = shapes
            .iter()
            .enumerate()
            .filter(|&(other, relative)| other != index && relative.constructor == shape.constructor);
        let shared = relatives.map(|(_, relative)| shared_steps(shape, relative)).max();
        let (how, location) = match shared.and_then(|shared| shape.steps.get(shared)) {
            Some(ShapeStep { change, at: at @ Some(_) }) => (
                format!(
                    " differs by {}",
                    if change.starts_with('[') { change.clone() } else { format!("gaining .{change}") }
                ),
                *at,
            ),
            _ if shape.made_at.is_some() => (", made".to_owned(), shape.made_at),
            _ => (String::new(), None),
        };
        Related { text: format!("{}{how}", outline(shape, shared.unwrap_or(0))), location }
    };
    shapes.iter().enumerate().map(describe).collect()
}

pub fn sampled_types(record: &Optimization) -> Option<&Types> {
    record.types.iter().find(|types| types.site == site::SAMPLED_RECEIVER)
}

/// Returns the kind of dictionary that most samples found at an access, if three quarters of them found dictionaries.
pub fn dictionary_step<'a>(profile: &'a Profile, record: &Optimization) -> Option<&'a str> {
    let types = sampled_types(record)?;
    let dictionaries = ranked(types.shapes.iter().zip(&types.samples).filter_map(|(&shape, &samples)| {
        let change = &*profile.decisions.shapes[shape].steps.first()?.change;
        [step::DICTIONARY, step::BARE_DICTIONARY].contains(&change).then_some((change, samples))
    }));
    let is_most = 4 * crate::work::total(&dictionaries) >= 3 * types.samples.iter().sum::<u64>();
    dictionaries.first().filter(|_| is_most).map(|&(change, _)| change)
}

/// Returns a shape that has several identical copies, as a class does that is declared repeatedly.
pub fn redeclared<'a>(shapes: &[&'a Shape]) -> Option<&'a Shape> {
    let copies = |shape: &Shape| shapes.iter().filter(|other| **other == shape).count();
    shapes.iter().copied().find(|shape| shape.constructor.is_some() && copies(shape) >= 3)
}

fn shared_steps(shape: &Shape, other: &Shape) -> usize {
    shape.steps.iter().zip(&other.steps).take_while(|(one, other)| one.change == other.change).count()
}

/// Formats a shape as `Point { x, y }`, with the properties around step `of_interest`.
fn outline(shape: &Shape, of_interest: usize) -> String {
    let first = of_interest
        .saturating_sub(SHOWN_PROPERTIES / 2)
        .min(shape.steps.len().saturating_sub(SHOWN_PROPERTIES));
    let shown = shape.steps.iter().skip(first).take(SHOWN_PROPERTIES).map(|step| &*step.change);
    let is_cut =
        [first > 0, first + SHOWN_PROPERTIES < shape.steps.len()].map(|is_cut| is_cut.then_some("…"));
    let properties: Vec<_> = is_cut[0].into_iter().chain(shown).chain(is_cut[1]).collect();
    match (&shape.constructor, properties.is_empty()) {
        (None, true) => "one of the engine's own shapes".to_owned(),
        (Some(name), true) => name.clone(),
        (name, false) => format!("{} {{ {} }}", name.as_deref().unwrap_or("Object"), properties.join(", ")),
    }
}
