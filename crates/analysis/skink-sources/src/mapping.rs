//! One script's source map, which gives the original position for a generated one.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::SystemTime;

use oxc_sourcemap::{SourceMap, Token};
use skink_files::Owners;

use crate::align::align;
use crate::disk::is_unmodified;
use crate::locate::source_file;
use crate::text::Text;

/// A position without a column is not mapped in a line longer than this, which could come from anywhere in the
/// source.
const LONGEST_PLAIN_LINE: usize = 500;

pub struct Mapping<'a> {
    pub generated: Rc<Text<'a>>,
    pub decoded: Rc<DecodedMap>,
}

/// The part of a mapping that is expensive to build, and that later profiles of the same script can reuse.
pub struct DecodedMap {
    /// It is `None` if the tokens come from aligning the text with its file.
    map: Option<(SourceMap<'static>, SourceSearch)>,
    /// In the order of the generated text.
    tokens: Vec<Token>,
    sources: Vec<Source>,
}

/// Where a map's sources are, and which files may be read for those that it does not hold.
pub struct SourceSearch {
    /// The map's own folder, and then any others that may be in a webpack project.
    pub folders: Vec<PathBuf>,
    pub owners: Owners,
    pub unmodified_since: SystemTime,
}

/// One source of a map. A bundle has thousands, so each is resolved only when a position leads to it.
#[derive(Default)]
struct Source {
    file: OnceCell<Option<String>>,
    text: OnceCell<Option<Rc<Text<'static>>>>,
}

/// A position in an original source. Lines and columns count from 0.
#[derive(Clone, Copy)]
pub struct Original<'a> {
    pub file: &'a str,
    /// The file's index in the map.
    pub source: u32,
    pub line: u32,
    pub column: u32,
    pub name: Option<&'a str>,
    /// Where the mapping begins in the generated text.
    pub generated: (u32, u32),
}

fn start(token: &Token) -> (u32, u32) {
    (token.get_dst_line(), token.get_dst_col())
}

/// `tokens` are those of one generated line, which a printer may have made from several. So a position without a token of its
/// own only has an original if the tokens around it come from the same line.
fn aligned_token(tokens: &[Token], column: Option<u32>) -> Option<&Token> {
    let last = tokens.len().checked_sub(1)?;
    let (before, after) = column.map_or((0, last), |column| {
        let begun = tokens.partition_point(|token| token.get_dst_col() <= column);
        (begun.saturating_sub(1), tokens.partition_point(|token| token.get_dst_col() < column).min(last))
    });
    // What a tool adds, such as the object that an import is read from, comes before the author's token.
    (tokens[before].get_src_line() == tokens[after].get_src_line())
        .then(|| &tokens[column.map_or(before, |_| after)])
}

impl<'a> Mapping<'a> {
    /// An error continues the sentence "The source map of FILE".
    pub fn decode(generated: Rc<Text<'a>>, json: &str, search: SourceSearch) -> Result<Self, String> {
        // Some servers prepend a line that keeps the map from being run as a script.
        let json = json.trim_start_matches('\u{feff}');
        let json =
            if json.starts_with(")]}'") { json.split_once('\n').map_or("", |(_, rest)| rest) } else { json };
        let map =
            SourceMap::from_json_string(json).map_err(|error| format!("is broken: {error}"))?.into_owned();
        let mut tokens = Vec::from_iter(map.get_tokens());
        tokens.sort_by_key(start);
        // A map that was left over from another build would blame the wrong functions.
        let outside = tokens.chunk_by(|a, b| a.get_dst_line() == b.get_dst_line()).map(|line| {
            let width = generated.width(line[0].get_dst_line());
            line.iter().filter(|token| width.is_none_or(|width| token.get_dst_col() as usize > width)).count()
        });
        if tokens.is_empty() {
            return Err("is empty".to_owned());
        } else if outside.sum::<usize>() > 2 + tokens.len() / 20 {
            return Err("is for another version of it".to_owned());
        }
        let sources = map.get_sources().map(|_| Source::default()).collect();
        Ok(Mapping { generated, decoded: Rc::new(DecodedMap { map: Some((map, search)), tokens, sources }) })
    }

    /// Returns `None` if the text does not resemble the file's.
    pub fn by_alignment(generated: Rc<Text<'a>>, file: String, original: Text<'static>) -> Option<Self> {
        let matches = align(&generated, &original)?.into_iter();
        let tokens =
            matches.map(|(from, to)| Token::new(from.0, from.1, to.0, to.1, Some(0), None)).collect();
        let source = Source { file: Some(file).into(), text: Some(Rc::new(original)).into() };
        Some(Mapping { generated, decoded: Rc::new(DecodedMap { map: None, tokens, sources: vec![source] }) })
    }

    pub fn is_alignment(&self) -> bool {
        self.decoded.map.is_none()
    }

    pub fn original(&self, line: u32, column: Option<u32>) -> Option<Original<'_>> {
        let tokens =
            &self.decoded.tokens[self.decoded.tokens.partition_point(|token| token.get_dst_line() < line)..];
        let tokens = &tokens[..tokens.partition_point(|token| token.get_dst_line() == line)];
        let token = match column {
            _ if self.is_alignment() => aligned_token(tokens, column),
            Some(column) => tokens[..tokens.partition_point(|token| token.get_dst_col() <= column)].last(),
            None if self.generated.width(line)? > LONGEST_PLAIN_LINE => None,
            None => tokens.first(),
        };
        self.of_token(token?)
    }

    /// Returns the original position of a mapping that begins exactly at `offset`.
    pub fn exact(&self, offset: usize) -> Option<Original<'_>> {
        let wanted = self.generated.position(offset);
        let own =
            self.decoded.tokens[self.decoded.tokens.partition_point(|token| start(token) < wanted)..].iter();
        own.take_while(|token| start(token) == wanted)
            .filter_map(|token| self.of_token(token))
            .max_by_key(|it| it.name.is_some())
    }

    /// The start of the map's source, if it has just one.
    pub fn only_source(&self) -> Option<Original<'_>> {
        self.of_token(&Token::new(0, 0, 0, 0, (self.decoded.sources.len() == 1).then_some(0), None))
    }

    /// The map's own copy of the source, or else the file if it has not been modified.
    pub fn text_of(&self, original: Original) -> Option<&Rc<Text<'static>>> {
        let read = || {
            let ((map, search), path) = (self.decoded.map.as_ref()?, Path::new(original.file));
            let contents = match map.get_source_content(original.source) {
                Some(contents) => contents.to_owned(),
                None if is_unmodified(path, search.unmodified_since) => search.owners.read_text(path).ok()?,
                None => return None,
            };
            Some(Rc::new(Text::of_file(contents)))
        };
        self.decoded.sources[original.source as usize].text.get_or_init(read).as_ref()
    }

    /// The original's text, and its offset there.
    pub fn text_at(&self, original: Original) -> Option<(&str, usize)> {
        let text = self.text_of(original)?;
        Some((text.as_str(), text.offset(original.line, original.column)?))
    }

    fn of_token(&self, token: &Token) -> Option<Original<'_>> {
        let source = token.get_source_id()?;
        let find = || {
            let (map, search) = self.decoded.map.as_ref()?;
            Some(source_file(
                map.get_source(source)?,
                map.get_source_root().unwrap_or_default(),
                &search.folders,
            ))
        };
        Some(Original {
            file: self.decoded.sources.get(source as usize)?.file.get_or_init(find).as_deref()?,
            source,
            line: token.get_src_line(),
            column: token.get_src_col(),
            name: token.get_name_id().and_then(|name| self.decoded.map.as_ref()?.0.get_name(name)),
            generated: start(token),
        })
    }
}
