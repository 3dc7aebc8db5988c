//! The manifest once it is expanded and checked.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

use super::clocks::ClockSettings;
use super::derive::Derivations;
use super::exemptions::Exemption;
use super::gpu_trace::TraceCase;
use super::kernel::{Arch, Archs, CompileOnly, Kernel};
use super::op::OpCase;
use super::selection::Selection;
use super::service::ServiceCase;
use super::spec::{CaseSpec, Growth, Pool};
use super::suite::{Harness, SuiteCase};
use super::variables::{Fields, Variables};
use crate::formats::Format;
use crate::input::glob::Glob;
use crate::results::Sweeps;

#[derive(Clone, Debug)]
pub struct Manifest {
    /// The file itself. Absolute.
    pub path: PathBuf,
    /// The repository's root, or outside one the manifest's folder. Absolute.
    pub root: PathBuf,
    pub hash: String,
    pub clocks: ClockSettings,
    /// The fraction of the memory that a case may need.
    pub memory_share: f64,
    pub cases: Vec<Case>,
    pub sweeps: Sweeps,
    /// The filters that match no case, and so must match a benchmark of a suite.
    pub benchmark_filters: Vec<Glob>,
    pub(super) selection: Selection,
}

impl Manifest {
    /// Whether it only compiles, so that clocks and hardware do not matter.
    pub fn times_nothing(&self) -> bool {
        self.selection.compile_for.is_some() || self.cases.iter().all(Case::is_only_compiled)
    }

    /// Of the cases whose one `arch` keeps `--arch` from having its way.
    pub fn notes_on_archs(&self) -> BTreeSet<String> {
        let wanted = self.selection.compile_for.as_deref().unwrap_or_default();
        let note = |case: &Case| {
            let own = case.archs().filter(|archs| archs.is_fixed())?.stated().first()?;
            let number = |arch: &Arch| arch.nvidia().map(|sm| sm.number).ok_or_else(|| arch.clone());
            let name = case.table_name();
            wanted.iter().any(|arch| number(arch) != number(own)).then(|| {
                format!("{name} was compiled for {own} alone, as its `arch` says. `--arch` replaces only a list.")
            })
        };
        self.cases.iter().filter(|case| case.selected).filter_map(note).collect()
    }
}

/// One point of a `[[case]]`'s matrix. Its paths are relative to a root, so that it can run in the
/// base commit's checkout too.
#[derive(Clone, Debug)]
pub struct Case {
    /// `CASE[/AXIS=VALUE...]`.
    pub name: String,
    /// What another commit's manifest calls it, once it has been given our name.
    pub former_name: Option<String>,
    /// False when a filter, a shard, an override or its `devices` leave it out.
    pub selected: bool,
    /// Globs. With none, it is for every device.
    pub devices: Vec<String>,
    pub exemption: Exemption,
    pub axes: Fields,
    /// A digest of everything that shapes its results.
    pub definition: String,
    pub build: Option<Invocation>,
    /// Runs before each attempt, untimed.
    pub setup: Option<Invocation>,
    pub env: BTreeMap<String, String>,
    pub cwd: PathBuf,
    /// For one execution of the command, or one attempt at a kernel.
    pub timeout: Duration,
    pub warmup: Option<u32>,
    pub samples: Option<u32>,
    /// Time to spend on samples when their count is not fixed.
    pub budget: Option<Duration>,
    /// Ignored files that the base commit's checkout borrows.
    pub link: Vec<PathBuf>,
    /// Files that both sides of a pair may use, whatever they seem to be.
    pub shared: Vec<PathBuf>,
    /// Whether the base may run the head's benchmark files.
    pub same_benchmarks: bool,
    pub memory: Option<Memory>,
    pub workload: Workload,
    /// Instead of timing.
    pub counts_instructions: bool,
    pub counts_allocations: bool,
    /// Only a group has any.
    pub members: Vec<Case>,
}

#[derive(Clone, Debug)]
pub enum Workload {
    Command(CommandCase),
    Suite(SuiteCase),
    Trace(Invocation, TraceCase),
    Op(Box<OpCase>),
    Service(Box<ServiceCase>),
    Kernel(Box<Kernel>),
    CompileOnly(Box<CompileOnly>),
    /// Of these files, from the root.
    Size(Vec<String>),
}

impl Invocation {
    /// A shell's line is split as the shell would, but nothing in it is expanded.
    pub fn words(&self) -> Vec<String> {
        match self {
            Self::Direct(words) => words.clone(),
            Self::Shell(line) => shlex::split(line).unwrap_or_default(),
        }
    }
}

impl Workload {
    /// A harness that is not driven runs for as long as it likes, and JavaScript's compiler works by the clock.
    pub fn can_be_counted(&self) -> bool {
        match self {
            Self::Command(command) => command.format.is_none(),
            Self::Suite(suite) => suite.harness != Harness::Vitest,
            _ => false,
        }
    }

    pub fn archs_mut(&mut self) -> Option<&mut Archs> {
        match self {
            Self::CompileOnly(files) => Some(&mut files.code.arch),
            Self::Op(op) => Some(&mut op.arch),
            _ => None,
        }
    }

    /// Two workloads can be paired only if this is equal.
    pub fn kind(&self) -> impl PartialEq + use<> {
        let harness = if let Self::Suite(suite) = self { Some(suite.harness) } else { None };
        let is_timed_by_us = match self {
            Self::Command(command) => command.format.is_none(),
            Self::Service(service) => service.command().is_some_and(|client| client.format.is_none()),
            Self::Op(op) => op.gpu_trace.is_none(),
            _ => false,
        };
        (
            std::mem::discriminant(self),
            harness,
            is_timed_by_us,
            matches!(self, Self::Op(op) if op.compile_only),
            matches!(self, Self::Service(it) if it.load().is_some()),
        )
    }
}

impl Case {
    pub fn command(&self) -> Option<&Invocation> {
        match &self.workload {
            Workload::Command(CommandCase { command, .. }) | Workload::Trace(command, _) => Some(command),
            Workload::Suite(suite) => Some(&suite.command),
            Workload::Op(op) => Some(&op.command),
            Workload::Service(service) => service.command().map(|client| &client.command),
            Workload::Kernel(_) | Workload::CompileOnly(_) | Workload::Size(_) => None,
        }
    }

    pub fn kernel(&self) -> Option<&Kernel> {
        if let Workload::Kernel(kernel) = &self.workload { Some(kernel) } else { None }
    }

    pub fn suite(&self) -> Option<&SuiteCase> {
        if let Workload::Suite(suite) = &self.workload { Some(suite) } else { None }
    }

    pub fn compile_only(&self) -> Option<&CompileOnly> {
        if let Workload::CompileOnly(files) = &self.workload { Some(files) } else { None }
    }

    pub fn op(&self) -> Option<&OpCase> {
        if let Workload::Op(op) = &self.workload { Some(op) } else { None }
    }

    pub fn is_only_compiled(&self) -> bool {
        self.archs().is_some()
    }

    /// Of a case that is only compiled.
    pub fn archs(&self) -> Option<&Archs> {
        self.compile_only().map(|files| &files.code.arch).or(self.op().filter(|op| op.compile_only).map(|op| &op.arch))
    }

    pub fn service(&self) -> Option<&ServiceCase> {
        if let Workload::Service(service) = &self.workload { Some(service) } else { None }
    }

    /// Its command, and a service's `start`.
    pub fn programs(&self) -> impl Iterator<Item = &Invocation> {
        self.command().into_iter().chain(self.service().map(|service| &service.server.start))
    }

    pub fn reports_itself(&self) -> bool {
        matches!(self.workload, Workload::Command(CommandCase { format: Some(_), .. }))
    }

    pub fn is_traced(&self) -> bool {
        matches!(self.workload, Workload::Trace(..)) || self.op().is_some_and(|op| op.gpu_trace.is_some())
    }

    pub fn needs_gpu(&self) -> bool {
        self.kernel().is_some() || self.is_traced()
    }

    /// For `--compile-only`. Its definition stays, since the manifest's has not changed.
    pub(super) fn reduce_to_compiling(&mut self, wanted: &[Arch]) {
        match &mut self.workload {
            Workload::Kernel(kernel) => self.workload = Workload::CompileOnly(CompileOnly::of(kernel).into()),
            Workload::CompileOnly(_) => {}
            Workload::Op(op) => (op.compile_only, op.gpu_trace, self.memory) = (true, None, None),
            _ => self.selected = false,
        }
        self.workload.archs_mut().into_iter().for_each(|archs| archs.choose(wanted));
    }

    /// Its name without its axes.
    pub fn table_name(&self) -> &str {
        let first_axis = self.axes.keys().next().and_then(|axis| self.name.split_once(&format!("/{axis}=")));
        first_axis.map_or(&self.name, |(name, _)| name)
    }
}

#[derive(Clone, Debug)]
pub struct CommandCase {
    pub command: Invocation,
    /// `None` times the command from outside.
    pub format: Option<Format>,
    /// A file to read the metrics from, instead of stdout.
    pub output: Option<PathBuf>,
    pub derive: Derivations,
    /// Whether two copies may run at once.
    pub run_together: bool,
}

/// A command line, with its placeholders filled in.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(untagged)]
pub enum Invocation {
    Direct(Vec<String>),
    /// Needs `sh -c`.
    Shell(String),
}

#[derive(Clone, Debug)]
pub struct Memory {
    pub need: Need,
    /// `None` is the GPU's where there is one, else the host's.
    pub pool: Option<Pool>,
}

#[derive(Clone, Debug)]
pub enum Need {
    /// In bytes.
    Declared(f64),
    Probed(Probe),
}

/// How to find a case's peak memory from smaller copies of it.
#[derive(Clone, Debug)]
pub struct Probe {
    pub axis: String,
    /// The case's own value on that axis.
    pub size: i64,
    pub first: i64,
    pub growth: Growth,
    pub(super) table: Arc<CaseSpec>,
    pub(super) point: Variables,
}
