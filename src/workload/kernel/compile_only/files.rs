//! The kernels of source files and built libraries. Each file is a benchmark.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::{COMPILE_TIMEOUT, Compiled, Compiling, Kernel};
use crate::input::glob::Glob;
use crate::manifest::Case;
use crate::manifest::kernel::{Arch, Archs, Code, CompileOnly};
use crate::results::Failure;
use crate::sample::{Session, Side, SideFailure};
use crate::system::files::{self, is_foreign};
use crate::system::parallel;
use crate::workload::kernel::client::Worker;
use crate::workload::kernel::names;
use crate::workload::kernel::protocol::{Inventory, Request};
use crate::workload::{Context, Difference, Kind, Listing, Reach, Runner, Spared, Target, Targets};

pub struct Files;

impl Kind for Files {
    fn list(&mut self, _: &mut Runner, _: Side, target: &Target, _: std::time::Duration) -> Result<Listing, Failure> {
        let case = target.built.own_sources(target.case);
        Ok(Listing::of(benchmarks(files_of(&case)?, &target.built.root)?))
    }

    fn sources(&self, Target { case, built, .. }: &Target) -> Vec<Code> {
        built.own_sources(case).compile_only().and_then(|files| codes(files, &built.root).ok()).unwrap_or_default()
    }

    /// Preprocessing a file takes a second, where compiling it can take a minute.
    fn reach(&mut self, _: &mut Runner, targets: &Targets, _: &Difference, names: &[String]) -> Result<Reach, String> {
        let sides = Side::HEAD_FIRST
            .map(|side| (targets[side].built.own_sources(targets[side].case), &targets[side].built.root));
        let input = |(case, root): &(Case, &PathBuf), name: &str, arch: &Arch| {
            let request = Request::CompilerInput { code: code(case.compile_only()?, name, arch), root: root.into() };
            Worker::start(&case.env, case.timeout).ok()?.ask::<String>(&request).ok()
        };
        let archs = targets.head.case.compile_only().map_or(Vec::new(), |files| files.code.arch.all());
        let is_same = |name: &String| {
            let is_same_for =
                |arch| input(&sides[0], name, arch).is_some_and(|it| Some(it) == input(&sides[1], name, arch));
            !name.is_empty() && archs.iter().all(is_same_for)
        };
        let same = names.iter().zip(parallel::map(names, is_same)).filter(|(_, is_same)| *is_same);
        Ok(Reach::sparing(same.map(|(name, _)| name.clone()), Spared::Untouched))
    }

    fn open<'a>(&'a mut self, context: Context<'a>) -> Result<Box<dyn Session + 'a>, SideFailure> {
        let compile = match context.targets.base {
            None => |_: &mut Runner, it: &Target, names: &[String]| {
                compile(&it.built.own_sources(it.case), &it.built.root, names, None)
            },
            Some(_) => |runner: &mut Runner, it: &Target, names: &[String]| {
                let folder = files::temporary_folder(runner.scratch())?.keep();
                compile(&it.built.own_sources(it.case), &it.built.root, names, Some(&folder))
            },
        };
        Ok(Box::new(Compiling { context, compile }))
    }

    fn needs_gpu_watch(&self) -> bool {
        false
    }
}

/// Fails unless all the case's files compile.
pub fn check(case: &Case, root: &Path) -> Result<(), Failure> {
    compile(case, root, &benchmarks(files_of(case)?, root)?, None)?.into_iter().try_for_each(|it| it.map(drop))
}

/// For `init`, which tries a file before it writes it into a manifest.
pub fn kernel_count(code: Code, root: &Path) -> Result<usize, Failure> {
    let request = Request::Inventory { code, root: root.into(), keep_in: None };
    let inventory: Inventory = Worker::start(&BTreeMap::new(), COMPILE_TIMEOUT)?.ask(&request)?;
    Ok(inventory.images.iter().map(|image| image.kernels.len()).sum())
}

fn files_of(case: &Case) -> Result<&CompileOnly, Failure> {
    case.compile_only().ok_or_else(|| Failure::new("has nothing to compile"))
}

/// A lone file has no name of its own.
fn benchmarks(files: &CompileOnly, root: &Path) -> Result<Vec<String>, Failure> {
    let is_one_file = matches!(&files.sources[..], [only] if !only.contains('*'));
    let name = |code: Code| if is_one_file { String::new() } else { code.source.to_string_lossy().into() };
    Ok(codes(files, root)?.into_iter().map(name).collect())
}

fn code(files: &CompileOnly, benchmark: &str, arch: &Arch) -> Code {
    let source = if benchmark.is_empty() { &files.sources[0] } else { benchmark };
    Code { source: source.into(), arch: Archs::only(arch.clone()), ..files.code.clone() }
}

fn compile(
    case: &Case,
    root: &Path,
    names: &[String],
    keep_in: Option<&Path>,
) -> Result<Vec<Result<Compiled, Failure>>, Failure> {
    let (files, keep_in) = (files_of(case)?, keep_in.map(PathBuf::from));
    let archs = files.code.arch.all();
    let codes: Vec<Code> = names.iter().flat_map(|name| archs.iter().map(|arch| code(files, name, arch))).collect();
    let inventories = parallel::map(&codes, |code| -> Result<Inventory, Failure> {
        let request = Request::Inventory { code: code.clone(), root: root.into(), keep_in: keep_in.clone() };
        Worker::start(&case.env, case.timeout)?.ask(&request)
    });
    let of_file = |inventories: &[Result<Inventory, Failure>]| {
        let mut compiled = Compiled { archs: archs.clone(), why_none: "it has no kernel", ..Compiled::default() };
        for (arch, inventory) in archs.iter().zip(inventories) {
            let inventory = inventory.as_ref().map_err(|failure| super::failed_for(arch, &archs, failure.clone()))?;
            compiled.compilers.extend(inventory.compiler.clone());
            compiled.kernels.extend(named(inventory, arch, files));
        }
        Ok(compiled)
    };
    let all: Vec<Result<Compiled, Failure>> = inventories.chunks(archs.len()).map(of_file).collect();
    let is_empty = all.iter().all(|file| file.as_ref().is_ok_and(|it| it.kernels.is_empty()));
    if is_empty && names.len() == benchmarks(files, root)?.len() {
        let (entry, sources) = (&files.code.entry, files.sources.join(", "));
        let reason = format!("there is no `__global__` function `{entry}` in {sources}; a template needs an instance");
        return Err(Failure::new(reason));
    }
    Ok(all)
}

/// After their sources, unless the manifest asks for one.
fn named(inventory: &Inventory, arch: &Arch, files: &CompileOnly) -> Vec<Kernel> {
    let mut overloads: BTreeMap<String, BTreeMap<String, Vec<_>>> = BTreeMap::new();
    for (image, facts) in inventory.images.iter().flat_map(|image| image.kernels.iter().map(move |it| (image, it))) {
        let namesakes = overloads.entry(names::of_source(&facts.symbol)).or_default();
        namesakes.entry(names::with_parameters(&facts.symbol)).or_default().push((facts, &image.file));
    }
    let is_single = !files.code.entry.contains('*') && overloads.values().map(BTreeMap::len).sum::<usize>() == 1;
    let mut all = Vec::new();
    for (name, overloads) in &overloads {
        for (signature, copies) in overloads {
            // A library has a copy from each file that uses it, and the worst counts.
            let worst = copies
                .iter()
                .max_by_key(|(it, _)| (it.resources.spill_bytes, it.resources.stack_bytes, it.resources.registers));
            let name = names::for_metric(if overloads.len() > 1 { signature } else { name });
            all.extend(worst.map(|&(facts, image)| Kernel {
                name: if is_single { String::new() } else { name },
                arch: arch.clone(),
                facts: facts.clone(),
                threads: files.launch_threads,
                dynamic_shared_bytes: files.launch_shared.unwrap_or(0),
                image: image.clone(),
                disassembler: None,
            }));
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
