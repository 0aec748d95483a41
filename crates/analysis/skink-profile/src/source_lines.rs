//! The source lines that a profile carries. These types are serialized directly into the saved file.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Selected lines of each file, by file name and line number.
pub type Sources = BTreeMap<String, BTreeMap<u32, SourceLine>>;

/// One source line. Only a part of a long line is kept.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SourceLine(
    /// How many UTF-16 units are left out before the text.
    pub u32,
    pub String,
);

/// Returns how many of `lines` belong to the function that begins in the first, up to about 150. It uses indentation,
/// which needs no parser: the function ends at the first line that is indented no further, and includes that line if
/// it closes a bracket.
pub fn function_length(lines: &[&str]) -> usize {
    const MOST_LINES: usize = 150;
    let indentation = |line: &str| line.len() - line.trim_start().len();
    let Some((first, rest)) = lines.split_first() else { return 0 };
    let is_inside = |line: &&&str| {
        line.trim().is_empty()
            || indentation(line) > indentation(first)
            || line.trim_end().ends_with('{') && line.trim_start().starts_with([')', '{'])
    };
    let inside = rest.iter().take(MOST_LINES).take_while(is_inside).count();
    let closes = rest.get(inside).is_some_and(|line| line.trim_start().starts_with(['}', ')']));
    let blank = if closes {
        0
    } else {
        rest[..inside].iter().rev().take_while(|line| line.trim().is_empty()).count()
    };
    1 + inside + usize::from(closes) - blank
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_function_ends_where_its_indentation_does() {
        for (text, length) in [
            ("function f() {\n  a;\n\n  b;\n}\nnext", 5),
            ("  m(\n    a,\n  ) {\n    b;\n  }\n}", 5),
            ("function f()\n{\n\ta;\n}\n", 4),
            ("const f = () => 1;\n\nnext", 1),
        ] {
            assert_eq!(function_length(&text.lines().collect::<Vec<_>>()), length, "{text:?}");
        }
    }
}
