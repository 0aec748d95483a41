//! The functions of the guest language.

use std::fmt;
use std::sync::{Arc, OnceLock};

use skink_abi::Urgency;
use skink_abi::message::{self, Message};
use skink_sampler::now_ns;

use crate::handler::frames::{Depth, stack_pointer};
use crate::registry::{Description, Pushable, truncate};
use crate::{Scope, link};

/// A function of the guest language. Clones are cheap, and stand for the same one.
#[derive(Clone)]
pub struct Function(Arc<Definition>);

struct Definition {
    name: String,
    file: String,
    line: u32,
    column: u32,
    /// This is set when the function is first interpreted.
    pushable: OnceLock<Pushable>,
}

impl Function {
    /// Lines and columns count from 1, and are 0 where they are not known. If `file` is a path, the profile
    /// can have the function's source.
    pub fn new(name: &str, file: &str, line: u32, column: u32) -> Self {
        let (name, file) = (truncate(name).to_owned(), truncate(file).to_owned());
        Function(Arc::new(Definition { name, file, line, column, pushable: OnceLock::new() }))
    }

    /// Returns the function's name.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Returns the function's file.
    pub fn file(&self) -> &str {
        &self.0.file
    }

    /// Returns the line at which the function is defined.
    pub fn line(&self) -> u32 {
        self.0.line
    }

    /// Pushes an interpreter's frame for this function, inside the calling native function. Unlike a label, it is also
    /// pushed while the profiler is stopped, so that stacks are whole from the first sample on.
    #[inline(always)]
    pub fn interpret(&self) -> Scope<'_> {
        Scope::new(self.push_at(stack_pointer()))
    }

    #[doc(hidden)]
    #[inline(always)]
    pub fn push_at(&self, stack_address: usize) -> Depth {
        Depth::push(self.pushable().id, stack_address)
    }

    /// Reports that optimization is disabled for this function, with a reason for `skink explain` to show. Only the
    /// first reason is kept.
    pub fn not_optimized(&self, reason: &str) {
        let describe = || {
            Description::new(
                0,
                &Message::DisabledOptimization { function: self.to_message(), reason: truncate(reason) },
            )
        };
        let disabled = self.pushable().entry.disabled.get_or_init(describe);
        // A later recording gets the reason when it samples an interpreter frame of this function.
        if let Some(recording) = link::recording() {
            disabled.send(recording, Urgency::Early, || (0, now_ns()));
        }
    }

    #[inline(always)]
    fn pushable(&self) -> &Pushable {
        self.0
            .pushable
            .get_or_init(|| Pushable::new(|id| Message::Function { id, function: self.to_message() }))
    }

    pub(super) fn to_message(&self) -> message::Function<'_> {
        message::Function { name: self.name(), file: self.file(), line: self.0.line, column: self.0.column }
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} ({}:{})", self.name(), self.file(), self.line())
    }
}
