//! Kernels measured by what the compiler made of them. It needs no GPU, and one reading of a side is exact.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::client::Worker;
use super::protocol::{Inventory, KernelFacts, Request};
use super::{metrics, names, survey};
use crate::input::glob::Glob;
use crate::manifest::Case;
use crate::manifest::kernel::{Code, CompileOnly};
use crate::results::gpu::MACHINE_CODE;
use crate::results::{Broken, Failure, Measured, Measurement, Metric, PairedMethod, digest};
use crate::sample::{self, Both, Pace, PairedLength, Reading, Session, SideFailure};
use crate::system::files::is_foreign;
use crate::system::parallel;
use crate::workload::{Context, Kind, Target};

/// For one file, outside a case.
pub(super) const COMPILE_TIMEOUT: Duration = Duration::from_secs(600);

/// Both sides' readings, until they have been handed over.
struct Compiled(Option<Both<Option<Measured>>>);

pub struct OnlyCompiled;

impl Kind for OnlyCompiled {
    fn sources(&self, Target { case, built, .. }: &Target) -> Vec<Code> {
        built.own_sources(case).compile_only().and_then(|files| codes(files, &built.root).ok()).unwrap_or_default()
    }

    fn open<'a>(
        &'a mut self,
        Context { runner, targets, .. }: Context<'a>,
    ) -> Result<Box<dyn Session + 'a>, SideFailure> {
        let reading = |Target { case, built, .. }: &Target| {
            // A retry would compile a whole project again, to learn the same.
            let key = (built.root.clone(), case.name.clone());
            runner.compiled.entry(key).or_insert_with(|| measure(&built.own_sources(case), &built.root)).clone()
        };
        Ok(Box::new(Compiled(Some(targets.each(reading)?))))
    }

    fn needs_gpu_watch(&self) -> bool {
        false
    }
}

impl Session for Compiled {
    fn sample(&mut self, _: &sample::Request) -> Result<Vec<Reading>, SideFailure> {
        Ok(Vec::from_iter(self.0.take().map(|sides| Reading { method: PairedMethod::Exact, ..Reading::of(sides) })))
    }

    fn pace(&self) -> Pace {
        Pace::one_start(PairedLength::Case)
    }
}

/// Of several files, one that does not compile is broken by name.
pub(super) fn measure(case: &Case, root: &Path) -> Measurement {
    let files = case.compile_only().ok_or_else(|| Failure::new("has nothing to compile"))?;
    let (codes, target) = (codes(files, root)?, survey::compile_target(files.code.arch.as_ref()));
    let inventory = |code: &Code| -> Result<Inventory, Failure> {
        let request = Request::Inventory { code: code.clone(), root: root.into(), target: target.clone() };
        Worker::start(&case.env, case.timeout)?.ask(&request)
    };
    let is_one_file = matches!(&files.sources[..], [only] if !only.contains('*'));
    let (mut measured, mut machine_code) = (Measured::default(), String::new());
    for (code, inventory) in codes.iter().zip(parallel::map(&codes, inventory)) {
        let file = code.source.to_string_lossy();
        let inventory = match inventory {
            Ok(inventory) => inventory,
            Err(failure) if is_one_file => return Err(failure),
            Err(failure) => {
                measured.broken.push(Broken { case: file.into(), failure });
                continue;
            }
        };
        measured.details.extend(inventory.compiler.map(|(kind, version)| (kind.to_string(), version)));
        machine_code.extend(inventory.kernels.iter().map(|kernel| &*kernel.machine_code));
        let mut own = of_kernels(&inventory.kernels, files);
        if !is_one_file {
            own = own.into_iter().map(|metric| metric.in_case(&file)).collect();
        }
        measured.metrics.extend(own);
    }
    if measured.metrics.is_empty() && measured.broken.is_empty() {
        let (entry, sources) = (&files.code.entry, files.sources.join(", "));
        return Err(Failure::new(format!(
            "there is no `__global__` function `{entry}` in {sources}; a template needs an instance"
        )));
    }
    measured.details.extend([("arch".into(), target.arch.to_string()), (MACHINE_CODE.into(), digest(machine_code))]);
    Ok(measured)
}

/// For `init`, which tries a file before it writes it into a manifest.
pub fn kernel_count(code: Code, root: &Path) -> Result<usize, Failure> {
    let request = Request::Inventory { code, root: root.into(), target: survey::compile_target(None) };
    Ok(Worker::start(&BTreeMap::new(), COMPILE_TIMEOUT)?.ask::<Inventory>(&request)?.kernels.len())
}

/// Named after their kernels, unless the manifest asks for one.
fn of_kernels(kernels: &[KernelFacts], files: &CompileOnly) -> Vec<Metric> {
    let mut overloads: BTreeMap<String, BTreeMap<String, Vec<&KernelFacts>>> = BTreeMap::new();
    for kernel in kernels {
        let namesakes = overloads.entry(names::of_source(&kernel.symbol)).or_default();
        namesakes.entry(names::with_parameters(&kernel.symbol)).or_default().push(kernel);
    }
    let is_single = !files.code.entry.contains('*') && overloads.values().map(BTreeMap::len).sum::<usize>() == 1;
    let mut all = Vec::new();
    for (name, overloads) in &overloads {
        for (signature, copies) in overloads {
            // A library has a copy from each file that uses it, and the worst counts.
            let used =
                copies.iter().map(|it| it.resources).max_by_key(|it| (it.spill_bytes, it.stack_bytes, it.registers));
            let metrics =
                used.into_iter().flat_map(|used| metrics::of_resources(used, files.launch_shared.unwrap_or(0)));
            let name = names::for_metric(if overloads.len() > 1 { signature } else { name });
            all.extend(metrics.map(|metric| if is_single { metric } else { metric.in_case(&name) }));
        }
    }
    all
}

/// One for each file that `files` names.
pub fn codes(files: &CompileOnly, root: &Path) -> Result<Vec<Code>, Failure> {
    let (unwanted, wanted): (Vec<&String>, Vec<_>) = files.sources.iter().partition(|source| source.starts_with('!'));
    let mut paths = Vec::new();
    for source in wanted {
        match source.split_once('*') {
            None => paths.push(source.clone()),
            Some((start, _)) => {
                let (glob, folder) = (Glob::new(source), &start[..start.rfind('/').map_or(0, |at| at + 1)]);
                paths.extend(files_under(root, folder).into_iter().filter(|path| glob.matches(path)));
            }
        }
    }
    paths.retain(|path| !unwanted.iter().any(|glob| Glob::new(&glob[1..]).matches(path)));
    paths.sort();
    paths.dedup();
    if paths.is_empty() {
        return Err(Failure::new(format!("no file matches {}", files.sources.join(", "))));
    }
    Ok(paths.into_iter().map(|path| Code { source: PathBuf::from(path), ..files.code.clone() }).collect())
}

/// `folder` is empty or ends in a slash. Links to folders are not followed, and hidden, vendored and build
/// folders are searched only if the pattern starts in one.
fn files_under(root: &Path, folder: &str) -> Vec<String> {
    let entries = fs::read_dir(root.join(folder)).into_iter().flatten().flatten();
    let within = |entry: fs::DirEntry| match entry.file_name().to_str().filter(|name| !is_foreign(name)) {
        Some(name) if entry.file_type().is_ok_and(|kind| kind.is_dir()) => {
            files_under(root, &format!("{folder}{name}/"))
        }
        name => Vec::from_iter(name.map(|name| format!("{folder}{name}"))),
    };
    entries.flat_map(within).collect()
}
