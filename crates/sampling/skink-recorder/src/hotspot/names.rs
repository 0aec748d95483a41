//! Writes the JVM's internal names as Java source does.

use skink_hotspot::MethodNames;

/// Returns a name such as `java.lang.String.indexOf(String, int)`. The parameters tell overloads apart.
pub fn qualified(method: &MethodNames) -> String {
    let class = text(method.class);
    let parameters = parameters(&text(method.descriptor)).join(", ");
    format!("{}.{}({parameters})", stable(&class).replace('/', "."), text(method.name))
}

/// Returns the source file's path below its source root, as its package implies.
pub fn file(method: &MethodNames) -> Option<String> {
    let (class, file) = (text(method.class), text(method.file));
    let folder = stable(&class).rfind('/').map_or("", |slash| &class[..=slash]);
    (!file.is_empty()).then(|| format!("{folder}{file}"))
}

/// Removes what differs between runs from the name of a generated class: its address, and a lambda's serial number.
fn stable(class: &str) -> &str {
    let class = class.rsplit_once("+0x").map_or(class, |(name, _)| name);
    let unnumbered = class.trim_end_matches(|character: char| character.is_ascii_digit());
    unnumbered.strip_suffix('$').filter(|name| name.ends_with("$$Lambda")).unwrap_or(class)
}

/// Returns each parameter's type without its package.
fn parameters(descriptor: &str) -> Vec<String> {
    let (mut rest, mut types) = (descriptor.strip_prefix('(').unwrap_or_default(), Vec::new());
    loop {
        let element = rest.trim_start_matches('[');
        let (mut characters, dimensions) = (element.chars(), rest.len() - element.len());
        let code = characters.next();
        rest = characters.as_str();
        let name = match code {
            Some('B') => "byte",
            Some('C') => "char",
            Some('D') => "double",
            Some('F') => "float",
            Some('I') => "int",
            Some('J') => "long",
            Some('S') => "short",
            Some('Z') => "boolean",
            Some('L') => {
                let class;
                (class, rest) = rest.split_once(';').unwrap_or((rest, ""));
                class.rsplit('/').next().unwrap_or(class)
            }
            _ => return types,
        };
        types.push(format!("{name}{}", "[]".repeat(dimensions)));
    }
}

/// Decodes modified UTF-8, in which a character outside the basic plane is a pair of surrogates.
fn text(bytes: &[u8]) -> String {
    simd_cesu8::mutf8::decode_lossy(bytes).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_read_as_in_source_and_are_the_same_in_every_run() {
        let describe = |class: &[u8], file: &str, descriptor: &str| {
            let method =
                MethodNames { class, name: b"run", file: file.as_bytes(), descriptor: descriptor.as_bytes() };
            (qualified(&method), super::file(&method))
        };
        assert_eq!(
            describe(b"a/b/C$D", "C.java", "(I[[Ljava/lang/String;[JLE;Z)La/F;"),
            ("a.b.C$D.run(int, String[][], long[], E, boolean)".into(), Some("a/b/C.java".into()))
        );
        assert_eq!(describe(b"Main$1", "Main.kt", "()V"), ("Main$1.run()".into(), Some("Main.kt".into())));
        for lambda in [&b"a/C$$Lambda$14+0x0000000800c01000"[..], b"a/C$$Lambda+0x00007f0001001000"] {
            assert_eq!(describe(lambda, "", "()V"), ("a.C$$Lambda.run()".into(), None));
        }
        assert_eq!(describe(b"\xed\xa1\x80\xed\xb0\x80", "", "(Lcut/Sho").0, "\u{20000}.run(Sho)");
    }
}
