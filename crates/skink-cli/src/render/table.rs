//! The table of functions.

use std::io::{self, Write};

use skink_profile::analysis::{FunctionWeight, main_guest_callers, main_waits};
use skink_profile::text::printable;
use skink_profile::{Function, FunctionKind, Id, Profile, ThreadState};
use unicode_width::UnicodeWidthStr;

use super::layout::{Layout, amount_and_share, keep_end, keep_start, pad, percent, short_name};

/// The total width of the gaps between the five columns.
const GAPS_WIDTH: usize = 4 * 2;
/// A narrower terminal gets the total as a share alone.
const ROOMY_WIDTH: usize = 110;
/// Where nothing is cut, longer names do not widen their column.
const WIDEST_NAME: usize = 48;

/// A group of rows that begins with its own column titles.
pub struct Section(Vec<Row>);

struct Row {
    self_amount: String,
    total: String,
    name: String,
    tier: String,
    location: String,
}

impl Section {
    pub fn new(title: &str, profile: &Profile, weights: &[FunctionWeight], layout: &Layout) -> Self {
        let [self_amount, total, name, tier_title, location_title] =
            ["Self", "Total", title, "Tier", "Where"].map(str::to_owned);
        let (total_weight, callers) = (profile.total_weight(), main_guest_callers(profile));
        let waits = main_waits(profile);
        let row = |weight: &FunctionWeight| Row {
            self_amount: amount_and_share(weight.self_weight, total_weight, profile.measure.unit()),
            total: if layout.width.is_some_and(|width| width < ROOMY_WIDTH) {
                format!("{:.1}%", percent(weight.total_weight, total_weight))
            } else {
                amount_and_share(weight.total_weight, total_weight, profile.measure.unit())
            },
            name: short_name(&profile.functions[weight.function].name),
            tier: match waits[weight.function.index()] {
                Some(wait) => format!("waiting: {}", ThreadState::Blocked(wait).name()),
                None => tier(profile, weight),
            },
            location: location(profile, weight, callers[weight.function.index()], layout),
        };
        let titles = (!weights.is_empty()).then_some(Row {
            self_amount,
            total,
            name,
            tier: tier_title,
            location: location_title,
        });
        Section(titles.into_iter().chain(weights.iter().map(row)).collect())
    }
}

pub fn functions(out: &mut impl Write, sections: &[Section], layout: &Layout) -> io::Result<()> {
    let rows = || sections.iter().flat_map(|section| &section.0);
    let widths = |cell: fn(&Row) -> &str| rows().map(move |row| cell(row).width());
    let widest = |cell| widths(cell).max().unwrap_or(0);
    let mut name_width = widths(|row| &row.name).filter(|&width| width <= WIDEST_NAME).max().unwrap_or(0);
    let [self_width, total_width, tier_width] =
        [widest(|row| &row.self_amount), widest(|row| &row.total), widest(|row| &row.tier)];
    let room =
        layout.width.map(|width| width.saturating_sub(self_width + total_width + tier_width + GAPS_WIDTH));
    if let Some(room) = room {
        name_width =
            widest(|row| &row.name).min(room.saturating_sub(widest(|row| &row.location)).max(room * 11 / 20));
    }
    for Row { self_amount, total, name, tier, location } in rows() {
        let shorten = if location.starts_with(CALLER_PREFIX) { keep_start } else { keep_end };
        let (name, location) = match room {
            Some(room) => (keep_start(name, name_width), shorten(location, room - name_width)),
            None => (name.clone(), location.clone()),
        };
        let line = format!(
            "{self_amount:>self_width$}  {total:>total_width$}  {}  {}  {location}",
            pad(&name, name_width),
            pad(tier, tier_width)
        );
        writeln!(out, "{}", line.trim_end())?;
    }
    Ok(())
}

/// Names the tier that has most of the function's weight, and says whether it was mostly inlined.
fn tier(profile: &Profile, weight: &FunctionWeight) -> String {
    let tier = match (weight.tiers.first(), profile.functions[weight.function].kind) {
        (Some(&(tier, _)), _) => printable(&profile.tiers[tier].0),
        (None, FunctionKind::Native) => "Native".into(),
        (None, _) => "".into(),
    };
    if weight.inlined_weight > weight.total_weight / 2 {
        format!("{tier} inlined")
    } else {
        tier.into_owned()
    }
}

const CALLER_PREFIX: &str = "for ";

/// A builtin's own location is of little use, so this names the guest function that it mostly works for.
fn location(
    profile: &Profile,
    weight: &FunctionWeight,
    caller: Option<(Id<Function>, u64)>,
    layout: &Layout,
) -> String {
    let function = &profile.functions[weight.function];
    match caller.filter(|&(_, for_caller)| {
        function.kind != FunctionKind::Guest
            && !function.marks_loading()
            && for_caller > weight.self_weight / 2
    }) {
        Some((caller, _)) => {
            let caller = &profile.functions[caller];
            format!("{CALLER_PREFIX}{} {}", short_name(&caller.name), layout.definition(profile, caller))
        }
        None => layout.definition(profile, function),
    }
}
