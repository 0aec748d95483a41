//! A guest frame while it is translated. Its slots become Cranelift's variables, and so mostly registers.

use std::collections::BTreeMap;
use std::ops::Range;

use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{Block, InstBuilder};
use cranelift_frontend::{FunctionBuilder, Variable};
use skink::Site;

use super::Translator;
use crate::bytecode::{Definition, DefinitionId, MAX_SLOTS, Op, Position};
use crate::jit::abi::Tagged;
use crate::jit::bailout::FrameState;
use crate::jit::runtime;
use crate::knowledge::Feedback;

pub struct Activation {
    /// The state of the frame at the current point of the translation.
    pub state: FrameState,
    /// The frame's index among the inlined calls, or `None` for the compiled function itself.
    inlined_call: Option<u32>,
    slots: [[Variable; 2]; MAX_SLOTS],
    /// The block of each instruction that is a jump target.
    pub blocks: BTreeMap<usize, Block>,
    pub ends: Ends,
}

/// The blocks to which control goes when it leaves a function's body. The caller fills them.
#[derive(Clone, Copy)]
pub struct Ends {
    /// Its parameters are the result.
    pub returned: Block,
    pub threw: Block,
}

impl Ends {
    pub fn new(builder: &mut FunctionBuilder) -> Self {
        let ends = Ends { returned: builder.create_block(), threw: builder.create_block() };
        builder.append_block_params_for_function_returns(ends.returned);
        builder.set_cold_block(ends.threw);
        ends
    }
}

impl<'a> Translator<'a, '_> {
    /// Emits a function's body, either the compiled function's or an inlined one's.
    pub(super) fn body(
        &mut self,
        definition: DefinitionId,
        arguments: &[Tagged],
        inlined_call: Option<u32>,
    ) -> Ends {
        let source = &self.compiler.knowledge.program.definitions[definition];
        let ends = self.push_activation(definition, source, inlined_call);
        self.move_to(self.site_at(source.position));
        for (slot, &argument) in arguments.iter().enumerate() {
            self.set(slot, argument);
        }
        self.track_entered(definition);
        self.fire_probe(runtime::enter_probe);

        let mut falls_through = true;
        for (pc, &instruction) in source.instructions.iter().enumerate() {
            if let Some(&block) = self.activation().blocks.get(&pc) {
                if falls_through {
                    self.builder.ins().jump(block, &[]);
                }
                self.builder.switch_to_block(block);
            } else if !falls_through {
                continue;
            }
            self.activation_mut().state = FrameState { definition, pc, live_slots: instruction.height };
            self.move_to(self.site());
            self.instruction(instruction);
            falls_through = !matches!(instruction.op, Op::Jump(_) | Op::Return | Op::Throw);
        }
        self.activations.pop();
        ends
    }

    fn push_activation(
        &mut self,
        definition: DefinitionId,
        source: &Definition,
        inlined_call: Option<u32>,
    ) -> Ends {
        let builder = &mut *self.builder;
        let jumps = source.instructions.iter().filter_map(|instruction| match instruction.op {
            Op::Jump(target) | Op::JumpUnless(target) => Some(target),
            _ => None,
        });
        let mut blocks = BTreeMap::new();
        for target in jumps.chain(source.handlers.iter().map(|handler| handler.target)) {
            blocks.entry(target).or_insert_with(|| builder.create_block());
        }
        let ends = Ends::new(builder);
        let slots = std::array::from_fn(|_| [builder.declare_var(I64), builder.declare_var(I64)]);
        let state = FrameState { definition, pc: 0, live_slots: 0 };
        self.output.deepest_inlining = self.output.deepest_inlining.max(self.activations.len());
        self.activations.push(Activation { state, inlined_call, slots, blocks, ends });
        ends
    }

    pub(super) fn activation(&self) -> &Activation {
        self.activations.last().expect("a body is being translated")
    }

    pub(super) fn activation_mut(&mut self) -> &mut Activation {
        self.activations.last_mut().expect("a body is being translated")
    }

    pub(super) fn source(&self) -> &'a Definition {
        &self.compiler.knowledge.program.definitions[self.activation().state.definition]
    }

    pub(super) fn feedback(&self) -> &'a Feedback {
        let state = self.activation().state;
        &self.compiler.knowledge.feedback[state.definition][state.pc]
    }

    /// Returns the site of the instruction that is being translated.
    pub(super) fn site(&self) -> Site {
        self.site_at(self.source().instructions[self.activation().state.pc].position)
    }

    fn site_at(&self, Position { line, column }: Position) -> Site {
        let site = Site::at(line, column);
        self.activation().inlined_call.map_or(site, |index| site.inside(index))
    }

    pub(super) fn get(&mut self, slot: usize) -> Tagged {
        self.get_all(self.activations.len() - 1, slot..slot + 1)[0]
    }

    pub(super) fn get_all(&mut self, activation: usize, slots: Range<usize>) -> Vec<Tagged> {
        let variables = &self.activations[activation].slots[slots];
        variables
            .iter()
            .map(|pair| Tagged::from_words(&pair.map(|variable| self.builder.use_var(variable))))
            .collect()
    }

    pub(super) fn set(&mut self, slot: usize, value: Tagged) {
        let [tag, bits] = self.activation().slots[slot];
        self.builder.def_var(tag, value.tag);
        self.builder.def_var(bits, value.bits);
    }
}
