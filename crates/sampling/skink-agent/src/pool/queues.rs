//! Finds the queues of libuv's thread pool, and follows what enters and leaves them.
//!
//! libuv exports no way to see its jobs. It keeps them in two circular lists, one for slow I/O such as DNS and one for all
//! else, whose heads are static variables near the pool's mutex. A third static node joins the second list while the first
//! has jobs. Nothing here writes to libuv's memory.

use core::ops::Range;
use std::collections::VecDeque;

use skink_sampler::LiveMemory;
use skink_unwind::Memory;

/// The heads lie within this many bytes of the mutex.
const REACH: u64 = 256;
/// A list is not followed further than this, whatever it holds.
const MAX_JOBS: usize = 1 << 24;

/// A `struct uv__work` has two functions and its event loop before its node.
const WORK_FUNCTION: u64 = 24;
const DONE_FUNCTION: u64 = 16;
const EVENT_LOOP: u64 = 8;

/// The file that has libuv.
pub struct Libuv {
    pub code: Range<u64>,
    pub data: Range<u64>,
}

/// A job's node in a list.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Node(pub u64);

/// `T` is what is remembered of each job.
pub struct Queues<T> {
    libuv: &'static Libuv,
    /// The jobs of each list, as of the last time that the mutex was released.
    known: Vec<(u64, VecDeque<(Node, T)>)>,
    /// Static nodes that have not yet shown themselves to be heads.
    candidates: Vec<u64>,
}

/// # Safety
/// The address must be that of an aligned word which stays mapped.
unsafe fn word(address: u64) -> u64 {
    // SAFETY: as the caller promises.
    unsafe { core::ptr::with_exposed_provenance::<u64>(address as usize).read_volatile() }
}

impl Node {
    /// Returns the function that runs the job, which tells its kind, and the job's event loop.
    ///
    /// # Safety
    /// The node must be in a list, whose mutex the caller holds.
    pub unsafe fn function_and_loop(self) -> (u64, u64) {
        // SAFETY: a job outlives its time in a list.
        unsafe { (word(self.0 - WORK_FUNCTION), word(self.0 - EVENT_LOOP)) }
    }
}

impl Libuv {
    /// Returns the two words at an address, if those are static variables.
    fn links(&self, address: u64) -> Option<[u64; 2]> {
        // SAFETY: both words lie in a segment of libuv's file, which is never unloaded.
        (self.data.start <= address && address + 16 <= self.data.end)
            .then(|| unsafe { [word(address), word(address + 8)] })
    }

    /// Whether the address is the head of a list with exactly one job. Any other variable may be passed.
    fn heads_one_job(&self, address: u64) -> bool {
        let Some([next, previous]) = self.links(address) else { return false };
        if next != previous || next < WORK_FUNCTION || self.data.contains(&next) {
            return false;
        }
        let mut memory = LiveMemory::checked();
        let mut has_function =
            |offset| memory.word(next - offset).is_some_and(|found| self.code.contains(&found));
        has_function(WORK_FUNCTION) && has_function(DONE_FUNCTION) && memory.word(next) == Some(address)
    }
}

impl<T> Queues<T> {
    /// Returns `None` unless this is the pool's mutex, and its only job has just been queued.
    pub fn beside(mutex: u64, libuv: &'static Libuv) -> Option<Self> {
        let near = || (mutex.saturating_sub(REACH)..mutex + REACH).step_by(8);
        let empty = || near().filter(|&address| libuv.links(address) == Some([address; 2]));
        empty().nth(1)?;
        let head = near().find(|&address| libuv.heads_one_job(address))?;
        Some(Queues { libuv, known: vec![(head, VecDeque::new())], candidates: empty().collect() })
    }

    pub fn len(&self) -> usize {
        self.known.iter().map(|(_, jobs)| jobs.len()).sum()
    }

    /// Catches up with what the calling thread has done to the lists. It remembers what `describe` says of a job that was
    /// queued, and returns that for one which was taken from the front.
    ///
    /// # Safety
    /// The caller must hold the pool's mutex, and must call this each time before it releases that.
    pub unsafe fn update(&mut self, mut describe: impl FnMut(Node) -> T) -> Option<T> {
        let libuv = self.libuv;
        if let Some(index) = self.candidates.iter().position(|&address| libuv.heads_one_job(address)) {
            self.known.push((self.candidates.swap_remove(index), VecDeque::new()));
            self.candidates.clear();
        }
        let mut taken = None;
        for (head, jobs) in &mut self.known {
            let head = *head;
            let follow = move |link: u64| {
                // SAFETY: the list is intact while its mutex is held.
                let step = move |node: &u64| Some(unsafe { word(node + link) }).filter(|&next| next != head);
                let nodes = core::iter::successors(step(&head), step).take(MAX_JOBS);
                nodes.filter(|node| !libuv.data.contains(node)).map(Node)
            };
            let (first, mut backwards) = (follow(0).next(), follow(8));
            let (last, last_known) = (backwards.next(), jobs.back().map(|&(node, _)| node));
            if let Some(last) =
                last.filter(|&last| Some(last) != last_known && backwards.next() == last_known)
            {
                jobs.push_back((last, describe(last)));
            }
            // The jobs after the first have been cancelled.
            while let Some((_, job)) = jobs.pop_front_if(|(node, _)| Some(*node) != first) {
                taken = taken.or(Some(job));
            }
            while jobs.pop_back_if(|(node, _)| Some(*node) != last).is_some() {}
        }
        taken
    }
}
