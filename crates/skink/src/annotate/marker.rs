//! Markers: instants and intervals on a thread's timeline.

use skink_abi::Urgency;
use skink_abi::message::{Field, Message};
use skink_sampler::now_ns;

use crate::handler::thread::ThreadState;
use crate::link;
use crate::registry::{MAX_TEXT_BYTES, truncate};

/// Further fields are dropped.
const MAX_FIELDS: usize = 32;

/// What a marker's field holds.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Value<'a> {
    Integer(i64),
    Number(f64),
    Text(&'a str),
}

macro_rules! from_integers {
    ($($integer:ty)*) => {$(
        impl From<$integer> for Value<'_> {
            #[inline]
            fn from(value: $integer) -> Self {
                i64::try_from(value).map_or(Value::Number(value as f64), Value::Integer)
            }
        }
    )*};
}
from_integers!(i32 u32 u64 usize);

impl From<i64> for Value<'_> {
    #[inline]
    fn from(value: i64) -> Self {
        Value::Integer(value)
    }
}

impl From<f64> for Value<'_> {
    #[inline]
    fn from(value: f64) -> Self {
        Value::Number(value)
    }
}

impl<'a> From<&'a str> for Value<'a> {
    #[inline]
    fn from(value: &'a str) -> Self {
        Value::Text(value)
    }
}

/// Records an instant on the calling thread, with up to 32 fields.
#[inline(always)]
pub fn mark(name: &str, category: &str, fields: &[(&str, Value)]) {
    if link::is_active() {
        std::hint::cold_path();
        send(name, category, None, fields);
    }
}

/// Begins a marker that lasts until the [`Interval`] ends.
#[inline(always)]
pub fn interval<'a>(name: &'a str, category: &'a str) -> Interval<'a> {
    Interval { name, category, start_ns: start_interval() }
}

/// A marker with a duration. It is shown on the thread that ends or drops it.
#[derive(Debug)]
#[must_use = "the interval ends when this is dropped"]
pub struct Interval<'a> {
    name: &'a str,
    category: &'a str,
    /// 0 if nothing was being recorded.
    start_ns: u64,
}

impl Interval<'_> {
    /// Ends the interval, with up to 32 fields.
    #[inline(always)]
    pub fn end(mut self, fields: &[(&str, Value)]) {
        end_interval(self.name, self.category, std::mem::take(&mut self.start_ns), fields);
    }
}

impl Drop for Interval<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        end_interval(self.name, self.category, self.start_ns, &[]);
    }
}

/// Returns the time, or 0 while nothing is recorded.
#[inline(always)]
pub fn start_interval() -> u64 {
    if link::is_active() { time_if_recording() } else { 0 }
}

/// `start_ns` is from [`start_interval`].
#[inline(always)]
pub fn end_interval(name: &str, category: &str, start_ns: u64, fields: &[(&str, Value)]) {
    if start_ns != 0 {
        std::hint::cold_path();
        send(name, category, Some(start_ns), fields);
    }
}

fn time_if_recording() -> u64 {
    link::recording().map_or(0, |_| now_ns())
}

fn send(name: &str, category: &str, start_ns: Option<u64>, fields: &[(&str, Value)]) {
    let Some(recording) = link::recording().filter(|recording| recording.is_sampling()) else { return };
    let Some(tid) = ThreadState::introduce(recording) else { return };
    let time_ns = now_ns();
    let duration_ns = start_ns.map(|start_ns| time_ns.saturating_sub(start_ns));
    let message = Message::Marker { name: truncate(name), category: truncate(category), duration_ns };
    let fields = fields.iter().take(MAX_FIELDS).map(|&(name, value)| match value {
        Value::Integer(value) => Field::Integer(truncate(name), value),
        Value::Number(value) => Field::Number(truncate(name), value),
        Value::Text(value) => Field::Text(truncate(name), truncate(value)),
    });
    let send_in = |buffer: &mut [u8]| {
        message
            .encode(fields.clone(), buffer)
            .map(|bytes| recording.send(Urgency::Timeline, tid, time_ns, bytes))
    };
    if send_in(&mut [0; 128]).is_none() && send_in(&mut [0; 1024]).is_none() {
        send_in(&mut vec![0; (fields.len() + 1) * 2 * (MAX_TEXT_BYTES + 16)]);
    }
}
