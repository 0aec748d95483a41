//! What a stack is made of: libraries, functions, tiers and frames.

use serde::{Deserialize, Serialize};

use crate::{Category, Id, Node};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Library {
    pub path: String,
    /// In hexadecimal; empty if the file has none.
    pub build_id: String,
}

/// An engine's name for one of its execution tiers, such as `TurboFan`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Tier(pub String);

/// Where a tier stands among those of its engine, from the slowest to the fastest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum TierRank {
    Interpreter,
    Baseline,
    Optimized,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FunctionKind {
    /// Code in the language that the engine runs: JavaScript, WebAssembly, a regular expression, Java.
    Guest,
    /// Compiled ahead of time, or an engine's own stub.
    Native,
    /// A pseudo-function that annotates a stack, such as `[unknown]`.
    Note,
}

/// One function of the source, whichever tiers ran it and wherever it was inlined.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Function {
    pub name: String,
    pub kind: FunctionKind,
    pub file: Option<String>,
    /// Where the function is defined. Lines and columns count from 1.
    pub line: Option<u32>,
    pub column: Option<u32>,
    pub library: Option<Id<Library>>,
}

impl Function {
    pub fn named(name: impl Into<String>, kind: FunctionKind) -> Self {
        Function { name: name.into(), kind, file: None, line: None, column: None, library: None }
    }

    /// Returns the note that stands for loading a module.
    pub fn loading(file: &str) -> Self {
        Function { file: Some(file.to_owned()), ..Function::named(crate::notes::LOADING, FunctionKind::Note) }
    }

    pub fn marks_loading(&self) -> bool {
        self.kind == FunctionKind::Note && self.name == crate::notes::LOADING
    }

    pub fn is_top_level(&self) -> bool {
        self.kind == FunctionKind::Guest && self.name == crate::notes::TOP_LEVEL
    }

    /// Whether this is JavaScript of Node.js itself.
    pub fn is_internal(&self) -> bool {
        self.file.as_ref().is_some_and(|file| file.starts_with("node:"))
    }

    /// Whether this is the note whose caller is not on the stack, and only awaits the frames below.
    pub fn marks_async_caller(&self) -> bool {
        self.kind == FunctionKind::Note && self.name == crate::notes::ASYNC
    }

    /// Whether this is the note whose callers all ran on another thread, and queued the work below.
    pub fn marks_pool_job(&self) -> bool {
        self.kind == FunctionKind::Note && self.name == crate::notes::THREAD_POOL
    }
}

/// A function at one line and in one tier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    pub function: Id<Function>,
    pub category: Category,
    pub tier: Option<Id<Tier>>,
    /// The line that is running, in the function's file.
    pub line: Option<u32>,
    /// This is set only in scripts that have a source map, and only until that is applied. It is not saved.
    pub column: Option<u32>,
    pub inlining: Option<Inlining>,
    /// An index into the optimizations of the profile's decisions.
    pub optimization: Option<u32>,
}

impl Frame {
    pub fn new(function: Id<Function>, category: Category) -> Self {
        Frame { function, category, tier: None, line: None, column: None, inlining: None, optimization: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Inlining {
    /// The function whose machine code this is.
    pub host: Id<Function>,
    /// 1 for a function inlined straight into the host.
    pub depth: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Stack {
    pub parent: Option<Id<Stack>>,
    pub frame: Id<Frame>,
}

impl Node for Stack {
    fn parent(&self) -> Option<Id<Self>> {
        self.parent
    }

    fn with_parent(self, parent: Option<Id<Self>>) -> Self {
        Stack { parent, ..self }
    }
}

impl Inlining {
    /// Returns the inlining of the frame at `depth` in a host's machine code, or `None` for the host itself, at depth
    /// 0.
    pub fn at(depth: usize, host: Id<Function>) -> Option<Self> {
        (depth > 0).then(|| Inlining { host, depth: depth.try_into().unwrap_or(u8::MAX) })
    }
}

impl Library {
    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }
}
