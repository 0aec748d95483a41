//! Bounds the log's lines about inline caches and maps, of which a program can make any number. They must
//! never take the room that code events need.

use core::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

/// For each process.
const MAX_BYTES: usize = 32 << 20;

static BYTES: AtomicUsize = AtomicUsize::new(0);
static IS_CUT: AtomicBool = AtomicBool::new(false);

#[derive(PartialEq, Eq)]
pub enum Verdict {
    Keep,
    Drop,
    /// Drop this and all that follow, and say so.
    Cut,
}

/// For text that begins a line.
pub fn judge(line: &[u8]) -> Verdict {
    let kind = line.split(|&byte| byte == b',').next().unwrap_or_default();
    let is_cache = kind.ends_with(b"IC");
    if !is_cache && !matches!(kind, b"map" | b"map-create" | b"map-move" | b"map-details") {
        return Verdict::Keep;
    }
    let has_no_feedback = is_cache && line.split(|&byte| byte == b',').nth(6) == Some(b"X");
    // What is dropped counts too, since the program pays for it.
    let is_over = BYTES.fetch_add(line.len(), Ordering::Relaxed) > MAX_BYTES;
    match () {
        () if IS_CUT.load(Ordering::Relaxed) => Verdict::Drop,
        () if is_over || !skink_runtime::process::has_spare_room() => {
            IS_CUT.store(true, Ordering::Relaxed);
            Verdict::Cut
        }
        () if has_no_feedback || kind == b"map-details" => Verdict::Drop,
        () => Verdict::Keep,
    }
}
