//! Cranelift, set up for this machine.

use std::io;

use cranelift_codegen::Context;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::ir::{Function, UserFuncName};
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_codegen::settings::{self, Configurable};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};

use super::abi::{self, Word};

pub struct Backend {
    isa: OwnedTargetIsa,
}

pub struct MachineCode {
    pub bytes: Vec<u8>,
    /// Each entry is a code offset, and the builder's source location that applies from there on.
    pub locations: Vec<(u32, u32)>,
}

impl Backend {
    pub fn new(optimizes: bool) -> io::Result<Self> {
        let mut flags = settings::builder();
        for (name, value) in [
            ("opt_level", if optimizes { "speed" } else { "none" }),
            // With the usual frame record, Skink needs no `CodeInfo::steps` to find a frame's caller.
            ("preserve_frame_pointers", "true"),
            ("enable_verifier", "false"),
        ] {
            flags.set(name, value).map_err(io::Error::other)?;
        }
        let isa = cranelift_native::builder().map_err(io::Error::other)?.finish(settings::Flags::new(flags));
        Ok(Backend { isa: isa.map_err(io::Error::other)? })
    }

    /// Compiles a function that takes `parameters` words and returns two. `build` gets the parameters, in the entry
    /// block.
    pub fn compile<T>(
        &self,
        parameters: usize,
        build: impl FnOnce(&mut FunctionBuilder, &[Word]) -> T,
    ) -> io::Result<(MachineCode, T)> {
        let signature = abi::signature(self.isa.default_call_conv(), parameters, 2);
        let mut context =
            Context::for_function(Function::with_name_signature(UserFuncName::default(), signature));
        let mut builder_context = FunctionBuilderContext::new();
        let mut builder = FunctionBuilder::new(&mut context.func, &mut builder_context);
        let entry = builder.create_block();
        builder.append_block_params_for_function_params(entry);
        builder.switch_to_block(entry);
        builder.seal_block(entry);
        let parameters = builder.block_params(entry).to_vec();
        let built = build(&mut builder, &parameters);
        builder.seal_all_blocks();
        builder.finalize(self.isa.frontend_config());

        let compiled = context
            .compile(&*self.isa, &mut ControlPlane::default())
            .map_err(|error| io::Error::other(error.inner))?;
        if !compiled.buffer.relocs().is_empty() {
            return Err(io::Error::other("its code would have to be linked"));
        }

        // Register moves at the start of a block have no location. They belong with what follows them, since
        // the bytes before them are another block's. Only the prologue stays without one.
        let mut previous_end = None;
        let ranges = compiled.buffer.get_srclocs_sorted().iter().filter(|range| !range.loc.is_default());
        let mut locations: Vec<_> = ranges
            .map(|range| (previous_end.replace(range.end).unwrap_or(range.start), range.loc.bits()))
            .collect();
        locations.dedup_by_key(|&mut (_, location)| location);
        Ok((MachineCode { bytes: compiled.code_buffer().to_vec(), locations }, built))
    }
}
