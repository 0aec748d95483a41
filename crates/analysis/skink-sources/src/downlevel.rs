//! Recognizes the functions into which a compiler moves the body of an `async` function or a generator.
//!
//! For an older language version, `async function f() { … }` becomes
//! `function f() { return __awaiter(this, void 0, void 0, function* () { … }); }`. The author's code runs in the inner
//! function, which has no name and no mapping of its own.

use crate::header::{STATEMENTS, unnumbered};
use crate::tokens::{self, Token, matching};

/// The helpers of TypeScript and esbuild.
const HELPERS: [&str; 4] = ["__awaiter", "__generator", "__asyncGenerator", "__async"];
/// The tokens of the arguments that these helpers get before the function.
const HELPER_ARGUMENTS: [&str; 6] = ["this", "arguments", "null", "void", "0", ","];

/// Both offsets are those of a function's parameters. Returns `None` if the author wrote the function at `offset`.
pub fn written_function(text: &str, offset: usize) -> Option<usize> {
    std::iter::successors(enclosing(text, offset), |&offset| enclosing(text, offset)).last()
}

/// Returns the offset of the function that does nothing but pass the one at `offset` to a helper.
fn enclosing(text: &str, offset: usize) -> Option<usize> {
    let mut before = tokens::before(text, offset).peekable();
    before.next_if(|token| token.is_word() && token.text != "function");
    let is_generator = before.next_if(|token| token.text == "*").is_some();
    before.next_if(|token| token.text == "function")?;
    let last_comma = before.next_if(|token| token.text == ",")?;
    let call = matching(&mut before, -1)?;

    // The callee is `helper`, `tslib.helper` or `(0, tslib.helper)`.
    let is_parenthesized = before.next_if(|token| token.text == ")").is_some();
    let callee = before.next()?;
    if is_parenthesized {
        matching(&mut before, -1)?;
    } else if before.next_if(|token| token.text == ".").is_some() {
        before.next();
    }
    // A minifier renames the helper, and then only its arguments show what it is.
    let arguments = &text[call.end()..last_comma.start];
    let is_minified_helper = is_generator
        && arguments.contains(',')
        && tokens::after(arguments, 0).all(|token| HELPER_ARGUMENTS.contains(&token.text));
    if !HELPERS.contains(&unnumbered(callee.text)) && !is_minified_helper {
        return None;
    }

    if before.next_if(|token| token.text == "return").is_some() {
        matching(&mut before, -1).filter(|token| token.text == "{")?;
    } else if before.peek()?.text != "=>" {
        return None;
    }
    if before.next_if(|token| token.text == "=>").is_some()
        && let Some(parameter) = before.next_if(Token::is_word)
    {
        return Some(parameter.start);
    }
    before.next_if(|token| token.text == ")")?;
    let parameters = matching(&mut before, -1)?;
    before
        .next()
        .is_none_or(|token| token.text == "return" || !STATEMENTS.contains(&token.text))
        .then_some(parameters.start)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `|` marks the function that is asked about, and `^` the answer.
    #[test]
    fn a_body_belongs_to_the_function_that_passes_it_to_a_helper() {
        for marked in [
            "function f^(a = g(')')) {\n  return __awaiter(this, void 0, void 0, function* |() {",
            "m^() { var _a; return (0, tslib_1.__awaiter)(this, arguments, void 0, function* |(a = 1) {",
            "f = ^(...a) => tslib_1.__awaiter(void 0, [...a], void 0, function* |() {",
            "f=^a=>__async2(null,null,function*|(){",
            "function f^(){return t(this,null,function*|(){",
            "function f^() { return __asyncGenerator(this, arguments, function* f_1|() {",
            "f = function ^() { return __awaiter(this, void 0, void 0, function () {\n var x;\n return __generator(this, function |(_a) {",
            "function f() { return co.call(this, function* |() {",
            "function f() { return list.reduce(null, 0, function |() {",
            "function f() { if (a) { return __async(this, null, function* |() {",
            "const done = __async(this, null, function* |() {",
        ] {
            let offset = marked.replace('^', "").find('|').unwrap();
            assert_eq!(
                written_function(&marked.replace(['^', '|'], ""), offset),
                marked.find('^'),
                "{marked}"
            );
        }
    }
}
