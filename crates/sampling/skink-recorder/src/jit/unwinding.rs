//! Converts a jitdump's CFI to unwind rules, and publishes them to the target's signal handler.

use std::ops::Range;

use gimli::{BaseAddresses, CieOrFde, EhFrame, LittleEndian, UnwindContext, UnwindSection};
use skink_unwind::JitRule;
use skink_unwind::arch::{Arch, Host};
use skink_wire::UnwindRules;
use skink_wire::record::InstanceId;

/// Code that claims to be larger than this gets no rules.
const MAX_CODE_BYTES: u64 = 64 << 20;

#[derive(Debug, PartialEq, Eq)]
pub struct Row {
    /// The offsets in the code that the rule covers.
    pub offsets: Range<u64>,
    pub rule: JitRule,
}

/// Returns the usable unwind rules in the `.eh_frame` of a piece of code. By `perf`'s convention, the section is laid
/// out as if it followed the code, at the next multiple of 8.
pub fn rows(eh_frame: &[u8], code_bytes: u64) -> Vec<Row> {
    if code_bytes > MAX_CODE_BYTES {
        return Vec::new();
    }
    let mut section = EhFrame::new(eh_frame, LittleEndian);
    section.set_address_size(8);
    section.set_vendor(Host::VENDOR);
    // This base is far enough from 0 that a start address before the code does not wrap around.
    let code = 1 << 32;
    let bases = BaseAddresses::default().set_eh_frame(code + code_bytes.next_multiple_of(8));
    let (mut entries, mut functions) = (section.entries(&bases), Vec::new());
    while let Ok(Some(entry)) = entries.next() {
        if let CieOrFde::Fde(partial) = entry {
            functions.extend(partial.parse(EhFrame::cie_from_offset));
        }
    }

    let (mut rows, mut context) = (Vec::new(), UnwindContext::new());
    for function in &functions {
        // Writers disagree on the layout, but a lone entry can only mean the code itself.
        let origin = if functions.len() == 1 { function.initial_address() } else { code };
        let Ok(mut table) = function.rows(&section, &bases, &mut context) else { continue };
        while let Ok(Some(row)) = table.next_row() {
            let [start, end] =
                [row.start_address(), row.end_address()].map(|at| at.saturating_sub(origin).min(code_bytes));
            let rule = JitRule::from_row::<Host, _>(row).filter(|_| start < end);
            rows.extend(rule.map(|rule| Row { offsets: start..end, rule }));
        }
    }
    rows
}

#[derive(Clone, Copy)]
pub struct Publisher<'a> {
    pub rules: UnwindRules<'a>,
    pub instance: InstanceId,
}

impl Publisher<'_> {
    /// Returns `false` if the shared table of rules is full. With `hides_older`, earlier rules for the range are
    /// masked first.
    pub fn publish(&self, code: Range<u64>, rows: &[Row], hides_older: bool) -> bool {
        let whole = code.start..code.end.min(code.start.saturating_add(MAX_CODE_BYTES));
        let address_at = |offset: u64| code.start.saturating_add(offset).min(code.end);
        let rules = rows.iter().map(|row| {
            (address_at(row.offsets.start)..address_at(row.offsets.end), Some(bytemuck::cast(row.rule)))
        });
        let mut all = hides_older.then_some((whole, None)).into_iter().chain(rules);
        all.all(|(range, rule)| self.rules.set(self.instance, range, rule).is_ok())
    }
}
