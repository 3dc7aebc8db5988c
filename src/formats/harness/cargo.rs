//! What `cargo bench` and the Rust runtime print around criterion's, libtest's and divan's output.

use std::collections::HashSet;

use anyhow::Result;

use crate::formats::findings::Findings;

/// Runs `reader` so that a name which comes again is another benchmark. The exception is an imported
/// log that names no binary and holds one whole suite several times over: those are reruns.
pub fn read(text: &str, found: &mut Findings, reader: fn(&str, &mut Findings) -> Result<()>) -> Result<()> {
    let mut trial = Findings::default();
    if !found.is_one_run && !text.lines().any(|line| binary(line).is_some()) {
        trial.start_run();
        reader(text, &mut trial)?;
    }
    match trial.times_over() {
        Some(runs @ 2..) => found.note(format!(
            "every benchmark comes {runs} times, which is taken for {runs} runs; if they are different bench \
             binaries, add `2>&1` so that cargo's names for them are read"
        )),
        _ => found.start_run(),
    }
    reader(text, found)
}

/// The bench binaries of one `cargo bench`. Cargo names them on stderr, so a log may have none.
#[derive(Default)]
pub struct Binaries<'a>(HashSet<&'a str>);

impl<'a> Binaries<'a> {
    /// Whether `line` starts a binary. Two crates' targets can share a name, but not a hash, so only
    /// the very same file starts another run.
    pub fn starts(&mut self, line: &'a str, found: &mut Findings) -> bool {
        let Some((file, target)) = binary(line) else { return false };
        if self.0.contains(file) {
            self.0.clear();
            found.start_run();
        }
        self.0.insert(file);
        found.set_origin([target]);
        true
    }
}

/// The file that a `Running` line names, and its target: that less the hash, which builds change.
fn binary(line: &str) -> Option<(&str, &str)> {
    let path = line.trim().strip_prefix("Running ")?.trim_end_matches(')');
    let (_, file) = path.rsplit_once(['/', '\\'])?;
    let (target, hash) = file.trim_end_matches(".exe").rsplit_once('-')?;
    (hash.len() == 16).then_some((file, target))
}

/// The reason to give, if `line` reports a panic. Reworded, so that it is not taken for one of ours.
pub fn panic(line: &str) -> Option<String> {
    let (thread, place) = line.split_once(" panicked at ")?;
    thread.contains("thread '").then(|| format!("it ended in a panic at {}", place.trim_end().trim_end_matches(':')))
}
