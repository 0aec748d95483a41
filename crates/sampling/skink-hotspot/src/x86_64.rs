//! The frames and the instruction sequences that HotSpot generates for x86_64.

use skink_unwind::arch::Register;

/// The slots of an interpreted frame, as distances from its frame pointer.
pub mod slot {
    pub const RETURN_ADDRESS: i64 = 8;
    /// The caller's stack pointer from before the callee made room for its locals.
    pub const CALLERS_STACK_POINTER: i64 = -8;
    /// The frame's stack pointer while it calls a Java method, and otherwise 0.
    pub const STACK_POINTER_AT_CALL: i64 = -16;
    pub const METHOD: i64 = -24;
    pub const BYTECODE_POINTER: i64 = -64;
    /// The frame is complete once the stack pointer has reached this slot.
    pub const LAST: i64 = -72;
}

pub const RAX: Register = Register(0);
pub const RBX: Register = Register(3);
pub const RBP: Register = Register(6);
pub const RSP: Register = Register(7);
/// The interpreter's pointer into the bytecode. During a call it holds the caller's stack pointer, and during a return
/// the return address.
pub const R13: Register = Register(13);

/// How many bytes on each side of an address the functions here look at. A blob has a header before its code.
pub const CONTEXT_BYTES: usize = 18;

/// How much of a compiled method's frame is on the stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameState {
    /// Only the return address.
    Absent,
    /// The return address and the caller's frame pointer.
    Record,
    /// All of its size, but the caller's frame pointer is still in its register.
    Allocated,
    Complete,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Call {
    To(u64),
    Indirect,
}

/// Returns the call that ends at `address`. `before` is the code up to there.
pub fn call_before(before: &[u8], address: u64) -> Option<Call> {
    match *before {
        // mov r10, TARGET; call r10
        [.., 0x49, 0xba, a, b, c, d, e, f, g, h, 0x41, 0xff, 0xd2] => {
            Some(Call::To(u64::from_le_bytes([a, b, c, d, e, f, g, h])))
        }
        [.., 0xe8, a, b, c, d] => {
            Some(Call::To(address.wrapping_add_signed(i32::from_le_bytes([a, b, c, d]).into())))
        }
        // call REGISTER
        [.., 0xff, 0xd0..=0xd7] => Some(Call::Indirect),
        _ => None,
    }
}

/// `prologue` is the code that has run since the method's entry.
pub fn state_in_prologue(prologue: &[u8], frame_bytes: u64) -> FrameState {
    // These end in `sub rsp, SIZE`.
    let subtracts = |code: &[u8], bytes: u64| match *code {
        [.., 0x48, 0x83, 0xec, size] => u64::from(size) + bytes == frame_bytes,
        [.., 0x48, 0x81, 0xec, a, b, c, d] => {
            u64::from(u32::from_le_bytes([a, b, c, d])) + bytes == frame_bytes
        }
        _ => false,
    };
    let mut prefixes = (0..=prologue.len()).filter_map(|length| prologue.get(..length));
    if subtracts(prologue, 8) {
        return FrameState::Allocated;
    }
    if prefixes.any(|prefix| subtracts(prefix, 8) || subtracts(prefix, 16)) {
        return FrameState::Complete;
    }
    // C2 leaves out a subtraction of 0, so a frame of 16 bytes may be complete after the push.
    let has_pushed = |prefix: &[u8]| matches!(prefix, [0x55] | [.., 0x89, 0x84, 0x24, _, _, _, _, 0x55]);
    let has_just_pushed = matches!(prologue, [.., 0x55] | [.., 0x55, 0x48, 0x8b, 0xec]);
    if has_just_pushed || (0..=prologue.len()).filter_map(|length| prologue.get(..length)).any(has_pushed) {
        FrameState::Record
    } else {
        FrameState::Absent
    }
}

/// Returns the state after the prologue, from the code `before` and `after` the next instruction's address.
pub fn state_in_body(before: &[u8], after: &[u8]) -> FrameState {
    // A return polls for a safepoint after the frame is gone. Its slow path stores an address in the thread, which r15
    // points to, and jumps.
    let stores_and_jumps =
        |code: Option<&[u8]>| matches!(code, Some([0x4d, 0x89, 0x97, _, _, 0, 0, 0xe9, ..]));
    match (before, after) {
        // pop rbp; but not as one of several registers that a stub restores
        ([.., 0x48, 0x83, 0xc4, _] | [.., 0x48, 0x81, 0xc4, _, _, _, _], [0x5d, ..])
        | (_, [0x5d, 0x49, 0x3b, ..] | [0x5d, 0xc3 | 0xe9, ..]) => FrameState::Record,
        // add rsp, SIZE; pop rbp
        ([.., 0x48, 0x83, 0xc4, _, 0x5d] | [.., 0x48, 0x81, 0xc4, _, _, _, _, 0x5d], _)
        // cmp rsp, [r15 + POLL]
        | (_, [0x49, 0x3b, 0x67 | 0xa7, ..])
        // ret, with or without a conditional jump before it
        | (_, [0xc3, ..] | [0x0f, 0x80..=0x8f, _, _, _, _, 0xc3, ..])
        // leave; cmp [r15 + PENDING_EXCEPTION], 0
        | ([.., 0xc9], [0x49, 0x81 | 0x83, 0x7f, ..])
        | ([.., 0x4d, 0x89, 0x97, _, _, 0, 0], [0xe9, ..]) => FrameState::Absent,
        _ if stores_and_jumps(Some(after)) => FrameState::Absent,
        // mov r10, ADDRESS, or lea r10, [ADDRESS]
        (_, [0x49, 0xba, ..]) if stores_and_jumps(after.get(10..)) => FrameState::Absent,
        (_, [0x4c, 0x8d, 0x15, ..]) if stores_and_jumps(after.get(7..)) => FrameState::Absent,
        _ => FrameState::Complete,
    }
}

/// Whether the address is in a stub that a compiled method calls to reach an interpreted one: `mov rbx, METHOD; jmp`.
pub fn is_in_call_stub(before: &[u8], after: &[u8]) -> bool {
    matches!((before, after), (_, [0x48, 0xbb, ..]) | ([.., 0x48, 0xbb, _, _, _, _, _, _, _, _], [0xe9, ..]))
}

/// Returns how many bytes the instructions at the start of `after` pop. C1 pushes the arguments of some stubs on top of
/// its frame, and pops them after the call.
pub fn popped_bytes(after: &[u8]) -> u64 {
    match after {
        [0x58..=0x5f, rest @ ..] | [0x41, 0x58..=0x5f, rest @ ..] => 8 + popped_bytes(rest),
        _ => 0,
    }
}

/// How far an adapter between compiled code and the interpreter has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AdapterPhase {
    /// r13 still has whatever the caller left there.
    Entered,
    /// It is saving registers, to have its caller's call patched. r13 points to the return address.
    Patching,
    /// It is making room for the arguments. r13 has the caller's stack pointer.
    Moving,
}

/// `before` is the adapter's code up to the next instruction. The last instruction that sets r13 or rsp decides.
pub fn adapter_phase(before: &[u8]) -> AdapterPhase {
    let phase = |code: &[u8]| match code {
        // pop rax; mov r13, rsp. Or lea r13, [rsp + 8].
        [.., 0x58, 0x4c, 0x8b, 0xec] | [.., 0x4c, 0x8d, 0x6c, 0x24, 0x08] => Some(AdapterPhase::Moving),
        [.., 0x4c, 0x8b, 0xec] => Some(AdapterPhase::Patching),
        // mov rsp, r13. Or the jump that ends the adapter for the other direction.
        [.., 0x49, 0x8b, 0xe5] | [.., 0x41, 0xff, 0xe3] => Some(AdapterPhase::Entered),
        _ => None,
    };
    (0..=before.len()).rev().find_map(|length| phase(before.get(..length)?)).unwrap_or(AdapterPhase::Entered)
}
