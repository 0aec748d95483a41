//! Tells gradual drift from a step. The search also cuts a slope into segments, but no single revision is to blame
//! for such a cut.

use crate::scale::Scale;
use crate::summary::{mean, median, spread};
use crate::{Mode, Shift, ShiftKind};

/// Whether a straight line fits the values about as well as a step does.
pub fn explains(shift: &Shift, before: &[f64], after: &[f64], scale: Scale) -> bool {
    if shift.kind != ShiftKind::Moved {
        return false;
    }
    let sides = [as_one_mode(before, &shift.before, scale), as_one_mode(after, &shift.after, scale)];
    let squares = |levels: &[f64]| {
        let center = mean(levels);
        levels.iter().map(|level| (level - center).powi(2)).sum::<f64>()
    };
    let step_residual = squares(&sides[0]) + squares(&sides[1]);

    let levels = sides.concat();
    let count = levels.len() as f64;
    let products: f64 =
        levels.iter().enumerate().map(|(index, level)| (index as f64 - (count - 1.0) / 2.0) * level).sum();
    let line_residual = squares(&levels) - products * products / (count * (count * count - 1.0) / 12.0);
    // The step model also chose its position, which is worth a few residual variances.
    line_residual < step_residual * (1.0 + 3.0 / count)
}

/// Returns the levels with every mode shifted onto the first, and with outliers winsorized.
fn as_one_mode(values: &[f64], modes: &[Mode], scale: Scale) -> Vec<f64> {
    let offset = |value: f64| {
        let own = modes.iter().find(|mode| value <= mode.up_to).unwrap_or(&modes[0]);
        scale.level(own.value) - scale.level(modes[0].value)
    };
    let levels = Vec::from_iter(values.iter().map(|&value| scale.level(value) - offset(value)));
    let center = median(levels.iter().copied());
    let reach = 2.5 * spread(&levels, center).max(scale.noise_floor(center));
    levels.iter().map(|level| level.clamp(center - reach, center + reach)).collect()
}
