//! What V8's adapter tells its decoder. Unless a record says otherwise, its trailer is read with
//! [`Sections`](crate::Sections), and its strings are UTF-16.
//!
//! A record comes after those of all the ids that it mentions.

use bytemuck::{Pod, Zeroable};
use skink_wire::{CodeId, numbered, records};

/// The offset of an interpreted frame whose running bytecode is not known.
pub const UNKNOWN_OFFSET: u32 = u32::MAX;

records! {
    /// The process contains V8. Trailer: its version, as plain text.
    0x40 High Found {
        /// An address in the file that holds V8.
        pub address: u64,
    }

    /// The heap is not laid out as expected, so it will not be read. Trailer: the check that failed, as plain text.
    0x41 High LayoutMismatch {}

    /// An isolate has passed the self-check. Sections: each [`Builtin`], in V8's order.
    0x42 High IsolateStart {
        /// Where the builtins are in V8's file, and where the isolate's code calls them.
        pub builtins: u64,
        pub called_builtins: u64,
    }

    0x43 High IsolateEnd {
        pub called_builtins: u64,
    }

    /// Sections: its name, its `sourceURL`, and the start of its `sourceMappingURL`.
    0x44 High Script {
        pub id: CodeId,
        pub line_offset: i32,
        pub column_offset: i32,
        /// The length of the text. This and the next field count UTF-16 units.
        pub length: u32,
        /// A URL that is longer than its section is the one at the end of the text.
        pub map_url_length: u32,
    }

    /// The next part of a script's text. Sections: the characters, in Latin-1 or UTF-16.
    0x45 Spare ScriptText {
        pub script: CodeId,
        pub offset: u32,
        pub unit_bytes: u32,
    }

    /// A function and its bytecode. A frame's offset into it is the bytecode offset plus one, and 0 while the function
    /// is being entered. Sections: its name and its source position table.
    0x46 High Function {
        pub id: CodeId,
        pub script: CodeId,
        pub start: u32,
        /// A [`FunctionKind`].
        pub kind: u32,
        /// 0 if V8 has flushed the bytecode.
        pub bytecode_bytes: u64,
    }

    /// Sections: the table of how many bytes of instructions each bytecode has, and the bytecode.
    0x47 High SparkplugCode {
        pub id: CodeId,
        pub function: CodeId,
        pub bytes: u64,
    }

    /// Sections: its source position table, and each [`InlinedCall`].
    0x48 High OptimizedCode {
        pub id: CodeId,
        pub function: CodeId,
        pub bytes: u32,
        pub is_maglev: u32,
    }

    /// The exits of optimized code, which are its calls into the deoptimizer. Sections: the relocation table; and for
    /// Maglev, the code's metadata and each exit's bytecode offset as an `i32`.
    0x49 High Exits {
        pub code: CodeId,
        pub first_offset: u32,
        pub eager_count: u32,
    }

    /// Sections: its source, which is empty if that was not found.
    0x4a High RegExpCode {
        pub id: CodeId,
    }

    /// Stands for the frame of a function by which Node.js loads this module. Sections: its path or URL.
    0x5f High LoadingModule {
        pub id: CodeId,
    }

    0x4b High Stub {
        pub id: CodeId,
        /// A [`StubKind`].
        pub kind: u64,
    }

    /// Optimized code is calling the deoptimizer.
    0x4c High Deopt {
        pub code: CodeId,
        /// The offset that the call would return to.
        pub return_offset: u32,
        pub is_lazy: u32,
    }

    /// Optimized code has been found marked for deoptimization.
    0x4d High Invalidated {
        pub code: CodeId,
        /// Whether an object that the code refers to was collected.
        pub lost_an_object: u64,
    }

    0x4e High OptimizationDisabled {
        /// The function, or its Sparkplug code.
        pub code: CodeId,
        /// V8's `BailoutReason`.
        pub reason: u64,
    }

    /// These ids were evicted, and the adapter will describe them again before it uses them. Sections: the ids.
    0x4f High Evicted {}

    /// From now on the process reports its WebAssembly code, which may run for a moment before it is reported.
    0x50 High WasmInUse {}

    /// Trailer: V8's `JS:NAME-INDEX-TIER` as plain text, a NUL, and the index of each inlined function as a `u32`.
    0x51 High WasmCode {
        pub start: u64,
        pub bytes: u64,
        /// A hash of the module's bytes, or 0 if they were not found.
        pub module: u64,
    }

    /// A [`WasmCode`] was lost, so any address may hold other code than was reported.
    0x52 High WasmCodeLost {}

    /// Trailer: a line of V8's log about an inline cache or a map, as plain text.
    0x53 Low Feedback {
        /// The innermost JavaScript frame, or 0.
        pub code: CodeId,
        pub offset: u32,
        /// Distinguishes the logs of a process's isolates.
        pub log: u32,
    }

    /// The process will send no more [`Feedback`].
    0x54 High FeedbackCut {}
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Builtin {
    pub offset: u32,
    pub bytes: u32,
    pub is_bytecode_handler: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct InlinedCall {
    /// V8's `SourcePosition` of the call.
    pub position: u64,
    /// 0 if the function could not be read.
    pub function: CodeId,
}

numbered! {
    enum FunctionKind {
        Ordinary,
        /// A script or a module, or the function that an embedder wraps around one.
        TopLevel,
        MemberInitializer,
        StaticInitializer,
    }

    enum StubKind {
        JsToWasm,
        WasmToJs,
        Other,
    }
}
