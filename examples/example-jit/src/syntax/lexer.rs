//! Cuts source text into tokens.

use super::{Result, error};
use crate::bytecode::Position;

const KEYWORDS: [&str; 12] =
    ["catch", "else", "fn", "if", "let", "pop", "print", "push", "return", "throw", "try", "while"];
/// The longer ones come first.
const SYMBOLS: [&str; 18] =
    ["<=", ">=", "==", "!=", "<", ">", "=", "+", "-", "*", "/", "%", "(", ")", "{", "}", ",", ";"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Name,
    Number,
    Keyword,
    Symbol,
    End,
}

#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub position: Position,
}

/// The last one is [`Kind::End`].
pub fn tokens(source: &str) -> Result<Vec<Token<'_>>> {
    let mut tokens = Vec::new();
    let mut position = Position { line: 1, column: 1 };
    for (line, text) in (1..).zip(source.lines()) {
        let code = text.split_once('#').map_or(text, |(code, _comment)| code);
        let mut rest = code;
        loop {
            rest = rest.trim_ascii_start();
            // Only ASCII has been consumed, so the byte offset gives the column.
            position = Position { line, column: (code.len() - rest.len() + 1) as u32 };
            let Some(first) = rest.chars().next() else { break };
            let Some((kind, text)) = first_token(rest) else {
                return error(position, format!("unexpected character {first:?}"));
            };
            tokens.push(Token { kind, text, position });
            rest = &rest[text.len()..];
        }
    }
    tokens.push(Token { kind: Kind::End, text: "", position });
    Ok(tokens)
}

fn first_token(code: &str) -> Option<(Kind, &str)> {
    let is_number = code.starts_with(|first: char| first.is_ascii_digit());
    let is_in_word = |next: char| next.is_ascii_alphanumeric() || next == '_' || (is_number && next == '.');
    match code.split(|next| !is_in_word(next)).next()? {
        "" => {
            SYMBOLS.into_iter().find(|symbol| code.starts_with(symbol)).map(|symbol| (Kind::Symbol, symbol))
        }
        word if is_number => Some((Kind::Number, word)),
        word if KEYWORDS.contains(&word) => Some((Kind::Keyword, word)),
        word => Some((Kind::Name, word)),
    }
}

impl Token<'_> {
    pub fn unexpected<T>(self, wanted: &str) -> Result<T> {
        match self.kind {
            Kind::End => error(self.position, format!("expected {wanted}, but the file ends")),
            _ => error(self.position, format!("expected {wanted}, found `{}`", self.text)),
        }
    }
}
