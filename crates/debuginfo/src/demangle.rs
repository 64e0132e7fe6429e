//! Symbol names as people write them.

use cpp_demangle::DemangleOptions;

/// The qualified name in a symbol, with no version, clone suffix, hash, parameters or result type.
pub fn demangle(symbol: &str) -> String {
    let symbol = symbol.split('@').next().unwrap_or(symbol);
    if let Ok(rust) = rustc_demangle::try_demangle(symbol) {
        return format!("{rust:#}");
    }
    // `.cold`, `.isra.0`, `.llvm.123` and the `.1` of a static in a function all follow a dot.
    let plain = symbol.split('.').next().filter(|plain| !plain.is_empty()).unwrap_or(symbol);
    cpp(plain).unwrap_or_else(|| plain.to_owned())
}

fn cpp(symbol: &str) -> Option<String> {
    // The demangler also takes a bare type, which would turn a C function `f` into `float`.
    let parsed = cpp_demangle::Symbol::new(symbol.starts_with("_Z").then_some(symbol)?).ok()?;
    parsed.demangle_with_options(&DemangleOptions::new().no_params().no_return_type()).ok()
}

/// The class whose vtable a symbol is.
pub(crate) fn vtable_class(symbol: &str) -> Option<String> {
    cpp_demangle::Symbol::new(symbol.strip_prefix("_ZTV")?).ok()?.demangle().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_lose_their_clutter() {
        for (symbol, name) in [
            ("f", "f"),
            ("memcpy@GLIBC_2.2.5", "memcpy"),
            ("walk.isra.0.cold", "walk"),
            ("_ZN3geo6Circle4areaEv.cold", "geo::Circle::area"),
            ("_Znwm", "operator new"),
            ("_ZN4core3fmt5write17h0123456789abcdefE.llvm.42", "core::fmt::write"),
        ] {
            assert_eq!(demangle(symbol), name);
        }
        assert_eq!(vtable_class("_ZTVN3geo6CircleE").as_deref(), Some("geo::Circle"));
    }
}
