//! The functions of `include/skink.h`, which documents them and what each asks of its caller.

#![cfg(target_os = "linux")]
#![allow(unsafe_code, reason = "every module here is a C boundary")]

mod allocation;
mod annotate;
mod boundary;
mod code;
mod control;
mod function;
mod probe;
