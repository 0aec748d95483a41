//! Recovers a function's original name.
//!
//! A source map names identifiers and not functions, so this finds the identifier from which the engine took the
//! name, and looks that up in the map. If that fails, the generated name is kept, since a wrong one would be worse.

use skink_profile::notes::ANONYMOUS;

use crate::header::{DECLARATORS, MODIFIERS, class_of_constructor, function_name};
use crate::mapping::{Mapping, Original};
use crate::tokens::{self, Token, is_in_word, words_before};

/// How many bytes before a function to search for its name, and for its class's name.
const NAME_REACH: usize = 200;
const CLASS_REACH: usize = 200_000;

const OTHER_KEYWORDS: [&str; 5] = ["function", "class", "this", "new", "return"];

/// `offset` is the function's position in the generated text, and `original` is the position that it maps to.
pub fn original_name(name: &str, offset: usize, original: Original, mapping: &Mapping) -> String {
    // A compiler keeps a decorated class in a variable of its own, such as `_classThis`.
    if name.starts_with('_')
        && let Some(class) = mapping.text_at(original).and_then(|(text, at)| class_of_constructor(text, at))
    {
        return class.to_owned();
    }
    // A name may have a prefix, as in `Shape.area` and `get size`.
    let (prefix, own) = name.split_at(name.trim_end_matches(is_in_word).len());
    let identifier = |word: &str| mapping.exact(word_for(word, offset, mapping.generated.as_str())?.start);
    let renamed = identifier(own).and_then(|found| name_at(found, mapping));
    let Some(renamed) = renamed else {
        // An engine's own names, such as `<static_initializer>`, end in no word.
        let may_rename = name == ANONYMOUS || !own.is_empty();
        let written = written_name(offset, original, mapping).filter(|written| may_rename && written != own);
        return written.unwrap_or_else(|| name.to_owned());
    };
    let part = |part: &str| {
        let word = part.strip_suffix('.')?;
        identifier(word)?.name.filter(|&name| name != renamed).map(|name| format!("{name}."))
    };
    prefix.split_inclusive('.').map(|own| part(own).unwrap_or_else(|| own.to_owned())).collect::<String>()
        + renamed
}

fn word_for<'t>(name: &str, offset: usize, text: &'t str) -> Option<Token<'t>> {
    let mut following = tokens::after(text, offset);
    if following.next().is_some_and(|word| word.text == "class")
        && let Some(word) = following.next().filter(|word| word.text == name)
    {
        return Some(word);
    }
    let is_constructor = tokens::before(text, offset).next().is_some_and(|word| word.text == "constructor");
    let names_a_class = |word: &Token| {
        tokens::before(text, word.start).next().is_some_and(|token| token.text == "class")
            || tokens::after(text, word.end()).take(2).map(|token| token.text).eq(["=", "class"])
    };
    let mut words = words_before(text, offset, if is_constructor { CLASS_REACH } else { NAME_REACH });
    words.find(|word| word.text == name && (!is_constructor || names_a_class(word)))
}

/// If the map has no name there, the word is read from the original text.
fn name_at<'m>(original: Original<'m>, mapping: &'m Mapping) -> Option<&'m str> {
    original.name.or_else(|| {
        let (text, offset) = mapping.text_at(original)?;
        let mut after = tokens::after(text, offset);
        let word = after.next().filter(|word| word.start == offset && word.is_word())?;
        // The `get` of a property descriptor is mapped to the keyword in `get size()`.
        let is_accessor = ["get", "set"].contains(&word.text) && after.next().is_some_and(|it| it.is_word());
        let is_keyword =
            MODIFIERS.iter().chain(&DECLARATORS).chain(&OTHER_KEYWORDS).any(|&it| it == word.text);
        (!is_keyword && !is_accessor).then_some(word.text)
    })
}

/// A compiler may drop a function's name or make one up. The original still shows what the author called it.
fn written_name(offset: usize, original: Original, mapping: &Mapping) -> Option<String> {
    let (text, original_offset) = mapping.text_at(original)?;
    // An alignment cannot tell which of two parentheses a tool added, and then leads to the first parameter.
    let parenthesis = tokens::before(text, original_offset)
        .next()
        .filter(|token| token.text == "(" && mapping.is_alignment());
    let name = function_name(text, original_offset).or_else(|| function_name(text, parenthesis?.start));
    name.filter(|_| is_for_header(offset, original, mapping))
}

/// Whether the mapping is for the function at `offset` itself, and not for other code that comes before it in the line.
pub fn is_for_header(offset: usize, original: Original, mapping: &Mapping) -> bool {
    let (line, column) = original.generated;
    let between = mapping
        .generated
        .offset(line, column)
        .and_then(|start| mapping.generated.as_str().get(start..offset));
    between.is_none_or(|between| !between.contains(['{', '}', ')', ',', ';', '>']))
}
