//! Counts and durations of markers, by name.

use std::cmp::Reverse;

use indexmap::IndexMap;

use crate::{Category, Profile};

/// The totals of all markers with one name and category.
#[derive(Clone, Debug, PartialEq)]
pub struct MarkerTotal<'a> {
    pub name: &'a str,
    pub category: Category,
    pub count: u64,
    pub total_us: u64,
    pub longest_us: u64,
}

/// Sorted by total duration and then by count, largest first.
pub fn marker_totals(profile: &Profile) -> Vec<MarkerTotal<'_>> {
    let mut totals = IndexMap::new();
    for marker in profile.threads.iter().flat_map(|thread| &thread.markers) {
        let (name, category) = (&*marker.name, marker.category);
        let total = totals.entry((name, category)).or_insert(MarkerTotal {
            name,
            category,
            count: 0,
            total_us: 0,
            longest_us: 0,
        });
        let us = marker.end_us.unwrap_or(0).saturating_sub(marker.start_us);
        (total.count, total.total_us, total.longest_us) =
            (total.count + 1, total.total_us.saturating_add(us), total.longest_us.max(us));
    }
    let mut totals: Vec<_> = totals.into_values().collect();
    totals.sort_by_key(|total| Reverse((total.total_us, total.count)));
    totals
}
