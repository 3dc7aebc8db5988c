//! Starting a program with as little of ourselves in its time and memory as can be.
//!
//! `std::process::Command` cannot start the clock after the fork, nor choose how to fork.

use std::collections::BTreeMap;
use std::ffi::{CString, OsStr, OsString, c_char, c_int, c_void};
use std::fs::File;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Instant;
use std::{env, io, mem, ptr};

use super::{Job, watch};

const SHELL: &std::ffi::CStr = c"/bin/sh";

/// What a child has of our memory until it executes its program.
#[derive(Clone, Copy, PartialEq)]
pub enum Memory {
    /// Only the little that we have written counts towards its peak RSS.
    Copied,
    /// Quicker, but its peak RSS is then at least ours.
    Shared,
}

/// A job with everything worked out that would otherwise be done on the clock.
pub struct PreparedJob {
    path: CString,
    cwd: CString,
    arguments: Strings,
    /// For a script without a `#!` line.
    shell_arguments: Strings,
    environment: Strings,
    null: File,
}

/// An array of C strings that ends with a null pointer.
struct Strings {
    pointers: Vec<*const c_char>,
    _owned: Vec<CString>,
}

/// What the child tells us from between fork and exec, in memory that both can see.
struct Note {
    started: Instant,
    error: c_int,
}

struct ChildArgs<'a> {
    program: &'a PreparedJob,
    streams: [RawFd; 3],
    note: *mut Note,
}

pub struct Spawner {
    note: *mut Note,
}

impl PreparedJob {
    pub fn of(job: &Job) -> io::Result<Self> {
        let mut variables: BTreeMap<OsString, OsString> = env::vars_os().collect();
        variables.extend(job.env.iter().map(|(name, value)| (name.into(), value.clone())));
        variables.remove(OsStr::new(watch::VARIABLE));
        let mut path = locate(job, variables.get(OsStr::new("PATH")))?.into_os_string();
        let words = |first: &[&OsStr]| {
            let rest = job.args.iter().map(OsStr::new);
            Strings::of(first.iter().copied().chain(rest).map(|word| word.as_bytes().to_vec()))
        };
        // What cannot start is left to fail in the usual words.
        let arguments = match watch::log_of(job).filter(|_| is_executable(job, path.as_ref())) {
            Some(log) => {
                let program = mem::replace(&mut path, own_program()?.into());
                words(&["bench-gate".as_ref(), "watcher".as_ref(), "--".as_ref(), log, &program, &job.program])?
            }
            None => words(&[&job.program])?,
        };
        Ok(Self {
            arguments,
            shell_arguments: words(&["sh".as_ref(), &path])?,
            environment: Strings::of(
                variables.iter().map(|(name, value)| [name.as_bytes(), value.as_bytes()].join(&b'=')),
            )?,
            path: CString::new(path.as_bytes())?,
            cwd: CString::new(job.cwd.as_bytes())?,
            null: File::options().read(true).write(true).open("/dev/null")?,
        })
    }
}

/// A path from the job's folder.
fn locate(job: &Job, search_path: Option<&OsString>) -> io::Result<PathBuf> {
    if job.program.as_bytes().contains(&b'/') {
        return Ok(job.program.clone().into());
    }
    let folders = env::split_paths(search_path.map_or("/usr/bin:/bin".as_ref(), OsString::as_os_str));
    folders
        .map(|folder| folder.join(&job.program))
        .find(|file| is_executable(job, file))
        .ok_or(io::ErrorKind::NotFound.into())
}

fn is_executable(job: &Job, file: &Path) -> bool {
    let found = Path::new(&job.cwd).join(file).metadata();
    found.is_ok_and(|found| found.is_file() && found.permissions().mode() & 0o111 != 0)
}

/// The link outlives a build that replaces our own executable.
pub fn own_program() -> io::Result<PathBuf> {
    if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { env::current_exe() }
}

impl Strings {
    fn of(strings: impl Iterator<Item = Vec<u8>>) -> io::Result<Self> {
        let owned = strings.map(CString::new).collect::<Result<Vec<_>, _>>()?;
        Ok(Self { pointers: owned.iter().map(|string| string.as_ptr()).chain([ptr::null()]).collect(), _owned: owned })
    }
}

impl Spawner {
    pub fn new() -> io::Result<Self> {
        let (access, sharing) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_SHARED | libc::MAP_ANON);
        // SAFETY: a new anonymous mapping overlaps nothing.
        let page = unsafe { libc::mmap(ptr::null_mut(), size_of::<Note>(), access, sharing, -1, 0) };
        if page == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(Self { note: page.cast() }) }
    }

    /// Returns the child's id, which is also its group's, and the moment before it executed `program`.
    /// This process must have a single thread.
    pub fn spawn(
        &self,
        program: &PreparedJob,
        stdout: Option<RawFd>,
        stderr: RawFd,
        memory: Memory,
    ) -> io::Result<(i32, Instant)> {
        let null = program.null.as_raw_fd();
        let child_args = ChildArgs { program, streams: [null, stdout.unwrap_or(null), stderr], note: self.note };
        // SAFETY: the note's page is never unmapped, and the child is done with it when `fork` returns.
        unsafe {
            self.note.write_volatile(Note { started: Instant::now(), error: 0 });
            let pid = fork(&child_args, memory)?;
            match self.note.read_volatile() {
                Note { started, error: 0 } => Ok((pid, started)),
                Note { error, .. } => {
                    libc::waitpid(pid, ptr::null_mut(), 0);
                    Err(io::Error::from_raw_os_error(error))
                }
            }
        }
    }
}

/// Returns once the child has executed its program or failed to.
#[cfg(target_os = "linux")]
fn fork(child_args: &ChildArgs, memory: Memory) -> io::Result<i32> {
    let mut stack = mem::MaybeUninit::<[u128; 2048]>::uninit();
    let flags = libc::CLONE_VFORK | libc::SIGCHLD | if memory == Memory::Shared { libc::CLONE_VM } else { 0 };
    // SAFETY: we are suspended while the child uses `child_args` and the stack, which grows down from its end.
    let pid = unsafe {
        libc::clone(child_main, stack.as_mut_ptr().add(1).cast(), flags, ptr::from_ref(child_args).cast_mut().cast())
    };
    if pid < 0 { Err(io::Error::last_os_error()) } else { Ok(pid) }
}

#[cfg(not(target_os = "linux"))]
fn fork(child_args: &ChildArgs, _: Memory) -> io::Result<i32> {
    let (mut executed, closed_by_exec) = io::pipe()?;
    // SAFETY: there is no other thread, and the child never returns from `child_main`.
    match unsafe { libc::fork() } {
        ..0 => Err(io::Error::last_os_error()),
        0 => Ok(child_main(ptr::from_ref(child_args).cast_mut().cast())),
        pid => {
            drop(closed_by_exec);
            io::copy(&mut executed, &mut io::sink()).map(|_| pid)
        }
    }
}

/// Runs in the child, which may share our memory, so it makes system calls and nothing else.
extern "C" fn child_main(child_args: *mut c_void) -> c_int {
    // SAFETY: `child_args` is the `ChildArgs` that `fork` passed, whose strings and descriptors are all valid.
    unsafe {
        let ChildArgs { program, streams: [stdin, stdout, stderr], note } = *child_args.cast::<ChildArgs>();
        // Rust ignores SIGPIPE, and a program would inherit that.
        libc::signal(libc::SIGPIPE, libc::SIG_DFL);
        #[cfg(target_os = "linux")]
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong);
        let has_streams = libc::dup2(stdin, 0) >= 0 && libc::dup2(stdout, 1) >= 0 && libc::dup2(stderr, 2) >= 0;
        if has_streams && libc::setpgid(0, 0) == 0 && libc::chdir(program.cwd.as_ptr()) == 0 {
            let environment = program.environment.pointers.as_ptr();
            // The first write takes the page fault off the clock.
            (&raw mut (*note).error).write_volatile(0);
            (&raw mut (*note).started).write_volatile(Instant::now());
            libc::execve(program.path.as_ptr(), program.arguments.pointers.as_ptr(), environment);
            if io::Error::last_os_error().raw_os_error() == Some(libc::ENOEXEC) {
                libc::execve(SHELL.as_ptr(), program.shell_arguments.pointers.as_ptr(), environment);
            }
        }
        (&raw mut (*note).error).write_volatile(io::Error::last_os_error().raw_os_error().unwrap_or(libc::EINVAL));
        libc::_exit(127)
    }
}
