//! Takes in what is reported of memory: the sizes of processes and heaps, and sampled allocations.

use std::hash::BuildHasher;
use std::rc::Rc;

use rustc_hash::FxBuildHasher;
use skink_profile::Measure;
use skink_profile::memory::{EXTERNAL, HEAP_TOTAL, HEAP_USED, RESIDENT, counter_name};
use skink_wire::record::{Allocation, Collection, Envelope, Freed, HeapSize, InstanceId};

use super::Assembler;
use super::live::Site;
use super::locate::RawFrame;
use super::thread::RawSample;
use crate::code::{Code, Role};

/// A larger allocation means that its record is corrupt. It is capped so that the profile's sums stay in range.
const MAX_BYTES: u64 = 1 << 36;
/// Optimized code begins to fill a new object in within this many bytes of having allocated it.
const MAX_SET_UP_BYTES: u64 = 96;
/// The frames of these scripts are left off the leaf of a stack, since every buffer is allocated in them.
const BUFFER_SCRIPTS: [&str; 2] = ["node:buffer", "node:internal/buffer"];

/// Returns the id of a thread's curve, or with a `tid` of 0 of its process's. The library numbers its own counters from 1.
fn counter_id(tid: u32, index: usize) -> u64 {
    !(u64::from(tid) << 2 | index as u64)
}

/// A Poisson process with this mean distance hits an object with the probability `1 - exp(-bytes / interval)`.
fn estimated_bytes(Allocation { bytes, interval, .. }: Allocation) -> u64 {
    let probability = if interval == 0 { 1.0 } else { -(-(bytes as f64) / interval as f64).exp_m1() };
    ((bytes as f64 / probability).round() as u64).min(MAX_BYTES)
}

/// Whether a frame is one whose line a reader can change to allocate less.
fn is_allocating_code(frame: &RawFrame) -> bool {
    let is_for_buffers =
        |code: &Code| code.function.script().is_some_and(|it| BUFFER_SCRIPTS.contains(&it.file()));
    frame.code().is_some_and(|code| {
        matches!(code.role, Role::Compiled | Role::Bytecode | Role::Interpreted) && !is_for_buffers(code)
    })
}

/// Returns the offset that has the position of an allocation's out-of-line call, unless the call has its own.
fn main_line_offset(code: &Code, call: u64, allocation: Allocation) -> Option<u64> {
    (code.is_optimized && allocation.rejoin_bytes != 0).then_some(())?;
    let start = call.checked_sub(allocation.slow_path_bytes.into())?;
    let rejoin = call.checked_sub(allocation.rejoin_bytes.into())?;
    code.next_position_from(start).is_none_or(|next| next > call).then_some(())?;
    if allocation.is_position_later == 0 {
        return Some(rejoin - u64::from(rejoin > 0));
    }
    Some(code.next_position_from(rejoin).filter(|next| next - rejoin <= MAX_SET_UP_BYTES).unwrap_or(rejoin))
}

fn site_of(frame: &RawFrame) -> Site {
    let RawFrame::Engine(code, offset) = frame else { return Site::default() };
    let (function, position) = code.frames_at(*offset)[0];
    let function = function.map(Rc::as_ptr);
    [FxBuildHasher.hash_one((function, position.script_offset)), FxBuildHasher.hash_one(function)]
}

impl Assembler {
    pub fn read_resident(&mut self, instance: InstanceId, time_ns: u64) {
        if let Some(bytes) = self.processes.get(instance).and_then(|process| process.resident_bytes()) {
            self.on_resident(instance, bytes, time_ns);
        }
    }

    fn on_resident(&mut self, instance: InstanceId, bytes: u64, time_ns: u64) {
        self.add_memory((instance, counter_id(0, 0)), RESIDENT, bytes, time_ns);
    }

    pub(super) fn on_heap_size(&mut self, from: Envelope, size: HeapSize) {
        let pid = self.processes.get_or_add(from.instance).pid;
        for (index, (name, bytes)) in
            [(HEAP_USED, size.used), (HEAP_TOTAL, size.total), (EXTERNAL, size.external)]
                .into_iter()
                .enumerate()
        {
            self.add_memory(
                (from.instance, counter_id(from.tid, index)),
                &counter_name(name, pid, from.tid),
                bytes,
                from.time_ns,
            );
        }
        self.on_resident(from.instance, size.resident, from.time_ns);
    }

    pub(super) fn on_heap_end(&mut self, from: Envelope) {
        (0..3).for_each(|index| self.counters.on_dropped((from.instance, counter_id(from.tid, index))));
    }

    fn add_memory(&mut self, key: (InstanceId, u64), name: &str, bytes: u64, time_ns: u64) {
        if bytes > 0 && self.is_sampled(key.0) {
            let point = (self.window.since_origin_us(time_ns), bytes.min(i64::MAX as u64) as i64);
            self.counters.add_memory(key, self.processes.get_or_add(key.0).pid, name, point);
        }
    }

    /// The frames of the engine's allocator are left off, so that the bytes are those of the guest function that asked for them.
    pub(super) fn on_allocation(&mut self, from: Envelope, allocation: Allocation, encoded_frames: &[u8]) {
        let key = self.threads.key_of_sender(from, &mut self.processes);
        let (thread, process) = (&mut self.threads[key], self.processes.get_or_add(from.instance));
        let mut frames = self.engines.look_up(from.instance, process, encoded_frames, true);
        frames.frames.drain(..frames.frames.iter().position(is_allocating_code).unwrap_or(0));
        if let Some(RawFrame::Engine(code, offset)) = frames.frames.first_mut() {
            *offset = main_line_offset(code, *offset, allocation).unwrap_or(*offset);
        }
        let site = frames.frames.first().map_or_else(Site::default, site_of);
        let (request, stack) =
            (frames.purpose.request, self.samples.add_stack(frames, thread, &mut self.engines));
        let sample =
            RawSample { request, ..RawSample::new(from.time_ns, estimated_bytes(allocation), stack) };
        thread.other_samples.entry(Measure::AllocatedBytes).or_default().push(sample);
        if allocation.id != 0 {
            thread.live.add(allocation.id, sample, site, allocation.is_collected != 0);
        }
    }

    pub(super) fn on_freed(&mut self, from: Envelope, freed: Freed, ids: &[u8]) {
        if let Some((thread, collection)) =
            self.threads.find_mut(from.instance, freed.tid).zip(Collection::from_wire(freed.collection))
        {
            let ids = ids.as_chunks().0.iter().copied().map(u32::from_ne_bytes);
            thread.live.on_freed(ids, collection, from.time_ns, &mut thread.other_samples);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_estimate_is_unbiased_for_every_size() {
        const INTERVAL: u64 = 1000;
        let mut random = fastrand::Rng::with_seed(1);
        let mut distance = || -(1.0 - random.f64()).ln() * INTERVAL as f64;
        let (sizes, mut estimates, mut left) = ([16, 700, 5000], [0; 3], distance());
        const ROUNDS: u64 = 200_000;
        for (index, bytes) in (0..ROUNDS).flat_map(|_| sizes.into_iter().enumerate()) {
            left -= bytes as f64;
            if left < 0.0 {
                estimates[index] += estimated_bytes(Allocation::new(bytes, INTERVAL, true));
                left = distance();
            }
        }
        for (bytes, estimate) in sizes.into_iter().zip(estimates) {
            assert!(estimate.abs_diff(ROUNDS * bytes) < ROUNDS * bytes / 20, "{bytes}: {estimate}");
        }
    }
}
