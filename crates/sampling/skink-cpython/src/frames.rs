//! Walks one thread's frames.
//!
//! Python's frames are not on the native stack. One native call of the interpreter runs any number of them, which is
//! called a *run* here. Each run has a record in that native frame, and the record's address places the run among the
//! native frames. A run that does not lead to its record is being set up, and is left out.

use crate::layout::{Chain, Layout};

/// A walk follows at most this many links, so a cycle cannot hold it.
const MAX_LINKS: u32 = 1 << 18;
/// A frame with this owner or a higher one belongs to the interpreter itself, and lies on the native stack.
const OWNED_BY_INTERPRETER: u8 = 3;
/// From 3.14, the low bits of a frame's reference to its code are tags.
const TAG_BITS: u64 = 3;
/// A longer name or path is cut.
const MAX_TEXT_BYTES: u64 = 2048;
const MAX_LINE_TABLE_BYTES: u64 = 64 << 20;

pub trait Memory {
    /// Reads through a pointer that may be garbage.
    fn word(&mut self, address: u64) -> Option<u64>;

    /// Reads a part of an object that a frame refers to. Such an address is rarely bad, so this need not check it, and
    /// may abandon the walk instead.
    fn object_bytes(&self, address: u64, length: usize) -> Option<&[u8]>;
}

/// A string as Python stores it: each character is a code point of `width` bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Text<'a> {
    pub bytes: &'a [u8],
    pub width: u8,
}

pub struct Frame<'a> {
    /// An address in the native frame of the interpreter that runs this one.
    pub stack_address: u64,
    pub name: Text<'a>,
    pub file: Text<'a>,
    pub first_line: u32,
    pub line_table: &'a [u8],
    /// The running instruction's offset in the bytecode, or `None` if the function has not begun.
    pub offset: Option<u32>,
}

/// One thread's frames, innermost first.
pub struct Frames<'a, M> {
    layout: &'a Layout,
    memory: M,
    /// The next frame of the current run, and the frame at which that run ends.
    frame: u64,
    end: u64,
    stack_address: u64,
    /// The next `_PyCFrame`, or the first frame of the next run. It is 0 after the last.
    next_run: u64,
    links_left: u32,
}

impl<'a, M: Memory> Frames<'a, M> {
    /// `thread` is the address of the thread's `PyThreadState`.
    pub fn new(layout: &'a Layout, mut memory: M, thread: u64) -> Self {
        let (Chain::CFrames { in_thread, .. } | Chain::EntryFrames { in_thread }) = layout.chain;
        let next_run = memory.word(thread.wrapping_add(in_thread)).unwrap_or(0);
        Frames { layout, memory, frame: 0, end: 0, stack_address: 0, next_run, links_left: 2 * MAX_LINKS }
    }

    /// Returns the next frame that runs a function of the program's.
    pub fn next_frame(&mut self) -> Option<Frame<'_>> {
        loop {
            while self.frame == self.end {
                self.begin_run()?;
            }
            let frame = self.frame;
            self.frame = self.caller_of(frame)?;
            if self.is_interpreters(frame)? {
                continue;
            }
            let code = self.field(frame, self.layout.frame.code)? & !TAG_BITS;
            // The interpreter's helper for `__init__` has code of its own, on line 0.
            let is_helper = |frames: &mut Self| {
                frames.describe(code, None).is_none_or(|frame| frame.name.bytes == b"__init__")
            };
            if !self.has_type(code, self.layout.symbols.code_type)
                || (self.first_line(code)? == 0 && is_helper(self))
            {
                continue;
            }
            let offset = self.offset_in(frame, code);
            // The frame's names are only unreadable while it is being freed. Its callers are still good.
            if self.describe(code, offset).is_some() {
                return self.describe(code, offset);
            }
        }
    }

    /// Returns `None` after the last run.
    fn begin_run(&mut self) -> Option<()> {
        let first = Some(self.next_run).filter(|&first| first != 0)?;
        match self.layout.chain {
            Chain::CFrames { current_frame, previous, .. } => {
                self.links_left = self.links_left.checked_sub(1)?;
                self.next_run = self.field(first, previous)?;
                self.stack_address = first;
                self.end = if self.next_run == 0 { 0 } else { self.field(self.next_run, current_frame)? };
                let start = self.field(first, current_frame)?;
                let end = self.end;
                self.frame = self.find(start, |_, frame| Some(frame == end)).map_or(end, |_| start);
            }
            Chain::EntryFrames { .. } => {
                let entry = self.find(first, Self::is_interpreters)?;
                (self.frame, self.end, self.stack_address) = (first, entry, entry);
                self.next_run = self.caller_of(entry)?;
            }
        }
        Some(())
    }

    /// Returns the first frame from `frame` outwards that `is_it` accepts.
    fn find(&mut self, mut frame: u64, is_it: impl Fn(&mut Self, u64) -> Option<bool>) -> Option<u64> {
        while !is_it(self, frame)? {
            frame = self.caller_of(frame)?;
        }
        Some(frame)
    }

    fn caller_of(&mut self, frame: u64) -> Option<u64> {
        self.links_left = self.links_left.checked_sub(1)?;
        self.field(frame, self.layout.frame.previous)
    }

    fn is_interpreters(&mut self, frame: u64) -> Option<bool> {
        let offset = self.layout.frame.owner;
        let word = self.field(frame, offset & !7)?;
        Some((word >> (8 * (offset & 7))) as u8 >= OWNED_BY_INTERPRETER)
    }

    fn offset_in(&mut self, frame: u64, code: u64) -> Option<u32> {
        let start = match self.layout.bytecode_copies {
            Some([index, copies]) => {
                let index = u64::from(self.field(frame, index)? as u32);
                let copies = self.object_field(code, copies)?;
                self.field(copies, 8 + 8 * index)?
            }
            None => code.wrapping_add(self.layout.code.bytecode),
        };
        self.field(frame, self.layout.frame.instruction)?.checked_sub(start)?.try_into().ok()
    }

    fn describe(&self, code: u64, offset: Option<u32>) -> Option<Frame<'_>> {
        let layout = &self.layout.code;
        Some(Frame {
            stack_address: self.stack_address,
            name: self.text(self.object_field(code, layout.qualified_name)?)?,
            file: self.text(self.object_field(code, layout.file)?)?,
            first_line: self.first_line(code)?,
            line_table: self.bytes(self.object_field(code, layout.line_table)?).unwrap_or_default(),
            offset,
        })
    }

    fn first_line(&self, code: u64) -> Option<u32> {
        Some(self.object_field(code, self.layout.code.first_line)? as u32)
    }

    /// An instance of a subclass of `str` keeps its characters elsewhere, and reads as empty.
    fn text(&self, string: u64) -> Option<Text<'_>> {
        let layout = &self.layout.object;
        let state = self.object_field(string, layout.string_state)? >> layout.width_bit;
        let (width, is_compact, is_ascii) = (state as u8 & 7, state & 8 != 0, state & 16 != 0);
        if ![1, 2, 4].contains(&width) {
            return None;
        }
        if !is_compact {
            return Some(Text { bytes: &[], width });
        }
        self.has_type(string, self.layout.symbols.string_type).then_some(())?;
        let length = self.object_field(string, layout.string_length)?.saturating_mul(width.into());
        let start = string.wrapping_add(if is_ascii { layout.ascii_data } else { layout.other_data });
        Some(Text { bytes: self.memory.object_bytes(start, length.min(MAX_TEXT_BYTES) as usize)?, width })
    }

    fn bytes(&self, object: u64) -> Option<&[u8]> {
        self.has_type(object, self.layout.symbols.bytes_type).then_some(())?;
        let length = self.object_field(object, self.layout.object.bytes_length)?;
        let start = object.wrapping_add(self.layout.object.bytes_data);
        self.memory.object_bytes(start, length.min(MAX_LINE_TABLE_BYTES) as usize)
    }

    fn has_type(&self, object: u64, wanted: u64) -> bool {
        self.object_field(object, self.layout.object.type_of) == Some(wanted)
    }

    fn field(&mut self, record: u64, offset: u64) -> Option<u64> {
        self.memory.word(record.wrapping_add(offset))
    }

    fn object_field(&self, object: u64, offset: u64) -> Option<u64> {
        self.memory
            .object_bytes(object.wrapping_add(offset), 8)?
            .first_chunk()
            .copied()
            .map(u64::from_le_bytes)
    }
}
