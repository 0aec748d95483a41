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

    /// Never waits for the recorder. What does not fit is lost, and leaves a gap in the numbers.
    pub fn write(&mut self, text: &[u8]) {
        for piece in text.chunks(MAX_PIECE_BYTES) {
            self.send(piece);
            self.at_line_start = piece.ends_with(b"\n");
        }
    }

    fn send(&self, piece: &[u8]) {
        let Some(session) = SESSION.get() else { return };
        while NUMBERING.swap(true, Ordering::Acquire) {
            std::thread::yield_now();
        }
        let number = session.logs_issued.load(Ordering::Relaxed);
        send(&EngineLog { number, log: self.id, starts_line: self.at_line_start.into() }, piece);
        // Only now, so that a sample which carries this count comes after the piece in the ring.
        session.logs_issued.store(number + 1, Ordering::Release);
        NUMBERING.store(false, Ordering::Release);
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
