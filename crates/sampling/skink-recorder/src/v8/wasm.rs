//! One process's WebAssembly code, by address. Its isolates share it.

use std::cell::LazyCell;
use std::rc::{Rc, Weak};

use indexmap::IndexSet;
use rustc_hash::FxHashMap;
use skink_profile::{Category, Function, FunctionKind};
use skink_v8::records::WasmCode;

use super::kinds::{self, LIFTOFF, TURBOFAN};
use crate::code::{Code, CodeTable, Positions, Role, SourceFunction, Sweeper};
use crate::instance::ProcessInstance;

#[derive(Default)]
pub struct Wasm {
    /// A forked process shares its parent's until either changes it.
    pub table: Rc<CodeTable>,
    /// Keyed by module and function index.
    functions: FxHashMap<(u64, u32), Weak<SourceFunction>>,
    sweeper: Sweeper,
}

impl Wasm {
    pub fn for_child(&self) -> Self {
        Wasm { table: self.table.clone(), ..Default::default() }
    }

    pub fn on_code(&mut self, record: WasmCode, trailer: &[u8]) {
        let (name, callees) = trailer.split_at(memchr::memchr(0, trailer).unwrap_or(trailer.len()));
        let callees =
            callees.get(1..).unwrap_or_default().as_chunks().0.iter().copied().map(u32::from_le_bytes);
        let code = self.code(&String::from_utf8_lossy(name), record.module, callees.collect());
        Rc::make_mut(&mut self.table).load(
            record.start,
            record.bytes,
            Rc::new(Code { may_be_late: true, ..code }),
        );
    }

    /// `text` is `TAG:NAME-INDEX-TIER`. A wrapper has no index.
    fn code(&mut self, text: &str, module: u64, mut callees: IndexSet<u32>) -> Code {
        let mut parts = text.split_once(':').map_or(text, |(_, rest)| rest).rsplitn(3, '-');
        let (tier, index, name) =
            (parts.next(), parts.next().and_then(|index| index.parse().ok()), parts.next());
        let Some((index, name)) = index.zip(name) else { return kinds::stub(name.unwrap_or(text)) };
        let function = function_in(module, name.to_owned());
        self.functions.insert((module, index), Rc::downgrade(&function));
        let tier = if tier == Some("turbofan") { TURBOFAN } else { LIFTOFF };
        let code = Code { category: Category::WebAssembly, ..Code::new(function, Role::Compiled, tier) };

        // V8 does not record which instructions were inlined, so one extra frame names all the functions that its
        // time may belong to.
        callees.shift_remove(&index);
        if !callees.is_empty() {
            let names = callees.iter().map(|&index| self.name_of(module, index));
            let covering = code.function.or_inlined(&names.collect());
            _ = code.positions.set(LazyCell::new(Box::new(|| Positions::undivided(covering, Vec::new()))));
        }
        code
    }

    fn name_of(&self, module: u64, index: u32) -> String {
        match self.functions.get(&(module, index)).and_then(Weak::upgrade) {
            Some(source) => source.function.name.clone(),
            None => format!("wasm-function[{index}]"),
        }
    }

    pub fn tidy(&mut self, process: &ProcessInstance) {
        self.sweeper.sweep(&mut self.table, || process.usable_memory());
        self.functions.retain(|_, function| function.strong_count() > 0);
    }
}

fn function_in(module: u64, name: String) -> Rc<SourceFunction> {
    let file = (module != 0).then(|| format!("wasm://wasm/{:08x}", module as u32));
    SourceFunction::with_lines(Function { file, ..Function::named(name, FunctionKind::Guest) })
}
