//! The side table of one compiled function: all that Skink needs to turn an address in it into guest frames,
//! and to say why the code is as it is. The running code pays nothing for it.

use skink::{Attempt, Code, CodeInfo, InlinedCall, Optimization, Site, Tier, Types};

use crate::bytecode::DefinitionId;
use crate::knowledge::Knowledge;

const TIER: Tier = Tier::Optimizing("Cranelift");

pub struct CodeMap {
    pub definition: DefinitionId,
    /// Each callee, and where it is called. `Site::inside` takes an index into these.
    pub inlined: Vec<(DefinitionId, Site)>,
    /// Each site applies from its code offset up to the next entry's.
    pub positions: Vec<(u32, Site)>,
    pub decisions: Vec<Decision>,
}

/// What the compiler saw and tried at one site.
pub struct Decision {
    pub site: Site,
    pub operands: Vec<Operand>,
    pub attempts: Vec<(String, String)>,
}

pub struct Operand {
    pub name: &'static str,
    pub compiled_as: Option<&'static str>,
    pub seen: Vec<&'static str>,
}

impl CodeMap {
    /// Skink copies what it is given, so all of this can be borrowed.
    pub fn register(
        &self,
        knowledge: &Knowledge,
        start: *const u8,
        length: usize,
    ) -> Result<Code, skink::Error> {
        let inlined: Vec<_> = (self.inlined.iter())
            .map(|&(callee, site)| InlinedCall { callee: knowledge.function(callee), site })
            .collect();
        let details: Vec<_> =
            self.decisions.iter().map(|decision| (decision.types(), decision.attempts())).collect();
        let optimizations: Vec<_> = (self.decisions.iter().zip(&details))
            .map(|(decision, (types, attempts))| Optimization { site: decision.site, types, attempts })
            .collect();

        CodeInfo::function(knowledge.function(self.definition), TIER)
            .inlined(&inlined)
            .positions(&self.positions)
            .optimizations(&optimizations)
            .register(start, length)
    }

    /// Returns where this code includes `definition`: at its own start, or at an inlined call.
    pub fn site_of(&self, knowledge: &Knowledge, definition: DefinitionId) -> Option<Site> {
        if definition == self.definition {
            let position = knowledge.program.definitions[definition].position;
            return Some(Site::at(position.line, position.column));
        }
        self.inlined.iter().find(|&&(callee, _)| callee == definition).map(|&(_, site)| site)
    }
}

impl Decision {
    fn types(&self) -> Vec<Types<'_>> {
        (self.operands.iter())
            .map(|operand| Types {
                value: operand.name,
                machine_type: operand.compiled_as,
                seen: &operand.seen,
            })
            .collect()
    }

    fn attempts(&self) -> Vec<Attempt<'_>> {
        self.attempts.iter().map(|(strategy, outcome)| Attempt { strategy, outcome }).collect()
    }
}
