//! A small language with an interpreter and a speculating, inlining JIT, which shows how a virtual machine
//! embeds Skink. The README has the language, and a map of these files.

mod bytecode;
mod heap;
mod interpreter;
mod jit;
mod knowledge;
mod syntax;
pub mod tracking;
mod value;
mod vm;

pub use self::bytecode::{MAX_PARAMETERS, MAX_SLOTS, Position, Program};
pub use self::jit::{JitSettings, Statistics};
pub use self::syntax::{MAX_NESTING, SyntaxError, parse};
pub use self::value::Value;
pub use self::vm::{Exception, MAX_CALL_DEPTH, Outcome, Settings, Vm};
