use cpp_demangle::{DemangleOptions, Symbol};

/// Returns a function's name as its author wrote it. The parts and clones that a compiler makes (`.cold`,
/// `.constprop.0`) get the same name. Hashes, parameters and symbol versions are left out.
pub fn demangle(symbol: &str) -> String {
    let symbol = symbol.split('@').next().filter(|name| !name.is_empty()).unwrap_or(symbol);
    // glibc uses this prefix for internal calls to its own functions.
    let symbol = symbol.strip_prefix("__GI_").unwrap_or(symbol);
    if let Some(name) = rust(symbol) {
        return name;
    }
    let name = [".cold", ".part.", ".constprop.", ".isra.", ".lto_priv.", ".llvm.", ".localalias"]
        .iter()
        .fold(symbol, |name, suffix| name.split(suffix).next().unwrap_or(name));
    // Without the check, `f` would be read as the type `float`.
    let cpp = || {
        Symbol::new(name)
            .ok()?
            .demangle_with_options(&DemangleOptions::new().no_params().no_return_type())
            .ok()
    };
    name.starts_with("_Z").then(cpp).flatten().unwrap_or_else(|| name.to_owned())
}

fn rust(symbol: &str) -> Option<String> {
    // Rust's older scheme is a subset of C++'s, told apart by a hash as its last component.
    let has_hash =
        || symbol.rmatch_indices("17h").any(|(index, _)| symbol.as_bytes().get(index + 19) == Some(&b'E'));
    let is_rust = symbol.starts_with("_R") || (symbol.starts_with("_ZN") && has_hash());
    is_rust.then(|| Some(format!("{:#}", rustc_demangle::try_demangle(symbol).ok()?)))?
}

#[cfg(test)]
mod tests {
    use super::demangle;

    #[test]
    fn names_read_as_in_the_source() {
        for (symbol, name) in [
            ("_ZN2v88internal4Heap8ScavengeEv", "v8::internal::Heap::Scavenge"),
            ("_ZN2v88internal4Heap8ScavengeEv.cold", "v8::internal::Heap::Scavenge"),
            ("_ZN4core3fmt5write17h0123456789abcdefE.llvm.42", "core::fmt::write"),
            ("_RNvCs1234_5crate4work", "crate::work"),
            ("unlink_chunk.constprop.0", "unlink_chunk"),
            ("memcpy@@GLIBC_2.14", "memcpy"),
            ("__GI_munmap", "munmap"),
            ("f", "f"),
            ("_Znonsense", "_Znonsense"),
        ] {
            assert_eq!(demangle(symbol), name);
        }
    }
}
