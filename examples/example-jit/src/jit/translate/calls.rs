//! Calls: inlined where that pays, and otherwise made through the name's binding.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{BlockArg, InstBuilder};

use super::Translator;
use super::activation::Ends;
use crate::bytecode::{DefinitionId, NameId};
use crate::jit::MAX_COMPILED_DEPTH;
use crate::jit::abi::{Emit, Tagged, UNWINDING};
use crate::jit::code_map::Decision;

pub const MAX_INLINE_DEPTH: usize = 4;
const MAX_CALLEE_INSTRUCTIONS: usize = 60;
const MAX_INLINED_INSTRUCTIONS: usize = 300;

impl Translator<'_, '_> {
    pub(super) fn call(&mut self, name: NameId, height: usize, line: u32) {
        let knowledge = &*self.compiler.knowledge;
        let first = height - knowledge.program.names[name].arity;
        let arguments = self.get_all(self.activations.len() - 1, first..height);
        let callee = knowledge.definition_of(name);

        let ends = match self.obstacle_to_inlining(callee) {
            None => {
                self.guard_definition(name, callee);
                self.track_calling(name, line);
                self.activation_mut().state.live_slots = first;
                self.inline(callee, &arguments)
            }
            // Skink adds the attempts that succeeded by itself, from the inlined calls.
            Some(obstacle) => {
                let attempts = vec![(format!("inline {}", knowledge.function(callee).name()), obstacle)];
                self.output.map.decisions.push(Decision {
                    site: self.site(),
                    operands: Vec::new(),
                    attempts,
                });
                self.track_calling(name, line);
                self.call_binding(name, &arguments)
            }
        };

        self.continue_in(ends.threw);
        self.track_returned();
        self.unwind();

        self.continue_in(ends.returned);
        self.track_returned();
        self.set(first, Tagged::from_words(self.builder.block_params(ends.returned)));
    }

    fn obstacle_to_inlining(&self, callee: DefinitionId) -> Option<String> {
        let size = self.size_of(callee);
        Some(if !self.feedback().was_called() {
            "this call had never been made".into()
        } else if self.activations.iter().any(|activation| activation.state.definition == callee) {
            "it is recursive".into()
        } else if size > MAX_CALLEE_INSTRUCTIONS {
            format!("it has {size} instructions, and the limit is {MAX_CALLEE_INSTRUCTIONS}")
        } else if self.activations.len() > MAX_INLINE_DEPTH {
            format!("calls are already inlined {MAX_INLINE_DEPTH} deep")
        } else if self.inlined_instructions + size > MAX_INLINED_INSTRUCTIONS {
            format!("the caller may inline only {MAX_INLINED_INSTRUCTIONS} instructions in all")
        } else {
            return None;
        })
    }

    /// A redefinition invalidates this code, but a frame that is already running it goes on.
    fn guard_definition(&mut self, name: NameId, callee: DefinitionId) {
        let knowledge = &*self.compiler.knowledge;
        let address = self.address_of(&knowledge.bindings[name].definition);
        let current = self.builder.load_word(address, 0);
        let holds = self.builder.ins().icmp_imm_s(IntCC::Equal, current, callee as i64);
        self.guard(holds, format!("{} was redefined", knowledge.function(callee).name()));
    }

    fn inline(&mut self, callee: DefinitionId, arguments: &[Tagged]) -> Ends {
        let (site, index) = (self.site(), self.output.map.inlined.len() as u32);
        self.output.map.inlined.push((callee, site));
        self.inlined_instructions += self.size_of(callee);
        let ends = self.body(callee, arguments, Some(index));
        self.move_to(site);
        ends
    }

    fn call_binding(&mut self, name: NameId, arguments: &[Tagged]) -> Ends {
        let address = self.address_of(&self.compiler.knowledge.bindings[name].entry);
        let entry = self.builder.load_word(address, 0);
        let depth = self.builder.ins().iadd_imm_s(self.depth, self.activations.len() as i64);
        let is_deep =
            self.builder.ins().icmp_imm_s(IntCC::UnsignedGreaterThan, depth, MAX_COMPILED_DEPTH as i64);
        let interpreter = self.builder.word(self.compiler.exit_stubs[name]);
        let target = self.builder.ins().select(is_deep, interpreter, entry);

        let mut words = vec![self.vm, self.builder.word(name), depth];
        words.extend(arguments.iter().flat_map(|argument| argument.words()));
        let result = Tagged::from_words(&self.builder.call_words(target, &words, 2));

        let ends = Ends::new(self.builder);
        let has_thrown = self.builder.ins().icmp_imm_s(IntCC::Equal, result.tag, UNWINDING as i64);
        self.builder.ins().brif(
            has_thrown,
            ends.threw,
            &[],
            ends.returned,
            &result.words().map(BlockArg::from),
        );
        ends
    }

    fn size_of(&self, definition: DefinitionId) -> usize {
        self.compiler.knowledge.program.definitions[definition].instructions.len()
    }
}
