//! Turns source text into bytecode, in one pass. The grammar is in the README.

mod builder;
mod expressions;
mod lexer;
mod names;
mod statements;

use std::fmt;

use self::builder::Builder;
use self::lexer::{Kind, Token};
use self::names::Names;
use crate::bytecode::{Definition, Position, Program};

/// How deeply blocks and expressions may nest. The parser recurses along them.
pub const MAX_NESTING: usize = 100;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SyntaxError {
    pub position: Position,
    pub message: String,
}

type Result<T> = std::result::Result<T, SyntaxError>;

struct Parser<'a> {
    file: &'a str,
    /// The tokens in reverse, so the next one is the last. The end-of-file token is never removed.
    tokens: Vec<Token<'a>>,
    nesting: usize,
    names: Names<'a>,
    definitions: Vec<Definition>,
    /// The innermost function that is being parsed.
    builder: Builder<'a>,
}

/// Profiles show the program's functions under `file`.
pub fn parse(file: &str, source: &str) -> Result<Program> {
    let mut tokens = lexer::tokens(source)?;
    tokens.reverse();
    let (names, builder) = (Names::default(), Builder::default());
    let mut parser = Parser { file, tokens, nesting: 0, names, definitions: Vec::new(), builder };
    let script = parser.script()?;
    Ok(Program { names: parser.names.finish()?, definitions: parser.definitions, script })
}

impl<'a> Parser<'a> {
    fn peek(&self, ahead: usize) -> Token<'a> {
        self.tokens[self.tokens.len().saturating_sub(ahead + 1)]
    }

    fn advance(&mut self) -> Token<'a> {
        let token = self.peek(0);
        self.tokens.pop_if(|token| token.kind != Kind::End);
        token
    }

    fn accept(&mut self, text: &str) -> bool {
        self.tokens.pop_if(|token| token.text == text).is_some()
    }

    fn expect(&mut self, text: &str) -> Result<Token<'a>> {
        let token = self.advance();
        if token.text == text { Ok(token) } else { token.unexpected(&format!("`{text}`")) }
    }

    fn name(&mut self) -> Result<Token<'a>> {
        let token = self.advance();
        if token.kind == Kind::Name { Ok(token) } else { token.unexpected("a name") }
    }

    /// Parses `(item, item, ...)`, and returns the number of items.
    fn list(&mut self, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<usize> {
        self.expect("(")?;
        let mut count = 0;
        while !self.accept(")") {
            if count > 0 && !self.accept(",") {
                return self.peek(0).unexpected("`,` or `)`");
            }
            item(self)?;
            count += 1;
        }
        Ok(count)
    }

    fn nested(&mut self, parse: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        if self.nesting == MAX_NESTING {
            return error(self.peek(0).position, format!("this is nested more than {MAX_NESTING} deep"));
        }
        self.nesting += 1;
        parse(self)?;
        self.nesting -= 1;
        Ok(())
    }
}

fn error<T>(position: Position, message: String) -> Result<T> {
    Err(SyntaxError { position, message })
}

impl fmt::Display for SyntaxError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}:{}: {}", self.position.line, self.position.column, self.message)
    }
}

impl std::error::Error for SyntaxError {}
