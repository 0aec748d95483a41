//! Parses dates and times in the forms that people and spreadsheets write. A time without a zone is taken as UTC.
//!
//! This module only finds the fields, whose order and separators vary too much for a format string. `jiff` validates
//! and converts them.

use std::fmt;
use std::time::SystemTime;

use anyhow::{Result, bail};
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::Offset;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];
/// The latest number that is taken for a Unix time. It is in the year 2286.
const LATEST_SECONDS: f64 = 1e10;

/// Microseconds since 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Time(u64);

/// The order of day and month in a date such as 01/02/2024.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
}

impl DateOrder {
    /// Infers the order from the first date that fits only one. Fails if the order matters and no date settles it.
    pub fn of<'a>(texts: impl Iterator<Item = &'a str>) -> Result<Self> {
        let mut ambiguous = None;
        for text in texts {
            match [DateOrder::DayFirst, DateOrder::MonthFirst].map(|order| Time::parse(text, order)) {
                [Some(_), None] => return Ok(DateOrder::DayFirst),
                [None, Some(_)] => return Ok(DateOrder::MonthFirst),
                [one, other] if one != other => ambiguous = ambiguous.or(Some(text)),
                _ => {}
            }
        }
        let Some(text) = ambiguous else { return Ok(DateOrder::DayFirst) };
        bail!("{text} may have its day or its month first. Say which with --dates dmy or --dates mdy")
    }
}

impl Time {
    pub fn of(time: SystemTime) -> Self {
        Time(time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_micros() as u64)
    }

    pub fn parse(text: &str, order: DateOrder) -> Option<Self> {
        match text.parse() {
            Ok(_) if [8, 14].contains(&text.len()) && !text.contains('.') => Self::from_compact(text),
            Ok(number) => Self::from_number(number),
            Err(_) => Self::from_words(&text.to_lowercase(), order),
        }
    }

    /// Interprets Unix time in any usual unit.
    pub(crate) fn of_number(number: u64) -> Option<Self> {
        Self::from_number(number as f64)
    }

    pub fn parse_either_way(text: &str) -> Option<Self> {
        Self::parse(text, DateOrder::DayFirst).or_else(|| Self::parse(text, DateOrder::MonthFirst))
    }

    /// Parses 20240131, or 20240131235959 as in a build id.
    fn from_compact(text: &str) -> Option<Self> {
        let field =
            |start: usize, end: usize| text.get(start..end).map_or(Some(0), |digits| digits.parse().ok());
        let clock = field(8, 10)? * 3600 + field(10, 12)? * 60 + field(12, 14)?;
        Self::from_date([field(0, 4)?, field(4, 6)?, field(6, 8)?], f64::from(clock))
    }

    /// Interprets a spreadsheet's serial day, or Unix time in seconds, milliseconds, microseconds or nanoseconds.
    fn from_number(number: f64) -> Option<Self> {
        const SPREADSHEET_DAY_OF_1970: f64 = 25_569.0;
        let seconds = match number {
            32_000.0..80_000.0 => (number - SPREADSHEET_DAY_OF_1970) * 86_400.0,
            _ => [1.0, 1e3, 1e6, 1e9]
                .into_iter()
                .map(|per_second| number / per_second)
                .find(|it| (1e8..LATEST_SECONDS).contains(it))?,
        };
        Some(Time((seconds * 1e6).round() as u64))
    }

    fn from_date([year, month, day]: [u32; 3], seconds: f64) -> Option<Self> {
        let date = Date::new(year.try_into().ok()?, month.try_into().ok()?, day.try_into().ok()?).ok()?;
        let midnight = Offset::UTC.to_timestamp(date.at(0, 0, 0, 0)).ok()?;
        let midnight_us = u64::try_from(midnight.as_microsecond()).ok()?;
        midnight_us.checked_add_signed((seconds * 1e6).round() as i64).map(Time)
    }

    fn from_words(text: &str, order: DateOrder) -> Option<Self> {
        let (date, seconds) = without_clock(text)?;
        let (mut numbers, mut month) = (Vec::new(), None);
        for word in date
            .split(|character: char| " ,./-\u{a0}年月日".contains(character))
            .filter(|word| !word.is_empty())
        {
            let digits = ["st", "nd", "rd", "th", "t"]
                .iter()
                .find_map(|ending| word.strip_suffix(ending))
                .unwrap_or(word);
            match (
                digits.parse::<u32>(),
                MONTHS.iter().position(|name| word.len() >= 3 && name.starts_with(word)),
            ) {
                (Ok(number), _) => numbers.push((number, digits.len())),
                (_, Some(index)) => month = Some(index as u32 + 1),
                _ if word == "at" || WEEKDAYS.iter().any(|day| word.starts_with(day)) => {}
                _ => return None,
            }
        }
        let [year, month, day] = match (&numbers[..], month) {
            (&[(year, 4), (day, _)] | &[(day, _), (year, 2 | 4)], Some(month)) => [year, month, day],
            (&[(year, 4), (month, _), (day, _)], None) => [year, month, day],
            // No country writes the month first with dots.
            (&[(day, _), (month, _), (year, 2 | 4)], None)
                if order == DateOrder::DayFirst || date.contains('.') =>
            {
                [year, month, day]
            }
            (&[(month, _), (day, _), (year, 2 | 4)], None) => [year, month, day],
            _ => return None,
        };
        Self::from_date(
            [year + [2000, 1900, 0][usize::from(year >= 70) + usize::from(year >= 100)], month, day],
            seconds,
        )
    }
}

/// Splits off the time of day. Returns the remaining text, and the seconds since that date's midnight in UTC.
fn without_clock(text: &str) -> Option<(String, f64)> {
    let Some(colon) = text.find(':') else { return Some((text.to_owned(), 0.0)) };
    let before = text[..colon].trim_end_matches(|character: char| character.is_ascii_digit());
    let after = text[colon..]
        .trim_start_matches(|character: char| character.is_ascii_digit() || ":.".contains(character));
    let fields =
        text[before.len()..text.len() - after.len()].split(':').map(|field| field.parse::<f64>().ok());
    let (hours, minutes, seconds) = match fields.collect::<Option<Vec<_>>>()?[..] {
        [hours, minutes] => (hours, minutes, 0.0),
        [hours, minutes, seconds] => (hours, minutes, seconds),
        _ => return None,
    };
    let (mut date, mut total) = (before.to_owned(), hours * 3600.0 + minutes * 60.0 + seconds);
    for word in after.split_whitespace() {
        let offset = word.trim_start_matches(['z', 'u', 't', 'c', 'g', 'm']).replace(':', "");
        match (word, offset.parse::<i32>()) {
            ("am" | "pm", _) => total += 43_200.0 * (f64::from(word == "pm") - f64::from(hours == 12.0)),
            ("z" | "utc" | "gmt", _) => {}
            (_, Ok(east)) if offset.starts_with(['+', '-']) && offset.len() <= 5 => {
                total -= f64::from(if offset.len() <= 3 {
                    east * 3600
                } else {
                    east / 100 * 3600 + east % 100 * 60
                })
            }
            _ => date.extend([" ", word]),
        }
    }
    (hours <= 24.0 && minutes < 60.0 && seconds < 61.0).then_some((date, total))
}

/// Formats the time as RFC 3339, to the second.
impl fmt::Display for Time {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let timestamp = Timestamp::from_second((self.0 / 1_000_000) as i64).unwrap_or(Timestamp::MAX);
        write!(formatter, "{timestamp:.0}")
    }
}
