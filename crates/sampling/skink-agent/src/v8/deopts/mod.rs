//! Reports each deopt as it begins.
//!
//! Optimized code leaves through an exit, which calls the deoptimizer by way of a table in the isolate. The adapter
//! puts a stub of its own in that table. The stub saves every register, reports the exit's address, and jumps on to the
//! deoptimizer, which finds the registers and the stack as the exit left them.

#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
#[cfg_attr(target_arch = "riscv64", path = "riscv64.rs")]
#[cfg_attr(target_arch = "loongarch64", path = "loongarch64.rs")]
mod machine;

use core::ptr;
use core::sync::atomic::{AtomicU64, Ordering};

use skink_sampler::{LiveMemory, process};
use skink_unwind::Memory;
use skink_v8::{Survey, Version};

use self::machine::stub;
use super::isolate::{Attached, read_heap};

/// The stubs for an eager deopt, for a lazy one, and from V8 14.1 for a lazy one after a fast API call.
const STUBS: [unsafe extern "C" fn(); 3] = [stub::<0>, stub::<1>, stub::<2>];

/// The deoptimizer's entry points in V8's own file. They serve every isolate.
static ORIGINALS: [AtomicU64; 3] = [const { AtomicU64::new(0) }; 3];

/// What the table held for each stub, or 0 for one that the version lacks.
pub type Entries = [u64; 3];

/// # Safety
/// The survey must be of the calling thread's isolate.
pub unsafe fn hook(survey: &Survey, version: Version) -> Entries {
    let mut entries = Entries::default();
    let count = if version.node >= 25 { 3 } else { 2 };
    let table = ptr::with_exposed_provenance_mut::<u64>(survey.deopt_entries as usize);
    for (index, (original, stub)) in ORIGINALS.iter().zip(STUBS).take(count).enumerate() {
        // SAFETY: the survey has found these words of the isolate, which only this thread uses.
        let entry_point = unsafe { table.add(index).replace(stub as usize as u64) };
        original.store(survey.original_of(entry_point), Ordering::Relaxed);
        entries[index] = entry_point;
    }
    entries
}

/// # Safety
/// Both arguments must be from the calling thread's isolate, which must be alive.
pub unsafe fn unhook(deopt_entries: u64, entries: Entries) {
    let table = ptr::with_exposed_provenance_mut::<u64>(deopt_entries as usize);
    for (index, entry_point) in entries.into_iter().enumerate().filter(|&(_, entry_point)| entry_point != 0) {
        // SAFETY: `hook` has replaced this word.
        unsafe { table.add(index).write(entry_point) };
    }
}

pub fn is_hooked(deopt_entries: u64) -> bool {
    LiveMemory::checked().word(deopt_entries) == Some(STUBS[0] as usize as u64)
}

/// Reports the deopt, and returns the address to which the stub with this `index` must jump.
extern "C" fn on_deopt(return_address: u64, index: usize) -> u64 {
    if let Some(attached) = Attached::current() {
        attached.with_describer(|describer| {
            if process::is_taking_samples() {
                // SAFETY: the describer neither locks nor allocates, and its tables are valid at every read.
                unsafe { read_heap(|memory| describer.on_deopt(return_address, index > 0, memory)) };
            } else {
                describer.on_unreported_deopt();
            }
        });
    }
    ORIGINALS[index].load(Ordering::Relaxed)
}
