//! Evaluates DWARF expressions, which PLT stubs, signal frames, realigned stacks and frames with scalable vectors use.

use gimli::{Encoding, Evaluation, EvaluationResult, EvaluationStorage, Expression, Location, Piece, Value};

use super::table::Bytes;
use crate::arch::Arch;
use crate::{Memory, Registers};

/// Expressions can loop, so their evaluation is bounded.
const MAX_OPERATIONS: u32 = 256;

struct Storage;

impl<'a> EvaluationStorage<Bytes<'a>> for Storage {
    type Stack = [Value; 16];
    type ExpressionStack = [(Bytes<'a>, Bytes<'a>); 0];
    type Result = [Piece<Bytes<'a>>; 1];
}

pub(super) fn evaluate<A: Arch>(
    expression: Expression<Bytes>,
    encoding: Encoding,
    cfa: Option<u64>,
    registers: &Registers,
    memory: &mut impl Memory,
) -> Option<u64> {
    let mut evaluation = Evaluation::<_, Storage>::new_in(expression.0, encoding);
    evaluation.set_max_iterations(MAX_OPERATIONS);
    if let Some(cfa) = cfa {
        evaluation.set_initial_value(cfa);
    }
    let mut state = evaluation.evaluate();
    loop {
        state = match state.ok()? {
            EvaluationResult::Complete => break,
            EvaluationResult::RequiresMemory { address, size: 8, .. } => {
                evaluation.resume_with_memory(Value::Generic(memory.word(address)?))
            }
            EvaluationResult::RequiresRegister { register, .. } => {
                let value = match registers.get(register, memory) {
                    None if let Some((_, unit)) = A::VECTOR_LENGTH.filter(|length| length.0 == register) => {
                        memory.vector_bytes()?.checked_div(unit)?
                    }
                    // x86_64 has no such register: its column stands for `rip`.
                    None if register == A::RETURN_ADDRESS => registers.address.resume(),
                    value => value?,
                };
                evaluation.resume_with_register(Value::Generic(value))
            }
            _ => return None,
        };
    }
    match evaluation.as_result() {
        [Piece { location: Location::Address { address }, .. }] => Some(*address),
        _ => None,
    }
}
