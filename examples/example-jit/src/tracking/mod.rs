//! Two ways to follow the guest's calls as they happen. **Skink needs neither.** One is here to check its
//! samples, and the other to compare its cost with.
//!
//! Both tiers report four moments of each call, whether it is inlined or not, and however it ends:
//!
//! ```text
//! caller:  calling                     returned
//! callee:           entered   leaving
//! ```
//!
//! A bailout is neither an exit nor an entry: the same frames go on in the other tier.

mod oracle;
pub(crate) mod shadow_stack;

use std::sync::Arc;

pub use self::oracle::{Oracle, OracleFrame, Truth};
pub use self::shadow_stack::ShadowStack;
use crate::bytecode::{DefinitionId, NameId};
use crate::knowledge::Knowledge;

#[derive(Clone)]
pub enum Tracking {
    Off,
    /// The checked mode. It compiles on the program's own thread.
    Oracle(Arc<Oracle>),
    ShadowStack(Arc<ShadowStack>),
}

impl Tracking {
    pub(crate) fn is_checked(&self) -> bool {
        matches!(self, Tracking::Oracle(_))
    }

    #[inline]
    pub(crate) fn calling(&self, knowledge: &Knowledge, name: NameId, line: u32) {
        match self {
            Tracking::Off => {}
            Tracking::Oracle(oracle) => oracle.calling(knowledge, knowledge.definition_of(name), line),
            Tracking::ShadowStack(stack) => stack.set_line(line),
        }
    }

    #[inline]
    pub(crate) fn entered(&self, definition: DefinitionId) {
        match self {
            Tracking::Off => {}
            Tracking::Oracle(oracle) => oracle.end_update(),
            Tracking::ShadowStack(stack) => stack.push(definition),
        }
    }

    #[inline]
    pub(crate) fn leaving(&self) {
        match self {
            Tracking::Off => {}
            Tracking::Oracle(oracle) => oracle.leaving(),
            Tracking::ShadowStack(stack) => stack.pop(),
        }
    }

    #[inline]
    pub(crate) fn returned(&self) {
        if let Tracking::Oracle(oracle) = self {
            oracle.end_update();
        }
    }

    /// Called when generated code is about to hand its frames to the interpreter.
    pub(crate) fn handing_over(&self) {
        if let Tracking::Oracle(oracle) = self {
            oracle.handing_over();
        }
    }

    /// Called when the interpreter has entered all of those frames.
    pub(crate) fn taken_over(&self) {
        if let Tracking::Oracle(oracle) = self {
            oracle.end_update();
        }
    }
}
