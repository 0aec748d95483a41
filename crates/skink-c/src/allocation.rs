//! The C functions that report sampled allocations.

use std::ptr;

use skink::{Allocation, AllocationSampler};

use crate::boundary::{Result, Status, free, given, status};

/// The result is null if the allocation was not sampled.
fn make_if_sampled(
    made: Option<&mut *mut Allocation>,
    sample: impl FnOnce() -> Result<Option<Allocation>>,
) -> Status {
    status(|| {
        let made = given(made, "the place for the result")?;
        *made = ptr::null_mut();
        if let Some(allocation) = sample()? {
            *made = Box::into_raw(Box::new(allocation));
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn skink_allocation_interval() -> u64 {
    skink::allocation_interval()
}

#[unsafe(no_mangle)]
extern "C" fn skink_allocation_count_(
    sampler: Option<&mut AllocationSampler>,
    bytes: u64,
    made: Option<&mut *mut Allocation>,
) -> Status {
    make_if_sampled(made, || Ok(given(sampler, "the sampler")?.count(bytes)))
}

#[unsafe(no_mangle)]
extern "C" fn skink_allocation_report(
    bytes: u64,
    interval: u64,
    made: Option<&mut *mut Allocation>,
) -> Status {
    make_if_sampled(made, || Ok(Allocation::report(bytes, interval)))
}

#[unsafe(no_mangle)]
extern "C" fn skink_allocation_free(allocation: Option<Box<Allocation>>) {
    free(allocation);
}
