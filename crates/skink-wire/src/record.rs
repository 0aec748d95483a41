//! The records. Each is a fixed struct and a trailer of bytes, whose meaning its comment gives.

use bytemuck::{Pod, Zeroable};

use crate::NameId;
use crate::ring::Priority;

/// One program in one process: `fork` and `exec` each start a new image.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(transparent)]
pub struct ImageId(pub u32);

impl ImageId {
    pub const NONE: ImageId = ImageId(0);
}

/// Who sent a record, and when.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Envelope {
    /// On `CLOCK_MONOTONIC`.
    pub time_ns: u64,
    pub image: ImageId,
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

/// A decoded record.
#[derive(Clone, Copy, Debug)]
pub struct Message<'a> {
    pub from: Envelope,
    pub body: Body,
    pub trailer: &'a [u8],
}

/// Declares each record's struct, its place in [`Body`] and its decoding.
macro_rules! records {
    ($($(#[$doc:meta])* $kind:literal $priority:ident $name:ident { $($fields:tt)* })*) => {
        $(
            $(#[$doc])*
            #[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
            #[repr(C)]
            pub struct $name { $($fields)* }

            impl Record for $name {
                const KIND: u32 = $kind;
                const PRIORITY: Priority = Priority::$priority;
            }
        )*

        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Body { $($name($name),)* }

        impl<'a> Message<'a> {
            pub fn decode(payload: &'a [u64]) -> Option<Self> {
                let (prefix, rest) = take::<Prefix>(payload)?;
                let (body, rest) = match prefix.kind {
                    $($kind => take(rest).map(|(record, rest)| (Body::$name(record), rest))?,)*
                    _ => return None,
                };
                let trailer = bytemuck::cast_slice(rest).get(..prefix.trailer_bytes as usize)?;
                Some(Message { from: prefix.envelope, body, trailer })
            }
        }
    };
}

fn take<T: Pod>(words: &[u64]) -> Option<(T, &[u64])> {
    let (own, rest) = words.split_at_checked(size_of::<T>().div_ceil(8))?;
    let bytes = bytemuck::cast_slice(own).get(..size_of::<T>())?;
    Some((bytemuck::try_pod_read_unaligned(bytes).ok()?, rest))
}

records! {
    /// Trailer: the arguments, each ended by a NUL.
    1 High ImageStart {
        pub pid: u32,
        /// The image whose memory this one is a copy of, after `fork`.
        pub forked_from: ImageId,
        /// The inode of the PID namespace that `pid` and the thread ids belong to.
        pub pid_namespace: u64,
    }

    /// The process is exiting. A killed one sends none.
    2 High ImageEnd {}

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
        /// An address in memory, less this, is an address in the file's own terms.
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
        /// How many [`EngineLog`] records the image had issued, delivered or not.
        pub logs_issued: u64,
        /// How long the thread's previous sample took, from the start of the walk until it was sent; else 0.
        pub handler_ns: u32,
        /// For [`Activity::Waiting`], the [`WaitRequest`](crate::WaitRequest) that this answers.
        pub wait_id: u32,
        /// An [`Activity`].
        pub activity: u32,
        /// Whether the walk ended at the thread's first frame.
        pub reached_root: u32,
    }

    /// The process `pid` is about to run another program, or has just been spawned. Trailer: its path.
    8 High Exec {
        pub pid: u32,
        /// Why the agent will not be in that program, if that is known; else 0.
        pub obstacle: u32,
        /// Whether `pid` is a new process, whose [`ImageStart`] may have come already.
        pub spawned: u32,
    }

    /// The last [`Exec`] of `pid` did not happen.
    9 High ExecFailed {
        pub pid: u32,
    }

    /// The image contains an engine that has an adapter. Trailer: its version.
    10 High EngineFound {
        /// An [`Engine`].
        pub engine: u32,
        /// A [`Support`].
        pub support: u32,
    }

    /// A piece of an engine's log. Trailer: the text; none, when the log is closed.
    11 High EngineLog {
        /// Counts from 0 in each image, across its logs, so that a gap shows.
        pub number: u64,
        pub log: u32,
        pub starts_line: u32,
    }

    /// What the frames with this id are called. Trailer: the text, in the engine's own form.
    12 High Name {
        pub id: NameId,
        /// A [`NameKind`].
        pub kind: u32,
        /// The number that the text gives to a line's first column.
        pub first_column: u32,
    }

    /// Something that has just ended. Trailer: its name, a NUL, and details.
    13 High Marker {
        /// The time of the envelope, or later, for an instant.
        pub start_ns: u64,
        /// A [`Topic`].
        pub topic: u64,
    }

    /// Something that a reader of the profile may need to be told.
    14 High Notice {
        /// An [`Incident`].
        pub incident: u32,
    }

    /// The perf map for this process's id was there before the image. Trailer: its last bytes.
    15 High OldPerfMap {
        pub bytes: u64,
    }

    /// The thread's event loop has taken these turns since its last such record, and is about to wait.
    16 High LoopTurns {
        pub turns: u64,
        pub busy_ns: u64,
        pub last_ns: u64,
    }

    /// What a runtime meant to add to its perf map. Trailer: the text.
    17 High PerfMapLines {}

    /// The thread has stopped sampling, and its time from here on is no part of the profile.
    18 High ThreadPause {
        pub cpu_ns: u64,
    }

    19 High ThreadResume {
        pub cpu_ns: u64,
    }

    /// The program has changed its [`Wish`].
    20 High WishChange {
        pub wish: u64,
    }

    /// From a program that links Skink's library. Trailer: a message of `skink-embed`.
    21 Spare Embedded {}
}

impl Wish {
    pub fn samples(self, is_recording_paused: bool) -> bool {
        self == Wish::Sampled || (self == Wish::None && !is_recording_paused)
    }
}

impl LoopTurns {
    /// The thread is about to wait in a loop that it has not waited in before.
    pub const NEW_LOOP: LoopTurns = LoopTurns { turns: 0, busy_ns: 0, last_ns: 0 };
}

/// Declares an enum that travels as a number.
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
    enum Wish {
        /// Unless the whole recording is paused.
        None,
        Sampled,
        Paused,
    }

    enum Engine {
        V8,
        SpiderMonkey,
    }

    /// Whether an engine's adapter is at work.
    enum Support {
        Full,
        UnknownVersion,
        /// The program has a start-up snapshot of its own, which the engine would refuse with its log on.
        OwnSnapshot,
    }

    /// What a named frame is: a label, a piece of the engine's generated code, or a function in one of
    /// SpiderMonkey's tiers.
    enum NameKind {
        Label,
        CollectorLabel,
        CompilerLabel,
        Stub,
        Interpreter,
        /// An interpreted generator or async function, which the engine does not name.
        Resumed,
        BaselineInterpreter,
        Baseline,
        Ion,
        /// In a version that does not tell the two compilers apart, or in neither's code.
        Wasm,
        WasmBaseline,
        WasmIon,
    }

    /// What a marker is about.
    enum Topic {
        Collector,
        Compiler,
    }

    enum Incident {
        /// The engine faulted or hung as it listed a sample's frames.
        EngineWalkFailed,
        /// The program started a profiler of its own at a moment when that could not be shared.
        OwnProfilerKeptOut,
        /// The program turned the engine's profiling mode off, at a moment when it could not be kept on.
        ProfilingTurnedOff,
        /// The agent turned on Python's perf map.
        PythonMapTurnedOn,
        /// The process listens on a socket.
        Listens,
    }
}
