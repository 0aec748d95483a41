//! The one message from the recorder to a target. It travels inside a signal to a waiting thread.

use bytemuck::{Pod, Zeroable};

/// `SIGURG`, the sampler's signal. It does not queue, and it is ignored by default, so one that stays pending while
/// blocked or across `exec` does no harm.
pub const USUAL_SIGNAL: i32 = 23;

/// `SIGWINCH`, the sampler's signal in a process that uses `SIGURG` itself. It too is ignored by default.
///
/// The kernel drops a signal that is sent to a thread which has the same one pending. Programs send `SIGURG` to their
/// threads, as Go does. `SIGWINCH` goes to whole processes, and those signals are kept apart from a thread's.
pub const SPARE_SIGNAL: i32 = 28;

/// Asks a thread that is blocked in a system call for its stack. It is laid out as a `siginfo_t`, of
/// which the kernel delivers the first 48 bytes.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct WaitRequest {
    /// The kernel fills this in.
    signal: i32,
    magic: u32,
    code: i32,
    /// A hash of the call's arguments after the first.
    digest: u32,
    pub id: u32,
    /// The call that the thread was seen in, so that the handler can resume it, or -1 for none.
    pub system_call: i16,
    /// The low bits of the thread's count of voluntary context switches.
    switches: u16,
    pub stack_pointer: u64,
    pub instruction_pointer: u64,
    /// The handler needs this because, on most architectures, the call's result overwrites it.
    pub first_argument: u64,
    rest: [u64; 10],
}

/// A blocked thread, as `/proc` shows it.
pub struct SeenWait {
    pub system_call: i16,
    pub arguments: [u64; 6],
    pub stack_pointer: u64,
    pub instruction_pointer: u64,
    pub switches: u64,
}

fn digest(arguments: [u64; 5]) -> u32 {
    let mix =
        |hash: u64, argument: &u64| (hash.rotate_left(29) ^ argument).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (arguments.iter().fold(0, mix) >> 32) as u32
}

impl WaitRequest {
    const MAGIC: u32 = u32::from_be_bytes(*b"sknk");
    /// With most other codes, the kernel takes two fields for a process and a user, and rewrites them for another namespace.
    const SI_SIGIO: i32 = -5;

    pub fn new(id: u32, seen: &SeenWait) -> Self {
        let [first_argument, others @ ..] = seen.arguments;
        WaitRequest {
            signal: 0,
            magic: Self::MAGIC,
            code: Self::SI_SIGIO,
            digest: digest(others),
            id,
            system_call: seen.system_call,
            switches: seen.switches as u16,
            stack_pointer: seen.stack_pointer,
            instruction_pointer: seen.instruction_pointer,
            first_argument,
            rest: [0; _],
        }
    }

    /// Whether the call that was seen has this number, and these arguments after its first.
    pub fn is_of(&self, system_call: i64, others: [u64; 5]) -> bool {
        i64::from(self.system_call) == system_call && self.digest == digest(others)
    }

    pub fn has_switches(&self, switches: u64) -> bool {
        self.switches == switches as u16
    }

    /// Whether a `siginfo_t` read as this type really is one.
    pub fn is_genuine(&self) -> bool {
        self.code == Self::SI_SIGIO && self.magic == Self::MAGIC
    }
}
