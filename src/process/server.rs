//! The launcher's side: it carries out plans until its stdin closes. An empty line asks the running job to end.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};

use super::child::Child;
use super::one_core::{BETWEEN_SWAPS, SharedCore, TwoCores};
use super::spawn::{Memory, PreparedJob, Spawner};
use super::{Job, Launch, Reply, become_invoking_user, describe, family, shell};
use crate::system::secrets;

/// Between SIGTERM and SIGKILL. Short, because pinned clocks are restored only afterwards.
const GRACE: Duration = Duration::from_millis(300);

/// The fork that an exact peak RSS needs would add a third to the cost of the briefest commands, so
/// for runs shorter than this many seconds, only a plan's first few pay for it.
const BRIEF: f64 = 0.005;
const RUNS_WITH_RSS: usize = 10;

struct Server {
    client: UnixStream,
    /// Readable after a signal, a child's end included.
    signal_pipe: UnixStream,
    is_stopping: Arc<AtomicBool>,
    spawner: Spawner,
}

pub fn serve() -> Result<()> {
    become_invoking_user()?;
    family::adopt_orphans();
    #[cfg(target_os = "linux")]
    super::footprint::shrink();
    let server = Server::new()?;
    let mut requests = BufReader::new(&server.client);
    loop {
        while !server.wait([].into_iter(), Duration::MAX) && !server.should_stop() {}
        let mut request = String::new();
        if server.should_stop() || requests.read_line(&mut request)? == 0 {
            return Ok(());
        }
        if request == "\n" {
            continue;
        }
        let reply = server.execute(serde_json::from_str(&request)?);
        if server.should_stop() {
            return Ok(());
        }
        (&server.client).write_all((serde_json::to_string(&reply)? + "\n").as_bytes())?;
    }
}

impl Server {
    fn new() -> io::Result<Self> {
        let (signal_pipe, signal_writer) = UnixStream::pair()?;
        signal_pipe.set_nonblocking(true)?;
        let is_stopping = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM, SIGHUP] {
            signal_hook::flag::register(signal, Arc::clone(&is_stopping))?;
        }
        for signal in [SIGINT, SIGTERM, SIGHUP, SIGCHLD] {
            signal_hook::low_level::pipe::register(signal, signal_writer.try_clone()?)?;
        }
        let client = io::stdin().as_fd().try_clone_to_owned()?.into();
        Ok(Self { client, signal_pipe, is_stopping, spawner: Spawner::new()? })
    }

    fn should_stop(&self) -> bool {
        self.is_stopping.load(Ordering::Relaxed)
    }

    fn execute(&self, plan: Launch) -> Reply {
        let mut reply = Reply::default();
        let outcome = match plan {
            Launch::Repeat { job, times, within } => self.repeat(&[job], times, within, &mut reply),
            Launch::SharedCore(jobs) => match SharedCore::enter() {
                Ok(_core) => prepare(&jobs).and_then(|jobs| self.run(&jobs, Memory::Copied, None, &mut reply)),
                Err(error) => Err(format!("cannot be pinned to a core: {error}")),
            },
            Launch::TwoCores(jobs) => {
                prepare(&jobs).and_then(|jobs| self.run(&jobs, Memory::Copied, TwoCores::pick(), &mut reply))
            }
        };
        Reply { failure: outcome.err(), ..reply }
    }

    fn repeat(&self, job: &[Job; 1], times: usize, within: Duration, reply: &mut Reply) -> Result<(), String> {
        let (job, began) = (prepare(job)?, Instant::now());
        loop {
            let is_brief = reply.runs.len() >= RUNS_WITH_RSS && reply.runs.last().is_some_and(|run| run.wall < BRIEF);
            self.run(&job, if is_brief { Memory::Shared } else { Memory::Copied }, None, reply)?;
            if reply.runs.len() >= times || began.elapsed() >= within {
                return Ok(());
            }
        }
    }

    /// Runs `jobs` at once, and leaves nothing of them behind.
    fn run(
        &self,
        jobs: &[(&Job, PreparedJob)],
        memory: Memory,
        cores: Option<TwoCores>,
        reply: &mut Reply,
    ) -> Result<(), String> {
        let outcome = self.supervise(jobs, memory, cores, reply);
        family::end_descendants();
        outcome
    }

    fn supervise(
        &self,
        jobs: &[(&Job, PreparedJob)],
        memory: Memory,
        cores: Option<TwoCores>,
        reply: &mut Reply,
    ) -> Result<(), String> {
        let start = |(job, program): &(&Job, PreparedJob)| {
            Child::start(&self.spawner, job, program, memory).map_err(|error| cannot_start(job, &error))
        };
        let mut children = jobs.iter().map(start).collect::<Result<Vec<_>, _>>()?;
        let timeout = jobs[0].0.timeout;
        let finished = self.wait_for_all(&mut children, timeout, cores)?;
        if !finished {
            children.iter().for_each(|child| child.signal_group(SIGTERM));
            self.wait_for_all(&mut children, GRACE, None)?;
        }
        for child in &children {
            reply.stderr = child.tail.text();
            reply.has_crashed = finished;
            match child.ended.filter(|_| finished) {
                Some((status, usage)) if status.success() => match shell::hidden_failure(&reply.stderr) {
                    Some(reason) => return Err(reason),
                    None => reply.runs.push(usage),
                },
                Some((status, _)) => return Err(describe(status)),
                None => return Err(format!("timed out after {timeout:?}")),
            }
        }
        reply.has_crashed = false;
        Ok(())
    }

    /// Whether all ended in time. Being told to stop cuts the wait short.
    fn wait_for_all(
        &self,
        children: &mut [Child],
        timeout: Duration,
        mut cores: Option<TwoCores>,
    ) -> Result<bool, String> {
        let (began, was_stopping) = (Instant::now(), self.should_stop());
        let timeout = if was_stopping { timeout.min(GRACE) } else { timeout };
        let (mut is_winding_up, mut next_swap) = (false, began);
        while children.iter().any(|child| child.ended.is_none()) {
            let mut left = timeout.saturating_sub(began.elapsed());
            if left.is_zero() || self.should_stop() != was_stopping {
                return Ok(false);
            }
            if let Some(cores) = &mut cores {
                if Instant::now() >= next_swap {
                    cores.swap_processes(children.iter().map(Child::pid));
                    next_swap = Instant::now() + BETWEEN_SWAPS;
                }
                left = left.min(next_swap.saturating_duration_since(Instant::now()));
            }
            if self.wait(children.iter().flat_map(Child::open_pipes), left) {
                if (&self.client).read(&mut [0]).is_ok_and(|length| length > 0) {
                    is_winding_up = true;
                    children.iter().for_each(|child| child.signal_group(SIGTERM));
                } else {
                    self.is_stopping.store(true, Ordering::Relaxed);
                }
            }
            for child in children.iter_mut() {
                // Reaping it kills its group, whose helpers clean up only after its end. They share its pipes.
                let has_helpers = |child: &Child| is_winding_up && child.open_pipes().next().is_some();
                let taken = if has_helpers(child) { child.take_output() } else { Ok(()) };
                let polled = taken.and_then(|()| if has_helpers(child) { Ok(()) } else { child.poll() });
                polled.map_err(|error| format!("wrote output that cannot be saved: {error}"))?;
            }
        }
        Ok(true)
    }

    /// Sleeps until anything happens, and tells whether there is something to read from the client.
    fn wait(&self, pipes: impl Iterator<Item = RawFd>, longest: Duration) -> bool {
        let client = if self.should_stop() { -1 } else { self.client.as_raw_fd() };
        let descriptors = [client, self.signal_pipe.as_raw_fd()].into_iter().chain(pipes);
        let mut watched: Vec<_> = descriptors.map(|fd| libc::pollfd { fd, events: libc::POLLIN, revents: 0 }).collect();
        let milliseconds = i32::try_from(longest.as_millis() + 1).unwrap_or(i32::MAX);
        // SAFETY: the pointer and the count are the vector's own.
        unsafe { libc::poll(watched.as_mut_ptr(), watched.len() as _, milliseconds) };
        if watched[1].revents != 0 {
            let _ = (&self.signal_pipe).read(&mut [0; 64]);
        }
        watched[0].revents != 0
    }
}

fn prepare(jobs: &[Job]) -> Result<Vec<(&Job, PreparedJob)>, String> {
    jobs.iter().flat_map(|job| &job.env).for_each(|(name, value)| secrets::learn(name, &value.to_string_lossy()));
    jobs.iter().map(|job| Ok((job, PreparedJob::of(job).map_err(|error| cannot_start(job, &error))?))).collect()
}

fn cannot_start(job: &Job, error: &io::Error) -> String {
    let (program, cwd) = (job.program.display(), Path::new(&job.cwd));
    match error.kind() {
        _ if !cwd.is_dir() => format!("cannot start in {}, which is not a folder; check `cwd`", cwd.display()),
        io::ErrorKind::NotFound => format!("cannot start: `{program}` was not found; check its path, or `build` it"),
        io::ErrorKind::PermissionDenied => format!("cannot start: `{program}` may not be executed; check its mode"),
        _ => format!("cannot start `{program}`: {error}"),
    }
}
