//! Normalizes the names of scripts, on which probes, samples and source maps must agree.

use percent_encoding::percent_decode_str;

/// Returns the path of a `file:` URL, which is how an ES module is named. Any other name is returned as it is.
pub fn script_path(script: &str) -> String {
    let Some(url) = script.strip_prefix("file://").filter(|path| path.starts_with('/')) else {
        return script.to_owned();
    };
    percent_decode_str(url.split(['?', '#']).next().unwrap_or_default()).decode_utf8_lossy().into_owned()
}
