//! Reads the results of `vitest bench`, whose format changed in version 5.

pub mod output_json;
pub mod reporter;
