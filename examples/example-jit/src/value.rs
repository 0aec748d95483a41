//! The language's values, and what its operators do with them.

use std::fmt;

/// Generated code reads and writes these as two words: a [`Type`], then the bits.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(u64)]
pub enum Value {
    Integer(i64) = Type::Integer as u64,
    Float(f64) = Type::Float as u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Type {
    Integer = 0,
    Float = 1,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u64)]
pub(crate) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Equal,
    NotEqual,
}

impl Value {
    pub(crate) fn type_of(self) -> Type {
        match self {
            Value::Integer(_) => Type::Integer,
            Value::Float(_) => Type::Float,
        }
    }

    pub(crate) fn bits(self) -> u64 {
        match self {
            Value::Integer(integer) => integer as u64,
            Value::Float(float) => float.to_bits(),
        }
    }

    pub(crate) fn is_true(self) -> bool {
        self.to_float() != 0.0
    }

    fn to_float(self) -> f64 {
        match self {
            Value::Integer(integer) => integer as f64,
            Value::Float(float) => float,
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Value::Integer(integer) => write!(formatter, "{integer}"),
            Value::Float(float) => write!(formatter, "{float:?}"),
        }
    }
}

impl Type {
    pub fn name(self) -> &'static str {
        match self {
            Type::Integer => "integer",
            Type::Float => "float",
        }
    }

    pub fn with_article(self) -> &'static str {
        match self {
            Type::Integer => "an integer",
            Type::Float => "a float",
        }
    }
}

impl Operator {
    /// Integers wrap around. `/` always gives a float, and `% 0` gives NaN.
    #[inline(always)]
    pub fn apply(self, left: Value, right: Value) -> Value {
        if let (Value::Integer(left), Value::Integer(right)) = (left, right) {
            match self {
                Operator::Add => return Value::Integer(left.wrapping_add(right)),
                Operator::Subtract => return Value::Integer(left.wrapping_sub(right)),
                Operator::Multiply => return Value::Integer(left.wrapping_mul(right)),
                Operator::Remainder if right != 0 => return Value::Integer(left.wrapping_rem(right)),
                Operator::Divide | Operator::Remainder => {}
                _ => return self.compare(left, right),
            }
        }
        let (left, right) = (left.to_float(), right.to_float());
        match self {
            Operator::Add => Value::Float(left + right),
            Operator::Subtract => Value::Float(left - right),
            Operator::Multiply => Value::Float(left * right),
            Operator::Divide => Value::Float(left / right),
            Operator::Remainder => Value::Float(left % right),
            _ => self.compare(left, right),
        }
    }

    fn compare<T: PartialOrd>(self, left: T, right: T) -> Value {
        Value::Integer(i64::from(match self {
            Operator::Less => left < right,
            Operator::LessOrEqual => left <= right,
            Operator::Greater => left > right,
            Operator::GreaterOrEqual => left >= right,
            Operator::Equal => left == right,
            Operator::NotEqual => left != right,
            _ => unreachable!("{self:?} is no comparison"),
        }))
    }
}
