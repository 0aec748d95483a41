//! Shares the engine's profiling mode with an embedder that has a profiler of its own, as gjs does.
//!
//! The engine pushes to one stack, and both profilers can read it. But it pops from whichever is installed
//! at that moment, so stacks can only be exchanged while the old one is empty.

use skink_spidermonkey::{OwnProfilerKeptOut, ProfilingTurnedOff};

use super::api::{self, JsContext};
use super::context::Context;
use super::layout::ProfilingStack;
use super::original;

#[unsafe(export_name = "_ZN2js24SetContextProfilingStackEP9JSContextP14ProfilingStack")]
unsafe extern "C" fn set_stack(cx: JsContext, stack: *const ProfilingStack) {
    let Some(context) = Context::of(cx).filter(|context| !context.is_closing.get()) else {
        let real = original!(api::SET_STACK => fn(JsContext, *const ProfilingStack));
        // SAFETY: the caller's arguments.
        return unsafe { real(cx, stack) };
    };
    // SAFETY: the installed stack is valid until this returns, and the caller vouches for the new one.
    unsafe {
        let Some(installed) = context.stack().as_ref() else { return context.push_to(stack) };
        match (installed.depth == 0, context.stack() == context.own_stack(), stack.is_null()) {
            (true, _, true) => context.push_to(context.own_stack()),
            (true, _, false) | (false, false, false) => context.push_to(stack),
            (false, true, true) => {}
            (false, true, false) => _ = skink_sampler::send(&OwnProfilerKeptOut {}, &[]),
            // The embedder may be about to free its stack.
            (false, false, true) => {
                skink_sampler::thread::without_samples(|| (context.api.enable_stack)(cx, false));
                context.push_to(stack);
                skink_sampler::send(&ProfilingTurnedOff {}, &[]);
            }
        }
    }
}

#[unsafe(export_name = "_ZN2js27EnableContextProfilingStackEP9JSContextb")]
unsafe extern "C" fn enable_stack(cx: JsContext, enabled: bool) {
    if enabled || Context::of(cx).is_none() {
        let real = original!(api::ENABLE_STACK => fn(JsContext, bool));
        // SAFETY: the caller's arguments.
        skink_sampler::thread::without_samples(|| unsafe { real(cx, enabled) });
    }
}
