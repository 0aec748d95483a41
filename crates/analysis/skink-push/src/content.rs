//! Decides what of a profile may leave the machine.
//!
//! An excerpt has stacks, weights, thread states and tags. It has no lines of source, command lines or markers, and no
//! thread names, which a program may set to the start of its command line.

use skink_formats::Excerpt;
use skink_profile::Measure;
use skink_profile::requests::REQUEST_TAG;

const REGULAR_EXPRESSION: &str = "RegExp";

pub fn excerpt(measures: &[Measure]) -> Excerpt<'_> {
    Excerpt { measures, tag_key, function_name }
}

/// A request's id is left out, because a server would keep a series for each.
fn tag_key(key: &str) -> Option<String> {
    (key != REQUEST_TAG && !key.is_empty()).then(|| label_name(key))
}

/// The name of a regular expression is its source text, which is left out.
fn function_name(name: &str) -> &str {
    let has_source = name.strip_prefix(REGULAR_EXPRESSION).is_some_and(|rest| rest.starts_with(' '));
    if has_source { REGULAR_EXPRESSION } else { name }
}

/// Pyroscope refuses a whole profile for one label whose name is not of this form, whichever protocol brought it.
pub fn label_name(key: &str) -> String {
    let name = key.replace(|character: char| !character.is_ascii_alphanumeric() && character != '.', "_");
    if name.starts_with(|first: char| first.is_ascii_digit()) { format!("_{name}") } else { name }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_programs_tags_become_labels_that_pyroscope_accepts() {
        let keys = ["route", "user.plan", "tenant-id", "2é", "request", ""].map(tag_key);
        let expected = [Some("route"), Some("user.plan"), Some("tenant_id"), Some("_2_"), None, None];
        assert_eq!(keys.each_ref().map(Option::as_deref), expected);
    }

    #[test]
    fn only_a_regular_expression_loses_its_name() {
        assert_eq!(
            ["RegExp /a b/", "RegExpExec", "test"].map(function_name),
            ["RegExp", "RegExpExec", "test"]
        );
    }
}
