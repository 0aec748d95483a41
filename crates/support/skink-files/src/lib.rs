//! Opens and replaces files safely. A path may come from the profiled program, or lie in a folder such as `/tmp` where
//! another user can plant a link, a FIFO or a file of their own.

#![cfg(target_os = "linux")]
#![forbid(unsafe_code)]

mod input;
mod journal;
mod mappings;
mod output;
mod target_root;

pub use input::{Owners, open_regular, read_script};
pub use journal::Journal;
pub use mappings::{Mapping, mappings};
pub use output::{Compression, OutputFile};
pub use target_root::{in_target_root, use_root_of};
