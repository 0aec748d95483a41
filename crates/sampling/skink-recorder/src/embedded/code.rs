//! Converts the library's descriptions of code to the engine-neutral [`Code`].

use std::cell::LazyCell;
use std::rc::Rc;
use std::sync::OnceLock;

use skink_abi::message::{self, Site};
use skink_profile::decisions::Attempt;
use skink_profile::{Category, Function, FunctionKind};

use crate::code::{
    Code, Considered, Described, Inlined, Position, Positions, Role, SeenTypes, SourceFunction, StandIn, Tier,
};

const MAX_TIERS: usize = 256;

/// Returns `None` if its inlined calls do not form a tree.
pub fn describe(
    message: &message::Code,
    compiled_us: u64,
    mut function: impl FnMut(message::Function) -> Function,
) -> Option<Described> {
    let mut source = |described| SourceFunction::with_listed_locations(function(described));
    let own = source(message.function);
    let callees: Vec<_> = message.inlined.iter().map(|&(callee, _)| source(callee)).collect();
    let at = |site: Site| {
        Some(position(site.inside.map_or(Some(&own), |index| callees.get(index as usize))?, site))
    };
    let inlined =
        message.inlined.iter().zip(&callees).map(|(&(_, site), callee)| {
            Some(Inlined { function: Some(callee.clone()), called_at: at(site)? })
        });
    let entries =
        message.positions.iter().map(|&(offset, site)| Some((offset, at(site.unwrap_or_default())?)));
    let positions = Positions::new(entries.collect::<Option<_>>()?, inlined.collect::<Option<_>>()?)?;
    let considered = message.optimizations.iter().map(|record| Some(considered(record, at(record.site)?)));

    let retained_bytes =
        512 * (1 + callees.len()) + 256 * message.optimizations.len() + 48 * message.positions.len();
    let with_rank = if message.is_optimized { Tier::optimized } else { Tier::baseline };
    let code = Code {
        category: Category::Jit,
        is_optimized: message.is_optimized,
        considered: considered.collect::<Option<Box<_>>>()?.into(),
        retained_bytes: retained_bytes as u32,
        ..Code::new(own.clone(), Role::Compiled, with_rank(tier(message.tier)))
    };
    _ = code.positions.set(LazyCell::new(Box::new(|| Some(positions))));
    let hidden = || message.positions.iter().map(|&(offset, site)| (offset, site.is_none()));
    let stand_in = hidden().any(|(_, is_hidden)| is_hidden).then(|| {
        let stub = stub(&format!("{} code of {}", message.tier, message.function.name));
        Box::new(StandIn {
            code: Rc::new(Code { role: Role::Compiled, ..stub }),
            applies: hidden().collect(),
        })
    });
    Some(Described { code: Rc::new(code), bytes: message.bytes.into(), compiled_us, stand_in })
}

pub fn stub(name: &str) -> Code {
    let function = SourceFunction::with_lines(Function::named(name, FunctionKind::Native));
    Code { category: Category::Jit, ..Code::new(function, Role::Stub, Tier::unranked("Stub")) }
}

pub fn position_in(code: &Code, site: Site) -> Option<Position> {
    let inlined = |index: u32| code.inlined_calls().get(index as usize)?.function.as_ref();
    Some(position(site.inside.map_or(Some(&code.function), inlined)?, site))
}

fn position(function: &SourceFunction, site: Site) -> Position {
    Position { script_offset: function.offset_for((site.line, site.column)), inside: site.inside }
}

fn considered(record: &message::Optimization, position: Position) -> Considered {
    let types = |types: &message::Types| SeenTypes {
        value: types.value.to_owned(),
        machine_type: types.machine_type.map(str::to_owned),
        names: types.seen.iter().map(|&name| name.to_owned()).collect(),
    };
    let attempt = |&(strategy, outcome): &(&str, &str)| Attempt {
        strategy: strategy.to_owned(),
        outcome: outcome.to_owned(),
    };
    Considered {
        position,
        types: record.types.iter().map(types).collect(),
        attempts: record.attempts.iter().map(attempt).collect(),
    }
}

/// Interns a tier's name for the life of the process, since a JIT has only a few. Returns an empty name beyond the
/// limit.
fn tier(name: &str) -> &'static str {
    static TIERS: [OnceLock<String>; MAX_TIERS] = [const { OnceLock::new() }; MAX_TIERS];
    TIERS
        .iter()
        .map(|tier| tier.get_or_init(|| name.to_owned()))
        .find(|tier| *tier == name)
        .map_or("", String::as_str)
}
