use core::arch::x86_64::__cpuid_count;
use core::arch::{asm, naked_asm};
use core::ffi::c_void;

use libc::ucontext_t;
use skink_unwind::arch::Register;
pub use skink_unwind::arch::X86_64 as Host;
use skink_unwind::{CodeAddress, Registers};

/// Bytes below the stack pointer that a function may use, and that CFI may point into.
pub const RED_ZONE: u64 = 128;

const SYSCALL: [u8; 2] = [0x0f, 0x05];
const MOV_EAX: u8 = 0xb8;

#[rustfmt::skip]
const BY_DWARF_NUMBER: [i32; 16] = [
    libc::REG_RAX, libc::REG_RDX, libc::REG_RCX, libc::REG_RBX,
    libc::REG_RSI, libc::REG_RDI, libc::REG_RBP, libc::REG_RSP,
    libc::REG_R8, libc::REG_R9, libc::REG_R10, libc::REG_R11,
    libc::REG_R12, libc::REG_R13, libc::REG_R14, libc::REG_R15,
];

fn get(context: &ucontext_t, register: i32) -> u64 {
    context.uc_mcontext.gregs[register as usize] as u64
}

pub fn stack_pointer(context: &ucontext_t) -> u64 {
    get(context, libc::REG_RSP)
}

pub fn instruction_pointer(context: &ucontext_t) -> u64 {
    get(context, libc::REG_RIP)
}

/// By DWARF number.
pub fn register(context: &ucontext_t, number: u16) -> u64 {
    BY_DWARF_NUMBER.get(usize::from(number)).map_or(0, |&register| get(context, register))
}

pub fn registers(context: &ucontext_t) -> Registers {
    let mut registers = Registers::new(CodeAddress::InstructionPointer(instruction_pointer(context)));
    for (number, register) in (0..).zip(BY_DWARF_NUMBER) {
        registers.set(Register(number), get(context, register));
    }
    registers
}

/// Where the system call that the thread has just left returns to, also if the kernel is restarting it.
pub fn system_call_return(context: &ucontext_t) -> Option<u64> {
    // `syscall` leaves its return address in rcx.
    let address = get(context, libc::REG_RCX);
    [0, SYSCALL.len() as u64].contains(&address.wrapping_sub(instruction_pointer(context))).then_some(address)
}

/// Whether the thread has just left a system call with `EINTR`.
pub fn was_interrupted(context: &ucontext_t) -> bool {
    system_call_return(context) == Some(instruction_pointer(context))
        && get(context, libc::REG_RAX) as i64 == -i64::from(libc::EINTR)
}

/// The number of the system call that ends at `end`, if the instruction before it gives one.
pub fn system_call_number(end: u64, memory: &mut impl skink_unwind::Memory) -> Option<i32> {
    let [_, MOV_EAX, number @ .., a, b] = memory.word(end.wrapping_sub(8))?.to_le_bytes() else { return None };
    ([a, b] == SYSCALL).then_some(i32::from_le_bytes(number))
}

/// Makes a thread for which [`was_interrupted`] holds repeat its call. The arguments are still in place.
pub fn repeat_system_call(context: &mut ucontext_t, number: i32) {
    context.uc_mcontext.gregs[libc::REG_RIP as usize] -= SYSCALL.len() as i64;
    context.uc_mcontext.gregs[libc::REG_RAX as usize] = number.into();
}

#[inline(always)]
pub fn prefetch_to_write(address: *const u64) {
    // SAFETY: it is only a hint, which no address can make fault.
    unsafe { asm!("prefetchw [{}]", in(reg) address, options(nostack, readonly, preserves_flags)) };
}

/// Slow in a virtual machine: ask once.
pub fn has_protection_keys() -> bool {
    const OSPKE: u32 = 1 << 4;
    __cpuid_count(0, 0).eax >= 7 && __cpuid_count(7, 0).ecx & OSPKE != 0
}

/// A handler starts with no access to memory that has a protection key, as V8's code may. The kernel
/// puts the thread's own rights back when the handler returns.
///
/// # Safety
/// [`has_protection_keys`] must hold.
pub unsafe fn open_protection_keys() {
    // SAFETY: the caller has checked that the instruction exists.
    unsafe { asm!("wrpkru", in("eax") 0, in("ecx") 0, in("edx") 0, options(nostack)) };
}

/// Calls `function(argument)` on another stack.
///
/// # Safety
/// `top` must be the 16-byte aligned end of memory that nothing else uses and that is large enough.
#[unsafe(naked)]
pub unsafe extern "C" fn call_on_stack(argument: *mut c_void, function: extern "C" fn(*mut c_void), top: *mut u8) {
    naked_asm!("push rbp", "mov rbp, rsp", "mov rsp, rdx", "call rsi", "leave", "ret")
}

/// Calls `function(argument)` and returns true, unless a signal handler [abandons](abandon) the call.
///
/// # Safety
/// `landing` must be writable. Whatever the call reaches must be fit to be left at any instruction that
/// can fault or wait.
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
