//! Resolves each frame that the signal handler sent to the code that was there, giving a [`RawFrame`].
//!
//! This must happen when the sample arrives, because code is later freed and its addresses are reused. It also
//! settles what the handler could not: whether a guessed caller is real, and which bytecode an interpreter frame
//! runs.

use std::rc::Rc;

use skink_profile::notes::ASYNC;
use skink_symbols::NativeAddress;
use skink_wire::record::InstanceId;
use skink_wire::{CodeOffset, Frame, FrameKind, MachineFrame, NamedFrame, Purpose};

use super::requests::RawContext;
use crate::code::{Code, Role};
use crate::decoder::Decoder;
use crate::instance::ProcessInstance;

/// A JIT keeps its code and its stubs closer together than this. The limit keeps most garbage out of the table of frames.
const CODE_RANGE_BYTES: u64 = 1 << 30;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum RawFrame {
    Native(NativeAddress),
    /// An engine's code, and the offset into it.
    Engine(Rc<Code>, u64),
    /// An async function's bytecode, and the offset of the `await` at which it is suspended.
    Awaiting(Rc<Code>, u64),
    /// A frame that the engine identified by name instead of by address.
    Named {
        code: Rc<Code>,
        line: Option<u32>,
        is_inlined: bool,
    },
    Unknown,
    /// An address that only a JIT's file can name, and its caller's in case it proves to be a stub without a frame.
    UnknownCode(u64, Option<u64>),
    Cut,
    /// Stands for the outer frames that the stack walk did not reach.
    Incomplete,
    Note(&'static str),
    /// What the frames above work for. It is only ever a leaf, and becomes its sample's context.
    Context(RawContext),
}

impl RawFrame {
    pub fn code(&self) -> Option<&Code> {
        if let RawFrame::Engine(code, _) | RawFrame::Awaiting(code, _) | RawFrame::Named { code, .. } = self {
            Some(code)
        } else {
            None
        }
    }
}

pub struct RawFrames {
    /// Leaf first.
    pub frames: Vec<RawFrame>,
    pub reached_root: bool,
    pub purpose: Purpose,
    /// The origin of the pool's job that the frames are running, or 0.
    pub job: u32,
}

/// Looks up code in one process instance.
pub struct Lookup<'a> {
    pub id: InstanceId,
    pub instance: &'a ProcessInstance,
    pub decoders: &'a [Box<dyn Decoder>],
}

impl Lookup<'_> {
    fn by_id(&self, CodeOffset { id, offset }: CodeOffset) -> RawFrame {
        let described = self.instance.descriptions.get(&id);
        described.map_or(RawFrame::Unknown, |described| {
            RawFrame::Engine(described.code_at(offset).clone(), offset.into())
        })
    }

    fn by_address(&self, address: u64) -> Option<RawFrame> {
        let find = |address| self.decoders.iter().find_map(|decoder| decoder.code_at(self.id, address));
        // A deoptimized frame returns to a stub's first instruction, so its address lies just before the stub.
        let entered = || find(address.checked_add(1)?).filter(|(code, _)| code.role != Role::Compiled);
        find(address).or_else(entered).map(|(code, offset)| RawFrame::Engine(code, offset))
    }

    /// Returns the frame's machine code, and the bytecode in its stack slots if it has any.
    fn generated(&self, frame: MachineFrame) -> Option<(RawFrame, Option<RawFrame>)> {
        match frame.code.map(|code| self.by_id(code)) {
            Some(bytecode) if role(&bytecode) == Some(Role::Bytecode) => match self.by_address(frame.address)
            {
                Some(machine_code) => Some((machine_code, Some(bytecode))),
                None => Some((bytecode, None)),
            },
            Some(described) => Some((described, None)),
            None => self.by_address(frame.address).map(|machine_code| (machine_code, None)),
        }
    }

    fn named(&self, NamedFrame { id, line, is_inlined }: NamedFrame) -> RawFrame {
        self.instance.descriptions.get(&id).map_or(RawFrame::Unknown, |described| RawFrame::Named {
            code: described.code.clone(),
            line: (line > 0).then_some(line),
            is_inlined,
        })
    }
}

impl RawFrames {
    pub fn new(encoded: &[u8], reached_root: bool, lookup: &Lookup) -> Self {
        // Each frame is paired with the bytecode in its stack slots.
        let mut frames: Vec<(RawFrame, Option<RawFrame>)> = Vec::with_capacity(encoded.len() / 8);
        let (mut awaiting, mut purpose, mut job) = (Vec::new(), Purpose::default(), 0);
        for frame in Frame::decode_all(encoded) {
            let frame = match frame {
                Frame::UNKNOWN => (RawFrame::Unknown, None),
                Frame::Awaiting(caller) => {
                    awaiting.push(lookup.by_id(caller));
                    continue;
                }
                Frame::Purpose(found) => {
                    purpose = found;
                    continue;
                }
                Frame::Job(origin) => {
                    job = origin;
                    continue;
                }
                Frame::Cut => (RawFrame::Cut, None),
                Frame::Named(named) => (lookup.named(named), None),
                Frame::Machine(machine) => {
                    let native =
                        || Some((RawFrame::Native(lookup.instance.native_address(machine.address)?), None));
                    let found = match machine.kind {
                        FrameKind::HasCfi => native(),
                        FrameKind::NoCfi => lookup.generated(machine).or_else(native),
                        // Only an engine's code calls a stub that builds no frame.
                        FrameKind::Guessed => match (frames.last_mut(), lookup.generated(machine)) {
                            (Some((callee, slots)), Some(caller)) if may_be_frameless(callee) => {
                                *slots = None;
                                Some(caller)
                            }
                            (Some((RawFrame::UnknownCode(callee, guess), _)), None) => {
                                *guess = Some(machine.address)
                                    .filter(|caller| caller.abs_diff(*callee) < CODE_RANGE_BYTES);
                                continue;
                            }
                            _ => continue,
                        },
                    };
                    found.unwrap_or((RawFrame::UnknownCode(machine.address, None), None))
                }
            };
            frames.push(frame);
        }

        let frames =
            frames.iter().enumerate().filter_map(|(index, (raw_frame, slots))| match role(raw_frame) {
                Some(Role::Interpreter) => Some(slots.as_ref().unwrap_or(raw_frame).clone()),
                // A bytecode handler is part of the interpreted function. If that function's frame is not the handler's
                // caller, the handler has built no frame, and the slots that were read for it belong to the function.
                Some(Role::BytecodeHandler) => {
                    let caller = frames.get(index + 1).and_then(|(caller, slots)| match role(caller) {
                        Some(Role::Interpreter) => Some(slots.as_ref().and_then(code_of)),
                        Some(Role::Bytecode) => Some(code_of(caller)),
                        _ => None,
                    });
                    let own = slots.as_ref().filter(|slots| code_of(slots) != caller.flatten());
                    own.or(caller.is_none().then_some(raw_frame)).cloned()
                }
                _ => Some(raw_frame.clone()),
            });
        let mut frames: Vec<_> = frames.collect();
        move_into_interpreter(&mut frames);
        replace_interpreters(&mut frames);
        add_awaiting_callers(&mut frames, awaiting);
        RawFrames { frames, reached_root, purpose, job }
    }

    pub fn depth(&self) -> usize {
        self.frames.len()
    }

    /// Whether a frame is in unknown code, which its engine may yet report or a JIT's file may name.
    pub fn has_unknown_code(&self) -> bool {
        self.frames.iter().any(|raw_frame| matches!(raw_frame, RawFrame::UnknownCode(..)))
    }

    pub fn fill_in_late_code(&mut self, lookup: &Lookup) {
        for raw_frame in &mut self.frames {
            if let RawFrame::UnknownCode(address, _) = *raw_frame
                && let Some(found) = lookup.by_address(address)
                && code_of(&found).is_some_and(|code| code.may_be_late)
            {
                *raw_frame = found;
            }
        }
    }
}

/// Moves interpreted frames below the interpreter's native frame. An engine that lists its own frames puts them in
/// the native frame that called the interpreter, which would give the interpreter all their self time.
fn move_into_interpreter(frames: &mut [RawFrame]) {
    let is_interpreted =
        |frame: &RawFrame| matches!(frame, RawFrame::Named { code, .. } if code.role == Role::Bytecode);
    let mut index = 0;
    while index < frames.len() {
        let count = frames[index + 1..].iter().take_while(|raw_frame| is_interpreted(raw_frame)).count();
        if matches!(frames[index], RawFrame::Native(_)) {
            frames[index..=index + count].rotate_left(1);
        }
        index += count + 1;
    }
}

/// Removes the native frame that runs [`Role::Interpreted`] functions. If nameless code has called that frame, it is a
/// trampoline that stands for the same function in a perf map, and goes too.
fn replace_interpreters(frames: &mut Vec<RawFrame>) {
    let (mut follows_function, mut follows_interpreter) = (false, false);
    frames.retain(|frame| {
        let is_trampoline = follows_interpreter && matches!(frame, RawFrame::UnknownCode(..));
        follows_interpreter = follows_function && matches!(frame, RawFrame::Native(_));
        follows_function = matches!(frame, RawFrame::Named { code, .. } if code.role == Role::Interpreted);
        !follows_interpreter && !is_trampoline
    });
}

/// Puts the functions that await the running task above its outermost guest frame, each with a note below it.
fn add_awaiting_callers(frames: &mut Vec<RawFrame>, callers: Vec<RawFrame>) -> Option<()> {
    callers.first()?;
    let runner = frames.iter().position(|frame| frame.code().is_some_and(|code| code.runs_tasks))?;
    let is_guest = |frame: &RawFrame| matches!(role(frame), Some(Role::Compiled | Role::Bytecode));
    let above = frames[..runner].iter().rposition(is_guest)? + 1;
    let known = callers.into_iter().map_while(|caller| match caller {
        RawFrame::Engine(code, offset) => Some([RawFrame::Note(ASYNC), RawFrame::Awaiting(code, offset)]),
        _ => None,
    });
    frames.splice(above..above, known.flatten());
    Some(())
}

/// Whether `callee` may have built no frame, so that a guess at its caller is plausible. A guest function always
/// builds one.
fn may_be_frameless(callee: &RawFrame) -> bool {
    let RawFrame::Engine(code, offset) = callee else { return true };
    code.role != Role::Compiled && code.leaves_its_stack_at.is_none_or(|start| *offset < start)
}

fn code_of(raw_frame: &RawFrame) -> Option<&Rc<Code>> {
    if let RawFrame::Engine(code, _) = raw_frame { Some(code) } else { None }
}

fn role(raw_frame: &RawFrame) -> Option<Role> {
    code_of(raw_frame).map(|code| code.role)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::v8::builtin;

    #[test]
    fn a_guess_stands_as_a_stub_returns_but_not_as_it_passes_an_exception() {
        let entry = Rc::new(builtin(Some("CEntry_Return1"), 0, false, 180));
        let is_guess_kept = |offset| may_be_frameless(&RawFrame::Engine(entry.clone(), offset));
        assert_eq!([is_guess_kept(86), is_guess_kept(170)], [true, false]);
    }
}
