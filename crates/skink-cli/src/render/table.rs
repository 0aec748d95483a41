//! The table of functions.

use std::io::{self, Write};

use skink_profile::analysis::{FunctionWeight, main_guest_callers};
use skink_profile::text::printable;
use skink_profile::{Function, FunctionKind, Id, Profile};
use unicode_width::UnicodeWidthStr;

use super::layout::{Layout, keep_end, keep_start, pad, percent, time_and_share};

/// Between the five columns.
const GAPS_WIDTH: usize = 4 * 2;
/// A narrower terminal gets the total as a share alone.
const ROOMY_WIDTH: usize = 110;
/// Where nothing is cut, longer names do not widen their column.
const WIDEST_NAME: usize = 48;

/// Rows under a title of their own.
pub struct Section(Vec<Row>);

struct Row {
    own: String,
    total: String,
    name: String,
    tier: String,
    place: String,
}

impl Section {
    pub fn new(title: &str, profile: &Profile, times: &[FunctionWeight], layout: &Layout) -> Self {
        let [own, total, name, tier_title, place_title] =
            ["Self", "Total", title, "Tier", "Where"].map(str::to_owned);
        let (total_weight, callers) = (profile.total_weight(), main_guest_callers(profile));
        let row = |time: &FunctionWeight| Row {
            own: time_and_share(time.self_weight, total_weight),
            total: match layout.width.is_some_and(|width| width < ROOMY_WIDTH) {
                true => format!("{:.1}%", percent(time.total_weight, total_weight)),
                false => time_and_share(time.total_weight, total_weight),
            },
            name: printable(&profile.functions[time.function].name).into_owned(),
            tier: tier(profile, time),
            place: place(profile, time, callers[time.function.index()], layout),
        };
        let titles =
            (!times.is_empty()).then_some(Row { own, total, name, tier: tier_title, place: place_title });
        Section(titles.into_iter().chain(times.iter().map(row)).collect())
    }
}

pub fn functions(out: &mut impl Write, sections: &[Section], layout: &Layout) -> io::Result<()> {
    let rows = || sections.iter().flat_map(|section| &section.0);
    let widths = |cell: fn(&Row) -> &str| rows().map(move |row| cell(row).width());
    let widest = |cell| widths(cell).max().unwrap_or(0);
    let mut name_width = widths(|row| &row.name).filter(|&width| width <= WIDEST_NAME).max().unwrap_or(0);
    let [own_width, total_width, tier_width] =
        [widest(|row| &row.own), widest(|row| &row.total), widest(|row| &row.tier)];
    let room =
        layout.width.map(|width| width.saturating_sub(own_width + total_width + tier_width + GAPS_WIDTH));
    if let Some(room) = room {
        name_width =
            widest(|row| &row.name).min(room.saturating_sub(widest(|row| &row.place)).max(room * 11 / 20));
    }
    for Row { own, total, name, tier, place } in rows() {
        let shorten = if place.starts_with(CALLER_PREFIX) { keep_start } else { keep_end };
        let (name, place) = match room {
            Some(room) => (keep_start(name, name_width), shorten(place, room - name_width)),
            None => (name.clone(), place.clone()),
        };
        let line = format!(
            "{own:>own_width$}  {total:>total_width$}  {}  {}  {place}",
            pad(&name, name_width),
            pad(tier, tier_width)
        );
        writeln!(out, "{}", line.trim_end())?;
    }
    Ok(())
}

/// The tier that it spent most time in, and whether it was mostly inlined.
fn tier(profile: &Profile, time: &FunctionWeight) -> String {
    let tier = match (time.tiers.first(), profile.functions[time.function].kind) {
        (Some(&(tier, _)), _) => printable(&profile.tiers[tier].0),
        (None, FunctionKind::Native) => "Native".into(),
        (None, _) => "".into(),
    };
    if time.inlined_weight > time.total_weight / 2 { format!("{tier} inlined") } else { tier.into_owned() }
}

const CALLER_PREFIX: &str = "for ";

/// A builtin's own location is of little use, so name the guest function that it mostly works for.
fn place(
    profile: &Profile,
    time: &FunctionWeight,
    caller: Option<(Id<Function>, u64)>,
    layout: &Layout,
) -> String {
    let function = &profile.functions[time.function];
    match caller.filter(|&(_, us)| function.kind != FunctionKind::Guest && us > time.self_weight / 2) {
        Some((caller, _)) => {
            let caller = &profile.functions[caller];
            format!("{CALLER_PREFIX}{} {}", printable(&caller.name), layout.location(profile, caller))
        }
        None => layout.location(profile, function),
    }
}
