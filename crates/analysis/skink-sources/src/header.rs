//! Reads a function's name from the text around its parameters, following JavaScript's naming rules.

use crate::tokens::{self, Token, matching};

pub const MODIFIERS: [&str; 9] =
    ["export", "default", "async", "static", "public", "private", "protected", "override", "readonly"];
pub const DECLARATORS: [&str; 3] = ["const", "let", "var"];
/// These come before a parenthesis without being a function's name.
pub const STATEMENTS: [&str; 9] =
    ["if", "for", "while", "switch", "catch", "with", "return", "yield", "await"];

/// How many tokens a list of parameters may have.
const MAX_PARAMETER_TOKENS: usize = 1000;

/// `offset` is at the function's start, its name or its parameters. Returns `None` if no function is there, or if it has
/// no name.
pub fn function_name(text: &str, offset: usize) -> Option<String> {
    let parameters = parameters_at(text, offset)?;
    let mut before = tokens::before(text, parameters).peekable();
    if before.next_if(|token| token.text == ">").is_some() {
        skip_type_parameters(&mut before, ">", "<")?;
    }
    let is_name = |token: &Token| {
        token.is_word()
            && !["function", "async", "default"].contains(&token.text)
            && !STATEMENTS.contains(&token.text)
    };
    if let Some(name) = before.next_if(is_name) {
        return match before.next().map(|token| token.text) {
            _ if name.text == "constructor" => None,
            Some(accessor @ ("get" | "set")) => Some(format!("{accessor} {}", name.text)),
            _ => Some(name.text.to_owned()),
        };
    }
    let before = before.skip_while(|token| ["*", "function", "async"].contains(&token.text));
    assigned_name(text, before).map(str::to_owned)
}

/// Like [`function_name`], but as V8 infers it: `Till.prototype.total = function () {}` is `Till.total`.
pub fn inferred_name(text: &str, offset: usize) -> Option<String> {
    let mut name = function_name(text, offset)?;
    let mut before = tokens::before(text, offset).skip_while(|token| ["*", "function"].contains(&token.text));
    if before.next().is_some_and(|token| token.text == "=") && before.next().is_some() {
        while before.next().is_some_and(|token| token.text == ".")
            && let Some(owner) = before.next().filter(Token::is_word)
        {
            if !["prototype", "this"].contains(&owner.text) {
                name = format!("{}.{name}", owner.text);
            }
        }
    }
    Some(name)
}

/// The name of the class whose constructor starts, or has its parameters, at `offset`.
pub fn class_of_constructor(text: &str, offset: usize) -> Option<&str> {
    let mut before = tokens::before(text, parameters_at(text, offset)?);
    before.next().filter(|token| token.text == "constructor")?;
    let mut depth = 1;
    before.find(|token| {
        depth += i32::from(token.text == "}") - i32::from(token.text == "{");
        depth == 0
    })?;
    let keyword =
        before.take_while(|token| ![";", "{", "}"].contains(&token.text)).find(|it| it.text == "class")?;
    let name = tokens::after(text, keyword.end()).next()?;
    (name.is_word() && !["extends", "implements"].contains(&name.text)).then_some(name.text)
}

/// Whether the function whose parameters are at `offset` is the first argument of a helper that sets its name.
pub fn is_named_by_helper(text: &str, offset: usize) -> bool {
    let before = tokens::before(text, offset);
    skip_naming_helper(before.skip_while(|token| ["*", "function", "async"].contains(&token.text))).is_some()
}

/// A bundler numbers the helper if it has several copies.
fn skip_naming_helper<'t, I: Iterator<Item = Token<'t>>>(mut before: I) -> Option<I> {
    let (parenthesis, callee) = (before.next()?, before.next()?);
    (parenthesis.text == "(" && ["__name", "__setFunctionName"].contains(&unnumbered(callee.text)))
        .then_some(before)
}

pub fn unnumbered(name: &str) -> &str {
    name.trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '$')
}

/// The offset of the opening parenthesis, or of an arrow function's only parameter.
fn parameters_at(text: &str, offset: usize) -> Option<usize> {
    let is_prefix =
        |token: &Token| MODIFIERS.contains(&token.text) || ["function", "*"].contains(&token.text);
    let mut after = tokens::after(text, offset).take(MAX_PARAMETER_TOKENS).skip_while(is_prefix).peekable();
    if let Some(word) = after.next_if(Token::is_word) {
        if after.peek()?.text == "=>" {
            return Some(word.start);
        }
        after.next_if(|token| token.is_word() && ["get", "set"].contains(&word.text));
    }
    if after.next_if(|token| token.text == "<").is_some() {
        skip_type_parameters(&mut after, "<", ">")?;
    }
    let opening = after.next().filter(|token| token.text == "(")?;
    matching(&mut after, 1)?;
    ["{", "=>", ":"].contains(&after.next()?.text).then_some(opening.start)
}

fn skip_type_parameters<'t>(
    tokens: &mut impl Iterator<Item = Token<'t>>,
    first: &str,
    last: &str,
) -> Option<()> {
    let mut depth = 1;
    tokens.find_map(|token| {
        depth += i32::from(token.text == first) - i32::from(token.text == last);
        (depth == 0).then_some(())
    })
}

/// The variable, field or property that a function is the value of. `before` are the tokens before the function.
fn assigned_name<'t>(text: &str, before: impl Iterator<Item = Token<'t>> + Clone) -> Option<&'t str> {
    let mut before = skip_naming_helper(before.clone()).unwrap_or(before);
    let operator = before.next()?;
    match operator.text {
        "default" => Some(operator.text),
        "=" => {
            annotated_name(text, before.clone()).or_else(|| Some(before.next().filter(Token::is_word)?.text))
        }
        ":" => {
            let key = before.next().filter(Token::is_word)?;
            ["{", ","].contains(&before.next()?.text).then_some(key.text)
        }
        _ => None,
    }
}

/// The name in `NAME: Type`, if that is what `before` begins with.
fn annotated_name<'t>(text: &str, before: impl Iterator<Item = Token<'t>>) -> Option<&'t str> {
    let (mut before, mut depth) = (before.peekable(), 0);
    while let Some(token) = before.next() {
        depth += token.nesting() + i32::from(token.text == "<") - i32::from(token.text == ">");
        if depth == 0 && token.text == ":" {
            return Some(before.find(|token| !["?", "!"].contains(&token.text)).filter(Token::is_word)?.text);
        }
        let begins_line = before.peek().is_none_or(|next| text[next.end()..token.start].contains('\n'));
        let begins_declaration = [";", ",", "="].contains(&token.text) || DECLARATORS.contains(&token.text);
        if depth > 0 || (depth == 0 && (begins_line || begins_declaration || token.text == "{")) {
            break;
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_function_has_the_name_that_javascript_gives_it() {
        for (text, name) in [
            ("|export async function* f<T>(a: T): T {", Some("f")),
            ("function f<T extends A<B>>|(a = g(')')) {", Some("f")),
            ("function |f() {", Some("f")),
            ("class A { |static async m(a) {", Some("m")),
            ("class A { |get area(): number {", Some("get area")),
            ("class A { #m|() {", Some("#m")),
            ("class A { |constructor() {", None),
            ("class A {\n  size: number\n  field = |async (a) => a", Some("field")),
            ("const f = |a => a", Some("f")),
            ("const f: ns.Handler<A, B> = |<T>(a: T) => a", Some("f")),
            ("const f: (a: A) => B = function |(a) {", Some("f")),
            ("let a: T = 1, f = |() => 1", Some("f")),
            ("const f = /* @__PURE__ */ __name(|(a) => a, 'f')", Some("f")),
            ("x = { a: 1, f: __name2(function|() {", Some("f")),
            ("|export default function (a) {", Some("default")),
            ("export default |(a) => a", Some("default")),
            ("x = a ? b : |() => 1", None),
            ("const f = list.map(|(a) => a)", None),
            ("const f = |g(function () {});", None),
            ("|if (a) {", None),
            ("return |(a) => a", None),
            ("|const f = () => 1", None),
        ] {
            let found = function_name(&text.replace('|', ""), text.find('|').unwrap());
            assert_eq!(found.as_deref(), name, "{text}");
        }
    }
}
