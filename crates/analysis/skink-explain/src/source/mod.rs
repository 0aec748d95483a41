//! Reads the lines of JavaScript that a profile has saved around a hot line.
//!
//! Samples show which operation takes the time, but not where its operands come from, and nothing at all of a loop that
//! the engine has compiled inline. These modules answer such questions from tokens. They need no complete program, and
//! answer no when in doubt.

mod flow;
mod scans;
mod tokens;

use skink_profile::decisions::SourceLocation;
use skink_profile::{Profile, SourceLine};

pub use self::scans::Scan;
pub use self::tokens::Excerpt;

/// An excerpt reaches this many lines to each side.
const REACH: u32 = 12;
/// A saved line of this length may have been cut, and is probably minified.
const CUT_LENGTH: usize = 240;

/// Returns the unbroken run of saved lines around a location, or `None` if its own line is missing or cut.
pub fn excerpt(profile: &Profile, at: SourceLocation) -> Option<Excerpt<'_>> {
    let (lines, line) = (profile.sources.get(profile.functions[at.function].file.as_ref()?)?, at.line?);
    let whole = |number: u32| match lines.get(&number)? {
        SourceLine(0, text) if text.len() < CUT_LENGTH => Some((number, &**text)),
        _ => None,
    };
    let (first, _) = (line.saturating_sub(REACH)..=line).rev().map_while(whole).last()?;
    Some(Excerpt::new((first..=line.saturating_add(REACH)).map_while(whole), line))
}

/// Makes an excerpt whose hot line is the one that ends in `// hot`, or else the first.
#[cfg(test)]
fn example(text: &str) -> Excerpt<'_> {
    let hot = text.lines().position(|line| line.ends_with("// hot")).unwrap_or(0);
    Excerpt::new((1..).zip(text.lines()), hot as u32 + 1)
}
