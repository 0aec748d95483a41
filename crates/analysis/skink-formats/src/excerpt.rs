//! Chooses what a writer puts into a message for a continuous profiler.

use skink_profile::Measure;

/// Some measures of a profile, with all its threads added up. Such a server keeps a series for each distinct set of
/// labels, so a sample has no labels for its process, thread or category.
#[derive(Clone, Copy)]
pub struct Excerpt<'a> {
    /// The last one is the default.
    pub measures: &'a [Measure],
    /// Returns the key to write for a tag, or `None` to leave the tag out.
    pub tag_key: fn(&str) -> Option<String>,
    /// Returns the name to write for a function.
    pub function_name: fn(&str) -> &str,
}
