//! Identifies the frames of one isolate, and describes their code to the recorder on first sight.

mod awaiting;
mod cache;
mod describe;
mod frames;
mod handlers;
mod known;
mod modules;
mod texts;
mod watch;

use bytemuck::Zeroable;
use skink_unwind::Memory;
use skink_wire::record::Record;
use skink_wire::ring::Priority;
use skink_wire::{CodeId, CodeOffset, Purpose};

use self::awaiting::Awaiting;
use self::cache::AddressCache;
pub use self::frames::{Registers, StackFrame};
use self::handlers::Handlers;
use self::known::KnownIds;
use self::modules::Loaders;
use self::texts::TextQueue;
use self::watch::Watched;
use crate::code::Code;
use crate::function::ScriptId;
use crate::heap::Heap;
use crate::records::{Deopt, Evicted, InlinedCall, IsolateEnd, IsolateStart, StubKind};
use crate::trailer::Trailer;
use crate::{Layout, PurposeSource, Survey};

/// A description that no sample has used for this long is evicted at the next mark-compact collection.
const IDLE_MS: u32 = 5000;
/// Script text waits this many samples for a safe point, before samples begin to send it.
const SAMPLES_BEFORE_TEXT: u32 = 4;
/// A sample sends this many parts of text for each millisecond since the last. Text then takes the same share of the
/// time at any rate from 100 Hz to 1 kHz.
const PARTS_FOR_A_MS: usize = 2;
/// As many frames as a sample can hold.
const MAX_SAVED_FRAMES: usize = 16_384;

/// Where records go.
pub trait Sink {
    /// Returns `false`, and counts a loss, if there is no room.
    fn send<R: Record>(&mut self, record: &R, trailer: &[u8]) -> bool;

    /// Like `send`, for a record that will be retried. A failure is therefore not counted.
    fn offer<R: Record>(&mut self, priority: Priority, record: &R, trailer: &[u8]) -> bool;
}

/// A describer's memory. It is about a megabyte, most of which is never touched, and starts as zeros.
#[derive(Zeroable)]
pub struct Tables {
    known: KnownIds,
    cache: AddressCache,
    handlers: Handlers,
    loaders: Loaders,
    texts: TextQueue,
    watched: Watched,
    /// The JavaScript frames as they were when a collection began, by rising frame pointer.
    saved_frames: [(u64, CodeId, u32); MAX_SAVED_FRAMES],
    saved_count: usize,
    awaiting: Awaiting,
    inlined_calls: [InlinedCall; describe::MAX_INLINED_CALLS],
    trailer: Trailer,
}

/// What an id is derived from. Each stays the same when V8 moves its objects.
#[derive(Clone, Copy)]
enum Key {
    Script(ScriptId),
    /// This id is known once the script's text has been queued.
    Text(ScriptId),
    /// Coverage can make V8 compile a function again, to other bytecode.
    Function {
        script: ScriptId,
        literal: u32,
        bytecode_bytes: u64,
    },
    Disabled(CodeId),
    Sparkplug {
        function: CodeId,
        bytes: u64,
    },
    Optimized(u32),
    OptimizedWithoutData {
        function: CodeId,
        bytes: u64,
    },
    Exits(CodeId),
    RegExp(u64),
    Stub(StubKind),
    /// A hash of the module's path.
    Module(u64),
}

/// One step of a hash. It is SplitMix64's finalizer, so every input bit affects every output bit.
pub(crate) fn mix(hash: u64, word: u64) -> u64 {
    let mut mixed = (hash ^ word).wrapping_add(0x9e37_79b9_7f4a_7c15);
    mixed = (mixed ^ mixed >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    mixed ^ mixed >> 31
}

pub struct Describer<'a, S> {
    layout: &'a Layout,
    survey: Survey,
    tables: &'a mut Tables,
    sink: S,
    /// The seed differs between the isolates of a process, so their ids do too.
    seed: u64,
    is_collecting: bool,
    /// Whether the stack that is being walked has shown that the isolate is alive.
    has_met_a_frame: bool,
    /// The last large code that was found, so that each sample in it does not have to search for its start.
    large_code: Option<Code>,
    running_handler: Option<RunningHandler>,
    /// `None` until the program follows requests or sets tags.
    pub purpose_source: Option<PurposeSource>,
    /// The purpose that was last read, which stands during a collection.
    purpose: Purpose,
}

/// The state of a sample in a bytecode handler. It has the value of the bytecode offset register and, once the walk has
/// reached the interpreted frame that the handler works for, that frame's pointer.
type RunningHandler = (u64, Option<u64>);

/// A describer's state, together with access to the heap.
struct Reading<'a, M, S> {
    heap: Heap<'a, M>,
    survey: &'a Survey,
    tables: &'a mut Tables,
    sink: &'a mut S,
    seed: u64,
    large_code: &'a mut Option<Code>,
    running_handler: &'a mut Option<RunningHandler>,
}

impl Key {
    fn id(self, seed: u64) -> CodeId {
        let words = match self {
            Key::Script(script) => [0, script.0, 0],
            Key::Text(script) => [1, script.0, 0],
            Key::Function { script, literal, bytecode_bytes } => {
                [2, script.0, u64::from(literal) << 32 | bytecode_bytes]
            }
            Key::Disabled(code) => [3, code.0, 0],
            Key::Sparkplug { function, bytes } => [4, function.0, bytes],
            Key::Optimized(number) => [5, number.into(), 0],
            Key::OptimizedWithoutData { function, bytes } => [6, function.0, bytes],
            Key::Exits(code) => [7, code.0, 0],
            Key::RegExp(hash) => [8, hash, 0],
            Key::Stub(kind) => [9, kind as u64, 0],
            Key::Module(hash) => [16, hash, 0],
        };
        CodeId(words.into_iter().fold(seed, mix))
    }
}

impl<M, S: Sink> Reading<'_, M, S> {
    fn id(&self, key: Key) -> CodeId {
        key.id(self.seed)
    }

    /// Notes that the recorder has `id`, and returns it.
    fn remember(&mut self, id: CodeId) -> CodeId {
        if let Some(evicted) = self.tables.known.insert(id) {
            self.tables.cache.clear();
            if self.tables.trailer.clear().items([evicted]).is_some() {
                self.sink.send(&Evicted {}, self.tables.trailer.bytes());
            }
        }
        id
    }
}

impl<'a, S: Sink> Describer<'a, S> {
    /// `tables` must be zeroed, and `number` must differ from that of every other isolate of the process.
    pub fn new(layout: &'a Layout, survey: Survey, tables: &'a mut Tables, sink: S, number: u64) -> Self {
        let seed = mix(0, number);
        Describer {
            layout,
            survey,
            tables,
            sink,
            seed,
            is_collecting: false,
            has_met_a_frame: false,
            large_code: None,
            running_handler: None,
            purpose_source: None,
            purpose: Purpose::default(),
        }
    }

    fn reading<'b, M: Memory>(&'b mut self, memory: &'b mut M) -> Reading<'b, M, S> {
        let Describer { layout, survey, tables, sink, seed, large_code, running_handler, .. } = self;
        Reading {
            heap: Heap { memory, layout },
            survey,
            tables,
            sink,
            seed: *seed,
            large_code,
            running_handler,
        }
    }

    /// Tells the recorder where the builtins are. Returns `false` if that has to be tried again.
    pub fn announce_isolate(&mut self, memory: &mut impl Memory) -> bool {
        let (builtins, called_builtins) =
            (self.survey.addresses.builtins.start, self.survey.called_builtins.start);
        let mut heap = Heap { memory, layout: self.layout };
        let all = self.survey.builtins(&mut heap).map(|builtin| self.tables.handlers.note(builtin));
        self.tables.trailer.clear().items(all).is_some()
            && self.sink.send(&IsolateStart { builtins, called_builtins }, self.tables.trailer.bytes())
    }

    /// Forgets what was sent. Call it for a recorder that has no descriptions yet: after `fork`, or in a new session.
    pub fn start_again(&mut self) {
        self.tables.known.drain_idle(0).for_each(drop);
        self.tables.cache.clear();
        self.tables.texts.clear();
        self.tables.watched.clear();
    }

    /// Call this before each walk. The time may wrap around.
    pub fn begin_walk(&mut self, now_ms: u32) {
        (self.tables.known.now_ms, self.has_met_a_frame, self.running_handler) = (now_ms, false, None);
    }

    /// Returns the code that a frame is running, or `None` if that is a builtin or lies outside V8's heap.
    #[inline]
    pub fn identify(&mut self, frame: &StackFrame, memory: &mut impl Memory) -> Option<CodeOffset> {
        if self.is_collecting {
            let saved = self.tables.saved_frames.get(..self.tables.saved_count)?;
            let pointer = frame.frame_pointer.filter(|_| !frame.is_guess)?;
            let &(_, id, offset) = saved.get(saved.binary_search_by_key(&pointer, |saved| saved.0).ok()?)?;
            return Some(CodeOffset { id, offset });
        }
        let is_innermost = !self.has_met_a_frame;
        let code = self.reading(memory).identify(frame, is_innermost)?;
        self.has_met_a_frame |= !frame.is_guess;
        Some(code)
    }

    /// Returns the async functions that await the frames of this walk, innermost first. During a collection they are those
    /// that the last call before it found.
    pub fn awaiting_callers(&mut self, memory: &mut impl Memory) -> impl Iterator<Item = CodeOffset> {
        if self.has_met_a_frame {
            self.reading(memory).find_awaiting_callers();
        } else if !self.is_collecting {
            self.tables.awaiting.clear();
        }
        self.tables.awaiting.callers()
    }

    /// Returns what the frames of this walk work for. During a collection it is what the last call before it found.
    pub fn purpose(&mut self, memory: &mut impl Memory) -> Purpose {
        if !self.is_collecting {
            let source = self.purpose_source.filter(|_| self.has_met_a_frame);
            self.purpose = source.and_then(|source| source.read(self.layout, memory)).unwrap_or_default();
        }
        self.purpose
    }

    /// Does this sample's share of the background work: checking watched code, and sending script text.
    pub fn end_sample(&mut self, memory: &mut impl Memory) {
        if !self.has_met_a_frame {
            return;
        }
        let texts = &mut self.tables.texts;
        texts.samples_waited =
            if texts.has_text_to_send() { texts.samples_waited.saturating_add(1) } else { 0 };
        let elapsed_ms = self.tables.known.now_ms.wrapping_sub(texts.last_sample_ms);
        texts.last_sample_ms = self.tables.known.now_ms;
        let is_due = texts.samples_waited > SAMPLES_BEFORE_TEXT;
        let parts = if is_due { PARTS_FOR_A_MS * elapsed_ms.clamp(1, 10) as usize } else { 0 };
        let mut reading = self.reading(memory);
        reading.check_some_watched();
        reading.send_texts(parts, Priority::Spare);
    }

    pub fn has_text_to_send(&self) -> bool {
        self.tables.texts.has_text_to_send()
    }

    /// Sends the queued text of scripts, until the ring has no more room at that priority.
    pub fn on_safe_point(&mut self, memory: &mut impl Memory, priority: Priority) {
        if !self.is_collecting {
            self.tables.texts.samples_waited = 0;
            self.reading(memory).send_texts(usize::MAX, priority);
        }
    }

    /// Keeps a frame for the samples that are taken during the collection that is about to begin. Frames must come
    /// innermost first, after [`begin_walk`](Self::begin_walk).
    pub fn save_frame(&mut self, frame: &StackFrame, memory: &mut impl Memory) {
        if let Some(pointer) = frame.frame_pointer.filter(|_| !frame.is_guess)
            && let Some(CodeOffset { id, offset }) = self.identify(frame, memory)
            && let Some(slot) = self.tables.saved_frames.get_mut(self.tables.saved_count)
        {
            *slot = (pointer, id, offset);
            self.tables.saved_count += 1;
        }
    }

    /// Reads what a collection could destroy. Only a mark-compact collection moves or frees functions, scripts and code.
    pub fn before_collection(&mut self, is_mark_compact: bool, memory: &mut impl Memory) {
        _ = self.awaiting_callers(memory);
        self.purpose(memory);
        self.on_safe_point(memory, Priority::Spare);
        if is_mark_compact {
            self.reading(memory).check_all_watched();
        }
    }

    /// The heap is not read from now until the collection is over.
    pub fn begin_collection(&mut self, is_mark_compact: bool) {
        if is_mark_compact {
            for script in self.tables.texts.let_go_of_scripts() {
                self.tables.known.remove(Key::Text(script).id(self.seed));
            }
            self.tables.cache.clear();
            self.large_code = None;
            self.evict(IDLE_MS);
        }
        self.is_collecting = true;
    }

    /// A mark-compact collection marks the code that referred to an object which it has freed. Call this when it is over.
    pub fn check_what_survived(&mut self, memory: &mut impl Memory) {
        self.reading(memory).check_all_watched();
    }

    pub fn end_collection(&mut self, is_mark_compact: bool) {
        if is_mark_compact {
            self.tables.watched.clear();
        }
        (self.is_collecting, self.tables.saved_count) = (false, 0);
    }

    /// Reports that optimized code is calling the deoptimizer from an exit.
    pub fn on_deopt(&mut self, return_address: u64, is_lazy: bool, memory: &mut impl Memory) {
        let frame = StackFrame { address: return_address.wrapping_sub(1), ..StackFrame::default() };
        let mut reading = self.reading(memory);
        let deopt = reading.find_code(&frame).and_then(|code| {
            let return_offset = (return_address - code.instructions.start) as u32;
            let (code, _) = reading.optimized(&code, return_offset, &frame)?;
            Some(Deopt { code, return_offset, is_lazy: is_lazy.into() })
        });
        if !deopt.is_some_and(|deopt| self.sink.send(&deopt, &[])) {
            self.on_unreported_deopt();
        }
    }

    /// Handles a deopt that was not reported. It marks its code, which must not then be mistaken for an invalidation.
    pub fn on_unreported_deopt(&mut self) {
        self.tables.watched.clear();
        // Code is only watched as it enters the cache.
        self.tables.cache.clear();
    }

    /// Lets the recorder drop all that it knows of the isolate. The heap is not read.
    pub fn announce_end(&mut self) {
        self.evict(0);
        self.sink.send(&IsolateEnd { called_builtins: self.survey.called_builtins.start }, &[]);
    }

    fn evict(&mut self, idle_ms: u32) {
        let mut idle = self.tables.known.drain_idle(idle_ms).peekable();
        if idle.peek().is_some() && self.tables.trailer.clear().items(idle).is_some() {
            self.sink.send(&Evicted {}, self.tables.trailer.bytes());
        }
    }
}
