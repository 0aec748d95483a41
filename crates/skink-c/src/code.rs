//! The C functions and structs for registering code.

use skink::{Attempt, Code, CodeInfo, Function, InlinedCall, Optimization, Site, Step, Tier, Types};

use crate::boundary::{List, Result, Status, Text, Versioned, free, given, invalid, make, status};

const OPTIMIZED: u32 = 1;
const NO_FUNCTION: u32 = u32::MAX;

#[derive(Clone, Copy)]
#[repr(C)]
struct CSite {
    line: u32,
    column: u32,
    call: u32,
}

#[repr(C)]
struct CInlinedCall<'a> {
    callee: Option<&'a Function>,
    site: CSite,
}

#[repr(C)]
struct CPosition {
    offset: u32,
    site: CSite,
}

#[repr(C)]
struct CTypes {
    value: Text,
    machine_type: Text,
    seen: List<Text>,
}

#[repr(C)]
struct COptimization {
    site: CSite,
    types: List<CTypes>,
    attempts: List<[Text; 2]>,
}

#[repr(C)]
struct CStep {
    offset: u32,
    base: u32,
    bytes: i32,
    return_address_at: i32,
    frame_pointer_at: i32,
}

#[repr(C)]
struct CCodeInfo<'a> {
    size: usize,
    function: Option<&'a Function>,
    name: Text,
    flags: u32,
    inlined: List<CInlinedCall<'a>>,
    positions: List<CPosition>,
    optimizations: List<COptimization>,
    steps: List<CStep>,
    frame_sizes: List<[u32; 2]>,
}

impl CSite {
    fn get(self) -> Site {
        match (self.call, Site::at(self.line, self.column)) {
            (0, own) => own,
            (NO_FUNCTION, _) => Site::NONE,
            (number, site) => site.inside(number - 1),
        }
    }
}

impl CStep {
    fn get(&self) -> Result<(u32, Step)> {
        let step = match (self.base, self.bytes.try_into()) {
            (0, Ok(bytes)) => Step::from_stack_pointer(bytes),
            (0, Err(_)) => return Err(invalid("a frame's size", "is negative")),
            (1, _) => Step::from_frame_pointer(self.bytes),
            _ => return Err(invalid("a step's base", "is not known")),
        };
        let step = match self.return_address_at {
            0 => step.return_address_in_register(),
            offset => step.return_address_at(offset),
        };
        Ok((
            self.offset,
            if self.frame_pointer_at == 0 { step } else { step.frame_pointer_at(self.frame_pointer_at) },
        ))
    }
}

impl CCodeInfo<'_> {
    fn register(&self, start: *const u8, length: usize) -> Result<Code> {
        let name = self.name.get("the name of the tier or stub")?;
        let info = match (self.function, self.flags) {
            (Some(function), 0) => CodeInfo::function(function, Tier::Baseline(name)),
            (Some(function), OPTIMIZED) => CodeInfo::function(function, Tier::Optimizing(name)),
            (None, 0) => CodeInfo::stub(name),
            _ => return Err(invalid("a flag", "is not known for this kind of code")),
        };
        let inlined = self.inlined.map("the list of inlined calls", |call| {
            Ok(InlinedCall { callee: given(call.callee, "a callee")?, site: call.site.get() })
        })?;
        let positions = self.positions.map("the list of positions", |at| Ok((at.offset, at.site.get())))?;
        let steps = self.steps.map("the list of steps", CStep::get)?;
        let frame_sizes = self.frame_sizes.map("the list of frame sizes", |&size| Ok(size.into()))?;
        let info = info.inlined(&inlined).positions(&positions).steps(&steps).frame_sizes(&frame_sizes);
        with_optimizations(self.optimizations.get("the list of optimizations")?, |records| {
            info.optimizations(records).register(start, length)
        })
    }
}

/// Each level of lists has to be in place before the next can borrow it.
fn with_optimizations<T>(
    records: &[COptimization],
    then: impl FnOnce(&[Optimization]) -> Result<T>,
) -> Result<T> {
    let mut owned = Vec::with_capacity(records.len());
    for record in records {
        let types = record.types.map("a list of types", |types| {
            let seen = types.seen.map("a list of seen types", |name| name.get("a type's name"))?;
            Ok((types.value.get("a value's name")?, types.machine_type.optional("a machine type")?, seen))
        })?;
        let attempts = record.attempts.map("a list of attempts", |[strategy, outcome]| {
            Ok(Attempt { strategy: strategy.get("a strategy")?, outcome: outcome.get("an outcome")? })
        })?;
        owned.push((record.site.get(), types, attempts));
    }
    let types = Vec::from_iter(owned.iter().map(|(_, types, _)| {
        Vec::from_iter(types.iter().map(|&(value, machine_type, ref seen)| Types {
            value,
            machine_type,
            seen,
        }))
    }));
    let records = owned.iter().zip(&types).map(|(&(site, _, ref attempts), types)| Optimization {
        site,
        types,
        attempts,
    });
    then(&Vec::from_iter(records))
}

#[unsafe(no_mangle)]
extern "C" fn skink_code_register(
    info: Versioned<CCodeInfo>,
    start: *const u8,
    length: usize,
    made: Option<&mut *mut Code>,
) -> Status {
    make(made, || given(info.get("skink_code_info")?, "skink_code_info")?.register(start, length))
}

#[unsafe(no_mangle)]
extern "C" fn skink_code_discard(code: Option<Box<Code>>) {
    free(code);
}

#[unsafe(no_mangle)]
extern "C" fn skink_code_move(code: Option<&mut Code>, start: *const u8) -> Status {
    status(|| given(code, "the code")?.move_to(start))
}

fn deopt(code: Option<&Code>, site: CSite, reason: Text, report: fn(&Code, Site, &str)) -> Status {
    status(|| {
        report(given(code, "the code")?, site.get(), reason.get("the reason")?);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn skink_code_bailout(code: Option<&Code>, site: CSite, reason: Text) -> Status {
    deopt(code, site, reason, Code::bailout)
}

#[unsafe(no_mangle)]
extern "C" fn skink_code_invalidate(code: Option<&Code>, site: CSite, reason: Text) -> Status {
    deopt(code, site, reason, Code::invalidate)
}

#[unsafe(no_mangle)]
extern "C" fn skink_write_jitdump(folder: Text) -> Status {
    status(|| skink::write_jitdump(folder.path()?).map(drop))
}
