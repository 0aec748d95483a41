//! Finds the part of a regular expression that makes a failing match take more than linear time.
//!
//! It considers texts that repeat one character, which is enough for the usual mistakes. A pattern that is ambiguous only
//! for longer repeating units is not recognized. Flags are not known.

mod parse;

use std::ops::Range;

use self::parse::{Node, Set, parse};

/// Each holds the parts of the pattern that are to blame.
#[derive(Debug, PartialEq, Eq)]
pub enum Ambiguity<'a> {
    /// A repetition can divide one text among its turns in many ways. The time is exponential.
    Nested(&'a str),
    /// Two repetitions can divide one text between them in many ways. The time is polynomial.
    Adjacent(&'a str, &'a str),
    /// The pattern begins with a repetition, which runs again from each position. The time is quadratic.
    Unanchored(&'a str),
}

pub fn ambiguity(pattern: &str) -> Option<Ambiguity<'_>> {
    let root = parse(pattern)?;
    let text = |range: &Range<usize>| &pattern[range.clone()];
    (root.find(&Node::nested).map(|it| Ambiguity::Nested(text(it))))
        .or_else(|| {
            root.find(&Node::adjacent).map(|[one, other]| Ambiguity::Adjacent(text(one), text(other)))
        })
        .or_else(|| root.unanchored().map(|it| Ambiguity::Unanchored(text(it))))
}

impl Node {
    fn children(&self) -> &[Node] {
        match self {
            Node::Sequence(parts) | Node::Choice(parts) => parts,
            Node::Repeat { body, .. } => std::slice::from_ref(body),
            _ => &[],
        }
    }

    fn find<'a, T>(&'a self, test: &impl Fn(&'a Node) -> Option<T>) -> Option<T> {
        test(self).or_else(|| self.children().iter().find_map(|child| child.find(test)))
    }

    /// Returns whether it matches the empty text wherever it stands.
    fn is_optional(&self) -> bool {
        match self {
            Node::Sequence(parts) => parts.iter().all(Node::is_optional),
            Node::Choice(options) => options.iter().any(Node::is_optional),
            Node::Repeat { body, is_optional, .. } => *is_optional || body.is_optional(),
            _ => false,
        }
    }

    /// Returns the characters of which it matches some run.
    fn runs(&self) -> Set {
        match self {
            Node::One(set) => *set,
            Node::Sequence(parts) => {
                let (any, all) = parts.iter().fold((0, Set::MAX), |(any, all), part| {
                    let runs = part.runs();
                    (any | runs, if part.is_optional() { all } else { all & runs })
                });
                any & all
            }
            _ => self.children().iter().fold(0, |set, child| set | child.runs()),
        }
    }

    /// Returns the characters for which it has a choice of how to match a run.
    fn choices(&self) -> Set {
        let inner = self.children().iter().fold(0, |set, child| set | child.choices());
        match self {
            Node::Repeat { is_unbounded: true, .. } => self.runs(),
            Node::Sequence(_) => inner & self.runs(),
            Node::Choice(options) => {
                let runs = options.iter().map(Node::runs);
                inner | runs.fold((0, 0), |(once, twice), runs| (once | runs, twice | once & runs)).1
            }
            _ => inner,
        }
    }

    fn unbounded(&self) -> Option<&Range<usize>> {
        if let Node::Repeat { is_unbounded: true, text, .. } = self { Some(text) } else { None }
    }

    fn nested(&self) -> Option<&Range<usize>> {
        self.unbounded().filter(|_| self.children()[0].choices() != 0)
    }

    fn adjacent(&self) -> Option<[&Range<usize>; 2]> {
        let Node::Sequence(parts) = self else { return None };
        // Nothing is tried again unless something after the second repetition can fail.
        let parts = &parts[..parts.iter().rposition(|part| !part.is_optional())?];
        parts.iter().enumerate().find_map(|(index, first)| {
            let (text, mut shared) = (first.unbounded()?, first.runs());
            parts[index + 1..].iter().find_map(|next| {
                let second = next.unbounded().filter(|_| shared & next.runs() != 0);
                if !next.is_optional() {
                    shared &= next.runs();
                }
                Some([text, second?])
            })
        })
    }

    fn unanchored(&self) -> Option<&Range<usize>> {
        match self {
            Node::Choice(options) => options.iter().find_map(Node::unanchored),
            Node::Sequence(parts) => {
                let (first, rest) = parts.split_first()?;
                first.unbounded().filter(|_| !rest.iter().all(Node::is_optional))
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Ambiguity::{Adjacent, Nested, Unanchored};
    use super::*;

    #[test]
    fn the_ambiguous_part_is_named() {
        for (pattern, expected) in [
            (r"^(\w+\s?)*$", Nested(r"(\w+\s?)*")),
            (r"^id:(?<all>[a-f\d]+)+;", Nested(r"(?<all>[a-f\d]+)+")),
            (r"^(?:.*,){2,}x", Nested(r"(?:.*,){2,}")),
            (r"^(\w|\d)+$", Nested(r"(\w|\d)+")),
            (r#"^"(\\.|[^"]+)*"$"#, Nested(r#"(\\.|[^"]+)*"#)),
            (r"^\s*,?(\s*)x", Adjacent(r"\s*", r"\s*")),
            (r"^.*=.+?;", Adjacent(".*", ".+?")),
            (r"^\s+|\s+$", Unanchored(r"\s+")),
        ] {
            assert_eq!(ambiguity(pattern), Some(expected), "{pattern}");
        }
    }

    #[test]
    fn a_linear_pattern_has_none() {
        for pattern in [
            r"^\w+(\s\w+)*$",
            r"^(\w+,)*$",
            r"[a-z]+",
            r#"^"(\\.|[^"\\])*"$"#,
            r"^\d+\.\d+$",
            r"^(\d{3})+$",
            "^.*a.*",
            "(a+",
        ] {
            assert_eq!(ambiguity(pattern), None, "{pattern}");
        }
    }

    #[test]
    fn any_text_is_accepted() {
        let letters = Vec::from_iter(r"()[]{}|\^$.*+?-,<>:=0129awxupé".chars());
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            ambiguity(&String::from_iter(
                (0..random.usize(..12)).map(|_| letters[random.usize(..letters.len())]),
            ));
        }
        assert_eq!(ambiguity(&"(".repeat(4000)), None);
    }
}
