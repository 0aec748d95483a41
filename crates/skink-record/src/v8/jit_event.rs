//! The names in V8's JIT events, which stand in for the log while it is silent:
//!
//! ```text
//! JS:<tier mark><function> <script>:<line>:<column>
//! JS:<WebAssembly function>-<index>-<tier>
//! RegExp:<source>     or     RegExp.<direction> src: '<source>' flags: '<flags>'
//! ```

use super::kinds;
use super::names::Names;
use crate::code::{Code, SourceFunction};

const BYTE_CODE: &str = "0";
const WASM_CODE: &str = "2";

/// Nothing, for code that the log has already described or that has a symbol.
pub fn code(code_type: &str, name: &str, names: &mut Names) -> Option<Code> {
    let (tag, text) = name.split_once(':')?;
    Some(match tag {
        "Builtin" | "BytecodeHandler" | "Callback" => return None,
        "RegExp" if text == kinds::LISTED_REGULAR_EXPRESSION => return None,
        "Stub" => kinds::stub(text.to_owned()),
        _ if tag.starts_with("RegExp") => {
            let quoted = text.strip_prefix(" '").and_then(|text| text.rsplit_once("' flags: "));
            kinds::regular_expression(quoted.map_or(text, |(source, _)| source))
        }
        _ if code_type == WASM_CODE => {
            kinds::webassembly(text.rsplitn(3, '-').last()?, text.ends_with("-turbofan"))
        }
        _ => {
            let (mark, text) = match code_type {
                BYTE_CODE => ("~", text.strip_prefix('~').unwrap_or(text)),
                _ => split_mark(text),
            };
            // A top level may come without a position.
            let text =
                if text.ends_with(|last: char| last.is_ascii_digit()) { text } else { text.trim_start() };
            kinds::javascript(SourceFunction::new(names.function(text)), mark)
        }
    })
}

fn split_mark(text: &str) -> (&str, &str) {
    let rest = text.strip_prefix('o').unwrap_or(text);
    let rest =
        rest.strip_prefix(['^', '+', '*']).map_or(text, |rest| rest.strip_prefix('\'').unwrap_or(rest));
    text.split_at(text.len() - rest.len())
}
