//! What `cargo bench` and the Rust runtime print around criterion's, libtest's and divan's output.

/// The bench target that a `Running` line names, without the hash that changes with every build.
pub fn binary(line: &str) -> Option<&str> {
    let path = line.trim().strip_prefix("Running ")?.trim_end_matches(')');
    let (_, file) = path.rsplit_once(['/', '\\'])?;
    let (target, hash) = file.trim_end_matches(".exe").rsplit_once('-')?;
    (hash.len() == 16).then_some(target)
}

/// The reason to give, if `line` reports a panic. Reworded, so that it is not taken for one of ours.
pub fn panic(line: &str) -> Option<String> {
    let (thread, place) = line.split_once(" panicked at ")?;
    thread.contains("thread '").then(|| format!("it ended in a panic at {}", place.trim_end().trim_end_matches(':')))
}
