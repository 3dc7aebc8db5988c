//! Building a program again: with symbols for a profiler, or with its functions in another order.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use super::cmake_links::Link;
use super::program::{Program, read};
use crate::process::Job;
use crate::results::digest;
use crate::system::files;
use crate::workload::Runner;

/// Cargo runs it for the workspace's own crates only, so no dependency is compiled again, and keeps what it
/// builds apart from the usual. It saves a benchmark's objects and its linker's command line.
const WRAPPER: &str = r#"#!/bin/sh
for word; do
  case $before in --out-dir) folder=$word ;; --crate-name) name=$word ;; esac
  case $word in extra-filename=*) suffix=${word#*=} ;; --test | test) is_benchmark=1 ;; esac
  before=$word
done
[ -n "$is_benchmark" ] && [ -n "$folder" ] && set -- "$@" -Csave-temps "--print=link-args=$folder/$name$suffix.link"
exec "$@" -Cdebuginfo=1 -Cstrip=none
"#;

#[derive(Clone)]
pub enum Recipe {
    /// `cargo bench --no-run`, the manifest and name of the program's target, and where the wrapper goes.
    Cargo { build: Job, target: (String, String), wrapper: PathBuf },
    /// The words of the linker that made the program.
    Linker(Job),
    /// `go test -c`, and each value that the project gives `-ldflags`, in the order in which Go reads them.
    Go { build: Job, flags: Vec<String> },
    /// The links of a CMake program's shared libraries, and then its own.
    CMake(Vec<Link>),
}

/// Does nothing where that cannot be done, or has been.
pub fn add_symbols(program: &mut Program, runner: &mut Runner) -> Option<()> {
    let Some(Recipe::Cargo { mut build, target, wrapper }) =
        program.recipe.take_if(|it| matches!(it, Recipe::Cargo { .. }))
    else {
        return None;
    };
    if has_own_wrapper(&build) {
        return None;
    }
    // Cargo would build everything again for a wrapper with another path or time.
    if fs::read_to_string(&wrapper).ok().as_deref() != Some(WRAPPER) {
        files::write_atomic(&wrapper, WRAPPER).ok()?;
        fs::set_permissions(&wrapper, fs::Permissions::from_mode(0o755)).ok()?;
    }
    build.env.push(("RUSTC_WORKSPACE_WRAPPER".into(), wrapper.into()));
    let printed = runner.ask("cargo", build.clone()).ok()?;
    let messages = super::cargo::messages(&printed);
    let mut artifacts = messages.iter().filter_map(super::cargo::artifact);
    let executable = artifacts.find(|it| (it.manifest, it.target) == (&*target.0, &*target.1))?.executable;
    program.job.program = executable.into();
    let words = shlex::split(&fs::read_to_string(format!("{executable}.link")).ok()?)?;
    let shuffles = words.iter().any(|word| word == "-fuse-ld=lld" || word == "-fuse-ld=mold");
    program.recipe = shuffles.then(|| Recipe::Linker(Job { program: "env".into(), args: words, ..build }));
    Some(())
}

/// Ours would take its place, and so build other code than the project does.
fn has_own_wrapper(build: &Job) -> bool {
    let home = build.variable("CARGO_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cargo")));
    let folders = Path::new(&build.cwd).ancestors().map(|folder| folder.join(".cargo")).chain(home);
    let usual = folders.flat_map(|folder| [folder.join("config"), folder.join("config.toml")]);
    let named = build.args.iter().map(|word| word.trim_start_matches("--config=")).filter(|it| it.ends_with(".toml"));
    let files = usual.chain(named.map(|file| Path::new(&build.cwd).join(file)));
    let mut settings = files.map(|file| read(&file)).chain(build.args.iter().cloned());
    let variables = ["RUSTC_WORKSPACE_WRAPPER", "CARGO_BUILD_RUSTC_WORKSPACE_WRAPPER"];
    variables.iter().any(|name| build.variable(name).is_some())
        || settings.any(|text| text.contains("rustc-workspace-wrapper"))
}

/// `None` where the linker cannot shuffle: Go's before 1.23, Cargo's unless it is lld or mold, and CMake's unless
/// it is GNU ld or lld.
pub fn shuffle(program: &mut Program, runner: &mut Runner) -> Option<()> {
    add_symbols(program, runner);
    let (folder, seed) = (program.folder.parent()?, fastrand::u32(1..1 << 31));
    // Programs of different packages may have one name, but not one recipe.
    let place = |job: &Job| folder.join(format!("shuffled-{}", digest(job.args.join(" "))));
    let (jobs, file) = match program.recipe.clone()? {
        Recipe::Cargo { .. } => return None,
        Recipe::Linker(mut job) => {
            let file = place(&job);
            set_output(&mut job, &file)?;
            let is_mold =
                job.args.iter().rfind(|word| word.starts_with("-fuse-ld=")).is_some_and(|it| it.ends_with("mold"));
            let sections = if is_mold { &[""][..] } else { &[".text*=", ".rodata*=", ".data*="] };
            job.args.extend(sections.iter().map(|sections| format!("-Wl,--shuffle-sections={sections}{seed}")));
            job.args.push("-Wl,--strip-debug".into());
            (vec![job], file)
        }
        Recipe::Go { mut build, flags } => {
            let file = place(&build);
            let after = set_output(&mut build, &file)? + 1;
            // Go takes only the last `-ldflags` whose pattern fits. So each gets ours, and the first fits where none does.
            let values = [""].into_iter().chain(flags.iter().map(String::as_str));
            build.args.splice(after..after, values.map(|value| format!("-ldflags={value} -w -randlayout={seed}")));
            (vec![build], file)
        }
        Recipe::CMake(links) => {
            let own = links.last()?;
            let folder = place(&own.job);
            files::create_folder(&folder).ok()?;
            (links.iter().map(|link| link.shuffled(&folder)).collect::<Option<_>>()?, folder.join(&own.loaded_as))
        }
    };
    jobs.into_iter().try_for_each(|job| runner.ask("the linker", job).map(drop)).ok()?;
    program.job.program = file.into();
    Some(())
}

/// Returns the place of the word.
pub fn set_output(job: &mut Job, file: &Path) -> Option<usize> {
    let at = job.args.iter().position(|word| word == "-o")? + 1;
    *job.args.get_mut(at)? = file.to_string_lossy().into();
    Some(at)
}
