//! OpenTelemetry's profiles: an `ExportProfilesServiceRequest` of OTLP, which has the same bytes as a `ProfilesData`.
//!
//! The format grew out of pprof, so the writer translates the pprof message. Each sample type becomes a profile of its
//! own, and all of them share one dictionary.

mod dictionary;
mod proto;
mod write;

pub use write::{encode_excerpt, write};
