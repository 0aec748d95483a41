//! For an engine that does not report the code that it frees. An entry goes when other code takes its place, but a page
//! that is given back to the kernel may never be used again.

use std::ops::Range;
use std::rc::Rc;

use super::{Code, CodeTable};

/// A smaller table is not worth a look.
const LEAST_ENTRIES: usize = 10_000;

#[derive(Default)]
pub struct Sweeper {
    live_entries: usize,
    /// Their memory was gone at the last call. Samples in them may still have been in the ring then.
    doomed: Vec<(u64, Rc<Code>)>,
}

impl Sweeper {
    /// Call with the ring drained since the last call. `memory` gives what the process has mapped now, in order.
    pub fn sweep(&mut self, table: &mut Rc<CodeTable>, memory: impl FnOnce() -> Option<Vec<Range<u64>>>) {
        for (address, code) in std::mem::take(&mut self.doomed) {
            if table.find(address).is_some_and(|(found, offset)| offset == 0 && Rc::ptr_eq(found, &code)) {
                Rc::make_mut(table).clear(address, address + 1);
            }
        }
        if table.len() < LEAST_ENTRIES.max(self.live_entries + self.live_entries / 2) {
            return;
        }
        let Some(memory) = memory() else { return };
        let is_mapped = |address| {
            memory
                .get(memory.partition_point(|range| range.end <= address))
                .is_some_and(|range| range.contains(&address))
        };
        let gone = table.iter().filter(|&(address, _)| !is_mapped(address));
        self.doomed = gone.map(|(address, code)| (address, code.clone())).collect();
        self.live_entries = table.len() - self.doomed.len();
    }
}

#[cfg(test)]
mod tests {
    use skink_profile::{Function, FunctionKind};

    use super::super::{Role, SourceFunction, Tier};
    use super::*;

    #[test]
    fn unmapped_code_goes_unless_it_has_been_replaced() {
        let (mut table, mut sweeper) = (Rc::<CodeTable>::default(), Sweeper::default());
        let load = |table: &mut Rc<CodeTable>, address| {
            let function = SourceFunction::with_lines(Function::named("f", FunctionKind::Guest));
            Rc::make_mut(table).load(
                address,
                8,
                Rc::new(Code::new(function, Role::Compiled, Tier::unranked(""))),
            );
        };
        (0..LEAST_ENTRIES as u64).for_each(|index| load(&mut table, 8 * index));
        sweeper.sweep(&mut table, || Some(vec![0..8, 16..24]));
        load(&mut table, 80);
        sweeper.sweep(&mut table, || None);
        assert_eq!(Vec::from_iter(table.iter().map(|(address, _)| address)), [0, 16, 80]);
    }
}
