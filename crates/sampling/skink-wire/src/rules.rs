//! The unwind rules of generated code. A JIT gives them to the recorder through its jitdump, but the walk happens in
//! the target, so this is the one table that the recorder writes and targets read. A rule is one word, which the
//! unwinder defines.
//!
//! It is a hash table of lists that only grow, and a newer node hides an older one. So readers need no lock. The memory
//! is sparse: it costs nothing until a JIT describes its frames.

use core::ops::Range;
use core::sync::atomic::{AtomicU64, Ordering};

use crate::record::InstanceId;
use crate::ring::Full;

/// A node holds a rule for part of one block of this many bytes of code.
const BLOCK_BYTES: u64 = 256;
const BUCKETS: usize = 1 << 17;
const NODES: usize = 1 << 21;

/// A reader gives up after this many nodes, so that a damaged list cannot trap it in a loop.
const MAX_LIST_NODES: usize = 1024;

const NO_RULE: u64 = u64::MAX;

/// Word 0 has the next node's number in its low half and the process instance in its high half. Word 1 has the length
/// in its low 16 bits and the first address above them. Word 2 is the rule.
type Node = [AtomicU64; 3];

#[derive(Clone, Copy)]
pub struct UnwindRules<'a> {
    used: &'a AtomicU64,
    /// Each bucket has the number of its list's first node. Nodes count from 1.
    buckets: &'a [AtomicU64],
    nodes: &'a [Node],
}

impl<'a> UnwindRules<'a> {
    pub const WORDS: usize = 1 + BUCKETS + 3 * NODES;

    pub fn new(memory: &'a [AtomicU64]) -> Option<Self> {
        let (used, rest) = memory.split_first()?;
        let (buckets, nodes) = rest.split_at_checked(BUCKETS)?;
        Some(UnwindRules { used, buckets, nodes: nodes.as_chunks().0 })
    }

    #[inline]
    pub fn find(&self, instance: InstanceId, address: u64) -> Option<u64> {
        if self.used.load(Ordering::Relaxed) == 0 {
            return None;
        }
        let mut number = self.bucket(instance, address)?.load(Ordering::Acquire) as u32;
        for _ in 0..MAX_LIST_NODES {
            let node = self.nodes.get((number as usize).checked_sub(1)?)?;
            let [link, range, rule] = node.each_ref().map(|word| word.load(Ordering::Relaxed));
            if link >> 32 == instance.0.into() && address.wrapping_sub(range >> 16) < range & 0xffff {
                return (rule != NO_RULE).then_some(rule);
            }
            number = link as u32;
        }
        None
    }

    /// Replaces any earlier rule for the range. There must be only one writer.
    pub fn set(&self, instance: InstanceId, range: Range<u64>, rule: Option<u64>) -> Result<(), Full> {
        let mut start = range.start;
        while start < range.end {
            let end = (start | (BLOCK_BYTES - 1)).saturating_add(1).min(range.end);
            let used = self.used.load(Ordering::Relaxed);
            let (node, bucket) =
                self.nodes.get(used as usize).zip(self.bucket(instance, start)).ok_or(Full)?;
            let link = u64::from(instance.0) << 32 | bucket.load(Ordering::Relaxed) & 0xffff_ffff;
            let words = [link, start << 16 | (end - start), rule.unwrap_or(NO_RULE)];
            node.iter().zip(words).for_each(|(word, value)| word.store(value, Ordering::Relaxed));
            self.used.store(used + 1, Ordering::Relaxed);
            bucket.store(used + 1, Ordering::Release);
            start = end;
        }
        Ok(())
    }

    /// Neighbouring blocks get neighbouring buckets, so that few pages are touched.
    fn bucket(&self, instance: InstanceId, address: u64) -> Option<&'a AtomicU64> {
        let block = (address / BLOCK_BYTES).wrapping_add(u64::from(instance.0) * 4099);
        self.buckets.get(block as usize % BUCKETS)
    }
}
