//! The library's messages to the recorder, in postcard's stable encoding. Fields and variants are identified by their
//! order.

use alloc::vec::Vec;

use postcard::Serializer;
use postcard::ser_flavors::{Flavor, Slice};
use serde::{Deserialize, Serialize};

/// An id stands for one thing, and is never used again in its process.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Message<'a> {
    Label {
        id: u64,
        name: &'a str,
        category: &'a str,
    },
    /// A function that interpreter frames refer to.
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
    Evict {
        id: u64,
    },
    Deopt {
        code: u64,
        site: Site,
        is_invalidated: bool,
        reason: &'a str,
    },
    DisabledOptimization {
        function: Function<'a>,
        reason: &'a str,
    },
    /// A marker that ends, or is an instant, at the time that it is sent with. Any number of [`Field`]s follow it.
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
    /// The line and the column count from 1, and are 0 if they are not known.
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
    /// Each inlined callee, and where it is called.
    pub inlined: Vec<(Function<'a>, Site)>,
    /// Each site applies from its offset on. `None` means that the code there belongs to no function.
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
    /// Returns the message and the fields that follow it, or `None` if the bytes are not a valid message.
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
        let bytes = match self {
            Message::Code(code) => {
                128 * (1 + code.inlined.len() + code.optimizations.len()) + 8 * code.positions.len()
            }
            _ => 64,
        };
        let mut serializer = Serializer { output: Bytes(Vec::with_capacity(bytes)) };
        // Only a full buffer can fail.
        _ = self.serialize(&mut serializer);
        serializer.output.0
    }

    /// Encodes into `buffer` without allocating. Returns `None` if the message does not fit.
    #[inline]
    pub fn encode<'b>(
        &self,
        fields: impl Iterator<Item = Field<'a>>,
        buffer: &'b mut [u8],
    ) -> Option<&'b [u8]> {
        let mut serializer = Serializer { output: Bytes(Slice::new(buffer)) };
        self.serialize(&mut serializer).ok()?;
        for field in fields {
            field.serialize(&mut serializer).ok()?;
        }
        Some(serializer.output.finalize().ok()?)
    }
}

/// An output that is fast for short writes. Most numbers take one byte, which postcard's own outputs would copy with a
/// call to `memcpy`.
struct Bytes<T>(T);

impl Flavor for Bytes<Vec<u8>> {
    type Output = Vec<u8>;

    #[inline(always)]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.0.push(byte);
        Ok(())
    }

    #[inline(always)]
    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        match *bytes {
            [byte] => self.0.push(byte),
            [first, second] => self.0.extend([first, second]),
            _ => self.0.extend_from_slice(bytes),
        }
        Ok(())
    }

    fn finalize(self) -> postcard::Result<Vec<u8>> {
        Ok(self.0)
    }
}

impl<'a> Flavor for Bytes<Slice<'a>> {
    type Output = &'a mut [u8];

    #[inline(always)]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.0.try_push(byte)
    }

    #[inline(always)]
    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        if let [byte] = *bytes { self.0.try_push(byte) } else { self.0.try_extend(bytes) }
    }

    #[inline(always)]
    fn finalize(self) -> postcard::Result<&'a mut [u8]> {
        self.0.finalize()
    }
}

#[cfg(test)]
mod tests {
    use alloc::vec;

    use super::*;
    use crate::{FoundCode, Host, Library, PushedFrame, UnwindRule};

    /// If this fails, increase `VERSION` and update the bytes.
    #[test]
    fn the_interface_changes_only_with_its_version() {
        assert_eq!(crate::VERSION, 1);
        let (function, site) = (
            Function { name: "f", file: "a", line: 1, column: 2 },
            Site { inside: Some(0), line: 3, column: 4 },
        );
        let types = vec![Types { value: "v", machine_type: Some("m"), seen: vec!["s"] }];
        let code = Code {
            id: 9,
            function,
            tier: "t",
            is_optimized: true,
            compiled_ns: 300,
            bytes: 8,
            inlined: vec![(function, Site::default())],
            positions: vec![(0, None), (5, Some(site))],
            optimizations: vec![Optimization { site, types, attempts: vec![("x", "y")] }],
        };
        let code_bytes = b"\x03\x09\x01f\x01a\x01\x02\x01t\x01\xac\x02\x08\x01\x01f\x01a\x01\x02\0\0\0\
            \x02\0\0\x05\x01\x01\0\x03\x04\x01\x01\0\x03\x04\x01\x01v\x01\x01m\x01\x01s\x01\x01x\x01y";
        for (message, bytes) in [
            (Message::Label { id: 9, name: "n", category: "c" }, &b"\0\x09\x01n\x01c"[..]),
            (Message::Function { id: 9, function }, b"\x01\x09\x01f\x01a\x01\x02"),
            (Message::Stub { id: 9, name: "n" }, b"\x02\x09\x01n"),
            (Message::Code(code), code_bytes),
            (Message::Evict { id: 9 }, b"\x04\x09"),
            (
                Message::Deopt { code: 9, site, is_invalidated: false, reason: "r" },
                b"\x05\x09\x01\0\x03\x04\0\x01r",
            ),
            (Message::DisabledOptimization { function, reason: "r" }, b"\x06\x01f\x01a\x01\x02\x01r"),
            (Message::Counter { id: 9, name: "n", value: -1 }, b"\x08\x09\x01n\x01"),
            (Message::ThreadName { name: "n" }, b"\x09\x01n"),
        ] {
            assert_eq!(Message::decode(bytes), Some((message, vec![])));
            assert!((0..bytes.len()).all(|length| Message::decode(&bytes[..length]).is_none()));
        }
        assert_eq!(
            Message::decode(b"\x07\x01n\x01c\x01\x05\0\x01i\x02\x01\x01f\0\0\0\0\0\0\0\x40\x02\x01t\x01x"),
            Some((
                Message::Marker { name: "n", category: "c", duration_ns: Some(5) },
                vec![Field::Integer("i", 1), Field::Number("f", 2.0), Field::Text("t", "x")]
            ))
        );
        let sizes = [
            size_of::<Host>(),
            size_of::<Library>(),
            size_of::<FoundCode>(),
            size_of::<UnwindRule>(),
            size_of::<PushedFrame>(),
        ];
        assert_eq!(sizes, [32, 24, 24, 8, 24]);
    }
}
