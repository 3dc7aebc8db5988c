//! What a running command is seen to use, read from /proc while it warms up.

use std::fs;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use crate::process::family;

const FIRST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(20);
/// Drivers' libraries and devices: NVIDIA's, AMD's, Direct Rendering's and WSL's.
const GPU_FILES: [&str; 6] = ["/libcuda.", "/dev/nvidia", "/libamdhip", "/dev/kfd", "/dev/dri/", "/dev/dxg"];

#[derive(Clone, Copy, Debug, Default)]
pub struct ObservedUse {
    pub gpu: bool,
    pub threads: bool,
}

impl ObservedUse {
    /// Watches everything below `launcher` while `work` runs.
    pub fn during<T>(launcher: i32, work: impl FnOnce() -> T) -> (Self, T) {
        let (working, done) = mpsc::channel::<()>();
        thread::scope(|scope| {
            let watcher = scope.spawn(move || {
                let (mut seen, mut pause) = (Self::default(), FIRST_PAUSE);
                while done.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                    for process in family::descendants(launcher) {
                        seen.threads |= process.threads > 1;
                        seen.gpu = seen.gpu || uses_gpu(process.pid);
                    }
                    pause = pause.mul_f64(1.1).min(LONGEST_PAUSE);
                }
                seen
            });
            let outcome = work();
            drop(working);
            (watcher.join().expect("reading /proc does not panic"), outcome)
        })
    }
}

pub fn uses_gpu(pid: i32) -> bool {
    let mut files = String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/maps")).unwrap_or_default()).into_owned();
    for descriptor in fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten() {
        files += &fs::read_link(descriptor.path()).unwrap_or_default().to_string_lossy();
    }
    GPU_FILES.iter().any(|name| files.contains(name))
}
