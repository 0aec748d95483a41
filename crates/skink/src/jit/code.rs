//! The life of registered code: its moves, its deopts and its end.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use skink_abi::Urgency;
use skink_abi::message::Message;
use skink_sampler::now_ns;

use super::jitdump;
use crate::error::ensure;
use crate::handler::thread::ThreadState;
use crate::registry::{CODE, CodeEntry, truncate};
use crate::{Error, Site, link};

/// Registered code. Drop it once no frame runs it, and before its memory is used again.
///
/// Samples that were taken in it keep its names and maps for as long as they are kept themselves.
#[must_use = "the code is discarded when this is dropped"]
pub struct Code {
    entry: Arc<CodeEntry>,
    range: Range<u64>,
    inlined_calls: usize,
}

impl Code {
    pub(super) fn register(
        entry: CodeEntry,
        start: *const u8,
        bytes: u32,
        inlined_calls: usize,
        compiled_ns: u64,
    ) -> Result<Self, Error> {
        let (entry, range) = (Arc::new(entry), range_of(start, bytes.into())?);
        CODE.write().insert(range.clone(), entry.clone()).map_err(overlap)?;
        // The description is sent now for the history of compilations. Otherwise the first sample in the code sends it.
        if let Some(recording) = link::recording().filter(|recording| recording.is_sampling()) {
            let tid = ThreadState::introduce(recording).unwrap_or(0);
            entry.description.send(recording, Urgency::Early, || (tid, compiled_ns));
        }
        jitdump::on_load(&range, &entry.description);
        Ok(Code { entry, range, inlined_calls })
    }

    /// Reports that the code has moved. Call it once the code has been copied, and before it runs there. The old range
    /// is free from then on, and may overlap the new one. If this fails, the code stays registered where it was.
    pub fn move_to(&mut self, start: *const u8) -> Result<(), Error> {
        let range = range_of(start, self.range.end - self.range.start)?;
        let mut table = CODE.write();
        table.overlap(&range, self.range.start).map(overlap).map_or(Ok(()), Err)?;
        table.remove(self.range.start);
        table.insert(range.clone(), self.entry.clone()).map_err(overlap)?;
        drop(table);
        self.range = range;
        jitdump::on_load(&self.range, &self.entry.description);
        Ok(())
    }

    /// Reports that a speculation has failed in one frame, and that the code is kept.
    #[inline]
    pub fn bailout(&self, site: Site, reason: &str) {
        self.deopt(site, false, reason);
    }

    /// Reports that the code will not be entered again. Frames that are still in it keep their names.
    #[inline]
    pub fn invalidate(&self, site: Site, reason: &str) {
        self.deopt(site, true, reason);
    }

    fn deopt(&self, site: Site, is_invalidated: bool, reason: &str) {
        let Some(recording) = link::recording().filter(|recording| recording.is_sampling()) else { return };
        let is_known =
            |site: &Site| site.or_unknown().inside.is_none_or(|index| (index as usize) < self.inlined_calls);
        let site = Some(site).filter(is_known).unwrap_or(Site::NONE).or_unknown();
        let tid = ThreadState::introduce(recording).unwrap_or(0);
        let (time_ns, description) = (now_ns(), &self.entry.description);
        description.send(recording, Urgency::Early, || (tid, time_ns));
        let message = Message::Deopt { code: description.id, site, is_invalidated, reason: truncate(reason) };
        recording.send(Urgency::Timeline, tid, time_ns, &message.to_vec());
    }
}

impl Drop for Code {
    fn drop(&mut self) {
        CODE.write().remove(self.range.start);
        self.entry.description.retire();
    }
}

impl fmt::Debug for Code {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "Code({:#x?})", self.range)
    }
}

fn range_of(start: *const u8, bytes: u64) -> Result<Range<u64>, Error> {
    let start = start.expose_provenance() as u64;
    ensure(start != 0, || "the code starts at null".to_owned())?;
    let end = start
        .checked_add(bytes)
        .ok_or_else(|| Error::Invalid("the code ends past the end of memory".to_owned()))?;
    Ok(start..end)
}

fn overlap(start: u64) -> Error {
    Error::Overlap(start as usize)
}
