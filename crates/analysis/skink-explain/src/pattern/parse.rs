//! Parses a regular expression, as far as its backtracking depends on that.

use std::ops::Range;

/// A set of characters, with a bit for each ASCII one. Bit 0 stands for all others.
pub type Set = u128;

const DIGITS: Set = span(b'0', b'9');
const WORD: Set = DIGITS | span(b'a', b'z') | span(b'A', b'Z') | 1 << b'_';
const SPACE: Set = span(b'\t', b'\r') | 1 << b' ';
const MAX_DEPTH: usize = 50;
/// A repetition that may run this often counts as unbounded.
const MANY: u32 = 20;

const fn span(first: u8, last: u8) -> Set {
    Set::MAX << first & Set::MAX >> (127 - last)
}

pub enum Node {
    One(Set),
    /// `^`.
    Start,
    /// Anything else that can fail without consuming text, and a back reference.
    Check,
    Sequence(Vec<Node>),
    Choice(Vec<Node>),
    Repeat {
        body: Box<Node>,
        is_optional: bool,
        is_unbounded: bool,
        text: Range<usize>,
    },
}

/// Returns `None` for a pattern that is cut short or nested too deeply.
pub fn parse(pattern: &str) -> Option<Node> {
    let mut parser = Parser { pattern, rest: pattern };
    parser.choice(0).filter(|_| parser.rest.is_empty())
}

struct Parser<'a> {
    pattern: &'a str,
    rest: &'a str,
}

fn single(letter: char) -> Set {
    if letter.is_ascii() { 1 << letter as u32 } else { 1 }
}

impl<'a> Parser<'a> {
    fn offset(&self) -> usize {
        self.pattern.len() - self.rest.len()
    }

    fn eat(&mut self, text: &str) -> bool {
        self.rest.strip_prefix(text).map(|rest| self.rest = rest).is_some()
    }

    fn next(&mut self) -> Option<char> {
        let letter = self.rest.chars().next()?;
        self.rest = &self.rest[letter.len_utf8()..];
        Some(letter)
    }

    fn until(&mut self, end: char) -> Option<&'a str> {
        let (inside, rest) = self.rest.split_once(end)?;
        self.rest = rest;
        Some(inside)
    }

    fn choice(&mut self, depth: usize) -> Option<Node> {
        let mut options = Vec::new();
        while depth < MAX_DEPTH && (options.is_empty() || self.eat("|")) {
            let mut parts = Vec::new();
            while !self.rest.is_empty() && !self.rest.starts_with(['|', ')']) {
                match self.repeated(depth)? {
                    Node::Sequence(inner) => parts.extend(inner),
                    part => parts.push(part),
                }
            }
            options.push(Node::Sequence(parts));
        }
        if options.len() > 1 { Some(Node::Choice(options)) } else { options.pop() }
    }

    fn repeated(&mut self, depth: usize) -> Option<Node> {
        let (start, body) = (self.offset(), self.atom(depth)?);
        let is_counted =
            self.rest.strip_prefix('{').is_some_and(|it| it.starts_with(|c: char| c.is_ascii_digit()));
        let (is_optional, is_unbounded) = match () {
            _ if self.eat("*") => (true, true),
            _ if self.eat("+") => (false, true),
            _ if self.eat("?") => (true, false),
            _ if is_counted => {
                let bounds = &self.until('}')?[1..];
                let most = bounds.split_once(',').map(|(_, most)| most.parse().unwrap_or(MANY));
                (bounds.starts_with('0'), most.is_some_and(|most| most >= MANY))
            }
            _ => return Some(body),
        };
        self.eat("?");
        Some(Node::Repeat { body: Box::new(body), is_optional, is_unbounded, text: start..self.offset() })
    }

    fn atom(&mut self, depth: usize) -> Option<Node> {
        Some(match self.next()? {
            '^' => Node::Start,
            '$' => Node::Check,
            '.' => Node::One(!(single('\n') | single('\r'))),
            '[' => Node::One(self.class()?),
            '\\' if self.rest.starts_with(|it| matches!(it, 'b' | 'B' | 'k' | '1'..='9')) => {
                self.next();
                Node::Check
            }
            '\\' => Node::One(self.escape()?),
            '(' => {
                let looks_around = ["?=", "?!", "?<=", "?<!"].into_iter().any(|start| self.eat(start));
                if !looks_around && self.eat("?") {
                    self.until(if self.rest.starts_with('<') { '>' } else { ':' })?;
                }
                let inside = self.choice(depth + 1).filter(|_| self.eat(")"))?;
                if looks_around { Node::Check } else { inside }
            }
            letter => Node::One(single(letter)),
        })
    }

    fn escape(&mut self) -> Option<Set> {
        Some(match self.next()? {
            'd' => DIGITS,
            'D' => !DIGITS,
            'w' => WORD,
            'W' => !WORD,
            's' => SPACE,
            'S' => !SPACE,
            'n' => single('\n'),
            'r' => single('\r'),
            't' => single('\t'),
            // Unicode's properties are not looked up, so they overlap only with what lies beyond ASCII.
            'p' | 'P' | 'u' if self.rest.starts_with('{') => self.until('}').map(|_| 1)?,
            kind @ ('x' | 'u') => {
                let (digits, rest) = self.rest.split_at_checked(if kind == 'x' { 2 } else { 4 })?;
                self.rest = rest;
                char::from_u32(u32::from_str_radix(digits, 16).ok()?).map_or(1, single)
            }
            letter => single(letter),
        })
    }

    fn class(&mut self) -> Option<Set> {
        let (is_negated, mut set) = (self.eat("^"), 0);
        while !self.eat("]") {
            let first = self.member()?;
            set |= first;
            if !self.rest.starts_with("-]") && self.eat("-") {
                let last = self.member()?;
                let [from, to] = [first, last].map(|it| it.trailing_zeros() as u8);
                set |= match (first.is_power_of_two() && last.is_power_of_two(), from, to) {
                    (false, ..) => last | single('-'),
                    (true, 0, 0) => 1,
                    (true, _, 0) => span(from, 127) | 1,
                    (true, ..) => span(from, to),
                };
            }
        }
        Some(if is_negated { !set | 1 } else { set })
    }

    fn member(&mut self) -> Option<Set> {
        if self.eat("\\") { self.escape() } else { self.next().map(single) }
    }
}
