//! Walks a thread's stack, and has its adapters say what each frame of generated code is running.

use core::ops::ControlFlow;
use core::sync::atomic::Ordering;

use libc::ucontext_t;
use skink_unwind::{End, Method, Registers};
use skink_wire::record::{Incident, Notice, Record};
use skink_wire::{Frame, FrameKind, MachineFrame, NamedFrame, Purpose};

use super::adapter::{Adapter, Approach, FrameView, PROCESS_ADAPTER};
use super::engine::{EngineStack, Interrupted};
use super::library::{PushedFrames, RegisteredCode};
use super::memory::LiveMemory;
use super::merge::Merge;
use super::modules::LiveModules;
use super::names::Names;
use super::prefetch::prefetch_entries;
use super::workspace::Workspace;
use super::{Session, ThreadState, guard, send};
use crate::arch;

/// Fills the workspace with the interrupted stack. Returns `None` if the recorder would not understand the frames.
pub fn collect_frames(
    session: &Session,
    thread: &ThreadState,
    context: &ucontext_t,
    workspace: &mut Workspace,
) -> Option<End> {
    let registered = RegisteredCode::new();
    if let Some(adapter) = thread.adapter.get().or_else(|| Some(*PROCESS_ADAPTER.get()?)) {
        let mut outcome = None;
        guard::admit_faults();
        let walk = || {
            outcome = if adapter.approach() == Approach::Lists {
                collect_merged(adapter, session, thread, context, &registered, workspace)
            } else {
                Some(collect_walked(Some(adapter), session, thread, context, &registered, workspace))
            };
        };
        // SAFETY: a walk is async-signal-safe and owns nothing, and the next one clears what it leaves in the workspace.
        if !unsafe { guard::guarded(walk) } {
            send(&Notice { incident: Incident::EngineWalkFailed as u32 }, &[]);
        }
        if let Some(outcome) = outcome {
            return outcome;
        }
    }
    collect_walked(None, session, thread, context, &registered, workspace)
}

fn collect_walked(
    adapter: Option<&dyn Adapter>,
    session: &Session,
    thread: &ThreadState,
    context: &ucontext_t,
    registered: &RegisteredCode,
    workspace: &mut Workspace,
) -> Option<End> {
    let Workspace { modules, names, frames, rules } = workspace;
    let mut pushed = PushedFrames::above(arch::stack_pointer(context));
    let (mut modules, mut names) =
        (LiveModules::new(modules, session, registered), Names::new(names, session.epoch()));
    let mut registers = arch::registers(context);
    let mut memory = LiveMemory::new(&thread.stack, arch::stack_pointer(context));
    let unwinder = adapter.filter(|adapter| adapter.approach() == Approach::Unwinds);
    let unwinders_code = unwinder.map_or(0..0, Adapter::generated_code);

    frames.clear();
    if let Some(adapter) = adapter {
        if unwinder.is_none() {
            prefetch_entries(&registers, rules, adapter, &mut memory);
        }
        adapter.begin_sample();
        modules.consult(adapter, registers.address, &mut memory);
    }
    let mut least_stack_pointer = 0;
    let end = loop {
        // A frame is emitted after those that were pushed inside it, and only its caller shows where it ends.
        let mut pending = None;
        let visit = |view: &mut FrameView| {
            let is_unwinders = unwinders_code.contains(&view.address.resume());
            if is_unwinders && view.kind == FrameKind::Guessed {
                return ControlFlow::Continue(());
            }
            if let Some(callee) = pending.take() {
                pushed.take_below(view.stack_pointer, frames);
                frames.push(&callee);
            }
            if is_unwinders {
                return ControlFlow::Break(());
            }
            let code = match view.kind {
                FrameKind::HasCfi => None,
                _ => registered.identify(view).or_else(|| adapter?.identify(view)),
            };
            pending =
                Some(Frame::Machine(MachineFrame { kind: view.kind, address: view.address.lookup(), code }));
            ControlFlow::Continue(())
        };
        let end = walk_machine_frames(&mut registers, &mut memory, rules, &mut modules, visit);
        if let Some(last) = &pending {
            frames.push(last);
        }
        let Some(unwinder) = unwinder.filter(|_| end == End::Stopped) else { break end };
        let mut emit = |frame: Option<NamedFrame>| frames.push(&frame.map_or(Frame::UNKNOWN, Frame::Named));
        match unwinder.unwind(&registers, &mut memory, &mut names, &mut emit) {
            // Each native caller must lie higher than the last, which ends the loop.
            Some(caller) if caller.stack_pointer > least_stack_pointer => {
                least_stack_pointer = caller.stack_pointer;
                registers.return_to::<arch::Host>(caller);
            }
            _ => break End::Lost,
        }
    };
    if let Some(adapter) = adapter {
        adapter.awaiting_callers(&mut memory, &mut |caller| frames.push(&Frame::Awaiting(caller)));
        let purpose = adapter.purpose(&mut memory);
        if purpose != Purpose::default() {
            frames.push(&Frame::Purpose(purpose));
        }
        adapter.end_sample(&mut memory);
    }
    if let origin @ 1.. = thread.job.load(Ordering::Relaxed) {
        frames.push(&Frame::Job(origin));
    }
    (!modules.announcement_lost && !names.announcement_lost).then_some(end)
}

/// Visits the frames from `context` outwards, on a workspace's stack. Signals other than faults must be blocked.
///
/// # Safety
/// `visit` must be fit for [`guard::guarded`].
pub unsafe fn walk_outside_handler(
    session: &Session,
    thread: &ThreadState,
    context: &ucontext_t,
    visit: impl FnMut(&mut FrameView) -> ControlFlow<()>,
) {
    session.resources.workspaces.run(|Workspace { modules, rules, .. }| {
        let registered = RegisteredCode::new();
        let mut modules = LiveModules::new(modules, session, &registered);
        let mut memory = LiveMemory::new(&thread.stack, arch::stack_pointer(context));
        let walk = || {
            _ = walk_machine_frames(&mut arch::registers(context), &mut memory, rules, &mut modules, visit)
        };
        // SAFETY: the walk owns nothing, and the caller vouches for `visit`.
        unsafe { guard::guarded(walk) };
    });
}

/// Sends the stack from `context` outwards with `record`. Signals other than faults must be blocked. Returns `false` if
/// it was not sent.
pub fn send_with_stack(
    session: &Session,
    thread: &ThreadState,
    context: &ucontext_t,
    record: &impl Record,
) -> bool {
    let mut is_sent = false;
    session.resources.workspaces.run(|workspace| {
        let (registered, mut end) = (RegisteredCode::new(), None);
        let walk =
            || end = collect_walked(thread.adapter.get(), session, thread, context, &registered, workspace);
        // SAFETY: a walk owns nothing, and the next one clears what it leaves in the workspace.
        is_sent = unsafe { guard::guarded(walk) } && end.is_some() && send(record, workspace.frames.finish());
    });
    is_sent
}

/// The registers are left as the last frame's.
fn walk_machine_frames(
    registers: &mut Registers,
    memory: &mut LiveMemory,
    rules: &mut [skink_unwind::CachedRule],
    modules: &mut LiveModules,
    mut visit: impl FnMut(&mut FrameView) -> ControlFlow<()>,
) -> End {
    let first = *registers;
    let mut running = Some(&first);
    let visit = |frame: skink_unwind::Frame, memory: &mut LiveMemory| {
        let (kind, frame_pointer) = match frame.method {
            Method::Cfi => (FrameKind::HasCfi, None),
            Method::JitRule | Method::Frameless => (FrameKind::NoCfi, None),
            Method::FramePointer(pointer) => (FrameKind::NoCfi, Some(pointer)),
            Method::Guess(pointer) => (FrameKind::Guessed, Some(pointer)),
        };
        let registers = running.take();
        let skink_unwind::Frame { address, stack_pointer, .. } = frame;
        visit(&mut FrameView { kind, address, frame_pointer, stack_pointer, registers, memory })
    };
    skink_unwind::walk::<arch::Host, _>(registers, rules, modules, memory, visit)
}

/// Returns `None` if the engine has no lists to give. Otherwise the result is as for [`collect_frames`].
fn collect_merged(
    adapter: &dyn Adapter,
    session: &Session,
    thread: &ThreadState,
    context: &ucontext_t,
    registered: &RegisteredCode,
    Workspace { modules, names, frames, rules }: &mut Workspace,
) -> Option<Option<End>> {
    let mut outcome = None;
    let mut merge = |stack: &mut dyn EngineStack| {
        let mut registers = arch::registers(context);
        let mut memory = LiveMemory::new(&thread.stack, arch::stack_pointer(context));
        let (mut modules, mut names) =
            (LiveModules::new(modules, session, registered), Names::new(names, session.epoch()));
        frames.clear();
        let labels = PushedFrames::above(arch::stack_pointer(context));
        let mut merge = Merge::new(stack, labels, &mut names, frames, thread.stack.clone());
        let end = loop {
            let visit = |frame, _: &mut LiveMemory| merge.visit(frame);
            if skink_unwind::walk::<arch::Host, _>(&mut registers, rules, &mut modules, &mut memory, visit)
                == End::Root
            {
                break End::Root;
            }
            let Some(caller) = merge.cross_generated_code() else { break End::Lost };
            registers.return_to::<arch::Host>(caller);
        };
        merge.finish();
        outcome = Some((!modules.announcement_lost && !names.announcement_lost).then_some(end));
    };
    // SAFETY: the thread is interrupted at `context`.
    unsafe { adapter.list_frames(Interrupted(context), &mut merge) };
    outcome
}
