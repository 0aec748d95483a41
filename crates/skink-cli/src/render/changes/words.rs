//! Values, modes and their shifts in words, and text in columns.

use std::io::{self, Write};

use skink_stats::{Better, Mode, Shift, ShiftKind};
use unicode_width::UnicodeWidthStr;

use crate::render::layout::{Layout, pad};

pub const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

/// What a benchmark's values mean.
#[derive(Clone, Copy)]
pub struct Meaning<'a> {
    pub unit: Option<&'a str>,
    pub better: Better,
}

impl Meaning<'_> {
    /// Formats a value to four significant digits, with its unit.
    pub fn quantity(self, value: f64) -> String {
        let (value, unit) = match (self.unit, value.abs()) {
            (Some("s"), 1e-4..1.0) => (value * 1e3, Some("ms")),
            (Some("bytes"), 1e6..) => (value / f64::from(1 << 20), Some("MiB")),
            _ => (value, self.unit),
        };
        let number = match value.abs() {
            0.0 => "0".to_owned(),
            size @ 1e-4..1e15 => format!("{value:.*}", (3.0 - size.log10().floor()).max(0.0) as usize),
            _ => format!("{value:.3e}"),
        };
        unit.map_or(number.clone(), |unit| format!("{number} {unit}"))
    }

    pub fn modes(self, modes: &[Mode]) -> String {
        let seen = modes.iter().filter(|mode| mode.share > 0.0);
        Vec::from_iter(seen.map(|mode| format!("{} ({:.0}%)", self.quantity(mode.value), 100.0 * mode.share)))
            .join(", ")
    }

    fn mode_name(self, index: usize, count: usize) -> &'static str {
        let names = match (self.unit, self.better) {
            (Some("bytes"), _) => ["small", "large"],
            (_, Better::Lower) => ["fast", "slow"],
            (_, Better::Higher) => ["slow", "fast"],
        };
        if index == 0 {
            names[0]
        } else if index + 1 == count {
            names[1]
        } else {
            "middle"
        }
    }

    /// Describes how the modes changed. Returns `None` if they did not, or if there is only one.
    pub fn shift(self, shift: &Shift) -> Option<String> {
        let (count, pairs) = (shift.before.len(), || shift.before.iter().zip(&shift.after).enumerate());
        let moves = || {
            let moved = |(_, (from, to)): (_, (&Mode, &Mode))| {
                format!("{} to {}", self.quantity(from.value), self.quantity(to.value))
            };
            Vec::from_iter(pairs().filter(|(_, (from, to))| from.value != to.value).map(moved)).join(", and ")
        };
        let mix = || {
            let gain = |(_, (from, to)): &(usize, (&Mode, &Mode))| to.share - from.share;
            let (index, (from, to)) = pairs().max_by(|one, other| gain(one).total_cmp(&gain(other)))?;
            let name = self.mode_name(index, count);
            Some(format!(
                "the {name} mode became more frequent: {:.0}% of runs, from {:.0}%",
                100.0 * to.share,
                100.0 * from.share
            ))
        };
        let all = if count == 2 { "both" } else { "all" };
        match shift.kind {
            ShiftKind::Reshaped => Some(format!(
                "the modes were {}, and are {}",
                self.modes(&shift.before),
                self.modes(&shift.after)
            )),
            _ if count == 1 => None,
            ShiftKind::None => None,
            ShiftKind::Moved => Some(format!("{all} modes moved: {}", moves())),
            ShiftKind::SomeModesMoved => {
                let sentences = [true, false].into_iter().flat_map(|has_moved| {
                    pairs().filter(move |(index, _)| shift.has_moved[*index] == has_moved).map(
                        move |(index, (from, to))| {
                            let (name, [from, to]) = (
                                self.mode_name(index, count),
                                [from, to].map(|mode| self.quantity(mode.value)),
                            );
                            if has_moved {
                                format!("the {name} mode moved from {from} to {to}")
                            } else {
                                format!("the {name} mode's move, {from} to {to}, is within noise")
                            }
                        },
                    )
                });
                Some(Vec::from_iter(sentences).join("; "))
            }
            ShiftKind::Mix => mix(),
            ShiftKind::MovedAndMix => Some(format!("modes moved ({}), and {}", moves(), mix()?)),
        }
    }
}

/// A change from zero is infinite, and has no percentage.
pub fn signed_percent(percent: f64) -> String {
    if percent.is_infinite() {
        "from zero".to_owned()
    } else {
        // Zero divided by zero is no change.
        format!("{:+.1}%", if percent.is_nan() { 0.0 } else { percent })
    }
}

pub fn capitalized(text: &str) -> String {
    let mut characters = text.chars();
    characters.next().into_iter().flat_map(char::to_uppercase).chain(characters).collect()
}

/// Returns a line for each row. The first `numbers` columns are aligned to the right. Cells must be printable.
pub fn columns<const N: usize>(rows: &[[String; N]], numbers: usize, layout: &Layout) -> Vec<String> {
    const WIDEST: usize = 48;
    let width = |column: usize| {
        rows.iter().map(|row| row[column].width()).filter(|&width| width <= WIDEST).max().unwrap_or(0)
    };
    let widths: [usize; N] = std::array::from_fn(width);
    let line = |row: &[String; N]| {
        let cell = |column: usize| {
            if column < numbers {
                " ".repeat(widths[column].saturating_sub(row[column].width())) + &row[column]
            } else {
                pad(&row[column], widths[column])
            }
        };
        layout.fit(format!("  {}", Vec::from_iter((0..N).map(cell)).join("  ")).trim_end())
    };
    rows.iter().map(line).collect()
}

pub fn write_json(out: &mut impl Write, value: &serde_json::Value) -> io::Result<()> {
    writeln!(out, "{value:#}")
}
