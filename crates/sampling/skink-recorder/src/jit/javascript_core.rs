//! The names in the jitdump that JavaScriptCore writes under Bun: `JSC-KIND: NAME`. A function's name ends in `#` and a
//! hash of its source text.

use skink_profile::notes::ANONYMOUS;
use skink_profile::{Category, Function, FunctionKind};

use crate::code::{Code, Role, SourceFunction, Tier};

const TIERS: [Tier; 3] = [Tier::baseline("Baseline"), Tier::optimized("DFG"), Tier::optimized("FTL")];

/// Returns `None` unless the name is that of a JavaScript function or a regular expression.
pub fn function(text: &str) -> Option<(Function, Category, Tier)> {
    let (kind, name) = split(text)?;
    let (name, tier) = match kind {
        "YarrJIT" => (format!("RegExp {name}"), Tier::unranked("RegExp")),
        _ => {
            let tier = TIERS.into_iter().find(|tier| tier.name == kind)?;
            (
                if name.is_empty() || name.starts_with('#') {
                    format!("{ANONYMOUS}{name}")
                } else {
                    name.to_owned()
                },
                tier,
            )
        }
    };
    Some((Function::named(name, FunctionKind::Guest), Category::JavaScript, tier))
}

/// Returns `None` unless the name is that of the engine's own code, such as an inline cache.
pub fn stub(text: &str) -> Option<Code> {
    let (kind, name) =
        split(text).filter(|(kind, _)| function(text).is_none() && !kind.starts_with("Wasm"))?;
    let function =
        SourceFunction::with_lines(Function::named(format!("{kind}: {name}"), FunctionKind::Native));
    Some(Code::new(function, Role::Stub, Tier::unranked("Builtin")))
}

fn split(text: &str) -> Option<(&str, &str)> {
    text.strip_prefix("JSC-")?.split_once(": ")
}
