//! Labels, which add named frames to a thread's stack.

use std::fmt;
use std::marker::PhantomData;
use std::sync::OnceLock;

use skink_abi::message::Message;

use crate::handler::frames::{Depth, stack_pointer};
use crate::link;
use crate::registry::{Pushable, truncate};

/// Enters a [`Label`] whose name, and category if one is given, are constants. The frame lasts until the
/// [`Scope`] is dropped.
///
/// ```
/// let _label = skink::label!("sweep", skink::category::GC);
/// ```
#[macro_export]
macro_rules! label {
    ($name:expr $(,)?) => {
        $crate::label!($name, $crate::category::NATIVE)
    };
    ($name:expr, $category:expr $(,)?) => {{
        static LABEL: $crate::internal::StaticLabel = $crate::internal::StaticLabel::new($name, $category);
        LABEL.enter()
    }};
}

/// A name for a frame of the program's own choosing. The frame shows inside the native function that entered it,
/// and the native code below it takes its category.
pub struct Label(Pushable);

impl Label {
    /// Creates a label whose name is only known at run time. For a constant name, use [`label!`](crate::label).
    pub fn new(name: &str, category: &str) -> Self {
        Label(Pushable::new(|id| Message::Label { id, name: truncate(name), category: truncate(category) }))
    }

    /// Pushes a frame until the result is dropped. While the profiler is stopped this does nothing, so a label that is
    /// entered then does not show.
    #[inline(always)]
    pub fn enter(&self) -> Scope<'_> {
        Scope::new(self.push_at(stack_pointer()))
    }

    #[doc(hidden)]
    #[inline(always)]
    pub fn push_at(&self, stack_address: usize) -> Depth {
        if link::is_active() { Depth::push(self.0.id, stack_address) } else { Depth::NONE }
    }
}

impl fmt::Debug for Label {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Label").finish_non_exhaustive()
    }
}

#[allow(missing_docs)]
pub struct StaticLabel {
    name: &'static str,
    category: &'static str,
    label: OnceLock<Label>,
}

#[allow(missing_docs)]
impl StaticLabel {
    pub const fn new(name: &'static str, category: &'static str) -> Self {
        StaticLabel { name, category, label: OnceLock::new() }
    }

    #[inline(always)]
    pub fn enter(&self) -> Scope<'_> {
        if !link::is_active() {
            return Scope::new(Depth::NONE);
        }
        Scope::new(Depth::push(
            self.label.get_or_init(|| Label::new(self.name, self.category)).0.id,
            stack_pointer(),
        ))
    }
}

/// Keeps a label's or an interpreter's frame on the stack until it is dropped.
///
/// It belongs to the native frame that created it: do not return it, or hold it across an `await`.
#[derive(Debug)]
#[must_use = "the frame ends when this is dropped"]
pub struct Scope<'a> {
    depth: Depth,
    _on_this_thread: PhantomData<&'a *const ()>,
}

impl Scope<'_> {
    #[inline(always)]
    pub(crate) fn new(depth: Depth) -> Self {
        Scope { depth, _on_this_thread: PhantomData }
    }

    /// Sets the line that is running, counting from 1.
    #[inline(always)]
    pub fn set_line(&self, line: u32) {
        self.depth.set_line(line);
    }
}

impl Drop for Scope<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.depth.pop();
    }
}
