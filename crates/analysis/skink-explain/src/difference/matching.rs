//! Pairs the functions of two versions of a program, whose folders, files and lines may all have moved.
//!
//! Files are paired first. Within a pair of files, a name that each has once is the same function, and it anchors
//! the lines around it. Repeated and anonymous names are then matched by their text, their caller and their distance
//! from the line that the anchors predict. Last, a name that is left once on each side has moved to another file.

use std::cmp::Reverse;

use skink_profile::FunctionKind;

use super::totals::{Definition, FunctionTotals, Map};
use crate::work::grouped;

/// How many functions of the same name are considered on each side of the expected line.
const NEIGHBOURS: usize = 8;
/// How far a function without other evidence may lie from the line that its neighbours suggest.
const FARTHEST_LINES: u64 = 20;
/// A name or a path suffix that occurs in more files than this is no evidence that two files match.
const COMMON: usize = 16;

type Side<'a> = [(&'a Definition, &'a FunctionTotals)];

struct Matching<'a> {
    sides: [&'a Side<'a>; 2],
    /// The result so far, as [`partners`] returns it.
    partners: Vec<Option<usize>>,
    is_taken: Vec<bool>,
}

/// Returns, for each function in `before`, the index of the same function in `after`.
pub fn partners<'a>(before: &'a Side<'a>, after: &'a Side<'a>) -> Vec<Option<usize>> {
    let mut matching = Matching {
        sides: [before, after],
        partners: vec![None; before.len()],
        is_taken: vec![false; after.len()],
    };
    let files = [before, after].map(|side| {
        let home = |definition: &'a Definition| {
            definition.file.as_deref().or(definition.library.as_deref()).unwrap_or_default()
        };
        Map::from_iter(grouped(
            side.iter().enumerate().map(|(index, (definition, _))| (home(definition), index)),
        ))
    });
    for (one, other) in matching.file_pairs(&files) {
        matching.within([&files[0][one], &files[1][other]]);
    }
    // The functions that are still unpaired may have moved to another file.
    let left = [0, 1].map(|side| {
        Vec::from_iter((0..matching.sides[side].len()).filter(|&index| matching.is_free(side, index)))
    });
    for [ones, others] in matching.by_name([&left[0], &left[1]]) {
        if let (&[one], &[other]) = (&ones[..], &others[..])
            && has_own_name(before[one].0)
        {
            matching.pair(one, other);
        }
    }
    matching.partners
}

/// Returns `false` for a placeholder such as `(anonymous)`.
fn has_own_name(definition: &Definition) -> bool {
    !definition.name.is_empty() && !definition.name.starts_with(['(', '<'])
}

impl Matching<'_> {
    fn is_free(&self, side: usize, index: usize) -> bool {
        if side == 0 { self.partners[index].is_none() } else { !self.is_taken[index] }
    }

    fn pair(&mut self, one: usize, other: usize) {
        if self.is_free(0, one) && self.is_free(1, other) {
            (self.partners[one], self.is_taken[other]) = (Some(other), true);
        }
    }

    fn line(&self, side: usize, index: usize) -> i64 {
        self.sides[side][index].0.line.map_or(0, i64::from)
    }

    /// Groups both sides' functions by name and kind. Each group is in the order of its lines.
    fn by_name(&self, functions: [&[usize]; 2]) -> Vec<[Vec<usize>; 2]> {
        let mut groups = Map::<(&str, FunctionKind), [Vec<usize>; 2]>::default();
        for (side, functions) in functions.iter().enumerate() {
            let mut functions = functions.to_vec();
            functions.sort_by_key(|&index| (self.line(side, index), self.sides[side][index].0.column));
            for index in functions {
                let definition = self.sides[side][index].0;
                groups.entry((&definition.name, definition.kind)).or_default()[side].push(index);
            }
        }
        groups.into_values().collect()
    }

    /// Pairs files with equal paths, then those whose paths end alike, then those that define the same names.
    fn file_pairs(&self, files: &[Map<&str, Vec<usize>>; 2]) -> Vec<(usize, usize)> {
        let mut pairs = Vec::from_iter(
            files[0].keys().enumerate().filter_map(|(one, path)| Some((one, files[1].get_index_of(path)?))),
        );
        let mut clues = Map::<&str, [Vec<usize>; 2]>::default();
        for (side, own) in files.iter().enumerate() {
            for (file, (path, functions)) in
                own.iter().enumerate().filter(|(_, (path, _))| !files[1 - side].contains_key(*path))
            {
                let endings = path.rmatch_indices('/').map(|(start, _)| &path[start..]);
                for clue in endings.chain(functions.iter().map(|&index| &*self.sides[side][index].0.name)) {
                    clues.entry(clue).or_default()[side].push(file);
                }
            }
        }
        // This counts how many parts of their paths two files share, and how many names.
        let mut likeness = Map::<(usize, usize), [usize; 2]>::default();
        for (clue, [ones, others]) in &mut clues {
            [&mut *ones, &mut *others].into_iter().for_each(Vec::dedup);
            for &one in ones.iter().filter(|_| ones.len().max(others.len()) <= COMMON) {
                others.iter().for_each(|&other| {
                    likeness.entry((one, other)).or_default()[usize::from(!clue.starts_with('/'))] += 1
                });
            }
        }
        likeness.sort_by_cached_key(|_, &likeness| Reverse(likeness));
        let mut is_paired = files.each_ref().map(|own| vec![false; own.len()]);
        for (one, other) in likeness.into_keys() {
            if !is_paired[0][one] && !is_paired[1][other] {
                (is_paired[0][one], is_paired[1][other]) = (true, true);
                pairs.push((one, other));
            }
        }
        pairs
    }

    /// Pairs the functions of two matching files. A name that each has once is the same function.
    /// It also shows how far the lines around it have shifted.
    fn within(&mut self, functions: [&[usize]; 2]) {
        let (mut shifts, mut ambiguous) = (Vec::new(), Vec::new());
        for [ones, others] in self.by_name(functions) {
            match (&ones[..], &others[..]) {
                (&[one], &[other]) if has_own_name(self.sides[0][one].0) => {
                    self.pair(one, other);
                    shifts.push((self.line(0, one), self.line(1, other) - self.line(0, one)));
                }
                _ => ambiguous.push([ones, others]),
            }
        }
        shifts.sort_unstable();
        for [ones, others] in ambiguous {
            let mut candidates = Vec::new();
            for (rank, &one) in ones.iter().enumerate() {
                let line = self.line(0, one);
                let next = shifts.partition_point(|&(anchor, _)| anchor <= line);
                let around = &shifts[next.saturating_sub(1)..shifts.len().min(next + 1)];
                // Where nothing else shows the shift, equally many functions keep their order.
                let by_order = (ones.len() == others.len()).then(|| self.line(1, others[rank]));
                let mut expected = Vec::from_iter(around.iter().map(|(_, shift)| line + shift));
                if expected.is_empty() {
                    expected.push(by_order.unwrap_or(line));
                }
                let location = (expected[0], self.sides[0][one].0.column);
                let middle = others.partition_point(|&other| {
                    (self.line(1, other), self.sides[1][other].0.column) < location
                });
                let near = &others[middle.saturating_sub(NEIGHBOURS)..others.len().min(middle + NEIGHBOURS)];
                candidates.extend(
                    near.iter()
                        .filter_map(|&other| Some((self.distance(one, other, &expected)?, one, other))),
                );
            }
            candidates.sort_unstable();
            candidates.into_iter().for_each(|(_, one, other)| self.pair(one, other));
        }
    }

    /// Returns a key that is lower for a likelier match, or `None` if the two functions are too unlike.
    fn distance(&self, one: usize, other: usize, expected_lines: &[i64]) -> Option<(bool, bool, u64, u32)> {
        let ((before, before_totals), (after, after_totals)) = (self.sides[0][one], self.sides[1][other]);
        let has_same_text = before_totals.text.is_some() && before_totals.text == after_totals.text;
        let has_same_caller = before_totals.caller.is_some() && before_totals.caller == after_totals.caller;
        let lines = expected_lines.iter().map(|line| line.abs_diff(self.line(1, other))).min()?;
        let columns = before.column.unwrap_or(0).abs_diff(after.column.unwrap_or(0));
        (has_same_text || has_same_caller || lines <= FARTHEST_LINES).then_some((
            !has_same_text,
            !has_same_caller,
            lines,
            columns,
        ))
    }
}
