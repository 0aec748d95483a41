//! Adds probes to the files that are to be traced. If anything goes wrong, the file runs unchanged.

#![forbid(unsafe_code)]

use std::cell::OnceCell;

use skink_instrument::javascript::{self, Goal, Position, Rewritten};
use skink_instrument::wasm;
use skink_trace_memory::records::{Language, Topic};
use skink_trace_memory::{REWRITER_THREAD, Ref, Verdict};

use super::scripts::{self, Offsets};
use crate::session::{self, Session};
use crate::thread;

/// The parser recurses, and the engine may have left little stack. So the parser gets its own thread, with enough stack
/// for the deepest nesting that a file of this size can have, up to a depth that no engine accepts.
const STACK_BYTES_FOR_EACH_BYTE: usize = 4096;
const STACK_BYTES: (usize, usize) = (1 << 20, 512 << 20);
const MAX_NESTING: i64 = 50_000;

/// Returns the source with probes, parsed as the first of `goals` that fits. Returns `None` if it should run unchanged.
pub fn javascript(source: &str, path: &str, goals: &[Goal]) -> Option<String> {
    rewrite_javascript(source, path, goals, None).map(|rewritten| rewritten.text)
}

/// The same for a text that the program compiles from memory under the name `path`.
pub fn script(source: &str, path: &str, goal: Goal, offsets: Offsets) -> Option<Rewritten> {
    rewrite_javascript(source, path, &[goal], Some(offsets))
}

/// Whether a text that is compiled under this name may get probes.
pub fn wants_script(name: &str) -> bool {
    let is_wanted = |session| scripts::names_a_file(name) && verdict_on(session, name).is_some();
    session::get().is_some_and(|session| thread::untraced(|| is_wanted(session)))
}

/// `offsets` are `None` for a file.
fn rewrite_javascript(
    source: &str,
    path: &str,
    goals: &[Goal],
    offsets: Option<Offsets>,
) -> Option<Rewritten> {
    // Node.js only strips the types of files.
    let is_typescript =
        offsets.is_none() && [".ts", ".mts", ".cts"].iter().any(|extension| path.ends_with(extension));
    rewrite(path, path, Language::JavaScript, source.len(), |session, number| {
        if deepest_nesting(source) > MAX_NESTING {
            return Err("it is nested too deeply".to_owned());
        }
        let mut first_error = None;
        let parse = |&goal| {
            let result = javascript::instrument(source, goal, is_typescript, number);
            result.map_err(|error| _ = first_error.get_or_insert(error)).ok()
        };
        let rewritten = goals.iter().find_map(parse).ok_or_else(|| first_error.unwrap_or_default())?;
        let script = match offsets {
            Some(offsets) if !rewritten.functions.is_empty() => {
                scripts::keep(session, path, source, offsets)?
            }
            _ => Ref::NONE,
        };
        let packed = |Position { line, column }| u64::from(line) << 32 | u64::from(column);
        for probed in &rewritten.functions {
            let Some(function) =
                session.arena.get(Ref::<skink_trace_memory::records::Function>::at(probed.id))
            else {
                continue;
            };
            function.position.set(packed(probed.position));
            function.first_alias.set(packed(probed.rewritten_positions[0]));
            function.second_alias.set(packed(probed.rewritten_positions[1]));
            function.script.set(script);
        }
        if rewritten.unsupported > 0 {
            let warning = format!(
                "Some functions in {path} are not traced: they use asm.js, `with` or `for (await using ...)`."
            );
            session.note(Topic::Warning, &warning);
        }
        Ok(rewritten)
    })
}

/// `loader` is the script that compiles the module. It stands for the module's file, which is not known.
pub fn wasm(bytes: &[u8], loader: &str) -> Option<Vec<u8>> {
    let name = format!("{loader} > WebAssembly");
    rewrite(loader, &name, Language::WebAssembly, 0, |_, number| wasm::instrument(bytes, number))
}

/// Estimates the nesting depth. Brackets in strings and comments count too.
fn deepest_nesting(source: &str) -> i64 {
    let step = |depth: &mut i64, byte| {
        *depth +=
            i64::from(matches!(byte, b'(' | b'[' | b'{')) - i64::from(matches!(byte, b')' | b']' | b'}'));
        Some(*depth)
    };
    source.bytes().scan(0, step).max().unwrap_or(0)
}

/// Returns `None` if none of the file's functions are traced.
fn verdict_on(session: &Session, path: &str) -> Option<Verdict> {
    let verdict = session.selection.of_file(path);
    if verdict == Verdict::Dependency {
        session.note(Topic::Dependency, path);
    }
    matches!(verdict, Verdict::Included | Verdict::ByName).then_some(verdict)
}

type Numbering<'a> = &'a mut dyn FnMut(&str) -> Option<u32>;

/// `path` is matched against the user's patterns, and `name` is shown in reports.
fn rewrite<T: Send>(
    path: &str,
    name: &str,
    language: Language,
    nestable_bytes: usize,
    instrument: impl FnOnce(&Session, Numbering) -> Result<T, String> + Send,
) -> Option<T> {
    let session = session::get().filter(|session| session.header.is_closed.get() == 0)?;
    thread::untraced(|| {
        let verdict = verdict_on(session, path)?;
        let work = || {
            let file = OnceCell::new();
            let mut number = |function: &str| {
                session.selection.wants(verdict, function).then_some(())?;
                let file = *file.get_or_init(|| session.arena.add_text(name.as_bytes()));
                Some(session.define(language, session.arena.add_text(function.as_bytes()), file, 0).0)
                    .filter(|&id| id != 0)
            };
            let rewritten = thread::untraced(|| instrument(session, &mut number))?;
            Ok(file.get().map(|_| rewritten))
        };
        let stack_bytes =
            nestable_bytes.saturating_mul(STACK_BYTES_FOR_EACH_BYTE).clamp(STACK_BYTES.0, STACK_BYTES.1);
        let result = std::thread::scope(|scope| {
            let builder =
                std::thread::Builder::new().name(REWRITER_THREAD.to_owned()).stack_size(stack_bytes);
            let rewriter = builder
                .spawn_scoped(scope, work)
                .map_err(|error| format!("no thread could rewrite it: {error}"))?;
            rewriter.join().unwrap_or_else(|_| Err("the parser failed".to_owned()))
        });
        result
            .inspect_err(|reason| session.note(Topic::Warning, &format!("{name} ran untraced: {reason}.")))
            .ok()?
    })
}
