//! The tables of `report --by`, and the one with which a summary may begin.

use std::collections::BTreeSet;
use std::io::{self, Write};

use skink_profile::analysis::{Group, by_module, by_package, by_sample, function_weights};
use skink_profile::notes::MODULE_LOADER;
use skink_profile::text::{counted, printable};
use skink_profile::{FunctionKind, Profile};

use super::layout::{Layout, amount_and_share, keep_end, percent};
use super::tree::indentation;
use crate::grouping::Grouping;

const OVERVIEW_ROWS: usize = 6;
/// A profile with fewer samples is too coarse for an overview.
const LEAST_SAMPLES: usize = 100;
const MANY_PROCESSES: usize = 3;
/// Start-up dominates if finding, reading and compiling modules takes this share of the JavaScript threads' time.
const START_UP_PERCENT: f64 = 40.0;
/// A profile is flat if its hottest functions together have less than this share of that time.
const FLAT_PERCENT: f64 = 35.0;
const HOTTEST_FUNCTIONS: usize = 8;
const WIDEST_NAME: usize = 200;

/// A `limit` of 0 shows all.
pub fn groups(
    out: &mut impl Write,
    profile: &Profile,
    (grouping, groups): (&Grouping, &[Group]),
    limit: usize,
    layout: &Layout,
) -> io::Result<()> {
    let (total, shown) =
        (profile.total_weight(), if limit == 0 { groups.len() } else { groups.len().min(limit) });
    let cell = |weight| amount_and_share(weight, total, profile.measure.unit());
    let mut row = |own: &str, total: &str, depth: usize, name: &str| {
        let start = match grouping {
            Grouping::Module => format!("{total:>14}  {own:>14}  {}", indentation(depth)),
            _ if grouping.is_of_code() => format!("{own:>14}  {total:>14}  "),
            _ => format!("{total:>14}  "),
        };
        let room =
            layout.width.map_or(WIDEST_NAME, |width| width.saturating_sub(start.chars().count()).max(10));
        writeln!(out, "{start}{}", keep_end(&printable(layout.relative(name)), room))
    };
    row("Self", "Total", 0, grouping.title())?;
    for group in &groups[..shown] {
        row(&cell(group.self_weight), &cell(group.total_weight), group.depth, &group.name)?;
    }
    if shown < groups.len() {
        writeln!(out, "  ... and {} more (--limit 0 shows all)", groups.len() - shown)?;
    }
    Ok(())
}

/// Writes the tables that say more about this profile than its hottest functions do. Native and internal frames must have
/// been folded. Returns the grouping of the last table.
pub fn overview(
    out: &mut impl Write,
    profile: &Profile,
    layout: &Layout,
) -> io::Result<Option<&'static str>> {
    if profile.samples().count() < LEAST_SAMPLES {
        return Ok(None);
    }
    let mut table = |grouping, rows: &[Group]| {
        groups(out, profile, (&grouping, &rows[..rows.len().min(OVERVIEW_ROWS)]), 0, layout)
            .and_then(|()| writeln!(out))
    };
    let names = Vec::from_iter(profile.threads.iter().map(|thread| profile.process_name(thread)));
    let pids_of = |name: Option<&str>| {
        let threads = profile
            .threads
            .iter()
            .zip(&names)
            .filter(|(thread, own)| !thread.samples.is_empty() && name.is_none_or(|name| name == *own));
        BTreeSet::from_iter(threads.map(|(thread, _)| thread.pid)).len()
    };
    if pids_of(None) >= MANY_PROCESSES {
        let mut rows = by_sample(profile, |thread, _| &names[thread]);
        for row in &mut rows {
            let count = pids_of(Some(&row.name));
            row.name += &if count > 1 { format!(" ({})", counted(count, "process")) } else { String::new() };
        }
        table(Grouping::Process, &rows)?;
    }

    let is_loading = |function| {
        profile.functions[function].marks_loading() || profile.functions[function].name == MODULE_LOADER
    };
    let mut weights = function_weights(profile);
    weights.retain(|row| {
        profile.functions[row.function].kind == FunctionKind::Guest || is_loading(row.function)
    });
    let whole = weights.iter().map(|row| row.self_weight).sum();
    let loading = weights.iter().filter(|row| is_loading(row.function)).map(|row| row.self_weight).sum();
    let hottest = weights
        .iter()
        .filter(|row| !is_loading(row.function))
        .take(HOTTEST_FUNCTIONS)
        .map(|row| row.self_weight)
        .sum();
    let (mut modules, mut packages) = (by_module(profile), by_package(profile));
    packages.retain(|package| !package.name.starts_with('[') && percent(package.self_weight, whole) >= 1.0);
    if percent(loading, whole) >= START_UP_PERCENT && modules.len() > 1 {
        // The table ends one level below the modules that pass nearly all their time on to one other.
        let passes_on = |pair: &[Group]| {
            pair[1].depth > pair[0].depth && percent(pair[1].total_weight, pair[0].total_weight) > 80.0
        };
        let depth = 1 + modules.windows(2).take_while(|pair| passes_on(pair)).count().min(OVERVIEW_ROWS / 3);
        modules.retain(|module| module.depth <= depth);
        let mut totals = Vec::from_iter(modules.iter().map(|module| module.total_weight));
        totals.sort_unstable();
        modules.retain(|module| module.total_weight >= totals[totals.len().saturating_sub(OVERVIEW_ROWS)]);
        table(Grouping::Module, &modules).map(|()| Some("module"))
    } else if percent(hottest, whole) < FLAT_PERCENT
        && packages.iter().filter(|package| !package.name.starts_with('(')).count() > 1
    {
        table(Grouping::Package, &packages).map(|()| Some("package"))
    } else {
        Ok(None)
    }
}
