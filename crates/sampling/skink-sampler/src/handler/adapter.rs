//! The engine boundary inside the target.
//!
//! An adapter tells the sampler what an engine's frames are running, by one of three [`Approach`]es. In each, a frame
//! travels as a [`CodeId`](skink_wire::CodeId). The adapter describes the code behind an id when a sample first needs it,
//! in records that only its decoder in the recorder reads.

use core::ops::Range;
use std::sync::OnceLock;

use skink_unwind::{CodeAddress, JitRule, Registers};
use skink_wire::{CodeOffset, FrameKind, NamedFrame, Purpose};

use super::engine::{Caller, Interrupted, Walk};
use super::memory::LiveMemory;
use super::names::Names;

/// The adapter of every thread that has none of its own.
pub(crate) static PROCESS_ADAPTER: OnceLock<&'static (dyn Adapter + Sync)> = OnceLock::new();

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Approach {
    /// The sampler's walk finds every frame, and the adapter says what each is running, in [`Adapter::identify`].
    Identifies,
    /// The engine keeps lists of its frames, which [`Adapter::list_frames`] lends to be merged with the sampler's walk.
    Lists,
    /// The engine's code keeps no frame pointers, so the sampler's walk hands over to [`Adapter::unwind`] there.
    Unwinds,
}

/// The sampler calls every method in the signal handler, on the adapter's own thread, so each must be
/// async-signal-safe. A fault [abandons](super::guard::guarded) the call, and the sample is then taken without the
/// adapter.
pub trait Adapter {
    fn approach(&self) -> Approach {
        Approach::Identifies
    }

    /// Called once for each sample, before [`identify`](Self::identify).
    fn begin_sample(&self) {}

    /// Returns the addresses that the engine has reserved for its code. The walk does not ask the loader about those.
    fn generated_code(&self) -> Range<u64> {
        0..0
    }

    /// Returns an unwind rule for the interrupted instruction, if the instructions around it would mislead the walk.
    fn unwind_rule(&self, _address: u64, _memory: &mut LiveMemory) -> Option<JitRule> {
        None
    }

    /// Returns the table entry that [`identify`](Self::identify) would read for this frame, so that it can be
    /// prefetched. The frame may not be a real one.
    fn table_entry(&self, _frame: &mut FrameView) -> Option<*const u64> {
        None
    }

    /// Returns the code that a frame without CFI is running. Frames come innermost first.
    fn identify(&self, _frame: &mut FrameView) -> Option<CodeOffset> {
        None
    }

    /// Emits the suspended functions that await the task which is running, innermost first. It is called after the last
    /// frame.
    fn awaiting_callers(&self, _memory: &mut LiveMemory, _emit: &mut dyn FnMut(CodeOffset)) {}

    /// Returns what the code that is running works for. It is called after the last frame.
    fn purpose(&self, _memory: &mut LiveMemory) -> Purpose {
        Purpose::default()
    }

    /// Called after the last frame, and before the sample is sent.
    fn end_sample(&self, _memory: &mut LiveMemory) {}

    /// Emits the frames from the one that `registers` describe, which is in [`generated_code`](Self::generated_code), up
    /// to native code. `None` stands for a frame without a name. Returns the native caller, if it is found.
    fn unwind(
        &self,
        _registers: &Registers,
        _memory: &mut LiveMemory,
        _names: &mut Names,
        _emit: &mut dyn FnMut(Option<NamedFrame>),
    ) -> Option<Caller> {
        None
    }

    /// Lends the engine's stack to `walk`, unless the engine cannot list its frames at this moment.
    ///
    /// # Safety
    /// The thread must be interrupted at `interrupted`.
    unsafe fn list_frames(&self, _interrupted: Interrupted, _walk: Walk) {}
}

/// One frame of the sampler's walk.
pub struct FrameView<'a> {
    pub kind: FrameKind,
    pub address: CodeAddress,
    /// `None` if the frame has CFI, or has not built a frame record.
    pub frame_pointer: Option<u64>,
    pub stack_pointer: u64,
    /// Only the innermost frame has registers.
    pub(super) registers: Option<&'a Registers>,
    pub memory: &'a mut LiveMemory,
}

impl FrameView<'_> {
    /// Reads a register by its DWARF number. Returns `None` unless this frame is the one that was running.
    #[inline]
    pub fn register(&mut self, number: u16) -> Option<u64> {
        self.registers?.get(skink_unwind::arch::Register(number), self.memory)
    }
}
