//! Pairs the lines of two versions of a function.
//!
//! Lines with the same text are the same, and show how far the lines around them have shifted. A line that was edited is
//! looked for where those shifts predict it.

use super::totals::{Definition, FunctionTotals, Map};

/// Returns, for each line of `after` that has a counterpart in `before`, the number of that.
pub fn earlier_lines(
    before: (&Definition, &FunctionTotals),
    after: (&Definition, &FunctionTotals),
) -> Map<u32, u32> {
    let (mut unpaired, mut earlier) = (before.1.lines.clone(), Map::default());
    let starts = [after, before].map(|(definition, _)| definition.line.unwrap_or(0));
    // Each anchor is a line after the change, and the same line before it.
    let mut anchors = vec![starts];
    let predict = |[after, before]: [u32; 2], line: u32| line.saturating_add(before).saturating_sub(after);
    for (&line, own) in after.1.lines.iter().filter(|(_, own)| own.text.is_some()) {
        let expected = predict(anchors[anchors.len() - 1], line);
        let alike = unpaired.iter().filter(|(_, other)| other.text == own.text).map(|(&number, _)| number);
        if let Some(number) = alike.min_by_key(|number| number.abs_diff(expected)) {
            unpaired.remove(&number);
            earlier.insert(line, number);
            anchors.push([line, number]);
        }
    }
    let edited = Vec::from_iter(after.1.lines.keys().filter(|line| !earlier.contains_key(*line)));
    // Where nothing else shows the shift, equally many lines keep their order.
    if edited.len() == unpaired.len() {
        earlier.extend(edited.into_iter().copied().zip(unpaired.into_keys()));
        return earlier;
    }
    for &line in edited {
        let next = anchors.partition_point(|&[anchor, _]| anchor <= line);
        let around = &anchors[next.saturating_sub(1)..anchors.len().min(next + 1)];
        let mut expected = around.iter().map(|&anchor| predict(anchor, line));
        if let Some(number) = expected.find(|number| unpaired.remove(number).is_some()) {
            earlier.insert(line, number);
        }
    }
    earlier
}

#[cfg(test)]
mod tests {
    use skink_profile::FunctionKind;

    use super::super::totals::LineTotals;
    use super::*;

    /// A function that starts at this line has one line for each character of the text. Those with a `.` allocate nothing.
    fn version(start: u32, text: &str) -> (Definition, FunctionTotals) {
        let lines = (start + 1..).zip(text.chars()).filter(|&(_, text)| text != '.');
        let lines = lines.map(|(line, text)| (line, LineTotals { weight: 1, text: Some(text.into()) }));
        let (name, kind) = (String::new(), FunctionKind::Guest);
        let definition =
            Definition { name, kind, file: None, line: Some(start), column: None, library: None };
        (definition, FunctionTotals { lines: lines.collect(), ..FunctionTotals::default() })
    }

    #[test]
    fn lines_are_followed_through_insertions_and_edits() {
        for (old, new, expected) in [
            ("ab", "Xab", vec![(22, 11), (23, 12)]),
            ("ab", "ba", vec![(21, 12), (22, 11)]),
            ("a.b", "X..a.B", vec![(24, 11), (26, 13)]),
            ("a", "..A", vec![(23, 11)]),
            ("a.a", "a.a.a", vec![(21, 11), (23, 13)]),
        ] {
            let (before, after) = (version(10, old), version(20, new));
            let mut found = Vec::from_iter(earlier_lines((&before.0, &before.1), (&after.0, &after.1)));
            found.sort_unstable();
            assert_eq!(found, expected, "{old} to {new}");
        }
    }
}
