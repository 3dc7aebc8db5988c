//! A symbol as its author would name the function, and alike in two builds: no hash, type argument or clone's suffix.

use std::sync::LazyLock;

use cpp_demangle::{DemangleOptions, Symbol};
use regex::Regex;

use crate::input::pattern;

static CLONE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(\.(isra|part|constprop|llvm|lto_priv)\.\d+|\.cold|\.abi0|@.*)+$"));
/// Type arguments, but not the brackets round a type at the start of a path.
static ARGUMENTS: LazyLock<Regex> = LazyLock::new(|| pattern(r"(\w)<[^<>]*>|::<[^<>]*>$|\[[^\[\]]*\]"));
static IMPLEMENTATION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:[\w:]+::<impl (?:[^<>]+ for )?|<)([^<>]+?)(?: as [^<>]+)?>::"));

pub fn of(symbol: &str) -> String {
    let symbol = CLONE.replace(symbol, "");
    let cpp =
        || Symbol::new(&*symbol).ok()?.demangle_with_options(&DemangleOptions::new().no_params().no_return_type()).ok();
    let rust = rustc_demangle::try_demangle(&symbol).ok().map(|name| format!("{name:#}"));
    let mut name = rust.or_else(|| symbol.starts_with("_Z").then(cpp).flatten()).unwrap_or_else(|| symbol.to_string());
    while ARGUMENTS.is_match(&name) {
        name = ARGUMENTS.replace_all(&name, "$1").into_owned();
    }
    // Go names a function after its package's whole path.
    let name = if name.contains("::") { &name } else { name.rsplit('/').next().unwrap_or(&name) };
    IMPLEMENTATION.replace(name, "$1::").replace("(anonymous namespace)::", "").replace('`', "'")
}

/// What follows `fn` or `def`. A closure goes by the function that holds it.
pub fn last_part(function: &str) -> &str {
    let is_closure = |part: &str| part.strip_prefix("func").is_some_and(|rest| rest.parse::<u32>().is_ok());
    let is_name =
        |part: &&str| part.starts_with(|first: char| first.is_alphabetic() || first == '_') && !is_closure(part);
    function.rsplit([':', '.']).find(is_name).unwrap_or(function)
}

#[cfg(test)]
mod tests {
    #[test]
    fn two_builds_of_a_function_get_one_name() {
        for (symbol, name, last) in [
            ("_ZN5names13resolve_names17h0123456789abcdefE.llvm.77", "names::resolve_names", "resolve_names"),
            ("semver::parse::<impl core::str::FromStr for semver::Req>::from_str", "semver::Req::from_str", "from_str"),
            ("<a::Parser<T> as core::iter::Iterator>::next::{{closure}}", "a::Parser::next::{{closure}}", "next"),
            ("_ZN6snappy8Compress3RunIiEEvPKc.isra.0", "snappy::Compress::Run", "Run"),
            ("github.com/google/uuid.UUID.URN.func1", "uuid.UUID.URN.func1", "URN"),
            ("slices.Sort[go.shape.[]example.com/p.T]", "slices.Sort", "Sort"),
            ("memcpy@@GLIBC_2.14", "memcpy", "memcpy"),
        ] {
            assert_eq!((&*super::of(symbol), super::last_part(name)), (name, last));
        }
    }
}
