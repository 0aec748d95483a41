//! Finds the native frame that called generated code, where the engine does not report it. The engine reports it only
//! on x86_64, for JavaScript, and if no other stub lies between. This runs guarded, in the signal handler.

#![warn(clippy::indexing_slicing, clippy::unwrap_used, clippy::expect_used, clippy::panic)]

use core::ops::Range;
use core::{iter, ptr};

use skink_sampler::engine::{Caller, caller_of_stub};

use super::api::Api;

/// At most this many stubs lie between a JavaScript frame and its caller or callee.
pub const MAX_STUBS: usize = 4;

const IS_X86_64: bool = cfg!(target_arch = "x86_64");

/// # Safety
/// `frame` must be the address of an activation's outermost frame.
pub unsafe fn caller_of_javascript(api: &Api, frame: u64) -> Option<Caller> {
    // SAFETY: in versions with a frame-pointer chain, each frame's address is that of a frame record. On x86_64 the
    // stubs have one too, and elsewhere their instructions are read instead.
    unsafe {
        match (api.version.has_frame_chain, IS_X86_64) {
            (true, true) => {
                first_in_engine(api, record_at(frame), |stub| Some(record_at(stub.frame_pointer)))
            }
            (true, false) => first_in_engine(api, record_at(frame), caller_of_stub),
            (false, true) => caller_by_frame_sizes(api, frame),
            (false, false) => None,
        }
    }
}

/// The entry stub aligns the stack, so its frame has no fixed size.
///
/// # Safety
/// `stack` must be readable. It runs from the outermost frame to its activation, which is a local of a caller.
pub unsafe fn caller_of_wasm(api: &Api, stack: Range<u64>) -> Option<Caller> {
    if IS_X86_64 {
        // SAFETY: as the caller promises.
        return unsafe { caller_by_saved_stack_pointer(api, stack) };
    }
    // SAFETY: a frame begins with its record.
    first_in_engine(api, unsafe { record_at(stack.start) }, caller_of_stub)
}

fn first_in_engine(api: &Api, first: Caller, next: impl Fn(Caller) -> Option<Caller>) -> Option<Caller> {
    let is_engines = |caller: &Caller| api.code.contains(&caller.return_address);
    let callers = iter::successors(Some(first), |last| if is_engines(last) { None } else { next(*last) });
    callers.take(1 + MAX_STUBS).find(is_engines)
}

/// The entry stub has no real frame record. But it saves the old stack pointer just below the address that this points
/// to.
unsafe fn caller_by_saved_stack_pointer(api: &Api, stack: Range<u64>) -> Option<Caller> {
    /// How far below its return address the stub saves the frame pointer.
    const FRAME_POINTER_BYTES: u64 = 40;
    // SAFETY: each address is in the stack.
    stack.clone().step_by(8).find_map(|address| unsafe {
        let saved = Some(word(address)).filter(|saved| (8..=32).contains(&saved.wrapping_sub(address)))?;
        let slot = Some(saved + api.version.wasm_entry_bytes).filter(|&slot| slot < stack.end)?;
        api.code.contains(&word(slot)).then(|| Caller {
            return_address: word(slot),
            stack_pointer: slot + 8,
            frame_pointer: word(slot - FRAME_POINTER_BYTES),
        })
    })
}

/// Unwinds without frame pointers. In such versions the only other stub is the one that pads a call's arguments. The
/// word after a frame's return address has the sizes of its header and of its caller's frame.
unsafe fn caller_by_frame_sizes(api: &Api, frame: u64) -> Option<Caller> {
    /// The size of the registers that the entry stub saves below its return address, the frame pointer first.
    const SAVED_BYTES: u64 = 56;
    // SAFETY: each frame leads to the next, and the last to the registers that were saved on entry.
    unsafe {
        let next = |frame: u64| frame + (word(frame + 8) >> 8) + 8 * (word(frame + 8) >> 4 & 7);
        let caller = record_at(next(next(frame)) + SAVED_BYTES - 8);
        api.code.contains(&caller.return_address).then_some(caller)
    }
}

unsafe fn record_at(address: u64) -> Caller {
    // SAFETY: the caller vouches for the address.
    let [frame_pointer, return_address] = unsafe { [word(address), word(address + 8)] };
    Caller { frame_pointer, return_address, stack_pointer: address + 16 }
}

/// # Safety
/// The address must be readable.
pub unsafe fn word(address: u64) -> u64 {
    // SAFETY: as the caller promises.
    unsafe { ptr::with_exposed_provenance::<u64>(address as usize).read_unaligned() }
}
