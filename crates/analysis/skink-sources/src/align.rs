//! Makes up for a missing source map by matching the tokens of the text that ran with those of the original file.
//!
//! This is only for tools that keep the author's code in its order: they delete types, rewrite imports and exports, and
//! may print the rest anew. Long runs of tokens that occur once in each text are matched first. Between them, dynamic
//! programming finds the longest common subsequence, and of those the one that best keeps lines together. A match is
//! dropped if an equally good alignment puts the token on another line, or if much of its generated line has no match.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::text::Text;
use crate::tokens;

/// A run of this many tokens that occurs once in each text is taken to be the same code.
const ANCHOR_TOKENS: usize = 10;
/// Anchors are searched for if the table of scores would have more cells than this.
const SMALL_TABLE: usize = 1 << 12;
/// A part without anchors stays unmatched if its table would have more cells than this.
const MAX_TABLE: usize = 1 << 22;
const MAX_ANCHOR_DEPTH: u32 = 8;

/// A line break that only one text has costs 1, so line breaks only decide between equally long subsequences.
const MATCH_SCORE: i32 = 64;
/// The tools add punctuation of their own, so a word counts for more.
const WORD_SCORE: i32 = 8 * MATCH_SCORE;

/// Parts of the names that the tools make up.
const GENERATED_NAMES: [&str; 4] = ["__vite_", "__vi_", "__webpack_", "__WEBPACK_"];

/// Vite gives each import and export a line of its own with one of these, and moves it to the top.
const LINKING_NAMES: [&str; 4] =
    ["__vite_ssr_import__", "__vite_ssr_exportName__", "__vite_ssr_exportAll__", "__vite_ssr_exports__"];

/// The line and column of a token in the generated text, and then in the original.
pub type Match = ((u32, u32), (u32, u32));

#[derive(Default)]
struct Sequence {
    /// Equal tokens have equal symbols.
    symbols: Vec<u32>,
    positions: Vec<(u32, u32)>,
    /// Whether each token is a word that the tools would not have added.
    is_authors: Vec<bool>,
    /// Whether each token is a name that the tools made up.
    is_generated: Vec<bool>,
    /// Whether each token is the first in its line. One more entry stands for the end of the text.
    begins_line: Vec<bool>,
}

/// The matches are in the order of the generated text. Returns `None` if the texts have too little in common.
pub fn align(generated: &Text, original: &Text) -> Option<Vec<Match>> {
    let mut symbols = FxHashMap::default();
    let (generated, original) =
        (Sequence::new(generated, &mut symbols), Sequence::new(original, &mut symbols));
    let mut aligner =
        Aligner { generated: &generated, original: &original, partners: vec![None; generated.symbols.len()] };
    aligner.align(0..generated.symbols.len(), 0..original.symbols.len(), 0);

    let (mut matches, mut start, mut is_trusted) = (Vec::new(), 0, false);
    let (mut trusted_words, mut untrusted_words) = (0, 0);
    for line in generated.positions.chunk_by(|a, b| a.0 == b.0) {
        let tokens = start..start + line.len();
        start = tokens.end;
        let words = tokens.clone().filter(|&index| generated.is_authors[index]);
        let (matched, words) =
            (words.clone().filter(|&index| aligner.partners[index].is_some()).count(), words.count());
        // A line of punctuation alone is trusted as far as the line before it.
        if words > 0 {
            is_trusted = 3 * matched >= 2 * words;
        }
        if is_trusted {
            trusted_words += matched;
            let partner = |index: usize| {
                Some((generated.positions[index], original.positions[aligner.partners[index]?]))
            };
            matches.extend(tokens.filter_map(partner));
        } else if !generated.is_generated[tokens].contains(&true) {
            untrusted_words += words;
        }
    }
    (trusted_words >= untrusted_words).then_some(matches)
}

impl Sequence {
    fn new<'t>(text: &'t Text, symbols: &mut FxHashMap<&'t str, u32>) -> Self {
        let mut sequence = Sequence::default();
        // Printers add and drop separators, and choose their own quotes and notation for numbers.
        let tokens = tokens::after(text.as_str(), 0).filter(|token| !matches!(token.text, ";" | ","));
        let tokens = Vec::from_iter(tokens.map(|token| (token, text.position(token.start))));
        let lines = tokens.chunk_by(|a, b| a.1.0 == b.1.0);
        for line in lines.filter(|line| !line.iter().any(|(token, _)| LINKING_NAMES.contains(&token.text))) {
            for (index, &(token, position)) in line.iter().enumerate() {
                let spelling = match token.text.as_bytes() {
                    [b'0'..=b'9', ..] => "0",
                    [b'"' | b'\'', _, ..] => &token.text[1..token.text.len() - 1],
                    _ => token.text,
                };
                let next = symbols.len() as u32;
                let is_generated = token.text.starts_with('_')
                    && GENERATED_NAMES.iter().any(|part| token.text.contains(part));
                sequence.symbols.push(*symbols.entry(spelling).or_insert(next));
                sequence.positions.push(position);
                sequence.is_authors.push(token.is_word() && !is_generated && token.text != "const");
                sequence.is_generated.push(is_generated);
                sequence.begins_line.push(index == 0);
            }
        }
        sequence.begins_line.push(true);
        sequence
    }

    /// Maps each run of tokens in the range to its start, or to `None` if it occurs more than once.
    fn runs(&self, range: Range<usize>) -> FxHashMap<&[u32], Option<usize>> {
        let mut runs = FxHashMap::default();
        for (start, run) in (range.start..).zip(self.symbols[range].windows(ANCHOR_TOKENS)) {
            runs.entry(run).and_modify(|start| *start = None).or_insert(Some(start));
        }
        runs
    }
}

struct Aligner<'a> {
    generated: &'a Sequence,
    original: &'a Sequence,
    /// For each generated token, the index of the matching original token.
    partners: Vec<Option<usize>>,
}

impl Aligner<'_> {
    fn align(&mut self, generated: Range<usize>, original: Range<usize>, depth: u32) {
        let cells = generated.len().saturating_mul(original.len());
        let is_large = cells > SMALL_TABLE && depth < MAX_ANCHOR_DEPTH;
        let anchors = if is_large { self.anchors(generated.clone(), original.clone()) } else { Vec::new() };
        if anchors.is_empty() {
            if (1..=MAX_TABLE).contains(&cells) {
                self.align_exactly(generated, original);
            }
            return;
        }
        let mut start = (generated.start, original.start);
        for anchor in anchors {
            self.align(start.0..anchor.0, start.1..anchor.1, depth + 1);
            self.partners[anchor.0] = Some(anchor.1);
            start = (anchor.0 + 1, anchor.1 + 1);
        }
        self.align(start.0..generated.end, start.1..original.end, depth + 1);
    }

    /// Returns the middle tokens of the longest series of unique runs that has the same order in both texts.
    fn anchors(&self, generated: Range<usize>, original: Range<usize>) -> Vec<(usize, usize)> {
        let in_original = self.original.runs(original);
        let middles = |(run, start): (&[u32], Option<usize>)| {
            Some((start? + ANCHOR_TOKENS / 2, (*in_original.get(run)?)? + ANCHOR_TOKENS / 2))
        };
        let mut pairs = Vec::from_iter(self.generated.runs(generated).into_iter().filter_map(middles));
        pairs.sort_unstable();
        // Patience sorting: `ends[n]` is the pair that ends the best series of `n + 1` found so far.
        let (mut ends, mut previous) = (Vec::<usize>::new(), Vec::new());
        for (index, pair) in pairs.iter().enumerate() {
            let length = ends.partition_point(|&end| pairs[end].1 < pair.1);
            previous.push(length.checked_sub(1).map(|shorter| ends[shorter]));
            match ends.get_mut(length) {
                Some(end) => *end = index,
                None => ends.push(index),
            }
        }
        let series = std::iter::successors(ends.last().copied(), |&index| previous[index]);
        let mut anchors = Vec::from_iter(series.map(|index| pairs[index]));
        anchors.reverse();
        anchors
    }

    fn align_exactly(&mut self, generated: Range<usize>, original: Range<usize>) {
        let width = original.len() + 1;
        let cell = |(i, j): (usize, usize)| (i - generated.start) * width + j - original.start;
        let (down, across) = (self.generated, self.original);
        // The scores of skipping a generated token, of matching two tokens, and of skipping an original token.
        let step_scores = |i: usize, j: usize| {
            let joins = across.begins_line[j] && !down.begins_line[i];
            let splits = down.begins_line[i] && !across.begins_line[j];
            let matched = if down.is_authors.get(i) == Some(&true) { WORD_SCORE } else { MATCH_SCORE };
            [-i32::from(splits), matched - i32::from(joins || splits), -i32::from(joins)]
        };
        let steps = |(i, j): (usize, usize)| {
            let (has_generated, has_original, scores) =
                (i < generated.end, j < original.end, step_scores(i, j));
            let is_match = has_generated && has_original && down.symbols[i] == across.symbols[j];
            [
                has_generated.then_some(((i + 1, j), scores[0])),
                is_match.then_some(((i + 1, j + 1), scores[1])),
                has_original.then_some(((i, j + 1), scores[2])),
            ]
        };
        // Each cell holds the best score from there to the end.
        let mut scores = vec![0; (generated.len() + 1) * width];
        for j in original.clone().rev() {
            scores[cell((generated.end, j))] =
                step_scores(generated.end, j)[2] + scores[cell((generated.end, j + 1))];
        }
        for i in generated.clone().rev() {
            let (row, below) = scores[cell((i, original.start))..].split_at_mut(width);
            row[width - 1] = step_scores(i, original.end)[0] + below[width - 1];
            for column in (0..width - 1).rev() {
                let j = original.start + column;
                let [skip_generated, matched, skip_original] = step_scores(i, j);
                row[column] = (skip_generated + below[column]).max(skip_original + row[column + 1]);
                if down.symbols[i] == across.symbols[j] {
                    row[column] = row[column].max(matched + below[column + 1]);
                }
            }
        }
        // Every best alignment lies between these two.
        let [earliest, latest] = [[0, 1, 2], [2, 1, 0]].map(|preference| {
            let (mut partners, mut at) = (vec![None; generated.len()], (generated.start, original.start));
            let best_step = |at| {
                let steps = steps(at);
                let mut preferred = preference.iter().filter_map(|&index| steps[index]);
                preferred.find(|&(next, score)| score + scores[cell(next)] == scores[cell(at)])
            };
            while let Some((next, score)) = best_step(at) {
                if score > 0 {
                    partners[at.0 - generated.start] = Some(at.1);
                }
                at = next;
            }
            partners
        });
        let line = |partner: Option<usize>| partner.map(|index| self.original.positions[index].0);
        for (index, (earliest, latest)) in generated.clone().zip(earliest.into_iter().zip(latest)) {
            self.partners[index] = earliest.filter(|_| line(earliest) == line(latest));
        }
    }
}
