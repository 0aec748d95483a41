//! Escapes text that a spreadsheet would run as a formula, and undoes that when a history is read.

/// A spreadsheet runs a cell as a formula if it starts with one of these.
const FORMULA_STARTS: [char; 6] = ['=', '+', '-', '@', '\t', '\r'];

/// Prefixes an apostrophe if a spreadsheet would otherwise run the text.
pub fn escape_formula(text: &str) -> String {
    if text.trim_start_matches('\'').starts_with(FORMULA_STARTS) {
        format!("'{text}")
    } else {
        text.to_owned()
    }
}

pub fn unescape_formula(text: &str) -> &str {
    text.strip_prefix('\'')
        .filter(|rest| rest.trim_start_matches('\'').starts_with(FORMULA_STARTS))
        .unwrap_or(text)
}
