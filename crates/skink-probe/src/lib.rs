//! One probe site, many listeners. A site says which function is entered or left, and nothing more.
//!
//! ```
//! use skink_probe::{add_listener, remove_listener, trace};
//!
//! #[trace]
//! fn work() {}
//!
//! let printer = add_listener("printer", |event| println!("{} {}", event.is_entry(), event.probe().name()));
//! work();
//! remove_listener(printer);
//! ```
//!
//! The same site feeds `skink trace`, the USDT probes `skink:function_entry` and `skink:function_return` and, with
//! the feature `itt`, Intel VTune. While none of them listens it costs one load and a branch. The feature
//! `no-probes` removes that too.

#![warn(missing_docs)]

mod event;
#[allow(unsafe_code)]
mod gate;
#[doc(hidden)]
#[allow(unsafe_code)]
pub mod host;
#[cfg(feature = "itt")]
#[allow(unsafe_code)]
mod itt;
mod listeners;
mod site;

#[doc(hidden)]
pub use event::CEvent;
pub use event::Event;
#[doc(hidden)]
pub use gate::GATE;
pub use gate::is_enabled;
pub use listeners::{ListenerId, add_listener, listeners, remove_listener};
pub use site::{Call, Probe};
pub use skink_probe_macros::trace;
#[doc(hidden)]
pub use skink_probe_macros::trace_for_skink;
