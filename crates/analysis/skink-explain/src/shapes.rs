//! Tells the shapes of one site apart.

use skink_profile::decisions::{Shape, ShapeStep};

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

/// Returns a shape that has several identical copies. Only a class that is declared repeatedly produces those.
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
