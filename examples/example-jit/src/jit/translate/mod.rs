//! Turns a hot function's bytecode, and that of the calls that it inlines, into machine code.
//!
//! Each instruction that goes to Cranelift carries a [`Site`] as its source location. Cranelift says where
//! those end up, and that is the map that Skink gets.

mod activation;
mod arithmetic;
mod calls;
mod guards;
mod instructions;
mod tracking;

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use cranelift_codegen::ir::{Block, InstBuilder, SourceLoc, StackSlot, types};
use cranelift_frontend::FunctionBuilder;
use skink::probe::Probe;
use skink::{Site, category};

use self::activation::Activation;
pub use self::calls::MAX_INLINE_DEPTH;
use super::abi::{Emit, FIXED_PARAMETERS, Tagged, UNWINDING, Word};
use super::backend::Backend;
use super::bailout::Exit;
use super::code_map::CodeMap;
use crate::bytecode::{DefinitionId, Position};
use crate::knowledge::Knowledge;
use crate::tracking::Tracking;

const MAX_COMPILED_INSTRUCTIONS: usize = 2000;

static NEXT_SERIAL: AtomicUsize = AtomicUsize::new(0);

pub struct Compiler {
    pub backend: Backend,
    pub knowledge: Arc<Knowledge>,
    pub tracking: Tracking,
    /// Indexed by name.
    pub exit_stubs: Vec<usize>,
}

pub struct Compiled {
    /// The number by which the code identifies itself when it bails out.
    pub serial: usize,
    pub bytes: Vec<u8>,
    pub map: CodeMap,
    pub exits: Vec<Exit>,
    pub deepest_inlining: usize,
}

struct Translator<'a, 'b> {
    compiler: &'a Compiler,
    builder: &'a mut FunctionBuilder<'b>,
    output: &'a mut Compiled,
    /// A source location is an index into these.
    sites: Vec<Site>,
    /// The function, and the inlined calls that the translation is inside.
    activations: Vec<Activation>,
    inlined_instructions: usize,
    /// Whether any listener was registered when the translation began. If not, the code has no probes.
    has_probes: bool,
    vm: Word,
    depth: Word,
    spill_slot: StackSlot,
    /// Where every failed guard ends.
    handover: Block,
}

impl Compiler {
    pub fn compile(&self, definition: DefinitionId) -> io::Result<Compiled> {
        let _label = skink::label!("Compile", category::COMPILATION);
        let interval = skink::interval("Compile", category::COMPILATION);

        let program = &self.knowledge.program;
        let source = &program.definitions[definition];
        if source.instructions.len() > MAX_COMPILED_INSTRUCTIONS {
            return Err(io::Error::other(format!(
                "it has more than {MAX_COMPILED_INSTRUCTIONS} instructions"
            )));
        }
        let mut output = Compiled {
            serial: NEXT_SERIAL.fetch_add(1, Relaxed),
            bytes: Vec::new(),
            map: CodeMap { definition, inlined: Vec::new(), positions: Vec::new(), decisions: Vec::new() },
            exits: Vec::new(),
            deepest_inlining: 0,
        };
        let words = FIXED_PARAMETERS + 2 * program.names[source.name].arity;
        let (code, sites) = self.backend.compile(words, |builder, parameters| {
            let mut translator = Translator::new(self, builder, &mut output, parameters);
            translator.function(definition, &Tagged::all_from_words(&parameters[FIXED_PARAMETERS..]));
            translator.sites
        })?;
        output.map.positions =
            code.locations.iter().map(|&(offset, site)| (offset, sites[site as usize])).collect();
        output.bytes = code.bytes;

        interval.end(&[("function", source.function.name().into()), ("bytes", output.bytes.len().into())]);
        Ok(output)
    }
}

impl<'a, 'b> Translator<'a, 'b> {
    fn new(
        compiler: &'a Compiler,
        builder: &'a mut FunctionBuilder<'b>,
        output: &'a mut Compiled,
        parameters: &[Word],
    ) -> Self {
        let handover = builder.create_block();
        builder.append_block_param(handover, types::I64);
        Translator {
            compiler,
            output,
            sites: Vec::new(),
            activations: Vec::new(),
            inlined_instructions: 0,
            has_probes: skink::probe::is_enabled(),
            vm: parameters[0],
            depth: parameters[2],
            spill_slot: builder.spill_slot(),
            handover,
            builder,
        }
    }

    fn function(&mut self, definition: DefinitionId, arguments: &[Tagged]) {
        let ends = self.body(definition, arguments, None);
        let Position { line, column } = self.compiler.knowledge.program.definitions[definition].position;
        self.move_to(Site::at(line, column));

        self.continue_in(ends.returned);
        let result = self.builder.block_params(ends.returned).to_vec();
        self.builder.ins().return_(&result);

        self.continue_in(ends.threw);
        let unwinding = self.builder.word(UNWINDING as usize);
        self.builder.ins().return_(&[unwinding, unwinding]);

        self.hand_over();
    }

    /// Attributes the code that is emitted from now on to `site`.
    fn move_to(&mut self, site: Site) {
        self.builder.set_srcloc(SourceLoc::new(self.sites.len() as u32));
        self.sites.push(site);
    }

    /// Seals the block and switches to it. Nothing more may jump to it.
    fn continue_in(&mut self, block: Block) {
        self.builder.seal_block(block);
        self.builder.switch_to_block(block);
    }

    /// Calls one of `runtime`'s functions.
    fn call_runtime(&mut self, function: *const (), arguments: &[Word], results: usize) -> Vec<Word> {
        let target = self.builder.word(function as usize);
        self.builder.call_words(target, arguments, results)
    }

    /// Fires the probe of the function whose body is being translated, through one of `runtime`'s functions.
    fn fire_probe(&mut self, function: extern "C" fn(&Probe)) {
        if self.has_probes {
            let probe = self.address_of(&self.source().probe);
            self.call_runtime(function as _, &[probe], 0);
        }
    }

    /// Generated code keeps this address, so it must be of something that the `Vm` owns.
    fn address_of<T>(&mut self, place: &T) -> Word {
        self.builder.word(std::ptr::from_ref(place).expose_provenance())
    }
}
