//! A ring of variable-length messages with many writers, in many processes, and one reader.
//!
//! ```text
//! message = header  checksum  payload...        (64-bit words)
//! header  = position << 24 | payload words      (the position never wraps; its low 40 bits are kept)
//! ```
//!
//! A writer reserves space by advancing `head`, fills it, and stores the header last. It never waits.
//! A header names its own position, so what an earlier lap left behind is never taken for a message.
//!
//! A writer may die, or be stopped, between reserving and finishing. The reader then waits a little
//! and searches for the next valid message. If that writer does wake up, it is told that it came too late. Where
//! it has scribbled over newer messages, their checksums fail and they are skipped in the same way.

use core::sync::atomic::Ordering;

use crate::AtomicU64;

/// The longest payload, in words.
pub const MAX_PAYLOAD_WORDS: usize = 1 << 16;

const LENGTH_BITS: u32 = 24;
const PREFIX_WORDS: u64 = 2;

/// `head` and `tail` get a cache line each.
const LINE_WORDS: usize = 8;

/// How much of the ring a message may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Priority {
    /// The first quarter only, so that a flood of these costs no sample.
    Spare,
    /// The first half only, which leaves room for a burst of high-priority messages.
    Low,
    High,
}

/// There was no room for the message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Full;

/// Why the reader will not get a message. A message that is normally sent only once must then be sent again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unsent {
    Full,
    /// The writer stalled, and the reader has skipped its message.
    Late,
}

#[derive(Clone, Copy)]
pub struct Ring<'a> {
    head: &'a AtomicU64,
    tail: &'a AtomicU64,
    data: &'a [AtomicU64],
}

impl<'a> Ring<'a> {
    /// The words of memory that a ring of `capacity` words needs.
    pub const fn words_for(capacity: usize) -> usize {
        2 * LINE_WORDS + capacity
    }

    /// Zeroed memory is an empty ring. The capacity must be a power of two.
    pub fn new(memory: &'a [AtomicU64]) -> Option<Self> {
        let (control, data) = memory.split_at_checked(2 * LINE_WORDS)?;
        let ring = Ring { head: control.first()?, tail: control.get(LINE_WORDS)?, data };
        data.len().is_power_of_two().then_some(ring)
    }

    /// Writes `parts` as one message, each padded with zeros to a whole word.
    #[inline(always)]
    pub fn write(&self, priority: Priority, parts: &[&[u8]]) -> Result<(), Unsent> {
        let words = parts.iter().map(|part| part.len().div_ceil(8)).sum();
        self.reserve(priority, words).or(Err(Unsent::Full))?.fill(parts)
    }

    /// The first half of [`write`](Self::write), for `words` of payload.
    #[inline(always)]
    pub fn reserve(&self, priority: Priority, words: usize) -> Result<Reservation<'a>, Full> {
        if words > MAX_PAYLOAD_WORDS {
            return Err(Full);
        }
        let advance = |head: u64| {
            let end = head.wrapping_add(PREFIX_WORDS + words as u64);
            self.may_reach(priority, end).then_some(end)
        };
        let position = self.head.try_update(Ordering::AcqRel, Ordering::Acquire, advance).or(Err(Full))?;
        Ok(Reservation { ring: *self, position, words })
    }

    /// Returns a word a few messages ahead of the head, for a writer to prefetch.
    #[inline]
    pub fn word_ahead(&self) -> &AtomicU64 {
        self.word(self.head.load(Ordering::Relaxed).wrapping_add(4 * LINE_WORDS as u64))
    }

    pub fn has_room(&self, priority: Priority, words: u64) -> bool {
        self.may_reach(priority, self.head.load(Ordering::Acquire).wrapping_add(words))
    }

    #[inline]
    fn may_reach(&self, priority: Priority, end: u64) -> bool {
        let limit = match priority {
            Priority::Spare => self.capacity() / 4,
            Priority::Low => self.capacity() / 2,
            Priority::High => self.capacity(),
        };
        // The comparison is signed, because `end` may come from a stale head and so lie behind the tail.
        end.wrapping_sub(self.tail.load(Ordering::Acquire)) as i64 <= limit as i64
    }

    #[inline]
    fn capacity(&self) -> u64 {
        self.data.len() as u64
    }

    #[inline]
    fn word(&self, position: u64) -> &AtomicU64 {
        // The index is always in range; the fallback only spares a panic path.
        self.data.get(position as usize & (self.data.len() - 1)).unwrap_or(self.head)
    }

    /// Copies out the message at `position`, if a whole and intact one lies there and ends by `end`.
    fn copy_message(&self, position: u64, end: u64, out: &mut [u64]) -> Option<usize> {
        let found = self.word(position).load(Ordering::Acquire);
        let words = (found % (1 << LENGTH_BITS)) as usize;
        if found != header(position, words) || PREFIX_WORDS + words as u64 > end.wrapping_sub(position) {
            return None;
        }
        let mut checksum = Checksum::new(found);
        for (slot, offset) in out.get_mut(..words)?.iter_mut().zip(PREFIX_WORDS..) {
            *slot = self.word(position.wrapping_add(offset)).load(Ordering::Relaxed);
            checksum.add(*slot);
        }
        (checksum.0 == self.word(position.wrapping_add(1)).load(Ordering::Relaxed)).then_some(words)
    }
}

/// Space that belongs to one writer. Dropping it unfilled has the same effect as killing the writer.
pub struct Reservation<'a> {
    ring: Ring<'a>,
    position: u64,
    words: usize,
}

impl Reservation<'_> {
    #[inline(always)]
    pub fn fill(self, parts: &[&[u8]]) -> Result<(), Unsent> {
        let header = header(self.position, self.words);
        // A read maps many pages in one fault, where a write would map one.
        core::hint::black_box(
            self.ring.word(self.position.wrapping_add(self.words as u64)).load(Ordering::Relaxed),
        );
        let mut checksum = Checksum::new(header);
        let mut next = self.position.wrapping_add(PREFIX_WORDS);
        let mut put = |bytes: [u8; 8]| {
            let word = u64::from_ne_bytes(bytes);
            self.ring.word(next).store(word, Ordering::Relaxed);
            checksum.add(word);
            next = next.wrapping_add(1);
        };
        for part in parts {
            let (whole, rest) = part.as_chunks();
            whole.iter().copied().for_each(&mut put);
            if !rest.is_empty() {
                put(core::array::from_fn(|index| rest.get(index).copied().unwrap_or(0)));
            }
        }
        self.ring.word(self.position.wrapping_add(1)).store(checksum.0, Ordering::Relaxed);
        // This check must precede the header's store. After that, a tail beyond the message could also mean that it has
        // been read.
        if self.ring.tail.load(Ordering::Relaxed).wrapping_sub(self.position) as i64 > 0 {
            return Err(Unsent::Late);
        }
        self.ring.word(self.position).store(header, Ordering::Release);
        Ok(())
    }
}

#[inline]
fn header(position: u64, words: usize) -> u64 {
    position << LENGTH_BITS | words as u64
}

struct Checksum(u64);

impl Checksum {
    #[inline]
    fn new(header: u64) -> Self {
        Checksum(!header)
    }

    #[inline]
    fn add(&mut self, word: u64) {
        self.0 = (self.0.rotate_left(23) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    }
}

/// What the reader found next.
#[derive(Debug, PartialEq, Eq)]
pub enum Next<'b> {
    Message(&'b [u64]),
    /// One or more unfinished or damaged messages were skipped.
    Skipped,
    /// No message is ready yet.
    Nothing,
}

/// The one reader of a ring.
pub struct Reader<'a> {
    ring: Ring<'a>,
    /// The reader's own copy, because a target can overwrite the shared one.
    tail: u64,
    obstacle: Option<Obstacle>,
    /// The pages before this position have been allocated.
    allocated: u64,
}

/// An unfinished message at the tail.
#[derive(Clone, Copy)]
struct Obstacle {
    since_ns: u64,
    /// The head when the wait began. Messages reserved after that have not reached the timeout yet.
    head: u64,
}

impl<'a> Reader<'a> {
    /// How long an unfinished message is waited for, while the ring is mostly empty.
    pub const TIMEOUT_NS: u64 = 500_000_000;

    /// Creates the reader, which skips whatever an earlier reader has left.
    pub fn new(ring: Ring<'a>) -> Self {
        let tail = ring.head.load(Ordering::Acquire);
        ring.tail.store(tail, Ordering::Release);
        Reader { ring, tail, obstacle: None, allocated: tail }
    }

    /// Takes the next message into `buffer`, which should hold [`MAX_PAYLOAD_WORDS`].
    pub fn next<'b>(&mut self, now_ns: u64, buffer: &'b mut [u64]) -> Next<'b> {
        let head = self.ring.head.load(Ordering::Acquire);
        let used = head.wrapping_sub(self.tail);
        if used > self.ring.capacity() {
            self.advance_to(head);
            return Next::Skipped;
        }
        if used == 0 {
            self.advance_to(head);
            return Next::Nothing;
        }
        if let Some(words) = self.ring.copy_message(self.tail, head, buffer) {
            self.advance_to(self.tail.wrapping_add(PREFIX_WORDS + words as u64));
            return Next::Message(buffer.get(..words).unwrap_or_default());
        }

        let obstacle = *self.obstacle.get_or_insert(Obstacle { since_ns: now_ns, head });
        let crowded = used > self.ring.capacity() / 8 * 3;
        if !crowded && now_ns.saturating_sub(obstacle.since_ns) < Self::TIMEOUT_NS {
            return Next::Nothing;
        }
        let resume = (1..obstacle.head.wrapping_sub(self.tail))
            .map(|offset| self.tail.wrapping_add(offset))
            .find(|&position| self.ring.copy_message(position, head, buffer).is_some());
        self.advance_to(resume.unwrap_or(obstacle.head));
        Next::Skipped
    }

    /// Touches the pages that the next `words` will go into, so that no writer has to wait for the kernel to allocate them.
    /// It does nothing after the ring's first lap.
    pub fn allocate_ahead(&mut self, words: u64) {
        const PAGE_WORDS: u64 = 512;
        let head = self.ring.head.load(Ordering::Relaxed);
        self.allocated = self.allocated.max(head);
        while self.allocated < head.saturating_add(words).min(self.ring.capacity()) {
            // A write that changes nothing. In private memory, a read would only map the kernel's page of zeros.
            _ = self.ring.word(self.allocated).compare_exchange(0, 0, Ordering::Relaxed, Ordering::Relaxed);
            self.allocated += PAGE_WORDS;
        }
    }

    /// The position of the next message to be read.
    pub fn position(&self) -> u64 {
        self.tail
    }

    /// How many words writers have reserved that are not read yet.
    pub fn backlog(&self) -> u64 {
        self.ring.head.load(Ordering::Acquire).wrapping_sub(self.tail).min(self.ring.capacity())
    }

    fn advance_to(&mut self, position: u64) {
        self.tail = position;
        self.obstacle = None;
        self.ring.tail.store(position, Ordering::Release);
    }
}
