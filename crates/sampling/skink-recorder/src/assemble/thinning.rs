//! Lowers the rate of samples that have been taken already, and keeps their total weight.
//!
//! Neighbouring samples of one kind are merged until they reach a least weight. The stack that remains is drawn with a
//! probability in proportion to its weight, so that each stack's expected weight stays what it was.

use super::thread::RawSample;

/// Samples are merged across no longer a time than this many times the least weight, so that they keep their place in
/// the timeline.
const MOST_SPAN_PER_WEIGHT: u64 = 256;

/// `samples` must be in time order, and stay so.
pub fn thin(samples: &mut Vec<RawSample>, least_weight_ns: u64) {
    let mut random =
        fastrand::Rng::with_seed(samples.last().map_or(0, |sample| sample.time_ns) ^ least_weight_ns);
    let kind = |sample: &RawSample| (sample.state, sample.is_in_kernel, sample.is_walk, sample.is_in_journal);
    // The indexes of the kept samples that are still too light, at most one of each kind.
    let (mut light, mut kept) = (Vec::<usize>::new(), 0);
    for index in 0..samples.len() {
        let sample = samples[index];
        light.retain(|&index| {
            let age_ns = sample.time_ns.saturating_sub(samples[index].time_ns);
            samples[index].weight_ns < least_weight_ns && age_ns / MOST_SPAN_PER_WEIGHT <= least_weight_ns
        });
        let partner = light.iter().find(|&&index| kind(&samples[index]) == kind(&sample));
        match partner.filter(|_| sample.weight_ns < least_weight_ns).map(|&index| &mut samples[index]) {
            Some(merged) => {
                merged.weight_ns += sample.weight_ns;
                if random.u64(..merged.weight_ns.max(1)) < sample.weight_ns {
                    (merged.stack, merged.request) = (sample.stack, sample.request);
                }
            }
            None => {
                samples[kept] = sample;
                light.push(kept);
                kept += 1;
            }
        }
    }
    samples.truncate(kept);
    samples.shrink_to(2 * kept);
}
