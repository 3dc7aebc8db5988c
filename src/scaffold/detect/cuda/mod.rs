//! .cu files: one case that gates the registers and spills of all their kernels, and one that traces the programs
//! among them. Where there is an nvcc, each file is tried first.

mod flags;
mod source;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::process::{Command, Stdio};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use super::tree::{Tree, split};
use super::{Finding, list, run_step, setup_python};
use crate::manifest::kernel::Code;
use crate::render::quantity::count;
use crate::results::common_prefix;
use crate::scaffold::trial::Outcome;
use crate::scaffold::{quoted, shell_word};
use crate::system::{console, parallel};
use crate::workload::kernel::{USUAL_OPTIONS, compile_only, libraries};
use flags::Flags;
use source::{Headers, Source};

/// For each of the two trials. Files that it leaves untried are judged by their `#include` lines and their neighbours.
const TRIAL_TIME: Duration = Duration::from_secs(90);
const OMISSIONS_NAMED: usize = 3;
/// nvcc, the headers of libcu++, CUB and Thrust, and the disassembler.
const WHEELS: &str = "'nvidia-cuda-nvcc==13.*' 'nvidia-cuda-cccl==13.*' 'nvidia-cuda-nvdisasm==13.*'";

pub fn detect(tree: &Tree, find_nvcc: fn() -> Option<OsString>) -> Vec<Finding> {
    let files: Vec<&str> = tree.paths().filter(|path| path.ends_with(".cu")).collect();
    if files.is_empty() {
        return Vec::new();
    }
    let mut headers = Headers::of(tree);
    let sources: Vec<Source> = files.iter().map(|path| headers.follow(path)).collect();
    let nvcc = find_nvcc();
    if nvcc.is_some() {
        console::note(format_args!("Trying {} with nvcc", count(sources.len(), "CUDA file")));
    }
    let nvcc = nvcc.as_deref();
    kernels(tree, &sources, nvcc.is_some()).into_iter().chain(programs(tree, &sources, nvcc)).collect()
}

/// One case for each set of flags.
fn kernels(tree: &Tree, all: &[Source], can_try: bool) -> Vec<Finding> {
    let mut known = flags::of_compile_commands(tree);
    known.retain(|file, _| file.ends_with(".cu"));
    let mut by_flags: BTreeMap<Flags, Vec<&Source>> = BTreeMap::new();
    for source in all.iter().filter(|source| source.has_kernels) {
        let flags = known.get(&source.path).cloned().unwrap_or_else(|| flags::of_scripts(tree, &source.path));
        by_flags.entry(flags).or_default().push(source);
    }
    let until = can_try.then(|| Instant::now() + TRIAL_TIME);
    by_flags.iter().filter_map(|(flags, sources)| compiled_alike(tree, flags, sources, all, until)).collect()
}

fn compiled_alike(
    tree: &Tree,
    flags: &Flags,
    candidates: &[&Source],
    all: &[Source],
    until: Option<Instant>,
) -> Option<Finding> {
    let mut include = flags.include.clone();
    include.extend(folders(candidates).into_iter().filter(|folder| !flags.include.contains(folder)));
    let lacking = OnceLock::new();
    let (kept, omissions) = try_each(candidates, until, |source| {
        let (source, include) = (source.path.as_str().into(), include.iter().map(Into::into).collect());
        let (options, arch) = (flags.options.clone(), Default::default());
        match compile_only::kernel_count(
            Code { source, entry: "*".into(), options, include, arch, compiler: None },
            tree.root(),
        ) {
            Ok(0) => Err("its kernels are templates with no instance".into()),
            // The workflow installs it.
            Err(failure) if libraries::lacking(&failure.reason).is_some() => {
                lacking.get_or_init(|| failure.reason);
                Ok(())
            }
            outcome => outcome.map(drop).map_err(|failure| failure.reason),
        }
    })?;
    let origin = format!("Registers and spills of the CUDA kernels in {}, with no GPU", count(kept.len(), "file"));
    let mut finding =
        Finding::new("kernels", origin).line("[case.kernel]").line(&list("source", &patterns(&kept, all)));
    for (key, values) in
        [("include", &include), ("options", &flags.options)].into_iter().filter(|(_, it)| !it.is_empty())
    {
        finding = finding.line(&list(key, values));
    }
    let wheels: BTreeSet<&str> = kept.iter().flat_map(|source| &source.libraries).filter_map(|it| it.wheel).collect();
    let wheels = String::from_iter(wheels.into_iter().map(|wheel| format!(" {wheel}")));
    let advice = "no file compiles as it stands; try `source = \"build/libyours.so\"` with a `build`";
    let tools = Some(format!("{}\n{}", setup_python(), run_step(&format!("python3 -m pip install {WHEELS}{wheels}"))));
    let trial = lacking.into_inner().map(|failure| Outcome {
        failures: vec![failure],
        advice: Some(format!("run `pip install{wheels}` where nvcc is installed")),
        ..Outcome::default()
    });
    let finding = finding.line("arch = [\"sm_90\"] # add others, such as \"sm_80\"");
    Some(Finding { obstacle: kept.is_empty().then_some(advice), omissions, tools, trial, ..finding })
}

fn programs(tree: &Tree, all: &[Source], nvcc: Option<&OsStr>) -> Option<Finding> {
    let uses_gpu = |source: &Source| source.has_kernels || source.libraries.iter().any(|it| it.wheel.is_some());
    let candidates: Vec<&Source> = all.iter().filter(|source| source.has_main && uses_gpu(source)).collect();
    let include: Vec<String> = folders(&candidates).iter().map(|folder| format!("-I{folder}")).collect();
    let libraries = |sources: &[&Source]| -> Vec<&str> {
        let used: BTreeSet<_> = sources.iter().flat_map(|source| &source.libraries).collect();
        used.into_iter().flat_map(|library| library.flags.split_whitespace()).collect()
    };
    let (kept, omissions) = try_each(&candidates, nvcc.map(|_| Instant::now() + TRIAL_TIME), |source| {
        let program = tempfile::NamedTempFile::new().map_err(|error| error.to_string())?.into_temp_path();
        let mut build = Command::new(nvcc.unwrap_or_default());
        build.current_dir(tree.root()).arg("-arch=sm_90").args(USUAL_OPTIONS).args(&include);
        build.arg(format!("./{}", source.path)).args(libraries(&[source])).arg("-o").arg(&program);
        let done = build.stdin(Stdio::null()).output().map_err(|error| error.to_string())?;
        let said = String::from_utf8_lossy(&done.stderr);
        let cause =
            said.lines().find(|line| ["error", "undefined", "cannot find"].iter().any(|word| line.contains(word)));
        if done.status.success() {
            Ok(())
        } else {
            Err(format!("it does not build alone: {}", cause.unwrap_or("nvcc failed")))
        }
    })?;
    let options = USUAL_OPTIONS.into_iter().chain(include.iter().map(String::as_str)).map(shell_word);
    let options = options.collect::<Vec<_>>().join(" ").replace('{', "{{").replace('}', "}}");
    let folder = ".bench-gate/cuda/{program}";
    let compile = format!("PATH=\"$PATH:/usr/local/cuda/bin\" nvcc -O3 -arch=native {options} ./{{program}}.cu");
    let build =
        [&[&*format!("mkdir -p {folder} && {compile} -o {folder}/run")], &libraries(&kept)[..]].concat().join(" ");
    let names: Vec<String> =
        kept.iter().map(|source| quoted(&source.path[..source.path.len() - ".cu".len()])).collect();
    let finding =
        Finding::new("programs", format!("The GPU time of {}, kernel by kernel", count(kept.len(), "CUDA program")))
            .line(&format!("matrix.program = [{}]", names.join(", ")))
            .line(&format!("build = {}", quoted(&build)))
            .line(&format!("command = \"{folder}/run\"\ngpu_trace = true"));
    let obstacle = kept.is_empty().then_some("none builds alone");
    Some(Finding { needs_gpu: obstacle.is_none(), obstacle, omissions, ..finding })
}

/// Those that pass, and what to say of the others. `None` without any candidate.
fn try_each<'a>(
    candidates: &[&'a Source],
    until: Option<Instant>,
    attempt: impl Fn(&Source) -> Result<(), String> + Sync,
) -> Option<(Vec<&'a Source>, Vec<String>)> {
    // Files of one folder mostly need the same headers.
    let leads = |source: &Source| {
        candidates.iter().find(|it| split(&it.path).0 == split(&source.path).0).is_some_and(|it| it.path == source.path)
    };
    let outcomes = parallel::map(candidates, |source| match &source.lacks {
        _ if until.is_some_and(|end| Instant::now() < end || leads(source)) => Some(attempt(source)),
        Some(header) => Some(Err(format!("it needs {header}, which is not in the repository"))),
        None => None,
    });
    let (mut kept, mut omissions) = (Vec::new(), Vec::new());
    for (&source, outcome) in candidates.iter().zip(&outcomes) {
        let works_beside = |(it, outcome): (&&Source, &Option<_>)| {
            split(&it.path).0 == split(&source.path).0 && *outcome == Some(Ok(()))
        };
        let is_likely = || until.is_none() || candidates.iter().zip(&outcomes).any(works_beside);
        let presumed = || is_likely().then_some(()).ok_or("none that was tried in its folder works".into());
        match outcome.clone().unwrap_or_else(presumed) {
            Ok(()) => kept.push(source),
            Err(why) => {
                omissions.push(format!("{}: {}", source.path, why.trim_start_matches(&format!("./{} ", source.path))))
            }
        }
    }
    let more = omissions.len().saturating_sub(OMISSIONS_NAMED);
    omissions.truncate(OMISSIONS_NAMED);
    omissions.extend((more > 0).then(|| count(more, "more file")));
    (!candidates.is_empty()).then_some((kept, omissions))
}

fn folders(sources: &[&Source]) -> Vec<String> {
    BTreeSet::from_iter(sources.iter().flat_map(|source| source.include.clone())).into_iter().collect()
}

/// A glob less the files that are left out, so that a new file is gated too; or, if that is shorter, a list.
fn patterns(kept: &[&Source], all: &[Source]) -> Vec<String> {
    let paths: Vec<String> = kept.iter().map(|source| source.path.clone()).collect();
    let folder = common_prefix(paths.iter().map(String::as_str));
    let unwanted = all.iter().filter(|source| source.path.starts_with(folder) && !paths.contains(&source.path));
    let globbed: Vec<String> =
        [format!("{folder}*.cu")].into_iter().chain(unwanted.map(|it| format!("!{}", it.path))).collect();
    if globbed.len() <= paths.len() { globbed } else { paths }
}
