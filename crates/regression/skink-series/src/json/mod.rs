//! Parses JSON and JSON Lines, for the tools' readers and for plain tables.

mod node;
mod rows;

use anyhow::{Result, anyhow};
use serde::de::DeserializeOwned;

pub use self::node::Node;
pub use self::rows::table;
use crate::limits;

pub fn is_json(text: &str) -> bool {
    // A title such as `[nightly] results` begins in the same way.
    let opens_list = |rest: &str| {
        let rest = rest.trim_start();
        !rest.starts_with(char::is_alphabetic)
            || ["null", "NaN", "Infinity"].iter().any(|word| rest.starts_with(word))
    };
    text.trim_start().starts_with('{') || text.trim_start().strip_prefix('[').is_some_and(opens_list)
}

/// Parses the documents of a file one at a time. JSON Lines and concatenated files have several.
pub fn documents<'a, T: DeserializeOwned + 'a>(text: &'a str) -> impl Iterator<Item = Result<T>> + 'a {
    let documents = serde_json::Deserializer::from_str(text).into_iter();
    documents.map(move |document| document.map_err(|error| explained(error, text)))
}

/// Turns a parse error into advice. Python writes `NaN` and `Infinity`, which JSON does not allow.
fn explained(error: serde_json::Error, text: &str) -> anyhow::Error {
    let line = text.lines().nth(error.line().saturating_sub(1)).unwrap_or_default();
    let rest = line.get(error.column().saturating_sub(1)..).unwrap_or_default();
    match ["NaN", "Infinity"].into_iter().find(|word| rest.starts_with(word)) {
        Some(word) => anyhow!(
            "line {} has {word}, which is not a result. Write null for a run that failed",
            error.line()
        ),
        None if error.is_eof() => anyhow!("it is cut short"),
        None if error.is_data() => error.into(),
        None => anyhow!("it is not valid JSON: {error}"),
    }
}

/// Checks the numbers of values and of objects before parsing. Commas and braces in strings count too.
pub fn check_size(text: &str) -> Result<()> {
    limits::JSON_VALUES.check(text.matches(',').count())?;
    limits::RESULTS.check(text.matches('{').count())
}
