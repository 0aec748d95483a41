//! A sample: a stack, a weight, the state of its thread and a context.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Id, Stack};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sample {
    /// Since the profile began.
    pub time_us: u64,
    /// How much of its [`Measure`](crate::Measure) the sample stands for, in that measure's unit.
    pub weight: u64,
    pub stack: Id<Stack>,
    pub state: ThreadState,
    /// `None` if the sample has no tags.
    pub context: Option<Id<Context>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ThreadState {
    #[default]
    Running,
    /// The thread was ready to run, but had no CPU.
    Runnable,
    Blocked(Wait),
}

/// The kind of call in which a thread was blocked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Wait {
    File,
    Network,
    /// A mutex, a condition variable or another thread's end.
    Lock,
    /// The end of a child process.
    Child,
    Sleep,
    /// Any of several descriptors, as an event loop waits for them.
    Events,
    /// Any other call, or one that is not known.
    Other,
}

/// What a sample's work was for, as tags with values, such as a route or a request.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Context(pub BTreeMap<String, String>);

impl ThreadState {
    /// Returns a word or two for what the thread waited for.
    pub fn name(self) -> &'static str {
        match self {
            ThreadState::Running => "nothing",
            ThreadState::Runnable => "no CPU",
            ThreadState::Blocked(Wait::File) => "file",
            ThreadState::Blocked(Wait::Network) => "network",
            ThreadState::Blocked(Wait::Lock) => "lock",
            ThreadState::Blocked(Wait::Child) => "child",
            ThreadState::Blocked(Wait::Sleep) => "sleep",
            ThreadState::Blocked(Wait::Events) => "events",
            ThreadState::Blocked(Wait::Other) => "other",
        }
    }
}

impl Sample {
    /// A sample of a running thread, without tags.
    pub fn new(time_us: u64, weight: u64, stack: Id<Stack>) -> Self {
        Sample { time_us, weight, stack, state: ThreadState::Running, context: None }
    }

    pub fn is_running(&self) -> bool {
        self.state == ThreadState::Running
    }
}
