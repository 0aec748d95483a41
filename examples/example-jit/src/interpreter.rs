//! The first tier. It runs bytecode, and collects type feedback for the compiler.

use crate::bytecode::{DefinitionId, Instruction, MAX_SLOTS, Op};
use crate::value::Value;
use crate::vm::{Exception, MAX_CALL_DEPTH, Outcome, Vm};

pub struct Frame {
    definition: DefinitionId,
    pc: usize,
    slots: [Value; MAX_SLOTS],
}

pub enum Start<'a> {
    Called,
    /// Generated code has bailed out of this frame, and of these calls that were inlined in it.
    Resumed {
        callees: &'a mut [Frame],
    },
}

impl Frame {
    pub fn new(definition: DefinitionId, pc: usize, values: &[Value]) -> Self {
        let mut slots = [Value::Integer(0); MAX_SLOTS];
        slots[..values.len()].copy_from_slice(values);
        Frame { definition, pc, slots }
    }
}

impl Vm<'_> {
    /// Skink puts a guest frame just inside the native frame that entered it. The loop is in this same
    /// function so that its time is the guest function's own, and not a native callee's.
    #[inline(never)]
    pub(crate) fn interpret(&self, frame: &mut Frame, depth: usize, start: Start) -> Outcome {
        let program = &self.knowledge.program;
        let definition = &program.definitions[frame.definition];
        let feedback = &self.knowledge.feedback[frame.definition];

        let scope = definition.function.interpret();
        let mut resumed_call = None;
        match start {
            Start::Called => {
                self.tracking.entered(frame.definition);
                definition.probe.enter();
                self.jit.iter().for_each(|jit| jit.count_call(definition.name));
            }
            Start::Resumed { callees: [] } => self.tracking.taken_over(),
            Start::Resumed { callees } => resumed_call = callees.split_first_mut(),
        }

        let (slots, mut next) = (&mut frame.slots, frame.pc);
        let outcome = loop {
            let pc = next;
            next += 1;
            let Instruction { op, height, position } = definition.instructions[pc];
            scope.set_line(position.line);

            let mut exception = None;
            match op {
                Op::Constant(value) => slots[height] = value,
                Op::Load(slot) => slots[height] = slots[slot],
                Op::Store(slot) => slots[slot] = slots[height - 1],
                Op::Binary(operator) => {
                    let (left, right) = (slots[height - 2], slots[height - 1]);
                    feedback[pc].note_operands(left.type_of(), right.type_of());
                    slots[height - 2] = operator.apply(left, right);
                }
                Op::Jump(target) => {
                    if let Some(jit) = self.jit.as_ref().filter(|_| target <= pc) {
                        jit.count_iteration(definition.name);
                    }
                    next = target;
                }
                Op::JumpUnless(_) if slots[height - 1].is_true() => {}
                Op::JumpUnless(target) => next = target,
                Op::Call(_) if depth == MAX_CALL_DEPTH => exception = Some(Exception::TooDeep(position)),
                Op::Call(name) => {
                    feedback[pc].note_call();
                    let first = height - program.names[name].arity;
                    let outcome = match resumed_call.take() {
                        Some((callee, callees)) => {
                            self.interpret(callee, depth + 1, Start::Resumed { callees })
                        }
                        None => {
                            self.tracking.calling(&self.knowledge, name, position.line);
                            self.call(name, &slots[first..height], depth + 1)
                        }
                    };
                    self.tracking.returned();
                    match outcome {
                        Ok(value) => slots[first] = value,
                        Err(thrown) => exception = Some(thrown),
                    }
                }
                Op::Return => break Ok(slots[height - 1]),
                Op::Throw => exception = Some(Exception::Thrown(slots[height - 1], position)),
                Op::Print => self.print(slots[height - 1]),
                Op::Push => self.push(slots[height - 1]),
                Op::Pop => slots[height] = self.pop(),
                Op::Define(defined) => self.define(defined),
            }

            if let Some(exception) = exception {
                let Some(handler) = definition.handler_for(pc) else { break Err(exception) };
                slots[handler.slot] = exception.value();
                next = handler.target;
            }
        };
        definition.probe.leave();
        self.tracking.leaving();
        outcome
    }
}
