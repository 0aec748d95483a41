//! The source locations and optimization records with which a compiler describes its code.

use skink_abi::message;

use crate::Function;
use crate::registry::truncate;

/// A source location in a piece of code's own function, or in a function that is inlined into it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Site(pub(super) Option<message::Site>);

impl Site {
    /// The site of code that belongs to no guest function, such as a bailout that runs its frames in the interpreter.
    pub const NONE: Site = Site(None);

    /// Returns a site in the code's own function. The line and the column count from 1, and are 0 if they are not
    /// known.
    pub const fn at(line: u32, column: u32) -> Self {
        Site(Some(message::Site { inside: None, line, column }))
    }

    /// Returns the same line and column in the callee of the [`InlinedCall`] with this index.
    #[must_use]
    pub fn inside(self, call: u32) -> Self {
        Site(self.0.map(|site| message::Site { inside: Some(call), ..site }))
    }

    pub(super) fn or_unknown(self) -> message::Site {
        self.0.unwrap_or_default()
    }
}

/// A call that the compiler has replaced with the callee's body.
#[derive(Clone, Copy, Debug)]
pub struct InlinedCall<'a> {
    /// The function that is called.
    pub callee: &'a Function,
    /// The call's location, which may be inside another inlined call.
    pub site: Site,
}

/// What the compiler saw and tried at one site. Skink itself adds inlined calls and failed speculation.
#[derive(Clone, Copy, Debug)]
pub struct Optimization<'a> {
    /// Samples get the record if their position has exactly this site.
    pub site: Site,
    /// The types of each of the operation's values.
    pub types: &'a [Types<'a>],
    /// The strategies, in the order in which they were tried.
    pub attempts: &'a [Attempt<'a>],
}

/// The types that one of an operation's values has had.
#[derive(Clone, Copy, Debug)]
pub struct Types<'a> {
    /// Which value, such as `left operand`.
    pub value: &'a str,
    /// How the code holds it, such as `i64`.
    pub machine_type: Option<&'a str>,
    /// The guest language's types that it has had.
    pub seen: &'a [&'a str],
}

/// One way to compile an operation.
#[derive(Clone, Copy, Debug)]
pub struct Attempt<'a> {
    /// What the compiler tried, such as `inline area`.
    pub strategy: &'a str,
    /// What came of it, such as `too large`.
    pub outcome: &'a str,
}

impl<'a> Optimization<'a> {
    pub(super) fn to_message(self) -> message::Optimization<'a> {
        let types = |types: &Types<'a>| message::Types {
            value: truncate(types.value),
            machine_type: types.machine_type.map(truncate),
            seen: types.seen.iter().copied().map(truncate).collect(),
        };
        message::Optimization {
            site: self.site.or_unknown(),
            types: self.types.iter().map(types).collect(),
            attempts: self
                .attempts
                .iter()
                .map(|attempt| (truncate(attempt.strategy), truncate(attempt.outcome)))
                .collect(),
        }
    }
}
