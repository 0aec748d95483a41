//! Hands hot functions to the compiler, which usually has a thread of its own.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::{io, thread};

use super::translate::{Compiled, Compiler};
use crate::bytecode::DefinitionId;

/// A definition with its code, or with the reason why it could not be compiled.
type Finished = (DefinitionId, io::Result<Compiled>);

pub struct Queue {
    submit: Box<dyn Fn(DefinitionId)>,
    finished: Receiver<Finished>,
}

impl Queue {
    pub fn new(compiler: Compiler, in_background: bool) -> io::Result<Self> {
        let (results, finished) = channel();
        // If nobody receives it, the program has ended and needs no more code.
        let compile = move |definition| drop(results.send((definition, compiler.compile(definition))));
        if !in_background {
            return Ok(Queue { submit: Box::new(compile), finished });
        }
        let jobs = spawn_worker(compile)?;
        let submit = move |definition| jobs.send(definition).expect("the compiler's thread is running");
        Ok(Queue { submit: Box::new(submit), finished })
    }

    pub fn submit(&self, definition: DefinitionId) {
        (self.submit)(definition);
    }

    pub fn next_finished(&self) -> Option<Finished> {
        self.finished.try_recv().ok()
    }
}

/// The thread ends when the sender is dropped.
fn spawn_worker(compile: impl Fn(DefinitionId) + Send + 'static) -> io::Result<Sender<DefinitionId>> {
    let (sender, jobs) = channel();
    thread::Builder::new().spawn(move || {
        skink::set_thread_name("Compiler");
        jobs.into_iter().for_each(compile);
    })?;
    Ok(sender)
}
