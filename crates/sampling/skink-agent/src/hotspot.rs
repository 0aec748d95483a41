//! The adapter for the HotSpot JVM. It loads no JVMTI agent, and unwinds and names Java frames in the signal handler.

#![warn(clippy::indexing_slicing, clippy::unwrap_used, clippy::expect_used, clippy::panic)]

use core::ops::Range;
use core::ptr;
use std::sync::OnceLock;

use skink_hotspot::{
    CompiledMethod, Found, Frame, Function, HAS_PORT, Layout, Method, Stub, Support, Tables, Walker,
};
use skink_os::Scope;
use skink_sampler::adapter::{Adapter, Approach};
use skink_sampler::engine::Caller;
use skink_sampler::{Described, LiveMemory, Names};
use skink_unwind::Registers;
use skink_wire::NamedFrame;

use crate::heap::Heap;

/// Keeps the record of a method within the length of one name, with room for all four of its parts.
const MAX_PART_BYTES: usize = 1000;

struct HotSpot(Layout);

/// Returns `None` if the scope has no HotSpot.
pub fn attach(scope: Scope) -> Option<()> {
    static FOUND: OnceLock<HotSpot> = OnceLock::new();
    // SAFETY: only the tables that the JVM exports are read here, and those are complete once it has been loaded.
    let heap = unsafe { Heap::new() };
    let symbol = |name: &_| scope.find(name).map(|address| address.as_ptr().expose_provenance() as u64);
    let tables = Tables::find(&heap, symbol)?;
    let support = match Layout::of(&tables).map(|layout| FOUND.get_or_init(|| HotSpot(layout))) {
        None => Support::UnknownVersion,
        Some(_) if !HAS_PORT => Support::UnknownProcessor,
        Some(adapter) if skink_sampler::process::set_adapter(adapter) => {
            record_all_positions(&tables);
            Support::Full
        }
        Some(_) => Support::SharedProcess,
    };
    skink_sampler::send(&Found { support: support as u32 }, tables.release().unwrap_or_default());
    Some(())
}

/// By default the compilers record positions only at safepoints, which puts the time of inlined methods in the wrong
/// place. This flag adds to those tables and changes no generated code. The JVM turns it on for any tool that listens to
/// JVMTI's code events. It has not read its options yet, so the user's choice still wins.
fn record_all_positions(tables: &Tables<Heap>) {
    if let Some(flag) = tables.flag("DebugNonSafepoints") {
        // SAFETY: the flag is a C++ `bool`, and the JVM has no other thread yet.
        unsafe { ptr::with_exposed_provenance_mut::<bool>(flag as usize).write(true) };
    }
}

impl Adapter for HotSpot {
    fn approach(&self) -> Approach {
        Approach::Unwinds
    }

    fn generated_code(&self) -> Range<u64> {
        // SAFETY: the sampler guards this call.
        self.0.generated_code(&unsafe { Heap::new() })
    }

    fn unwind(
        &self,
        registers: &Registers,
        memory: &mut LiveMemory,
        names: &mut Names,
        emit: &mut dyn FnMut(Option<NamedFrame>),
    ) -> Option<Caller> {
        // SAFETY: the sampler guards this call.
        let heap = unsafe { Heap::new() };
        Walker::new(&self.0, &heap, memory)?.walk(registers, |frame| match frame {
            Frame::Interpreted { method, bytecode_index } => {
                emit(describe(&method, bytecode_index, 0, names).map(|described| named(described, false)));
            }
            Frame::Compiled { code, offset } => {
                if emit_scopes(&code, offset, names, emit).is_none() {
                    emit(None);
                }
            }
            Frame::Stub { name } => {
                emit(Some(NamedFrame {
                    id: names.id(&[name], |id| Stub { id }),
                    line: 0,
                    is_inlined: false,
                }));
            }
        })
    }
}

/// Emits the methods that are active at an offset in compiled code, innermost first. Reading a scope touches a dozen
/// cache lines, so each is cached together with the number of its caller's.
fn emit_scopes(
    code: &CompiledMethod<Heap>,
    offset: Option<u32>,
    names: &mut Names,
    emit: &mut dyn FnMut(Option<NamedFrame>),
) -> Option<()> {
    let describe_scope = |number, names: &mut Names| {
        let scope = if number == 0 { code.outermost_scope() } else { code.scope(number) }?;
        let described = describe(&scope.method, scope.bytecode_index, code.level()?, names)?;
        Some(Described { link: scope.caller, ..described })
    };
    let identity = code.identity()?;
    let mut described = names.cached([identity, 0, offset.map_or(u64::MAX, u64::from)], |names| {
        describe_scope(offset.and_then(|offset| code.scope_number(offset)).unwrap_or(0), names)
    })?;
    while let caller @ 1.. = described.link {
        emit(Some(named(described, true)));
        described = names.cached([identity, 1, caller.into()], |names| describe_scope(caller, names))?;
    }
    emit(Some(named(described, false)));
    Some(())
}

fn describe(
    method: &Method<Heap>,
    bytecode_index: Option<u32>,
    level: u8,
    names: &mut Names,
) -> Option<Described> {
    let found = method.names()?;
    let parts = [found.class, found.name, found.file, found.descriptor]
        .map(|part| part.get(..MAX_PART_BYTES).unwrap_or(part));
    let [class_bytes, name_bytes, file_bytes, _] = parts.map(|part| part.len() as u16);
    let ((first_line, line), is_native) = (method.lines(bytecode_index), method.is_native().into());
    let id = names.id(&parts, |id| Function {
        id,
        class_bytes,
        name_bytes,
        file_bytes,
        first_line,
        level: level.into(),
        is_native,
    });
    Some(Described { id, line: line.into(), link: 0 })
}

fn named(Described { id, line, .. }: Described, is_inlined: bool) -> NamedFrame {
    NamedFrame { id, line, is_inlined }
}
