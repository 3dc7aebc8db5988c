//! Which of a few files anybody opens. inotify needs no ptrace, but does not say who it was.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::fs::File;
use std::io::Read;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// Returns what tells which of `files` have been opened since.
pub fn set(files: &[PathBuf]) -> impl FnOnce() -> Vec<PathBuf> {
    let tripwires = Tripwires::on(files);
    || tripwires.map_or(Vec::new(), Tripwires::opened)
}

struct Tripwires {
    events: File,
    files: BTreeMap<i32, PathBuf>,
}

impl Tripwires {
    /// Files that are gone, or past the system's limit, get none.
    fn on(files: &[PathBuf]) -> Option<Self> {
        files.first()?;
        // SAFETY: it takes flags, and the descriptor that it returns is ours alone.
        let events = unsafe {
            let descriptor = libc::inotify_init1(libc::IN_NONBLOCK | libc::IN_CLOEXEC);
            (descriptor >= 0).then(|| File::from_raw_fd(descriptor))?
        };
        let set = |file: &PathBuf| {
            let path = CString::new(file.as_os_str().as_bytes()).ok().filter(|_| file.is_file())?;
            let when = libc::IN_OPEN | libc::IN_ONESHOT | libc::IN_DONT_FOLLOW;
            // SAFETY: the path outlives the call.
            let wire = unsafe { libc::inotify_add_watch(events.as_raw_fd(), path.as_ptr(), when) };
            (wire >= 0).then(|| (wire, file.clone()))
        };
        let files = files.iter().filter_map(set).collect();
        Some(Self { events, files })
    }

    fn opened(mut self) -> Vec<PathBuf> {
        // Events on a file carry no name, so each is four words: the wire, what happened, and two more.
        let (mut buffer, mut opened) = ([0; 4096], Vec::new());
        while let Ok(length @ 1..) = self.events.read(&mut buffer) {
            for [wire, what, ..] in buffer[..length].as_chunks::<4>().0.as_chunks::<4>().0 {
                if u32::from_ne_bytes(*what) & libc::IN_OPEN != 0 {
                    opened.extend(self.files.remove(&i32::from_ne_bytes(*wire)));
                }
            }
        }
        opened
    }
}
