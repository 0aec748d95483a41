//! Follows one thread's sampled allocations until they are freed.
//!
//! Until a collection has looked at an object, nobody knows whether it is garbage. It then counts as live by the share of its
//! site's earlier objects that survived their first collection. A buffer is freed by another thread shortly after the collection that found it dead. So the survivors of a collection are
//! counted a little later, or when the next one ends.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use skink_profile::{Id, Measure};
use skink_wire::record::Collection;

use super::stacks::RawStack;
use super::thread::RawSample;

const SWEEP_NS: u64 = 100_000_000;
/// An allocation that has survived this many minor collections counts as promoted.
const PROMOTED: u8 = 2;

/// The share of a site's objects that survive follows about this many of its latest samples.
const SURVIVAL_MEMORY: f32 = 32.0;
/// The sites' shares are forgotten at this number, which only generated code reaches.
const MAX_SITES: usize = 1 << 16;

/// Hashes of the place that allocates, and of its function. The second serves while the first has no history, as in a new tier.
pub type Site = [u64; 2];

struct Followed {
    sample: RawSample,
    site: Site,
    /// The number of collections that it has survived.
    survived: u8,
}

/// For each site, how many samples have met their first collection, and the share of them that survived it.
#[derive(Default)]
struct Survival(FxHashMap<u64, (f32, f32)>);

impl Survival {
    fn add(&mut self, site: Site, has_survived: bool) {
        if self.0.len() >= MAX_SITES {
            self.0.clear();
        }
        for key in site {
            let (count, share) = self.0.entry(key).or_default();
            *count = (*count + 1.0).min(SURVIVAL_MEMORY);
            *share += (f32::from(has_survived) - *share) / *count;
        }
    }

    fn share(&self, site: Site) -> f32 {
        site.iter().find_map(|key| self.0.get(key)).map_or(0.0, |&(_, share)| share)
    }
}

type OtherSamples = BTreeMap<Measure, Vec<RawSample>>;

#[derive(Default)]
pub struct LiveAllocations {
    all: FxHashMap<u32, Followed>,
    survival: Survival,
    /// The ids of those that are not promoted yet.
    young: Vec<u32>,
    /// The end and the kind of the last collection, until its survivors have been counted.
    uncounted: Option<(u64, Collection)>,
}

impl LiveAllocations {
    pub fn add(&mut self, id: u32, sample: RawSample, site: Site, is_collected: bool) {
        self.all.insert(id, Followed { sample, site, survived: u8::from(!is_collected) });
        if is_collected {
            self.young.push(id);
        }
    }

    pub fn on_freed(
        &mut self,
        ids: impl Iterator<Item = u32>,
        collection: Collection,
        time_ns: u64,
        samples: &mut OtherSamples,
    ) {
        if collection != Collection::None {
            self.count_survivors(u64::MAX, samples);
            self.uncounted = Some((time_ns, collection));
        }
        for Followed { sample, site, survived } in ids.filter_map(|id| self.all.remove(&id)) {
            if survived == 0 {
                self.survival.add(site, false);
            } else if survived >= PROMOTED {
                samples.entry(Measure::FreedBytes).or_default().push(RawSample { time_ns, ..sample });
            }
        }
    }

    /// Counts the survivors of the last collection, if that ended long enough ago.
    pub fn count_survivors(&mut self, now_ns: u64, samples: &mut OtherSamples) {
        let Some((end_ns, collection)) =
            self.uncounted.take_if(|(end_ns, _)| now_ns.saturating_sub(*end_ns) >= SWEEP_NS)
        else {
            return;
        };
        self.young.retain(|id| {
            let Some(Followed { sample, site, survived }) = self.all.get_mut(id) else { return false };
            if sample.time_ns <= end_ns {
                if *survived == 0 {
                    self.survival.add(*site, true);
                }
                *survived =
                    if collection == Collection::Major { PROMOTED } else { survived.saturating_add(1) };
            }
            if *survived >= PROMOTED {
                samples.entry(Measure::PromotedBytes).or_default().push(*sample);
            }
            *survived < PROMOTED
        });
    }

    /// Replaces the samples of live memory with what is live now.
    pub fn put_in(&self, samples: &mut OtherSamples) {
        let mut all = Vec::from_iter(&self.all);
        all.sort_unstable_by_key(|&(id, followed)| (followed.sample.time_ns, id));
        let live = all.into_iter().filter_map(|(_, &Followed { sample, site, survived })| {
            let share = if survived > 0 { 1.0 } else { f64::from(self.survival.share(site)) };
            Some(RawSample { weight_ns: (share * sample.weight_ns as f64) as u64, ..sample })
                .filter(|it| it.weight_ns > 0)
        });
        if self.all.is_empty() {
            samples.remove(&Measure::LiveBytes);
        } else {
            samples.insert(Measure::LiveBytes, live.collect());
        }
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub fn stacks_mut(&mut self) -> impl Iterator<Item = &mut Id<RawStack>> {
        self.all.values_mut().map(|followed| &mut followed.sample.stack)
    }
}

#[cfg(test)]
mod tests {
    use super::super::stacks::Stacks;
    use super::*;

    #[test]
    fn what_no_collection_has_seen_is_live_by_its_sites_history() {
        let (mut live, mut samples) = (LiveAllocations::default(), OtherSamples::new());
        let stack = Stacks::default().note("stack");
        let add = |live: &mut LiveAllocations, id: u32, site| {
            live.add(id, RawSample::new(id.into(), 1000, stack), site, true);
        };
        let [keeps, churns, halves, recompiled, new] = [[1, 11], [2, 12], [3, 13], [4, 11], [5, 15]];
        [keeps, churns, halves, halves].into_iter().zip(1..).for_each(|(site, id)| add(&mut live, id, site));
        live.on_freed([2, 3].into_iter(), Collection::Minor, 10, &mut samples);
        live.count_survivors(u64::MAX, &mut samples);
        [keeps, churns, halves, recompiled, new]
            .into_iter()
            .zip(11..)
            .for_each(|(site, id)| add(&mut live, id, site));
        live.put_in(&mut samples);
        let found = Vec::from_iter(samples[&Measure::LiveBytes].iter().map(|it| (it.time_ns, it.weight_ns)));
        assert_eq!(found, [(1, 1000), (4, 1000), (11, 1000), (13, 500), (14, 1000)]);
    }
}
