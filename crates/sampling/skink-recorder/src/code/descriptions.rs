//! The code that one process has described, by id.
//!
//! Every adapter describes code when a sample first needs it, and says when an id may be evicted. So this holds only code
//! that has been sampled lately. A retained sample keeps its own code alive beyond that.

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

/// What the code is where it stands for no function.
pub struct StandIn {
    pub code: Rc<Code>,
    /// Whether that is so, from each offset on.
    pub holds: Vec<(u32, bool)>,
}

impl Described {
    pub fn plain(code: impl Into<Rc<Code>>) -> Self {
        Described { code: code.into(), bytes: 0, compiled_us: 0, stand_in: None }
    }

    pub fn code_at(&self, offset: u32) -> &Rc<Code> {
        let Some(StandIn { code, holds }) = self.stand_in.as_deref() else { return &self.code };
        match holds[..holds.partition_point(|&(start, _)| start <= offset)] {
            [.., (_, true)] => code,
            _ => &self.code,
        }
    }
}
