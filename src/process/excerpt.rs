//! The start, the end and the marked lines of a stream of any length, in a file of bounded size.

use std::fs::File;
use std::io::{self, Write};

/// Of each end, in bytes.
const KEPT: usize = 64 << 10;
/// A line may be of any length too, so only this much of it is kept around a mark.
const BEFORE_A_MARK: usize = 1024;
const AFTER_A_MARK: usize = 8192;

/// The file is complete once this is dropped.
pub struct Excerpt {
    file: File,
    marks: Vec<String>,
    /// For all but the end.
    room: u64,
    /// The newest bytes of the stream.
    recent: Vec<u8>,
    /// How many of them, from the first on, have been written or passed over.
    settled: usize,
    /// Whether the file ends with the stream's byte before `settled`.
    is_joined: bool,
    has_start: bool,
}

impl Excerpt {
    pub fn new(file: File, marks: Vec<String>, room: u64) -> Self {
        Self { file, marks, room, recent: Vec::new(), settled: 0, is_joined: true, has_start: false }
    }

    pub fn take(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.recent.extend_from_slice(bytes);
        if self.recent.len() < 2 * KEPT + BEFORE_A_MARK {
            return Ok(());
        }
        let (old, mut kept) = (self.recent.len() - KEPT, Vec::new());
        if !std::mem::replace(&mut self.has_start, true) {
            self.keep(0, old, &mut kept);
        }
        let searched = &self.recent[..if self.room > 0 { old } else { 0 }];
        let mut places: Vec<usize> = self.marks.iter().flat_map(|mark| places(searched, mark.as_bytes())).collect();
        places.sort_unstable();
        for at in places {
            let earliest = at.saturating_sub(BEFORE_A_MARK);
            let start = self.recent[earliest..at].iter().rposition(|&byte| byte == b'\n');
            let length = self.recent[at..at + AFTER_A_MARK].iter().position(|&byte| byte == b'\n');
            self.keep(
                start.map_or(earliest, |it| earliest + it + 1),
                at + length.unwrap_or(AFTER_A_MARK) + 1,
                &mut kept,
            );
        }
        // What stays may be the start of a mark, or of its line.
        let gone = old - BEFORE_A_MARK;
        self.recent.drain(..gone);
        self.is_joined &= self.settled >= gone;
        self.settled = self.settled.saturating_sub(gone);
        self.is_joined &= kept.len() as u64 <= self.room;
        kept.truncate(kept.len().min(self.room as usize));
        self.room -= kept.len() as u64;
        self.file.write_all(&kept)
    }

    fn keep(&mut self, start: usize, end: usize, kept: &mut Vec<u8>) {
        if end <= self.settled {
            return;
        }
        if start > self.settled || !self.is_joined {
            // The rest of a line must not pass for a whole one.
            let is_line_start = start > 0 && self.recent[start - 1] == b'\n';
            kept.extend(if is_line_start { "\n" } else { "\n..." }.bytes());
        }
        kept.extend_from_slice(&self.recent[start.max(self.settled)..end]);
        (self.settled, self.is_joined) = (end, true);
    }
}

impl Drop for Excerpt {
    fn drop(&mut self) {
        let mut kept = Vec::new();
        self.keep(0, self.recent.len(), &mut kept);
        // Whoever reads the file then finds its results cut off.
        let _ = self.file.write_all(&kept);
    }
}

/// By the C library's search, since the program waits while we look.
fn places<'a>(bytes: &'a [u8], mark: &'a [u8]) -> impl Iterator<Item = usize> {
    let find = move |from: usize| {
        let rest = bytes.get(from..)?;
        // SAFETY: each pointer comes with the length of its own slice.
        let found = unsafe { libc::memmem(rest.as_ptr().cast(), rest.len(), mark.as_ptr().cast(), mark.len()) };
        (!found.is_null()).then(|| found.addr() - bytes.as_ptr().addr())
    };
    std::iter::successors(find(0), move |at| find(at + 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn excerpt(stream: &str, room: u64) -> String {
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut excerpt = Excerpt::new(file.reopen().unwrap(), vec!["mark".into()], room);
        stream.as_bytes().chunks(16_001).for_each(|bytes| excerpt.take(bytes).unwrap());
        drop(excerpt);
        std::fs::read_to_string(file).unwrap()
    }

    #[test]
    fn every_marked_line_is_kept_once_wherever_it_falls() {
        let marked: Vec<String> = (0..200_000).map(|at| format!("a mark {at} and a mark")).collect();
        let stream = marked.join("\nthe program's own line\n");
        assert!(excerpt(&stream, u64::MAX).lines().filter(|line| line.contains("mark")).eq(&marked));
        assert!(excerpt(&marked.join("\n"), u64::MAX).lines().eq(&marked));

        let cramped = excerpt(&stream, 1 << 20);
        assert!((1 << 20..3 << 20).contains(&cramped.len()) && cramped.ends_with(&stream[stream.len() - KEPT..]));
    }
}
