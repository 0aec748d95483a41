//! Lays out a call on a stopped thread's stack, with the signal frame by which the thread returns to what it was doing.
//!
//! The frame is the kernel's `struct rt_sigframe` for x86_64.

use std::arch::x86_64::__cpuid_count;

use crate::os::ptrace::Registers;

/// The bytes below the stack pointer that a function may use without moving it.
const RED_ZONE_BYTES: u64 = 128;
const FRAME_BYTES: u64 = 440;
const DIRECTION_FLAG: u64 = 1 << 10;
const SYSCALL_INSTRUCTION_BYTES: u64 = 2;
const NO_SYSTEM_CALL: u64 = u64::MAX;

/// A system call's result that has the kernel restart it, unless a signal handler runs first.
const ERESTARTNOHAND: i64 = -514;
/// The results by which the kernel marks a call that it is about to restart.
const RESTARTS: [i64; 4] = [-512, -513, ERESTARTNOHAND, -516];

/// `UC_FP_XSTATE`, `UC_SIGCONTEXT_SS` and `UC_STRICT_RESTORE_SS`.
const CONTEXT_FLAGS: u64 = 7;
/// With flags that are not valid, `sigreturn` leaves the thread's signal stack as it is.
const KEEP_SIGNAL_STACK: u64 = 3;

/// Where the `xsave` area has the bytes that are left to software, and the mask of the components that are in use.
const SOFTWARE_BYTES: usize = 464;
const IN_USE_MASK: usize = 512;
const LEAST_XSAVE_BYTES: usize = 576;
const FIRST_MAGIC: u32 = 0x4650_5853;
const LAST_MAGIC: u32 = 0x4650_5845;
/// The component with the tiles of AMX. A thread's signal frames have it only once the thread has used it.
const TILE_DATA: u64 = 1 << 18;

pub enum Argument<'a> {
    Number(u64),
    /// A C string. A call has at most one.
    Text(&'a str),
}

pub struct Call<'a> {
    pub function: u64,
    /// At most two.
    pub arguments: &'a [Argument<'a>],
    /// The address of code that makes the system call `rt_sigreturn`.
    pub sigreturn: u64,
}

/// Some calls, such as `epoll_wait`, fail with `EINTR` merely because their thread was stopped. This has them restarted.
pub fn as_if_not_interrupted(registers: Registers) -> Registers {
    // `close` has taken effect even then.
    let can_restart = ![NO_SYSTEM_CALL, libc::SYS_close as u64].contains(&registers.orig_rax);
    let is_interrupted = can_restart && registers.rax as i64 == -i64::from(libc::EINTR);
    Registers { rax: if is_interrupted { ERESTARTNOHAND as u64 } else { registers.rax }, ..registers }
}

/// Returns whether the thread was stopped while it waited in a system call.
pub fn is_in_wait(registers: &Registers) -> bool {
    registers.orig_rax != NO_SYSTEM_CALL && RESTARTS.contains(&(registers.rax as i64))
}

impl Call<'_> {
    /// Returns the registers that begin the call, and the bytes to write at their stack pointer.
    pub fn lay_out(
        &self,
        stopped: &Registers,
        extended_state: Vec<u8>,
        blocked_signals: u64,
    ) -> (Vec<u8>, Registers) {
        let mut text = Vec::new();
        for argument in self.arguments {
            if let Argument::Text(own) = argument {
                text = [own.as_bytes(), &[0]].concat();
            }
        }
        let state = for_signal_frame(extended_state);
        let text_address = stopped.rsp - RED_ZONE_BYTES - text.len() as u64;
        let state_address = (text_address - state.len() as u64) & !63;
        let frame_address = ((state_address - FRAME_BYTES) & !15) - 8;

        let Registers {
            r8, r9, r10, r11, r12, r13, r14, r15, rdi, rsi, rbp, rbx, rdx, rcx, rsp, eflags, ..
        } = *stopped;
        let (rax, rip) = if is_in_wait(stopped) {
            (stopped.orig_rax, stopped.rip - SYSCALL_INSTRUCTION_BYTES)
        } else {
            (stopped.rax, stopped.rip)
        };
        let head = [self.sigreturn, CONTEXT_FLAGS, 0, 0, KEEP_SIGNAL_STACK, 0];
        let general =
            [r8, r9, r10, r11, r12, r13, r14, r15, rdi, rsi, rbp, rbx, rdx, rax, rcx, rsp, rip, eflags];
        let rest = [
            stopped.cs | stopped.ss << 48,
            0,
            0,
            0,
            0,
            state_address,
            0,
            0,
            0,
            0,
            0,
            0,
            0,
            0,
            blocked_signals,
        ];
        let mut bytes =
            Vec::from_iter(head.into_iter().chain(general).chain(rest).flat_map(u64::to_le_bytes));
        for (address, part) in [(state_address, state), (text_address, text)] {
            bytes.resize((address - frame_address) as usize, 0);
            bytes.extend(part);
        }

        let [rdi, rsi] = [0, 1].map(|index| match self.arguments.get(index) {
            Some(Argument::Number(number)) => *number,
            Some(Argument::Text(_)) => text_address,
            None => 0,
        });
        let (rip, rsp, eflags) = (self.function, frame_address, eflags & !DIRECTION_FLAG);
        (bytes, Registers { rip, rsp, rdi, rsi, rax: 0, orig_rax: NO_SYSTEM_CALL, eflags, ..*stopped })
    }
}

/// Adds the sizes and magic numbers without which `sigreturn` would restore only the lower halves of the vector registers.
fn for_signal_frame(mut state: Vec<u8>) -> Vec<u8> {
    let word =
        |offset: usize| u64::from_le_bytes(state[offset..offset + 8].try_into().expect("it has 8 bytes"));
    // ptrace gives the mask of all the components that the kernel has enabled.
    let components = word(SOFTWARE_BYTES) & (!TILE_DATA | word(IN_USE_MASK));
    let ends = (2..64)
        .filter(|index| components >> index & 1 == 1)
        .map(|index| __cpuid_count(0xd, index))
        .map(|leaf| leaf.ebx + leaf.eax);
    let length = ends.max().unwrap_or(0).max(LEAST_XSAVE_BYTES as u32);
    let software = [FIRST_MAGIC, length + 4, components as u32, (components >> 32) as u32, length];
    state[SOFTWARE_BYTES..IN_USE_MASK].fill(0);
    state[SOFTWARE_BYTES..][..20].copy_from_slice(software.map(u32::to_le_bytes).as_flattened());
    // Kernels differ in whether they look for the last number after the stated length, or after the thread's own.
    state.extend(LAST_MAGIC.to_le_bytes());
    state[length as usize..][..4].copy_from_slice(&LAST_MAGIC.to_le_bytes());
    state
}
