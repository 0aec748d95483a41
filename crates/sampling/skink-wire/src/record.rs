//! The records. Each is a fixed struct and a trailer of bytes, whose meaning its comment gives.
//!
//! The records here apply to every process. An engine declares its own with [`records!`](crate::records), in a crate
//! that its adapter and its decoder share.

use bytemuck::{Pod, Zeroable};

use crate::ring::Priority;

/// One program in one process: `fork` and `exec` each start a new process instance.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(transparent)]
pub struct InstanceId(pub u32);

impl InstanceId {
    pub const NONE: InstanceId = InstanceId(0);
}

/// Who sent a record, and when.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Envelope {
    /// On `CLOCK_MONOTONIC`.
    pub time_ns: u64,
    pub instance: InstanceId,
    pub tid: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Prefix {
    envelope: Envelope,
    kind: u32,
    trailer_bytes: u32,
}

impl Envelope {
    pub(crate) fn prefix<R: Record>(self, trailer_bytes: usize) -> Prefix {
        Prefix { envelope: self, kind: R::KIND, trailer_bytes: trailer_bytes as u32 }
    }
}

pub trait Record: Pod {
    const KIND: u32;
    const PRIORITY: Priority;
}

/// Kinds from this one on belong to engines. Each engine has a range of its own.
pub const FIRST_ENGINE_KIND: u32 = 0x40;

/// A decoded record.
#[derive(Clone, Copy, Debug)]
pub struct Message<'a> {
    pub from: Envelope,
    /// `None` for an engine's record, which its decoder reads from `raw`.
    pub body: Option<Body>,
    pub trailer: &'a [u8],
    pub raw: RawRecord<'a>,
}

/// A record whose kind has not been interpreted.
#[derive(Clone, Copy, Debug)]
pub struct RawRecord<'a> {
    pub kind: u32,
    words: &'a [u64],
    trailer_bytes: u32,
}

impl<'a> RawRecord<'a> {
    /// Splits the record into its struct and its trailer. Returns `None` if it is too short for them.
    pub fn split<R: Record>(self) -> Option<(R, &'a [u8])> {
        let (record, rest) = take(self.words)?;
        Some((record, bytemuck::cast_slice(rest).get(..self.trailer_bytes as usize)?))
    }
}

impl<'a> Message<'a> {
    pub fn decode(payload: &'a [u64]) -> Option<Self> {
        let (prefix, words) = take::<Prefix>(payload)?;
        let raw = RawRecord { kind: prefix.kind, words, trailer_bytes: prefix.trailer_bytes };
        if raw.kind >= FIRST_ENGINE_KIND {
            return Some(Message { from: prefix.envelope, body: None, trailer: &[], raw });
        }
        let (body, trailer) = Body::decode(raw)?;
        Some(Message { from: prefix.envelope, body: Some(body), trailer, raw })
    }
}

/// Declares each record's struct, and an enum `Body` that decodes any of them.
#[macro_export]
macro_rules! records {
    ($($(#[$doc:meta])* $kind:literal $priority:ident $name:ident { $($fields:tt)* })*) => {
        $(
            $(#[$doc])*
            #[derive(Clone, Copy, Debug, PartialEq, Eq, bytemuck::Pod, bytemuck::Zeroable)]
            #[repr(C)]
            pub struct $name { $($fields)* }

            impl $crate::record::Record for $name {
                const KIND: u32 = $kind;
                const PRIORITY: $crate::ring::Priority = $crate::ring::Priority::$priority;
            }
        )*

        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Body { $($name($name),)* }

        impl Body {
            /// Returns the record and its trailer, or `None` if the record is malformed or not one of these.
            pub fn decode(raw: $crate::record::RawRecord<'_>) -> Option<(Self, &[u8])> {
                match raw.kind {
                    $($kind => raw.split().map(|(record, trailer)| (Body::$name(record), trailer)),)*
                    _ => None,
                }
            }
        }
    };
}

fn take<T: Pod>(words: &[u64]) -> Option<(T, &[u64])> {
    let (own, rest) = words.split_at_checked(size_of::<T>().div_ceil(8))?;
    let bytes = bytemuck::cast_slice(own).get(..size_of::<T>())?;
    Some((bytemuck::try_pod_read_unaligned(bytes).ok()?, rest))
}

/// How the name of a [`JitFolder`] begins.
pub const JIT_FOLDER_PREFIX: &str = "skink-jit-";
/// A file in such a folder that nothing reads.
pub const JIT_LOG_NAME: &str = "v8.log";

records! {
    /// Trailer: the arguments, each ended by a NUL.
    1 High ProcessStart {
        pub pid: u32,
        /// The process instance whose memory this one is a copy of, after `fork`.
        pub forked_from: InstanceId,
        /// The inode of the PID namespace that `pid` and the thread ids belong to.
        pub pid_namespace: u64,
    }

    /// The process is exiting. A killed one sends none.
    2 High ProcessEnd {}

    3 High ThreadStart {
        pub cpu_ns: u64,
        /// A [`Clock`].
        pub clock: u64,
    }

    /// Trailer: the name.
    4 High ThreadName {}

    5 High ThreadEnd {
        pub cpu_ns: u64,
    }

    /// An ELF file that later samples point into. Trailer: its path.
    6 High Module {
        pub start: u64,
        pub end: u64,
        /// Subtracting this from an address in memory gives the address in the file.
        pub bias: u64,
        pub build_id: [u8; 32],
        pub build_id_bytes: u64,
    }

    /// Trailer: the stack, leaf first, as [`Frame`](crate::Frame) encodes it.
    7 Low Sample {
        /// The thread's CPU clock.
        pub cpu_ns: u64,
        /// The most CPU time that this sample may stand for.
        pub limit_ns: u64,
        /// How long the thread's previous sample took, from the start of the walk until it was sent, or 0.
        pub handler_ns: u32,
        /// For [`Activity::Waiting`], the [`WaitRequest`](crate::WaitRequest) that this answers.
        pub wait_id: u32,
        /// An [`Activity`].
        pub activity: u32,
        /// Whether the walk ended at the thread's first frame.
        pub reached_root: u16,
        /// How much of the CPU time since the previous sample passed without the kernel's ticks, in one leap.
        pub stalled_ms: u16,
    }

    /// The process `pid` is about to run another program, or has just been spawned. Trailer: its path.
    8 High Exec {
        pub pid: u32,
        /// Why the agent cannot be preloaded into that program, or 0 if no reason is known.
        pub obstacle: u32,
        /// Whether `pid` is a new process, whose [`ProcessStart`] may have come already.
        pub spawned: u32,
    }

    /// The last [`Exec`] of `pid` did not happen.
    9 High ExecFailed {
        pub pid: u32,
    }

    /// An event that has just ended. Trailer: its name, a NUL, and details.
    13 High Marker {
        /// For an instant, this is the time of the envelope or later.
        pub start_ns: u64,
        /// A [`Topic`].
        pub topic: u64,
    }

    /// Something that a reader of the profile may need to be told.
    14 High Notice {
        /// An [`Incident`].
        pub incident: u32,
    }

    /// A perf map with this process's id existed before the process instance began. Trailer: its last bytes.
    15 High OldPerfMap {
        pub bytes: u64,
    }

    /// The agent has turned on a runtime's perf map or jitdump. Trailer: the folder that it has made for that file.
    17 High JitFolder {}

    /// The thread's event loop has taken these turns since its last such record, and is about to wait.
    16 High LoopTurns {
        pub turns: u64,
        pub busy_ns: u64,
        pub last_ns: u64,
    }

    /// The thread has stopped sampling, and its time from here on is no part of the profile.
    18 High ThreadPause {
        pub cpu_ns: u64,
    }

    19 High ThreadResume {
        pub cpu_ns: u64,
    }

    /// The program has changed its [`SamplingOverride`].
    20 High OverrideChange {
        pub sampling_override: u64,
    }

    /// A message from a program that links Skink's library. Trailer: the message, as `skink-abi` encodes it.
    21 Spare Embedded {}

    /// The process's Skink library has another interface version than the agent, and was not let in.
    22 High LibraryMismatch {
        pub version: u32,
    }

    /// The thread has begun work that goes on elsewhere: a job for a pool, a timer, or an outgoing call. Trailer: as
    /// much of the stack as the thread could afford to find, as in a [`Sample`].
    23 Low Origin {
        /// Later records refer to this number, which is never 0.
        pub id: u64,
        /// For a job, the address of its data. The jobs that work on one stream have the same.
        pub subject: u64,
    }

    /// A thread of a pool has finished a job. Jobs without an [`Origin`] are not reported.
    24 Low JobEnd {
        pub queued_ns: u64,
        pub started_ns: u64,
        pub origin: u32,
        /// Whether every thread of the pool had work when the job was queued.
        pub was_pool_full: u32,
    }

    /// Gives a number to a text, for a [`Purpose`](crate::Purpose) to use. Trailer: the text.
    25 High Name {
        pub id: u32,
        /// A [`NameKind`].
        pub kind: u32,
    }

    /// The thread has finished a response, or lost its connection.
    26 High RequestEnd {
        /// When the request could first have been read.
        pub arrived_ns: u64,
        /// When the thread began to handle it.
        pub started_ns: u64,
        pub request: u32,
        /// A [`Name`].
        pub route: u32,
        /// The response's status, or 0 if it was not completed.
        pub status: u64,
    }

    /// A request has waited for something. The wait ended when the request could go on, which may be before it did.
    27 High RequestWait {
        pub start_ns: u64,
        pub end_ns: u64,
        pub request: u32,
        /// An [`Origin`], or 0.
        pub origin: u32,
        /// An [`Awaited`].
        pub awaited: u64,
    }

    /// The thread's event loop has had nothing to do until now. It is only sent while requests are followed.
    28 Low LoopSleep {
        pub start_ns: u64,
    }

    /// An event that the program has named. Trailer: its name, a NUL, and details.
    29 Spare ProgramMarker {
        pub start_ns: u64,
        /// For an instant, this equals the start.
        pub end_ns: u64,
    }

    /// The thread has allocated something that was sampled. Trailer: the stack, as in a [`Sample`].
    30 Low Allocation {
        pub bytes: u64,
        /// The mean distance of the Poisson process that chose it, or 0 if `bytes` is already what the sample stands for.
        pub interval: u64,
        /// A [`Freed`] refers to this number. With 0, nothing will say whether it is live.
        pub id: u32,
        /// Whether a garbage collector frees it. It then counts as live only once it has survived a collection.
        pub is_collected: u32,
        /// The innermost guest frame may be at an out-of-line call that lacks a position. That code then begins this many bytes
        /// before the frame's address. Otherwise this and the next two fields are 0.
        pub slow_path_bytes: u16,
        /// Whether the position that belongs to the call begins only after the place that the code jumps back to.
        pub is_position_later: u16,
        /// That place lies this many bytes before the frame's address.
        pub rejoin_bytes: u32,
    }

    /// Some sampled allocations are gone. Trailer: their numbers, each a `u32`.
    31 High Freed {
        /// The thread that allocated them.
        pub tid: u32,
        /// A [`Collection`] of that thread's heap, which has just ended.
        pub collection: u32,
    }

    /// The size of the heap of the thread's engine. A figure that is not known is 0.
    32 Spare HeapSize {
        pub used: u64,
        pub total: u64,
        pub external: u64,
        /// The whole process's.
        pub resident: u64,
    }
}

impl SamplingOverride {
    pub fn samples(self, is_recording_paused: bool) -> bool {
        self == SamplingOverride::Sampled || (self == SamplingOverride::None && !is_recording_paused)
    }
}

impl LoopTurns {
    /// The thread is about to wait in a loop that it has not waited in before.
    pub const NEW_LOOP: LoopTurns = LoopTurns { turns: 0, busy_ns: 0, last_ns: 0 };
}

/// Declares an enum that travels as a number.
#[macro_export]
macro_rules! numbered {
    ($($(#[$doc:meta])* enum $name:ident { $($(#[$variant_doc:meta])* $variant:ident,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $name { $($(#[$variant_doc])* $variant,)* }

        impl $name {
            pub fn from_wire(value: impl Into<u64>) -> Option<Self> {
                [$($name::$variant),*].get(usize::try_from(value.into()).ok()?).copied()
            }
        }
    )*};
}

numbered! {
    /// What interrupts a thread.
    enum Clock {
        None,
        /// The CPU timer alone, which fires on the kernel's tick.
        Timer,
        /// A perf event for user time, and the CPU timer for system time.
        Perf,
    }

    /// What a thread was doing when it was sampled.
    enum Activity {
        User,
        System,
        Waiting,
    }

    /// Whether a program wants to be sampled.
    enum SamplingOverride {
        /// The process is sampled unless the whole recording is paused.
        None,
        Sampled,
        Paused,
    }

    /// What a marker is about.
    enum Topic {
        Collector,
        Compiler,
    }

    enum Collection {
        None,
        Minor,
        Major,
    }

    enum NameKind {
        /// A method and the pattern that a framework has matched.
        Route,
        /// A method and a path, whose pattern the recorder has to infer. The path must not be saved.
        Path,
        /// Keys and values in turn, each ended by a NUL.
        Tags,
        /// A part of the program's source, whose words may be kept in the pattern of a path.
        Source,
    }

    /// What a request has waited for. Where waits overlap, the time goes to the first of these.
    enum Awaited {
        Job,
        Call,
        Timer,
    }

    enum Incident {
        /// The engine faulted or hung as it listed a sample's frames.
        EngineWalkFailed,
        /// The process listens on a socket.
        Listens,
        /// The agent's file is gone, and the process is waiting for the recorder to put it back.
        AgentDeleted,
        /// The process uses `SIGURG` itself, so the sampler has moved to [`SPARE_SIGNAL`](crate::SPARE_SIGNAL).
        UsesSpareSignal,
        /// The sampler has moved back.
        UsesUsualSignal,
        /// The engine's sampling of allocations could not be started, or the program has taken it over.
        AllocationsNotSampled,
        /// The thread has reported the last size of its heap, and is about to tear that down.
        HeapEnded,
    }
}

impl Allocation {
    pub fn new(bytes: u64, interval: u64, is_collected: bool) -> Self {
        Allocation { bytes, interval, is_collected: is_collected.into(), ..bytemuck::Zeroable::zeroed() }
    }
}
