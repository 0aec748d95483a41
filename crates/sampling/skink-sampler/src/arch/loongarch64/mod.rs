//! The signal context and the stack switches of loongarch64.

use core::arch::{asm, naked_asm};
use core::ffi::c_void;

use libc::ucontext_t;

/// `syscall 0`
pub(super) const SYSTEM_CALL: u32 = 0x002b_0000;
/// The registers a7 and a0. All registers in this module are DWARF numbers.
pub(super) const SYSTEM_CALL_NUMBER: u16 = 11;
pub(super) const FIRST_ARGUMENT: u16 = 4;

pub fn instruction_pointer(context: &ucontext_t) -> u64 {
    context.uc_mcontext.__pc
}

pub(super) fn set_instruction_pointer(context: &mut ucontext_t, address: u64) {
    context.uc_mcontext.__pc = address;
}

pub fn register(context: &ucontext_t, number: u16) -> u64 {
    context.uc_mcontext.__gregs.get(usize::from(number)).copied().unwrap_or(0)
}

pub(super) fn set_register(context: &mut ucontext_t, number: u16, value: u64) {
    if let Some(register) = context.uc_mcontext.__gregs.get_mut(usize::from(number)) {
        *register = value;
    }
}

pub fn strip(return_address: u64) -> u64 {
    return_address
}

/// Returns `None`, since this architecture's vector registers have fixed lengths.
pub fn vector_bytes() -> Option<u64> {
    None
}

#[inline(always)]
pub fn prefetch_to_write(address: *const u64) {
    // SAFETY: a prefetch is only a hint, and never faults.
    unsafe { asm!("preld 8, {}, 0", in(reg) address, options(nostack, readonly, preserves_flags)) };
}

/// Calls `function(argument)` on another stack.
///
/// # Safety
/// `top` must be the 16-byte aligned end of memory that nothing else uses and that is large enough.
#[unsafe(naked)]
pub unsafe extern "C" fn call_on_stack(argument: *mut c_void, function: extern "C" fn(*mut c_void), top: *mut u8) {
    naked_asm!(
        "addi.d $sp, $sp, -16", "st.d $ra, $sp, 8", "st.d $fp, $sp, 0", "addi.d $fp, $sp, 16",
        "move $sp, $a2",
        "jirl $ra, $a1, 0",
        "addi.d $sp, $fp, -16", "ld.d $ra, $sp, 8", "ld.d $fp, $sp, 0", "addi.d $sp, $sp, 16",
        "ret",
    )
}

/// Expands to the instructions that store or load every callee-saved register.
macro_rules! each_preserved {
    ($word:literal) => {
        concat!(
            ".irp n, 0,1,2,3,4,5,6,7\n", $word, " $s\\n, $sp, 8 * \\n\nf", $word, " $fs\\n, $sp, 64 + 8 * \\n\n.endr\n",
            $word, " $s8, $sp, 128\n", $word, " $fp, $sp, 144\n", $word, " $ra, $sp, 152",
        )
    };
}

/// Calls `function(argument)`. Returns `false` if a signal handler [abandons](super::abandon) the call.
///
/// # Safety
/// `landing` must be writable. All code that the call reaches must tolerate being abandoned at any instruction that can
/// fault or block.
#[unsafe(naked)]
pub unsafe extern "C" fn call_abandonable(
    argument: *mut c_void,
    function: extern "C" fn(*mut c_void),
    landing: *mut u64,
) -> bool {
    naked_asm!(
        "addi.d $sp, $sp, -160", each_preserved!("st.d"), "addi.d $fp, $sp, 160",
        "st.d $sp, $a2, 0",
        "jirl $ra, $a1, 0",
        "li.d $a0, 1",
        "b {land}",
        land = sym land,
    )
}

#[unsafe(naked)]
pub(super) unsafe extern "C" fn land() {
    naked_asm!(each_preserved!("ld.d"), "addi.d $sp, $sp, 160", "ret")
}
