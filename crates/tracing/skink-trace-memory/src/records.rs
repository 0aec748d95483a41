//! What lies in the arena.
//!
//! Times are in ticks. A thread's *own time* is the clock less the thread's `skew`, which grows by the measured cost of
//! each probe and by whatever else Skink does on the thread. The cost is an average, so a short span may be negative.

pub use crate::word::Text;
use crate::{Ref, Word};

/// # Safety
/// The type must be nothing but words.
pub unsafe trait Record: 'static {}

pub trait Listed: Record + Sized {
    fn next(&self) -> &Word<Ref<Self>>;
}

macro_rules! records {
    ($($(#[$doc:meta])* $name:ident $([$next:ident])? { $($(#[$field_doc:meta])* $field:ident: $kind:ty,)* })*) => {$(
        $(#[$doc])*
        #[repr(C)]
        pub struct $name {
            $($next: Word<Ref<$name>>,)?
            $($(#[$field_doc])* pub $field: Word<$kind>,)*
        }

        // SAFETY: every field is a word.
        unsafe impl Record for $name {}

        $(impl Listed for $name {
            fn next(&self) -> &Word<Ref<Self>> {
                &self.$next
            }
        })?
    )*};
}

records! {
    Header {
        /// Whether calls are timed, and not only counted.
        is_timed: u64,
        uses_counter: u64,
        /// The folder that patterns start from.
        folder: Ref<Text>,
        /// These three are lists, with a NUL after each item.
        includes: Ref<Text>,
        excludes: Ref<Text>,
        listeners: Ref<Text>,
        /// The script that Node.js is to require.
        node_loader: Ref<Text>,
        /// Set when the trace is over.
        is_closed: u64,
        used_words: u64,
        is_full: u64,
        paths_left: u64,
        log_entries_left: u64,
        lost_calls: u64,
        /// What one probe costs in each kind of code. Whoever needs it first measures it.
        native_cost: u64,
        node_cost: u64,
        gjs_cost: u64,
        functions: Ref<Function>,
        processes: Ref<Process>,
        threads: Ref<Thread>,
        notes: Ref<Note>,
    }

    /// Its place is its id. Each process defines its own.
    Function [next] {
        /// A [`Language`].
        language: u32,
        /// For machine code, its library's build id.
        name: Ref<Text>,
        /// For machine code, its library.
        file: Ref<Text>,
        /// A line in the high half and a column in the low. For machine code, its address in its library.
        position: u64,
        /// Where an engine may place it, now that it has probes.
        first_alias: u64,
        second_alias: u64,
    }

    /// One program in one process: `fork` and `exec` each begin another.
    Process [next] {
        pid: u32,
        /// With a NUL after each.
        arguments: Ref<Text>,
        start: u64,
        /// 0 unless it exited by itself.
        end: u64,
        /// Whether Node.js was asked to load the probes, and has yet to.
        awaits_loader: u64,
    }

    Thread [next] {
        process: Ref<Process>,
        tid: u32,
        name: Ref<Text>,
        start: u64,
        /// 0 unless it ended before its process.
        end: u64,
        skew: u64,
        /// The own time of its last probe, and where that left it.
        last: i64,
        current: Ref<Path>,
        /// When a call first found no room in the log; else 0.
        log_end: u64,
        tallies: Ref<Tally>,
        paths: Ref<Path>,
        log: Ref<LogChunk>,
        edges: Ref<Edge>,
        /// Where JavaScript counts calls itself. A slot is two words: the caller and the callee, as 32 bits each,
        /// and the count, as a float.
        edge_slots: u32,
        edge_slot_count: u32,
    }

    /// One function on one thread.
    Tally [next] {
        function: Ref<Function>,
        /// How many of its calls are under way, and the own time at which the outermost began.
        open: u64,
        opened: i64,
        total: i64,
        worst: i64,
    }

    /// A node of a thread's call tree. Once that is full, it stands for all calls from one function to another.
    Path [next] {
        /// What the writer calls its function.
        key: u64,
        last_callee: Ref<Path>,
        tally: Ref<Tally>,
        calls: u64,
        own: i64,
        /// None if it is outside the tree, or is the root, which stands for no function.
        parent: Ref<Path>,
        caller: Ref<Tally>,
    }

    /// Calls that found no slot.
    Edge [next] {
        caller: u32,
        callee: u32,
        calls: u64,
    }

    /// Its entries follow one another from `first`.
    LogChunk [next] {
        first: Ref<LogEntry>,
        capacity: u32,
    }

    LogEntry {
        /// A [`Path`]'s place in the low half, written last. The high half is the depth times two, plus one if the
        /// function was resumed.
        what: u64,
        start: u64,
        /// 0 while it is under way.
        end: u64,
        /// The own time that it took; or while it is under way, at which it began.
        own: i64,
    }

    /// Something that the user should be told.
    Note [next] {
        /// A [`Topic`].
        topic: u32,
        text: Ref<Text>,
    }
}

pub const LOG_ENTRY_WORDS: u32 = size_of::<LogEntry>() as u32 / 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Language {
    /// Known by its address.
    Machine,
    /// It has a probe of the library's.
    Declared,
    JavaScript,
    WebAssembly,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Topic {
    /// A whole sentence.
    Warning,
    /// A file in `node_modules` that was left out.
    Dependency,
}
