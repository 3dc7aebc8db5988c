//! A script as `/bin/sh` is given it, so that no failure in it goes unnoticed.
//!
//! `-e` alone misses a failure before `|` or `&&`. Many a `/bin/sh` has no `pipefail`, which would also
//! fail a writer that `head` has left, and bash in its place would add to every sample's time and memory.
//! So checks are put into the script. They use only builtins until something fails.

mod checks;
mod cursor;
#[cfg(test)]
mod tests;

use std::env;
use std::sync::LazyLock;

const PIPE_CHECKS: &str = include_str!("pipes.sh");
const LIST_CHECK: &str = "bench_gate_list() { return; }";

/// What `pipes.sh` says of a writer that failed after its reader had left.
const DOUBT: &str = "bench-gate: a command before a closed pipe exited with code ";
const CLOSED_PIPE_WORDS: [&str; 3] = ["broken pipe", "brokenpipe", "epipe"];
const ERROR_WORDS: [&str; 5] = ["traceback", "panicked", "exception", "error", "fatal"];

/// The start of the names of the files in which a failed writer leaves its status.
static NOTES: LazyLock<String> = LazyLock::new(|| {
    let path = env::temp_dir().join(format!("bench-gate-{:016x}", fastrand::u64(..)));
    std::path::absolute(&path).unwrap_or(path).to_string_lossy().replace('\'', r"'\''")
});

/// The program and its arguments.
pub fn argv(script: &str) -> (String, Vec<String>) {
    let checked = checks::insert(script).unwrap_or_else(|| script.to_owned());
    // All on the script's first line, so that the shell's messages give the user's line numbers.
    let mut start = String::new();
    if checked.contains(checks::PIPE_CHECK) {
        start += &format!("bench_gate_notes='{}'; ", *NOTES);
        for line in PIPE_CHECKS.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#')) {
            start += line;
            start += if ["{", " in", "*)", ";;", "then"].iter().any(|end| line.ends_with(end)) { " " } else { "; " };
        }
    }
    if checked.contains(checks::LIST_CHECK) {
        start += &format!("{LIST_CHECK}; ");
    }
    ("/bin/sh".into(), vec!["-ec".into(), start + &checked])
}

/// Why a script that succeeded has failed all the same. Python and Rust give a closed pipe the exit code
/// of any other error, so only their message tells the two apart.
pub fn hidden_failure(stderr: &str) -> Option<String> {
    let (before, after) = stderr.split_once(DOUBT)?;
    let before = before.to_lowercase();
    let says = |words: &[&str]| words.iter().any(|word| before.contains(word));
    (says(&ERROR_WORDS) && !says(&CLOSED_PIPE_WORDS))
        .then(|| format!("exited with code {} before a pipe", after.lines().next().unwrap_or_default()))
}
