//! The one message that goes the other way: from the recorder to a waiting thread, inside a signal.

use bytemuck::{Pod, Zeroable};

/// Asks a thread that is blocked in a system call for its stack. It is laid out as a `siginfo_t`, of
/// which the kernel delivers the first 48 bytes.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct WaitRequest {
    signal: i32,
    magic: u32,
    code: i32,
    padding: u32,
    pub id: u32,
    /// The call that the thread was seen in, so that the handler can resume it; -1 for none.
    pub system_call: i32,
    pub stack_pointer: u64,
    pub instruction_pointer: u64,
    rest: [u64; 11],
}

impl WaitRequest {
    /// `SIGURG`, the sampler's signal. It does not queue, and it is ignored by default, so one that
    /// stays pending while blocked or across `exec` does no harm.
    pub const SIGNAL: i32 = 23;

    const MAGIC: u32 = u32::from_be_bytes(*b"sknk");
    const SI_QUEUE: i32 = -1;

    pub fn new(id: u32, system_call: i32, stack_pointer: u64, instruction_pointer: u64) -> Self {
        WaitRequest {
            signal: Self::SIGNAL,
            magic: Self::MAGIC,
            code: Self::SI_QUEUE,
            id,
            system_call,
            stack_pointer,
            instruction_pointer,
            ..Zeroable::zeroed()
        }
    }

    /// Whether a `siginfo_t` read as this type really is one.
    pub fn is_genuine(&self) -> bool {
        self.code == Self::SI_QUEUE && self.magic == Self::MAGIC
    }
}
