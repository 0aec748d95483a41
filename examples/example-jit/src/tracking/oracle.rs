//! The true guest stack, published so that every sample carries it.
//!
//! Each stack that occurs is a node in a tree of calls, and a [`skink::Counter`] holds the current one. Skink
//! reads counters as it takes a sample, so a profile says what each of its samples should have been.
//!
//! A frame and the counter cannot change in the same instruction. In between, the counter says so:
//!
//! | Value   | The stack is                                            |
//! |---------|---------------------------------------------------------|
//! | `node`  | that node's                                             |
//! | `-node` | that node's or its parent's: a call begins or ends      |
//! | 0       | passing from generated code to the interpreter          |

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicI64, compiler_fence};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;

use crate::bytecode::DefinitionId;
use crate::knowledge::Knowledge;

type NodeId = i64;

const HANDING_OVER: i64 = 0;
const EMPTY_STACK: NodeId = 1;
const FIRST_NODE: NodeId = 2;

/// An oracle serves a single program.
pub struct Oracle {
    counter: skink::Counter,
    /// The counter's value once the current update ends.
    upcoming: AtomicI64,
    tree: Mutex<Tree>,
}

#[derive(Default)]
struct Tree {
    nodes: Vec<Node>,
    children: FxHashMap<(NodeId, DefinitionId, u32), NodeId>,
}

struct Node {
    parent: NodeId,
    function: skink::Function,
    called_from_line: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OracleFrame {
    pub name: String,
    /// This distinguishes the definitions of one name.
    pub defined_on_line: u32,
    /// The line on which it called the next frame. It is `None` for the innermost frame.
    pub calling_on_line: Option<u32>,
}

/// Stacks are listed from the root.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Truth {
    Exactly(Vec<OracleFrame>),
    Either([Vec<OracleFrame>; 2]),
    HandingOver,
}

impl Oracle {
    pub fn new(counter_name: &str) -> Self {
        let counter = skink::Counter::new(counter_name);
        counter.set(EMPTY_STACK);
        Oracle { counter, upcoming: EMPTY_STACK.into(), tree: Mutex::default() }
    }

    /// What a value of the counter stands for.
    pub fn truth(&self, value: i64) -> Truth {
        let tree = self.tree();
        match value {
            HANDING_OVER => Truth::HandingOver,
            EMPTY_STACK.. => Truth::Exactly(tree.stack(value)),
            _ => Truth::Either([tree.stack(-value), tree.stack(tree.node(-value).parent)]),
        }
    }

    pub(super) fn calling(&self, knowledge: &Knowledge, callee: DefinitionId, line: u32) {
        let child = self.tree().child(self.current(), knowledge, callee, line);
        self.begin_update(-child, child);
    }

    pub(super) fn leaving(&self) {
        let parent = self.tree().node(self.current()).parent;
        self.begin_update(-self.current(), parent);
    }

    pub(super) fn handing_over(&self) {
        self.begin_update(HANDING_OVER, self.current());
    }

    pub(super) fn end_update(&self) {
        compiler_fence(SeqCst);
        self.counter.set(self.upcoming.load(Relaxed));
    }

    /// The fences keep the frame's own change inside the update, as a signal handler sees it.
    fn begin_update(&self, meanwhile: i64, upcoming: NodeId) {
        self.upcoming.store(upcoming, Relaxed);
        self.counter.set(meanwhile);
        compiler_fence(SeqCst);
    }

    fn current(&self) -> NodeId {
        self.counter.as_atomic().load(Relaxed)
    }

    fn tree(&self) -> MutexGuard<'_, Tree> {
        self.tree.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Tree {
    fn node(&self, id: NodeId) -> &Node {
        &self.nodes[(id - FIRST_NODE) as usize]
    }

    fn child(&mut self, parent: NodeId, knowledge: &Knowledge, callee: DefinitionId, line: u32) -> NodeId {
        *self.children.entry((parent, callee, line)).or_insert_with(|| {
            let id = FIRST_NODE + self.nodes.len() as NodeId;
            self.nodes.push(Node {
                parent,
                function: knowledge.function(callee).clone(),
                called_from_line: line,
            });
            id
        })
    }

    fn stack(&self, mut id: NodeId) -> Vec<OracleFrame> {
        let (mut frames, mut calling_on_line) = (Vec::new(), None);
        while id != EMPTY_STACK {
            let Node { parent, function, called_from_line } = self.node(id);
            frames.push(OracleFrame {
                name: function.name().into(),
                defined_on_line: function.line(),
                calling_on_line,
            });
            (id, calling_on_line) = (*parent, Some(*called_from_line));
        }
        frames.reverse();
        frames
    }
}
