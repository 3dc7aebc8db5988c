//! Which files a job's processes use, and which functions they enter.
//!
//! A job asks to be watched by naming a [`Watch`] in its environment, so whatever makes jobs from a
//! tree's variables passes the request on. The launcher then starts it under the watcher, which is
//! this program, run again. A watched job is slower, so it must not be timed.

#[cfg(target_os = "linux")]
mod breakpoints;
#[cfg(target_os = "linux")]
mod calls;
mod guess;
#[cfg(target_os = "linux")]
mod probe;
#[cfg(target_os = "linux")]
mod tracer;
#[cfg(target_os = "linux")]
mod tripwires;
#[cfg(not(target_os = "linux"))]
mod tripwires {
    use std::path::PathBuf;

    /// Only Linux reports that a file was opened.
    pub fn set(_: &[PathBuf]) -> impl FnOnce() -> Vec<PathBuf> {
        Vec::new
    }
}

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::Job;
use crate::system::files;

/// The launcher takes it out of the environment.
pub const VARIABLE: &str = "BENCH_GATE_WATCH";

/// A log of records, each one of these bytes, a path or a port, and a zero.
const READ: u8 = b'r';
const WRITTEN: u8 = b'w';
const APPENDED: u8 = b'a';
const CHECKED: u8 = b'k';
const LISTED: u8 = b'f';
/// Its text is a breakpoint's offset, or empty when they have been set.
const ENTERED: u8 = b'e';
const OPAQUE: u8 = b'o';
/// These two are ours, and end the search for benchmarks.
const FOUND: u8 = b'F';
const RESTARTED: u8 = b'R';
const LISTENED: u8 = b'l';
const SERVED: u8 = b's';
const CONNECTED: u8 = b'c';
/// Its text is a program's name and its arguments, a line each.
const DELEGATED: u8 = b'd';
const UNSEEN: u8 = b'?';
/// As the first record, it tells the watchers not to try.
const UNTRACEABLE: u8 = b'!';

/// The extension of the file beside a log that lists a program and its breakpoints.
const BREAKPOINTS: &str = "breakpoints";

/// Programs that have the work done in a container or on another machine.
const DELEGATES: [&str; 8] = ["docker", "docker-compose", "podman", "nerdctl", "kubectl", "ssh", "srun", "adb"];

/// The jobs that name it are watched in [`Watch::during`], and run as usual at any other time.
#[derive(Clone, Debug)]
pub struct Watch {
    log: PathBuf,
}

/// Paths are absolute and as the programs wrote them, so they may hold links or name nothing.
#[derive(Debug, Default)]
pub struct Accesses {
    /// Opened for reading, or executed.
    pub read: BTreeSet<PathBuf>,
    pub written: BTreeSet<PathBuf>,
    /// Those of `written` that were not only added to.
    pub rewritten: BTreeSet<PathBuf>,
    /// Those that were bound by their number.
    pub ports: BTreeSet<String>,
    /// Whether anything listened on a socket.
    pub has_served: bool,
    /// The addresses and the sockets' paths that were connected to.
    pub peers: BTreeSet<String>,
    /// The command lines of programs that have the work done elsewhere, each from the program's bare name on.
    pub delegations: BTreeSet<Vec<String>>,
    /// A job ran untraced, because the system forbids tracing or the job cannot work under it. Of
    /// that job, only the files that its command names are known, and the suspects that anybody opened.
    pub is_partial: bool,
    /// It may have used files that no trace shows.
    pub is_opaque: bool,
    /// All that its outcome can depend on.
    pub inputs: Inputs,
    /// The breakpoints that were met. `None` if none could be set.
    entered: Option<BTreeSet<u64>>,
}

#[derive(Clone, Debug, Default)]
pub struct Inputs {
    /// In any way, since a database is opened for writing too.
    pub opened: BTreeSet<PathBuf>,
    /// Only asked about, or not found.
    pub checked: BTreeSet<PathBuf>,
    pub listed: BTreeSet<PathBuf>,
}

impl Watch {
    pub fn at(log: PathBuf) -> Self {
        Self { log }
    }

    pub fn can_trace() -> bool {
        #[cfg(target_os = "linux")]
        return *probe::CAN_TRACE;
        #[cfg(not(target_os = "linux"))]
        false
    }

    pub fn named_by(job: &Job) -> Option<Self> {
        job.env.iter().rfind(|(name, _)| name == VARIABLE).map(|(_, log)| Self::at(log.into()))
    }

    /// Says that the folders listed so far were only searched for benchmarks. If that process `has_ended`, then
    /// nothing that it did counts among the inputs, unless it left a file for the next.
    pub fn end_search(&self, has_ended: bool) {
        let log = File::options().append(true).open(&self.log);
        let _ = log.and_then(|log| record(&log, if has_ended { RESTARTED } else { FOUND }, Path::new("")));
    }

    /// Which of the functions at these offsets in the file of `program` the jobs of `work` enter.
    pub fn entered<T>(
        &self,
        program: &Path,
        offsets: &[u64],
        work: impl FnOnce() -> T,
    ) -> Result<(T, Option<BTreeSet<u64>>)> {
        let list = self.log.with_extension(BREAKPOINTS);
        files::write_atomic(&list, serde_json::to_vec(&(program.canonicalize()?, offsets))?)?;
        let watched = self.during(&[], work);
        files::remove_if_present(&list)?;
        watched.map(|(outcome, seen)| (outcome, seen.entered.filter(|_| !seen.is_partial)))
    }

    /// For a job's environment.
    pub fn variable(&self) -> (String, OsString) {
        (VARIABLE.into(), self.log.clone().into())
    }

    /// What the jobs of `work` did. On Linux, the opening of `suspects` is noticed even where they cannot be traced.
    pub fn during<T>(&self, suspects: &[PathBuf], work: impl FnOnce() -> T) -> Result<(T, Accesses)> {
        self.start()?;
        let opened = tripwires::set(suspects);
        let (outcome, mut accesses) = (work(), self.stop()?);
        // A trace is surer, since an editor may open them too.
        if accesses.is_partial {
            accesses.read.extend(opened());
        }
        Ok((outcome, accesses))
    }

    fn start(&self) -> Result<()> {
        let log: &[u8] = if Self::can_trace() { &[] } else { &[UNTRACEABLE, 0] };
        fs::write(&self.log, log).with_context(|| format!("cannot create {}", self.log.display()))?;
        files::hand_back(&self.log);
        Ok(())
    }

    fn stop(&self) -> Result<Accesses> {
        let log = fs::read(&self.log).and_then(|log| fs::remove_file(&self.log).map(|()| log));
        let log = log.with_context(|| format!("cannot read {}", self.log.display()))?;
        let mut accesses = Accesses::default();
        let (mut search, mut left) = (Inputs::default(), BTreeSet::new());
        for (&kind, path) in log.split(|&byte| byte == 0).filter_map(<[u8]>::split_first) {
            let path = PathBuf::from(OsStr::from_bytes(path));
            accesses.inputs.opened.extend([READ, WRITTEN, APPENDED].contains(&kind).then(|| path.clone()));
            match kind {
                CHECKED => drop(accesses.inputs.checked.insert(path)),
                LISTED => drop(accesses.inputs.listed.insert(path)),
                FOUND => accesses.inputs.listed.clear(),
                RESTARTED => (search, left) = (std::mem::take(&mut accesses.inputs), accesses.written.clone()),
                OPAQUE => accesses.is_opaque = true,
                ENTERED => accesses.entered.get_or_insert_default().extend(path.to_string_lossy().parse::<u64>().ok()),
                READ => drop(accesses.read.insert(path)),
                WRITTEN | APPENDED => {
                    accesses.rewritten.extend((kind == WRITTEN).then(|| path.clone()));
                    accesses.written.insert(path);
                }
                LISTENED => drop(accesses.ports.insert(path.to_string_lossy().into())),
                SERVED => accesses.has_served = true,
                CONNECTED => drop(accesses.peers.insert(path.to_string_lossy().into())),
                DELEGATED => {
                    accesses.delegations.insert(path.to_string_lossy().lines().map(Into::into).collect());
                }
                UNTRACEABLE => {}
                _ => accesses.is_partial = true,
            }
        }
        let is_left = |file: &PathBuf| {
            // Bytecode is checked against its source, and what is in our own folder is the harness's.
            !file.starts_with(self.log.with_file_name(""))
                && file.extension().is_none_or(|it| it != "pyc")
                && file.is_file()
                && file.ancestors().any(|it| left.contains(it))
        };
        if accesses.inputs.opened.iter().any(is_left) {
            accesses.inputs.opened.extend(search.opened);
            accesses.inputs.checked.extend(search.checked);
        }
        Ok(accesses)
    }
}

/// The log of the watch that `job` names, if that has started.
pub(super) fn log_of(job: &Job) -> Option<&OsStr> {
    let (_, log) = job.env.iter().rfind(|(name, _)| name == VARIABLE)?;
    Path::new(log).exists().then_some(log)
}

/// The watcher: runs the program at `path` with `words`, its name first, and ends as that ends.
pub fn run_watched(log: &Path, path: &OsStr, words: &[OsString]) -> Result<Infallible> {
    #[cfg(target_os = "linux")]
    let breakpoints = breakpoints::Breakpoints::listed_in(&log.with_extension(BREAKPOINTS));
    let log =
        File::options().read(true).append(true).open(log).with_context(|| format!("cannot open {}", log.display()))?;
    let command = || {
        let mut command = Command::new(path);
        command.arg0(words.first().map_or(path, OsString::as_os_str)).args(words.iter().skip(1));
        command
    };
    #[cfg(target_os = "linux")]
    if !says_untraceable(&log)
        && let Some(status) = tracer::trace(command(), &log, breakpoints)
    {
        use std::os::unix::process::ExitStatusExt;
        if let Some(signal) = status.signal() {
            signal_hook::low_level::emulate_default_handler(signal)?;
        }
        std::process::exit(status.code().unwrap_or(1));
    }
    record(&log, UNSEEN, Path::new(""))?;
    for file in guess::named_files(words) {
        record(&log, READ, &file)?;
        delegate(&file).map_or(Ok(()), |name| record(&log, DELEGATED, name.as_ref()))?;
    }
    let mut error = command().exec();
    if error.raw_os_error() == Some(libc::ENOEXEC) {
        error = Command::new("/bin/sh").arg(path).args(words.iter().skip(1)).exec();
    }
    Err(error).with_context(|| format!("cannot start `{}`", path.display()))
}

#[cfg(target_os = "linux")]
fn says_untraceable(log: &File) -> bool {
    let mut first = [0];
    std::os::unix::fs::FileExt::read_exact_at(log, &mut first, 0).is_ok() && first == [UNTRACEABLE]
}

fn delegate(program: &Path) -> Option<&'static str> {
    DELEGATES.into_iter().find(|name| program.ends_with(name))
}

/// In one write, since several watchers may share a log.
fn record(mut log: &File, kind: u8, path: &Path) -> io::Result<()> {
    log.write_all(&[&[kind], path.as_os_str().as_bytes(), &[0]].concat())
}
