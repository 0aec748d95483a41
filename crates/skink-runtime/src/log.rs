//! Carries an engine's log to the recorder, in numbered pieces.

use core::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use skink_wire::record::EngineLog;

use crate::handler::{SESSION, send};

const MAX_PIECE_BYTES: usize = 64 << 10;

/// Keeps the numbers in the ring's order. The handler never takes it, and it is held only for a copy.
/// It is not a `Mutex` because a forked child must be able to reset it.
static NUMBERING: AtomicBool = AtomicBool::new(false);

static LAST_LOG: AtomicU32 = AtomicU32::new(0);

/// One log of an engine, such as a V8 isolate's. Dropping it closes it.
pub struct Log {
    id: u32,
    at_line_start: bool,
}

impl Log {
    pub fn open() -> Self {
        Log { id: LAST_LOG.fetch_add(1, Ordering::Relaxed), at_line_start: true }
    }

    /// Never waits for the recorder. What does not fit is lost, and leaves a gap in the numbers: then
    /// this returns false.
    pub fn write(&mut self, text: &[u8]) -> bool {
        let mut is_whole = true;
        for piece in text.chunks(MAX_PIECE_BYTES) {
            is_whole &= self.send(piece);
            self.at_line_start = piece.ends_with(b"\n");
        }
        is_whole
    }

    fn send(&self, piece: &[u8]) -> bool {
        let Some(session) = SESSION.get() else { return false };
        while NUMBERING.swap(true, Ordering::Acquire) {
            std::thread::yield_now();
        }
        let number = session.logs_issued.load(Ordering::Relaxed);
        let sent = send(&EngineLog { number, log: self.id, starts_line: self.at_line_start.into() }, piece);
        // Only now, so that a sample which carries this count comes after the piece in the ring.
        session.logs_issued.store(number + 1, Ordering::Release);
        NUMBERING.store(false, Ordering::Release);
        sent
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        self.send(&[]);
    }
}

pub(crate) fn reset_after_fork() {
    NUMBERING.store(false, Ordering::Release);
}
