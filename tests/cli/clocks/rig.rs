//! A project on a machine whose clocks can be pinned, and a run that stays in its case until told.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};

use serde_json::Value;

use crate::support::fake_nvml::FakeNvml;
use crate::support::fake_sysfs::FakeSysfs;
use crate::support::{Project, Ran, finish, wait_until};

pub const NOBODY: u32 = 65534;
pub const RUN: &str = "run --device bench";

/// Counts its attempts, and goes on while the file `hold` exists.
const CASE: &str = r#"
[[case]]
name = "work"
command = "echo >> attempts; while [ -e hold ]; do sleep 0.02; done; echo time 1 s"
format = "lines"
timeout = "5m"
"#;

pub struct Rig {
    pub project: Project,
    pub sysfs: FakeSysfs,
    pub nvml: FakeNvml,
    as_found: BTreeMap<PathBuf, String>,
}

/// Killed when dropped, so that a failing test leaves nothing running.
pub struct Running {
    child: Child,
    stderr: tempfile::NamedTempFile,
}

impl Rig {
    /// `clocks` is the body of the manifest's `[clocks]`.
    pub fn new(machine: impl FnOnce(&Project) -> FakeSysfs, clocks: &str) -> Self {
        let project = Project::without_git();
        let (sysfs, nvml) = (machine(&project), FakeNvml::new(&project));
        nvml.set("single", "");
        fs::create_dir(project.path("history")).unwrap();
        let rig = Self { as_found: sysfs.snapshot(), project, sysfs, nvml };
        rig.set_clocks(clocks);
        rig
    }

    pub fn set_clocks(&self, clocks: &str) {
        self.project.write("bench-gate.toml", format!("[clocks]\n{clocks}\n{CASE}"));
    }

    pub fn command(&self, line: &str) -> Command {
        self.with_fakes(self.project.command(line))
    }

    fn with_fakes(&self, mut command: Command) -> Command {
        self.nvml.attach(&mut command).env_remove("BENCH_GATE_CLOCKS");
        command
    }

    pub fn gate(&self, line: &str) -> Ran {
        finish(&mut self.command(line))
    }

    /// As a user whom file modes bind: this one, or `nobody` if this one is root.
    pub fn gate_unprivileged(&self, line: &str) -> Ran {
        if !is_root() {
            return self.gate(line);
        }
        let owner = format!("{NOBODY}:{NOBODY}");
        finish(self.project.program("chown").args(["-R", &owner]).arg(self.project.outside(""))).exits(0);
        // Through an open file, since `nobody` may not be let into the folders above the binary.
        let binary = File::open(env!("CARGO_BIN_EXE_bench-gate")).unwrap();
        let mut command = self.with_fakes(self.project.program(format!("/proc/self/fd/{}", binary.as_raw_fd())));
        finish(command.args(line.split(' ')).uid(NOBODY).gid(NOBODY))
    }

    /// In a process group of its own, as a shell or a CI runner would start it.
    pub fn start(&self, line: &str) -> Running {
        let stderr = tempfile::NamedTempFile::new().unwrap();
        let mut command = self.command(line);
        let child = command.process_group(0).stdout(Stdio::null()).stderr(stderr.reopen().unwrap()).spawn().unwrap();
        Running { child, stderr }
    }

    /// Returns once the run is measuring, which it does until [`Rig::let_go`].
    pub fn start_held(&self) -> Running {
        self.project.write("hold", "");
        self.project.write("attempts", "");
        let mut run = self.start(RUN);
        wait_until("the case starts", || {
            assert!(run.child.try_wait().unwrap().is_none(), "{}", run.stderr());
            self.attempts() > 0
        });
        run
    }

    pub fn let_go(&self) {
        fs::remove_file(self.project.path("hold")).unwrap();
    }

    /// Leaves the clocks pinned, as when a whole job is killed at once.
    pub fn kill_run_and_watchdog(&self) {
        let mut run = self.start_held();
        signal(run.watchdog(), libc::SIGKILL);
        signal(run.pid(), libc::SIGKILL);
        run.wait();
        self.let_go();
        wait_until("the lock is free", || File::open(self.project.outside("state")).unwrap().try_lock().is_ok());
        assert!(self.journal().exists());
    }

    pub fn attempts(&self) -> usize {
        fs::read_to_string(self.project.path("attempts")).unwrap_or_default().len()
    }

    pub fn journal(&self) -> PathBuf {
        self.project.outside("state/journal.json")
    }

    pub fn results(&self) -> Value {
        self.project.read_json(".bench-gate/results.json")
    }

    pub fn stored_clocks(&self) -> Value {
        self.results()["fingerprint"]["clocks"].clone()
    }

    #[track_caller]
    pub fn assert_as_found(&self) {
        assert_eq!(self.sysfs.snapshot(), self.as_found);
        assert_eq!(self.nvml.locks(), [None, None]);
        assert!(!self.journal().exists());
        assert!(!self.nvml.calls().contains("without a journal"), "{}", self.nvml.calls());
    }
}

impl Running {
    pub fn pid(&self) -> i32 {
        self.child.id() as i32
    }

    pub fn watchdog(&self) -> i32 {
        let pids =
            fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        let read = |pid: i32, name| fs::read_to_string(format!("/proc/{pid}/{name}")).unwrap_or_default();
        let mut children = pids.filter(|&pid| read(pid, "status").contains(&format!("\nPPid:\t{}\n", self.pid())));
        children.find(|&pid| read(pid, "cmdline").ends_with("\0watchdog\0")).expect("a watchdog")
    }

    pub fn stderr(&self) -> String {
        fs::read_to_string(self.stderr.path()).unwrap()
    }

    pub fn wait(&mut self) -> ExitStatus {
        wait_until("the run ends", || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// A negative `pid` is a process group.
pub fn signal(pid: i32, signal: i32) {
    // SAFETY: kill takes plain integers, and `pid` is a process that this test started.
    assert_eq!(unsafe { libc::kill(pid, signal) }, 0);
}

pub fn is_root() -> bool {
    // SAFETY: geteuid takes nothing and cannot fail.
    unsafe { libc::geteuid() == 0 }
}
