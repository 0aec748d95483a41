//! When to send a request again, by the rules of OTLP over HTTP. Pyroscope's API has no rules, so it gets the same.

use std::time::{Duration, SystemTime};

use ureq::http::StatusCode;

const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const MAX_BACKOFF: Duration = Duration::from_secs(30);
/// A wrong `Retry-After` must not end the pushing for good.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(600);

pub fn is_retryable(status: StatusCode) -> bool {
    [429, 502, 503, 504].contains(&status.as_u16())
}

/// The header has a number of seconds, or a date.
pub fn parse_retry_after(text: &str, now: SystemTime) -> Option<Duration> {
    let until_date = || Some(httpdate::parse_http_date(text).ok()?.duration_since(now).unwrap_or_default());
    Some(text.parse().ok().map(Duration::from_secs).or_else(until_date)?.min(MAX_RETRY_AFTER))
}

/// Returns the wait after this many failures in a row. It is random, so that a fleet does not retry in step.
pub fn backoff(failures: u32) -> Duration {
    let longest =
        FIRST_BACKOFF.saturating_mul(2u32.saturating_pow(failures.saturating_sub(1))).min(MAX_BACKOFF);
    longest.mul_f64(0.5 + fastrand::f64() / 2.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        let seconds = |text| {
            parse_retry_after(text, SystemTime::UNIX_EPOCH + Duration::from_secs(60))
                .map(|wait| wait.as_secs())
        };
        assert_eq!(seconds("7"), Some(7));
        assert_eq!(seconds("Thu, 01 Jan 1970 00:01:30 GMT"), Some(30));
        assert_eq!(seconds("Thu, 01 Jan 1970 00:00:30 GMT"), Some(0));
        assert_eq!(seconds("18446744073709551615"), Some(600));
        assert_eq!(seconds("soon"), None);
    }

    #[test]
    fn the_backoff_doubles_up_to_a_limit_and_has_jitter() {
        for (failures, longest_ms) in [(1, 500), (2, 1000), (5, 8000), (7, 30_000), (u32::MAX, 30_000)] {
            let waits = Vec::from_iter((0..20).map(|_| backoff(failures)));
            assert!(
                waits.iter().all(|wait| (longest_ms / 2..=longest_ms).contains(&wait.as_millis())),
                "{waits:?}"
            );
            assert!(waits.iter().any(|wait| *wait != waits[0]));
        }
    }
}
