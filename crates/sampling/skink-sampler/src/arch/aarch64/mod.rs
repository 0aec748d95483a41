//! The signal context and the stack switches of aarch64.

use core::arch::{asm, naked_asm};
use core::ffi::c_void;

use libc::ucontext_t;

/// `svc #0`
pub(super) const SYSTEM_CALL: u32 = 0xd400_0001;
/// The register that holds a system call's number. All registers in this module are DWARF numbers.
pub(super) const SYSTEM_CALL_NUMBER: u16 = 8;
pub(super) const FIRST_ARGUMENT: u16 = 0;

pub fn instruction_pointer(context: &ucontext_t) -> u64 {
    context.uc_mcontext.pc
}

pub(super) fn set_instruction_pointer(context: &mut ucontext_t, address: u64) {
    context.uc_mcontext.pc = address;
}

pub fn register(context: &ucontext_t, number: u16) -> u64 {
    let machine = &context.uc_mcontext;
    *machine.regs.get(usize::from(number)).unwrap_or(&machine.sp)
}

pub(super) fn set_register(context: &mut ucontext_t, number: u16, value: u64) {
    let machine = &mut context.uc_mcontext;
    *machine.regs.get_mut(usize::from(number)).unwrap_or(&mut machine.sp) = value;
}

/// Removes the pointer authentication code. Only the processor knows how many bits the kernel has left for that.
#[inline]
pub fn strip(mut return_address: u64) -> u64 {
    // SAFETY: this is `xpaclri`, which changes only x30, and is a no-op on a processor without pointer authentication.
    unsafe { asm!("hint #7", inout("x30") return_address, options(nomem, nostack, preserves_flags, pure)) };
    return_address
}

pub fn vector_bytes() -> Option<u64> {
    const PR_SVE_GET_VL: i32 = 51;
    // SAFETY: no pointers.
    let setting = unsafe { libc::syscall(libc::SYS_prctl, PR_SVE_GET_VL, 0usize, 0usize, 0usize, 0usize) };
    u64::try_from(setting).ok().map(|setting| setting & 0xffff)
}

#[inline(always)]
pub fn prefetch_to_write(address: *const u64) {
    // SAFETY: a prefetch is only a hint, and never faults.
    unsafe { asm!("prfm pstl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags)) };
}

/// Calls `function(argument)` on another stack.
///
/// # Safety
/// `top` must be the 16-byte aligned end of memory that nothing else uses and that is large enough.
#[unsafe(naked)]
pub unsafe extern "C" fn call_on_stack(argument: *mut c_void, function: extern "C" fn(*mut c_void), top: *mut u8) {
    naked_asm!(
        "stp x29, x30, [sp, -16]!", "mov x29, sp",
        "mov sp, x2",
        "blr x1",
        "mov sp, x29", "ldp x29, x30, [sp], 16",
        "ret",
    )
}

/// Expands to the instructions that store or load every callee-saved register.
macro_rules! each_preserved {
    ($pair:literal) => {
        concat!(
            $pair, " x29, x30, [sp]\n", $pair, " x19, x20, [sp, 16]\n", $pair, " x21, x22, [sp, 32]\n",
            $pair, " x23, x24, [sp, 48]\n", $pair, " x25, x26, [sp, 64]\n", $pair, " x27, x28, [sp, 80]\n",
            $pair, " d8, d9, [sp, 96]\n", $pair, " d10, d11, [sp, 112]\n", $pair, " d12, d13, [sp, 128]\n",
            $pair, " d14, d15, [sp, 144]",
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
        "sub sp, sp, 160", each_preserved!("stp"), "mov x29, sp",
        "str x29, [x2]",
        "blr x1",
        "mov w0, 1",
        "b {land}",
        land = sym land,
    )
}

#[unsafe(naked)]
pub(super) unsafe extern "C" fn land() {
    naked_asm!(each_preserved!("ldp"), "add sp, sp, 160", "ret")
}
