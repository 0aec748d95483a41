//! Each expression leaves its value in one new slot.

use super::lexer::{Kind, Token};
use super::{Parser, Result, error};
use crate::bytecode::Op;
use crate::value::{Operator, Value};

impl Parser<'_> {
    pub(super) fn expression(&mut self) -> Result<()> {
        self.operators_above(0)
    }

    fn operators_above(&mut self, floor: u8) -> Result<()> {
        self.nested(Self::operand)?;
        while let Some((operator, precedence)) = operator(self.peek(0).text)
            && precedence > floor
        {
            let position = self.advance().position;
            self.operators_above(precedence)?;
            self.builder.emit_value(Op::Binary(operator), 2, position)?;
        }
        Ok(())
    }

    fn operand(&mut self) -> Result<()> {
        let token = self.advance();
        match (token.kind, token.text) {
            (Kind::Number, _) => self.builder.emit_value(Op::Constant(number(token)?), 0, token.position),
            (Kind::Name, _) if self.peek(0).text == "(" => {
                let arity = self.list(Self::expression)?;
                let name = self.names.mention(token, arity)?;
                self.builder.emit_value(Op::Call(name), arity, token.position)
            }
            (Kind::Name, _) => {
                let slot = self.builder.slot_of(token)?;
                self.builder.emit_value(Op::Load(slot), 0, token.position)
            }
            (_, "pop") => self.builder.emit_value(Op::Pop, 0, token.position),
            (_, "-") => {
                self.nested(Self::operand)?;
                self.builder.emit_value(Op::Constant(Value::Integer(-1)), 0, token.position)?;
                self.builder.emit_value(Op::Binary(Operator::Multiply), 2, token.position)
            }
            (_, "(") => {
                self.expression()?;
                self.expect(")").map(drop)
            }
            _ => token.unexpected("an expression"),
        }
    }
}

/// Returns the operator and its precedence.
fn operator(symbol: &str) -> Option<(Operator, u8)> {
    Some(match symbol {
        "<" => (Operator::Less, 1),
        "<=" => (Operator::LessOrEqual, 1),
        ">" => (Operator::Greater, 1),
        ">=" => (Operator::GreaterOrEqual, 1),
        "==" => (Operator::Equal, 1),
        "!=" => (Operator::NotEqual, 1),
        "+" => (Operator::Add, 2),
        "-" => (Operator::Subtract, 2),
        "*" => (Operator::Multiply, 3),
        "/" => (Operator::Divide, 3),
        "%" => (Operator::Remainder, 3),
        _ => return None,
    })
}

fn number(Token { text, position, .. }: Token) -> Result<Value> {
    let (value, wanted) = match text.contains('.') {
        true => (text.parse().ok().map(Value::Float), "a float"),
        false => (text.parse().ok().map(Value::Integer), "a 64-bit integer"),
    };
    value.map_or_else(|| error(position, format!("`{text}` is not {wanted}")), Ok)
}
