//! What aarch64, riscv64 and loongarch64 have in common.

use libc::ucontext_t;
use skink_unwind::Memory;
use skink_unwind::arch::Arch;
use skink_wire::WaitRequest;

use super::machine::{self, FIRST_ARGUMENT, SYSTEM_CALL, SYSTEM_CALL_NUMBER};
use super::{Host, instruction_pointer, register};
use crate::handler::LiveMemory;

pub const REGISTERS: u16 = 32;

pub const OVERWRITES_FIRST_ARGUMENT: bool = true;

/// None of these architectures has a red zone.
pub const RED_ZONE: u64 = 0;

/// Returns the return address of the system call that the thread has just left, even if the kernel is restarting that
/// call. Returns `None` if the thread was interrupted elsewhere.
pub fn system_call_return(context: &ucontext_t) -> Option<u64> {
    let (next, mut memory) = (instruction_pointer(context), LiveMemory::checked());
    let ends_at = |end: &u64| memory.word(end.wrapping_sub(8)).is_some_and(|word| (word >> 32) as u32 == SYSTEM_CALL);
    [next, next.wrapping_add(4)].into_iter().find(ends_at)
}

/// Whether the thread has just left a system call with `EINTR`.
pub fn was_interrupted(context: &ucontext_t) -> bool {
    register(context, FIRST_ARGUMENT) as i64 == -i64::from(libc::EINTR)
        && system_call_return(context) == Some(instruction_pointer(context))
}

#[derive(Clone, Copy)]
pub enum Resumption {
    Repeat { first_argument: u64 },
    /// Return as if woken, which a futex wait may do spuriously at any time.
    Wake,
}

/// Decides how a thread for which [`was_interrupted`] holds can continue as if it had not been interrupted.
///
/// The call's result has overwritten its first argument. That argument can be recovered if this is the very call that
/// the recorder has `seen`, or if an interposer has `announced` it.
pub fn resumption(context: &ucontext_t, seen: Option<&WaitRequest>, announced: Option<u64>) -> Option<Resumption> {
    let number = register(context, SYSTEM_CALL_NUMBER) as i64;
    let others = [1, 2, 3, 4, 5].map(|index| register(context, FIRST_ARGUMENT + index));
    let ([second, ..], seen) = (others, seen.filter(|seen| seen.is_of(number, others)));
    // A loop may wait for different locks or descriptors with all other arguments equal, so the count of context
    // switches must match too. A loop always sleeps on the same clock.
    let is_same = |seen: &&WaitRequest| number == libc::SYS_clock_nanosleep || seen.has_switches(voluntary_switches());
    let first_argument = match (number, seen.filter(is_same)) {
        // `close` closes its descriptor even if it is interrupted, so it must not be repeated.
        (libc::SYS_close, _) => return None,
        (_, Some(seen)) => seen.first_argument,
        (libc::SYS_epoll_pwait | libc::SYS_ppoll, _) => announced?,
        // A relative sleep takes equally long on any clock that follows real time.
        (libc::SYS_clock_nanosleep, _) if second == 0 => libc::CLOCK_MONOTONIC as u64,
        (libc::SYS_futex, _) if [libc::FUTEX_WAIT, libc::FUTEX_WAIT_BITSET].contains(&(second as i32 & libc::FUTEX_CMD_MASK)) => {
            return Some(Resumption::Wake);
        }
        _ => return None,
    };
    Some(Resumption::Repeat { first_argument })
}

pub fn resume(context: &mut ucontext_t, resumption: Resumption) {
    let Resumption::Repeat { first_argument } = resumption else {
        return machine::set_register(context, FIRST_ARGUMENT, 0);
    };
    machine::set_instruction_pointer(context, instruction_pointer(context).wrapping_sub(4));
    machine::set_register(context, FIRST_ARGUMENT, first_argument);
}

/// Makes the `call_abandonable` that wrote `landing` return false when the handler returns.
pub fn abandon(context: &mut ucontext_t, landing: u64) {
    machine::set_register(context, Host::STACK_POINTER.0, landing);
    machine::set_register(context, FIRST_ARGUMENT, 0);
    machine::set_instruction_pointer(context, machine::land as *const () as u64);
}

fn voluntary_switches() -> u64 {
    // SAFETY: zeros are a valid `rusage`, and the call only fills it in.
    unsafe {
        let mut usage: libc::rusage = core::mem::zeroed();
        libc::syscall(libc::SYS_getrusage, libc::RUSAGE_THREAD, &mut usage);
        usage.ru_nvcsw as u64
    }
}

pub fn has_protection_keys() -> bool {
    const HWCAP2_MTE: u64 = 1 << 18;
    // SAFETY: no pointers.
    cfg!(target_arch = "aarch64") && unsafe { libc::getauxval(libc::AT_HWCAP2) } & HWCAP2_MTE != 0
}

/// Does nothing, since a program cannot turn on alignment checks on these architectures.
pub fn allow_unaligned_access() {}

/// Turns off memory tag checks until the handler returns.
///
/// # Safety
/// [`has_protection_keys`] must hold.
pub unsafe fn open_protection_keys() {
    #[cfg(target_arch = "aarch64")]
    // SAFETY: this is `msr tco, #1`, which every processor with memory tags has.
    unsafe {
        core::arch::asm!(".inst 0xd503419f", options(nostack, preserves_flags));
    }
}
