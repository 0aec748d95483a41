//! The interface to an engine that lists its own frames. Everything here is called in the signal handler.

use libc::ucontext_t;
use skink_unwind::arch::Arch;
pub use skink_unwind::arch::Caller;
use skink_unwind::{CodeAddress, Memory, Registers};
use skink_wire::NamedFrame;

use super::memory::LiveMemory;
use super::names::Names;
use crate::arch;

/// The registers with which the thread was interrupted.
#[derive(Clone, Copy)]
pub struct Interrupted<'a>(pub(super) &'a ucontext_t);

impl Interrupted<'_> {
    pub fn instruction_pointer(self) -> u64 {
        arch::instruction_pointer(self.0)
    }

    /// Reads a register by its DWARF number.
    pub fn register(self, number: u16) -> u64 {
        arch::register(self.0, number)
    }
}

/// Finds the caller of a stub with a non-standard frame, by reading the stub's instructions up to its return.
pub fn caller_of_stub(stub: Caller) -> Option<Caller> {
    let (mut registers, mut memory) = (Registers::new(CodeAddress::ReturnAddress(0)), LiveMemory::checked());
    registers.return_to::<arch::Host>(Caller { return_address: memory.strip(stub.return_address), ..stub });
    arch::Host::read_to_return(&registers, &mut memory)
}

/// A label or an interpreter's frame, which lives inside some native frame.
#[derive(Clone, Copy)]
pub struct Pushed {
    pub stack_address: u64,
    pub frame: NamedFrame,
}

/// A frame of generated code.
#[derive(Clone, Copy)]
pub struct Generated {
    pub stack_address: u64,
    /// `None` if the engine cannot identify the frame.
    pub frame: Option<NamedFrame>,
    pub called_by: CalledBy,
}

#[derive(Clone, Copy)]
pub enum CalledBy {
    Generated,
    /// Native code, with its registers if they are known.
    Native(Option<Caller>),
}

/// An engine's two lists of frames, each ordered from the innermost frame outwards.
pub trait EngineStack {
    fn next_pushed(&mut self, names: &mut Names) -> Option<Pushed>;

    fn next_generated(&mut self, _names: &mut Names) -> Option<Generated> {
        None
    }

    /// Names generated code that is in neither list, and that the native code at `caller` has called.
    fn stub_called_by(&mut self, _caller: u64, _names: &mut Names) -> Option<NamedFrame> {
        None
    }
}

pub type Walk<'a> = &'a mut dyn FnMut(&mut dyn EngineStack);
