//! Checks that a binary, and each library that it embeds, needs nothing from a newer glibc than the packages promise.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use xtask::output;

use super::system::GLIBC;

/// How a 64-bit little-endian ELF file begins, up to its ABI.
const ELF_IDENTITY: &[u8] = b"\x7fELF\x02\x01\x01";
/// `e_version` and `e_ehsize`, each with its offset. They tell a real header from a constant in a parser.
const ELF_FIELDS: [(usize, &[u8]); 2] = [(20, &[1, 0, 0, 0]), (52, &[64, 0])];

/// Fails unless the file embeds exactly `embedded` libraries, so that none escapes the check by being compressed.
pub fn check(path: &Path, embedded: usize) -> Result<()> {
    let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let starts = Vec::from_iter((0..bytes.len()).filter(|&at| bytes[at] == 0x7f && is_header(&bytes[at..])));
    ensure!(
        starts.len() == 1 + embedded,
        "{} should be an ELF file that embeds {embedded} others, but it has {} ELF headers",
        path.display(),
        starts.len()
    );
    let part = path.with_extension("part");
    for start in starts {
        fs::write(&part, &bytes[start..])?;
        let mut readelf = Command::new("readelf");
        let tables =
            output(readelf.args(["--wide", "--dyn-syms", "--version-info"]).arg(&part).env("LC_ALL", "C"));
        fs::remove_file(&part)?;

        let (tables, file) = (tables?, path.display());
        let name = if start == 0 { file.to_string() } else { format!("the library at {start:#x} in {file}") };
        ensure!(tables.contains("@GLIBC_"), "readelf shows no symbol of glibc's in {name}");
        let needs = Vec::from_iter(tables.lines().filter_map(unmet_need));
        ensure!(needs.is_empty(), "{name} needs what glibc {GLIBC} does not have: {}", needs.join(", "));
    }
    Ok(())
}

fn is_header(bytes: &[u8]) -> bool {
    let has = |&(offset, value): &(usize, &[u8])| bytes.get(offset..).is_some_and(|it| it.starts_with(value));
    bytes.starts_with(ELF_IDENTITY) && ELF_FIELDS.iter().all(has)
}

/// Returns the symbol or the version in a line of readelf's, if the oldest system lacks it.
fn unmet_need(line: &str) -> Option<&str> {
    let words = Vec::from_iter(line.split_whitespace());
    let after = |key: &str| words.iter().skip_while(|&&word| word != key).nth(1).copied();
    // A file can need a version without any symbol of it, such as `GLIBC_ABI_DT_RELR`.
    if let Some(version) = after("Name:") {
        return is_too_new(version).then_some(version);
    }
    let symbol = after("UND")?;
    let is_unmet = match symbol.split_once('@') {
        Some((_, version)) => is_too_new(version),
        // A shared library links even if nothing defines a function, which then has no version. Node.js defines `napi_*`.
        None => words.contains(&"GLOBAL") && !symbol.starts_with("napi_"),
    };
    is_unmet.then_some(symbol)
}

fn is_too_new(version: &str) -> bool {
    let numbers = |text: &str| text.split('.').map(|it| it.parse().ok()).collect::<Option<Vec<u32>>>();
    version
        .strip_prefix("GLIBC_")
        .is_some_and(|own| numbers(own).is_none_or(|own| Some(own) > numbers(GLIBC)))
}

#[cfg(test)]
mod tests {
    use std::path::PathBuf;

    use tempfile::TempDir;

    use super::*;

    /// Builds a library that calls `function`, and embeds another file if one is given.
    fn library(folder: &TempDir, function: &str, embedded: Option<&Path>) -> PathBuf {
        let [source, library] = ["c", "so"].map(|end| folder.path().join(function).with_extension(end));
        let data = embedded.map(|it| format!(r#"asm(".data; .incbin \"{}\"; .text");"#, it.display()));
        let code = format!("int {function}(), getpid(); int call() {{ return {function}() + getpid(); }}");
        fs::write(&source, data.unwrap_or_default() + &code).unwrap();
        output(Command::new("gcc").args(["-shared", "-fPIC", "-o"]).args([&library, &source])).unwrap();
        library
    }

    #[test]
    fn a_symbol_of_the_promised_version_passes_and_a_newer_or_unknown_one_is_named() {
        let folder = TempDir::new().unwrap();
        check(&library(&folder, "statx", None), 0).unwrap();
        for (function, named) in [("getcpu", "getcpu@GLIBC_2.29"), ("not_in_glibc", ": not_in_glibc")] {
            let error = check(&library(&folder, function, None), 0).unwrap_err().to_string();
            assert!(error.contains(named), "{error}");
        }
    }

    #[test]
    fn embedded_libraries_are_counted_and_checked() {
        let folder = TempDir::new().unwrap();
        let [old, new] = ["statx", "gettid"].map(|function| library(&folder, function, None));
        let outer = library(&folder, "getuid", Some(&old));
        check(&outer, 1).unwrap();
        assert!(check(&outer, 2).unwrap_err().to_string().contains("it has 2 ELF headers"));
        let error = check(&library(&folder, "getuid", Some(&new)), 1).unwrap_err().to_string();
        assert!(error.starts_with("the library at") && error.contains("gettid@GLIBC_2.30"), "{error}");
    }

    #[test]
    fn a_version_without_a_number_is_too_new() {
        let line = "  0x0010:   Name: GLIBC_ABI_DT_RELR  Flags: none  Version: 4";
        assert_eq!(unmet_need(line), Some("GLIBC_ABI_DT_RELR"));
    }
}
