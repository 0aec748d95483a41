//! Parsers for the values of options that several commands share.

use std::time::Duration;

/// Returns microseconds. A bare number is seconds.
pub fn parse_time(text: &str) -> Result<u64, String> {
    let (number, unit) = text.split_at(text.trim_end_matches(char::is_alphabetic).len());
    // `humantime` rejects `.5s`, and fractions that do not divide their unit, so it parses only the unit of one number.
    let time = match number.trim().parse::<f64>() {
        Ok(number) => humantime::parse_duration(&format!("1{}", if unit.is_empty() { "s" } else { unit }))
            .ok()
            .and_then(|unit| Duration::try_from_secs_f64(number * unit.as_secs_f64()).ok()),
        Err(_) => humantime::parse_duration(text).ok(),
    };
    // To `humantime`, `64M` is 64 months. A user more likely means megabytes or minutes.
    let time = time.filter(|_| !text.contains('M'));
    let microseconds = time.map(|time| (time.as_secs_f64() * 1e6).round() as u64);
    microseconds.ok_or_else(|| "expected a time such as 2s, 1.5s, 500ms or 3m".to_owned())
}

pub fn parse_percent(text: &str) -> Result<f64, String> {
    let percent = text.trim_end_matches('%').parse().ok().filter(|percent| (0.0..=100.0).contains(percent));
    percent.ok_or_else(|| "expected a number from 0 to 100".to_owned())
}

pub fn parse_tag(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("expected a key, an equals sign and a value")?;
    Ok((key.to_owned(), value.to_owned()))
}
