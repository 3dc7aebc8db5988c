//! What `cargo bench` and the Rust runtime print around criterion's, libtest's and divan's output.

use std::collections::HashSet;

use anyhow::Result;

use crate::formats::findings::Findings;

/// How cargo's last words start when it stops short.
const FAILURES: [&str; 4] =
    ["error: bench failed", "error: test failed", "error: could not compile", "error: failed to run custom build"];

/// What cargo said, if it failed. A pipe into `import` or `tee` drops its exit code.
pub fn failure(text: &str) -> Option<&str> {
    text.lines().map(str::trim).find(|line| FAILURES.iter().any(|start| line.starts_with(start)))
}

/// Runs `reader` so that a name which comes again is another benchmark. An imported log that names no
/// binary and holds one whole suite several times over may be reruns, and gives their median too.
pub fn read(text: &str, found: &mut Findings, reader: fn(&str, &mut Findings) -> Result<()>) -> Result<()> {
    let mut numbered = Findings::default();
    if !found.is_one_run && !text.lines().any(|line| binary(line).is_some()) {
        numbered.start_run();
        reader(text, &mut numbered)?;
    }
    let Some(runs @ 2..) = numbered.times_over() else {
        found.start_run();
        return reader(text, found);
    };
    found.note(format!(
        "every benchmark comes {runs} times, so it has their median, and each is also numbered and gated by \
         itself; add `2>&1` so that cargo's names for its binaries tell reruns from namesakes"
    ));
    reader(text, found)?;
    // If they are different benchmarks, the median would hide a slowdown of one.
    numbered.finish().metrics.into_iter().filter(|metric| metric.gated).try_for_each(|metric| found.add(metric))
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
