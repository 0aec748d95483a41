//! The table of functions.

use std::io::{self, Write};

use skink_profile::analysis::{FunctionTime, guest_callers};
use skink_profile::text::printable;
use skink_profile::{FunctionKind, Profile};
use unicode_width::UnicodeWidthStr;

use super::layout::{Layout, keep_end, keep_start, pad, time_and_share};

/// The two time columns, with the gaps between all five.
const FIXED_WIDTH: usize = 2 * 14 + 4 * 2;
/// Longer names do not widen their column.
const WIDEST_NAME: usize = 60;

pub fn functions(
    out: &mut impl Write,
    profile: &Profile,
    times: &[FunctionTime],
    layout: &Layout,
) -> io::Result<()> {
    let total_us = profile.total_us();
    let cells = |time: &FunctionTime| {
        [
            printable(&profile.functions[time.function].name).into_owned(),
            tier(profile, time),
            place(profile, time, layout),
        ]
    };
    let rows: Vec<[String; 3]> = [["Function", "Tier", "Where"].map(str::to_owned)]
        .into_iter()
        .chain(times.iter().map(cells))
        .collect();
    let widest = |column: usize| rows.iter().map(|row| row[column].width()).max().unwrap_or(0);
    let (mut name_width, tier_width) = (widest(0).min(WIDEST_NAME), widest(1));
    let room = layout.width.map(|width| width.saturating_sub(FIXED_WIDTH + tier_width));
    if let Some(room) = room {
        name_width = name_width.min(room.saturating_sub(widest(2)).max(room / 2));
    }

    let numbers =
        times.iter().map(|time| [time.self_us, time.total_us].map(|us| time_and_share(us, total_us)));
    for ([own, total], [name, tier, place]) in
        [["Self", "Total"].map(str::to_owned)].into_iter().chain(numbers).zip(&rows)
    {
        let (name, place) = match room {
            Some(room) if place.starts_with(CALLER_PREFIX) => {
                (keep_start(name, name_width), keep_start(place, room - name_width))
            }
            Some(room) => (keep_start(name, name_width), keep_end(place, room - name_width)),
            None => (name.clone(), place.clone()),
        };
        let line =
            format!("{own:>14}  {total:>14}  {}  {}  {place}", pad(&name, name_width), pad(tier, tier_width));
        writeln!(out, "{}", line.trim_end())?;
    }
    Ok(())
}

/// The tier that it spent most time in, and whether it was mostly inlined.
fn tier(profile: &Profile, time: &FunctionTime) -> String {
    let tier = match (time.tiers.first(), profile.functions[time.function].kind) {
        (Some(&(tier, _)), _) => printable(&profile.tiers[tier].0),
        (None, FunctionKind::Native) => "Native".into(),
        (None, _) => "".into(),
    };
    if time.inlined_us > time.total_us / 2 { format!("{tier} inlined") } else { tier.into_owned() }
}

const CALLER_PREFIX: &str = "for ";

/// A builtin's own location is of little use, so name the guest function that it mostly works for.
fn place(profile: &Profile, time: &FunctionTime, layout: &Layout) -> String {
    let function = &profile.functions[time.function];
    let callers =
        if function.kind == FunctionKind::Guest { Vec::new() } else { guest_callers(profile, time.function) };
    match callers.first().filter(|&&(_, us)| us > time.self_us / 2) {
        Some(&(caller, _)) => {
            let caller = &profile.functions[caller];
            format!("{CALLER_PREFIX}{} {}", printable(&caller.name), layout.location(profile, caller))
        }
        None => layout.location(profile, function),
    }
}
