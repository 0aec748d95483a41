//! The signal context and the stack switches of riscv64.

use core::arch::{asm, naked_asm};
use core::ffi::c_void;

use libc::ucontext_t;

/// `ecall`
pub(super) const SYSTEM_CALL: u32 = 0x0000_0073;
/// The registers a7 and a0. All registers in this module are DWARF numbers.
pub(super) const SYSTEM_CALL_NUMBER: u16 = 17;
pub(super) const FIRST_ARGUMENT: u16 = 10;

/// The signal context stores the instruction pointer in the slot of the `zero` register.
pub fn instruction_pointer(context: &ucontext_t) -> u64 {
    register(context, 0)
}

pub(super) fn set_instruction_pointer(context: &mut ucontext_t, address: u64) {
    set_register(context, 0, address);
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

pub fn vector_bytes() -> Option<u64> {
    const PR_RISCV_V_GET_CONTROL: i32 = 70;
    const IS_ON: i64 = 2;
    // SAFETY: the call takes no pointers. `vlenb` is read only if the kernel has just said that this thread may use
    // vectors.
    unsafe {
        let control = libc::syscall(libc::SYS_prctl, PR_RISCV_V_GET_CONTROL, 0usize, 0usize, 0usize, 0usize);
        (control >= 0 && control & 3 == IS_ON).then(|| {
            let bytes;
            asm!("csrr {}, 0xc22", out(reg) bytes, options(nomem, nostack));
            bytes
        })
    }
}

#[inline(always)]
pub fn prefetch_to_write(address: *const u64) {
    // SAFETY: this is `prefetch.w`, which never faults, and which is a no-op on older processors.
    unsafe { asm!("ori zero, {}, 3", in(reg) address, options(nostack, readonly, preserves_flags)) };
}

/// Calls `function(argument)` on another stack.
///
/// # Safety
/// `top` must be the 16-byte aligned end of memory that nothing else uses and that is large enough.
#[unsafe(naked)]
pub unsafe extern "C" fn call_on_stack(argument: *mut c_void, function: extern "C" fn(*mut c_void), top: *mut u8) {
    naked_asm!(
        "addi sp, sp, -16", "sd ra, 8(sp)", "sd s0, 0(sp)", "addi s0, sp, 16",
        "mv sp, a2",
        "jalr a1",
        "addi sp, s0, -16", "ld ra, 8(sp)", "ld s0, 0(sp)", "addi sp, sp, 16",
        "ret",
    )
}

/// Expands to the instructions that store or load every callee-saved register. They enable the D extension, because a
/// naked function is assembled without the target's extensions.
macro_rules! each_preserved {
    ($word:literal) => {
        concat!(
            ".option push\n.option arch, +d\n.irp n, 0,1,2,3,4,5,6,7,8,9,10,11\n",
            $word, " s\\n, 192 - 8 * \\n(sp)\nf", $word, " fs\\n, 8 + 8 * \\n(sp)\n.endr\n.option pop\n",
            $word, " ra, 200(sp)",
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
        "addi sp, sp, -208", each_preserved!("sd"), "addi s0, sp, 208",
        "sd sp, 0(a2)",
        "jalr a1",
        "li a0, 1",
        "tail {land}",
        land = sym land,
    )
}

#[unsafe(naked)]
pub(super) unsafe extern "C" fn land() {
    naked_asm!(each_preserved!("ld"), "addi sp, sp, 208", "ret")
}
