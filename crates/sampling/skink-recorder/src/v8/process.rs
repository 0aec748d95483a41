//! Turns the records of one process's adapter into code and decisions.

use std::cell::{LazyCell, OnceCell};
use std::rc::{Rc, Weak};

use rustc_hash::FxHashMap;
use skink_profile::notes::{ANONYMOUS, TOP_LEVEL};
use skink_profile::{Function, FunctionKind};
use skink_v8::records::{self, Body, StubKind};
use skink_v8::{Sections, Version};
use skink_wire::CodeId;

use super::binary::Binary;
use super::builtins::Builtins;
use super::kinds::{self, IGNITION, SPARKPLUG};
use super::optimized::Optimized;
use super::scripts::{DescribedScript, string};
use super::wasm::Wasm;
use super::{feedback, positions, reasons};
use crate::code::{Code, Described, Position, Positions, Role, Script, SourceFunction};
use crate::decisions::{RawLocation, ShapeAddresses};
use crate::decoder::Context;
use crate::instance::ProcessInstance;

/// The estimated memory of a retained function, apart from its tables. It allows for a small script of its own.
const FUNCTION_BYTES: usize = 1024;

pub struct Process {
    version: Version,
    /// An address inside the binary that contains V8.
    pub address: u64,
    /// This is set when that binary is first announced, which can be after code has been described.
    pub binary: Rc<OnceCell<Rc<Binary>>>,
    pub uses_wasm: bool,
    builtins: Builtins,
    wasm: Wasm,
    scripts: FxHashMap<CodeId, DescribedScript>,
    optimized: FxHashMap<CodeId, Optimized>,
    /// The evicted scripts and code that retained samples may still keep alive. If one is described again, it keeps
    /// its identity.
    evicted_scripts: FxHashMap<CodeId, Weak<Script>>,
    evicted_code: FxHashMap<CodeId, Weak<Code>>,
    /// The shapes of each heap, by the number of its log.
    shapes: FxHashMap<u32, ShapeAddresses>,
}

impl Process {
    pub fn new(version: Version, address: u64) -> Self {
        let (binary, uses_wasm, builtins, wasm, scripts, optimized, evicted_scripts, evicted_code, shapes) =
            Default::default();
        Process {
            version,
            address,
            binary,
            uses_wasm,
            builtins,
            wasm,
            scripts,
            optimized,
            evicted_scripts,
            evicted_code,
            shapes,
        }
    }

    /// The child of a `fork` has the same code at the same addresses, and describes the rest again.
    pub fn for_child(&self) -> Self {
        let (binary, builtins, wasm) = (self.binary.clone(), self.builtins.clone(), self.wasm.for_child());
        Process { binary, builtins, wasm, ..Process::new(self.version, self.address) }
    }

    pub fn code_at(&self, address: u64) -> Option<(Rc<Code>, u64)> {
        let wasm = || self.wasm.table.find(address).map(|(code, offset)| (code.clone(), offset));
        self.builtins.find(address, self.binary.get().map(|binary| &**binary)).or_else(wasm)
    }

    pub fn tidy(&mut self, process: &ProcessInstance) {
        self.wasm.tidy(process);
        self.evicted_scripts.retain(|_, script| script.strong_count() > 0);
        self.evicted_code.retain(|_, code| code.strong_count() > 0);
    }

    /// Returns `None` if the record mentions an id whose description was lost.
    pub fn on_record(&mut self, body: Body, trailer: &[u8], context: &mut Context) -> Option<()> {
        let (version, mut sections) = (self.version, Sections(trailer));
        match body {
            Body::Found(_) | Body::LayoutMismatch(_) => {}
            Body::IsolateStart(start) => {
                self.builtins.on_isolate_start(start.builtins, start.called_builtins, sections.items())
            }
            Body::IsolateEnd(end) => self.builtins.on_isolate_end(end.called_builtins),
            Body::Script(record) => {
                let known = self.scripts.remove(&record.id).map(|described| described.script);
                let known = known.or_else(|| self.evicted_scripts.remove(&record.id)?.upgrade());
                self.scripts.insert(record.id, DescribedScript::new(record, sections, known, context));
            }
            Body::ScriptText(part) => self.scripts.get_mut(&part.script)?.on_text(part, sections, context),
            Body::Function(record) => {
                let code = self.bytecode(record, sections)?;
                self.define(record.id, code, record.bytecode_bytes, context);
            }
            Body::SparkplugCode(record) => {
                let code =
                    self.sparkplug(&context.process.descriptions.get(&record.function)?.code, sections);
                self.define(record.id, code, record.bytes, context);
            }
            Body::OptimizedCode(record) => self.on_optimized(record, sections, context)?,
            Body::Exits(record) => {
                let binary = self.binary.get().map(|binary| &**binary);
                self.optimized.get_mut(&record.code)?.on_exits(record, sections, binary, version)
            }
            Body::RegExpCode(record) => {
                self.define(record.id, kinds::regular_expression(&string(&mut sections)), 0, context)
            }
            Body::LoadingModule(record) => {
                self.define(record.id, kinds::loading_module(&string(&mut sections)), 0, context)
            }
            Body::Stub(record) => {
                self.define(record.id, kinds::generated_stub(StubKind::from_wire(record.kind)?), 0, context)
            }
            Body::Deopt(deopt) => self.optimized.get_mut(&deopt.code)?.on_deopt(deopt, version, context),
            Body::Invalidated(record) => {
                self.optimized.get_mut(&record.code)?.on_invalidated(record, context)
            }
            Body::OptimizationDisabled(record) => {
                let function = &context.process.descriptions.get(&record.code)?.code.function;
                let reason = reasons::optimization_disabled(version, record.reason).to_owned();
                function
                    .history
                    .borrow_mut()
                    .optimization_disabled
                    .get_or_insert((reason, context.time_us()));
            }
            Body::Evicted(_) => sections.items().for_each(|id| self.evict(id, context)),
            Body::WasmInUse(_) => self.uses_wasm = true,
            Body::WasmCode(record) => self.wasm.on_code(record, trailer),
            Body::WasmCodeLost(_) => self.wasm = Wasm::default(),
            Body::Feedback(record) => {
                let code = context.process.descriptions.get(&record.code);
                let at =
                    code.and_then(|described| RawLocation::in_code(&described.code, record.offset.into()));
                let feedback = feedback::parse(&String::from_utf8_lossy(trailer), at)?;
                context.decisions.on_feedback(feedback, self.shapes.entry(record.log).or_default());
            }
            Body::FeedbackCut(_) => context.decisions.on_feedback_cut(),
        }
        Some(())
    }

    fn bytecode(&self, record: records::Function, mut sections: Sections) -> Option<Code> {
        use records::FunctionKind::{MemberInitializer, Ordinary, StaticInitializer, TopLevel};
        let name = Some(string(&mut sections)).filter(|name| !name.is_empty());
        let name = match (name, records::FunctionKind::from_wire(record.kind)?) {
            // An initializer has its class's name.
            (_, MemberInitializer) => "<instance_members_initializer>".to_owned(),
            (_, StaticInitializer) => "<static_initializer>".to_owned(),
            (Some(name), _) => name,
            (None, Ordinary) => ANONYMOUS.to_owned(),
            (None, TopLevel) => TOP_LEVEL.to_owned(),
        };
        let script = self.scripts.get(&record.script)?.script.clone();
        let function =
            SourceFunction::in_script(Function::named(name, FunctionKind::Guest), script, record.start);
        let (table, version) = (Box::<[u8]>::from(sections.bytes()), self.version);
        let retained_bytes = (FUNCTION_BYTES + 8 * table.len()) as u32;
        let code = Code { retained_bytes, ..Code::new(function, Role::Bytecode, IGNITION) };
        let decode = move || {
            let mut entries = positions::source_positions(&table, version, 1);
            entries.push((records::UNKNOWN_OFFSET, Position::default()));
            Positions::new(entries, Vec::new())
        };
        _ = code.positions.set(LazyCell::new(Box::new(decode)));
        Some(code)
    }

    fn sparkplug(&self, interpreted: &Rc<Code>, mut sections: Sections) -> Code {
        let [lengths, bytecode] = [(); 2].map(|()| Box::<[u8]>::from(sections.bytes()));
        let retained_bytes = interpreted.retained_bytes.saturating_add(bytecode.len() as u32);
        let code =
            Code { retained_bytes, ..Code::new(interpreted.function.clone(), Role::Compiled, SPARKPLUG) };
        let (interpreted, binary) = (interpreted.clone(), self.binary.clone());
        let decode = move || {
            let sizes = &binary.get()?.bytecode_sizes;
            Positions::new(
                positions::sparkplug_positions(&lengths, &bytecode, sizes, &interpreted)?,
                Vec::new(),
            )
        };
        _ = code.positions.set(LazyCell::new(Box::new(decode)));
        code
    }

    /// `bytes` is 0 for code that is not a compilation of a function.
    fn define(&mut self, id: CodeId, code: Code, bytes: u64, context: &mut Context) {
        let code = self.evicted_code.remove(&id).and_then(|known| known.upgrade()).unwrap_or_else(|| {
            let (code, time_us) = (Rc::new(code), context.time_us());
            if bytes > 0 {
                context.decisions.on_compiled(&code, bytes, time_us);
            }
            code
        });
        context.process.descriptions.insert(id, Described::plain(code));
    }

    fn on_optimized(
        &mut self,
        record: records::OptimizedCode,
        sections: Sections,
        context: &mut Context,
    ) -> Option<()> {
        let known = self.evicted_code.remove(&record.id).and_then(|known| known.upgrade());
        let (is_new, time_us) = (known.is_none(), context.time_us());
        let optimized = Optimized::new(record, sections, known, &context.process.descriptions, self.version)?;
        let code = optimized.code.clone();
        if is_new && context.decisions.on_compiled(&code, record.bytes.into(), time_us) {
            context.add_optimized_marker(&code);
        }
        context.process.descriptions.insert(record.id, Described::plain(code));
        self.optimized.insert(record.id, optimized);
        Some(())
    }

    fn evict(&mut self, id: CodeId, context: &mut Context) {
        self.optimized.remove(&id);
        if let Some(described) = context.process.descriptions.remove(&id) {
            self.evicted_code.insert(id, Rc::downgrade(&described.code));
        }
        if let Some(described) = self.scripts.remove(&id) {
            self.evicted_scripts.insert(id, Rc::downgrade(&described.script));
        }
    }
}
