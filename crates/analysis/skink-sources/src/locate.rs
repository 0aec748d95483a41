//! Finds a script's source map, and the files that the map names. URLs are resolved as ECMA-426 specifies.

use std::path::{Component, Path, PathBuf};

use base64_simd::forgiving_decode_to_vec;
use percent_encoding::percent_decode_str;
use skink_files::{Owners, in_target_root};
use skink_os::script_path;

use crate::tokens;

pub struct MapFile {
    pub json: String,
    /// It is `None` for a `data:` URL.
    pub path: Option<PathBuf>,
}

/// Returns the URL in the last `sourceMappingURL` comment, if only comments follow it. So one inside a string does
/// not count.
pub fn reference(script: &str) -> Option<&str> {
    for line in script.lines().rev().map(str::trim) {
        if let Some((before, url)) = line.rsplit_once("sourceMappingURL=")
            && let Some(before) = before.trim_end().strip_suffix(['#', '@'])
            && (before.ends_with("//") || before.ends_with("/*"))
        {
            let url = if before.ends_with("/*") { url.strip_suffix("*/")? } else { url };
            return Some(url.trim()).filter(|url| !url.is_empty() && !url.contains(['"', '`', '\'']));
        } else if tokens::after(line, 0).next().is_some() {
            break;
        }
    }
    None
}

/// Like [`reference`], for a text that a loader may have wrapped in a function.
pub fn reference_in_wrapper(script: &str) -> Option<&str> {
    reference(script).or_else(|| reference(script.trim_end().trim_end_matches(['}', ')', ';', ' '])))
}

/// Whether nothing but comments and a wrapper's closing brackets follow the last mention of `url`. An engine reports a
/// comment wherever it is, even one that ends another file in the middle of a concatenated bundle.
pub fn is_last_comment(url: &str, script: &str) -> bool {
    const NEEDLE_BYTES: usize = 256;
    let start = memchr::memmem::rfind(script.as_bytes(), &url.as_bytes()[..url.len().min(NEEDLE_BYTES)]);
    // An embedder can also give the engine a URL that is not in the text.
    let next_line = start.and_then(|start| script[start..].split_once('\n')).map_or("", |(_, rest)| rest);
    tokens::after(next_line, 0).all(|token| ["}", ")", ";"].contains(&token.text))
}

/// Whether the URL stands for a file that is not there.
pub fn is_missing(url: &str, folder: Option<&Path>) -> bool {
    !has_scheme(url) && path_of(url, folder).is_some_and(|path| !in_target_root(&path).exists())
}

/// `folder` is what a relative URL is relative to. An error continues the sentence "The source map of FILE".
pub fn read(url: &str, folder: Option<&Path>, owners: Owners) -> Result<MapFile, String> {
    if let Some((kind, data)) = url.strip_prefix("data:").and_then(|rest| rest.split_once(',')) {
        let data = std::borrow::Cow::from(percent_decode_str(data));
        let bytes = if kind.to_ascii_lowercase().ends_with(";base64") {
            forgiving_decode_to_vec(&data).map_err(|_| "is broken: it is not Base64")?
        } else {
            data.into_owned()
        };
        let json = String::from_utf8(bytes)
            .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned());
        return Ok(MapFile { json, path: None });
    }
    if has_scheme(&script_path(url)) {
        return Err(format!("is at {url}, and Skink fetches none"));
    }
    let path = path_of(url, folder)
        .filter(|path| in_target_root(path).exists())
        .ok_or_else(|| format!("is missing: there is no {url}"))?;
    let json = owners
        .read_text(&path)
        .map_err(|error| format!("cannot be read from {}: {error}", path.display()))?;
    Ok(MapFile { json, path: Some(path) })
}

/// Resolves a map's source to a path, or returns its URL if that names no local file. `folders` are the map's own,
/// followed by any others that may be in a webpack project.
pub fn source_file(source: &str, root: &str, folders: &[PathBuf]) -> String {
    let url = if root.is_empty() || has_scheme(source) || source.starts_with('/') {
        source.to_owned()
    } else {
        format!("{}/{source}", root.strip_suffix('/').unwrap_or(root))
    };
    let path = if has_scheme(&script_path(&url)) {
        webpack_files(&url, folders).next()
    } else {
        path_of(&url, folders.first().map(PathBuf::as_path))
    };
    path.map_or(url, |path| path.to_string_lossy().into_owned())
}

/// The path from the project's folder in a name such as `webpack://@scope/name/./src/a.js?1f2e`.
pub fn webpack_path(url: &str) -> Option<&str> {
    let rest = url.strip_prefix("webpack://").or_else(|| url.strip_prefix("webpack-internal://"))?;
    let rest = rest.split('?').next()?;
    let after_namespace = || rest.splitn(if rest.starts_with('@') { 3 } else { 2 }, '/').last();
    let relative = ["/./", "/../"].iter().filter_map(|start| rest.find(start)).min();
    relative.map(|slash| &rest[slash + 1..]).or_else(after_namespace)
}

/// The files that a webpack name may stand for, the likeliest first. The project's folder is at or above one of `folders`.
pub fn webpack_files(url: &str, folders: &[PathBuf]) -> impl Iterator<Item = PathBuf> {
    let projects = folders.iter().flat_map(|folder| folder.ancestors());
    projects
        .filter_map(move |project| path_of(webpack_path(url)?, Some(project)))
        .filter(|path| in_target_root(path).is_file())
}

/// Many tools write a path where a URL belongs. So the text is used undecoded if only that form names a file.
fn path_of(url: &str, folder: Option<&Path>) -> Option<PathBuf> {
    if url.starts_with("file://") {
        return Some(normalized(Path::new(&script_path(url))));
    }
    let folder = if url.starts_with('/') { Path::new("/") } else { folder? };
    let decoded = |url: &str| normalized(&folder.join(&*percent_decode_str(url).decode_utf8_lossy()));
    if !url.contains(['%', '?', '#']) {
        return Some(decoded(url));
    }
    let without_query = decoded(url.split(['?', '#']).next()?);
    [without_query, normalized(&folder.join(url))]
        .into_iter()
        .find(|path| in_target_root(path).is_file())
        .or_else(|| Some(decoded(url)))
}

/// Whether it is an absolute URL, or one that names a host.
pub fn has_scheme(text: &str) -> bool {
    let is_scheme = |scheme: &str| {
        scheme.starts_with(|first: char| first.is_ascii_alphabetic())
            && scheme.chars().all(|letter| letter.is_ascii_alphanumeric() || "+-.".contains(letter))
    };
    text.starts_with("//") || text.split_once(':').is_some_and(|(scheme, _)| is_scheme(scheme))
}

/// Removes `.` and `..` as a URL's parser does, without looking at links.
pub fn normalized(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(normal.pop()),
            _ => normal.push(part),
        }
    }
    normal
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_the_comment_is_found_unless_code_follows() {
        for (script, url) in [
            ("a()\n//# sourceMappingURL=a.map\r\n\n", Some("a.map")),
            ("a();//#sourceMappingURL=a.map", Some("a.map")),
            ("a()\n//@ \tsourceMappingURL=a.map\n// more\n/* more */", Some("a.map")),
            ("a()\n/*# sourceMappingURL=a.map */", Some("a.map")),
            ("//# sourceMappingURL=a.map\n//# sourceMappingURL=b.map", Some("b.map")),
            ("//# sourceMappingURL=a.map\na()", None),
            ("a('//# sourceMappingURL=a.map')", None),
            ("// sourceMappingURL=a.map", None),
        ] {
            assert_eq!(reference(script), url, "{script}");
        }
    }

    #[test]
    fn sources_are_urls_relative_to_the_root_and_the_map() {
        let project = tempfile::tempdir().unwrap();
        let top = project.path().to_str().unwrap();
        std::fs::create_dir(project.path().join("src")).unwrap();
        for name in ["src/a.ts", "src/100%25.ts", "src/c#.ts"] {
            std::fs::write(project.path().join(name), "").unwrap();
        }
        for (source, root, file) in [
            ("../my%20src/gr%C3%B6%C3%9Fe.ts", "", "TOP/my src/größe.ts"),
            ("a.ts", "../src", "TOP/src/a.ts"),
            ("a.ts?v=1", "../src/", "TOP/src/a.ts"),
            ("a.ts", "file://TOP/src/", "TOP/src/a.ts"),
            ("a.ts", "/", "/a.ts"),
            ("../src/100%25.ts", "", "TOP/src/100%25.ts"),
            ("TOP/src/c#.ts", "elsewhere", "TOP/src/c#.ts"),
            ("a.ts", "https://example.com/src", "https://example.com/src/a.ts"),
            ("webpack://app/./src/a.ts", "", "TOP/src/a.ts"),
            ("webpack://@acme/app/./src/a.ts", "", "TOP/src/a.ts"),
            ("webpack://@acme/app/src/a.ts", "", "TOP/src/a.ts"),
            ("webpack:///./src/a.ts?b635", "", "TOP/src/a.ts"),
            ("webpack://app/webpack/bootstrap", "", "webpack://app/webpack/bootstrap"),
        ] {
            let [source, root, file] = [source, root, file].map(|text| text.replace("TOP", top));
            assert_eq!(source_file(&source, &root, &[project.path().join("dist")]), file);
        }
    }
}
