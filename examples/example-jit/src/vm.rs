//! Runs a program, and picks the tier for each call.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::{fmt, io};

use crate::bytecode::{DefinitionId, NameId, Position, Program};
use crate::heap::Heap;
use crate::interpreter::{Frame, Start};
use crate::jit::{Jit, JitSettings, Statistics};
use crate::knowledge::Knowledge;
use crate::tracking::Tracking;
use crate::value::Value;

/// A call beyond this depth throws.
pub const MAX_CALL_DEPTH: usize = 500;

pub struct Settings {
    /// With `None`, everything is interpreted.
    pub jit: Option<JitSettings>,
    pub tracking: Tracking,
}

pub struct Vm<'host> {
    /// This field comes first so that it is dropped first: its code holds the addresses of the fields below.
    pub(crate) jit: Option<Jit>,
    pub(crate) knowledge: Arc<Knowledge>,
    pub(crate) tracking: Tracking,
    heap: RefCell<Heap>,
    print: RefCell<Box<dyn FnMut(Value) + 'host>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exception {
    Thrown(Value, Position),
    TooDeep(Position),
}

pub type Outcome = Result<Value, Exception>;

impl Default for Settings {
    fn default() -> Self {
        Settings { jit: Some(JitSettings::default()), tracking: Tracking::Off }
    }
}

impl<'host> Vm<'host> {
    /// `print` gets the values of the program's `print` statements.
    pub fn new(program: Program, settings: Settings, print: impl FnMut(Value) + 'host) -> io::Result<Self> {
        let knowledge = Arc::new(Knowledge::new(program));
        let jit = settings.jit.map(|jit| Jit::new(jit, &knowledge, &settings.tracking)).transpose()?;
        Ok(Vm {
            jit,
            knowledge,
            tracking: settings.tracking,
            heap: RefCell::default(),
            print: RefCell::new(Box::new(print)),
        })
    }

    pub fn run(&mut self) -> Outcome {
        let script = self.knowledge.program.script;
        self.tracking.calling(&self.knowledge, script, 0);
        let outcome = self.call(script, &[], 0);
        self.tracking.returned();
        outcome
    }

    pub fn statistics(&self) -> Statistics {
        self.jit.as_ref().map(Jit::statistics).unwrap_or_default()
    }

    /// `depth` is the callee's.
    pub(crate) fn call(&self, name: NameId, arguments: &[Value], depth: usize) -> Outcome {
        if let Some(outcome) = self.jit.as_ref().and_then(|jit| jit.try_call(self, name, arguments, depth)) {
            return outcome;
        }
        let mut frame = Frame::new(self.knowledge.definition_of(name), 0, arguments);
        self.interpret(&mut frame, depth, Start::Called)
    }

    pub(crate) fn define(&self, definition: DefinitionId) {
        let name = self.knowledge.program.definitions[definition].name;
        let replaced = self.knowledge.bindings[name].definition.swap(definition, Relaxed);
        if replaced != definition {
            let function = self.knowledge.function(definition);
            let fields = [("function", function.name().into()), ("line", function.line().into())];
            skink::mark("Redefine", skink::category::OTHER, &fields);
            if let Some(jit) = &self.jit {
                jit.note_redefinition(replaced);
            }
        }
    }

    pub(crate) fn push(&self, value: Value) {
        self.heap.borrow_mut().push(value);
    }

    pub(crate) fn pop(&self) -> Value {
        self.heap.borrow_mut().pop().unwrap_or(Value::Integer(0))
    }

    pub(crate) fn print(&self, value: Value) {
        self.print.borrow_mut()(value);
    }
}

impl Exception {
    /// Returns the value that `catch` receives.
    pub(crate) fn value(self) -> Value {
        match self {
            Exception::Thrown(value, _) => value,
            Exception::TooDeep(_) => Value::Integer(-1),
        }
    }
}

impl fmt::Display for Exception {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let (Exception::Thrown(_, position) | Exception::TooDeep(position)) = self;
        write!(formatter, "{}:{}: ", position.line, position.column)?;
        match self {
            Exception::Thrown(value, _) => write!(formatter, "{value} was thrown, and not caught"),
            Exception::TooDeep(_) => write!(formatter, "calls are nested more than {MAX_CALL_DEPTH} deep"),
        }
    }
}

impl std::error::Error for Exception {}
