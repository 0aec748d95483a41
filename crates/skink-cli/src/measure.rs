//! The names by which `--measure` and JSON refer to measures and units. Programs depend on them: never change one.

use anyhow::{Result, bail};
use skink_formats::pprof;
use skink_profile::analysis::Filter;
use skink_profile::{Measure, Profile, Unit};

/// An imported measure keeps its own name, which is a user's text.
pub fn key(measure: &Measure) -> &str {
    match measure {
        Measure::CpuTime => "cpu",
        Measure::ElapsedTime => "elapsed",
        Measure::AllocatedBytes => "allocated",
        Measure::LiveBytes => "live",
        Measure::PromotedBytes => "promoted",
        Measure::FreedBytes => "freed",
        Measure::QueuedTime => "queued",
        Measure::PoolTime => "pool",
        Measure::AwaitedTime => "awaited",
        Measure::Other { name, .. } => name,
    }
}

/// The unit in which JSON gives weights. The keys of those weights end in it.
pub fn unit_key(unit: Unit) -> &'static str {
    match unit {
        Unit::Microseconds => "ms",
        Unit::Bytes => "bytes",
        Unit::Count => "count",
    }
}

/// Makes the profile's weights count the measure with this key, or with this name in pprof. Without a key, the profile
/// stays as it is.
pub fn choose(profile: &mut Profile, wanted: Option<&str>) -> Result<()> {
    let Some(wanted) = wanted else { return Ok(()) };
    let measures = profile.measures();
    let by_pprof_name = || measures.iter().find(|measure| pprof::sample_type(measure).0 == wanted);
    let Some(measure) = measures.iter().find(|measure| key(measure) == wanted).or_else(by_pprof_name) else {
        let keys = Vec::from_iter(measures.iter().map(key)).join(", ");
        bail!("the profile does not measure {wanted}. Give --measure one of: {keys}");
    };
    Filter { measure: Some(measure.clone()), ..Filter::default() }.apply(profile);
    Ok(())
}
