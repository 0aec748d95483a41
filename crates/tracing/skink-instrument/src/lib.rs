//! Adds entry and exit probes to JavaScript and WebAssembly: text or bytes in, text or bytes out.
//!
//! The caller numbers the functions, and leaves out those that it does not want. The probes call a runtime
//! with those numbers.

#![forbid(unsafe_code)]

pub mod javascript;
pub mod wasm;
