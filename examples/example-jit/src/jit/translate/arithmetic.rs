//! Operators. Where each operand has had one type, they become a guard and a machine instruction.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{F64, I64};
use cranelift_codegen::ir::{InstBuilder, InstructionData, MemFlagsData};

use super::Translator;
use crate::jit::abi::{Emit, Tagged, Word};
use crate::jit::code_map::{Decision, Operand};
use crate::jit::runtime;
use crate::value::{Operator, Type};

const OPERANDS: [&str; 2] = ["left operand", "right operand"];
const SPECIALIZE: &str = "specialize to the operands' types";

impl Translator<'_, '_> {
    pub(super) fn binary(&mut self, operator: Operator, operands: [Tagged; 2]) -> Tagged {
        let seen = self.feedback().operand_types();
        let plan = self.plan(operator, operands, &seen);
        self.record(&seen, plan);
        let Ok(types) = plan else {
            let arguments =
                [self.builder.word(operator as usize), self.builder.spill(self.spill_slot, &operands)];
            return Tagged::from_words(&self.call_runtime(runtime::binary as _, &arguments, 2));
        };

        for ((operand, expected), name) in operands.into_iter().zip(types).zip(OPERANDS) {
            if self.constant(operand.tag).is_none() {
                let holds = self.builder.ins().icmp_imm_s(IntCC::Equal, operand.tag, expected as i64);
                self.guard(holds, format!("the {name} is not {}", expected.with_article()));
            }
        }
        if types == [Type::Integer; 2] && operator != Operator::Divide {
            return self.on_integers(operator, operands[0].bits, operands[1].bits);
        }
        let [left, right] = [0, 1].map(|index| self.float_from(operands[index].bits, types[index]));
        self.on_floats(operator, left, right)
    }

    /// Returns the types to specialize for, or the reason why the runtime must perform the operation.
    fn plan(
        &self,
        operator: Operator,
        operands: [Tagged; 2],
        seen: &[Vec<Type>; 2],
    ) -> Result<[Type; 2], &'static str> {
        let [left, right] =
            [0, 1].map(|index| match (self.constant(operands[index].tag), &seen[index][..]) {
                (Some(tag), _) if tag == Type::Float as i64 => Ok(Type::Float),
                (Some(_), _) | (None, []) => Ok(Type::Integer),
                (None, &[only]) => Ok(only),
                (None, _) => Err("an operand has had both types"),
            });
        let types = [left?, right?];
        let is_plain_remainder =
            types == [Type::Integer; 2] && self.constant(operands[1].bits).is_some_and(|divisor| divisor > 0);
        if operator == Operator::Remainder && !is_plain_remainder {
            return Err("only the remainder of an integer and a positive constant is compiled");
        }
        Ok(types)
    }

    fn record(&mut self, seen: &[Vec<Type>; 2], plan: Result<[Type; 2], &'static str>) {
        let operands = [0, 1].map(|index| Operand {
            name: OPERANDS[index],
            compiled_as: plan.ok().map(|types| types[index].name()),
            seen: seen[index].iter().map(|seen| seen.name()).collect(),
        });
        let attempts = match plan {
            Ok(_) => vec![(SPECIALIZE.into(), "done".into())],
            Err(reason) => {
                vec![(SPECIALIZE.into(), reason.into()), ("call the runtime".into(), "done".into())]
            }
        };
        let decision = Decision { site: self.site(), operands: operands.into(), attempts };
        self.output.map.decisions.push(decision);
    }

    fn on_integers(&mut self, operator: Operator, left: Word, right: Word) -> Tagged {
        let next = self.builder.ins();
        let bits = match operator {
            Operator::Add => next.iadd(left, right),
            Operator::Subtract => next.isub(left, right),
            Operator::Multiply => next.imul(left, right),
            Operator::Remainder => next.srem(left, right),
            _ => {
                let holds = next.icmp(conditions(operator).0, left, right);
                self.builder.ins().uextend(I64, holds)
            }
        };
        self.tagged(Type::Integer, bits)
    }

    fn on_floats(&mut self, operator: Operator, left: Word, right: Word) -> Tagged {
        let next = self.builder.ins();
        let float = match operator {
            Operator::Add => next.fadd(left, right),
            Operator::Subtract => next.fsub(left, right),
            Operator::Multiply => next.fmul(left, right),
            Operator::Divide => next.fdiv(left, right),
            _ => {
                let holds = next.fcmp(conditions(operator).1, left, right);
                let bits = self.builder.ins().uextend(I64, holds);
                return self.tagged(Type::Integer, bits);
            }
        };
        let bits = self.builder.ins().bitcast(I64, MemFlagsData::new(), float);
        self.tagged(Type::Float, bits)
    }

    fn float_from(&mut self, bits: Word, known: Type) -> Word {
        match known {
            Type::Integer => self.builder.ins().fcvt_from_sint(F64, bits),
            Type::Float => self.builder.ins().bitcast(F64, MemFlagsData::new(), bits),
        }
    }

    fn constant(&self, word: Word) -> Option<i64> {
        let graph = &self.builder.func.dfg;
        match graph.insts[graph.value_def(word).inst()?] {
            InstructionData::UnaryImm { imm, .. } => Some(imm.bits()),
            _ => None,
        }
    }
}

fn conditions(comparison: Operator) -> (IntCC, FloatCC) {
    match comparison {
        Operator::Less => (IntCC::SignedLessThan, FloatCC::LessThan),
        Operator::LessOrEqual => (IntCC::SignedLessThanOrEqual, FloatCC::LessThanOrEqual),
        Operator::Greater => (IntCC::SignedGreaterThan, FloatCC::GreaterThan),
        Operator::GreaterOrEqual => (IntCC::SignedGreaterThanOrEqual, FloatCC::GreaterThanOrEqual),
        Operator::Equal => (IntCC::Equal, FloatCC::Equal),
        Operator::NotEqual => (IntCC::NotEqual, FloatCC::NotEqual),
        _ => unreachable!("{comparison:?} is no comparison"),
    }
}
