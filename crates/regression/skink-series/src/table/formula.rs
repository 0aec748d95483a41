//! Escapes text that a spreadsheet would run as a formula, and undoes that when a history is read.

/// What a spreadsheet would run as a formula.
const FORMULA_STARTS: [char; 6] = ['=', '+', '-', '@', '\t', '\r'];

/// With the apostrophe that keeps it text in a spreadsheet, if it needs one.
pub fn guarded(text: &str) -> String {
    if text.trim_start_matches('\'').starts_with(FORMULA_STARTS) {
        format!("'{text}")
    } else {
        text.to_owned()
    }
}

pub fn unguarded(text: &str) -> &str {
    text.strip_prefix('\'')
        .filter(|rest| rest.trim_start_matches('\'').starts_with(FORMULA_STARTS))
        .unwrap_or(text)
}
