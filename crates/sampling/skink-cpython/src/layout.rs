//! Where each version keeps the fields that a walk reads.
//!
//! From 3.13, CPython publishes them in `_Py_DebugOffsets`, at the start of `_PyRuntime`. Only the order of that table is
//! listed here. Earlier versions have fixed offsets, which are the same on every 64-bit architecture.

use crate::Memory;

/// The addresses of the symbols that CPython exports under these names.
#[derive(Clone, Copy)]
pub struct Symbols {
    /// `_PyRuntime`
    pub runtime: u64,
    /// `PyCode_Type`
    pub code_type: u64,
    /// `PyBytes_Type`
    pub bytes_type: u64,
    /// `PyUnicode_Type`
    pub string_type: u64,
}

/// How a thread's state leads to its frames.
#[derive(Clone, Copy)]
pub(crate) enum Chain {
    /// Up to 3.12, each call of the interpreter keeps a `_PyCFrame` on the native stack, which names its innermost frame.
    CFrames { in_thread: u64, current_frame: u64, previous: u64 },
    /// From 3.13 there is one list, in which each call of the interpreter puts an entry frame from its native stack.
    EntryFrames { in_thread: u64 },
}

/// Each number is an offset in bytes.
#[derive(Clone, Copy)]
pub struct Layout {
    pub(crate) symbols: Symbols,
    pub(crate) chain: Chain,
    pub(crate) frame: FrameLayout,
    pub(crate) code: CodeLayout,
    pub(crate) object: ObjectLayout,
    /// A free-threaded 3.14 has a copy of the bytecode for each thread. These are the offsets of the copy's index in a
    /// frame, and of the array of copies in a code object.
    pub(crate) bytecode_copies: Option<[u64; 2]>,
}

#[derive(Clone, Copy)]
pub(crate) struct FrameLayout {
    pub previous: u64,
    pub code: u64,
    pub instruction: u64,
    pub owner: u64,
}

#[derive(Clone, Copy)]
pub(crate) struct CodeLayout {
    pub file: u64,
    pub qualified_name: u64,
    pub line_table: u64,
    pub first_line: u64,
    pub bytecode: u64,
}

#[derive(Clone, Copy)]
pub(crate) struct ObjectLayout {
    pub type_of: u64,
    pub bytes_length: u64,
    pub bytes_data: u64,
    pub string_length: u64,
    pub string_state: u64,
    /// The bit at which the character width begins in that state. The flags `compact` and `ascii` follow it.
    pub width_bit: u32,
    pub ascii_data: u64,
    pub other_data: u64,
}

const OBJECTS_OF_3_12: ObjectLayout = ObjectLayout {
    type_of: 8,
    bytes_length: 16,
    bytes_data: 32,
    string_length: 16,
    string_state: 32,
    width_bit: 2,
    ascii_data: 40,
    other_data: 56,
};

const CODE_OF_3_12: CodeLayout =
    CodeLayout { file: 112, qualified_name: 128, line_table: 136, first_line: 68, bytecode: 192 };

impl Layout {
    /// Returns `None` if Python 3.`minor` is not supported, or was built with another layout.
    pub fn of(minor: u8, symbols: Symbols, memory: &mut impl Memory) -> Option<Self> {
        let layout = match minor {
            11 => Layout {
                symbols,
                chain: Chain::CFrames { in_thread: 56, current_frame: 8, previous: 16 },
                frame: FrameLayout { previous: 48, code: 32, instruction: 56, owner: 69 },
                code: CodeLayout { first_line: 72, bytecode: 184, ..CODE_OF_3_12 },
                object: ObjectLayout { ascii_data: 48, other_data: 72, ..OBJECTS_OF_3_12 },
                bytecode_copies: None,
            },
            12 => Layout {
                symbols,
                chain: Chain::CFrames { in_thread: 56, current_frame: 0, previous: 8 },
                frame: FrameLayout { previous: 8, code: 0, instruction: 56, owner: 70 },
                code: CODE_OF_3_12,
                object: OBJECTS_OF_3_12,
                bytecode_copies: None,
            },
            13 | 14 => Self::published(minor, symbols, memory)?,
            _ => return None,
        };
        // Types are objects too, and have one type. A build with extra fields in each object's header fails this.
        let [first, second] = [symbols.code_type, symbols.bytes_type]
            .map(|kind| memory.word(kind.wrapping_add(layout.object.type_of)));
        (first? != 0 && first == second).then_some(layout)
    }

    fn published(minor: u8, symbols: Symbols, memory: &mut impl Memory) -> Option<Self> {
        // Each pair is a field's index among the table's words, in 3.13 and in 3.14.
        let mut field = |in_3_13: u64, in_3_14: u64| {
            memory.word(symbols.runtime.wrapping_add(8 * if minor == 13 { in_3_13 } else { in_3_14 }))
        };
        if field(0, 0)?.to_le_bytes() != *b"xdebugpy" {
            return None;
        }
        let is_free_threaded_3_14 = field(2, 2)? != 0 && minor == 14;
        let ascii_data = field(70, 80)?;
        Some(Layout {
            symbols,
            chain: Chain::EntryFrames { in_thread: field(23, 26)? },
            frame: FrameLayout {
                previous: field(29, 32)?,
                code: field(30, 33)?,
                instruction: field(31, 34)?,
                owner: field(33, 36)?,
            },
            code: CodeLayout {
                file: field(35, 40)?,
                qualified_name: field(37, 42)?,
                line_table: field(38, 43)?,
                first_line: field(39, 44)?,
                bytecode: field(43, 48)?,
            },
            object: ObjectLayout {
                type_of: field(45, 51)?,
                bytes_length: field(65, 75)?,
                bytes_data: field(66, 76)?,
                string_state: field(68, 78)?,
                string_length: field(69, 79)?,
                width_bit: if is_free_threaded_3_14 { 8 } else { 2 },
                ascii_data,
                other_data: ascii_data.wrapping_add(16),
            },
            bytecode_copies: if is_free_threaded_3_14 { Some([field(0, 38)?, field(0, 49)?]) } else { None },
        })
    }
}
