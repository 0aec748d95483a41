//! A parsed program. It never changes, so the compiler's thread reads it freely.

use std::ops::Range;

use crate::value::{Operator, Value};

/// How many variables and unfinished operands a function may hold at once.
pub const MAX_SLOTS: usize = 32;
pub const MAX_PARAMETERS: usize = 6;

/// An index into [`Program::names`].
pub(crate) type NameId = usize;
/// An index into [`Program::definitions`].
pub(crate) type DefinitionId = usize;

/// A source position. Lines and columns count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub line: u32,
    pub column: u32,
}

pub struct Program {
    pub(crate) names: Vec<Name>,
    pub(crate) definitions: Vec<Definition>,
    /// The statements outside any function.
    pub(crate) script: NameId,
}

/// A function name, which is what a call refers to. It is bound to one definition at a time.
pub(crate) struct Name {
    pub arity: usize,
    pub first_definition: DefinitionId,
}

pub(crate) struct Definition {
    pub name: NameId,
    pub position: Position,
    /// The handle that identifies the function to Skink, in both tiers.
    pub function: skink::Function,
    /// Both tiers fire this probe on entry and on exit, even if the function is inlined.
    pub probe: skink::probe::Probe,
    pub instructions: Vec<Instruction>,
    /// An inner handler comes before those that enclose it.
    pub handlers: Vec<Handler>,
}

/// A frame is a stack of slots: parameters, variables, then operands. Its height at each instruction is
/// known beforehand, so nothing is ever popped, and a slot can become a register in generated code.
#[derive(Clone, Copy)]
pub(crate) struct Instruction {
    pub op: Op,
    /// How many slots are in use before the instruction runs.
    pub height: usize,
    pub position: Position,
}

#[derive(Clone, Copy)]
pub(crate) enum Op {
    Constant(Value),
    Load(usize),
    Store(usize),
    Binary(Operator),
    Jump(usize),
    JumpUnless(usize),
    /// The result takes the place of the arguments.
    Call(NameId),
    Return,
    Throw,
    Print,
    Push,
    Pop,
    Define(DefinitionId),
}

pub(crate) struct Handler {
    pub covers: Range<usize>,
    pub target: usize,
    /// The slot in which the handler finds the exception.
    pub slot: usize,
}

impl Definition {
    pub fn handler_for(&self, pc: usize) -> Option<&Handler> {
        self.handlers.iter().find(|handler| handler.covers.contains(&pc))
    }
}
