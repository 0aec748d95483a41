//! Trampolines between the interpreter, which keeps arguments in an array, and generated code, which keeps
//! them in registers. They stand for no guest function, so Skink is given only their names.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::io;
use std::rc::Rc;

use cranelift_codegen::ir::InstBuilder;
use skink::CodeInfo;

use super::abi::{Emit, FIXED_PARAMETERS, Tagged};
use super::arena::{Arena, Placed};
use super::backend::{Backend, MachineCode};
use super::runtime;
use crate::bytecode::{NameId, Program};

pub struct Stubs {
    /// Indexed by name. Names of the same arity share a pair.
    pairs: Vec<Rc<Pair>>,
}

struct Pair {
    entry: Placed,
    exit: Placed,
}

impl Stubs {
    pub fn new(backend: &Backend, arena: &Rc<Arena>, program: &Program) -> io::Result<Self> {
        let place = |name: &str, code: MachineCode| {
            arena.place(&code.bytes, |start, length| CodeInfo::stub(name).register(start, length))
        };
        let mut by_arity = HashMap::new();
        let pairs = program.names.iter().map(|name| {
            if let Entry::Vacant(vacant) = by_arity.entry(name.arity) {
                let entry = place("Enter compiled code", entry_stub(backend, name.arity)?)?;
                let exit = place("Call the interpreter", exit_stub(backend, name.arity)?)?;
                vacant.insert(Rc::new(Pair { entry, exit }));
            }
            Ok(by_arity[&name.arity].clone())
        });
        Ok(Stubs { pairs: pairs.collect::<io::Result<_>>()? })
    }

    /// `fn(vm, name, depth, arguments: *const Value, code) -> Returned`
    pub fn entry(&self, name: NameId) -> usize {
        self.pairs[name].entry.address()
    }

    /// Returns the stub that leads to the interpreter. It is called like the function's compiled code.
    pub fn exit(&self, name: NameId) -> usize {
        self.pairs[name].exit.address()
    }
}

fn entry_stub(backend: &Backend, arity: usize) -> io::Result<MachineCode> {
    let compiled = backend.compile(FIXED_PARAMETERS + 2, |builder, parameters| {
        let (array, code) = (parameters[FIXED_PARAMETERS], parameters[FIXED_PARAMETERS + 1]);
        let mut arguments = parameters[..FIXED_PARAMETERS].to_vec();
        arguments.extend((0..2 * arity).map(|index| builder.load_word(array, 8 * index)));
        let result = builder.call_words(code, &arguments, 2);
        builder.ins().return_(&result);
    });
    compiled.map(|(code, ())| code)
}

fn exit_stub(backend: &Backend, arity: usize) -> io::Result<MachineCode> {
    let compiled = backend.compile(FIXED_PARAMETERS + 2 * arity, |builder, parameters| {
        let (fixed, values) = parameters.split_at(FIXED_PARAMETERS);
        let slot = builder.spill_slot();
        let array = [builder.spill(slot, &Tagged::all_from_words(values)), builder.word(arity)];
        let target = builder.word(runtime::call as *const () as usize);
        let result = builder.call_words(target, &[fixed, &array].concat(), 2);
        builder.ins().return_(&result);
    });
    compiled.map(|(code, ())| code)
}
