//! What SpiderMonkey's adapter, in the target, shares with its decoder in the recorder: the supported versions with
//! their layouts, and the records between the two.

#![no_std]
#![forbid(unsafe_code)]

pub mod layout;

use skink_wire::{CodeId, numbered, records};

records! {
    /// The process has created a context. Trailer: the engine's version.
    0x60 High Found {
        pub is_supported: u32,
    }

    /// The name of the frames with this id. Trailer: the text, in the engine's own form.
    0x61 High Name {
        pub id: CodeId,
        /// A [`NameKind`].
        pub kind: u32,
        /// The number that the text gives to a line's first column.
        pub first_column: u32,
    }

    /// The program tried to install its own profiling stack while the adapter's held frames, so the adapter ignored it.
    0x62 High OwnProfilerKeptOut {}

    /// The program removed its own profiling stack while that still held frames. The adapter could not switch to its
    /// own stack then, so it turned the engine's profiling mode off.
    0x63 High ProfilingTurnedOff {}
}

numbered! {
    /// What a named frame is: a label, a piece of the engine's generated code, or a function in one of its tiers.
    enum NameKind {
        Label,
        CollectorLabel,
        CompilerLabel,
        Stub,
        Interpreter,
        /// An interpreted generator or async function, which the engine does not name.
        Resumed,
        BaselineInterpreter,
        Baseline,
        Ion,
        /// WebAssembly from neither compiler, or from a version that does not distinguish the two.
        Wasm,
        WasmBaseline,
        WasmIon,
    }
}
