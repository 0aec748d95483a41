//! Gives each function name a number, and checks that its calls and definitions agree.

use std::collections::HashMap;

use super::lexer::Token;
use super::{Result, error};
use crate::bytecode::{DefinitionId, MAX_PARAMETERS, Name, NameId, Position};

#[derive(Default)]
pub struct Names<'a> {
    ids: HashMap<&'a str, NameId>,
    entries: Vec<Entry<'a>>,
}

struct Entry<'a> {
    first_mention: Token<'a>,
    arity: usize,
    first_definition: Option<(Position, DefinitionId)>,
}

impl<'a> Names<'a> {
    /// Notes a use of the name in a call or a definition.
    pub fn mention(&mut self, name: Token<'a>, arity: usize) -> Result<NameId> {
        if arity > MAX_PARAMETERS {
            return error(name.position, format!("a function can take only {MAX_PARAMETERS} arguments"));
        }
        let id = *self.ids.entry(name.text).or_insert_with(|| {
            self.entries.push(Entry { first_mention: name, arity, first_definition: None });
            self.entries.len() - 1
        });
        let Entry { first_mention, arity: first_arity, .. } = self.entries[id];
        if arity != first_arity {
            let (text, line) = (name.text, first_mention.position.line);
            let message = format!(
                "the number of arguments to `{text}` is {arity} here, but {first_arity} on line {line}"
            );
            return error(name.position, message);
        }
        Ok(id)
    }

    /// A function is finished after those inside it, so positions say which is the first.
    pub fn define(&mut self, name: NameId, definition: DefinitionId, position: Position) {
        let first = self.entries[name].first_definition.get_or_insert((position, definition));
        *first = (position, definition).min(*first);
    }

    pub fn finish(self) -> Result<Vec<Name>> {
        let name = |Entry { first_mention, arity, first_definition }| match first_definition {
            Some((_, first_definition)) => Ok(Name { arity, first_definition }),
            None => error(first_mention.position, format!("there is no function `{}`", first_mention.text)),
        };
        self.entries.into_iter().map(name).collect()
    }
}
