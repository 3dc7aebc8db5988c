//! What `cargo bench` and the Rust runtime print around criterion's, libtest's and divan's output.

/// The bench target that a `Running` line names, without the hash that changes with every build.
pub fn binary(line: &str) -> Option<&str> {
    let path = line.trim().strip_prefix("Running ")?.trim_end_matches(')');
    let (_, file) = path.rsplit_once(['/', '\\'])?;
    let (target, hash) = file.trim_end_matches(".exe").rsplit_once('-')?;
    (hash.len() == 16).then_some(target)
}

/// Where a panic happened, if `line` reports one.
pub fn panic(line: &str) -> Option<&str> {
    let at = line.find(" panicked at ")?;
    line[..at].contains("thread '").then(|| line[at + 1..].trim_end().trim_end_matches(':'))
}
