//! Whether a job's time went to work or to waiting.
//!
//! CPU time over wall time cannot tell, since it falls too when other programs take the core. Nor can one thread's
//! account, since a thread that waits for another may wait for that one's turn. So every thread is looked at, again
//! and again, and a job waits only while none of them runs or is ready to.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

/// On average. Each is random, so as not to fall in step with the job.
const PAUSE: Duration = Duration::from_millis(2);
/// With fewer, one look is several percent.
const FEWEST_LOOKS: usize = 30;

#[derive(Clone, Copy, Debug, Default)]
pub struct Activity {
    /// Of one execution: its CPU time, over the threads that shared it.
    pub working: f64,
    /// Of one execution, in seconds. Nothing where that cannot be seen.
    pub waiting: f64,
    /// How many cores it would have kept busy, on average, with enough of them to itself.
    pub busy: f64,
}

/// What was seen while a job ran.
#[derive(Default)]
pub struct Looks {
    count: usize,
    seconds: f64,
    idle_seconds: f64,
    thread_seconds: f64,
}

impl Looks {
    /// At everything that we have started, which takes in a service's server.
    pub fn during<T>(work: impl FnOnce() -> T) -> (Self, T) {
        let (working, done) = mpsc::channel::<()>();
        thread::scope(|scope| {
            let watcher = scope.spawn(move || {
                let (mut looks, mut last) = (Self::default(), Instant::now());
                while done.recv_timeout(PAUSE.mul_f64(0.5 + fastrand::f64())) == Err(RecvTimeoutError::Timeout) {
                    let ready = ready_threads();
                    let seconds = std::mem::replace(&mut last, Instant::now()).elapsed().as_secs_f64();
                    let Some(ready) = ready else { continue };
                    looks.count += 1;
                    looks.seconds += seconds;
                    looks.idle_seconds += if ready == 0 { seconds } else { 0.0 };
                    looks.thread_seconds += ready as f64 * seconds;
                }
                looks
            });
            let outcome = work();
            drop(working);
            (watcher.join().expect("reading /proc does not panic"), outcome)
        })
    }

    /// `cpu` and `wall` are of one of the `executions`.
    pub fn activity(&self, executions: usize, cpu: f64, wall: f64) -> Activity {
        if self.count < FEWEST_LOOKS {
            return Activity { working: cpu.min(wall), waiting: 0.0, busy: cpu / wall };
        }
        let threads = (self.thread_seconds / (self.seconds - self.idle_seconds)).max(1.0);
        let (working, waiting) = (cpu / threads, self.idle_seconds / executions as f64);
        Activity { working, waiting, busy: cpu / (working + waiting) }
    }
}

/// `None` where it cannot be told.
fn ready_threads() -> Option<usize> {
    let (ready, threads) = look()?;
    if ready > 0 {
        return Some(ready);
    }
    // Work that passes between threads, or to a new process, can slip through one look.
    let (ready, again) = look()?;
    Some(ready.max(usize::from(threads != again)))
}

/// How many threads are ready, and all that there are, of this process and below it. One that has just ended was
/// ready. A search of all processes would take so long, on a busy machine, that brief ones came and went unseen.
fn look() -> Option<(usize, Vec<PathBuf>)> {
    let watcher = Path::new("/proc").join(fs::read_link("/proc/thread-self").ok()?);
    // Not every kernel has these files.
    fs::metadata(watcher.join("children")).ok()?;
    let (mut ready, mut threads, mut processes) = (0, Vec::new(), vec![std::process::id().to_string()]);
    while let Some(process) = processes.pop() {
        let Ok(listed) = fs::read_dir(format!("/proc/{process}/task")) else {
            ready += 1;
            continue;
        };
        for thread in listed.flatten().map(|entry| entry.path()).filter(|thread| *thread != watcher) {
            let says_ready =
                |stat: Vec<u8>| stat.rsplit(|&byte| byte == b')').next().is_some_and(|it| it.starts_with(b" R"));
            ready += usize::from(fs::read(thread.join("stat")).ok().is_none_or(says_ready));
            let children = fs::read_to_string(thread.join("children")).unwrap_or_default();
            processes.extend(children.split_whitespace().map(String::from));
            threads.push(thread);
        }
    }
    Some((ready, threads))
}
