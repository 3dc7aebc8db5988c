//! Kernels measured by what the compiler made of them. It needs no GPU, and one reading of a side is exact.

mod changes;
mod files;
mod listing;
mod occupancy;

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

pub use files::{Files, check, codes, kernel_count};
pub use occupancy::{most_shared_bytes, usual_warp_size};

use super::metrics;
use super::protocol::KernelFacts;
use crate::manifest::kernel::Arch;
use crate::results::gpu::{MACHINE_CODE, OCCUPANCY};
use crate::results::{Failure, Measured, Metric, NOTES_DETAIL, PairedMethod, Unit, digest};
use crate::sample::{Both, Pace, PairedLength, Reading, Request, Session, Side, SideFailure};
use crate::workload::{Context, Runner, Target};

/// For one file, outside a case.
pub(super) const COMPILE_TIMEOUT: Duration = Duration::from_secs(600);

/// One kernel, for one architecture.
pub struct Kernel {
    /// Within its benchmark, and without the architecture. Empty where the case is about this kernel alone.
    pub name: String,
    pub arch: Arch,
    pub facts: KernelFacts,
    /// Of a block, where a launch says.
    pub threads: Option<u32>,
    pub dynamic_shared_bytes: u32,
    /// The cubin or code object that holds it. Assembly that came with it lies beside it, ending in `.s`.
    pub image: Option<PathBuf>,
    /// One that came with its compiler.
    pub disassembler: Option<PathBuf>,
}

/// A file, or a point of an op.
#[derive(Default)]
pub struct Compiled {
    pub kernels: Vec<Kernel>,
    pub archs: Vec<Arch>,
    /// Versions, by name.
    pub compilers: BTreeMap<String, String>,
    /// What to say if there is no kernel.
    pub why_none: &'static str,
}

/// Compiles these benchmarks of a side.
pub type Compile = fn(&mut Runner, &Target, &[String]) -> Result<Vec<Result<Compiled, Failure>>, Failure>;

/// By root and full name. A retry would compile a whole project again, to learn the same.
pub type Known = HashMap<(PathBuf, String), Result<Rc<Compiled>, Failure>>;

pub struct Compiling<'a> {
    pub context: Context<'a>,
    pub compile: Compile,
}

/// Whatever is known of them is replaced.
pub fn compile_anew(runner: &mut Runner, target: &Target, names: &[String], compile: Compile) -> Result<(), Failure> {
    for (name, outcome) in names.iter().zip(compile(runner, target, names)?) {
        runner.compiled.insert(key(target, name), outcome.map(Rc::new));
    }
    Ok(())
}

pub fn known(runner: &Runner, target: &Target, benchmark: &str) -> Option<Result<Rc<Compiled>, Failure>> {
    runner.compiled.get(&key(target, benchmark)).cloned()
}

/// Names the architecture, where it is one of several.
pub fn failed_for(arch: &Arch, all: &[Arch], failure: Failure) -> Failure {
    if all.len() > 1 { Failure { reason: format!("for {arch}, {}", failure.reason), ..failure } } else { failure }
}

fn key(target: &Target, benchmark: &str) -> (PathBuf, String) {
    (target.built.root.clone(), joined(&target.case.name, benchmark))
}

fn joined(start: &str, end: &str) -> String {
    if start.is_empty() || end.is_empty() { format!("{start}{end}") } else { format!("{start}/{end}") }
}

impl Compiled {
    fn name_of(&self, kernel: &Kernel) -> String {
        joined(&if self.archs.len() > 1 { kernel.arch.to_string() } else { String::new() }, &kernel.name)
    }

    fn measured(&self, benchmark: &str) -> Measured {
        let metrics = |kernel: &Kernel| {
            let mut own = metrics::of_resources(kernel.facts.resources, kernel.dynamic_shared_bytes);
            let share = occupancy::of(kernel).map(|share| metrics::higher(OCCUPANCY, share, Unit::Ratio));
            own.extend(share.map(|metric| Metric { gated: true, ..metric }));
            Measured::of(own).under(&joined(benchmark, &self.name_of(kernel))).metrics
        };
        let why_none = self.kernels.is_empty().then(|| self.why_none.into());
        Measured { why_none, ..Measured::of(self.kernels.iter().flat_map(metrics).collect()) }
    }
}

impl Compiling<'_> {
    fn known(&self, side: Side, at: usize) -> Option<Result<Rc<Compiled>, Failure>> {
        let Context { runner, targets, list, .. } = &self.context;
        known(runner, &targets[side], list[at].names[side].as_ref()?)
    }

    /// Of the head's benchmarks at these places, which make one case.
    fn details(&self, places: impl Iterator<Item = usize>) -> BTreeMap<String, String> {
        let all: Vec<_> = places.map(|at| self.known(Side::Head, at)).collect();
        let (mut details, mut machine_code) = (BTreeMap::new(), String::new());
        for compiled in all.iter().flatten().flatten() {
            details.extend(compiled.compilers.clone());
            details.insert("arch".into(), Vec::from_iter(compiled.archs.iter().map(Arch::to_string)).join(", "));
            machine_code.extend(compiled.kernels.iter().map(|kernel| &*kernel.facts.machine_code));
        }
        details.extend(all.iter().all(Option::is_some).then(|| (MACHINE_CODE.into(), digest(machine_code))));
        details
    }
}

impl Session for Compiling<'_> {
    fn sample(&mut self, request: &Request) -> Result<Vec<Reading>, SideFailure> {
        let (targets, list) = (self.context.targets, self.context.list);
        Both::in_turn(targets.sides(), |side| {
            let unknown = request.benchmarks.iter().filter(|&&at| self.known(side, at).is_none());
            let names: Vec<String> = unknown.filter_map(|&at| list[at].names[side].clone()).collect();
            if names.is_empty() {
                Ok(())
            } else {
                compile_anew(self.context.runner, &targets[side], &names, self.compile)
            }
        })?;
        let reading = |&benchmark: &usize| {
            let measured = |side| Some(self.known(side, benchmark)?.map(|it| it.measured(&list[benchmark].name)));
            let sides = Both::from_fn(|side| request.order.contains(&side).then(|| measured(side)).flatten());
            Reading { benchmark, method: PairedMethod::Exact, sides, shared_core_fitness: None }
        };
        Ok(request.benchmarks.iter().map(reading).collect())
    }

    fn pace(&self) -> Pace {
        Pace::one_start(PairedLength::Case)
    }

    fn finish(&mut self, measured: &mut Measured) {
        let Context { targets, list, .. } = self.context;
        let (case, places) = (targets.head.case, 0..list.len());
        let pair = |at| Some(Both { base: self.known(Side::Base, at)?.ok()?, head: self.known(Side::Head, at)?.ok()? });
        let pairs =
            places.clone().filter(|_| targets.base.is_some()).filter_map(|at| Some((&*list[at].name, pair(at)?)));
        let (changes, problem) = changes::find(&pairs.collect::<Vec<_>>(), case);
        measured.changed_kernels = changes;
        let note = problem.map(|it| (NOTES_DETAIL.to_owned(), format!("instructions were not compared: {it}")));
        let of_case = |details: BTreeMap<String, String>| details.into_iter().chain(note.clone()).collect();
        if case.members.is_empty() {
            return measured.details.append(&mut of_case(self.details(places)));
        }
        for at in places {
            let own = Measured { details: of_case(self.details(at..at + 1)), ..Measured::default() };
            measured.details.extend(own.under(&list[at].name).details);
        }
    }
}
