//! One child of the launcher, from fork to its resource usage.

use std::fs::{self, File};
use std::io::{self, PipeReader, Read, Write};
use std::mem;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use super::excerpt::Excerpt;
use super::spawn::{Memory, PreparedJob, Spawner};
use super::{Job, Stdout, Tail, Usage};

/// macOS counts `ru_maxrss` in bytes, Linux in KiB.
const RSS_UNIT_BYTES: f64 = if cfg!(target_os = "macos") { 1.0 } else { 1024.0 };
/// The most that an unprivileged process can make a pipe hold.
const LARGEST_PIPE: usize = 1 << 20;

/// Leads a process group, which is killed when it ends or is dropped.
pub struct Child {
    pid: i32,
    started: Instant,
    /// From our fork to its start, which the kernel's count of its queueing includes.
    fork_time: Duration,
    memory: Memory,
    stderr: Option<PipeReader>,
    stdout: Option<PipeReader>,
    saved: Option<Saved>,
    saves_stderr: bool,
    pub tail: Tail,
    pub ended: Option<(ExitStatus, Usage)>,
}

/// Where stdout goes.
enum Saved {
    /// With how much more of it is wanted.
    Start(File, u64),
    Excerpt(Excerpt),
}

impl Child {
    pub fn start(spawner: &Spawner, job: &Job, program: &PreparedJob, memory: Memory) -> io::Result<Self> {
        let (stderr, stderr_end) = io::pipe()?;
        let (stdout, saved, stdout_end) = match &job.stdout {
            Stdout::Discard => (None, None, None),
            Stdout::WithStderr => (None, None, Some(stderr_end.try_clone()?)),
            Stdout::Log { path, limit } => {
                (None, Some(Saved::Start(File::create(path)?, *limit)), Some(stderr_end.try_clone()?))
            }
            Stdout::Save { path, limit } => {
                let (stdout, end) = io::pipe()?;
                (Some(without_blocking(stdout)), Some(Saved::Start(File::create(path)?, *limit)), Some(end))
            }
            Stdout::Excerpt { path, marks, limit } => {
                let ((stdout, end), excerpt) = (io::pipe()?, Excerpt::new(File::create(path)?, marks.clone(), *limit));
                (Some(without_blocking(stdout)), Some(Saved::Excerpt(excerpt)), Some(end))
            }
        };
        let stderr = Some(without_blocking(stderr));
        let forked = Instant::now();
        let (pid, started) =
            spawner.spawn(program, stdout_end.as_ref().map(AsRawFd::as_raw_fd), stderr_end.as_raw_fd(), memory)?;
        Ok(Self {
            pid,
            started,
            fork_time: started - forked,
            memory,
            stderr,
            stdout,
            saved,
            saves_stderr: matches!(job.stdout, Stdout::Log { .. }),
            tail: Tail::default(),
            ended: None,
        })
    }

    /// Until it has ended.
    pub fn pid(&self) -> Option<i32> {
        self.ended.is_none().then_some(self.pid)
    }

    pub fn open_pipes(&self) -> impl Iterator<Item = RawFd> {
        self.stderr.iter().chain(&self.stdout).map(AsRawFd::as_raw_fd)
    }

    pub fn signal_group(&self, signal: i32) {
        if self.ended.is_none() {
            // SAFETY: kill takes only integers. Until we reap the leader, its number is nobody else's.
            unsafe { libc::kill(-self.pid, signal) };
        }
    }

    /// Notes whether it has ended, then takes what it has written. Never waits.
    pub fn poll(&mut self) -> io::Result<()> {
        if self.ended.is_none() && self.has_exited() {
            let wall = self.started.elapsed();
            self.reap(wall);
        }
        self.take_output()
    }

    pub fn take_output(&mut self) -> io::Result<()> {
        let mut save = |bytes: &[u8]| match &mut self.saved {
            None => Ok(()),
            Some(Saved::Excerpt(excerpt)) => excerpt.take(bytes),
            Some(Saved::Start(file, room)) => {
                let wanted = (bytes.len() as u64).min(*room);
                *room -= wanted;
                file.write_all(&bytes[..wanted as usize])
            }
        };
        drain(&mut self.stderr, |bytes| {
            self.tail.write_all(bytes)?;
            if self.saves_stderr { save(bytes) } else { Ok(()) }
        })?;
        drain(&mut self.stdout, save)
    }

    fn has_exited(&self) -> bool {
        // SAFETY: zeroes are a valid `siginfo_t`, whose signal stays 0 unless there is news.
        unsafe {
            let mut news: libc::siginfo_t = mem::zeroed();
            libc::waitid(libc::P_PID, self.pid as _, &mut news, libc::WEXITED | libc::WNOHANG | libc::WNOWAIT);
            news.si_signo != 0
        }
    }

    fn reap(&mut self, wall: Duration) {
        self.signal_group(libc::SIGKILL);
        let measures_rss = self.memory == Memory::Copied;
        let (ran, queued) = measures_rss.then(|| self.main_thread_seconds()).flatten().unwrap_or_default();
        let mut status = 0;
        // SAFETY: zeroes are a valid `rusage`, and both pointers outlive the call.
        let used = unsafe {
            let mut used: libc::rusage = mem::zeroed();
            libc::kill(self.pid, libc::SIGKILL);
            libc::wait4(self.pid, &mut status, 0, &mut used);
            used
        };
        let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
        let cpu = seconds(used.ru_utime) + seconds(used.ru_stime);
        let usage = Usage {
            wall: wall.as_secs_f64(),
            cpu,
            queued,
            helpers_cpu: (cpu - ran).max(0.0),
            peak_rss_bytes: measures_rss.then_some(used.ru_maxrss as f64 * RSS_UNIT_BYTES),
        };
        self.ended = Some((ExitStatus::from_raw(status), usage));
    }

    /// Running, and waiting for a core.
    fn main_thread_seconds(&self) -> Option<(f64, f64)> {
        let statistics = fs::read_to_string(format!("/proc/{}/schedstat", self.pid)).ok()?;
        let field = |at| statistics.split(' ').nth(at)?.parse().ok().map(Duration::from_nanos);
        Some((field(0)?.as_secs_f64(), field(1)?.saturating_sub(self.fork_time).as_secs_f64()))
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if self.ended.is_none() {
            self.reap(Duration::ZERO);
        }
    }
}

fn without_blocking(pipe: PipeReader) -> PipeReader {
    // SAFETY: the descriptor is open, and the argument is an integer.
    unsafe { libc::fcntl(pipe.as_raw_fd(), libc::F_SETFL, libc::O_NONBLOCK) };
    pipe
}

/// Reads one pipeful at most, so that a flood cannot keep us from a deadline.
fn drain(pipe: &mut Option<PipeReader>, mut take: impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<()> {
    let mut buffer = [0; 16 << 10];
    for _ in 0..LARGEST_PIPE / buffer.len() {
        match pipe.as_mut().map(|pipe| pipe.read(&mut buffer)) {
            Some(Ok(0)) => *pipe = None,
            Some(Ok(count)) => take(&buffer[..count])?,
            Some(Err(_)) | None => break,
        }
    }
    Ok(())
}
