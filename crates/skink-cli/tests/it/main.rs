//! The `skink` binary against real processes. `cargo xtask test` installs what these need.

#![allow(unsafe_code, reason = "the tests send signals")]

#[cfg(target_arch = "x86_64")]
mod attach;
mod bad_input;
mod children;
mod clocks;
mod control;
mod decisions;
mod embedding;
mod every_instruction;
mod explain;
mod findings;
mod firefox;
mod formats;
mod gallery;
mod groups;
mod help;
mod java;
mod job_control;
mod lifecycle;
mod loaders;
mod memory;
mod memory_formats;
mod other_jits;
mod preloaded;
mod push;
mod python;
mod regressions;
mod released;
mod report;
mod requests;
mod safe_defaults;
mod source_maps;
mod spidermonkey;
mod spidermonkey_layout;
mod stress;
mod support;
mod symbols;
mod trace;
mod transparency;
mod units;
mod unwinding;
mod v8;
mod view;
