//! Lists the async functions that await the code that is running.

use bytemuck::Zeroable;
use skink_unwind::Memory;
use skink_wire::{CodeId, CodeOffset};

use super::cache::{Address, Found};
use super::{Reading, Sink};
use crate::heap::Object;
use crate::promises::Suspended;

/// Callers beyond this many are left out.
const MAX_CALLERS: usize = 64;
/// Promises can form a cycle, and a long chain of `then` has no function to show.
const MAX_PROMISES: usize = 4 * MAX_CALLERS;

#[derive(Zeroable)]
pub struct Awaiting {
    /// The address of the root that holds the current microtask, or 0 until a sample has found that.
    task_root: u64,
    /// The innermost comes first.
    callers: [(CodeId, u32); MAX_CALLERS],
    count: usize,
}

impl Awaiting {
    pub fn callers(&self) -> impl Iterator<Item = CodeOffset> {
        self.callers.iter().take(self.count).map(|&(id, offset)| CodeOffset { id, offset })
    }

    pub fn clear(&mut self) {
        self.count = 0;
    }
}

impl<M: Memory, S: Sink> Reading<'_, M, S> {
    /// Fills the table of awaiting callers. It ends at a function that cannot be described, so that it has no gap.
    pub(super) fn find_awaiting_callers(&mut self) -> Option<()> {
        self.tables.awaiting.clear();
        let task = self.current_task()?;
        let mut promise = self.heap.promise_of_task(task)?;
        for _ in 0..MAX_PROMISES {
            let continuation = self.heap.continuation(promise)?;
            if let Some(suspended) = continuation.resumes {
                let CodeOffset { id, offset } = self.suspended(&suspended)?;
                let awaiting = &mut self.tables.awaiting;
                *awaiting.callers.get_mut(awaiting.count)? = (id, offset);
                awaiting.count += 1;
            }
            promise = continuation.settles?;
        }
        None
    }

    /// The root's offset differs between versions. It is the only one that starts as `undefined` and comes to hold a task.
    fn current_task(&mut self) -> Option<Object> {
        if self.tables.awaiting.task_root == 0 {
            let heap = &mut self.heap;
            self.tables.awaiting.task_root = self.survey.unset_roots.addresses().find(|&root| {
                let value =
                    heap.field(Object(root), 0).filter(|&value| value != self.survey.unset_roots.undefined);
                value.is_some_and(|value| heap.is_reaction_task(value))
            })?;
        }
        self.heap
            .field(Object(self.tables.awaiting.task_root), 0)
            .filter(|&task| task != self.survey.unset_roots.undefined)
    }

    fn suspended(&mut self, &Suspended { closure, position }: &Suspended) -> Option<CodeOffset> {
        let layout = self.heap.layout;
        let shared = self.heap.field(closure, layout.function_shared)?;
        let found = self.cached(Address::Object(shared)).or_else(|| {
            let function = self.heap.function_of_closure(closure)?;
            let found = Found { id: self.function(&function)?, unoptimized: Object::default(), offset: 0 };
            self.cache_object(shared, found);
            Some(found)
        })?;
        Some(CodeOffset {
            id: found.id,
            offset: position.checked_sub(layout.bytecode_data - 2)?.try_into().ok()?,
        })
    }
}
