//! Decodes the shapes that samples found in V8's inline caches.

use skink_profile::decisions::step;
use skink_v8::{Sections, records};

use super::scripts::string;
use crate::code::{Code, Descriptions, Outline, SampledShape};
use crate::decisions::RawLocation;

/// The builtins that take a receiver and a name in the registers that the adapter reads.
const NAMED_CACHES: [&str; 2] = ["Builtins_LoadIC", "Builtins_StoreIC"];
const MAX_NAME_BYTES: usize = 40;
/// A key with more is likely to be an id or a token.
const MAX_DIGITS: usize = 3;

/// A function without feedback has no caches, and calls builtins of its own.
pub fn is_named_cache(builtin: &Code) -> bool {
    let name = &builtin.function.function.name;
    NAMED_CACHES.iter().any(|start| name.starts_with(start)) && !name.contains("NoFeedback")
}

pub fn shape(record: records::Shape, mut sections: Sections, descriptions: &Descriptions) -> SampledShape {
    let class = descriptions.get(&record.class).map(|described| &described.code.function);
    let builtin = Some(string(&mut sections)).filter(|name| !name.is_empty());
    let constructor = class.map(|class| class.function.name.clone()).or(builtin);
    if record.is_dictionary != 0 {
        let step = if record.has_prototype == 0 { step::BARE_DICTIONARY } else { step::DICTIONARY };
        let outline = Outline { constructor, steps: vec![step.to_owned()] };
        // Every dictionary may have a map of its own, and that makes no difference to its reader.
        return SampledShape { outline, declared_at: None, root: 0, era: 0 };
    }
    let steps = std::iter::from_fn(|| (!sections.0.is_empty()).then(|| shown(string(&mut sections))));
    SampledShape {
        outline: Outline { constructor, steps: steps.collect() },
        declared_at: class.and_then(RawLocation::of_definition),
        root: record.root,
        era: record.era,
    }
}

/// A key that is no identifier is likely to be the program's data, such as an address or a token, and is not saved.
fn shown(name: String) -> String {
    let is_identifier = name.len() <= MAX_NAME_BYTES
        && name.bytes().filter(u8::is_ascii_digit).count() <= MAX_DIGITS
        && !name.starts_with(|first: char| first.is_ascii_digit())
        && name.chars().all(|letter| letter.is_alphanumeric() || matches!(letter, '_' | '$'));
    match name.as_str() {
        "" => "[symbol]".to_owned(),
        _ if is_identifier => name,
        _ => "[key]".to_owned(),
    }
}
