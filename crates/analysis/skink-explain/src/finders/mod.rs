//! A file for each kind of finding.

mod blocked_loop;
mod delaying_route;
mod deopt_loop;
mod gc_pressure;
mod leak;
mod megamorphic;
mod never_optimized;
mod not_inlined;
mod saturated_pool;
mod sequential_awaits;
mod slow_paths;

use crate::finding::Finding;
use crate::work::Work;

/// Related locations beyond this many are left out.
const MAX_RELATED: usize = 5;

pub fn all(work: &Work) -> Vec<Finding> {
    let mut findings = deopt_loop::find(work);
    // A function that keeps being deoptimized is in a lower tier for that reason.
    let is_explained =
        |finding: &Finding| findings.iter().any(|other| other.location.function == finding.location.function);
    let unoptimized: Vec<_> =
        never_optimized::find(work).into_iter().filter(|finding| !is_explained(finding)).collect();
    findings.extend(unoptimized);
    for find in [
        megamorphic::find,
        not_inlined::find,
        gc_pressure::find,
        leak::find,
        slow_paths::find,
        blocked_loop::find,
        delaying_route::find,
        saturated_pool::find,
        sequential_awaits::find,
    ] {
        findings.extend(find(work));
    }
    findings
}

pub fn has_leak(profile: &skink_profile::Profile) -> bool {
    !leak::find(&Work::new(profile)).is_empty()
}
