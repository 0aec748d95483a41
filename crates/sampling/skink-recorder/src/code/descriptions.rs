//! The code that one process instance has described, by id.
//!
//! Every adapter describes code when a sample first needs it, and reports when an id may be evicted. So this table
//! has only recently sampled code. A retained sample keeps its own code alive beyond that.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use skink_wire::CodeId;

use super::Code;

pub type Descriptions = FxHashMap<CodeId, Described>;

pub struct Described {
    pub code: Rc<Code>,
    pub bytes: u64,
    pub compiled_us: u64,
    pub stand_in: Option<Box<StandIn>>,
}

/// The stub that is shown for the parts of some code that belong to no source function.
pub struct StandIn {
    pub code: Rc<Code>,
    /// Each entry is an offset, and whether the stand-in applies from there on.
    pub applies: Vec<(u32, bool)>,
}

impl Described {
    pub fn plain(code: impl Into<Rc<Code>>) -> Self {
        Described { code: code.into(), bytes: 0, compiled_us: 0, stand_in: None }
    }

    pub fn code_at(&self, offset: u32) -> &Rc<Code> {
        let Some(StandIn { code, applies }) = self.stand_in.as_deref() else { return &self.code };
        match applies[..applies.partition_point(|&(start, _)| start <= offset)] {
            [.., (_, true)] => code,
            _ => &self.code,
        }
    }
}
