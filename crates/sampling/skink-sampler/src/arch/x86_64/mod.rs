//! The signal context and the stack switches of x86_64.

use core::arch::x86_64::__cpuid_count;
use core::arch::{asm, naked_asm};
use core::ffi::c_void;

use libc::ucontext_t;
use skink_unwind::Memory;
use skink_wire::WaitRequest;

use crate::handler::LiveMemory;

pub const REGISTERS: u16 = 16;

/// Bytes below the stack pointer that a function may use, and that CFI may point into.
pub const RED_ZONE: u64 = 128;

const SYSCALL: [u8; 2] = [0x0f, 0x05];
const SYSCALL_BYTES: u64 = SYSCALL.len() as u64;
const MOV_EAX: u8 = 0xb8;

#[rustfmt::skip]
const BY_DWARF_NUMBER: [i32; REGISTERS as usize] = [
    libc::REG_RAX, libc::REG_RDX, libc::REG_RCX, libc::REG_RBX,
    libc::REG_RSI, libc::REG_RDI, libc::REG_RBP, libc::REG_RSP,
    libc::REG_R8, libc::REG_R9, libc::REG_R10, libc::REG_R11,
    libc::REG_R12, libc::REG_R13, libc::REG_R14, libc::REG_R15,
];

fn get(context: &ucontext_t, register: i32) -> u64 {
    context.uc_mcontext.gregs[register as usize] as u64
}

pub fn instruction_pointer(context: &ucontext_t) -> u64 {
    get(context, libc::REG_RIP)
}

/// Reads a register by its DWARF number.
pub fn register(context: &ucontext_t, number: u16) -> u64 {
    BY_DWARF_NUMBER.get(usize::from(number)).map_or(0, |&register| get(context, register))
}

/// Returns the return address of the system call that the thread has just left, even if the kernel is restarting that
/// call. Returns `None` if the thread was interrupted elsewhere.
pub fn system_call_return(context: &ucontext_t) -> Option<u64> {
    // `syscall` leaves its return address in rcx.
    let address = get(context, libc::REG_RCX);
    [0, SYSCALL_BYTES].contains(&address.wrapping_sub(instruction_pointer(context))).then_some(address)
}

/// Whether the thread has just left a system call with `EINTR`.
pub fn was_interrupted(context: &ucontext_t) -> bool {
    system_call_return(context) == Some(instruction_pointer(context))
        && get(context, libc::REG_RAX) as i64 == -i64::from(libc::EINTR)
}

pub const OVERWRITES_FIRST_ARGUMENT: bool = false;

/// Returns the number of the system call to repeat, for a thread for which [`was_interrupted`] holds. Returns `None` if
/// the call cannot be repeated.
///
/// The call's result has overwritten its number. So the number comes from what the recorder has `seen`, or else from
/// the instruction before the call.
pub fn resumption(context: &ucontext_t, seen: Option<&WaitRequest>, _announced: Option<u64>) -> Option<u64> {
    let in_code = || {
        let before = LiveMemory::checked().word(instruction_pointer(context).wrapping_sub(8))?;
        let [_, MOV_EAX, number @ .., a, b] = before.to_le_bytes() else { return None };
        ([a, b] == SYSCALL).then_some(i32::from_le_bytes(number).into())
    };
    let number: Option<i64> = seen.map(|seen| seen.system_call.into()).or_else(in_code);
    // `close` closes its descriptor even if it is interrupted, so it must not be repeated.
    number.filter(|&number| number != libc::SYS_close)?.try_into().ok()
}

pub fn resume(context: &mut ucontext_t, number: u64) {
    context.uc_mcontext.gregs[libc::REG_RIP as usize] -= SYSCALL_BYTES as i64;
    context.uc_mcontext.gregs[libc::REG_RAX as usize] = number.cast_signed();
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
    unsafe { asm!("prefetchw [{}]", in(reg) address, options(nostack, readonly, preserves_flags)) };
}

/// `cpuid` is slow in a virtual machine, so callers should cache the result.
pub fn has_protection_keys() -> bool {
    const OSPKE: u32 = 1 << 4;
    __cpuid_count(0, 0).eax >= 7 && __cpuid_count(7, 0).ecx & OSPKE != 0
}

/// Gives the handler access to memory that has a protection key, as V8's code may. A handler starts without that
/// access. The kernel restores the thread's own rights when the handler returns.
///
/// # Safety
/// [`has_protection_keys`] must hold.
pub unsafe fn open_protection_keys() {
    // SAFETY: the caller has checked that the instruction exists.
    unsafe { asm!("wrpkru", in("eax") 0, in("ecx") 0, in("edx") 0, options(nostack)) };
}

/// Clears the alignment-check flag, which a handler must do first. A handler inherits that flag, and HotSpot sets it
/// for a moment to tell a 386 from a 486. The kernel restores the flag when the handler returns.
#[inline(always)]
pub fn allow_unaligned_access() {
    const ALIGNMENT_CHECK: u32 = 18;
    // SAFETY: the instructions change only that flag, and leave the stack as it was.
    unsafe { asm!("pushfq", "btr dword ptr [rsp], {}", "popfq", const ALIGNMENT_CHECK) };
}

/// Calls `function(argument)` on another stack.
///
/// # Safety
/// `top` must be the 16-byte aligned end of memory that nothing else uses and that is large enough.
#[unsafe(naked)]
pub unsafe extern "C" fn call_on_stack(argument: *mut c_void, function: extern "C" fn(*mut c_void), top: *mut u8) {
    naked_asm!("push rbp", "mov rbp, rsp", "mov rsp, rdx", "call rsi", "leave", "ret")
}

/// Calls `function(argument)`. Returns `false` if a signal handler [abandons](abandon) the call.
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
        "push rbp", "mov rbp, rsp",
        "push rbx", "push r12", "push r13", "push r14", "push r15", "push rax",
        "mov [rdx], rsp",
        "call rsi",
        "mov eax, 1",
        "jmp {land}",
        land = sym land,
    )
}

#[unsafe(naked)]
unsafe extern "C" fn land() {
    naked_asm!("pop rcx", "pop r15", "pop r14", "pop r13", "pop r12", "pop rbx", "pop rbp", "ret")
}

/// Makes the [`call_abandonable`] that wrote `landing` return false when the handler returns.
pub fn abandon(context: &mut ucontext_t, landing: u64) {
    for (register, value) in [(libc::REG_RSP, landing), (libc::REG_RAX, 0), (libc::REG_RIP, land as *const () as u64)] {
        context.uc_mcontext.gregs[register as usize] = value as i64;
    }
}
