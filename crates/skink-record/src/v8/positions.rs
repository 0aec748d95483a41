//! The three tables of a `code-source-info` record:
//!
//! ```text
//! positions   C<code offset> O<script offset> [I<inlined call>] ...
//! calls       F[<function>]  O<script offset> [I<inlined call>] ...
//! functions   S<address of its SharedFunctionInfo> ...
//! ```

use std::rc::Rc;

use crate::code::{Inlined, LazyPositions, Position, Positions, SourceFunction};

/// The functions are looked up now, since their addresses will change.
pub fn defer(
    [positions, calls, functions]: [&str; 3],
    own_function: Rc<SourceFunction>,
    function_at: impl Fn(u64) -> Option<Rc<SourceFunction>>,
) -> LazyPositions {
    let functions: Vec<_> =
        functions.split('S').skip(1).map(|address| function_at(parse_address(address)?)).collect();
    let (positions, calls) = (positions.to_owned(), calls.to_owned());
    LazyPositions::new(Box::new(move || parse(&positions, &calls, &functions, &own_function)))
}

fn parse(
    positions: &str,
    calls: &str,
    functions: &[Option<Rc<SourceFunction>>],
    own_function: &Rc<SourceFunction>,
) -> Option<Positions> {
    let call = |item: &str| {
        let (index, called_at) = split_item(item)?;
        let function = match index {
            // A function that is inlined into itself has no index.
            "" => Some(own_function.clone()),
            index => functions.get(index.parse::<usize>().ok()?)?.clone(),
        };
        Some(Inlined { function, called_at })
    };
    let entry =
        |item: &str| split_item(item).and_then(|(offset, position)| Some((offset.parse().ok()?, position)));
    let mut entries: Vec<(u32, Position)> = positions.split('C').skip(1).map(entry).collect::<Option<_>>()?;
    // The exits of deoptimized frames follow the last entry and have none of their own. Such a frame was
    // probably not in that inlined function.
    if let Some((_, last)) = entries.last_mut().filter(|(_, last)| last.inside.is_some()) {
        *last = Position { script_offset: None, inside: None };
    }
    Positions::new(entries, calls.split('F').skip(1).map(call).collect::<Option<_>>()?)
}

fn split_item(item: &str) -> Option<(&str, Position)> {
    let (head, position) = item.split_once('O')?;
    let (offset, inside) = match position.split_once('I') {
        Some((offset, inside)) => (offset, Some(inside.parse().ok()?)),
        None => (position, None),
    };
    // -1 is "no position".
    Some((head, Position { script_offset: offset.parse::<i32>().ok()?.try_into().ok(), inside }))
}

pub fn parse_address(text: &str) -> Option<u64> {
    u64::from_str_radix(text.strip_prefix("0x")?, 16).ok()
}
