//! The check for export formats that can hold only a thread's time.

use std::io;

use skink_profile::{Profile, Unit};

/// Refuses any other measure, which the format's readers would show as a timeline. Call it before writing anything.
pub fn require_thread_time(profile: &Profile, format: &str) -> io::Result<()> {
    if profile.measure.is_thread_time() {
        return Ok(());
    }
    let message = format!(
        "the {format} format holds only CPU or elapsed time, and this profile measures {}. \
         Use --to pprof, {}--to collapsed or --to svg",
        profile.measure.name(),
        if profile.measure.unit() == Unit::Bytes { "--to heapprofile, " } else { "" }
    );
    Err(io::Error::new(io::ErrorKind::InvalidInput, message))
}
