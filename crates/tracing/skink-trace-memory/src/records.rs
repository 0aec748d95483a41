//! The records in the arena.
//!
//! Times are in ticks. A thread's *own time* is the clock minus the thread's `skew`, which grows by the measured cost
//! of each probe and by whatever else Skink does on the thread. The cost is an average, so a short span may be
//! negative.

pub use crate::word::Text;
use crate::{Ref, Word};

/// # Safety
/// The type must consist only of [`Word`]s.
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
        /// The folder that patterns are relative to.
        folder: Ref<Text>,
        /// These three are lists, with a NUL after each item.
        includes: Ref<Text>,
        excludes: Ref<Text>,
        listeners: Ref<Text>,
        /// The script that Node.js is to require.
        node_loader: Ref<Text>,
        /// Non-zero once the trace is over.
        is_closed: u64,
        used_words: u64,
        is_full: u64,
        paths_left: u64,
        log_entries_left: u64,
        lost_calls: u64,
        /// How many programs had too little address space to map the arena.
        unmapped_programs: u64,
        /// The cost of one probe in each kind of code. The first thread that needs a cost calibrates it.
        native_cost: u64,
        node_cost: u64,
        gjs_cost: u64,
        functions: Ref<Function>,
        scripts: Ref<Script>,
        processes: Ref<Process>,
        threads: Ref<Thread>,
        notes: Ref<Note>,
    }

    /// A traced function. Its offset is its id. Each process defines its own.
    Function [next] {
        /// A [`Language`].
        language: u32,
        /// The function's name. For machine code, this is its library's build id.
        name: Ref<Text>,
        /// The function's file. For machine code, this is its library.
        file: Ref<Text>,
        /// The line in the high half and the column in the low. For machine code, this is its address in its library.
        position: u64,
        /// The positions that an engine may report for the function, now that probes have shifted its text.
        first_alias: u64,
        second_alias: u64,
        /// The text that these three positions are in, if it is not the file's.
        script: Ref<Script>,
    }

    /// A text that a program compiled from memory, as it was before probes were added. Processes share the record.
    Script [next] {
        /// A hash of the fields below, other than the process.
        hash: u64,
        name: Ref<Text>,
        /// The working directory, if the name is relative.
        folder: Ref<Text>,
        text: Ref<Text>,
        /// What the engine adds to every line, and to the columns of the first.
        line_offset: i64,
        column_offset: i64,
        /// The first process that compiled it.
        process: Ref<Process>,
    }

    /// A process instance: one program in one process. `fork` and `exec` each begin another.
    Process [next] {
        pid: u32,
        /// The arguments, each ended by a NUL.
        arguments: Ref<Text>,
        start: u64,
        /// 0 unless the process exited by itself.
        end: u64,
        /// Whether Node.js was asked to load the probes, and has not done so yet.
        awaits_loader: u64,
    }

    Thread [next] {
        process: Ref<Process>,
        tid: u32,
        name: Ref<Text>,
        start: u64,
        /// 0 unless the thread ended before its process.
        end: u64,
        skew: u64,
        /// The own time of the thread's last probe, and the path that it was in afterwards.
        last: i64,
        current: Ref<Path>,
        /// The time at which a call first found the log full, or 0.
        log_end: u64,
        tallies: Ref<Tally>,
        paths: Ref<Path>,
        log: Ref<LogChunk>,
        edges: Ref<Edge>,
        /// The offset of the table in which JavaScript counts calls itself. A slot is two words: the caller and the
        /// callee, as 32 bits each, and the count, as a float.
        edge_slots: u32,
        edge_slot_count: u32,
    }

    /// The totals of one function on one thread.
    Tally [next] {
        function: Ref<Function>,
        /// How many of its calls are under way, and the own time at which the outermost began.
        open: u64,
        opened: i64,
        total: i64,
        worst: i64,
        /// How many calls of an async function have finished, and the sum and the maximum of their times from first
        /// entry to final exit. These are differences of the clock, and not of own time, since a wait does not grow
        /// with the probes that run meanwhile.
        finished: u64,
        elapsed: u64,
        worst_elapsed: u64,
    }

    /// A node of a thread's call tree. Once the tree is full, a new node stands for all calls from one function to
    /// another.
    Path [next] {
        /// The writer's key for the node's function.
        key: u64,
        last_callee: Ref<Path>,
        tally: Ref<Tally>,
        calls: u64,
        own: i64,
        /// None if the node is outside the tree, or is the root, which stands for no function.
        parent: Ref<Path>,
        caller: Ref<Tally>,
    }

    /// Counts the calls that found no slot in JavaScript's table.
    Edge [next] {
        caller: u32,
        callee: u32,
        calls: u64,
    }

    /// A part of the call log. Its entries are contiguous from `first`.
    LogChunk [next] {
        first: Ref<LogEntry>,
        capacity: u32,
    }

    LogEntry {
        /// The low half is a [`Path`]'s offset. The high half is the depth times two, plus one if the function was
        /// resumed. This word is written last.
        what: u64,
        start: u64,
        /// 0 while the call is under way.
        end: u64,
        /// The own time that the call took. While it is under way, this is the own time at which it began.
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
    /// Native code, which is known by its address.
    Machine,
    /// A function that the program has declared with `skink-probe`.
    Declared,
    JavaScript,
    WebAssembly,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Topic {
    /// A warning, as whole sentences.
    Warning,
    /// A file in `node_modules` that was left out.
    Dependency,
}
