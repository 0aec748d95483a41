//! Implements the `Addon` of `js/types.d.ts` through Node-API.

use std::ptr::null_mut;

use skink_instrument::javascript::Goal;
use skink_trace_memory::records::Topic;

use super::api::{Env, Info, Node, Value};
use super::{fast_call, stack_traces};
use crate::engine::scripts::Offsets;
use crate::engine::{self, Engine, rewrite};
use crate::session;

/// Expressions for a `TraceVm` and a `MakePositions` of `js/types.d.ts`.
const VM_SOURCE: &str = include_str!("../../js/vm.js");
const POSITIONS_SOURCE: &str = include_str!("../../js/positions.js");

#[unsafe(no_mangle)]
unsafe extern "C" fn napi_register_module_v1(env: Env, exports: Value) -> Value {
    let fill = |node: Node| {
        let session = session::get()?;
        session.process()?.awaits_loader.set(0);
        let slots = engine::edge_slots(session);
        // Without slots, the probes would assume that calls are timed.
        (slots.is_some() || session.is_timed()).then_some(())?;
        node.set(exports, c"mailbox", node.lend(engine::mailbox_memory()));
        node.set(exports, c"slots", slots.and_then(|slots| node.lend(slots)));
        // SAFETY: Node.js has called, so there is a context and a scope for handles.
        node.set(exports, c"ask", unsafe { fast_call::function() }.or_else(|| node.function(ask)));
        node.set(exports, c"rewrite", node.function(rewrite_javascript));
        node.set(exports, c"wantsScript", node.function(wants_script));
        node.set(exports, c"rewriteScript", node.function(rewrite_script));
        node.set(exports, c"editCallSites", node.function(stack_traces::edit_call_sites));
        node.set(exports, c"rewriteWasm", node.function(rewrite_wasm));
        node.set(exports, c"warn", node.function(warn));
        node.set(exports, c"wasmSource", node.text(engine::WASM_SOURCE));
        node.set(exports, c"vmSource", node.text(VM_SOURCE));
        node.set(exports, c"positionsSource", node.text(POSITIONS_SOURCE));
        node.set(exports, c"sourceTextSource", node.text(engine::SOURCE_TEXT_SOURCE));
        node.set(exports, c"probesSource", node.text(engine::PROBES_SOURCE));
        Some(exports)
    };
    // SAFETY: the arguments are Node's.
    unsafe { Node::serve(env, fill) }
}

extern "C" fn ask(_: Env, _: Info) -> Value {
    engine::answer(Engine::Node);
    null_mut()
}

unsafe extern "C" fn warn(env: Env, info: Info) -> Value {
    let work = |node: Node| {
        let [text] = node.arguments(info);
        session::get()?.note(Topic::Warning, &node.text_of(text)?);
        None
    };
    // SAFETY: the arguments are Node's.
    unsafe { Node::serve(env, work) }
}

unsafe extern "C" fn rewrite_javascript(env: Env, info: Info) -> Value {
    let work = |node: Node| {
        let [source, path, format] = node.arguments(info).map(|value| node.text_of(value));
        let goals: &[Goal] = match format.as_deref() {
            Some(format) if format.starts_with("module") => &[Goal::Module],
            Some(format) if format.starts_with("commonjs") => &[Goal::CommonJs],
            _ => &[Goal::CommonJs, Goal::Module],
        };
        node.text(&rewrite::javascript(&source?, &path?, goals)?)
    };
    // SAFETY: the arguments are Node's.
    unsafe { Node::serve(env, work) }
}

unsafe extern "C" fn wants_script(env: Env, info: Info) -> Value {
    let work = |node: Node| {
        let [path] = node.arguments(info);
        node.integer(rewrite::wants_script(&node.text_of(path)?).into())
    };
    // SAFETY: the arguments are Node's.
    unsafe { Node::serve(env, work) }
}

unsafe extern "C" fn rewrite_script(env: Env, info: Info) -> Value {
    let work = |node: Node| {
        let [source, path, kind, line, column] = node.arguments(info);
        let goal = match node.text_of(kind)?.as_str() {
            "script" => Goal::HostedScript,
            "module" => Goal::Module,
            _ => Goal::CommonJs,
        };
        let offsets = Offsets { line: node.integer_of(line)?, column: node.integer_of(column)? };
        let rewritten = rewrite::script(&node.text_of(source)?, &node.text_of(path)?, goal, offsets)?;
        let top_level = rewritten.functions.iter().find(|function| function.is_top_level);
        let result = node.object()?;
        node.set(result, c"text", Some(node.text(&rewritten.text)?));
        node.set(result, c"topLevel", node.integer(top_level.map_or(0, |function| function.id)));
        Some(result)
    };
    // SAFETY: the arguments are Node's.
    unsafe { Node::serve(env, work) }
}

unsafe extern "C" fn rewrite_wasm(env: Env, info: Info) -> Value {
    let work = |node: Node| {
        let [bytes, loader] = node.arguments(info);
        node.buffer(&rewrite::wasm(&node.bytes_of(bytes)?, &node.text_of(loader)?)?)
    };
    // SAFETY: the arguments are Node's.
    unsafe { Node::serve(env, work) }
}
