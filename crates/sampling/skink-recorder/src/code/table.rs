//! Maps addresses to the code that is there at one moment. A sample keeps the code that it found alive after the
//! entry is gone.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use super::Code;

#[derive(Clone)]
struct Entry {
    end: u64,
    code: Rc<Code>,
}

#[derive(Clone, Default)]
pub struct CodeTable {
    /// Keyed by start address. No two entries overlap.
    entries: BTreeMap<u64, Entry>,
}

impl CodeTable {
    /// The code at `address`, and the offset into it.
    pub fn find(&self, address: u64) -> Option<(&Rc<Code>, u64)> {
        let (start, entry) = self.entries.range(..=address).next_back()?;
        (address < entry.end).then(|| (&entry.code, address - start))
    }

    pub fn overlapping(&self, range: Range<u64>) -> impl Iterator<Item = (Range<u64>, &Rc<Code>)> {
        let before_end = self.entries.range(..range.end).rev();
        before_end
            .take_while(move |(_, entry)| entry.end > range.start)
            .map(|(&start, entry)| (start..entry.end, &entry.code))
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Each entry's start and code.
    pub fn iter(&self) -> impl Iterator<Item = (u64, &Rc<Code>)> {
        self.entries.iter().map(|(&start, entry)| (start, &entry.code))
    }

    /// Replaces whatever was in the range.
    pub fn load(&mut self, start: u64, size: u64, code: Rc<Code>) {
        let end = start.saturating_add(size);
        if start < end {
            self.clear(start, end);
            self.entries.insert(start, Entry { end, code });
        }
    }

    pub fn clear(&mut self, start: u64, end: u64) {
        while let Some((&key, _)) =
            self.entries.range(..end).next_back().filter(|(_, entry)| entry.end > start)
        {
            self.entries.remove(&key);
        }
    }
}

#[cfg(test)]
mod tests {
    use skink_profile::{Function, FunctionKind};

    use super::super::{Role, SourceFunction, Tier};
    use super::*;

    fn code() -> Rc<Code> {
        let function = SourceFunction::with_lines(Function::named("f", FunctionKind::Guest));
        Rc::new(Code::new(function, Role::Compiled, Tier::unranked("")))
    }

    /// Compares the table with a list of ranges that is searched linearly.
    #[test]
    fn random_histories_agree_with_a_naive_table() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut table, mut naive) = (CodeTable::default(), Vec::<(u64, u64, Rc<Code>)>::new());
            for _ in 0..100 {
                let (at, size) = (random.u64(..16) * 4, random.u64(1..12));
                naive.retain(|(start, length, _)| start + length <= at || *start >= at + size);
                if random.u8(..4) == 0 {
                    table.clear(at, at + size);
                } else {
                    let code = code();
                    table.load(at, size, code.clone());
                    naive.push((at, size, code));
                }

                for address in 0..80 {
                    let expected =
                        naive.iter().find(|(start, size, _)| (*start..start + size).contains(&address));
                    assert_eq!(
                        table.find(address).map(|(code, offset)| (Rc::as_ptr(code), offset)),
                        expected.map(|(start, _, code)| (Rc::as_ptr(code), address - start)),
                        "seed {seed}, address {address}"
                    );
                }
            }
        }
    }
}
