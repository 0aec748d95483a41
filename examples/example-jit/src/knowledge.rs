//! What is known about a running program. The interpreter writes it, and the compiler's thread reads it without a
//! lock. What it reads may be out of date, so generated code checks each assumption.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use crate::bytecode::{DefinitionId, NameId, Program};
use crate::value::Type;

pub struct Knowledge {
    pub program: Program,
    /// Indexed by name.
    pub bindings: Vec<Binding>,
    /// For each instruction of each definition.
    pub feedback: Vec<Vec<Feedback>>,
}

/// What a name stands for now.
pub struct Binding {
    pub definition: AtomicUsize,
    /// The address that generated code calls: the compiled function, or a stub that leads to the interpreter.
    pub entry: AtomicUsize,
}

/// What the interpreter saw the last 16 times that it ran an instruction, in four bits each: the types of two
/// operands, or that a call was made.
///
/// Older types are shifted out, so a program that has moved on to other types gets code as fast as before. One that
/// keeps switching back and forth is in a deopt loop, which `skink explain` shows.
#[derive(Default)]
pub struct Feedback(AtomicU64);

/// The lowest bit of each observation.
const EVERY_OBSERVATION: u64 = 0x1111_1111_1111_1111;

fn type_bit(operand: usize, seen: Type) -> u64 {
    1 << (2 * operand + seen as usize)
}

impl Knowledge {
    pub fn new(program: Program) -> Self {
        let bindings = (program.names.iter())
            .map(|name| Binding { definition: name.first_definition.into(), entry: 0.into() })
            .collect();
        let feedback = (program.definitions.iter())
            .map(|definition| definition.instructions.iter().map(|_| Feedback::default()).collect())
            .collect();
        Knowledge { program, bindings, feedback }
    }

    pub fn definition_of(&self, name: NameId) -> DefinitionId {
        self.bindings[name].definition.load(Relaxed)
    }

    pub fn function(&self, definition: DefinitionId) -> &skink::Function {
        &self.program.definitions[definition].function
    }
}

impl Feedback {
    pub fn note_operands(&self, left: Type, right: Type) {
        // There is one writer, so this need not be one atomic step.
        self.0.store(self.0.load(Relaxed) << 4 | type_bit(0, left) | type_bit(1, right), Relaxed);
    }

    pub fn note_call(&self) {
        self.0.store(1, Relaxed);
    }

    pub fn operand_types(&self) -> [Vec<Type>; 2] {
        let history = self.0.load(Relaxed);
        [0, 1].map(|operand| {
            let was_seen = |&seen: &Type| history & (EVERY_OBSERVATION * type_bit(operand, seen)) != 0;
            [Type::Integer, Type::Float].into_iter().filter(was_seen).collect()
        })
    }

    pub fn was_called(&self) -> bool {
        self.0.load(Relaxed) != 0
    }
}
