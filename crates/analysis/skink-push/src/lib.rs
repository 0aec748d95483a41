//! Sends the periods of a recording to Pyroscope's ingest API, or as OTLP profiles over HTTP. `docs/push.md` is the manual.
//!
//! [`Pusher::push`] encodes a period and queues it, and never waits for the server. One thread sends what is queued, and
//! retries by OTLP's rules. The queue is bounded, and drops its oldest periods. [`Pusher::finish`] waits a bounded time
//! for the rest.
//!
//! No error or warning of this crate contains a header's value.

#![forbid(unsafe_code)]

mod client;
mod content;
mod endpoint;
mod environment;
mod headers;
mod otlp;
mod pusher;
mod pyroscope;
mod queue;
mod request;
mod retry;
#[cfg(feature = "tls")]
mod tls;

pub use environment::resource;
pub use pusher::{Pusher, Settings};
pub use queue::Totals;
