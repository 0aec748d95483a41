//! A file for each kind of finding.

mod array_shift;
mod backtracking;
mod blocked_loop;
mod delaying_route;
mod deopt_loop;
mod dictionary_mode;
mod gc_pressure;
mod json_clone;
mod leak;
mod linear_search;
mod megamorphic;
mod never_optimized;
mod not_inlined;
mod rebuilt_formatter;
mod rebuilt_regexp;
mod repeated_copy;
mod saturated_pool;
mod sequential_awaits;
mod slow_paths;
mod sync_io;

use crate::finding::{Finding, Kind};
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
    let mistakes = mistakes(work);
    findings.retain(|finding| !mistakes.iter().any(|mistake| is_symptom(work, finding, mistake)));
    findings.extend(mistakes);
    findings
}

/// Finds the operations that do needless work, however well the engine compiles them.
fn mistakes(work: &Work) -> Vec<Finding> {
    let mut findings = array_shift::find(work);
    // `slice(1)` is a copy too, but has better advice as a shift.
    let copies = repeated_copy::find(work).into_iter();
    let copies = Vec::from_iter(copies.filter(|copy| findings.iter().all(|it| it.location != copy.location)));
    findings.extend(copies);
    for find in [
        linear_search::find,
        backtracking::find,
        rebuilt_regexp::find,
        rebuilt_formatter::find,
        sync_io::find,
        json_clone::find,
        dictionary_mode::find,
    ] {
        findings.extend(find(work));
    }
    findings
}

/// Returns whether fixing the mistake would remove the other finding too, whose advice would then only distract.
fn is_symptom(work: &Work, finding: &Finding, mistake: &Finding) -> bool {
    let [own, other] = [finding, mistake].map(|it| &work.profile.functions[it.location.function]);
    let is_on_its_line = own.file == other.file && finding.location.line == mistake.location.line;
    match (finding.kind, mistake.kind) {
        (_, Kind::DictionaryMode | Kind::Backtracking) => false,
        (Kind::NotInlined | Kind::Megamorphic, Kind::LinearSearch | Kind::RepeatedCopy) => is_on_its_line,
        (Kind::GcPressure, _) => own == other || is_on_its_line,
        _ => false,
    }
}

pub fn has_leak(profile: &skink_profile::Profile) -> bool {
    !leak::find(&Work::new(profile)).is_empty()
}
