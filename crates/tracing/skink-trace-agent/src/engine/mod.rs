//! What the adapters for Node.js and gjs share: the JavaScript that they run, and its native side.

mod requests;
pub mod rewrite;
pub mod scripts;

pub use self::requests::{OpenCalls, answer, edge_slots, mailbox_memory};

/// A statement that must run before any rewritten code. Its value is a `SourceText` of `js/types.d.ts`.
pub const SOURCE_TEXT_SOURCE: &str = include_str!("../../js/source-text.js");
/// An expression for a function that takes a `Host` of `js/types.d.ts`, and returns the probes.
pub const PROBES_SOURCE: &str = include_str!("../../js/probes.js");
/// An expression for a function that makes WebAssembly modules load with probes.
pub const WASM_SOURCE: &str = include_str!("../../js/wasm.js");

#[derive(Clone, Copy)]
pub enum Engine {
    Node,
    Gjs,
}
