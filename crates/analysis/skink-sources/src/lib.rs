//! Applies source maps to a profile, and saves in it the source lines that `skink explain` will need.
//!
//! A recording identifies each function by its location in the script that ran, which may be a bundle or a compiler's
//! output. The caller passes those scripts' texts. `script` decides what each script's positions mean, from its text,
//! its file and its source map. `placement` turns that into a file, a name and a line for each function, and
//! `rewrite` puts those in the profile. The crate reads only files, and never uses the network.

#![cfg(target_os = "linux")]
#![forbid(unsafe_code)]

mod align;
mod body;
mod cache;
mod disk;
mod downlevel;
mod header;
mod imports;
mod lines;
mod locate;
mod mapping;
mod names;
mod packages;
mod placement;
mod rewrite;
mod saved_lines;
mod script;
mod script_text;
mod source_maps;
#[cfg(test)]
mod tests;
mod text;
mod tokens;
mod versions;
mod warnings;

pub use self::cache::MapCache;
pub use self::disk::rest_from_file;
pub use self::locate::{is_last_comment, reference, reference_in_wrapper};
pub use self::saved_lines::{Options, apply, map_traced};
pub use self::script_text::{ScriptText, Scripts};
pub use self::text::count_units;
