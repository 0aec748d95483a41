//! Parses numbers as spreadsheets and people write them: `1 234,5`, `1,234.5`, `12.5 ms`.
//!
//! A point or a comma may mark decimals or thousands. So parsing has two steps: [`Written::find`] recognizes a
//! number, and [`Decimal::of`] infers the decimal mark from all numbers in the file.

use anyhow::{Result, bail};
use skink_stats::summary::median;

/// The limit on a value's magnitude, so that sums of squares cannot overflow.
pub(crate) const MAX_MAGNITUDE: f64 = 1e100;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decimal {
    Point,
    Comma,
}

/// A number as it is written, before its decimal mark is known.
pub struct Written<'a> {
    digits: &'a str,
    is_negative: bool,
    pub unit: &'a str,
}

impl Decimal {
    pub fn mark(self) -> char {
        if self == Decimal::Point { '.' } else { ',' }
    }

    fn other(self) -> Self {
        if self == Decimal::Point { Decimal::Comma } else { Decimal::Point }
    }

    /// Infers the decimal mark. If every number fits both marks, the result is `usual`, unless their magnitudes
    /// contradict that.
    pub fn of<'a>(numbers: impl Iterator<Item = &'a Written<'a>> + Clone, usual: Decimal) -> Result<Self> {
        let only_with = |mark: Decimal| {
            numbers.clone().find(|it| it.value(mark).is_some() && it.value(mark.other()).is_none())
        };
        match (only_with(Decimal::Point), only_with(Decimal::Comma)) {
            (Some(one), Some(other)) => {
                bail!("{} has a decimal point, and {} a decimal comma", one.digits, other.digits)
            }
            (Some(_), None) => return Ok(Decimal::Point),
            (None, Some(_)) => return Ok(Decimal::Comma),
            (None, None) => {}
        }
        let (marked, bare): (Vec<_>, Vec<_>) = numbers.partition(|it| it.digits.contains(['.', ',']));
        let Some(example) = marked.first() else { return Ok(usual) };
        let mark = if example.digits.contains('.') { Decimal::Point } else { Decimal::Comma };
        if bare.is_empty() {
            // A wrong choice here scales every number by the same factor, which changes no ratio.
            return Ok(if mark == Decimal::Point { mark } else { usual });
        }
        let size =
            |numbers: &[&Written]| median(numbers.iter().map(|it| it.value(mark).unwrap_or(0.0).abs()));
        match (size(&bare) > 30.0 * size(&marked), mark == usual) {
            (false, true) => Ok(mark),
            (true, false) => Ok(usual),
            _ => bail!(
                "{} may have decimals or thousands. Say which mark is the decimal one with --decimal point or --decimal comma",
                example.digits
            ),
        }
    }
}

impl<'a> Written<'a> {
    pub fn find(text: &'a str) -> Option<Self> {
        let unsigned = text.strip_prefix(['-', '−', '+']).unwrap_or(text);
        let is_part =
            |character: char| character.is_ascii_digit() || ".,".contains(character) || is_spacer(character);
        let mut length = unsigned.find(|character| !is_part(character)).unwrap_or(unsigned.len());
        if let Some(exponent) = unsigned[length..].strip_prefix(['e', 'E']) {
            let digits = exponent.strip_prefix(['-', '+']).unwrap_or(exponent);
            let rest = digits.trim_start_matches(|character: char| character.is_ascii_digit());
            length = if rest.len() < digits.len() { unsigned.len() - rest.len() } else { length };
        }
        let (digits, unit) = (unsigned[..length].trim_end(), unsigned[length..].trim());
        let written = Written { digits, is_negative: text.starts_with(['-', '−']), unit };
        let is_unit = !unit.contains(|character: char| character.is_ascii_digit() || character == ' ');
        (is_unit && written.read(Decimal::Point).or(written.read(Decimal::Comma)).is_some())
            .then_some(written)
    }

    /// Returns `None` if the number's separators do not fit this decimal mark, or if it is too large.
    pub fn value(&self, decimal: Decimal) -> Option<f64> {
        self.read(decimal).filter(|value| value.abs() < MAX_MAGNITUDE)
    }

    fn read(&self, decimal: Decimal) -> Option<f64> {
        let (whole, fraction) = self.digits.split_once(decimal.mark()).unwrap_or((self.digits, ""));
        let is_separator = |character: char| character == decimal.other().mark() || is_spacer(character);
        let size: f64 = if whole.contains(is_separator) {
            let groups = Vec::from_iter(whole.split(is_separator));
            // India groups by two above the thousands.
            let is_grouped = (1..=3).contains(&groups[0].len())
                && !groups[0].starts_with('0')
                && groups[1..].iter().all(|group| (2..=3).contains(&group.len()))
                && groups[groups.len() - 1].len() == 3;
            format!("{}.{fraction}", groups.concat()).parse().ok().filter(|_| is_grouped)?
        } else if decimal == Decimal::Point || whole == self.digits {
            self.digits.parse().ok()?
        } else {
            format!("{whole}.{fraction}").parse().ok()?
        };
        Some(if self.is_negative { -size } else { size })
    }
}

fn is_spacer(character: char) -> bool {
    " \u{a0}\u{202f}\u{2009}'’_".contains(character)
}

/// Parses a number that a program printed. The decimal mark is a point, unless only a comma fits.
pub fn parse(text: &str) -> Option<f64> {
    let written = Written::find(text.trim())?;
    written.value(Decimal::Point).or(written.value(Decimal::Comma))
}
