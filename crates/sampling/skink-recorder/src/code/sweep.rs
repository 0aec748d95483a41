//! Removes unmapped code from a [`CodeTable`], for an engine that does not report the code that it frees.
//!
//! An entry is removed when other code overwrites it, but a page that is returned to the kernel may never be reused.

use std::ops::Range;
use std::rc::Rc;

use super::{Code, CodeTable};

/// Smaller tables are not swept.
const LEAST_ENTRIES: usize = 10_000;

#[derive(Default)]
pub struct Sweeper {
    live_entries: usize,
    /// The entries that were found unmapped by the last call. They are removed one call later, because their samples
    /// may still have been in the ring.
    unmapped: Vec<(u64, Rc<Code>)>,
}

impl Sweeper {
    /// The ring must have been drained since the last call. `memory` returns the process's current mappings, sorted
    /// by address.
    pub fn sweep(&mut self, table: &mut Rc<CodeTable>, memory: impl FnOnce() -> Option<Vec<Range<u64>>>) {
        for (address, code) in std::mem::take(&mut self.unmapped) {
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
        self.unmapped = gone.map(|(address, code)| (address, code.clone())).collect();
        self.live_entries = table.len() - self.unmapped.len();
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
