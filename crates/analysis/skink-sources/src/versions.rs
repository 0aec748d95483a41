//! Gives each version of a file a name of its own, so that a file and a line always stand for one text.

use std::collections::BTreeMap;
use std::rc::Rc;

use crate::disk::has_same_lines;
use crate::text::Text;

/// The text that the lines of one file in the profile refer to.
pub struct Version<'a> {
    /// It is `None` if the text is not known.
    pub text: Option<Rc<Text<'a>>>,
    /// How many lines come before the text's first.
    pub line_offset: u32,
    /// Whether the file on disk has this text.
    pub is_on_disk: bool,
    /// The script that led to this version, by the file name that its functions had before mapping.
    pub script: String,
}

/// By the file's name in the profile.
#[derive(Default)]
pub struct Versions<'a>(BTreeMap<String, Version<'a>>);

impl<'a> Versions<'a> {
    /// Returns the name for this version of the file. The first version gets the plain name, and any other a hash
    /// suffix.
    pub fn add(&mut self, file: &str, version: Version<'a>) -> String {
        let name = match self.0.get(file) {
            Some(first) if !first.is_same_as(&version) => {
                if version.script.strip_prefix(file).is_some_and(|rest| rest.starts_with('#')) {
                    version.script.clone()
                } else {
                    let identity = version.text.as_ref().map_or(&*version.script, |text| text.as_str());
                    format!("{file}#{:08x}", crc32fast::hash(identity.as_bytes()))
                }
            }
            _ => file.to_owned(),
        };
        self.0.entry(name.clone()).or_insert(version);
        name
    }

    pub fn get(&self, file: &str) -> Option<&Version<'a>> {
        self.0.get(file)
    }
}

impl Version<'_> {
    fn is_same_as(&self, other: &Version) -> bool {
        let Some((own, others)) = self.text.as_ref().zip(other.text.as_ref()) else {
            // Bundles that are shipped without their sources may well share one.
            return self.script == other.script || (self.text.is_none() && other.text.is_none());
        };
        let (own, others) = (own.as_str(), others.as_str());
        self.line_offset == other.line_offset
            && ((self.is_on_disk && other.is_on_disk)
                || has_same_lines(own, others)
                || has_same_lines(others, own))
    }
}
