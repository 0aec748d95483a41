//! Follows promises from the microtask that is running to the async functions that wait for its result.
//!
//! This finds what V8 shows as the `async` frames of an error's stack trace. A promise that one function awaits has one
//! reaction, whose handler is a builtin with the suspended function in its context. That function has a promise of its own,
//! and so on. The chain ends at a promise with no reaction, or with several, since none of those is then the caller.

use skink_unwind::Memory;

use crate::heap::{Heap, Object, smi};

const FUNCTION_CONTEXT_DISTANCE: u64 = 8;
/// In the context of an `await`'s handler this is the suspended function, and in that of a `resolve` function its promise.
const FIRST_CONTEXT_SLOT: u64 = 32;
/// In the context of a handler for one element of `Promise.all` and its relatives, this is their capability.
const SECOND_CONTEXT_SLOT: u64 = 40;
const CAPABILITY_PROMISE: u64 = 8;
const PROMISE_REACTIONS: u64 = 24;
const REQUEST_PROMISE: u64 = 32;

const GENERATOR_FUNCTION: u64 = 24;
const GENERATOR_POSITION: u64 = 48;
const GENERATOR_CONTINUATION: u64 = 64;
/// An async function's promise, or an async generator's first request.
const GENERATOR_RESULT: u64 = 80;
const IS_EXECUTING: i32 = -2;

/// An async function or generator that is suspended at an `await`.
pub struct Suspended {
    pub closure: Object,
    /// Counts from the tagged address of the bytecode array, like the offset in an interpreted frame.
    pub position: u64,
}

/// What happens when a promise is settled.
pub struct Continuation {
    pub resumes: Option<Suspended>,
    /// The promise that is settled in turn.
    pub settles: Option<Object>,
}

impl<M: Memory> Heap<'_, M> {
    /// From Node.js 22, tasks and reactions begin with the embedder's data.
    fn promise_field(&self, offset: u64) -> u64 {
        offset + if self.layout.version.node >= 22 { 8 } else { 0 }
    }

    pub fn is_reaction_task(&mut self, object: Object) -> bool {
        self.type_of(object).is_some_and(|found| self.layout.types.promises.reaction_tasks.contains(&found))
    }

    /// Returns the promise that the running task will settle.
    pub fn promise_of_task(&mut self, task: Object) -> Option<Object> {
        let (handler, derived) = (self.promise_field(24), self.promise_field(32));
        if !self.is_reaction_task(task) {
            return None;
        }
        let resumed = self.field(task, handler).and_then(|handler| self.builtins_context(handler));
        match resumed.and_then(|context| self.generator_in(context)) {
            // Once the function has suspended again, what still runs is no part of it.
            Some(generator) => (self.smi(generator, GENERATOR_CONTINUATION)? == IS_EXECUTING)
                .then(|| self.promise_of(generator))?,
            None => self.derived_promise(task, derived),
        }
    }

    pub fn continuation(&mut self, promise: Object) -> Option<Continuation> {
        let types = &self.layout.types.promises;
        let [next, reject_handler, fulfill_handler, derived] =
            [8, 16, 24, 32].map(|offset| self.promise_field(offset));
        let reaction = self.typed_field(promise, PROMISE_REACTIONS, types.reaction)?;
        smi(self.word(reaction, next)?)?;

        let context_of =
            |handler, heap: &mut Self| heap.field(reaction, handler).and_then(|it| heap.builtins_context(it));
        let context = context_of(fulfill_handler, self);
        // Only an `await` has two handlers with one context. That of `finally` may hold any value, even a generator.
        let awaits = context.filter(|_| context_of(reject_handler, self) == context);
        if let Some(generator) = awaits.and_then(|context| self.generator_in(context)) {
            let closure = self.field(generator, GENERATOR_FUNCTION)?;
            let position = self.smi(generator, GENERATOR_POSITION)?.try_into().ok()?;
            let resumes = Some(Suspended { closure, position });
            return Some(Continuation { resumes, settles: self.promise_of(generator) });
        }
        let by_handler = context.and_then(|context| {
            self.typed_field(context, FIRST_CONTEXT_SLOT, types.promise)
                .or_else(|| self.combined_promise(context))
        });
        // `Promise.any` has its own handler only for a rejection.
        let by_any = |heap: &mut Self| {
            context_of(reject_handler, heap).and_then(|context| heap.combined_promise(context))
        };
        let settles = by_handler.or_else(|| by_any(self)).or_else(|| self.derived_promise(reaction, derived));
        Some(Continuation { resumes: None, settles })
    }

    /// Returns `None` unless the handler is a builtin. The context of a program's own closure could have any value in its
    /// slots.
    fn builtins_context(&mut self, handler: Object) -> Option<Object> {
        let layout = self.layout;
        self.type_of(handler).filter(|found| layout.types.functions.contains(found))?;
        let shared = self.field(handler, layout.function_shared)?;
        self.smi(shared, layout.shared.builtin_id).filter(|&id| id > 0)?;
        self.field(handler, layout.function_shared + FUNCTION_CONTEXT_DISTANCE)
    }

    /// Returns the promise of `Promise.all` or one of its relatives. Its context begins with a count of what remains.
    fn combined_promise(&mut self, context: Object) -> Option<Object> {
        let types = &self.layout.types.promises;
        self.length(context).filter(|&slots| slots >= 4).and(self.smi(context, FIRST_CONTEXT_SLOT))?;
        let capability = self.typed_field(context, SECOND_CONTEXT_SLOT, types.capability)?;
        self.typed_field(capability, CAPABILITY_PROMISE, types.promise)
    }

    fn generator_in(&mut self, context: Object) -> Option<Object> {
        let generator = self.field(context, FIRST_CONTEXT_SLOT)?;
        self.layout.types.promises.generators.contains(&self.type_of(generator)?).then_some(generator)
    }

    fn promise_of(&mut self, generator: Object) -> Option<Object> {
        let types = &self.layout.types.promises;
        match self.typed_field(generator, GENERATOR_RESULT, types.request) {
            Some(request) => self.typed_field(request, REQUEST_PROMISE, types.promise),
            None => self.typed_field(generator, GENERATOR_RESULT, types.promise),
        }
    }

    /// Returns the promise that `then` returned.
    fn derived_promise(&mut self, owner: Object, offset: u64) -> Option<Object> {
        let types = &self.layout.types.promises;
        match self.typed_field(owner, offset, types.capability) {
            Some(capability) => self.typed_field(capability, CAPABILITY_PROMISE, types.promise),
            None => self.typed_field(owner, offset, types.promise),
        }
    }
}
