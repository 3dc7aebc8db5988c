//! Kernels' names as their sources spell them, from the symbols that compilers make.

use std::sync::LazyLock;

use anyhow::{Result, anyhow, bail};
use cpp_demangle::{DemangleOptions, Symbol};
use regex::Regex;

use crate::input::glob::Glob;
use crate::results::digest;

const NAMES_SHOWN: usize = 10;
/// PyTorch's and CUTLASS's run to thousands of letters.
const LONGEST_IN_A_METRIC: usize = 160;

/// How a template's number may be written: `(unsigned int)128` or `128u`.
static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?<before>[<,] ?)(?:\([a-z ]+\))?(?<number>-?[0-9]+)[uUlL]*").expect("a valid pattern")
});

/// Such as `ops::gemm<128, float>`.
pub fn of_source(symbol: &str) -> String {
    demangled(symbol, DemangleOptions::new().no_params().no_return_type())
}

/// For telling overloads apart.
pub fn with_parameters(symbol: &str) -> String {
    demangled(symbol, DemangleOptions::new().no_return_type())
}

fn demangled(symbol: &str, options: DemangleOptions) -> String {
    // With relocatable code, a static kernel's symbol follows a digest of its file's path.
    let start = symbol.find("_Z").filter(|&at| at == 0 || symbol.starts_with("__nv_static_"));
    let name = start.and_then(|at| Symbol::new(&symbol[at..]).ok()?.demangle_with_options(&options).ok());
    let Some(name) = name else { return symbol.into() };
    NUMBER.replace_all(&name.replace("(anonymous namespace)::", ""), "$before$number").into()
}

/// As one part of a metric's name.
pub fn for_metric(name: &str) -> String {
    let name = name.replace('/', "|");
    match name.char_indices().nth(LONGEST_IN_A_METRIC) {
        Some((end, _)) => format!("{}...{}", &name[..end], &digest(&name)[..8]),
        None => name,
    }
}

/// Whether `wanted` is the symbol or its name. It may be a glob, and may leave out namespaces and template arguments.
pub fn matches(wanted: &str, symbol: &str) -> bool {
    let (glob, name) = (Glob::new(&tight(wanted)), tight(&of_source(symbol)));
    let bare = name.split('<').next().unwrap_or_default();
    let starts = || bare.match_indices("::").map(|(at, _)| at + 2).chain([0]);
    wanted == symbol
        || starts().any(|at| glob.matches(&name[at..]) || glob.matches(&bare[at..]))
        || (wanted.ends_with(')') && tight(wanted) == tight(&with_parameters(symbol)))
}

/// The place among `symbols` of the one kernel that `entry` names.
pub fn find(entry: &str, symbols: &[&str]) -> Result<usize> {
    let places = |is_meant: &dyn Fn(&str) -> bool| (0..symbols.len()).filter(|&at| is_meant(symbols[at])).collect();
    let exact: Vec<usize> = places(&|symbol| symbol == entry || tight(&of_source(symbol)) == tight(entry));
    let found = if exact.is_empty() { places(&|symbol| matches(entry, symbol)) } else { exact };
    match found[..] {
        [only] => Ok(only),
        [] => Err(none_called(entry, symbols)),
        _ => {
            let names: Vec<String> = found.iter().take(NAMES_SHOWN).map(|&at| with_parameters(symbols[at])).collect();
            bail!("`{entry}` could be several kernels; write one of {}", names.join("; "))
        }
    }
}

pub fn none_called(entry: &str, symbols: &[&str]) -> anyhow::Error {
    let names: Vec<String> = symbols.iter().take(NAMES_SHOWN).map(|symbol| for_metric(&of_source(symbol))).collect();
    let names = if names.is_empty() { "none".into() } else { names.join(", ") };
    anyhow!("there is no `__global__` function `{entry}`; it has {names}")
}

fn tight(name: &str) -> String {
    NUMBER.replace_all(name.trim().trim_start_matches("::"), "$before$number").replace(' ', "")
}

#[cfg(test)]
mod tests {
    use super::*;

    const SYMBOLS: [&str; 6] = [
        "_ZN3ops5heavyILi64EfEEvPT0_5uint3",
        "_ZN3ops5heavyILj128ELb1EEEvPf",
        "_ZN31_GLOBAL__N__b90c4b98_4_k_cu_big4anonEPf",
        "__nv_static_25__7f3a_4_k_cu_d1e2__Z3addPf",
        "_Z3addPd",
        "plain_Zone",
    ];

    #[test]
    fn names_hold_nothing_that_differs_between_checkouts() {
        let names = ["ops::heavy<64, float>", "ops::heavy<128, true>", "anon", "add", "add", "plain_Zone"];
        assert_eq!(SYMBOLS.map(of_source), names);
    }

    #[test]
    fn an_entry_may_be_written_in_any_way_that_names_one_kernel() {
        for (entry, place) in [("ops::heavy<64,float>", 0), ("heavy<128u, true>", 1), ("anon", 2), ("add(double*)", 4)]
        {
            assert_eq!(find(entry, &SYMBOLS).unwrap(), place, "{entry}");
        }
        assert_eq!(find(SYMBOLS[3], &SYMBOLS).unwrap(), 3);
        assert!(find("add", &SYMBOLS).unwrap_err().to_string().ends_with("one of add(float*); add(double*)"));
        assert!(find("eavy", &SYMBOLS).unwrap_err().to_string().contains("it has ops::heavy<64, float>,"));
    }
}
