//! Splits JavaScript or TypeScript into tokens, forwards or backwards, starting anywhere.
//!
//! There is no parser behind this, so it can misread a regular expression or JSX. Its users compare tokens with a
//! pattern or with another text, and a misreading makes that comparison fail.

/// A word, a number, a string, a piece of a template, a regular expression, `=>`, or any other single character.
#[derive(Clone, Copy, Debug)]
pub struct Token<'t> {
    pub start: usize,
    pub text: &'t str,
}

/// How many bytes [`before`] scans.
const REACH: usize = 4096;

impl Token<'_> {
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    /// Whether it is an identifier or a keyword.
    pub fn is_word(&self) -> bool {
        self.text.starts_with(|first: char| is_in_word(first) && !first.is_ascii_digit())
    }

    /// 1 for an opening bracket, -1 for a closing one, and otherwise 0.
    pub fn nesting(&self) -> i32 {
        i32::from(matches!(self.text, "(" | "[" | "{")) - i32::from(matches!(self.text, ")" | "]" | "}"))
    }
}

pub fn is_in_word(letter: char) -> bool {
    letter.is_alphanumeric() || matches!(letter, '_' | '$' | '#')
}

fn word_length(text: &str) -> usize {
    text.len() - text.trim_start_matches(is_in_word).len()
}

/// The tokens from `offset` on, without comments.
pub fn after(text: &str, mut offset: usize) -> impl Iterator<Item = Token<'_>> {
    // For each open brace, whether it is the `${` of a template.
    let (mut braces, mut expects_operand) = (Vec::new(), true);
    std::iter::from_fn(move || {
        let rest = skip_comments(&text[offset..]);
        let length = match rest.chars().next()? {
            first if first == '`' || (first == '}' && braces.pop() == Some(true)) => {
                let length = template_length(rest);
                if rest[..length].ends_with("${") {
                    braces.push(true);
                }
                length
            }
            '{' => {
                braces.push(false);
                1
            }
            quote @ ('"' | '\'') => literal_length(rest, quote as u8).unwrap_or(1),
            '/' if expects_operand => literal_length(rest, b'/').unwrap_or(1),
            '=' if rest.starts_with("=>") => 2,
            '0'..='9' => rest.len() - rest.trim_start_matches(|it| is_in_word(it) || it == '.').len(),
            first => word_length(rest).max(first.len_utf8()),
        };
        let token = Token { start: text.len() - rest.len(), text: &rest[..length] };
        expects_operand = matches!(token.text, "return" | "typeof" | "case" | "yield" | "await")
            || token.text.ends_with(|last| "({[,;:=!&|?+-*%>".contains(last));
        offset = token.end();
        Some(token)
    })
}

fn skip_comments(mut rest: &str) -> &str {
    loop {
        rest = rest.trim_start();
        let ending = match rest.as_bytes() {
            [b'/', b'/', ..] => "\n",
            [b'/', b'*', ..] => "*/",
            _ => return rest,
        };
        rest = rest[2..].split_once(ending).map_or("", |(_, rest)| rest);
    }
}

/// The length of a string or a regular expression. Returns `None` if it does not end in its line.
fn literal_length(text: &str, quote: u8) -> Option<usize> {
    let (mut bytes, mut is_in_class) = (text.bytes().enumerate().skip(1), false);
    loop {
        match bytes.next()? {
            (_, b'\\') => _ = bytes.next(),
            (_, b'\n') => return None,
            (_, bracket @ (b'[' | b']')) if quote == b'/' => is_in_class = bracket == b'[',
            (index, byte) if byte == quote && !is_in_class => return Some(index + 1),
            _ => {}
        }
    }
}

/// The length up to and including the template's end or its next `${`.
fn template_length(text: &str) -> usize {
    let mut bytes = text.bytes().enumerate().skip(1);
    while let Some((index, byte)) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'`' => return index + 1,
            b'$' if text[index..].starts_with("${") => return index + 2,
            _ => {}
        }
    }
    text.len()
}

/// The tokens shortly before `offset`, the nearest first, without comments. A regular expression is not recognized.
pub fn before(text: &str, offset: usize) -> impl Iterator<Item = Token<'_>> + Clone {
    let first = boundary_before(text, offset.saturating_sub(REACH));
    let mut rest = &text[first..offset];
    std::iter::from_fn(move || {
        rest = skip_comments_backwards(rest);
        let start = match rest.char_indices().next_back()? {
            (index, quote @ ('"' | '\'' | '`')) => {
                let mut quotes = rest[..index].rmatch_indices(quote).map(|(index, _)| index);
                quotes.find(|&index| !rest[..index].ends_with('\\'))?
            }
            (index, '>') if rest.ends_with("=>") => index - 1,
            (index, _) => index.min(rest.trim_end_matches(is_in_word).len()),
        };
        let token = Token { start: first + start, text: &rest[start..] };
        rest = &rest[..start];
        // The first token in reach may have been cut.
        (first == 0 || start > 0).then_some(token)
    })
}

fn skip_comments_backwards(mut rest: &str) -> &str {
    loop {
        let trimmed = rest.trim_end();
        let line = trimmed.rfind('\n').map_or(0, |index| index + 1);
        let begins_comment =
            |&index: &usize| index == line || trimmed[..index].ends_with(char::is_whitespace);
        let comment = if let Some(inside) = trimmed.strip_suffix("*/") {
            inside.rfind("/*")
        } else if rest[trimmed.len()..].contains('\n') {
            trimmed[line..].match_indices("//").map(|(index, _)| line + index).find(begins_comment)
        } else {
            None
        };
        let Some(start) = comment else { return trimmed };
        rest = &trimmed[..start];
    }
}

/// Consumes tokens up to the bracket that matches one just consumed, and returns it. `nesting` is that of the consumed one.
pub fn matching<'t>(tokens: &mut impl Iterator<Item = Token<'t>>, mut nesting: i32) -> Option<Token<'t>> {
    tokens.find(|token| {
        nesting += token.nesting();
        nesting == 0
    })
}

/// Every run of word characters that ends by `offset` and within `reach` bytes of it, the nearest first. Unlike
/// [`before`], this cannot lose its place over a long distance, because it also looks inside strings and comments.
pub fn words_before(text: &str, offset: usize, reach: usize) -> impl Iterator<Item = Token<'_>> {
    let (first, mut end) = (boundary_before(text, offset.saturating_sub(reach)), offset);
    std::iter::from_fn(move || {
        let last = first + text.get(first..end)?.trim_end_matches(|letter| !is_in_word(letter)).len();
        end = text[..last].trim_end_matches(is_in_word).len();
        (last > first).then(|| Token { start: end, text: &text[end..last] })
    })
}

fn boundary_before(text: &str, offset: usize) -> usize {
    (0..=offset).rfind(|&offset| text.is_char_boundary(offset)).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn literals_are_single_tokens_and_comments_are_skipped() {
        let text = "a /* b */ = x => `c${ {d} }e` / 1.5 + /[/']/.é('f\\'') // g\n#h";
        assert_eq!(
            Vec::from_iter(after(text, 0).map(|token| token.text)).join(" "),
            "a = x => `c${ { d } }e` / 1.5 + /[/']/ . é ( 'f\\'' ) #h"
        );
    }

    #[test]
    fn reading_backwards_gives_the_same_tokens() {
        let text = "f(a = \"(\\\"\", // it's\n  /* ( */ é) => {";
        let mut backwards = Vec::from_iter(before(text, text.len()).map(|token| (token.start, token.text)));
        backwards.reverse();
        assert_eq!(backwards, Vec::from_iter(after(text, 0).map(|token| (token.start, token.text))));
    }
}
