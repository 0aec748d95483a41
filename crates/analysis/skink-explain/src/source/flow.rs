//! Follows a value through the statements next to the hot line.

use std::ops::Range;

use super::Excerpt;

/// A value is followed through variables that are assigned within this many lines.
const NEARBY_LINES: u32 = 5;

/// `TARGET = VALUE`, or `TARGET.set(KEY, VALUE)`.
struct Store {
    target: Range<usize>,
    value: Range<usize>,
    is_in_map: bool,
}

impl Excerpt<'_> {
    fn stores(&self) -> Vec<Store> {
        let store = |target: Range<usize>| {
            let is_in_map = self.texts(target.end..target.end + 3).eq([".", "set", "("]);
            let start = match self.text(target.end) {
                "=" => target.end + 1,
                _ if is_in_map => self.expression_end(target.end + 3) + 1,
                _ => return None,
            };
            Some(Store { target, value: start..self.expression_end(start), is_in_map })
        };
        let nearby = |path: &Range<usize>| self.line(path.start).abs_diff(self.hot_line) <= NEARBY_LINES;
        // A function that is assigned to a variable does not run there.
        let is_function = |store: &Store| {
            let start = store.value.start;
            let arrow = if self.text(start) == "(" { self.closing(start) + 1 } else { start + 1 };
            self.text(start) == "function" || self.text(arrow) == "=>"
        };
        self.paths(self.all()).filter(nearby).filter_map(store).filter(|store| !is_function(store)).collect()
    }

    /// Returns whether `value` uses all of `path`, and not only a property of it or its number.
    fn uses(&self, value: &Range<usize>, path: &Range<usize>) -> bool {
        self.paths(value.clone()).any(|used| {
            self.are_equal(&used, path)
                && (used.end >= value.end
                    || matches!(self.text(used.end), "," | ")" | "]" | "}" | "." | "?." | "??" | "||"))
        })
    }

    fn reads(&self, value: &Range<usize>, store: &Store) -> bool {
        let gets = |path: Range<usize>| {
            self.are_equal(&path, &store.target) && self.texts(path.end..path.end + 2).eq([".", "get"])
        };
        if store.is_in_map { self.paths(value.clone()).any(gets) } else { self.uses(value, &store.target) }
    }

    /// Returns whether the store can run more than once for the same variable: that is declared further out, or a loop or a
    /// function begins after its declaration.
    fn can_repeat(&self, store: &Store) -> bool {
        let declaration_end = |index: usize| {
            let is_listed =
                matches!(self.before(index), "(" | ",") && matches!(self.text(index + 1), "," | ")" | "=");
            let after_list =
                (index..store.target.start).find(|&later| self.text(later) == ")").map(|close| close + 1);
            match (self.before(index), self.text(index + 1)) {
                ("let" | "var" | "const", _) => Some(index),
                (_, "=>") => Some(index + 2),
                _ => after_list
                    .filter(|&next| is_listed && matches!(self.text(next), "{" | "=>"))
                    .map(|next| next + 1),
            }
        };
        let namesakes = (0..store.target.start)
            .rev()
            .filter(|&index| store.target.len() == 1 && self.text(index) == self.text(store.target.start));
        namesakes.into_iter().find_map(declaration_end).is_none_or(|end| {
            store.is_in_map
                || self
                    .texts(end..store.target.start.max(end))
                    .any(|text| matches!(text, "for" | "while" | "do" | "=>" | "function" | "class"))
        })
    }

    /// Returns whether the hot line adds to a value again and again, by copying it.
    pub fn feeds_itself(&self) -> bool {
        let adds = |value: &Range<usize>| {
            value.clone().any(|index| {
                matches!(self.text(index), "," | "add")
                    || (self.text(index) == "concat" && self.text(index.wrapping_sub(2)) != "Buffer")
            })
        };
        self.has_cycle(|hot, output| hot.target != output.target || adds(&hot.value)) || self.reduces()
    }

    /// Returns whether the value that the hot line computes takes the place of one that it was computed from, again and again.
    pub fn replaces_itself(&self) -> bool {
        self.has_cycle(|_, _| true)
    }

    /// `counts` gets the hot line's store, and the one that closes the cycle.
    fn has_cycle(&self, counts: impl Fn(&Store, &Store) -> bool) -> bool {
        let stores = self.stores();
        let feeds = |hot: &Store| {
            let earlier =
                stores.iter().filter(|it| it.value.end <= hot.target.start && self.reads(&hot.value, it));
            let inputs = Vec::from_iter(earlier.chain([hot]).map(|store| &store.value));
            let later =
                stores.iter().filter(|it| it.target.start >= hot.value.end && self.reads(&it.value, hot));
            let mut outputs =
                later.chain([hot]).filter(|output| self.can_repeat(output) && counts(hot, output));
            outputs.any(|output| inputs.iter().any(|input| self.reads(input, output)))
        };
        stores.iter().filter(|store| self.is_hot(&store.value)).any(feeds)
    }

    /// Returns whether the hot line is in a reducer and uses its accumulator, or passes a reducer by name.
    fn reduces(&self) -> bool {
        let calls = self.all().filter(|&index| matches!(self.text(index), "reduce" | "reduceRight"));
        calls.filter(|&index| self.text(index + 1) == "(").any(|index| {
            let callback = index + 2..self.expression_end(index + 2);
            let Some(accumulator) = self.first_parameter(callback.start) else {
                return self.line(index) == self.hot_line && callback.len() == 1;
            };
            let is_copied = |path: Range<usize>| {
                self.line(path.start) == self.hot_line
                    && self.text(path.start) == self.text(accumulator.start)
                    && (self.before(path.start) == "..."
                        || matches!(self.before(path.start), "(" | "[" | ",")
                            && self.text(path.start.wrapping_sub(2)) != "assign"
                        || self.text(path.end + 1) == "concat")
            };
            self.paths(accumulator.end..callback.end).any(is_copied)
        })
    }

    /// Returns whether the hot line parses the very text that `stringify` has just returned.
    pub fn parses_what_it_wrote(&self) -> bool {
        let is_call = |index: usize, name: &str| {
            self.text(index + 1) == "(" && self.text(index).to_ascii_lowercase().ends_with(name)
        };
        let is_written = |value: &Range<usize>| {
            let callee = value.clone().take_while(|&index| self.text(index) != "(").last();
            callee.is_some_and(|it| is_call(it, "stringify") && self.closing(it + 1) + 1 == value.end)
        };
        let stores = self.stores();
        self.all()
            .filter(|&index| is_call(index, "parse") && self.is_hot(&(index..self.closing(index + 1))))
            .any(|index| {
                let argument = index + 2..self.expression_end(index + 2);
                let last =
                    stores.iter().rfind(|it| it.value.end <= index && self.are_equal(&it.target, &argument));
                // A text that is written once and parsed in a loop is a template, and not a copy in passing.
                let is_in_step = |store: &&Store| {
                    !self
                        .texts(store.value.end..index)
                        .any(|it| matches!(it, "for" | "while" | "=>" | "function"))
                };
                is_written(last.filter(is_in_step).map_or(&argument, |store| &store.value))
            })
    }
}

#[cfg(test)]
mod tests {
    use crate::source::example;

    #[test]
    fn an_accumulator_is_followed_through_variables_maps_and_reducers() {
        for text in [
            "all = [...all, item];",
            "this.body = Buffer.concat([this.body, chunk])",
            "groups[key] = (groups[key] || []).concat(item);",
            "groups.set(key, [...(groups.get(key) ?? []), item]);",
            "const old = groups.get(key) ?? [];\ngroups.set(key, [...old, item]); // hot",
            "const next = new Map(index); // hot\nnext.set(k, v);\nindex = next;",
            "state = {\n...state, // hot\n[key]: 1,\n};",
            "keys.reduce((all, key) => ({ ...all, [key]: 1 }), {});",
            "keys.reduce(function (all, key) {\nreturn Object.assign({}, all, key); // hot\n}, {});",
            "keys.reduce(addKey, {});",
            "list = append(list, item);",
            "let all = [];\nfor (const item of items) all = all.concat(item); // hot",
            "let all = [];\nconst add = (item) => { all = [...all, item]; }; // hot",
        ] {
            assert!(example(text).feeds_itself(), "{text}");
        }
        for text in [
            "const copy = [...all, item];",
            "body = Buffer.concat(body);",
            "tags = [...new Set(tags)];",
            "function open(path, options) {\noptions = Object.assign({}, defaults, options); // hot",
            "const sort = (values) => { values = values.slice(0, 9); };",
            "rows = people.map((p) => ({ ...p, seen: true }));",
            "count = count + [...all].length;",
            "out[i] = [...out[j]];",
            "groups.set(key, [...items]);",
            "const walk = (node) => walk([...node], walk);",
            "keys.reduce((all, key) => Object.assign(all, key), {});",
            "rows.reduce((sum, row) => sum + [...row].length, 0);",
            "all = [...all, item];\nuse([...other]); // hot",
        ] {
            assert!(!example(text).feeds_itself(), "{text}");
        }
    }

    #[test]
    fn a_round_trip_parses_the_text_that_it_wrote() {
        for (text, expected) in [
            ("return JSON.parse(JSON.stringify(value));", true),
            ("const text = stringify(value, replacer)\nconst copy = jsonParse(text) // hot", true),
            ("JSON.parse( // hot\nJSON.stringify(value)\n)", true),
            ("send(JSON.stringify(update(JSON.parse(body))));", false),
            ("const text = JSON.stringify(reply);\nJSON.parse(body); // hot", false),
            ("const text = JSON.stringify(value); for (;;) JSON.parse(text);", false),
            ("JSON.parse(JSON.stringify(value).replaceAll(a, b))", false),
        ] {
            assert_eq!(example(text).parses_what_it_wrote(), expected, "{text}");
        }
    }
}
