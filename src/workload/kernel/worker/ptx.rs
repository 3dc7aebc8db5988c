//! Reading a kernel's parameters from PTX, and its spills from the PTX assembler's log.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use anyhow::{Context, Result};
use regex::Regex;

use super::parameters::{Kind, Parameter};
use crate::workload::kernel::names;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the patterns in this file are valid")
}

static COMMENT_OR_STRING: LazyLock<Regex> = LazyLock::new(|| pattern(r#"//.*|(?s:/\*.*?\*/)|"[^"\n]*""#));
static ENTRY: LazyLock<Regex> = LazyLock::new(|| pattern(r"\.entry\s+([^\s({]+)\s*(?:\(([^)]*)\))?"));
static TYPE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\.([usfb])(8|16|32|64|128)(?-u:\b)[^\[]*(?:\[\s*([0-9]+))?"));
static SPILL: LazyLock<Regex> = LazyLock::new(|| pattern("([0-9]+) bytes spill"));

/// The symbol of the kernel that `entry` names, and its parameters.
pub fn entry(ptx: &str, entry: &str) -> Result<(String, Vec<Parameter>)> {
    let code = COMMENT_OR_STRING.replace_all(ptx, " ");
    let entries = ENTRY.captures_iter(&code).filter_map(|found| {
        Some((found.get(1)?.as_str(), found.get(2).map_or("", |declarations| declarations.as_str())))
    });
    // One whose address is taken is declared before it is defined.
    let mut seen = HashSet::new();
    let (symbols, lists): (Vec<&str>, Vec<&str>) = entries.filter(|(symbol, _)| seen.insert(*symbol)).unzip();
    let index = names::find(entry, &symbols)?;
    let declarations = lists[index].split(',').map(str::trim).filter(|declaration| !declaration.is_empty());
    let read =
        |(text, position)| parameter(text).with_context(|| format!("cannot read parameter {position} of `{entry}`"));
    Ok((symbols[index].into(), declarations.zip(1..).map(read).collect::<Result<_>>()?))
}

/// Such as `.param .u64 .ptr .align 1 k_param_0` or `.param .align 2 .b8 k_param_1[2]`.
fn parameter(declaration: &str) -> Option<Parameter> {
    let found = TYPE.captures(declaration)?;
    let count: usize = found.get(3).map_or(Some(1), |count| count.as_str().parse().ok())?;
    let kind = match &found[1] {
        _ if declaration.contains(".ptr") => Kind::Pointer,
        "f" if count == 1 => Kind::Float,
        "u" | "s" if count == 1 => Kind::Integer,
        _ => Kind::Unknown,
    };
    Some(Parameter { size: count.checked_mul(found[2].parse::<usize>().ok()? / 8)?, kind })
}

/// An entry's part of the log also covers the functions that it calls, whose spills are its own.
pub fn spill_bytes(log: &str) -> HashMap<&str, u32> {
    let entries = log.split("Compiling entry function '").skip(1).filter_map(|part| part.split_once('\''));
    let total = |part| SPILL.captures_iter(part).filter_map(|found| found[1].parse().ok()).reduce(u32::saturating_add);
    entries.filter_map(|(symbol, part)| Some((symbol, total(part)?))).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const PTX: &str = "// .entry k(.param .f32 commented)
.file 1 \"/*/k.cu\"
.visible .entry k2(.param .u32 n) { ret; }
.visible .entry k(
\t.param .u64 .ptr .align 1 k_param_0, /* the input, in f32 */
\t.param .f32 k_param_1,
\t.param .align 2 .b8 k_param_2[2],
\t.param .u8 k_param_3
)
.maxntid 1024, 1, 1
{ ret; }
.entry bare { ret; }";

    const LOG: &str = "\
ptxas info    : Compiling entry function 'k2' for 'sm_90'
ptxas         .     0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads
ptxas info    : Used 4 registers, used 0 barriers
ptxas info    : Compiling entry function 'k' for 'sm_90'
ptxas         .     200 bytes stack frame, 8 bytes spill stores, 0 bytes spill loads
ptxas info    : Used 32 registers, used 1 barriers, 200 bytes cumulative stack size, 128 bytes smem, 392 bytes cmem[0]
ptxas info    : Function properties for _Z1fPf
ptxas         .     0 bytes stack frame, 340 bytes spill stores, 212 bytes spill loads";

    #[test]
    fn reads_the_parameters_of_the_named_entry() {
        let read: Vec<_> = entry(PTX, "k").unwrap().1.iter().map(|found| (found.size, found.kind)).collect();
        assert_eq!(read, [(8, Kind::Pointer), (4, Kind::Float), (2, Kind::Unknown), (1, Kind::Integer)]);
        assert_eq!(entry(PTX, "bare").unwrap().1, []);
        assert!(entry(PTX, "other").unwrap_err().to_string().ends_with("it has k2, k, bare"));
    }

    #[test]
    fn spills_of_called_functions_count_and_other_entries_do_not() {
        assert_eq!(spill_bytes(LOG), HashMap::from([("k", 560), ("k2", 0)]));
        assert!(spill_bytes("").is_empty(), "no log must not read as no spills");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn damaged_text_gives_no_more_parameters_than_it_declares(at in 0..PTX.len(), damage in "[\\[\\](),/*9.b ]{0,24}|\\PC{0,4}") {
            let damaged = format!("{}{damage}{}", &PTX[..at], &PTX[at..]);
            prop_assert!(entry(&damaged, "k").map_or(0, |found| found.1.len()) <= damaged.matches(',').count() + 1);
            prop_assert_eq!(spill_bytes(&format!("{damage}\n{LOG}"))["k"], 560);
        }
    }
}
