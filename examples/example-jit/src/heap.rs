//! The language's only heap: the list of cells behind `push` and `pop`. It tells Skink about its allocations.

use skink::{Allocation, AllocationSampler};

use crate::value::Value;

struct Cell {
    value: Value,
    next: Option<Box<Cell>>,
}

#[derive(Default)]
pub struct Heap {
    top: Option<Box<Cell>>,
    length: usize,
    sampler: AllocationSampler,
    /// Each sampled cell's place in the list, and its sample. Few cells have one, so they have no field for it.
    samples: Vec<(usize, Allocation)>,
}

impl Heap {
    pub fn push(&mut self, value: Value) {
        self.top = Some(Box::new(Cell { value, next: self.top.take() }));
        self.length += 1;
        if let Some(sample) = self.sampler.count(size_of::<Cell>() as u64) {
            self.samples.push((self.length, sample));
        }
    }

    pub fn pop(&mut self) -> Option<Value> {
        let cell = self.top.take()?;
        // Dropping a sample reports that its memory was freed.
        self.samples.pop_if(|(place, _)| *place == self.length);
        (self.top, self.length) = (cell.next, self.length - 1);
        Some(cell.value)
    }
}

/// The default would recurse along the list.
impl Drop for Heap {
    fn drop(&mut self) {
        while self.pop().is_some() {}
    }
}
