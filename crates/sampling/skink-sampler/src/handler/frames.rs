//! Buffers one walk's frames. If a stack is too deep for the buffer, both its ends are kept.

use bytemuck::Zeroable;
use skink_wire::Frame;

/// The two ends add up to 16,384 frames.
const LEAF_FRAMES: usize = 15_360;
const ROOT_FRAMES: usize = 1_024;

const WORDS: usize = (LEAF_FRAMES + 1 + ROOT_FRAMES) * Frame::MAX_WORDS;
const _: () = assert!(WORDS + 64 < skink_wire::ring::MAX_PAYLOAD_WORDS);

type Encoded = ([u64; Frame::MAX_WORDS], usize);

#[derive(Zeroable)]
#[repr(C)]
pub struct FrameBuffer {
    frames: usize,
    used: usize,
    words: [u64; WORDS],
    /// A circular buffer of the latest frames beyond [`LEAF_FRAMES`].
    root: [Encoded; ROOT_FRAMES],
}

impl FrameBuffer {
    pub fn clear(&mut self) {
        (self.frames, self.used) = (0, 0);
    }

    /// Returns how many frames were pushed, including those that were cut.
    pub fn frames(&self) -> usize {
        self.frames
    }

    #[inline]
    pub fn push(&mut self, frame: &Frame) {
        match self.frames.checked_sub(LEAF_FRAMES) {
            None => self.append(frame.encode()),
            Some(past) => {
                if let Some(slot) = self.root.get_mut(past % ROOT_FRAMES) {
                    *slot = frame.encode();
                }
            }
        }
        self.frames += 1;
    }

    /// Returns the encoded stack. Call it once, after the last frame.
    pub fn finish(&mut self) -> &[u8] {
        let past = self.frames.saturating_sub(LEAF_FRAMES);
        if past > ROOT_FRAMES {
            self.append(Frame::Cut.encode());
        }
        for index in past.saturating_sub(ROOT_FRAMES)..past {
            if let Some(&frame) = self.root.get(index % ROOT_FRAMES) {
                self.append(frame);
            }
        }
        bytemuck::cast_slice(self.words.get(..self.used).unwrap_or_default())
    }

    #[inline]
    fn append(&mut self, (words, count): Encoded) {
        if let Some(room) = self.words.get_mut(self.used..).and_then(<[u64]>::first_chunk_mut) {
            *room = words;
            self.used += count;
        }
    }
}

#[cfg(test)]
mod tests {
    use skink_wire::{CodeId, CodeOffset, FrameKind, MachineFrame};

    use super::*;

    fn kept(depth: u64) -> Vec<Frame> {
        let mut buffer = FrameBuffer::zeroed();
        (0..depth).for_each(|index| buffer.push(&frame(index)));
        Frame::decode_all(buffer.finish()).collect()
    }

    fn frame(index: u64) -> Frame {
        Frame::Machine(MachineFrame {
            kind: FrameKind::NoCfi,
            address: index,
            code: Some(CodeOffset { id: CodeId(index), offset: 1 }),
        })
    }

    #[test]
    fn the_stated_depth_is_kept_whole() {
        assert!(kept(16_384).into_iter().eq((0..16_384).map(frame)));
    }

    #[test]
    fn deeper_stacks_keep_both_ends() {
        for depth in [16_385, 50_000] {
            let expected =
                (0..15_360).map(frame).chain([Frame::Cut]).chain((depth - 1_024..depth).map(frame));
            assert!(kept(depth).into_iter().eq(expected));
        }
    }
}
