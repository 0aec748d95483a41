//! Statements, blocks and functions.

use std::mem;

use super::lexer::{Kind, Token};
use super::{Parser, Result};
use crate::bytecode::{Definition, DefinitionId, Handler, NameId, Op, Position};
use crate::value::Value;

/// The placeholder for a forward jump's target, until [`Builder::land`](super::builder::Builder::land) patches it.
const PENDING: usize = usize::MAX;

impl<'a> Parser<'a> {
    pub(super) fn script(&mut self) -> Result<NameId> {
        while self.peek(0).kind != Kind::End {
            self.statement()?;
        }
        let title = Token { kind: Kind::Name, text: "(script)", position: Position { line: 1, column: 1 } };
        let name = self.names.mention(title, 0)?;
        self.finish_function(name, title, self.peek(0).position)?;
        Ok(name)
    }

    fn statement(&mut self) -> Result<()> {
        let Token { kind, text, position } = self.peek(0);
        match text {
            "fn" => self.function(),
            "if" => self.conditional(),
            "while" => self.repetition(),
            "try" => self.attempt(),
            "let" => self.declaration(),
            "return" => self.advance_and_end_with(Op::Return, position),
            "throw" => self.advance_and_end_with(Op::Throw, position),
            "push" => self.advance_and_end_with(Op::Push, position),
            "print" => self.advance_and_end_with(Op::Print, position),
            _ if kind == Kind::Name && self.peek(1).text == "=" => {
                let name = self.advance();
                self.advance_and_end_with(Op::Store(self.builder.slot_of(name)?), position)
            }
            _ => self.discarded_expression(),
        }
    }

    /// Skips a token, parses the rest of the statement as an expression, and passes its value to `op`.
    fn advance_and_end_with(&mut self, op: Op, position: Position) -> Result<()> {
        self.advance();
        self.expression()?;
        self.builder.emit(op, 1, position);
        self.expect(";").map(drop)
    }

    fn discarded_expression(&mut self) -> Result<()> {
        let height = self.builder.height();
        self.expression()?;
        self.builder.lower_to(height);
        self.expect(";").map(drop)
    }

    /// The value stays in the slot where it was computed, which becomes the variable.
    fn declaration(&mut self) -> Result<()> {
        self.advance();
        let name = self.name()?;
        self.expect("=")?;
        self.discarded_expression()?;
        self.builder.declare(name)
    }

    fn block(&mut self) -> Result<()> {
        self.open_block()?;
        self.expect("}").map(drop)
    }

    /// A block, up to its closing brace.
    fn open_block(&mut self) -> Result<()> {
        self.nested(|parser| {
            parser.expect("{")?;
            let height = parser.builder.height();
            while !matches!(parser.peek(0), Token { text: "}", .. } | Token { kind: Kind::End, .. }) {
                parser.statement()?;
            }
            parser.builder.lower_to(height);
            Ok(())
        })
    }

    /// Parses a keyword, a condition and a block. Returns the jump that skips the block.
    fn guarded_block(&mut self) -> Result<usize> {
        let position = self.advance().position;
        self.expression()?;
        let skip = self.builder.emit(Op::JumpUnless(PENDING), 1, position);
        self.block()?;
        Ok(skip)
    }

    fn conditional(&mut self) -> Result<()> {
        let mut skip = self.guarded_block()?;
        if self.peek(0).text == "else" {
            let position = self.advance().position;
            let skip_else = self.builder.emit(Op::Jump(PENDING), 0, position);
            self.builder.land(mem::replace(&mut skip, skip_else));
            if self.peek(0).text == "if" { self.nested(Self::conditional)? } else { self.block()? }
        }
        self.builder.land(skip);
        Ok(())
    }

    fn repetition(&mut self) -> Result<()> {
        let (start, position) = (self.builder.next_pc(), self.peek(0).position);
        let leave = self.guarded_block()?;
        self.builder.emit(Op::Jump(start), 0, position);
        self.builder.land(leave);
        Ok(())
    }

    fn attempt(&mut self) -> Result<()> {
        self.advance();
        let (start, height) = (self.builder.next_pc(), self.builder.height());
        self.block()?;
        let position = self.expect("catch")?.position;
        let skip_catch = self.builder.emit(Op::Jump(PENDING), 0, position);
        let target = self.builder.next_pc();
        self.builder.handlers.push(Handler { covers: start..skip_catch, target, slot: height });
        let name = self.name()?;
        self.builder.declare(name)?;
        self.block()?;
        self.builder.lower_to(height);
        self.builder.land(skip_catch);
        Ok(())
    }

    fn function(&mut self) -> Result<()> {
        let position = self.advance().position;
        let title = self.name()?;
        let outer = mem::take(&mut self.builder);
        let arity = self.list(|parser| parser.name().and_then(|name| parser.builder.declare(name)))?;
        let name = self.names.mention(title, arity)?;
        self.open_block()?;
        let end = self.expect("}")?.position;
        let definition = self.finish_function(name, title, end)?;
        self.builder = outer;
        self.builder.emit(Op::Define(definition), 0, position);
        Ok(())
    }

    fn finish_function(&mut self, name: NameId, title: Token, end: Position) -> Result<DefinitionId> {
        self.builder.emit_value(Op::Constant(Value::Integer(0)), 0, end)?;
        self.builder.emit(Op::Return, 1, end);
        let builder = mem::take(&mut self.builder);
        self.definitions.push(Definition {
            name,
            position: title.position,
            function: skink::Function::new(title.text, self.file, title.position.line, title.position.column),
            probe: skink::probe::Probe::new(title.text, self.file, title.position.line),
            instructions: builder.instructions,
            handlers: builder.handlers,
        });
        let definition = self.definitions.len() - 1;
        self.names.define(name, definition, title.position);
        Ok(definition)
    }
}
