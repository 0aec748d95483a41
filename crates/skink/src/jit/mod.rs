//! How a JIT describes its functions and its code.

mod code;
mod function;
mod info;
#[allow(unsafe_code)]
pub(crate) mod jitdump;
mod records;
mod step;

pub use self::code::Code;
pub use self::function::Function;
pub use self::info::{CodeInfo, Tier};
pub use self::jitdump::write_jitdump;
pub use self::records::{Attempt, InlinedCall, Optimization, Site, Types};
pub use self::step::Step;
