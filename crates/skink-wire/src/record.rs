//! The records. Each is a fixed struct and a trailer of bytes, whose meaning its comment gives.

use bytemuck::{Pod, Zeroable};

use crate::ring::Priority;

/// One program in one process: `fork` and `exec` each start a new image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Pod, Zeroable)]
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

    /// The image contains V8. Trailer: its version.
    10 High V8Found {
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
}

/// What interrupts a thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    None,
    /// The CPU timer alone, which fires on the kernel's tick.
    Timer,
    /// A perf event for user time, and the CPU timer for system time.
    Perf,
}

impl Clock {
    pub fn from_wire(value: u64) -> Self {
        [Clock::Timer, Clock::Perf].into_iter().find(|&clock| clock as u64 == value).unwrap_or(Clock::None)
    }
}

/// Whether an engine's adapter is at work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Support {
    Full,
    UnknownVersion,
    /// The program has a start-up snapshot of its own, which the engine would refuse with its log on.
    OwnSnapshot,
}

impl Support {
    pub fn from_wire(value: u32) -> Self {
        [Support::Full, Support::OwnSnapshot]
            .into_iter()
            .find(|&kind| kind as u32 == value)
            .unwrap_or(Support::UnknownVersion)
    }
}

/// What a thread was doing when it was sampled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Activity {
    User,
    System,
    Waiting,
}

impl Activity {
    pub fn from_wire(value: u32) -> Option<Self> {
        [Activity::User, Activity::System, Activity::Waiting].into_iter().find(|&kind| kind as u32 == value)
    }
}
