//! Splits some lines of JavaScript into tokens, and finds brackets, paths and statements among them.

use std::ops::Range;

/// A longer operator comes before its prefixes.
const OPERATORS: [&str; 20] = [
    "===", "!==", "...", "??=", "||=", "&&=", "==", "!=", "=>", "<=", ">=", "&&", "||", "??", "?.", "++",
    "--", "+=", "-=", "*=",
];
const CONSTANTS: [&str; 5] = ["true", "false", "null", "undefined", "NaN"];
const KEYWORDS: [&str; 14] = [
    "if", "else", "for", "while", "do", "return", "const", "let", "var", "of", "in", "new", "typeof",
    "function",
];

/// Tokens are identified by their indexes. An index out of range stands for an empty token.
pub struct Excerpt<'a> {
    tokens: Vec<(&'a str, u32)>,
    pub(super) hot_line: u32,
}

fn is_word_part(letter: char) -> bool {
    letter.is_alphanumeric() || matches!(letter, '_' | '$' | '#')
}

/// Returns the length of a literal that ends with the character that it begins with, or else of the whole text.
fn quoted_length(text: &str) -> usize {
    let (bytes, mut index) = (text.as_bytes(), 1);
    while index < bytes.len() && bytes[index] != bytes[0] {
        index += if bytes[index] == b'\\' { 2 } else { 1 };
    }
    text.len().min(index + 1)
}

impl<'a> Excerpt<'a> {
    pub(super) fn new(lines: impl Iterator<Item = (u32, &'a str)>, hot_line: u32) -> Self {
        let (mut tokens, mut is_in_comment) = (Vec::<(&str, u32)>::new(), false);
        for (line, mut rest) in lines {
            loop {
                if is_in_comment {
                    let Some((_, after)) = rest.split_once("*/") else { break };
                    (rest, is_in_comment) = (after, false);
                }
                rest = rest.trim_start();
                let Some(first) = rest.chars().next().filter(|_| !rest.starts_with("//")) else { break };
                if let Some(after) = rest.strip_prefix("/*") {
                    (rest, is_in_comment) = (after, true);
                    continue;
                }
                let follows_value = tokens.last().is_some_and(|(last, _)| {
                    *last != "return" && last.ends_with(|end| is_word_part(end) || matches!(end, ')' | ']'))
                });
                let length = match first {
                    '"' | '\'' | '`' => quoted_length(rest),
                    '/' if !follows_value => quoted_length(rest),
                    _ if is_word_part(first) => rest.find(|it| !is_word_part(it)).unwrap_or(rest.len()),
                    _ => OPERATORS
                        .iter()
                        .find(|it| rest.starts_with(**it))
                        .map_or(first.len_utf8(), |it| it.len()),
                };
                tokens.push((&rest[..length], line));
                rest = &rest[length..];
            }
        }
        Excerpt { tokens, hot_line }
    }

    pub(super) fn all(&self) -> Range<usize> {
        0..self.tokens.len()
    }

    pub(super) fn text(&self, index: usize) -> &'a str {
        self.tokens.get(index).map_or("", |&(text, _)| text)
    }

    pub(super) fn before(&self, index: usize) -> &'a str {
        self.text(index.wrapping_sub(1))
    }

    pub(super) fn texts(&self, range: Range<usize>) -> impl Iterator<Item = &'a str> {
        range.map(|index| self.text(index))
    }

    pub(super) fn line(&self, index: usize) -> u32 {
        self.tokens.get(index).or(self.tokens.last()).map_or(0, |&(_, line)| line)
    }

    pub(super) fn is_hot(&self, range: &Range<usize>) -> bool {
        !range.is_empty() && (self.line(range.start)..=self.line(range.end - 1)).contains(&self.hot_line)
    }

    /// Returns whether these tokens follow each other on the hot line.
    pub fn has(&self, wanted: &[&str]) -> bool {
        self.all().any(|index| {
            self.line(index) == self.hot_line
                && self.texts(index..index + wanted.len()).eq(wanted.iter().copied())
        })
    }

    pub(super) fn is_name(&self, index: usize) -> bool {
        let text = self.text(index);
        text.starts_with(|first| is_word_part(first) && !char::is_ascii_digit(&first))
            && !CONSTANTS.contains(&text)
            && !KEYWORDS.contains(&text)
    }

    /// Returns whether the token names a variable, and not a property.
    pub(super) fn is_variable(&self, index: usize) -> bool {
        self.is_name(index) && !matches!(self.before(index), "." | "?.")
    }

    /// Returns the bracket that closes the one at `open`, or the end of the excerpt.
    pub(super) fn closing(&self, open: usize) -> usize {
        let mut depth = 0;
        let closes = |&index: &usize| {
            depth += i32::from(matches!(self.text(index), "(" | "[" | "{"));
            depth -= i32::from(matches!(self.text(index), ")" | "]" | "}"));
            depth <= 0
        };
        (open..self.tokens.len()).find(closes).unwrap_or(self.tokens.len())
    }

    /// Returns the end of a path such as `a.b[i].c` that begins at `start`. It stops before a method that is called.
    pub(super) fn path_end(&self, start: usize) -> usize {
        let mut end = start + 1;
        loop {
            match self.text(end) {
                "." | "?." if self.text(end + 2) != "(" => end += 2,
                "[" => end = self.closing(end) + 1,
                _ => return end,
            }
        }
    }

    /// Returns each path that begins in `range`.
    pub(super) fn paths(&self, range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        range.filter(|&index| self.is_variable(index)).map(|index| index..self.path_end(index))
    }

    pub(super) fn are_equal(&self, one: &Range<usize>, other: &Range<usize>) -> bool {
        self.texts(one.clone()).eq(self.texts(other.clone()))
    }

    /// Returns the end of the expression that begins at `start`: a separator, a closing bracket or a new statement.
    pub(super) fn expression_end(&self, start: usize) -> usize {
        let mut index = start;
        loop {
            let follows_value =
                self.before(index).ends_with(|end| is_word_part(end) || ")]}'\"`".contains(end))
                    || matches!(self.before(index), "++" | "--");
            let starts_statement = index > start
                && self.line(index) > self.line(index - 1)
                && follows_value
                && self.text(index).starts_with(is_word_part);
            match self.text(index) {
                "" | ";" | "," | ")" | "]" | "}" => return index,
                _ if starts_statement => return index,
                "(" | "[" | "{" => index = self.closing(index) + 1,
                _ => index += 1,
            }
        }
    }

    /// Returns the end of the statement that begins at `start`.
    pub(super) fn statement_end(&self, start: usize) -> usize {
        match self.text(start) {
            "{" => self.closing(start) + 1,
            "if" | "for" | "while" => {
                let end = self.statement_end(self.closing(start + 1) + 1);
                if self.text(end) == "else" { self.statement_end(end + 1) } else { end }
            }
            _ => {
                let end = self.expression_end(start);
                end + usize::from(self.text(end) == ";")
            }
        }
    }

    /// Returns the first parameter of the function that is written at `start`.
    pub(super) fn first_parameter(&self, start: usize) -> Option<Range<usize>> {
        let open = match self.text(start) {
            _ if self.text(start + 1) == "=>" => return Some(start..start + 1),
            "function" => start + 1 + usize::from(self.is_name(start + 1)),
            "(" => start,
            _ => return None,
        };
        let is_pattern = matches!(self.text(open + 1), "{" | "[");
        Some(open + 1..if is_pattern { self.closing(open + 1) + 1 } else { open + 2 })
    }
}

#[cfg(test)]
mod tests {
    use crate::source::example;

    #[test]
    fn comments_are_dropped_and_literals_stay_whole() {
        let excerpt = example("a = b / c; /* x\n y */ f('é\\')', /[(]/) // z\n...d");
        assert_eq!(
            Vec::from_iter(excerpt.texts(excerpt.all())).join(" "),
            "a = b / c ; f ( 'é\\')' , /[(]/ ) ... d"
        );
    }

    #[test]
    fn any_text_can_be_asked_anything() {
        let parts = "for while if ( ) [ ] { } => === !== = a b . ... , ; \n \\ ' é / find reduce parse set return function";
        let parts = Vec::from_iter(parts.split(' '));
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..3000 {
            let text =
                Vec::from_iter((0..random.usize(..30)).map(|_| parts[random.usize(..parts.len())])).join(" ");
            let excerpt = example(&text);
            _ = (excerpt.scan(), excerpt.feeds_itself(), excerpt.parses_what_it_wrote());
        }
    }
}
