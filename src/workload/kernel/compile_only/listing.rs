//! A kernel's instructions, from a disassembler's or a compiler's text, and what kind each is.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

use crate::input::pattern;
use crate::results::gpu::Instructions;

/// `name:` in assembly, and `0000000000001000 <name>:` from llvm-objdump.
static LABEL: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:[0-9a-f]+ <(\S+)>|(\S+)):"));
/// Addresses, encodings and comments.
static ASIDE: LazyLock<Regex> = LazyLock::new(|| pattern(r"/\*.*?\*/|//.*|;.*"));
/// They are numbered through the whole file, so another kernel's edit would show.
static JUMP_TARGET: LazyLock<Regex> = LazyLock::new(|| pattern(r"\.L[\w.]+"));

// NVIDIA's opcodes are in capitals, and AMD's are not.
static BARRIER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(BAR\b|MEMBAR|UCGABAR|ERRBAR|CGAERRBAR|FENCE|SYNCS|WARPSYNC|WARPGROUP|DEPBAR|s_barrier)")
});
static MEMORY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(U?LD|ST|ATOM|REDG?\b|TEX|TLD|SULD|SUST|UTMA|UBLK|(global|flat|buffer|tbuffer|scratch|ds|image|s_load|s_store|s_buffer)_)",
    )
});
/// Branches, waits, and moves between registers or lanes.
static OTHER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(BR[AX]|BREAK|BSSY|BSYNC|CALL|EXIT|JMP|RET|YIELD|U?MOV|C?S2U?R|R2|P2|SHFL|VOTE|[sv]_mov|v_accvgpr|s_c?branch|s_wait|s_endpgm|s_delay|s_clause)",
    )
});

/// By symbol. What follows a kernel, such as the functions that it calls, counts as its own.
pub fn by_kernel<'a>(text: &str, symbols: &[&'a str]) -> HashMap<&'a str, Vec<String>> {
    let (mut found, mut current) = (HashMap::<&str, Vec<String>>::new(), None);
    for line in text.lines() {
        if let Some(label) = LABEL.captures(line).and_then(|it| it.get(1).or(it.get(2))) {
            current = symbols.iter().copied().find(|symbol| *symbol == label.as_str()).or(current);
        } else if line.trim_start().starts_with(".section") {
            current = None;
        } else if let Some(symbol) = current.filter(|_| line.starts_with([' ', '\t'])) {
            let words = Vec::from_iter(ASIDE.replace_all(line, "").split_whitespace().map(String::from)).join(" ");
            let is_padding = ["", "NOP", "s_nop", "s_code_end"].contains(&opcode(&words)) || words.starts_with('.');
            found.entry(symbol).or_default().extend((!is_padding).then(|| JUMP_TARGET.replace(&words, ".L").into()));
        }
    }
    found
}

pub fn count(instructions: &[String]) -> Instructions {
    let mut counts = Instructions::default();
    for opcode in instructions.iter().map(|line| opcode(line)) {
        *match opcode {
            _ if BARRIER.is_match(opcode) => &mut counts.barriers,
            _ if MEMORY.is_match(opcode) => &mut counts.memory,
            _ if OTHER.is_match(opcode) => &mut counts.other,
            _ => &mut counts.arithmetic,
        } += 1;
    }
    counts
}

/// After any predicate.
fn opcode(instruction: &str) -> &str {
    instruction.split(' ').find(|word| !word.starts_with(['@', '{'])).unwrap_or_default()
}
