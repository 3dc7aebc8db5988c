//! Follows a program and all that it starts with ptrace, which needs no privilege and sees static
//! programs too. Seccomp's own notifications would be quicker, but a signal makes a waiting `open` fail.

use std::collections::HashSet;
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{io, thread};

use super::breakpoints::Breakpoints;
use super::calls::{self, Call};
use super::{
    APPENDED, CHECKED, CONNECTED, DELEGATED, ENTERED, LISTED, LISTENED, OPAQUE, READ, SERVED, UNSEEN, WRITTEN,
    delegate, record,
};
use crate::system::sudo::effective_uid;

const OPTIONS: i32 = libc::PTRACE_O_TRACESECCOMP
    | libc::PTRACE_O_TRACEEXEC
    | libc::PTRACE_O_TRACEFORK
    | libc::PTRACE_O_TRACEVFORK
    | libc::PTRACE_O_TRACECLONE
    | libc::PTRACE_O_EXITKILL;

/// What git says of a commit, as for a version string. Its other commands hand out files that nobody opens.
const GIT_QUESTIONS: &str = "describe rev-parse rev-list log show status config version diff diff-index symbolic-ref \
    for-each-ref branch tag remote";

struct Tracer<'a> {
    log: &'a File,
    breakpoints: Breakpoints,
    recorded: HashSet<(u8, PathBuf)>,
    threads: HashSet<i32>,
    /// Something ran that does not work when traced, such as sudo or a leak checker.
    needs_untraced_rerun: bool,
}

/// `None` means that the command is still to be run, untraced.
pub fn trace(mut command: Command, log: &File, breakpoints: Breakpoints) -> Option<ExitStatus> {
    let filter = calls::filter();
    // SAFETY: between fork and exec, this only makes system calls.
    unsafe {
        command.pre_exec(move || match libc::ptrace(libc::PTRACE_TRACEME, 0, 0_usize, 0_usize) {
            0 => calls::install(&filter),
            _ => Err(io::Error::last_os_error()),
        });
    }
    let mut tracer =
        Tracer { log, breakpoints, recorded: HashSet::new(), threads: HashSet::new(), needs_untraced_rerun: false };
    // The job's whole group is asked to end. If we went first, make could not remove a half-written file.
    let is_ending = Arc::new(AtomicBool::new(false));
    signal_hook::flag::register(libc::SIGTERM, Arc::clone(&is_ending)).ok()?;
    // When the thread ends, the kernel kills whatever it still traces.
    let follow = || tracer.follow(command.spawn().ok()?.id() as i32).ok();
    let status = thread::scope(|scope| scope.spawn(follow).join().ok()?);
    status.filter(|_| !tracer.needs_untraced_rerun || is_ending.load(Ordering::Relaxed))
}

impl Tracer<'_> {
    /// Until `first` ends.
    fn follow(&mut self, first: i32) -> io::Result<ExitStatus> {
        loop {
            let mut status = 0;
            // SAFETY: the pointer outlives the call.
            let thread = unsafe { libc::waitpid(-1, &mut status, libc::__WALL) };
            if thread < 0 {
                return Err(io::Error::last_os_error());
            } else if libc::WIFSTOPPED(status) {
                let signal = self.handle_stop(thread, status, first)?;
                // SAFETY: this request takes integers. It fails only for a thread that was killed meanwhile.
                unsafe { libc::ptrace(libc::PTRACE_CONT, thread, 0_usize, signal as usize) };
            } else if thread == first {
                return Ok(ExitStatus::from_raw(status));
            } else {
                self.threads.remove(&thread);
            }
        }
    }

    /// Returns the signal that the stopped thread is to receive, or 0.
    fn handle_stop(&mut self, thread: i32, status: i32, first: i32) -> io::Result<i32> {
        let is_new = self.threads.insert(thread);
        match (status >> 16, libc::WSTOPSIG(status)) {
            _ if is_new && thread == first => {
                // SAFETY: this request takes integers.
                if unsafe { libc::ptrace(libc::PTRACE_SETOPTIONS, thread, 0_usize, OPTIONS as usize) } != 0 {
                    let error = io::Error::last_os_error();
                    // SAFETY: kill takes integers, and the process is our unreaped child.
                    unsafe { libc::kill(first, libc::SIGKILL) };
                    return Err(error);
                }
                self.note_program(thread)?;
            }
            (libc::PTRACE_EVENT_EXEC, _) => self.note_program(thread)?,
            (libc::PTRACE_EVENT_SECCOMP, _) => self.note_call(thread)?,
            // The kernel stops each new thread for its tracer. No other stop lasts under one anyway.
            (0, libc::SIGSTOP) => {}
            (0, libc::SIGTRAP) if let Some(address) = self.breakpoints.pass(thread) => {
                self.note(thread, ENTERED, address.to_string().into())?;
            }
            (0, signal) => return Ok(signal),
            _ => {}
        }
        Ok(0)
    }

    fn note_program(&mut self, process: i32) -> io::Result<()> {
        let link = format!("/proc/{process}/exe");
        self.needs_untraced_rerun |= match fs::metadata(&link) {
            Ok(program) => effective_uid() != 0 && program.mode() & (libc::S_ISUID | libc::S_ISGID) != 0,
            Err(error) => error.kind() == io::ErrorKind::PermissionDenied,
        };
        delegation(process).map_or(Ok(()), |line| self.note(process, DELEGATED, line.into()))?;
        if runs(process, &["git"]) && !only_asks_git(&command_line(process)) {
            self.note(process, OPAQUE, PathBuf::new())?;
        }
        calls::started_as(process).map_or(Ok(()), |path| self.note(process, CHECKED, path))?;
        let Ok(program) = fs::read_link(link) else { return Ok(()) };
        if self.breakpoints.set(process, &program) {
            self.note(process, ENTERED, PathBuf::new())?;
        }
        self.note(process, READ, program)
    }

    fn note_call(&mut self, thread: i32) -> io::Result<()> {
        match calls::pending(thread) {
            Ok(Call::Read(path)) if path.is_file() => return self.note(thread, READ, path),
            Ok(Call::Read(path) | Call::Check(path)) => return self.note(thread, CHECKED, path),
            Ok(Call::List(path)) => return self.note(thread, LISTED, path),
            // These have a ring for libuv's event loop alone.
            Ok(Call::Ring) if !runs(thread, &["node", "cmake"]) => return self.note(thread, OPAQUE, PathBuf::new()),
            Ok(Call::Write(path)) => return self.note(thread, WRITTEN, path),
            Ok(Call::Append(path)) => return self.note(thread, APPENDED, path),
            Ok(Call::Link(file, name)) => return self.note(thread, READ, file).and(self.note(thread, WRITTEN, name)),
            Ok(Call::Bind(port)) => return record(self.log, LISTENED, port.to_string().as_ref()),
            Ok(Call::Listen) => return self.note(thread, SERVED, PathBuf::new()),
            Ok(Call::Connect(peer)) => return self.note(thread, CONNECTED, peer),
            Ok(Call::Trace) => self.needs_untraced_rerun = true,
            Ok(Call::Other | Call::Ring) => {}
            // The thread is gone, or its call is about to fail.
            Err(error) if matches!(error.raw_os_error(), Some(libc::ESRCH | libc::EFAULT | libc::ENOENT)) => {}
            Err(_) => return self.note(thread, UNSEEN, PathBuf::new()),
        }
        Ok(())
    }

    fn note(&mut self, thread: i32, kind: u8, path: PathBuf) -> io::Result<()> {
        let entry = (kind, path);
        // Under /proc and /dev, a path means something else to each process.
        if entry.1.starts_with("/proc") || entry.1.starts_with("/dev/fd") || self.recorded.contains(&entry) {
            return Ok(());
        }
        // To say whether a tree is dirty, git reads files that the case does not use, and refreshes its index.
        let is_bookkeeping = [READ, CHECKED, LISTED].contains(&kind) || entry.1.iter().any(|part| part == ".git");
        if is_bookkeeping && runs(thread, &["git", "git-lfs"]) {
            return Ok(());
        }
        record(self.log, kind, &entry.1)?;
        // A benchmark may list a folder again that its harness has searched.
        self.recorded.extend((kind != LISTED).then_some(entry));
        Ok(())
    }
}

fn command_line(process: i32) -> String {
    String::from_utf8_lossy(&fs::read(format!("/proc/{process}/cmdline")).unwrap_or_default()).into()
}

fn only_asks_git(line: &str) -> bool {
    let words: Vec<&str> = line.split_terminator('\0').collect();
    let is_command = |pair: &&[&str]| !pair[1].starts_with('-') && !["-c", "-C", "--git-dir"].contains(&pair[0]);
    let names_a_blob = |word: &&str| word.contains(':') && !word.contains(['%', '=']);
    let command = words.windows(2).find(is_command).map(|pair| pair[1]);
    let is_question = command.is_none_or(|command| GIT_QUESTIONS.split(' ').any(|it| it == command));
    // Go asks for that to work out a version, and opens the file too.
    let is_go_mod = |word: &&str| word.rsplit([':', '/']).next() == Some("go.mod");
    (is_question && !words.iter().any(names_a_blob)) || words.last().is_some_and(is_go_mod)
}

fn delegation(process: i32) -> Option<String> {
    let line = command_line(process);
    let words: Vec<&str> = line.split_terminator('\0').collect();
    // A script's path comes after its interpreter.
    let is_program = |&(at, word): &(usize, &&str)| at == 0 || (word.starts_with('/') && words[0].ends_with("sh"));
    let mut programs = words.iter().enumerate().take(2).filter(is_program);
    let (at, name) = programs.find_map(|(at, word)| Some((at, delegate(Path::new(word))?)))?;
    Some([&[name], &words[at + 1..]].concat().join("\n"))
}

fn runs(thread: i32, programs: &[&str]) -> bool {
    fs::read_link(format!("/proc/{thread}/exe")).is_ok_and(|program| programs.iter().any(|it| program.ends_with(it)))
}
