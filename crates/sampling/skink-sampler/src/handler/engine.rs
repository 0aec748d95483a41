//! The stack of an engine that lists its own frames. This is all called in the handler.

use libc::ucontext_t;
use skink_unwind::arch::Arch;
pub use skink_unwind::arch::Caller;
use skink_unwind::{CodeAddress, Memory, Registers};
use skink_wire::NamedFrame;

use super::memory::LiveMemory;
use super::names::Names;
use crate::arch;

/// Where the thread was interrupted.
#[derive(Clone, Copy)]
pub struct Interrupted<'a>(pub(super) &'a ucontext_t);

impl Interrupted<'_> {
    pub fn instruction_pointer(self) -> u64 {
        arch::instruction_pointer(self.0)
    }

    /// By DWARF number.
    pub fn register(self, number: u16) -> u64 {
        arch::register(self.0, number)
    }
}

/// For a stub whose frame is laid out in its own way: whom it is going to return to, as its instructions show.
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
    /// Nothing, if the engine cannot say what it is.
    pub frame: Option<NamedFrame>,
    pub called_by: CalledBy,
}

#[derive(Clone, Copy)]
pub enum CalledBy {
    Generated,
    /// With the native frame's registers, if they are known.
    Native(Option<Caller>),
}

/// An engine's two lists of frames, each from the innermost out.
pub trait EngineStack {
    fn next_pushed(&mut self, names: &mut Names) -> Option<Pushed>;

    fn next_generated(&mut self, names: &mut Names) -> Option<Generated>;

    /// A name for generated code that is in neither list, and that native code at `caller` has called.
    fn stub_called_by(&mut self, caller: u64, names: &mut Names) -> Option<NamedFrame>;
}

pub type Walk<'a> = &'a mut dyn FnMut(&mut dyn EngineStack);
