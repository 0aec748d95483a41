//! Recognizes a loop or a callback that does nothing but compare each element of a collection with one key.

use std::ops::{Range, RangeInclusive};

use super::Excerpt;

const METHODS: [&str; 7] = ["find", "findIndex", "findLast", "findLastIndex", "some", "filter", "every"];
const EQUAL: [&str; 2] = ["===", "=="];
const UNEQUAL: [&str; 2] = ["!==", "!="];
const UPDATES: [&str; 6] = ["=", "+=", "-=", "*=", "++", "--"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scan {
    pub lines: RangeInclusive<u32>,
    /// The line of the method's call, or of the loop's comparison.
    pub line: u32,
    /// What is read from each element, and what that is compared with, as in the source.
    pub element: String,
    pub key: String,
    /// Whether `element` is a field that a pattern has taken from the element.
    is_destructured: bool,
}

impl Scan {
    /// A pass that compares the elements themselves and returns none is ordinary work, such as counting or skipping characters.
    fn reads_a_field(&self) -> bool {
        self.element.rsplit(']').next().is_some_and(|end| end.contains('.')) || self.is_destructured
    }
}

impl<'a> Excerpt<'a> {
    /// Returns the innermost scan that the hot line is part of.
    pub fn scan(&self) -> Option<Scan> {
        self.all().rev().find_map(|index| match self.text(index) {
            "for" | "while" if self.text(index + 1) == "(" => self.looping_scan(index),
            name if METHODS.contains(&name) && matches!(self.before(index), "." | "?.") => {
                self.method_scan(index)
            }
            _ => None,
        })
    }

    fn method_scan(&self, method: usize) -> Option<Scan> {
        let whole = Some(method..self.closing(method + 1) + 1).filter(|whole| self.is_hot(whole))?;
        let parameter = self.first_parameter(method + 2).filter(|_| self.text(method + 1) == "(")?;
        let body = parameter.end..whole.end;
        // A map cannot answer for a callback that accepts other elements too.
        let (operators, joint) = if self.text(method) == "every" { (UNEQUAL, "&&") } else { (EQUAL, "||") };
        if self.has_call(body.clone()) || self.texts(body.clone()).any(|text| text == joint) {
            return None;
        }
        let varying = self.variables(parameter);
        let compares = body.filter(|&index| operators.contains(&self.text(index)));
        let scan =
            compares.into_iter().find_map(|operator| self.comparison(operator, &varying, &whole, method));
        scan.filter(|scan| self.text(method) != "filter" || scan.reads_a_field())
    }

    fn looping_scan(&self, keyword: usize) -> Option<Scan> {
        let head = keyword + 2..self.closing(keyword + 1);
        let whole = Some(keyword..self.statement_end(keyword)).filter(|whole| self.is_hot(whole))?;
        let body = head.end + 1..whole.end;
        if self.texts(body.clone()).any(|text| matches!(text, "for" | "while" | "do")) {
            return None;
        }
        let is_test = |index: usize| self.text(index) == "if" && self.text(index + 1) == "(";
        let test = body.clone().find(|&index| is_test(index));
        let (condition, operators, repeated) = match test {
            // The loop's own condition goes on while the element differs.
            None => (head.clone(), UNEQUAL, head.start..whole.end),
            Some(test) => {
                let close = self.closing(test + 1);
                let branch = close + 1..self.statement_end(close + 1);
                let first = self.texts(branch.clone()).find(|&text| text != "{");
                let (operators, on_match) = if first == Some("continue") {
                    (UNEQUAL, branch.end..whole.end)
                } else {
                    (EQUAL, branch.clone())
                };
                let is_last = self.texts(on_match.end..whole.end).all(|text| text == "}");
                let exits = self.texts(on_match).any(|text| matches!(text, "return" | "break"));
                // A loop that goes on after a match is a scan only if it does nothing else.
                if !is_last && !exits {
                    return None;
                }
                (test + 2..close, operators, head.start..close)
            }
        };
        let after_match = test.map_or(whole.end, |test| self.statement_end(self.closing(test + 1) + 1));
        let also_repeated = if operators == EQUAL { after_match..whole.end } else { 0..0 };
        let joint = if operators == UNEQUAL && test.is_some() { "&&" } else { "||" };
        // The expression after `of`, and a loop's initializer, run only once.
        let once_end = head
            .clone()
            .find(|&index| self.text(index) == ";")
            .unwrap_or_else(|| if self.text(keyword) == "for" { head.end } else { head.start });
        if self.has_call(once_end..repeated.end)
            || self.has_call(also_repeated.clone())
            || self.texts(condition.clone()).any(|text| text == joint)
        {
            return None;
        }
        let mut varying = self.updated(repeated);
        varying.extend(self.updated(also_repeated));
        if let Some(of) = head.clone().find(|&index| matches!(self.text(index), "of" | "in")) {
            varying.extend(self.variables(head.start..of));
        }
        let is_indexed = self.texts(whole.clone()).any(|text| matches!(text, "[" | "of"));
        let mut compares = condition.filter(|&index| is_indexed && operators.contains(&self.text(index)));
        let stops = test.is_some() && self.texts(body).any(|text| matches!(text, "return" | "break"));
        let scan = compares.find_map(|operator| self.comparison(operator, &varying, &whole, operator));
        scan.filter(|scan| stops || scan.reads_a_field())
    }

    /// Returns a scan if the operator compares a path that varies with one that does not.
    fn comparison(
        &self,
        operator: usize,
        varying: &[&str],
        whole: &Range<usize>,
        blamed: usize,
    ) -> Option<Scan> {
        let left = self.paths(whole.start..operator).find(|path| path.end == operator)?;
        let right = self.paths(operator + 1..operator + 2).next()?;
        let stands_alone = matches!(self.before(left.start), "(" | "&&" | "||" | "=>" | "return" | ";")
            && (matches!(self.text(right.end), ")" | "&&" | "||" | ";" | "}" | ",")
                || self.line(right.end) > self.line(right.end - 1));
        let varies =
            |path: &Range<usize>| self.variables(path.clone()).iter().any(|name| varying.contains(name));
        let (element, key) = match (varies(&left), varies(&right)) {
            (true, false) if stands_alone => (left, right),
            (false, true) if stands_alone => (right, left),
            _ => return None,
        };
        // A constant, such as a member of an enum, selects a kind of element. It is not a key that is looked up.
        let is_constant = self.text(key.start).starts_with(char::is_uppercase);
        (!is_constant).then(|| Scan {
            lines: self.line(whole.start)..=self.line(whole.end - 1),
            line: self.line(blamed),
            is_destructured: whole.clone().any(|index| {
                matches!((self.before(index), self.text(index + 1)), ("{" | ",", "}" | ","))
                    && self.text(index) == self.text(element.start)
            }),
            element: self.texts(element).collect(),
            key: self.texts(key).collect(),
        })
    }

    fn has_call(&self, mut range: Range<usize>) -> bool {
        range.any(|index| self.is_name(index) && self.text(index + 1) == "(")
    }

    fn variables(&self, range: Range<usize>) -> Vec<&'a str> {
        range.filter(|&index| self.is_variable(index)).map(|index| self.text(index)).collect()
    }

    /// Returns the variables that are assigned in `range`, which includes those of a pattern.
    fn updated(&self, range: Range<usize>) -> Vec<&'a str> {
        let targets = range.flat_map(|index| match self.text(index) {
            "{" | "[" if matches!(self.before(index), "const" | "let" | "var") => index..self.closing(index),
            _ if UPDATES.contains(&self.text(index + 1)) || matches!(self.before(index), "++" | "--") => {
                index..index + 1
            }
            _ => 0..0,
        });
        targets.filter(|&index| self.is_variable(index)).map(|index| self.text(index)).collect()
    }
}

#[cfg(test)]
mod tests {
    use crate::source::example;

    fn scan(text: &str) -> Option<String> {
        example(text).scan().map(|scan| format!("{}: {} {}", scan.line, scan.element, scan.key))
    }

    #[test]
    fn a_search_is_recognized_in_each_of_its_spellings() {
        for (text, expected) in [
            ("const u = users.find((user) => user.id === order.user);", "1: user.id order.user"),
            ("users.some(function (u) { return id == u.id && u.active; })", "1: u.id id"),
            ("users\n.filter(\n({ id }) => id === wanted, // hot\n)", "2: id wanted"),
            ("seen.every(x => x !== y)", "1: x y"),
            ("for (const u of all()) if (u.id === id) return use(u);", "1: u.id id"),
            (
                "for (let i = n - 1; i >= 0; i--) { // hot\nconst s = a[i]\nif (s.c === r.c) {\nreturn f(s)\n}\n}",
                "3: s.c r.c",
            ),
            ("for (const u of users) {\nif (u.id !== id) continue; // hot\nuse(u);\nbreak;\n}", "2: u.id id"),
            ("while (i < a.length && a[i].id !== id) i++;", "1: a[i].id id"),
            ("for (const o of orders) { // hot\nwork(o);\n}", ""),
            (
                "for (const o of os)\nfor (const u of us) // hot\nif (u.id === o.user) add(o, u);",
                "3: u.id o.user",
            ),
        ] {
            assert_eq!(scan(text).unwrap_or_default(), expected, "{text}");
        }
    }

    #[test]
    fn a_loop_that_a_map_cannot_replace_is_no_search() {
        for text in [
            "for (const p of primes) if (n % p === zero) return false;",
            "for (let i = 0; i < n; i++) if (a[i] === b[i]) return i;",
            "for (let i = 0; i < n; i++) if (a[i] !== key) return false;",
            "for (let i = 0; i < n; i++) if (text[i] === '\\n') return i;",
            "for (let n = 0; ; n++) if (n === target) return n;",
            "for (const u of users) if (hash(u) === wanted) return u;",
            "for (const u of users) { send(u); if (u.id === id) break; }",
            "for (const u of users) { if (u.id === id) mine++; total += u.age; }",
            "for (let i = 0; i < n; i++) if (pixels[i] === from) pixels[i] = to;",
            "for (const ch of text) if (ch === separator) n++;",
            "while (pos < this.source.length && this.source[pos] !== quote) pos++;",
            "values.filter((value) => value === wanted).length",
            "users.find((u) => u.age > least)",
            "users.filter((u) => u.id !== id)",
            "users.find((u) => u.id === id || u.isAdmin)",
            "nodes.filter((node) => node.kind === Kind.Call)",
            "users.find((u) => u.id === id);\nwork(); // hot",
        ] {
            assert_eq!(scan(text), None, "{text}");
        }
    }
}
