//! What the library tells the recorder, in postcard's encoding, which is stable. Fields and variants go by
//! their order.

use alloc::vec::Vec;

use serde::{Deserialize, Serialize};

/// An id stands for one thing, and is never used again in its process.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Message<'a> {
    Label {
        id: u64,
        name: &'a str,
        category: &'a str,
    },
    /// For an interpreter's frames.
    Function {
        id: u64,
        function: Function<'a>,
    },
    Stub {
        id: u64,
        name: &'a str,
    },
    Code(Code<'a>),
    /// No later sample or message has this id.
    Forget {
        id: u64,
    },
    Deopt {
        code: u64,
        site: Site,
        is_invalidated: bool,
        reason: &'a str,
    },
    Refusal {
        name: &'a str,
        reason: &'a str,
    },
    /// It ends, or is an instant, at the time that it is sent with. Any number of [`Field`]s follow it.
    Marker {
        name: &'a str,
        category: &'a str,
        duration_ns: Option<u64>,
    },
    Counter {
        id: u64,
        name: &'a str,
        value: i64,
    },
    ThreadName {
        name: &'a str,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Function<'a> {
    pub name: &'a str,
    pub file: &'a str,
    /// Both count from 1, and are 0 where they are not known.
    pub line: u32,
    pub column: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Code<'a> {
    pub id: u64,
    pub function: Function<'a>,
    pub tier: &'a str,
    pub is_optimized: bool,
    pub compiled_ns: u64,
    pub bytes: u32,
    /// Each callee, and where it is called.
    pub inlined: Vec<(Function<'a>, Site)>,
    /// Each holds from its offset on. Nothing means that there the code stands for no function.
    pub positions: Vec<(u32, Option<Site>)>,
    pub optimizations: Vec<Optimization<'a>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Site {
    /// An index into the inlined calls.
    pub inside: Option<u32>,
    pub line: u32,
    pub column: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Optimization<'a> {
    pub site: Site,
    #[serde(borrow)]
    pub types: Vec<Types<'a>>,
    /// Each strategy and its outcome.
    pub attempts: Vec<(&'a str, &'a str)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Types<'a> {
    pub value: &'a str,
    pub machine_type: Option<&'a str>,
    pub seen: Vec<&'a str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Field<'a> {
    Integer(&'a str, i64),
    Number(&'a str, f64),
    Text(&'a str, &'a str),
}

impl<'a> Message<'a> {
    /// With the fields that follow it. Nothing, if it is damaged or from a later release.
    pub fn decode(bytes: &'a [u8]) -> Option<(Self, Vec<Field<'a>>)> {
        let (message, mut rest) = postcard::take_from_bytes(bytes).ok()?;
        let mut fields = Vec::new();
        while !rest.is_empty() {
            let field;
            (field, rest) = postcard::take_from_bytes(rest).ok()?;
            fields.push(field);
        }
        Some((message, fields))
    }

    pub fn to_vec(&self) -> Vec<u8> {
        const USUAL_BYTES: usize = 256;
        postcard::to_extend(self, Vec::with_capacity(USUAL_BYTES)).unwrap_or_default()
    }

    /// Nothing, if it does not fit. This allocates nothing.
    #[inline]
    pub fn encode<'b>(
        &self,
        fields: impl Iterator<Item = Field<'a>>,
        buffer: &'b mut [u8],
    ) -> Option<&'b [u8]> {
        let mut length = postcard::to_slice(self, buffer).ok()?.len();
        for field in fields {
            length += postcard::to_slice(&field, buffer.get_mut(length..)?).ok()?.len();
        }
        buffer.get(..length)
    }
}
