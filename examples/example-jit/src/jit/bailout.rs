//! When a guard fails, one machine frame becomes an interpreter frame for the function and for each call that was
//! inlined at that point. The interpreter runs them to their end, and the machine frame returns the result.

use skink::Site;

use super::Jit;
use crate::bytecode::DefinitionId;
use crate::interpreter::{Frame, Start};
use crate::value::Value;
use crate::vm::{Outcome, Vm};

/// The deoptimization data that the compiler records for a guard.
pub struct Exit {
    pub site: Site,
    pub reason: String,
    /// Outermost first. The guard's code spills their slots in this order.
    pub frames: Vec<FrameState>,
}

#[derive(Clone, Copy)]
pub struct FrameState {
    pub definition: DefinitionId,
    pub pc: usize,
    pub live_slots: usize,
}

pub struct Handover {
    frames: Vec<Frame>,
}

impl Jit {
    pub(super) fn bail_out(&self, serial: usize, exit: usize, mut values: &[Value]) -> Handover {
        let mut installed = self.installed.borrow_mut();
        let code =
            installed.iter_mut().find(|code| code.compiled.serial == serial).expect("running code is kept");
        let exit = &code.compiled.exits[exit];
        code.placed.code.bailout(exit.site, &exit.reason);
        code.bailouts = code.bailouts.saturating_add(1);
        self.count_bailout(exit);

        let frames = exit.frames.iter().map(|state| {
            let slots = values.split_off(..state.live_slots).expect("each live slot was spilled");
            Frame::new(state.definition, state.pc, slots)
        });
        let handover = Handover { frames: frames.collect() };

        if code.bailouts >= self.settings.invalidate_after && !code.is_retired {
            let (site, reason) = (exit.site, exit.reason.clone());
            self.invalidate(code, site, &reason);
        }
        handover
    }

    fn count_bailout(&self, exit: &Exit) {
        let mut statistics = self.statistics.borrow_mut();
        statistics.bailouts += 1;
        statistics.bailouts_from_inlined_calls += u64::from(exit.frames.len() > 1);
    }
}

impl Handover {
    pub fn resume(mut self, vm: &Vm, depth: usize) -> Outcome {
        let (outermost, callees) = self.frames.split_first_mut().expect("an exit has a frame");
        vm.interpret(outermost, depth, Start::Resumed { callees })
    }
}
