//! The versions of V8 whose heap layout is known.

/// Later versions compare greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    /// The major version of Node.js that ships this V8. Each keeps one V8 for its whole life.
    pub node: u32,
    number: &'static str,
}

impl Version {
    /// Any other version gets native frames only, since V8 changes its layouts between minor versions.
    pub const SUPPORTED: [Version; 7] = [
        Version { node: 20, number: "11.3." },
        Version { node: 21, number: "11.8." },
        Version { node: 22, number: "12.4." },
        Version { node: 23, number: "12.9." },
        Version { node: 24, number: "13.6." },
        Version { node: 25, number: "14.1." },
        Version { node: 26, number: "14.6." },
    ];

    /// `text` is what `v8::V8::GetVersion` returns.
    pub fn find(text: &[u8]) -> Option<Version> {
        Self::SUPPORTED.into_iter().find(|version| text.starts_with(version.number.as_bytes()))
    }
}
