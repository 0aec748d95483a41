//! The generated side of a bailout. The other side is `jit/bailout.rs`.

use cranelift_codegen::ir::InstBuilder;
use skink::Site;

use super::Translator;
use crate::jit::abi::{Emit, Word};
use crate::jit::bailout::Exit;
use crate::jit::runtime;

impl Translator<'_, '_> {
    /// Bails out to the interpreter before the current instruction, unless the condition holds.
    pub(super) fn guard(&mut self, holds: Word, reason: String) {
        let (passed, failed) = (self.builder.create_block(), self.builder.create_block());
        self.builder.ins().brif(holds, passed, &[], failed, &[]);
        self.builder.set_cold_block(failed);
        self.continue_in(failed);

        let frames: Vec<_> = self.activations.iter().map(|activation| activation.state).collect();
        let values: Vec<_> = frames
            .iter()
            .enumerate()
            .flat_map(|(index, frame)| self.get_all(index, 0..frame.live_slots))
            .collect();
        let array = self.builder.spill(self.spill_slot, &values);
        let [serial, exit, count] = [self.output.serial, self.output.exits.len(), values.len()]
            .map(|number| self.builder.word(number));
        let handover = self.call_runtime(runtime::bail_out as _, &[self.vm, serial, exit, array, count], 1);
        self.builder.ins().jump(self.handover, &[handover[0].into()]);
        self.output.exits.push(Exit { site: self.site(), reason, frames });

        self.continue_in(passed);
    }

    /// This machine frame stays on the stack while the interpreter runs its guest frames. With any other
    /// site than `NONE`, a sample would show them twice.
    pub(super) fn hand_over(&mut self) {
        self.move_to(Site::NONE);
        self.builder.set_cold_block(self.handover);
        self.continue_in(self.handover);
        let handover = self.builder.block_params(self.handover)[0];
        let result = self.call_runtime(runtime::resume as _, &[self.vm, handover, self.depth], 2);
        self.builder.ins().return_(&result);
    }
}
