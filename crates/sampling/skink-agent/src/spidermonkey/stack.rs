//! Converts SpiderMonkey's frames to the sampler's [`EngineStack`]. This runs guarded, in the signal handler.

#![warn(clippy::indexing_slicing, clippy::unwrap_used, clippy::expect_used, clippy::panic)]

use core::ffi::{CStr, c_char};
use core::{ptr, slice};

use skink_sampler::Names;
use skink_sampler::engine::{EngineStack, Generated, Interrupted, Pushed, Walk};
use skink_spidermonkey::{Name, NameKind};
use skink_wire::NamedFrame;

use super::api::Api;
use super::context::Context;
use super::jit_frames::{Entry, JitFrames};
use super::layout::{FrameKind, PushedFrame};
use super::snapshot::Captured;

/// The builtins that resume generators and async functions.
const RESUMERS: [&[u8]; 6] =
    [b"InterpretGeneratorResume", b"next", b"throw", b"return", b"AsyncFunction", b"AsyncGenerator"];

struct Stack<'a> {
    api: &'static Api,
    /// The pushed frames that have not been returned yet, outermost first.
    pushed: &'a [PushedFrame],
    /// The stack address of the label or marker before the current run of interpreted frames.
    run_address: Option<u64>,
    /// Whether the last pushed frame that was passed shows that the next one is in a call.
    is_in_call: bool,
    /// The frame to return next: the caller of a frame that the engine left out.
    resumer: Option<Pushed>,
    generated: &'a mut dyn Iterator<Item = Entry>,
    /// Whether lines can be looked up. They cannot while the collector may be moving scripts.
    has_lines: bool,
    /// Whether the engine is hiding its generated frames, as it does while it changes them.
    is_hiding: bool,
}

/// # Safety
/// `context` must be this thread's, and the thread must be interrupted.
pub unsafe fn with_stack(context: &Context, interrupted: Interrupted, walk: Walk) {
    // SAFETY: as the caller promises. The engine keeps its stack readable at every instruction.
    unsafe {
        let api = context.api;
        let Some(stack) = context.stack().as_ref().filter(|_| (api.is_profiling)(context.cx)) else { return };
        let pushed = match stack.depth.min(stack.capacity) {
            0 => &[],
            depth => slice::from_raw_parts(stack.frames, depth as usize),
        };
        let mut walk = |generated: &mut dyn Iterator<Item = Entry>, has_lines, is_hiding| {
            walk(&mut Stack {
                api,
                pushed,
                run_address: None,
                is_in_call: false,
                resumer: None,
                generated,
                has_lines,
                is_hiding,
            });
        };
        match context.snapshot.captured() {
            Captured::Frames(frames) => walk(&mut frames.iter().copied(), false, false),
            Captured::Unavailable => walk(&mut core::iter::empty(), false, true),
            Captured::No => {
                let mut frames = JitFrames::new(context);
                frames.start(Some(interrupted));
                let any_script = pushed.iter().find(|frame| frame.flags & PushedFrame::IS_JS_FRAME != 0);
                let is_hiding =
                    frames.is_empty() && any_script.is_some_and(|frame| (api.script_of)(frame).is_null());
                walk(&mut frames, !is_hiding, is_hiding);
            }
        }
    }
}

/// # Safety
/// `text` must be null or a C string, and last as long as the result.
unsafe fn bytes<'a>(text: *const c_char) -> &'a [u8] {
    // SAFETY: as the caller promises.
    if text.is_null() { &[] } else { unsafe { CStr::from_ptr(text) }.to_bytes() }
}

fn is_resumer(frame: &PushedFrame) -> bool {
    const SELF_HOSTED: &[u8] = b" (self-hosted:";
    // SAFETY: a frame's strings last while it is on the stack.
    let name = unsafe { bytes(frame.dynamic_string) };
    RESUMERS.iter().any(|start| name.starts_with(start))
        && name.windows(SELF_HOSTED.len()).any(|part| part == SELF_HOSTED)
}

impl Stack<'_> {
    fn named(&self, kind: NameKind, parts: &[&[u8]], names: &mut Names) -> NamedFrame {
        let record = |id| Name { id, kind: kind as u32, first_column: self.api.version.first_column };
        NamedFrame { id: names.id(parts, record), line: 0, is_inlined: false }
    }

    fn label_kind(&self, frame: &PushedFrame) -> NameKind {
        match frame.flags >> PushedFrame::FLAGS_BITCOUNT {
            pair if self.api.version.collector_categories.contains(&pair) => NameKind::CollectorLabel,
            pair if self.api.version.compiler_categories.contains(&pair) => NameKind::CompilerLabel,
            _ => NameKind::Label,
        }
    }

    fn label(&self, frame: &PushedFrame, names: &mut Names) -> NamedFrame {
        let has = |flag: u32| frame.flags & flag != 0;
        // SAFETY: a frame's strings last while it is on the stack, and its category is the engine's own.
        let (label, detail) = unsafe {
            let label = if has(PushedFrame::LABEL_DETERMINED_BY_CATEGORY_PAIR) {
                (*(self.api.category_info)(frame.flags >> PushedFrame::FLAGS_BITCOUNT)).label
            } else {
                frame.label
            };
            (bytes(label), bytes(frame.dynamic_string))
        };
        let (prefix, joint) = if label.is_empty() || detail.is_empty() {
            ("", "")
        } else if has(PushedFrame::STRING_TEMPLATE_METHOD) {
            ("", ".")
        } else if has(PushedFrame::STRING_TEMPLATE_GETTER) {
            ("get ", ".")
        } else if has(PushedFrame::STRING_TEMPLATE_SETTER) {
            ("set ", ".")
        } else {
            ("", " ")
        };
        self.named(self.label_kind(frame), &[prefix.as_bytes(), label, joint.as_bytes(), detail], names)
    }

    /// The interpreter stores its bytecode position only when it makes a call, so only such a frame gets a line.
    fn interpreted(&self, frame: &PushedFrame, is_in_call: bool, names: &mut Names) -> NamedFrame {
        // SAFETY: a frame's strings last while it is on the stack.
        let mut named = self.named(NameKind::Interpreter, &[unsafe { bytes(frame.dynamic_string) }], names);
        if is_in_call && self.has_lines && frame.pc_offset > 0 {
            // SAFETY: the frame is an interpreter's, and a script that the engine returns is not being moved.
            named.line =
                names.line(named.id, [frame.stack_address_or_script, frame.pc_offset as u64], || unsafe {
                    let script = (self.api.script_of)(frame);
                    if script.is_null() {
                        0
                    } else {
                        (self.api.line_at)(script, (self.api.pc_of)(frame), ptr::null_mut())
                    }
                });
        }
        named
    }

    fn compiled(
        &self,
        Entry { frame, kind, is_inlined, .. }: Entry,
        names: &mut Names,
    ) -> Option<NamedFrame> {
        let kind = match kind? {
            FrameKind::BaselineInterpreter => NameKind::BaselineInterpreter,
            FrameKind::Baseline => NameKind::Baseline,
            FrameKind::Ion => NameKind::Ion,
            FrameKind::WasmBaseline => NameKind::WasmBaseline,
            FrameKind::WasmIon => NameKind::WasmIon,
            FrameKind::WasmOther | FrameKind::Wasm => NameKind::Wasm,
        };
        // SAFETY: a label lasts as long as its code, which is on the stack.
        let mut named =
            NamedFrame { is_inlined, ..self.named(kind, &[unsafe { bytes(frame.label) }], names) };
        if kind == NameKind::BaselineInterpreter && self.has_lines {
            // SAFETY: the engine has checked that this bytecode position is in this script.
            let compute = || unsafe { (self.api.line_at)(frame.script, frame.pc, ptr::null_mut()) };
            named.line = names.line(named.id, [frame.script.addr() as u64, frame.pc], compute);
        }
        Some(named)
    }
}

impl EngineStack for Stack<'_> {
    fn next_pushed(&mut self, names: &mut Names) -> Option<Pushed> {
        let is_script = |frame: &PushedFrame| frame.flags & PushedFrame::IS_JS_FRAME != 0;
        if let Some(resumer) = self.resumer.take() {
            return Some(resumer);
        }
        loop {
            let frame = self.pushed.split_off_last()?;
            let is_in_call = core::mem::replace(&mut self.is_in_call, true);
            if frame.flags & PushedFrame::IS_LABEL_FRAME != 0 {
                (self.run_address, self.is_in_call) = (None, self.label_kind(frame) == NameKind::Label);
                return Some(Pushed {
                    stack_address: frame.stack_address_or_script,
                    frame: self.label(frame, names),
                });
            }
            if !is_script(frame) {
                self.run_address = None;
            // A frame without a name stands for `js::RunScript`. After on-stack replacement, a frame is listed as a
            // generated one too.
            } else if !frame.dynamic_string.is_null() && frame.flags & PushedFrame::JS_OSR == 0 {
                let before = || self.pushed.iter().rfind(|frame| !is_script(frame));
                let stack_address = self.run_address.or_else(|| Some(before()?.stack_address_or_script))?;
                self.run_address = Some(stack_address);
                let pushed = Pushed { stack_address, frame: self.interpreted(frame, is_in_call, names) };
                if self.api.version.pushes_resumed_frames || !is_resumer(frame) {
                    return Some(pushed);
                }
                self.resumer = Some(pushed);
                return Some(Pushed { stack_address, frame: self.named(NameKind::Resumed, &[], names) });
            }
        }
    }

    fn next_generated(&mut self, names: &mut Names) -> Option<Generated> {
        let entry = self.generated.next()?;
        let frame = self.compiled(entry, names);
        Some(Generated { stack_address: entry.frame.stack_address, frame, called_by: entry.called_by })
    }

    fn stub_called_by(&mut self, caller: u64, names: &mut Names) -> Option<NamedFrame> {
        let is_stub = !self.is_hiding && self.api.code.contains(&caller);
        is_stub.then(|| self.named(NameKind::Stub, &[b"(regular expression or stub)"], names))
    }
}
