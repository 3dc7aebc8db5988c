//! Reading a kernel's parameters from PTX, and what it uses from the PTX assembler's log.

use std::sync::LazyLock;

use anyhow::{Context, Result};
use regex::Regex;

use super::parameters::{Kind, Parameter, no_such_kernel};
use crate::workload::kernel::protocol::Resources;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the patterns in this file are valid")
}

static COMMENT_OR_STRING: LazyLock<Regex> = LazyLock::new(|| pattern(r#"//.*|(?s:/\*.*?\*/)|"[^"\n]*""#));
static ENTRY: LazyLock<Regex> = LazyLock::new(|| pattern(r"\.entry\s+([^\s({]+)\s*(?:\(([^)]*)\))?"));
static TYPE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\.([usfb])(8|16|32|64|128)(?-u:\b)[^\[]*(?:\[\s*([0-9]+))?"));
static AMOUNT: LazyLock<Regex> = LazyLock::new(|| pattern("([0-9]+) (registers|bytes spill|bytes smem)"));

pub fn parameters(ptx: &str, entry: &str) -> Result<Vec<Parameter>> {
    let code = COMMENT_OR_STRING.replace_all(ptx, " ");
    let entries = ENTRY.captures_iter(&code).filter_map(|found| {
        Some((found.get(1)?.as_str(), found.get(2).map_or("", |declarations| declarations.as_str())))
    });
    let (names, lists): (Vec<&str>, Vec<&str>) = entries.unzip();
    let index = names.iter().position(|name| *name == entry).ok_or_else(|| no_such_kernel(entry, &names))?;
    let declarations = lists[index].split(',').map(str::trim).filter(|declaration| !declaration.is_empty());
    let read =
        |(text, position)| parameter(text).with_context(|| format!("cannot read parameter {position} of `{entry}`"));
    declarations.zip(1..).map(read).collect()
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
pub fn resources(log: &str, entry: &str) -> Option<Resources> {
    let part = log.split("Compiling entry function '").find_map(|part| part.strip_prefix(entry)?.strip_prefix('\''))?;
    let total = |what: &str| {
        let amounts = AMOUNT.captures_iter(part).filter(|found| &found[2] == what);
        amounts.filter_map(|found| found[1].parse().ok()).reduce(u32::saturating_add)
    };
    Some(Resources {
        registers: total("registers")?,
        spill_bytes: total("bytes spill")?,
        static_shared_bytes: total("bytes smem").unwrap_or(0),
    })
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
        let read: Vec<_> = parameters(PTX, "k").unwrap().iter().map(|found| (found.size, found.kind)).collect();
        assert_eq!(read, [(8, Kind::Pointer), (4, Kind::Float), (2, Kind::Unknown), (1, Kind::Integer)]);
        assert_eq!(parameters(PTX, "bare").unwrap(), []);
        assert!(parameters(PTX, "other").unwrap_err().to_string().ends_with("it has k2, k, bare"));
    }

    #[test]
    fn spills_of_called_functions_count_and_other_entries_do_not() {
        assert_eq!(resources(LOG, "k"), Some(Resources { registers: 32, spill_bytes: 560, static_shared_bytes: 128 }));
        assert_eq!(resources(LOG, "k2"), Some(Resources { registers: 4, spill_bytes: 0, static_shared_bytes: 0 }));
        assert_eq!(resources("", "k"), None, "no log must not read as no spills");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn damaged_text_gives_no_more_parameters_than_it_declares(at in 0..PTX.len(), damage in "[\\[\\](),/*9.b ]{0,24}|\\PC{0,4}") {
            let damaged = format!("{}{damage}{}", &PTX[..at], &PTX[at..]);
            prop_assert!(parameters(&damaged, "k").map_or(0, |found| found.len()) <= damaged.matches(',').count() + 1);
            prop_assert_eq!(resources(&format!("{damage}\n{LOG}"), "k"), resources(LOG, "k"));
        }
    }
}
