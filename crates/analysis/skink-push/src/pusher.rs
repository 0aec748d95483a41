//! Joins the recorder, which adds periods to the queue, and the thread that sends them.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{fmt, thread};

use anyhow::Result;
use skink_profile::Profile;

use crate::client::{Client, Outcome};
use crate::endpoint::{Endpoint, Protocol};
use crate::environment::{self, SERVICE_NAME};
use crate::headers::Headers;
use crate::queue::{Order, Period, Queue, Totals};
use crate::{otlp, pyroscope, retry};

/// Docker kills a container 10 seconds after it has asked it to stop, and the service needs some of those.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(5);
/// A server that is down delays the exit only by the backoff between this many attempts.
const SHUTDOWN_ATTEMPTS: u32 = 3;
/// An outage must not flood the service's log.
const WARNING_INTERVAL: Duration = Duration::from_secs(300);

pub struct Settings<'a> {
    pub url: &'a str,
    pub tags: &'a [(String, String)],
    /// A file of HTTP headers, one on each line.
    pub headers_file: Option<&'a Path>,
    /// Receives whole sentences, on any thread. They may quote the server.
    pub warn: fn(&str),
}

pub struct Pusher {
    endpoint: Endpoint,
    resource: BTreeMap<String, String>,
    uses_gzip: bool,
    shared: Arc<Shared>,
}

struct Shared {
    state: Mutex<State>,
    changed: Condvar,
    /// Each sending thread has a copy.
    client: Client,
    warn: fn(&str),
}

#[derive(Default)]
struct State {
    queue: Queue,
    has_thread: bool,
    /// The time at which the process will exit, once the recording has ended.
    deadline: Option<Instant>,
    has_given_up: bool,
    /// The number of failed attempts in a row.
    failures: u32,
    backoff_until: Option<Instant>,
    /// The time that the server asked for. Unlike the backoff, it also holds at shutdown.
    throttled_until: Option<Instant>,
    warned_at: Option<Instant>,
    /// The number of dropped periods at the last warning.
    reported_dropped: u64,
}

impl Pusher {
    /// Checks the settings and the environment. It opens no connection and starts no thread.
    pub fn new(settings: &Settings) -> Result<Self> {
        let endpoint = Endpoint::parse(settings.url)?;
        let headers = Headers::read(settings.headers_file, &endpoint, settings.warn)?;
        let client = Client::new(&endpoint, headers)?;
        Ok(Pusher {
            resource: environment::resource(settings.tags)?,
            uses_gzip: endpoint.protocol == Protocol::Otlp && environment::uses_gzip()?,
            endpoint,
            shared: Arc::new(Shared {
                state: Mutex::default(),
                changed: Condvar::new(),
                client,
                warn: settings.warn,
            }),
        })
    }

    /// Queues a period, unless it has no samples. The first call starts the thread, which inherits the caller's mask of
    /// blocked signals.
    pub fn push(&self, profile: &Profile) {
        self.add(profile, |_| {});
    }

    /// Sends the last period and what is still queued, for at most 5 seconds.
    pub fn finish(&self, last: &Profile) -> Totals {
        self.add(last, |state| {
            (state.failures, state.backoff_until) = (0, None);
            state.deadline = Some(Instant::now() + SHUTDOWN_TIMEOUT);
            // A request that hangs must not hold the last period up.
            if state.queue.in_flight > 0 {
                self.start_thread(state);
            }
        });
        let is_busy = |state: &mut State| !state.queue.is_done() && !state.has_given_up && state.has_thread;
        let waited = self.shared.changed.wait_timeout_while(self.shared.state(), SHUTDOWN_TIMEOUT, is_busy);
        let (mut state, timeout) = waited.unwrap_or_else(PoisonError::into_inner);
        state.has_given_up = true;
        let mut totals = state.queue.final_totals();
        if timeout.timed_out() {
            totals.last_failure = Some(format!("the server took more than {SHUTDOWN_TIMEOUT:?} at shutdown"));
        }
        totals
    }

    /// `then` runs before the thread can see the period.
    fn add(&self, profile: &Profile, then: impl FnOnce(&mut State)) {
        let requests = match self.endpoint.protocol {
            Protocol::Pyroscope => pyroscope::requests(profile, &self.resource),
            Protocol::Otlp => Vec::from_iter(otlp::request(profile, &self.resource, self.uses_gzip)),
        };
        let mut state = self.shared.state();
        if !requests.is_empty() && state.queue.add(requests) {
            state.queue.totals.last_failure.get_or_insert_with(|| "the queue was full".to_owned());
        }
        then(&mut state);
        if !state.has_thread {
            self.start_thread(&mut state);
        }
        self.shared.changed.notify_all();
    }

    /// If that fails, the next period tries again.
    fn start_thread(&self, state: &mut State) {
        let shared = Arc::clone(&self.shared);
        match thread::Builder::new().name("push".to_owned()).spawn(move || shared.send_all()) {
            Ok(_) => state.has_thread = true,
            Err(error) => {
                state.queue.totals.last_failure = Some(format!("no thread could be started: {error}"))
            }
        }
    }
}

/// Shows the service and the server.
impl fmt::Display for Pusher {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} to {}", self.resource[SERVICE_NAME], self.endpoint)
    }
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The state is never locked while sending or warning, since either can block.
    fn send_all(&self) {
        let mut client = self.client.clone();
        while let Some(mut period) = self.next_period() {
            loop {
                let outcome = client.send(&period.requests[0]);
                let has_failed = matches!(outcome, Outcome::Failed { .. });
                let warning = self.state().note(outcome, &mut period);
                if let Some(warning) = warning {
                    (self.warn)(&warning);
                }
                if has_failed || period.requests.is_empty() {
                    break;
                }
            }
            self.state().queue.give_back(period);
            self.changed.notify_all();
        }
    }

    /// Waits until a period may be sent. Returns `None` once the thread has given up at shutdown.
    fn next_period(&self) -> Option<Period> {
        let mut state = self.state();
        loop {
            let resume_at = state.backoff_until.max(state.throttled_until);
            let is_hopeless = |deadline| state.failures >= SHUTDOWN_ATTEMPTS || resume_at >= Some(deadline);
            if state.has_given_up || state.deadline.is_some_and(is_hopeless) {
                state.has_given_up = true;
                self.changed.notify_all();
                return None;
            }
            // At shutdown there may be no time for all periods, and the last one shows why the service ended.
            let order = if state.deadline.is_some() { Order::NewestFirst } else { Order::OldestFirst };
            state = if let Some(wait) = resume_at.and_then(|time| time.checked_duration_since(Instant::now()))
            {
                self.changed.wait_timeout(state, wait).unwrap_or_else(PoisonError::into_inner).0
            } else if let Some(period) = state.queue.take(order) {
                return Some(period);
            } else {
                self.changed.wait(state).unwrap_or_else(PoisonError::into_inner)
            };
        }
    }
}

impl State {
    /// Takes account of an attempt to send the period's first request. Returns a warning, if one is due.
    fn note(&mut self, outcome: Outcome, period: &mut Period) -> Option<String> {
        let now = Instant::now();
        if let Outcome::Failed { retry_after, .. } = outcome {
            self.failures = self.failures.saturating_add(1);
            self.backoff_until = Some(now + retry::backoff(self.failures));
            self.throttled_until = retry_after.map(|wait| now + wait);
        } else {
            self.failures = 0;
            period.requests.pop_front();
            period.is_incomplete |= matches!(outcome, Outcome::Refused { .. });
        }
        let totals = &mut self.queue.totals;
        let warning = match outcome {
            Outcome::Accepted { warning: None } if totals.dropped == self.reported_dropped => return None,
            Outcome::Accepted { warning: None } => "pushing works, but has dropped periods.".to_owned(),
            Outcome::Accepted { warning: Some(warning) } => format!("{warning}."),
            Outcome::Refused { cause } => {
                format!("cannot push: {}. That period is dropped.", totals.last_failure.insert(cause))
            }
            Outcome::Failed { cause, .. } => {
                format!("cannot push: {}. Skink will try again.", totals.last_failure.insert(cause))
            }
        };
        if self.warned_at.is_some_and(|time| now < time + WARNING_INTERVAL) {
            return None;
        }
        (self.warned_at, self.reported_dropped) = (Some(now), totals.dropped);
        Some(if totals.dropped == 0 {
            warning
        } else {
            format!("{warning} Dropped so far: {}.", totals.dropped)
        })
    }
}
