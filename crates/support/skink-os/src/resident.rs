//! How much of a process's memory is resident.

use std::fmt::Display;

/// `process` is a folder of `/proc`. Returns `None` if the process has ended.
pub fn resident_bytes(process: impl Display) -> Option<u64> {
    let text = std::fs::read_to_string(format!("/proc/{process}/statm")).ok()?;
    let pages: u64 = text.split(' ').nth(1)?.parse().ok()?;
    Some(pages * crate::loaded_files::page_bytes()).filter(|&bytes| bytes > 0)
}
